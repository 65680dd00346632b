// Packs a frame and its result as the two layers of a texture. The launcher defines TEXEL: bytes are
// copied, and anything else becomes a float from 0 (black) to 1 (white). A third layer is the mask.

constexpr int TEXEL_CHANNELS = CHANNELS == 1 ? 1 : 4;

extern "C" __global__ void pack_picture(const PIXEL* __restrict__ frame, int frame_pitch,
                                        const PIXEL* __restrict__ result, int width, int height, real black,
                                        real scale, const unsigned char* __restrict__ mask, TEXEL* __restrict__ layers) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    const int layer = blockIdx.z;
    TEXEL* out = layers + (size_t(layer * height + y) * width + x) * TEXEL_CHANNELS;
    if (layer == 2) {
        out[0] = mask[y * width + x] == KEPT ? 0 : sizeof(TEXEL) == 1 ? 255 : 1;
        return;
    }
    const PIXEL* in = (layer == 0 ? frame + y * frame_pitch : result + y * width * CHANNELS) + x * CHANNELS;
#pragma unroll
    for (int channel = 0; channel < min(CHANNELS, 3); ++channel) {
        out[channel] = sizeof(TEXEL) == 1 ? TEXEL(in[channel]) : TEXEL((in[channel] - black) * scale);
    }
}
