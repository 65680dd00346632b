#version 330 core

uniform vec4 colour;
uniform float thickness;
uniform vec2 columns;  // The first, and how many.
in float across;
out vec4 result;

void main() {
    if (gl_FragCoord.x < columns.x || gl_FragCoord.x > columns.x + columns.y) discard;
    result = vec4(colour.rgb, 1.0) * colour.a * clamp(0.5 * thickness + 0.5 - abs(across), 0.0, 1.0);
}
