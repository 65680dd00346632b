// Averages a frame with the three before it, as described in cpu/persistence.py. `guides` and `pictures`
// hold a plane for each age, the present frame first.

constexpr int AGES = 4;

extern "C" __global__ void save_frame(const PIXEL* __restrict__ frame, int frame_pitch,
                                      const unsigned char* __restrict__ mask, real black, real scale, real blend,
                                      const real* __restrict__ along_x, const real* __restrict__ along_y,
                                      int width, int height, int pitch, real* guides, real* pictures) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    const size_t at = y * width + x, plane = width * height;
#pragma unroll
    for (int age = AGES - 1; age > 0; --age) {
        guides[at + age * plane] = guides[at + (age - 1) * plane];
        pictures[at + age * plane] = pictures[at + (age - 1) * plane];
    }
    const PIXEL* in = frame + y * frame_pitch + x * CHANNELS;
    const real value = CHANNELS > 1 ? luma(in[0], in[1], in[2]) : real(in[0]);
    const real original = MASKED && mask[at] != TISSUE ? 0 : (value - black) * scale;
    const real filtered = real(0.5) * (along_x[y * pitch + x] + along_y[y * pitch + x]);
    guides[at] = filtered;
    pictures[at] = filtered + blend * (original - filtered);
}

// The result goes to both solves, whose mean is what is stored.
extern "C" __global__ void persist(const real* __restrict__ guides, const real* __restrict__ pictures,
                                   real weight, real inverse_limit, int down, int across,
                                   real* __restrict__ along_x, real* __restrict__ along_y, int width, int height,
                                   int pitch) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    const int at = y * width + x;
    const int watched[] = {at, max(y - down, 0) * width + x, min(y + down, height - 1) * width + x,
                           y * width + max(x - across, 0), y * width + min(x + across, width - 1)};
    real total = 0, share = 1, fading = 1;
#pragma unroll
    for (int age = 1; age < AGES; ++age) {
        const size_t then = size_t(age) * width * height;
        real motion = 0;
#pragma unroll
        for (int k = 0; k < 5; ++k) motion = fmax(motion, fabs(guides[watched[k]] - guides[then + watched[k]]));
        motion = fmin(motion * inverse_limit, real(1));
        fading *= weight;
        const real stillness = 1 - motion * motion, part = fading * stillness * stillness;
        total += part * (pictures[then + at] - pictures[at]);
        share += part;
    }
    along_x[y * pitch + x] = along_y[y * pitch + x] = pictures[at] + total / share;
}
