// A few spectra, or large ones: a team of blocks shares each, and is launched cooperatively.
//
// One block would wait on its 64 bytes a cycle from L2. In a team, a block's weights stay in its L1 cache,
// and only the vectors travel. Each value travels in one 64-bit word with the number of its iteration, so a
// reader just polls the words it needs: there is no barrier or fence. Each block also posts a note when it
// ends a half-step, and nothing is overwritten before every block's note has been read.

#include "unfold_step.cu"

typedef unsigned long long Word;

__device__ inline void post(volatile Word* word, float value, unsigned stamp) {
    *word = Word(stamp) << 32 | __float_as_uint(value);
}

__device__ inline float collect(const volatile Word* word, unsigned stamp) {
    for (int tries = 0; tries < 1 << 26; ++tries) {
        const Word seen = *word;
        if (unsigned(seen >> 32) == stamp) return __uint_as_float(unsigned(seen));
    }
    __trap();  // An error is better than a card that hangs.
    return 0;
}

// A lane's share of the sum of the team's notes.
__device__ inline float collect_notes(const volatile Word* notes, unsigned stamp) {
    float sum = 0;
    for (int block = threadIdx.x % 32; block < gridDim.x; block += 32) sum += collect(notes + block, stamp);
    return sum;
}

// A warp's share of a tile: every BLOCK_WARPS-th run of 32 inputs.
__device__ inline float multiply_share(const Matrix& matrix, int output, const volatile Word* inputs, unsigned stamp) {
    const int lane = threadIdx.x % 32;
    const int4 tile = matrix.tiles[output / 32];
    const float4* own = matrix.weights_of(tile, lane);
    float sums[2] = {};
    for (int start = threadIdx.x / 32 * 8; start < tile.y; start += BLOCK_WARPS * 8) {
        float4 weights[8];  // Loaded before the wait, which hides it.
#pragma unroll
        for (int group = 0; group < 8; ++group)
            weights[group] = start + group < tile.y ? __ldg(own + (start + group) * 32) : float4{0, 0, 0, 0};
        const float input = start + lane / 4 < tile.y ? collect(inputs + tile.x + 4 * start + lane, stamp) : 0.0f;
#pragma unroll
        for (int group = 0; group < 8; ++group) {
            const float4 four = {
                __shfl_sync(ALL_LANES, input, 4 * group), __shfl_sync(ALL_LANES, input, 4 * group + 1),
                __shfl_sync(ALL_LANES, input, 4 * group + 2), __shfl_sync(ALL_LANES, input, 4 * group + 3)};
            sums[group % 2] = dot(weights[group], four, sums[group % 2]);
        }
    }
    return sums[0] + sums[1];
}

// Takes this block's tiles through half an iteration. The first warp calls `fetch` before each wait and
// `finish` after it, and gets back its lane's share of the notes.
template <typename Fetch, typename Finish>
__device__ inline float half_step(
    const Matrix& matrix, const volatile Word* inputs, const volatile Word* notes, unsigned stamp,
    float (&shares)[2][BLOCK_WARPS + 1][32], int& turn, Fetch fetch, Finish finish
) {
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, first = blockIdx.x * 32 + lane;
    float noted = 0;
    for (int output = first; output == first || output < matrix.outputs; output += gridDim.x * 32) {
        const bool busy = output < matrix.outputs;
        float4 fetched = {};
        if (warp == 0 && busy) fetched = fetch(output);
        if (warp == BLOCK_WARPS - 1 && output == first) shares[turn][BLOCK_WARPS][lane] = collect_notes(notes, stamp);
        if (busy) shares[turn][warp][lane] = multiply_share(matrix, output, inputs, stamp);
        __syncthreads();
        if (warp == 0 && busy) {
            float sum = 0;
#pragma unroll
            for (int other = 0; other < BLOCK_WARPS; ++other) sum += shares[turn][other][lane];
            finish(output, fetched, sum);
        }
        if (warp == 0 && output == first) noted = shares[turn][BLOCK_WARPS][lane];
        turn ^= 1;
    }
    return noted;
}

// blockIdx.y picks the spectrum. `mail` starts as zeros: rows + columns + 2 * gridDim.x words for each.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK, THREADS_PER_BLOCK <= 512 ? 2 : 1) iterate_in_teams(
    const int4* row_tiles, const float4* row_weights, int rows,
    const int4* column_tiles, const float4* column_weights, int columns,
    const float* __restrict__ counts, const float* __restrict__ offset, const float* __restrict__ gains,
    float* amounts, float* ahead, int* ages, int accelerate, int iterations, const int* spectra, Word* mail
) {
    __shared__ float shares[2][BLOCK_WARPS + 1][32];
    const Matrix folding{row_tiles, row_weights, rows}, projecting{column_tiles, column_weights, columns};
    const size_t spectrum = spectra[blockIdx.y];
    counts += spectrum * rows, offset += spectrum * rows;
    gains += spectrum * columns, amounts += spectrum * columns, ahead += spectrum * columns;
    volatile Word* const residuals = mail + size_t(blockIdx.y) * (rows + columns + 2 * gridDim.x);
    volatile Word* const tried = residuals + rows;
    volatile Word* const projected = tried + columns;
    volatile Word* const folded = projected + gridDim.x;
    const bool leads = threadIdx.x < 32;
    int age = ages[spectrum], turn = 0;

    if (leads)
        for (int column = blockIdx.x * 32 + threadIdx.x; column < columns; column += gridDim.x * 32)
            post(tried + column, ahead[column], 1);
    if (threadIdx.x == 0) post(projected + blockIdx.x, 0, 1);

    for (unsigned stamp = 1; stamp <= iterations; ++stamp) {
        const float noted = half_step(
            folding, tried, projected, stamp, shares, turn,
            [&](int row) { return float4{counts[row], offset[row], 0, 0}; },
            [&](int row, float4 own, float sum) { post(residuals + row, residual_of(own.x, sum + own.y), stamp); });
        if (threadIdx.x == 0) post(folded + blockIdx.x, 0, stamp);
        if (accelerate && leads && stamp > 1) age = warp_total(noted) >= 0 ? age + 1 : 0;

        float agreement = 0;
        half_step(
            projecting, residuals, folded, stamp, shares, turn,
            [&](int column) { return float4{amounts[column], ahead[column], gains[column], 0}; },
            [&](int column, float4 own, float correction) {
                const Update next = updated(own.x, own.y, correction, own.z, age, accelerate);
                post(tried + column, next.ahead, stamp + 1);
                amounts[column] = next.amount, ahead[column] = next.ahead, agreement += next.agreement;
            });
        if (accelerate && leads) agreement = warp_total(agreement);
        if (threadIdx.x == 0) post(projected + blockIdx.x, agreement, stamp + 1);
    }

    if (accelerate && leads && blockIdx.x == 0) {
        const float agreement = warp_total(collect_notes(projected, iterations + 1));
        if (threadIdx.x == 0) ages[spectrum] = agreement >= 0 ? age + 1 : 0;
    }
}
