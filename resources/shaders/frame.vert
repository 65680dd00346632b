#version 330 core

// The frame's left, top, right and bottom in clip space.
uniform vec4 edges;

out vec2 position;

void main() {
    position = vec2(gl_VertexID & 1, gl_VertexID >> 1);
    gl_Position = vec4(mix(edges.xy, edges.zw, position), 0.0, 1.0);
}
