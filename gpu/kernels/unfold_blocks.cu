// Batches: a block holds a few spectra in shared memory, and each weight it loads serves them all.
// The launcher defines SPECTRA_PER_BLOCK.

#include "unfold_step.cu"

__device__ inline void multiply(
    const Matrix& matrix, int output, const float* inputs, int pitch, float (&sums)[SPECTRA_PER_BLOCK]
) {
    const int4 tile = matrix.tiles[output / 32];
    const float4* own = matrix.weights_of(tile, output % 32);
#pragma unroll 4
    for (int group = 0; group < tile.y; ++group) {
        const float4 weight = __ldg(own + group * 32);
#pragma unroll
        for (int s = 0; s < SPECTRA_PER_BLOCK; ++s)
            sums[s] = dot(weight, reinterpret_cast<const float4*>(inputs + s * pitch + tile.x)[group], sums[s]);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK) iterate_in_blocks(
    const int4* row_tiles, const float4* row_weights, int rows,
    const int4* column_tiles, const float4* column_weights, int columns,
    const float* __restrict__ counts, const float* __restrict__ offset, const float* __restrict__ gains,
    float* amounts, float* ahead, int* ages, int accelerate, int iterations, const int* spectra, int how_many
) {
    extern __shared__ float4 vectors[];
    __shared__ float agreements[SPECTRA_PER_BLOCK][BLOCK_WARPS];
    __shared__ int spectrum[SPECTRA_PER_BLOCK], age[SPECTRA_PER_BLOCK];
    float* const tried = reinterpret_cast<float*>(vectors);
    float* const residuals = tried + SPECTRA_PER_BLOCK * columns;
    const Matrix folding{row_tiles, row_weights, rows}, projecting{column_tiles, column_weights, columns};
    const int thread = threadIdx.x, live = min(how_many - int(blockIdx.x) * SPECTRA_PER_BLOCK, SPECTRA_PER_BLOCK);

    if (thread < live) age[thread] = ages[spectrum[thread] = spectra[blockIdx.x * SPECTRA_PER_BLOCK + thread]];
    __syncthreads();
    for (int at = thread; at < SPECTRA_PER_BLOCK * (columns + rows); at += THREADS_PER_BLOCK)
        tried[at] = at < live * columns ? ahead[size_t(spectrum[at / columns]) * columns + at % columns] : 0.0f;
    __syncthreads();

    for (int iteration = 0; iteration < iterations; ++iteration) {
        for (int row = thread; row < rows; row += THREADS_PER_BLOCK) {
            float sums[SPECTRA_PER_BLOCK] = {};
            multiply(folding, row, tried, columns, sums);
#pragma unroll
            for (int s = 0; s < SPECTRA_PER_BLOCK; ++s) {
                if (s >= live) break;
                const size_t at = size_t(spectrum[s]) * rows + row;
                residuals[s * rows + row] = residual_of(counts[at], sums[s] + offset[at]);
            }
        }
        __syncthreads();
        float agreement[SPECTRA_PER_BLOCK] = {};
        for (int column = thread; column < columns; column += THREADS_PER_BLOCK) {
            float corrections[SPECTRA_PER_BLOCK] = {};
            multiply(projecting, column, residuals, rows, corrections);
#pragma unroll
            for (int s = 0; s < SPECTRA_PER_BLOCK; ++s) {
                if (s >= live) break;
                const size_t at = size_t(spectrum[s]) * columns + column;
                float& own = tried[s * columns + column];
                const Update next = updated(amounts[at], own, corrections[s], gains[at], age[s], accelerate);
                amounts[at] = next.amount;
                own = next.ahead;
                agreement[s] += next.agreement;
            }
        }
        if (accelerate) {
#pragma unroll
            for (int s = 0; s < SPECTRA_PER_BLOCK; ++s) {
                const float sum = warp_total(agreement[s]);
                if (thread % 32 == 0) agreements[s][thread / 32] = sum;
            }
        }
        __syncthreads();
        if (accelerate && thread < live) {
            float sum = 0;
            for (int warp = 0; warp < BLOCK_WARPS; ++warp) sum += agreements[thread][warp];
            age[thread] = sum >= 0 ? age[thread] + 1 : 0;
        }
    }

    for (int at = thread; at < live * columns; at += THREADS_PER_BLOCK)
        ahead[size_t(spectrum[at / columns]) * columns + at % columns] = tried[at];
    if (thread < live) ages[spectrum[thread]] = age[thread];
}
