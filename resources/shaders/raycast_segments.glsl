// Segments: as coloured surfaces among the volume, or as a mask on it.
// Both cut the ray into stretches, and leave each stretch to the mode's march().

uniform sampler3D field, field_ranges, labels;  // See echolume/volume_view/segment_field.py.
uniform sampler2D palette;                      // A colour for each label.
uniform float field_level;                      // Where a segment begins.
uniform float keep_inside, volume_shown;

const float FIELD_STEP = 0.5;
const float RING = 2.4;  // Its radius, in the voxels' longest side.
const float LAST_LIGHT = 1.0 / 512.0;

float field_at(vec3 place) { return textureLod(field, place * texel, 0.0).r; }

bool is_inside(float t) { return field_at(start + t * heading) >= field_level; }

// Just past the first place where the ray changes sides, if it starts `inside` or not. Else past its end.
float next_crossing(bool inside) {
    float n = 0.0, steps = ceil(extent / FIELD_STEP);
    bool found = false;
    while (n < steps && !found) {
#if SKIPPING
        while (n < steps) {
            vec3 middle = start + (n + 0.5) * FIELD_STEP * heading;
            vec3 brick = clamp(floor(middle / float(BRICK)), vec3(0.0), last_brick);
            vec2 range = texelFetch(field_ranges, ivec3(brick), 0).rg;
            if (inside ? range.x < field_level : range.y >= field_level) break;
            vec3 exits = ((brick + step(0.0, heading)) * float(BRICK) - start) / heading;
            n = max(floor(min(min(exits.x, exits.y), exits.z) / FIELD_STEP + 0.5), n + 1.0);
        }
#endif
        for (float run_end = min(n + RUN, steps); n < run_end && !found; n += 1.0) {
            found = is_inside(min((n + 1.0) * FIELD_STEP, extent)) != inside;
        }
    }
    if (!found) return extent + 1.0;
    float before = (n - 1.0) * FIELD_STEP, after = min(n * FIELD_STEP, extent);
    for (int halving = 0; halving < 7; ++halving) {
        float middle = 0.5 * (before + after);
        if (is_inside(middle) == inside) before = middle; else after = middle;
    }
    return after;
}

// From the corners of a tetrahedron, which `reach` turns over if it is negative.
vec3 field_gradient(vec3 place, float reach) {
    vec2 e = vec2(reach, -reach);
    return e.xyy * field_at(place + e.xyy) + e.yxy * field_at(place + e.yxy) +
           e.yyx * field_at(place + e.yyx) + e.xxx * field_at(place + e.xxx);
}

// The unit normal, averaged over a ring on the surface, which hides the voxels' terraces.
// A gradient counts by how well it is aligned, whichever way it points: a thin sheet's far side does too.
vec3 inwards_at(vec3 place) {
    vec3 own = field_gradient(place, 0.8) + field_gradient(place, -0.8);
    vec3 normal = normalize(own + 1e-6 * heading);
    vec3 u = normalize(cross(normal, abs(normal.x) < 0.6 ? vec3(1, 0, 0) : vec3(0, 1, 0))), v = cross(normal, u);
    vec3 sum = (0.25 * dot(own, own) + 1e-6) * normal;
    float longest = max(max(length(to_view[0]), length(to_view[1])), length(to_view[2]));
    for (int n = 0; n < 8; ++n) {
        float angle = 0.7854 * float(n);
        vec3 along = cos(angle) * u + sin(angle) * v;
        along *= RING * min(longest / length(to_view * along), 2.0);
        vec3 gradient = field_gradient(place + along, n % 2 == 0 ? 0.8 : -0.8);
        sum += gradient * dot(gradient, normal);
    }
    return normalize(sum);
}

void set_extent(float distance) {
    extent = distance;
    count = ceil(extent / spacing + jitter);
}

#if SEGMENTS == SURFACES

const float HIDDEN = 0.45, HIDDEN_RIM = 0.75;  // How much of a surface shows through opaque tissue.
const float DIMMING = 0.65;   // Of that tissue, or bright speckle would drown the surface.
const float CLEARANCE = 1.0;  // The volume's own edge, this close in front of a surface, does not mottle it.

// The blended colour of the labels around a place, and the middle of the nearest voxel that has one.
vec3 colour_near(vec3 place, out vec3 nearest) {
    vec3 size = vec3(textureSize(labels, 0));
    place = clamp(place, vec3(0.5), size - 0.5);
    vec4 sum = 1e-9 * vec4(texelFetch(palette, ivec2(0), 0).rgb, 1.0);
    float heaviest = 0.0;
    nearest = place;
    for (int n = 0; n < 27; ++n) {
        vec3 voxel = floor(place) + vec3(n % 3, n / 3 % 3, n / 9) - 0.5;
        ivec3 index = ivec3(clamp(voxel, vec3(0.5), size - 0.5));
        int label = int(255.0 * texelFetch(labels, index, 0).r + 0.5);
        vec3 closeness = 1.501 - abs(voxel - place);
        float weight = label > 0 ? closeness.x * closeness.y * closeness.z : 0.0;
        sum += weight * vec4(texelFetch(palette, ivec2(label, 0), 0).rgb, 1.0);
        nearest = weight > heaviest ? voxel : nearest;
        heaviest = max(weight, heaviest);
    }
    return sum.rgb / sum.a;
}

vec4 trace_segments() {
    bool cut = is_inside(0.0);
    float depth = cut ? 0.0 : next_crossing(false), rim = 0.0;
    bool hit = depth <= extent;
    vec3 surface = vec3(0.0), voxel = vec3(0.0);
    if (hit) {
        vec3 place = start + depth * heading, inwards = inwards_at(place);
        vec3 normal = normalize(gradient_to_view * inwards);
        vec2 lit = cut ? cut_lighting(0.8) : lighting(normal);
        surface = colour_near(cut ? place : place + 0.6 * inwards, voxel) * lit.x + lit.y;
        rim = 1.0 - abs(dot(normal, to_eye));
        set_extent(depth - CLEARANCE / max(abs(dot(inwards, heading)), 0.25));
    }
    vec4 found = extent > 0.0 && volume_shown != 0.0 ? march() : vec4(-1.0);
    if (!hit) return finish(found);
    if (picking != 0.0) return vec4(voxel, 1.0);
    vec3 covered = (found.w < 0.0 ? vec3(0.0) : DIMMING * found.rgb) + passing * surface;
    return vec4(mix(covered, surface, mix(HIDDEN, HIDDEN_RIM, rim * rim)), 1.0);
}

#else

// Moves the ray's start, and returns how far.
float advance(float distance) {
    start += distance * heading;
    set_extent(extent - distance);
    return distance;
}

vec4 trace_segments() {
    bool kept = keep_inside != 0.0;
    vec3 colour = vec3(0.0), shown = vec3(0.0);
    float light_left = 1.0, heaviest = -1.0;
    while (extent > 0.0 && light_left > LAST_LIGHT) {
        if (is_inside(0.0) != kept) {
            advance(next_crossing(!kept));
            face = gradient_to_view * inwards_at(start);
            curved_face = 1.0;
        }
        float whole = extent, stretch = next_crossing(kept);
        set_extent(min(stretch, whole));
        passing = 1.0;
        vec4 found = extent > 0.0 ? march() : vec4(-1.0);
        if (found.w >= 0.0) {
#if MODE == MAXIMUM
            float weight = found.r;
            colour = max(colour, found.rgb);
#else
            float weight = light_left * (1.0 - passing);
            colour += light_left * found.rgb;
            light_left *= passing;
#endif
            shown = weight > heaviest ? start + found.w * heading : shown;
            heaviest = max(weight, heaviest);
        }
        extent = whole;
        advance(stretch + 0.01);
    }
    if (heaviest < 0.0) return finish(vec4(-1.0));
    return vec4(picking == 0.0 ? colour : shown, 1.0);
}

#endif
