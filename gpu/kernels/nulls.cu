// Fills the speckle's nulls, as described in cpu/nulls.py. The guide is the mean of the two solves.

constexpr int THREADS = 256;

struct Cell {
    real lift, count;
};

__device__ inline real original_level(const PIXEL* in, real black, real scale) {
    return ((CHANNELS > 1 ? luma(in[0], in[1], in[2]) : real(in[0])) - black) * scale;
}

// A block to a cell.
extern "C" __global__ void __launch_bounds__(THREADS)
gather_lifts(const PIXEL* __restrict__ frame, int frame_pitch, const unsigned char* __restrict__ mask, real black,
             real scale, const real* __restrict__ along_x, const real* __restrict__ along_y, int width, int height,
             int pitch, int cell_height, int cell_width, Cell* cells) {
    __shared__ Cell parts[THREADS / 32];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const int left = blockIdx.x * cell_width, right = min(left + cell_width, width);
    const int top = blockIdx.y * cell_height, bottom = min(top + cell_height, height);
    Cell own = {0, 0};
    for (int x = left + lane; x < right; x += 32) {
#pragma unroll 4
        for (int y = top + warp; y < bottom; y += THREADS / 32) {
            const real guide = real(0.5) * (along_x[y * pitch + x] + along_y[y * pitch + x]);
            const real lift = fmax(guide - original_level(frame + y * frame_pitch + x * CHANNELS, black, scale), real(0));
            if (!MASKED || mask[y * width + x] == TISSUE) own.lift += lift, own.count += 1;
        }
    }
    own = {warp_total(own.lift), warp_total(own.count)};
    if (!lane) parts[warp] = own;
    __syncthreads();
    if (threadIdx.x) return;
    for (int other = 1; other < THREADS / 32; ++other) own.lift += parts[other].lift, own.count += parts[other].count;
    cells[blockIdx.y * gridDim.x + blockIdx.x] = own;
}

// The cells whose centres lie on either side of a pixel, and the share of the second.
struct Between {
    int first, second;
    real part;

    __device__ Between(int at, int cell, int cells) {
        const real place = fmin(fmax((at + real(0.5)) / cell - real(0.5), real(0)), real(cells - 1));
        first = place, second = min(first + 1, cells - 1), part = place - first;
    }

    __device__ Cell mix(Cell a, Cell b) const {
        return {(1 - part) * a.lift + part * b.lift, (1 - part) * a.count + part * b.count};
    }
};

// The result goes to both solves, from whose mean the next iteration starts.
extern "C" __global__ void fill_nulls(const PIXEL* __restrict__ frame, int frame_pitch,
                                      const unsigned char* __restrict__ mask, real black, real scale,
                                      real* __restrict__ along_x, real* __restrict__ along_y, int width, int height,
                                      int pitch, int cell_height, int cell_width, const Cell* __restrict__ cells,
                                      int rows, int columns, real amount, real lowest) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height || (MASKED && mask[y * width + x] != TISSUE)) return;
    const Between across(x, cell_width, columns), down(y, cell_height, rows);
    const Cell *above = cells + down.first * columns, *below = cells + down.second * columns;
    const Cell around = down.mix(across.mix(above[across.first], above[across.second]),
                                 across.mix(below[across.first], below[across.second]));
    const int at = y * pitch + x;
    const real value = original_level(frame + y * frame_pitch + x * CHANNELS, black, scale);
    const real lift = fmax(real(0.5) * (along_x[at] + along_y[at]) - value, real(0)) - around.lift / around.count;
    along_x[at] = along_y[at] = fmax(value + amount * lift, fmin(value, lowest));
}
