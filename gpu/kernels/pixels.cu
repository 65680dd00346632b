// From the filtered luma back to the frame's own pixels. The levels are described in cpu/pixels.py.

constexpr bool WHOLE_PIXELS = PIXEL(0.5) == 0;

__device__ inline real as_pixel(real value) { return WHOLE_PIXELS ? nearest(value, PIXEL_SNAP) : value; }

extern "C" __global__ void store_result(const PIXEL* __restrict__ frame, int frame_pitch,
                                        const real* __restrict__ along_x, const real* __restrict__ along_y,
                                        int width, int height, int pitch, real black, real scale, real gain,
                                        real lowest, real highest, PIXEL* __restrict__ result) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    const PIXEL* in = frame + y * frame_pitch + x * CHANNELS;
    PIXEL* out = result + (y * width + x) * CHANNELS;
    const real filtered = real(0.5) * (along_x[y * pitch + x] + along_y[y * pitch + x]);
    if (CHANNELS == 1) {
        const real value = in[0];
        out[0] = as_pixel(value + gain * (filtered - (value - black) * scale));
        return;
    }
    const real red = in[0], green = in[1], blue = in[2];
    real shift = as_pixel(green + gain * (filtered - (luma(red, green, blue) - black) * scale)) - green;
    // All channels move together and stop when one would clip, so the colour differences are kept.
    shift = fmax(shift, fmin(lowest - fmin(red, fmin(green, blue)), real(0)));
    shift = fmin(shift, fmax(highest - fmax(red, fmax(green, blue)), real(0)));
    out[0] = red + shift;
    out[1] = green + shift;
    out[2] = blue + shift;
    if (CHANNELS == 4) out[3] = in[3];
}
