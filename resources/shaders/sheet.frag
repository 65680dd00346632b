#version 330 core

// As large as the surface, with its first row at the top.
uniform sampler2DArray sheet;

out vec4 colour;

void main() {
    int last_row = textureSize(sheet, 0).y - 1;
    colour = texelFetch(sheet, ivec3(gl_FragCoord.x, last_row - int(gl_FragCoord.y), 0), 0);
}
