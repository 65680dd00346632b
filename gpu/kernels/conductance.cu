// One pass from the picture so far to `u` and its conductance `g`: a tile is read through a texture,
// averaged along x and then y in shared memory, and its gradient is looked up in the table.

constexpr int TILE_WIDTH = 32, TILE_HEIGHT = 16, THREADS = 256;
constexpr int AVERAGE_WIDTH = TILE_WIDTH + 2;

// The first iteration starts from the frame itself.
struct FrameSource {
    cudaTextureObject_t frame;
    real black, scale;

    __device__ real operator()(int x, int y) const {
        real value = texel<PIXEL>(frame, x * CHANNELS, y);
        if (CHANNELS > 1) {
            value = luma(value, texel<PIXEL>(frame, x * CHANNELS + 1, y), texel<PIXEL>(frame, x * CHANNELS + 2, y));
        }
        return (value - black) * scale;
    }
};

// Later ones start from the mean of the two solves before them.
struct SolvedSource {
    cudaTextureObject_t along_x, along_y;

    __device__ real operator()(int x, int y) const {
        return real(0.5) * (texel<real>(along_x, x, y) + texel<real>(along_y, x, y));
    }
};

__device__ inline int mirror(int index, int size) {
    while (index < 0 || index >= size) index = index < 0 ? -1 - index : 2 * size - 1 - index;
    return index;
}

// fmin and fmax drop NaN, so that anything lands inside the table.
__device__ inline int table_index(real difference) {
    return int(fmax(fmin(nearest(difference, GRADIENT_SNAP), real(255)), real(-255))) + 255;
}

template <typename Source>
__device__ __forceinline__ void conduct_tile(Source source, cudaTextureObject_t table,
                                             const real* __restrict__ weights, int radius,
                                             real* __restrict__ u, real* __restrict__ g, int width,
                                             int height, int pitch) {
    extern __shared__ real shared[];
    const int halo = radius + 1, span = TILE_WIDTH + 2 * halo, rows = TILE_HEIGHT + 2 * halo;
    real* const tile = shared;
    real* const row_means = shared + rows * span;
    real* const average = tile;  // The tile is spent by then.
    const int left = blockIdx.x * TILE_WIDTH, top = blockIdx.y * TILE_HEIGHT;

    // Several reads are in flight before the first is needed.
    constexpr int BATCH = 4;
    for (int first = threadIdx.x; first < rows * span; first += BATCH * THREADS) {
        real values[BATCH];
#pragma unroll
        for (int k = 0; k < BATCH; ++k) {
            const int i = min(first + k * THREADS, rows * span - 1);
            values[k] = source(mirror(left - halo + i % span, width), mirror(top - halo + i / span, height));
        }
#pragma unroll
        for (int k = 0; k < BATCH; ++k) {
            if (first + k * THREADS < rows * span) tile[first + k * THREADS] = values[k];
        }
    }
    __syncthreads();

    for (int i = threadIdx.x; i < TILE_HEIGHT * TILE_WIDTH; i += THREADS) {
        const int x = i % TILE_WIDTH, y = i / TILE_WIDTH;
        if (left + x < width && top + y < height) u[(top + y) * pitch + left + x] = tile[(y + halo) * span + x + halo];
    }
    for (int i = threadIdx.x; i < rows * AVERAGE_WIDTH; i += THREADS) {
        const real* taps = tile + i / AVERAGE_WIDTH * span + i % AVERAGE_WIDTH;
        real sum = 0;
        for (int tap = 0; tap <= 2 * radius; ++tap) sum += weights[tap] * taps[tap];
        row_means[i] = sum;
    }
    __syncthreads();

    for (int i = threadIdx.x; i < (TILE_HEIGHT + 2) * AVERAGE_WIDTH; i += THREADS) {
        real sum = 0;
        for (int tap = 0; tap <= 2 * radius; ++tap) sum += weights[tap] * row_means[i + tap * AVERAGE_WIDTH];
        average[i] = sum;
    }
    __syncthreads();

#pragma unroll
    for (int first = 0; first < TILE_HEIGHT * TILE_WIDTH; first += THREADS) {
        const int x = (first + threadIdx.x) % TILE_WIDTH, y = (first + threadIdx.x) / TILE_WIDTH;
        const real* v = average + (y + 1) * AVERAGE_WIDTH + x + 1;
        const real value =
            texel<real>(table, table_index(v[1] - v[-1]), table_index(v[AVERAGE_WIDTH] - v[-AVERAGE_WIDTH]));
        if (left + x < width && top + y < height) g[(top + y) * pitch + left + x] = value;
    }
}

// The usual window gets a copy of its own with constant loop bounds.
template <typename Source>
__device__ __forceinline__ void conduct(Source source, cudaTextureObject_t table, const real* weights,
                                        int radius, real* u, real* g, int width, int height, int pitch) {
    if (radius == 2) {
        conduct_tile(source, table, weights, 2, u, g, width, height, pitch);
    } else {
        conduct_tile(source, table, weights, radius, u, g, width, height, pitch);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
conductance_of_frame(cudaTextureObject_t frame, real black, real scale, cudaTextureObject_t table,
                     const real* __restrict__ weights, int radius, real* __restrict__ u,
                     real* __restrict__ g, int width, int height, int pitch) {
    conduct(FrameSource{frame, black, scale}, table, weights, radius, u, g, width, height, pitch);
}

extern "C" __global__ void __launch_bounds__(THREADS)
conductance_of_solves(cudaTextureObject_t along_x, cudaTextureObject_t along_y, cudaTextureObject_t table,
                      const real* __restrict__ weights, int radius, real* __restrict__ u,
                      real* __restrict__ g, int width, int height, int pitch) {
    conduct(SolvedSource{along_x, along_y}, table, weights, radius, u, g, width, height, pitch);
}
