// Shaded compositing, front to back.

uniform sampler2D table;  // See segment_table in echolume/volume_view/transfer.py.

const float TABLE_SIDE = 512.0;
const float CLEAR = 1.0 / 512.0;  // A ray ends when less light than this gets through.
// A segment of this optical depth is taken in parts. Blocks leave time for more of them.
const float THICK = BLOCKS != 0 ? 0.05 : 0.25;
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
    vec4 mean = vec4(0.0);
    // Many segments lie outside the table. Software OpenGL gains nothing by a branch.
    if (BLOCKS == 0 || within.y > within.x) mean = textureLod(table, place, 0.0);
    return (mean * (within.y - within.x) + beyond * above) / (ends.y - ends.x);
}

bool is_empty(vec2 range) {
    float margin = 2.0 * (span.y - span.x) / TABLE_SIDE;  // The table is interpolated.
    return range.y < span.x - 2e-6 || classify(range.x - margin, range.y + margin).a == 0.0;
}

float layers;    // In a voxel's length along the ray.
float cut;       // How much matter the side that the ray enters by cuts through, from 0 to 1,
vec2 cut_light;  // and that side's lighting.

// What the ray has met so far.
vec3 colour;
float clear, heaviest, shown;

vec2 lighting_at(float t) {
    vec3 gradient = gradient_at(t);
    // Where the value hardly changes, the gradient is noise and there is no surface to light.
    float surface = smoothstep(0.0, 0.03 * (span.y - span.x), length(gradient));
    vec2 lit = mix(vec2(light.x + 0.75 * light.y, 0.0), lighting(gradient), surface);
    return mix(lit, cut_light, cut * clamp(2.0 - 0.5 * t, 0.0, 1.0));
}

// Adds the segments from n to `end` one by one, and returns the next. To share lighting, it may go on to `last`.
float add_segments(float n, float end, float last) {
    float front = value_at(segment_start(n)), stride = 1.0;
    while ((n < end || stride < 1.0) && clear > CLEAR) {
        vec4 gathered = vec4(0.0);  // Unlit colour, and its weight.
        float moment = 0.0, stop = end;
        do {
            float near = segment_start(n), far = segment_start(n + stride), back = value_at(far);
            vec4 met = classify(front, back);
            float depth = met.a * layers * (far - near);
            if (depth > THICK && stride == 1.0) {
                stride = PART;
            } else {
                float weight = clear * (1.0 - exp(-depth));
                if (depth > 0.0 && weight > 0.0) {
                    stop = gathered.a > 0.0 ? stop : min(n + sharing, last);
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
            vec2 lit = lighting_at(middle);
            colour += gathered.rgb * lit.x + gathered.a * lit.y;
            shown = gathered.a > heaviest ? middle : shown;
            heaviest = max(gathered.a, heaviest);
        }
    }
    return n;
}

#if BLOCKS
#include "raycast_blocks.glsl"
#else
void add_ray() {
    float n = 0.0;
    while (n < count && clear > CLEAR) {
        n = skip_from(n);
        n = add_segments(n, min(n + RUN, count), count);
    }
}
#endif

vec4 march() {
    beyond = texelFetch(table, ivec2(TABLE_SIDE - 1.0), 0);
    layers = length(to_view * heading);
    // Where a side cuts through matter, it is that side which is lit, and more for higher values, like a slice.
    float first = value_at(0.0);
    cut = smoothstep(0.0, 0.1, classify(first, first).a * layers);
    cut_light = cut_lighting(mix(0.25, 1.2, clamp((first - span.x) / (span.y - span.x), 0.0, 1.0)));
    colour = vec3(0.0);
    clear = 1.0;
    heaviest = 0.0;
    shown = -1.0;
    add_ray();
    passing = clear;
    return vec4(colour, shown);
}
