// From the filtered luma back to the frame's own pixels. See `PixelLevels` in echolume/contract/speckle.py.

constexpr bool WHOLE_PIXELS = PIXEL(0.5) == 0;

__device__ inline real as_pixel(real value) { return WHOLE_PIXELS ? nearest(value, PIXEL_SNAP) : value; }

struct Chroma {
    real red, blue;
};

__device__ inline Chroma tint_at(const float2* tint, real level) {
    level = fmin(fmax(level, real(0)), real(255));
    const int below = min(int(level), 254);
    const float2 low = tint[below], high = tint[below + 1];
    const real share = level - below;
    return {low.x + share * (real(high.x) - low.x), low.y + share * (real(high.y) - low.y)};
}

// `tint` is null for tissue that is plain grey.
extern "C" __global__ void store_result(const PIXEL* frame, int frame_pitch, const real* along_x, const real* along_y,
                                        int width, int height, int pitch, real black, real scale, real gain,
                                        real lowest, real highest, real blend, const unsigned char* mask,
                                        const float2* __restrict__ tint, PIXEL* __restrict__ result) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    await_earlier_kernels();
    if (x >= width || y >= height) return;
    const PIXEL* in = frame + y * frame_pitch + x * CHANNELS;
    PIXEL* out = result + (y * width + x) * CHANNELS;
    if (MASKED && mask[y * width + x] != TISSUE) {
        for (int channel = 0; channel < CHANNELS; ++channel) out[channel] = in[channel];
        return;
    }
    const real filtered = real(0.5) * (along_x[y * pitch + x] + along_y[y * pitch + x]);
    if (CHANNELS == 1) {
        const real value = in[0];
        out[0] = as_pixel(value + gain * (filtered - (value - black) * scale));
        return;
    }
    const real red = in[0], green = in[1], blue = in[2];
    if (CHANNELS == 4) out[3] = in[3];
    if (MASKED && tint) {  // A tint follows the grey level, so the colour moves along its curve.
        const real value = luma(red, green, blue), level = (value - black) * scale;
        const real target = value + gain * (filtered - level);
        const Chroma before = tint_at(tint, level), after = tint_at(tint, (target - black) * scale);
        const real redness = (after.red - blend * before.red) / scale + blend * (red - green);
        const real blueness = (after.blue - blend * before.blue) / scale + blend * (blue - green);
        const real base = target - real(0.299) * redness - real(0.114) * blueness;
        const real floor = fmin(fmin(lowest, red), fmin(green, blue));
        const real ceiling = fmax(fmax(highest, red), fmax(green, blue));
        const real mixed[] = {base + redness, base, base + blueness};
        for (int channel = 0; channel < 3; ++channel) out[channel] = as_pixel(fmin(fmax(mixed[channel], floor), ceiling));
        return;
    }
    real shift = as_pixel(green + gain * (filtered - (luma(red, green, blue) - black) * scale)) - green;
    // All channels move together and stop when one would clip, so the colour differences are kept.
    shift = fmax(shift, fmin(lowest - fmin(red, fmin(green, blue)), real(0)));
    shift = fmin(shift, fmax(highest - fmax(red, fmax(green, blue)), real(0)));
    out[0] = red + shift;
    out[1] = green + shift;
    out[2] = blue + shift;
}
