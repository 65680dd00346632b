// Shaded compositing, front to back.

uniform sampler2D table;  // See segment_table in echolume/volume_view/transfer.py.

const float TABLE_SIDE = 512.0;
const float CLEAR = 1.0 / 512.0;  // A ray ends when less light than this gets through.
const float THICK = 0.25;         // A segment of this optical depth is taken in parts.
const float PART = 0.5;           // A power of two, so that parts add up exactly.
const float FAINT = 0.02;         // Segments share their lighting until they add this much,
uniform float sharing;            // or are this many.

vec4 beyond;  // The table's entry for values above its range.

// The mean extinction, and the colour times it, while the value runs evenly from one end to the other.
vec4 classify(float front, float back) {
    vec2 ends = vec2(min(front, back), max(front, back) + 1e-6);
    vec2 within = clamp(ends, span.x, span.y);
    vec2 place = ((within - span.x) / (span.y - span.x) * (TABLE_SIDE - 1.0) + 0.5) / TABLE_SIDE;
    float above = max(ends.y, span.y) - max(ends.x, span.y);
    return (textureLod(table, place, 0.0) * (within.y - within.x) + beyond * above) / (ends.y - ends.x);
}

bool is_empty(vec2 range) {
    float margin = 2.0 * (span.y - span.x) / TABLE_SIDE;  // The table is interpolated.
    return range.y < span.x - 2e-6 || classify(range.x - margin, range.y + margin).a == 0.0;
}

// Where the value hardly changes, the gradient is noise and there is no surface to light.
vec2 lighting_at(float t) {
    vec3 gradient = gradient_at(t);
    float surface = smoothstep(0.0, 0.03 * (span.y - span.x), length(gradient));
    return mix(vec2(light.x + 0.75 * light.y, 0.0), lighting(gradient), surface);
}

vec4 march() {
    beyond = texelFetch(table, ivec2(TABLE_SIDE - 1.0), 0);
    float layers = length(to_view * heading), front = value_at(0.0);
    // Where a side cuts through matter, it is that side which is lit, and more for higher values, like a slice.
    float cut = smoothstep(0.0, 0.1, classify(front, front).a * layers);
    vec2 cut_light = cut_lighting(mix(0.25, 1.2, clamp((front - span.x) / (span.y - span.x), 0.0, 1.0)));
    vec3 colour = vec3(0.0);
    float n = 0.0, stride = 1.0, clear = 1.0, heaviest = 0.0, shown = -1.0;
    while (n < count && clear > CLEAR) {
        n = skip_from(n);
        front = value_at(segment_start(n));
        float run_end = min(n + RUN, count);
        while ((n < run_end || stride < 1.0) && clear > CLEAR) {
            vec4 gathered = vec4(0.0);  // Unlit colour, and its weight.
            float moment = 0.0, stop = run_end;
            do {
                float near = segment_start(n), far = segment_start(n + stride), back = value_at(far);
                vec4 met = classify(front, back);
                float depth = met.a * layers * (far - near);
                if (depth > THICK && stride == 1.0) {
                    stride = PART;
                } else {
                    float weight = clear * (1.0 - exp(-depth));
                    if (depth > 0.0 && weight > 0.0) {
                        stop = gathered.a > 0.0 ? stop : min(n + sharing, count);
                        gathered += weight * vec4(met.rgb / met.a, 1.0);
                        moment += weight * 0.5 * (near + far);
                        clear -= weight;
                    }
                    front = back;
                    n += stride;
                    stride = fract(n) == 0.0 ? 1.0 : stride;
                }
            } while ((n < stop || stride < 1.0) && gathered.a < FAINT);
            if (gathered.a > 0.0) {
                float middle = moment / gathered.a;
                vec2 lit = mix(lighting_at(middle), cut_light, cut * clamp(2.0 - 0.5 * middle, 0.0, 1.0));
                colour += gathered.rgb * lit.x + gathered.a * lit.y;
                shown = gathered.a > heaviest ? middle : shown;
                heaviest = max(gathered.a, heaviest);
            }
        }
    }
    passing = clear;
    return vec4(colour, shown);
}
