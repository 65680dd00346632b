#version 330 core

#include "raycast.glsl"

out vec4 result;

void main() { result = trace(gl_FragCoord.xy); }
