#version 430 core

#include "raycast.glsl"

layout(local_size_x = GROUP, local_size_y = GROUP) in;
layout(binding = 0) writeonly uniform image2D target;
uniform vec4 region;  // Left, bottom, right and top.

void main() {
    vec2 pixel = region.xy + vec2(gl_GlobalInvocationID.xy);
    if (all(lessThan(pixel, region.zw))) imageStore(target, ivec2(pixel), trace(pixel + 0.5));
}
