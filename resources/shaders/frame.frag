#version 330 core

// The renderer defines DIFFERENCE, SHRUNK and MASKED. Software OpenGL pays even for a branch not taken.

uniform sampler2DArray layers;
uniform float layer;
uniform vec3 tone;  // Brightness, contrast and 1 / gamma.
uniform ivec2 taps;
uniform vec2 footprint;  // One screen pixel, as a share of the frame.
uniform float difference_gain;

in vec2 position;
out vec4 colour;

vec3 value_at(vec2 place) {
#if DIFFERENCE
    vec3 removed = texture(layers, vec3(place, 0.0)).rgb - texture(layers, vec3(place, 1.0)).rgb;
    return 128.0 / 255.0 + difference_gain * removed;
#else
    return texture(layers, vec3(place, layer)).rgb;
#endif
}

void main() {
#if SHRUNK
    // Average all that the pixel covers. Skipping pixels would show speckle that is not there.
    vec3 value = vec3(0.0);
    for (int y = 0; y < taps.y; ++y) {
        for (int x = 0; x < taps.x; ++x) {
            value += value_at(position + ((vec2(x, y) + 0.5) / vec2(taps) - 0.5) * footprint);
        }
    }
    value /= float(taps.x * taps.y);
#else
    vec3 value = value_at(position);
#endif
    value = clamp((value - 0.5) * tone.y + 0.5 + tone.x, 0.0, 1.0);
    value = pow(value, vec3(tone.z));
#if MASKED
    value = mix(0.6 * value + vec3(0.0, 0.17, 0.26), value, texture(layers, vec3(position, 2.0)).r);
#endif
    colour = vec4(value, 1.0);
}
