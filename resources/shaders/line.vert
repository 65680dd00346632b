#version 330 core

uniform vec4 ends;  // In pixels from the bottom left.
uniform vec2 surface;
uniform float thickness;
out float across;

void main() {
    vec2 along = normalize(ends.zw - ends.xy + 1e-4);
    across = (float(gl_VertexID & 1) - 0.5) * (thickness + 2.0);
    vec2 corner = (gl_VertexID < 2 ? ends.xy : ends.zw) + across * vec2(-along.y, along.x);
    gl_Position = vec4(2.0 * corner / surface - 1.0, 0.0, 1.0);
}
