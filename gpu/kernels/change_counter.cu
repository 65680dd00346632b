// Compares a few columns of a frame with what a stream's analysis expects of them. It counts what
// `_Expectation` in echolume/tissue/stream_analysis.py counts on the host. One block does it all.

constexpr int THREADS = 1024, LEAST_TINT = 4;

extern "C" __global__ void __launch_bounds__(THREADS)
change_counter(const char* __restrict__ frame, long long row_bytes, long long column_bytes, long long channel_bytes,
       real black, real scale, const unsigned char* __restrict__ lowest, const unsigned char* __restrict__ highest,
       const bool* __restrict__ inside, int rows, int columns, int first, int stride, int* counts) {
    __shared__ int totals[3];
    if (threadIdx.x < 3) totals[threadIdx.x] = 0;
    __syncthreads();

    const auto channel_at = [=](int row, int column, int channel) {
        const char* at = frame + row * row_bytes + (first + column * stride) * column_bytes + channel * channel_bytes;
        return level_of(*reinterpret_cast<const PIXEL*>(at), black, scale);
    };
    const auto grey_at = [=](int row, int column) {
        const int red = channel_at(row, column, 0);
        return CHANNELS > 1 ? grey_level(red, channel_at(row, column, 1), channel_at(row, column, 2)) : red;
    };
    int own[3] = {};  // Outliers, steps and tinted pixels.
#pragma unroll 4
    for (int i = threadIdx.x; i < rows * columns; i += THREADS) {
        const int row = i / columns, column = i % columns, grey = grey_at(row, column);
        own[0] += grey < lowest[i] || grey > highest[i];
        if (row + 1 < rows) own[1] += inside[i] * abs(grey_at(row + 1, column) - grey);
        if (CHANNELS > 1) own[2] += abs(channel_at(row, column, 0) - channel_at(row, column, 2)) > LEAST_TINT;
    }
#pragma unroll
    for (int k = 0; k < 3; ++k) {
        for (int offset = 16; offset > 0; offset /= 2) own[k] += __shfl_down_sync(~0u, own[k], offset);
        if (threadIdx.x % 32 == 0) atomicAdd(totals + k, own[k]);
    }
    __syncthreads();
    if (threadIdx.x < 3) counts[threadIdx.x] = totals[threadIdx.x];
}
