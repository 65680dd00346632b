// Steepens the edges of the mean of two solves, as described in cpu/sharpening.py.

extern "C" __global__ void sharpen(const real* along_x, const real* along_y, int width, int height, int pitch,
                                   const unsigned char* mask, real amount, int down, int across, real* sharpened) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    await_earlier_kernels();
    if (x >= width || y >= height) return;
    const auto is_tissue = [&](int row, int column) {
        const bool inside = row >= 0 && row < height && column >= 0 && column < width;
        return inside && (!MASKED || mask[row * width + column] == TISSUE);
    };
    const auto filtered = [&](int row, int column) {
        return real(0.5) * (along_x[row * pitch + column] + along_y[row * pitch + column]);
    };
    const real centre = filtered(y, x);
    real rise = 0, lowest = centre, highest = centre;
#pragma unroll
    for (int i = 0; i < 9; ++i) {
        const int row = y + (i / 3 - 1) * down, column = x + (i % 3 - 1) * across;
        const real value = is_tissue(row, column) ? filtered(row, column) : centre;
        rise += real((1 + i / 3 % 2) * (1 + i % 3 % 2)) / 16 * (centre - value);
        lowest = fmin(lowest, value);
        highest = fmax(highest, value);
    }
    sharpened[y * pitch + x] = is_tissue(y, x) ? fmin(fmax(centre + amount * rise, lowest), highest) : centre;
}
