#version 330 core

// As large as the viewport, with its first row at the top.
uniform sampler2DArray image;
uniform vec2 corner;

out vec4 colour;

void main() {
    int last_row = textureSize(image, 0).y - 1;
    ivec2 pixel = ivec2(gl_FragCoord.xy - corner);
    colour = texelFetch(image, ivec3(pixel.x, last_row - pixel.y, 0), 0);
}
