// Solves the diffusion systems of a block's lines, by hybrid cyclic reduction.
//
// A thread holds CHUNK unknowns in registers and condenses them onto the last, its anchor. The anchors of
// a line are solved by parallel cyclic reduction in shared memory, and each thread then fills in its chunk.
//
// An equation is kept as its links to either side, its row sum, and its right-hand side `rhs`, which is
// measured from the anchor's value. No two large numbers are ever subtracted, so single precision
// holds at any step, and a flat line stays exactly flat. The launcher defines THREADS_PER_BLOCK.

constexpr int CHUNK = 8;

struct __align__(16) Chunk {
    real at[CHUNK];
};

__device__ inline float reciprocal(float value) { return __fdividef(1.0f, value); }
__device__ inline double reciprocal(double value) { return 1 / value; }

// A thread's part of a line. It holds `count` unknowns, and the thread with the next chunk is `apart` further on.
struct Place {
    int line, chunk, chunks, count, apart;
};

// Neighbouring threads read neighbouring memory: along a row, or across columns.
__device__ inline Place place_in_rows(int block, int rows_per_block, int width, int height) {
    const int chunks = (width + CHUNK - 1) / CHUNK, row = threadIdx.x / chunks, chunk = threadIdx.x % chunks;
    const int line = block * rows_per_block + row;
    const bool active = row < rows_per_block && line < height;
    return {line, chunk, chunks, active ? min(CHUNK, width - chunk * CHUNK) : 0, 1};
}

__device__ inline Place place_in_columns(int block, int columns_per_block, int width, int height) {
    const int chunks = (height + CHUNK - 1) / CHUNK, chunk = threadIdx.x / columns_per_block;
    const int line = block * columns_per_block + threadIdx.x % columns_per_block;
    const bool active = chunk < chunks && line < width;
    return {line, chunk, chunks, active ? min(CHUNK, height - chunk * CHUNK) : 0, columns_per_block};
}

// Replaces `values` by the solution. Link i joins unknown i to the one before it. All the block's threads call this.
// Beyond `reach` pixels an unknown's influence is below rounding, so the reduction stops there.
__device__ inline void solve_chunk(Chunk& values, const Chunk& links, const Place& place, int reach) {
    __shared__ real anchors[THREADS_PER_BLOCK], lefts[THREADS_PER_BLOCK], rights[THREADS_PER_BLOCK];
    __shared__ real row_sums[THREADS_PER_BLOCK], right_sides[THREADS_PER_BLOCK];
    const int me = threadIdx.x, chunk = place.chunk, chunks = place.chunks, count = place.count, apart = place.apart;
    const bool active = count > 0;
#pragma unroll
    for (int i = 1; i < CHUNK; ++i) {
        if (i >= count) values.at[i] = values.at[i - 1];
    }
    const real anchor = values.at[CHUNK - 1];

    // Unknown i becomes own[i] + from_left[i] * (the anchor before) + from_right[i] * (unknown i + 1).
    real own[CHUNK - 1], from_left[CHUNK - 1], from_right[CHUNK - 1];
    real left = active && chunk > 0 ? links.at[0] : 0;
    real row_sum = 1, rhs = values.at[0] - anchor, row_sum_before = 0, rhs_before = 0;
#pragma unroll
    for (int i = 0; i < CHUNK - 1; ++i) {
        const real link = i + 1 < count ? links.at[i + 1] : 0;
        const real inverse = reciprocal(row_sum + left + link);
        own[i] = rhs * inverse;
        from_left[i] = left * inverse;
        from_right[i] = link * inverse;
        row_sum_before += from_left[i] * row_sum;
        rhs_before += from_left[i] * rhs;
        left *= from_right[i];
        row_sum = 1 + from_right[i] * row_sum;
        rhs = (values.at[i + 1] - anchor) + from_right[i] * rhs;
    }

    anchors[me] = anchor;
    lefts[me] = left;
    row_sums[me] = row_sum_before;
    right_sides[me] = rhs_before;
    __syncthreads();
    real right = 0;
    if (active && chunk + 1 < chunks) {
        const int next = me + apart;
        right = lefts[next];
        row_sum += row_sums[next];
        rhs += right_sides[next] + row_sums[next] * (anchors[next] - anchor);
    }

    for (int distance = 1; distance < chunks && distance * CHUNK < reach; distance *= 2) {
        const real inverse = reciprocal(row_sum + left + right);
        __syncthreads();
        lefts[me] = left * inverse;
        rights[me] = right * inverse;
        row_sums[me] = row_sum * inverse;
        right_sides[me] = rhs * inverse;
        __syncthreads();
        if (active && chunk >= distance) {
            const int other = me - distance * apart;
            row_sum += left * row_sums[other];
            rhs += left * (right_sides[other] + row_sums[other] * (anchors[other] - anchor));
            left *= lefts[other];
        }
        if (active && chunk + distance < chunks) {
            const int other = me + distance * apart;
            row_sum += right * row_sums[other];
            rhs += right * (right_sides[other] + row_sums[other] * (anchors[other] - anchor));
            right *= rights[other];
        }
    }

    real change = rhs * reciprocal(row_sum);
    __syncthreads();
    right_sides[me] = change;
    __syncthreads();
    if (!active) return;

    const real anchor_before = chunk > 0 ? (anchors[me - apart] - anchor) + right_sides[me - apart] : 0;
    values.at[CHUNK - 1] = anchor + change;
#pragma unroll
    for (int i = CHUNK - 2; i >= 0; --i) {
        change = own[i] + from_left[i] * anchor_before + from_right[i] * change;
        values.at[i] = anchor + change;
    }
}
