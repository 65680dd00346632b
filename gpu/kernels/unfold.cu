// The Richardson-Lucy iteration, as in cpu/unfold.py. Whole runs of iterations stay inside one launch.
// The launcher defines THREADS_PER_BLOCK and SPECTRA_PER_BLOCK.

constexpr int BLOCK_WARPS = THREADS_PER_BLOCK / 32;
constexpr float FLOOR = 1e-20f, LEAST_MODEL = 1e-25f, FASTEST = 2.0f;

// The band is kept twice, for folding and for projecting back. A tile makes 32 neighbouring outputs, one to
// a lane, from a run of inputs. Its entry is (first input, groups of four inputs, first group of weights).
struct Matrix {
    const int4* __restrict__ tiles;
    const float4* __restrict__ weights;
    int outputs;  // Padded to whole tiles, as is each row of the state.

    __device__ const float4* weights_of(int4 tile, int lane) const { return weights + size_t(tile.z) * 32 + lane; }
};

__device__ inline float dot(float4 a, float4 b, float sum) {
    return fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, fmaf(a.x, b.x, sum))));
}

__device__ inline float residual_of(float counts, float expected) {
    expected = fmaxf(expected, LEAST_MODEL);
    return (counts - expected) / expected;
}

struct Update {
    float amount, ahead, agreement;
};

__device__ inline Update updated(float before, float tried, float pull, float gain, int age, bool accelerate) {
    const float amount = fmaxf((tried + tried * pull) * gain, FLOOR);
    if (!accelerate) return {amount, amount, 0.0f};
    const float growth = fminf(amount / fmaxf(before, FLOOR), FASTEST);
    const float push = (fmaxf(growth, 1 / FASTEST) - 1) * (age / (age + 3.0f));
    return {amount, amount + amount * push, (amount - tried) * (growth - 1)};
}

// Copies the band from the layout of core/spectrum/band.py into tiles: a block to a tile.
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

// ---- Batches: a block holds a few spectra in shared memory, and each weight it loads serves them all.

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
            float pulls[SPECTRA_PER_BLOCK] = {};
            multiply(projecting, column, residuals, rows, pulls);
#pragma unroll
            for (int s = 0; s < SPECTRA_PER_BLOCK; ++s) {
                if (s >= live) break;
                const size_t at = size_t(spectrum[s]) * columns + column;
                float& own = tried[s * columns + column];
                const Update next = updated(amounts[at], own, pulls[s], gains[at], age[s], accelerate);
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

// ---- A few spectra, or large ones: a team of blocks shares each, and is launched cooperatively.
//
// One block would wait on its 64 bytes a cycle from L2. In a team, a block's weights stay in its L1 cache,
// and only the vectors travel. Each value travels in one 64-bit word with the number of its iteration, so a
// reader just polls the words it needs: there is no barrier or fence. Each block also posts a note when it
// ends a half-step, and nothing is overwritten before every block's note has been read.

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
            [&](int column, float4 own, float pull) {
                const Update next = updated(own.x, own.y, pull, own.z, age, accelerate);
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
