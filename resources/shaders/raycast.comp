#version 430 core

#include "raycast.glsl"

layout(local_size_x = GROUP, local_size_y = GROUP) in;
layout(binding = 0) writeonly uniform image2D target;
uniform vec4 region;  // Left, bottom, right and top.

#if MODE == COMPOSITE && SEGMENTS == 0

uniform float magnified;  // Set if neighbouring rays pass through the same voxels.
shared vec3 pool[GROUP][GROUP];

// Each ray of any 2 × 2 samples the lighting of faint matter at other depths, which saves most of the gradients.
// Only that lighting is averaged. Colour, opacity and the lighting of dense matter stay the ray's own.
vec4 trace_in_group(vec2 pixel) {
    ivec2 own = ivec2(gl_LocalInvocationID.xy);
    pooling = magnified != 0.0;
    if (pooling) offset = (float((2 * (own.x & 1)) ^ (3 * (own.y & 1))) + 0.5) / 4.0;
    vec4 result = trace(pixel);
    pool[own.y][own.x] = vec3(faint_light, faint.a);
    memoryBarrierShared();
    barrier();
    if (!pooling || faint.a == 0.0) return result;
    vec3 sum = vec3(0.0);
    for (int n = 0; n < 9; ++n) {
        ivec2 away = ivec2(n % 3, n / 3) - 1;
        ivec2 at = GROUP - 1 - abs(GROUP - 1 - abs(own + away));  // Mirrored at the group's sides.
        sum += pool[at.y][at.x] * float((2 - abs(away.x)) * (2 - abs(away.y)));
    }
    vec2 change = sum.xy / sum.z - faint_light / faint.a;
    return result + vec4(faint.rgb * change.x + faint.a * change.y, 0.0);
}

#else

vec4 trace_in_group(vec2 pixel) { return trace(pixel); }

#endif

void main() {
    // Groups lie on one grid, so that the picture does not depend on how it is divided into regions.
    vec2 pixel = floor(region.xy / GROUP) * GROUP + vec2(gl_GlobalInvocationID.xy);
    vec4 result = trace_in_group(pixel + 0.5);
    bool inside = all(greaterThanEqual(pixel, region.xy)) && all(lessThan(pixel, region.zw));
    if (inside) imageStore(target, ivec2(pixel), result);
}
