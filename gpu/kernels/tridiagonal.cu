// Solves the diffusion system of every row and every column in one launch, by hybrid cyclic reduction.
//
// A thread holds CHUNK unknowns in registers and condenses them onto the last, its anchor. The anchors of
// a line are solved by parallel cyclic reduction in shared memory, and each thread then fills in its chunk.
//
// An equation is kept as its links to either side, its mass (the row sum) and its pull (the right-hand
// side, measured from the anchor's value). No two large numbers are ever subtracted, so single precision
// holds at any step, and a flat line stays exactly flat. The launcher defines THREADS_PER_BLOCK.

constexpr int CHUNK = 8;

struct __align__(16) Chunk {
    real at[CHUNK];
};

__device__ inline float reciprocal(float value) { return __fdividef(1.0f, value); }
__device__ inline double reciprocal(double value) { return 1 / value; }

// A pixel outside the mask has a conductance far below zero.
__device__ inline real link_between(real first, real second, real step) {
    return fmax(step * (first + second), real(0));
}

// Blocks below `row_blocks` take `rows_per_block` rows each; the others `columns_per_block` columns.
// Beyond `reach` pixels an unknown's influence is below rounding, so the reduction stops there.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK)
solve_lines(const real* u, const real* g_y, const real* g_x,
            real* __restrict__ along_x, real* __restrict__ along_y, int width, int height, int pitch,
            real step_y, real step_x, int reach_y, int reach_x, int row_blocks,
            int rows_per_block, int columns_per_block) {
    __shared__ real anchors[THREADS_PER_BLOCK], lefts[THREADS_PER_BLOCK], rights[THREADS_PER_BLOCK], masses[THREADS_PER_BLOCK], pulls[THREADS_PER_BLOCK];

    // Neighbouring threads read neighbouring memory: along a row, or across columns.
    const int me = threadIdx.x;
    const bool is_row = blockIdx.x < row_blocks;
    const real* const g = is_row ? g_x : g_y;
    const real step = is_row ? step_x : step_y;
    const int reach = is_row ? reach_x : reach_y;
    const int length = is_row ? width : height, chunks = (length + CHUNK - 1) / CHUNK;
    const int apart = is_row ? 1 : columns_per_block;
    const int chunk = is_row ? me % chunks : me / columns_per_block;
    const int line = is_row ? blockIdx.x * rows_per_block + me / chunks
                            : (blockIdx.x - row_blocks) * columns_per_block + me % columns_per_block;
    const bool active = is_row ? me / chunks < rows_per_block && line < height : chunk < chunks && line < width;
    const int start = chunk * CHUNK, count = active ? min(CHUNK, length - start) : 0;
    const int stride = is_row ? 1 : pitch, offset = is_row ? line * pitch + start : start * pitch + line;

    await_earlier_kernels();
    Chunk values = {}, conductances = {};
    real before = 0;
    if (active) {
        if (is_row) {  // Rows are padded to whole chunks.
            values = *reinterpret_cast<const Chunk*>(u + offset);
            conductances = *reinterpret_cast<const Chunk*>(g + offset);
        } else {
#pragma unroll
            for (int i = 0; i < CHUNK; ++i) {
                const int at = offset + min(i, count - 1) * pitch;
                values.at[i] = u[at];
                conductances.at[i] = g[at];
            }
        }
        if (chunk > 0) before = g[offset - stride];
    }
#pragma unroll
    for (int i = 1; i < CHUNK; ++i) {
        if (i >= count) values.at[i] = values.at[i - 1];
    }
    const real anchor = values.at[CHUNK - 1];

    // Unknown i becomes own[i] + from_left[i] * (the anchor before) + from_right[i] * (unknown i + 1).
    real own[CHUNK - 1], from_left[CHUNK - 1], from_right[CHUNK - 1];
    real left = active && chunk > 0 ? link_between(before, conductances.at[0], step) : 0;
    real mass = 1, pull = values.at[0] - anchor, mass_before = 0, pull_before = 0;
#pragma unroll
    for (int i = 0; i < CHUNK - 1; ++i) {
        const real link = i + 1 < count ? link_between(conductances.at[i], conductances.at[i + 1], step) : 0;
        const real inverse = reciprocal(mass + left + link);
        own[i] = pull * inverse;
        from_left[i] = left * inverse;
        from_right[i] = link * inverse;
        mass_before += from_left[i] * mass;
        pull_before += from_left[i] * pull;
        left *= from_right[i];
        mass = 1 + from_right[i] * mass;
        pull = (values.at[i + 1] - anchor) + from_right[i] * pull;
    }

    anchors[me] = anchor;
    lefts[me] = left;
    masses[me] = mass_before;
    pulls[me] = pull_before;
    __syncthreads();
    real right = 0;
    if (active && chunk + 1 < chunks) {
        const int next = me + apart;
        right = lefts[next];
        mass += masses[next];
        pull += pulls[next] + masses[next] * (anchors[next] - anchor);
    }

    for (int distance = 1; distance < chunks && distance * CHUNK < reach; distance *= 2) {
        const real inverse = reciprocal(mass + left + right);
        __syncthreads();
        lefts[me] = left * inverse;
        rights[me] = right * inverse;
        masses[me] = mass * inverse;
        pulls[me] = pull * inverse;
        __syncthreads();
        if (active && chunk >= distance) {
            const int other = me - distance * apart;
            mass += left * masses[other];
            pull += left * (pulls[other] + masses[other] * (anchors[other] - anchor));
            left *= lefts[other];
        }
        if (active && chunk + distance < chunks) {
            const int other = me + distance * apart;
            mass += right * masses[other];
            pull += right * (pulls[other] + masses[other] * (anchors[other] - anchor));
            right *= rights[other];
        }
    }

    real change = pull * reciprocal(mass);
    __syncthreads();
    pulls[me] = change;
    __syncthreads();
    if (!active) return;

    const real anchor_before = chunk > 0 ? (anchors[me - apart] - anchor) + pulls[me - apart] : 0;
    values.at[CHUNK - 1] = anchor + change;
#pragma unroll
    for (int i = CHUNK - 2; i >= 0; --i) {
        change = own[i] + from_left[i] * anchor_before + from_right[i] * change;
        values.at[i] = anchor + change;
    }
    if (is_row) {
        *reinterpret_cast<Chunk*>(along_x + offset) = values;
    } else {
#pragma unroll
        for (int i = 0; i < CHUNK; ++i) {
            if (i < count) along_y[offset + i * pitch] = values.at[i];
        }
    }
}
