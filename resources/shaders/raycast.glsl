// One ray through the volume. raycast.frag and raycast.comp both call trace().
// Lengths are in the texture's voxels, and values are its own, from 0 (empty) to 1.

#define COMPOSITE 0
#define MAXIMUM 1
#define ISOSURFACE 2

uniform sampler3D codes;
uniform sampler3D ranges;  // The least and greatest value in each brick and the voxels that touch it.
uniform sampler2D table;   // See segment_table in core/scene/transfer.py.
uniform mat3 origins, directions;  // These take (x, y, 1), in pixels, to a ray.
uniform vec3 texel, last_brick, box_low, box_high;
uniform vec4 clip;
uniform mat3 to_view;  // Its unit of length is the layer that opacities refer to.
uniform mat3 gradient_to_view;
uniform vec2 span;   // The table's ends, or black and white, or the surface's level.
uniform vec3 light;  // Ambient, diffuse and specular.
uniform float picking;  // If set, the result is the place that the ray shows, and not its colour.

// Below 1, so that a segment reads nothing outside the range of the brick that holds its middle.
const float STEP = MODE == COMPOSITE ? 0.75 : 0.5;
const float CLEAR = 1.0 / 512.0;  // A ray ends when less light than this gets through.
const float THICK = 0.2;          // A segment of this optical depth is taken in parts.
const int PARTS = 3;
const float FAINT = 0.01;  // Segments that add less than this share their lighting in pairs.
const vec3 KEY_LIGHT = vec3(-0.42, 0.52, 0.7438);
const vec3 SURFACE_COLOUR = vec3(0.93, 0.86, 0.75);

vec3 start, heading;  // Where the ray enters, and a voxel's length along it.
vec3 to_eye, halfway, face;  // In the view's axes. `face` is the normal of the side that the ray enters by.

float value_at(float t) { return textureLod(codes, (start + t * heading) * texel, 0.0).r; }

vec3 gradient_at(float t) {
    vec3 at = (start + t * heading) * texel;
    vec3 x = vec3(texel.x, 0, 0), y = vec3(0, texel.y, 0), z = vec3(0, 0, texel.z);
    return gradient_to_view * vec3(textureLod(codes, at + x, 0.0).r - textureLod(codes, at - x, 0.0).r,
                                   textureLod(codes, at + y, 0.0).r - textureLod(codes, at - y, 0.0).r,
                                   textureLod(codes, at + z, 0.0).r - textureLod(codes, at - z, 0.0).r);
}

// The factor on a surface's colour, and the white that is added. Both of its sides are lit alike.
vec2 lighting(vec3 normal) {
    normal *= inversesqrt(max(dot(normal, normal), 1e-30));
    float facing = dot(normal, to_eye);
    normal = facing < 0.0 ? -normal : normal;
    float diffuse = 0.62 * max(dot(normal, KEY_LIGHT), 0.0) + 0.42 * abs(facing);
    float gloss = max(dot(normal, halfway), 0.0);
    gloss *= gloss; gloss *= gloss; gloss *= gloss; gloss *= gloss; gloss *= gloss;
    return vec2(light.x + light.y * diffuse, light.z * gloss);
}

#if MODE == COMPOSITE
const float TABLE_SIDE = 512.0;

// The mean extinction, and the colour times it, while the value runs evenly from one end to the other.
vec4 classify(float front, float back, vec4 beyond) {
    vec2 ends = vec2(min(front, back), max(front, back) + 1e-6);
    vec2 within = clamp(ends, span.x, span.y);
    vec2 place = ((within - span.x) / (span.y - span.x) * (TABLE_SIDE - 1.0) + 0.5) / TABLE_SIDE;
    float above = max(ends.y, span.y) - max(ends.x, span.y);
    return (textureLod(table, place, 0.0) * (within.y - within.x) + beyond * above) / (ends.y - ends.x);
}

// Where the value hardly changes, the gradient is noise and there is no surface to light.
vec2 lighting_at(float t, vec2 cut_light, float cut_depth) {
    vec3 gradient = gradient_at(t);
    float surface = smoothstep(0.0, 0.03 * (span.y - span.x), length(gradient));
    vec2 lit = mix(vec2(light.x + 0.75 * light.y, 0.0), lighting(gradient), surface);
    return mix(lit, cut_light, clamp(cut_depth - 0.5 * t, 0.0, 1.0));
}
#endif

// Interleaved gradient noise: neighbours get unlike offsets, so what error is left has no pattern.
float jitter_at(vec2 pixel) { return fract(52.9829189 * fract(dot(pixel, vec2(0.06711056, 0.00583715)))); }

// Set `start`, `heading` and the directions for lighting. Returns the length inside what is shown.
float enter(vec2 pixel) {
    vec3 origin = origins * vec3(pixel, 1.0);
    heading = normalize(directions * vec3(pixel, 1.0));
    heading = mix(heading, vec3(1e-9), lessThan(abs(heading), vec3(1e-9)));
    vec3 to_low = (box_low - origin) / heading, to_high = (box_high - origin) / heading;
    vec3 entries = min(to_low, to_high), exits = max(to_low, to_high);
    float near = max(max(entries.x, entries.y), entries.z), far = min(min(exits.x, exits.y), exits.z);
    face = step(near, entries);
    float height = dot(clip.xyz, origin) + clip.w, climb = dot(clip.xyz, heading);
    if (climb > 1e-9) {
        far = min(far, -height / climb);
    } else if (climb > -1e-9) {
        far = height > 0.0 ? near : far;
    } else if (-height / climb > near) {
        near = -height / climb;
        face = clip.xyz;
    }
    near = max(near, 0.0);
    start = origin + near * heading;
    face = gradient_to_view * face;
    to_eye = -normalize(to_view * heading);
    halfway = normalize(KEY_LIGHT + to_eye);
    return far - near;
}

vec4 trace(vec2 pixel) {
    vec4 nothing = vec4(0.0, 0.0, 0.0, 1.0 - picking);
    float extent = enter(pixel);
    if (!(extent > 0.0)) return nothing;
    // Segment n runs from (n - jitter) to (n + 1 - jitter) steps, whether or not others are skipped.
    float jitter = jitter_at(pixel), count = ceil(extent / STEP + jitter);
    float front = value_at(0.0), shown = -1.0;
    vec3 colour = vec3(0.0);
#if MODE == COMPOSITE
    vec4 beyond = texelFetch(table, ivec2(TABLE_SIDE - 1.0), 0);
    float layers = length(to_view * heading), clear = 1.0, heaviest = 0.0, lit_segment = -2.0;
    // Where a side cuts through matter, it is that side which is lit.
    float cut_depth = 2.0 * smoothstep(0.0, 0.1, classify(front, front, beyond).a * layers);
    vec2 cut_light = lighting(face), lit = cut_light;
#elif MODE == MAXIMUM
    float best = max(front, span.x);
    shown = front > span.x ? 0.0 : shown;
#else
    float outside = 0.0;
    shown = front >= span.x ? 0.0 : shown;
    count = shown < 0.0 ? count : 0.0;
#endif
    float n = 0.0, next_brick = 0.0;
    bool leapt = false;
    while (n < count) {
#if SKIPPING
        if (n >= next_brick) {
            vec3 middle = start + (n + 0.5 - jitter) * STEP * heading;
            vec3 brick = clamp(floor(middle / float(BRICK)), vec3(0.0), last_brick);
            vec3 exits = ((brick + step(0.0, heading)) * float(BRICK) - start) / heading;
            next_brick = max(floor(min(min(exits.x, exits.y), exits.z) / STEP + jitter + 0.5), n + 1.0);
            vec2 range = texelFetch(ranges, ivec3(brick), 0).rg;
#if MODE == COMPOSITE
            float margin = (span.y - span.x) / TABLE_SIDE;  // The table is interpolated.
            bool empty = range.y < span.x - 2e-6 || classify(range.x - margin, range.y + margin, beyond).a == 0.0;
#elif MODE == MAXIMUM
            bool empty = range.y < best;
#else
            bool empty = range.y < span.x;
#endif
            if (empty) {
                n = next_brick;
                leapt = true;
                continue;
            }
        }
#endif
        float near = max((n - jitter) * STEP, 0.0), far = min((n + 1.0 - jitter) * STEP, extent);
        float back = value_at(far);
#if MODE == COMPOSITE
        if (leapt) front = value_at(near);
        leapt = false;
        vec4 met = classify(front, back, beyond);
        if (met.a > 0.0) {
            float depth = met.a * layers * (far - near);
            int parts = depth > THICK ? PARTS : 1;
            float part = (far - near) / float(parts);
            for (int index = 0; index < parts && clear > CLEAR; ++index) {
                float middle = near + (float(index) + 0.5) * part;
                if (parts > 1) {
                    float end = value_at(middle + 0.5 * part);
                    met = classify(front, end, beyond);
                    front = end;
                }
                float weight = clear * (1.0 - exp(-met.a * layers * part));
                if (weight > FAINT || lit_segment != 2.0 * floor(0.5 * n)) {
                    lit = lighting_at(middle, cut_light, cut_depth);
                    lit_segment = n;
                }
                colour += weight * (met.rgb / max(met.a, 1e-20) * lit.x + lit.y);
                clear -= weight;
                shown = weight * float(parts) > heaviest ? middle : shown;
                heaviest = max(weight * float(parts), heaviest);
            }
            if (clear <= CLEAR) break;
        }
        front = back;
#elif MODE == MAXIMUM
        shown = back > best ? far : shown;
        best = max(back, best);
        if (best >= span.y && picking == 0.0) break;
#else
        if (back >= span.x) {
            outside = near;
            shown = far;
            break;
        }
#endif
        n += 1.0;
    }
    if (shown < 0.0) return nothing;
#if MODE == MAXIMUM
    // The peak lies between samples. Without this search the jitter would show as grain.
    for (float reach = 0.5 * STEP; reach > 0.04 * STEP; reach *= 0.5) {
        vec2 places = clamp(shown + vec2(-reach, reach), 0.0, extent);
        vec2 found = vec2(value_at(places.x), value_at(places.y));
        float higher = max(found.x, found.y);
        shown = higher <= best ? shown : found.x > found.y ? places.x : places.y;
        best = max(higher, best);
    }
    colour = vec3((best - span.x) / (span.y - span.x));
#elif MODE == ISOSURFACE
    bool cut = shown == 0.0;
    for (int halving = 0; halving < 8; ++halving) {
        float middle = 0.5 * (outside + shown);
        if (value_at(middle) >= span.x) shown = middle; else outside = middle;
    }
    vec2 lit = lighting(cut ? face : gradient_at(shown));
    colour = SURFACE_COLOUR * (cut ? 0.8 : 1.0) * lit.x + lit.y;
#endif
    return vec4(picking == 0.0 ? colour : start + shown * heading, 1.0);
}
