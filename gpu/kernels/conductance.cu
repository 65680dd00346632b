// One pass from the picture so far to `u` and its conductance `g`: a tile is read through a texture,
// averaged along x and then y in shared memory, and its gradient is looked up in the table.

#include "conductance_parts.cu"

constexpr int TILE_WIDTH = 32, TILE_HEIGHT = 16, THREADS = 256;
constexpr int AVERAGE_WIDTH = TILE_WIDTH + 2, AVERAGE_HEIGHT = TILE_HEIGHT + 2, GROUP = 4;

__device__ inline int mirror(int index, int size) {
    while (index < 0 || index >= size) index = index < 0 ? -1 - index : 2 * size - 1 - index;
    return index;
}

struct MaskSource {
    const unsigned char* mask;
    int pitch;

    __device__ real operator()(int x, int y) const { return mask[y * pitch + x] == TISSUE; }
};

// Averages GROUP neighbours along a line, which share their reads. A line's last group steps back to fit.
template <typename Store>
__device__ __forceinline__ void average_group(const real* line, int stride, int group, int length,
                                              const real* weights, int radius, Store store) {
    const int start = min(group * GROUP, length - GROUP);
    real sums[GROUP] = {}, values[GROUP];
#pragma unroll
    for (int k = 1; k < GROUP; ++k) values[k] = line[(start + k - 1) * stride];
#pragma unroll 5
    for (int tap = 0; tap <= 2 * radius; ++tap) {
        const real weight = __ldg(weights + tap);
#pragma unroll
        for (int k = 0; k < GROUP; ++k) {
            values[k] = k + 1 < GROUP ? values[(k + 1) % GROUP] : line[(start + tap + k) * stride];
            sums[k] += weight * values[k];
        }
    }
#pragma unroll
    for (int k = 0; k < GROUP; ++k) {
        if (start + k >= group * GROUP) store(start + k, sums[k]);
    }
}

// Returns the tile's average, with a border of one pixel, in shared memory. The tile goes to `u`, if given.
template <typename Source>
__device__ __forceinline__ real* average_tile(Source source, Window window, Covered under, real* __restrict__ u,
                                              int width, int height, int pitch) {
    extern __shared__ real shared[];
    const int halo_x = window.radius_x + 1, halo_y = window.radius_y + 1;
    const int span = TILE_WIDTH + 2 * halo_x, rows = TILE_HEIGHT + 2 * halo_y;
    // Odd pitches put the rows of a column in different banks.
    const int tile_pitch = span + 1;
    constexpr int MEANS_PITCH = AVERAGE_WIDTH + 1;
    real* const tile = shared;
    real* const row_means = shared + rows * tile_pitch;
    real* const average = tile;  // The tile is no longer needed by then.
    const int left = blockIdx.x * TILE_WIDTH, top = blockIdx.y * TILE_HEIGHT;

    // A warp takes whole rows, of at most 64 pixels. Several reads are in flight before the first is needed.
    constexpr int WARPS = THREADS / 32, BATCH = 3;
    const int lane = threadIdx.x % 32, far_lane = min(lane + 32, span - 1);
    const int near_x = mirror(left - halo_x + lane, width), far_x = mirror(left - halo_x + far_lane, width);
    for (int first = threadIdx.x / 32; first < rows; first += BATCH * WARPS) {
        real nears[BATCH], fars[BATCH];
#pragma unroll
        for (int k = 0; k < BATCH; ++k) {
            const int y = mirror(top - halo_y + min(first + k * WARPS, rows - 1), height);
            nears[k] = source(near_x, y);
            fars[k] = source(far_x, y);
        }
#pragma unroll
        for (int k = 0; k < BATCH; ++k) {
            const int row = first + k * WARPS;
            if (row < rows) tile[row * tile_pitch + lane] = nears[k];
            if (row < rows && lane + 32 < span) tile[row * tile_pitch + far_lane] = fars[k];
        }
    }
    __syncthreads();

    for (int y = threadIdx.x / 32; u && y < TILE_HEIGHT; y += WARPS) {
        if (left + lane < width && top + y < height) {
            u[(top + y) * pitch + left + lane] = tile[(y + halo_y) * tile_pitch + lane + halo_x];
        }
    }
    for (int i = threadIdx.x; i < rows * ((AVERAGE_WIDTH + GROUP - 1) / GROUP); i += THREADS) {
        const int row = i % rows;
        average_group(tile + row * tile_pitch, 1, i / rows, AVERAGE_WIDTH, window.across, window.radius_x,
                      [=](int x, real mean) { row_means[row * MEANS_PITCH + x] = mean; });
    }
    __syncthreads();

    if (const int x = threadIdx.x % AVERAGE_WIDTH, group = threadIdx.x / AVERAGE_WIDTH; group * GROUP < AVERAGE_HEIGHT) {
        average_group(row_means + x, MEANS_PITCH, group, AVERAGE_HEIGHT, window.down, window.radius_y,
                      [=](int y, real mean) {
                          if (MASKED) mean *= under.weight(mirror(left - 1 + x, width), mirror(top - 1 + y, height));
                          average[y * AVERAGE_WIDTH + x] = mean;
                      });
    }
    __syncthreads();
    return average;
}

template <typename Source>
__device__ __forceinline__ void conduct(Source source, Window window, Conductances g, real* __restrict__ u,
                                        int width, int height, int pitch) {
    await_earlier_kernels();
    const real* average = average_tile(source, window, source.under, u, width, height, pitch);
#pragma unroll
    for (int first = 0; first < TILE_HEIGHT * TILE_WIDTH; first += THREADS) {
        const int column = (first + threadIdx.x) % TILE_WIDTH, row = (first + threadIdx.x) / TILE_WIDTH;
        const int x = blockIdx.x * TILE_WIDTH + column, y = blockIdx.y * TILE_HEIGHT + row;
        const real* v = average + (row + 1) * AVERAGE_WIDTH + column + 1;
        const float2 entry = g.look_up(v[AVERAGE_WIDTH] - v[-AVERAGE_WIDTH], v[1] - v[-1]);
        if (x >= width || y >= height) continue;
        g.store(y * pitch + x, source.under.is_tissue(x, y), g.along_y(entry), g.along_x(entry));
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
find_cover(const unsigned char* mask, const real* down, const real* across, int radius_y,
           int radius_x, real* __restrict__ cover, int width, int height, int pitch) {
    await_earlier_kernels();
    const MaskSource source{mask, width};
    const real* average =
        average_tile(source, {down, across, radius_y, radius_x}, {nullptr, 0}, nullptr, width, height, pitch);
    for (int i = threadIdx.x; i < TILE_HEIGHT * TILE_WIDTH; i += THREADS) {
        const int x = blockIdx.x * TILE_WIDTH + i % TILE_WIDTH, y = blockIdx.y * TILE_HEIGHT + i / TILE_WIDTH;
        const real share = fmax(average[(i / TILE_WIDTH + 1) * AVERAGE_WIDTH + i % TILE_WIDTH + 1], real(1e-6));
        if (x < width && y < height) cover[y * pitch + x] = (source(x, y) > 0 ? 1 : -1) / share;
    }
}

#include "conductance_entries.cu"
