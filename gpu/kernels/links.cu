// The two ends of the network: its input from a frame, and the links from its output. See docs/reference/steered.md.
// The pointers are to the corner of the box that is filtered, which is `width` by `height`. The maps have `columns`.

#include "halves.cu"

constexpr float HIGHEST_CONDUCTANCE = 256;

struct Tissue {
    const unsigned char* mask;
    int pitch, width, height;

    __device__ bool at(int y, int x) const {
        return x >= 0 && x < width && y < height && (!MASKED || mask[y * pitch + x] == TISSUE);
    }
};

// Also fills `u` with the tissue's levels, and zero elsewhere.
extern "C" __global__ void make_features(const PIXEL* frame, int frame_pitch, real black, real scale,
                                    const unsigned char* mask, int mask_pitch, real* u, int width, int height,
                                    int pitch, int columns, int rows, uint2* features) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    await_earlier_kernels();
    if (x >= 2 * columns || y >= 2 * rows) return;
    real value = 0;
    uint2 four = {};
    if (Tissue{mask, mask_pitch, width, height}.at(y, x)) {
        const PIXEL* in = frame + y * frame_pitch + x * CHANNELS;
        value = ((CHANNELS > 1 ? luma(in[0], in[1], in[2]) : real(in[0])) - black) * scale;
        const float level = fmin(fmax(value, real(0)), real(255)), centred = level / 64 - 1.5f;
        four = {packed(1, centred), packed(centred * centred / 2, sqrtf(level) / 4 - 2)};
    }
    features[(y / 2 * columns + x / 2) * 4 + y % 2 * 2 + x % 2] = four;
    if (x < width && y < height) u[y * pitch + x] = value;
}

__device__ inline float conductance(float output) {
    float power = fminf(fmaxf(1 + output / 16, 0.25f), 16);
#pragma unroll
    for (int i = 0; i < 4; ++i) power *= power;
    return power / (1 + power / HIGHEST_CONDUCTANCE);
}

// `links` gets a plane for each set and direction, `plane` values apart.
extern "C" __global__ void link(const uint2* outputs, int columns, int sets, real gain, const unsigned char* mask,
                                int mask_pitch, real* links, long long plane, int width, int height, int pitch) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    await_earlier_kernels();
    if (x >= width || y >= height) return;
    const Tissue tissue = {mask, mask_pitch, width, height};
    const bool joined[] = {tissue.at(y, x + 1), tissue.at(y + 1, x), tissue.at(y + 1, x + 1), tissue.at(y + 1, x - 1)};
    if (!tissue.at(y, x)) gain = 0;
    for (int set = 0; set < sets; ++set) {
        const uint2 four = outputs[((y / 2 * columns + x / 2) * 4 + y % 2 * 2 + x % 2) * sets + set];
        const float2 axes = unpacked(four.x), diagonals = unpacked(four.y);
        const float values[] = {axes.x, axes.y, diagonals.x, diagonals.y};
#pragma unroll
        for (int direction = 0; direction < 4; ++direction) {
            links[(4 * set + direction) * plane + y * pitch + x] = joined[direction] ? gain * conductance(values[direction]) : 0;
        }
    }
}
