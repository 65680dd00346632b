// One ray through the volume. raycast.frag and raycast.comp both call trace().
// Costly work is kept outside the inner loops, not behind an `if`: software OpenGL runs both branches.
// Lengths are in the texture's voxels, and values are its own, from 0 (empty) to 1.

#define COMPOSITE 0
#define MAXIMUM 1
#define ISOSURFACE 2
// SEGMENTS is 0 for none, or one of these.
#define SURFACES 1
#define MASK 2

uniform sampler3D codes;
uniform sampler3D ranges;  // The least and greatest value in each brick and the voxels that touch it.
uniform mat3 origins, directions;  // These take (x, y, 1), in pixels, to a ray.
uniform vec3 texel, last_brick, box_low, box_high;
uniform vec4 clip;
uniform mat3 to_view;  // Its unit of length is the layer that opacities refer to.
uniform mat3 gradient_to_view;
uniform vec2 span;   // The table's ends, or black and white, or the surface's level.
uniform vec3 light;  // Ambient, diffuse and specular.
// A segment's length. Below 1, so that it reads nothing outside the range of the brick that holds its middle.
uniform float spacing;
uniform float picking;  // If set, the result is the place that the ray shows, and not its colour.

const float RUN = 16.0;  // Segments between two checks of the bricks. Neighbouring rays keep in step.
const vec3 KEY_LIGHT = vec3(-0.42, 0.52, 0.7438);

vec3 start, heading;  // Where the ray enters, and a voxel's length along it.
float extent, jitter, count;  // Its length inside what is shown, its offset, and its number of segments.
vec3 to_eye, halfway, face;  // In the view's axes. `face` is the normal of the side that the ray enters by.
float curved_face = 0.0;     // 1 if that side is a mask's.
float passing = 1.0;         // Set by march(): how much of what lies behind the ray's end would show.

// Where segment n begins, whether or not others are skipped.
float segment_start(float n) { return clamp((n - jitter) * spacing, 0.0, extent); }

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

// The same for the side that the ray enters by, where that cuts through matter. It is matt and never dark.
vec2 cut_lighting(float brightness) {
#if SEGMENTS == MASK
    // A mask's side has a shape to show.
    if (curved_face != 0.0) return vec2(light.x + mix(brightness, 1.0, 0.5) * (lighting(face).x - light.x), 0.0);
#endif
    return vec2(light.x + brightness * (0.65 * light.y + 0.35 * (lighting(face).x - light.x)), 0.0);
}

// Interleaved gradient noise: neighbours get different offsets, so the remaining error has no pattern.
float jitter_at(vec2 pixel) { return fract(52.9829189 * fract(dot(pixel, vec2(0.06711056, 0.00583715)))); }

void enter(vec2 pixel) {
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
    extent = far - near;
    jitter = jitter_at(pixel);
    count = ceil(extent / spacing + jitter);
}

bool is_empty(vec2 range);

// The first segment, from n on, whose brick may show anything.
float skip_from(float n) {
#if SKIPPING
    while (n < count) {
        vec3 middle = start + (n + 0.5 - jitter) * spacing * heading;
        vec3 brick = clamp(floor(middle / float(BRICK)), vec3(0.0), last_brick);
        if (!is_empty(texelFetch(ranges, ivec3(brick), 0).rg)) break;
        vec3 exits = ((brick + step(0.0, heading)) * float(BRICK) - start) / heading;
        n = max(floor(min(min(exits.x, exits.y), exits.z) / spacing + jitter + 0.5), n + 1.0);
    }
#endif
    return n;
}

// Each mode's march() returns the ray's colour, and the distance to what it shows: -1 for nothing.
#if MODE == COMPOSITE
#include "raycast_composite.glsl"
#elif MODE == MAXIMUM
#include "raycast_maximum.glsl"
#else
#include "raycast_isosurface.glsl"
#endif

vec4 finish(vec4 found) {
    if (found.w < 0.0) return vec4(0.0, 0.0, 0.0, 1.0 - picking);
    return vec4(picking == 0.0 ? found.rgb : start + found.w * heading, 1.0);
}

#if SEGMENTS
#include "raycast_segments.glsl"
#endif

vec4 trace(vec2 pixel) {
    enter(pixel);
#if SEGMENTS
    return extent > 0.0 ? trace_segments() : finish(vec4(-1.0));
#else
    return finish(extent > 0.0 ? march() : vec4(-1.0));
#endif
}
