// The pass of conductance.cu for narrow windows, in registers alone and with half of its instructions.
// A lane averages down a column, and a warp's lanes then trade their means to average across.
// The launcher defines RADIUS, at most 3, and pads both windows to it. A frame is at least 32 pixels a side.

#include "conductance_parts.cu"

constexpr int THREADS = 128, ROWS = 4;
constexpr int SPARE_LANES = 4, COLUMNS = 32 - 2 * SPARE_LANES;  // So a warp writes whole sectors.
constexpr int TAPS = 2 * RADIUS + 1;

__device__ inline int mirror_once(int index, int size) { return min(max(index, -1 - index), 2 * size - 1 - index); }

template <typename Source>
__device__ __forceinline__ void conduct(Source source, Window window, Conductances g, real* __restrict__ u,
                                        int width, int height, int pitch) {
    const int lane = threadIdx.x % 32, x = blockIdx.x * COLUMNS + lane - SPARE_LANES, column = mirror_once(x, width);
    const int top = (blockIdx.y * (THREADS / 32) + threadIdx.x / 32) * ROWS;
    if (top >= height) return;
    real down[TAPS], across[TAPS], values[ROWS + TAPS + 1], means[ROWS + 2];
#pragma unroll
    for (int tap = 0; tap < TAPS; ++tap) down[tap] = __ldg(window.down + tap), across[tap] = __ldg(window.across + tap);
    await_earlier_kernels();
#pragma unroll
    for (int row = 0; row < ROWS + TAPS + 1; ++row) values[row] = source(column, mirror_once(top + row - RADIUS - 1, height));

#pragma unroll
    for (int row = 0; row < ROWS + 2; ++row) {
        real own = 0, mean = 0;
#pragma unroll
        for (int tap = 0; tap < TAPS; ++tap) own += down[tap] * values[row + tap];
#pragma unroll
        for (int tap = 0; tap < TAPS; ++tap) {
            mean += across[tap] * (tap == RADIUS ? own : __shfl_sync(ALL_LANES, own, lane + tap - RADIUS));
        }
        means[row] = mean * source.under.weight(column, mirror_once(top + row - 1, height));
    }

    // Every look-up is under way before the first store waits for one.
    real along_y[ROWS], along_x[ROWS];
#pragma unroll
    for (int row = 0; row < ROWS; ++row) {
        const real right = __shfl_down_sync(ALL_LANES, means[row + 1], 1), left = __shfl_up_sync(ALL_LANES, means[row + 1], 1);
        const float2 entry = g.look_up(means[row + 2] - means[row], right - left);
        along_y[row] = g.along_y(entry), along_x[row] = g.along_x(entry);
    }
    if (lane < SPARE_LANES || lane >= SPARE_LANES + COLUMNS || x >= width) return;
#pragma unroll
    for (int row = 0; row < ROWS; ++row) {
        if (top + row < height) {
            u[(top + row) * pitch + x] = values[row + RADIUS + 1];
            g.store((top + row) * pitch + x, source.under.is_tissue(x, top + row), along_y[row], along_x[row]);
        }
    }
}

#include "conductance_entries.cu"
