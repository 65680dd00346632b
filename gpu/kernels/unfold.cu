// Laying a band out in tiles, and folding with it.

#include "unfold_step.cu"

// Copies the band from the layout of echolume/spectrum/band.py into tiles: a block to a tile.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK) make_tiles(
    const int* first, const long long* offsets, const float* band, int groups, int outputs_are_rows,
    const int4* tiles, float* weights
) {
    const int4 tile = tiles[blockIdx.x];
    for (int at = threadIdx.x; at < tile.y * 128; at += THREADS_PER_BLOCK) {
        const int output = blockIdx.x * 32 + at / 4 % 32, input = tile.x + at / 128 * 4 + at % 4;
        const int row = outputs_are_rows ? output : input, column = outputs_are_rows ? input : output;
        const int group = column / 4;
        const bool stored =
            group < groups && row >= first[group] && row - first[group] < offsets[group + 1] - offsets[group];
        weights[size_t(tile.z) * 128 + at] =
            stored ? band[column % 4 * offsets[groups] + offsets[group] + row - first[group]] : 0.0f;
    }
}

// A warp to a tile; blockIdx.x is the spectrum.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK) fold(
    const int4* tiles, const float4* weights, int rows, int columns, const float* amounts, float* folded
) {
    const int row = blockIdx.y * THREADS_PER_BLOCK + threadIdx.x;
    if (row >= rows) return;
    const int4 tile = tiles[row / 32];
    const float4* own = Matrix{tiles, weights, rows}.weights_of(tile, row % 32);
    const float4* inputs = reinterpret_cast<const float4*>(amounts + size_t(blockIdx.x) * columns + tile.x);
    float sum = 0;
    for (int group = 0; group < tile.y; ++group) sum = dot(own[group * 32], inputs[group], sum);
    folded[size_t(blockIdx.x) * rows + row] = sum;
}
