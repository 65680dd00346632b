// Compositing faint matter in blocks of segments, which keeps a card's texture units busy:
// a block's reads do not wait for each other, and neighbouring rays take the same branches.

const int BLOCK = 8;
const float BLOCK_RUN = 48.0;     // Segments between two checks of the bricks.
const float DENSE = 0.25;         // A block of this optical depth is taken segment by segment.
const float FAINT_POOLED = 0.03;  // The most that one sample of the lighting stands for, when pooling.

bool pooling = false;  // Whether raycast.comp will average the blocks' lighting over neighbouring rays.
float offset = 0.5;    // Where a sample of the lighting lies in the matter that it stands for, from 0 to 1.
vec4 faint = vec4(0.0);        // The sum of the blocks' unlit colours and weights,
vec2 faint_light = vec2(0.0);  // and of their lighting times their weights.

// The place where the block at n reaches an opacity, given its opacity after each segment.
float place_of(float opacity, float n, float totals[BLOCK]) {
    float before = 0.0, after = totals[0];
    for (int i = 1; i < BLOCK; ++i) {
        bool later = totals[i - 1] < opacity;
        n += later ? 1.0 : 0.0;
        before = later ? totals[i - 1] : before;
        after = later ? totals[i] : after;
    }
    return mix(segment_start(n), segment_start(n + 1.0), (opacity - before) / max(after - before, 1e-30));
}

// Adds the blocks from n to `end`, up to the first that is not faint, and returns the next segment.
// NVIDIA's driver dropped that block when this was a `for` loop with a `return` in it.
float add_blocks(float n, float end) {
    float front = value_at(segment_start(n));
    while (n < end) {
        vec4 sum = vec4(0.0);  // Unlit colour, and opacity.
        float totals[BLOCK], depth = 0.0, thickest = 0.0, near = segment_start(n);
        for (int i = 0; i < BLOCK; ++i) {
            float far = segment_start(n + float(i + 1)), back = value_at(far);
            vec4 met = classify(front, back) * (layers * (far - near));
            sum += met * ((1.0 - sum.a) * (1.0 - 0.5 * met.a));  // For a small a, a - a²/2 is 1 - exp(-a).
            totals[i] = sum.a;
            depth += met.a;
            thickest = max(thickest, met.a);
            front = back;
            near = far;
        }
        if (depth > DENSE || thickest > THICK) break;
        vec4 gathered = clear * sum;
        if (gathered.a > 0.0) {
            // Each sample of the lighting stands for an equal part of the opacity.
            float samples = ceil(pooling ? gathered.a / FAINT_POOLED : max(gathered.a / FAINT, BLOCK / sharing));
            vec2 lit = vec2(0.0);
            for (float part = offset; part < samples; part += 1.0) {
                lit += lighting_at(place_of(sum.a * part / samples, n, totals)) / samples;
            }
            colour += gathered.rgb * lit.x + gathered.a * lit.y;
            clear -= gathered.a;
            shown = max(shown, 0.0);
            faint += gathered;
            faint_light += gathered.a * lit;
        }
        n += BLOCK;
    }
    return n;
}

void add_ray() {
    float n = 0.0;
    bool dense = false;  // After a dense block, the next is not tried as a faint one.
    while (n < count && clear > CLEAR) {
        // Blocks begin at the same segments whether or not others are skipped.
        float next = floor(skip_from(n) / BLOCK) * BLOCK, run_end = min(next + BLOCK_RUN, count);
        dense = (dense && next == n) || picking != 0.0;  // Only add_segments() finds the place that is shown.
        n = next;
        if (!dense) n = add_blocks(n, run_end);
        if (n < run_end) {
            float before = clear, end = min(n + BLOCK, count);
            n = add_segments(n, end, end);
            dense = clear < before * exp(-DENSE);
        }
    }
}
