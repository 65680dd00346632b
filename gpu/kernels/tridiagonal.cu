// Solves the diffusion system of every row and every column in one launch, from the pixels' conductances.

#include "cyclic_reduction.cu"

// A pixel outside the mask has a conductance far below zero.
__device__ inline real link_between(real first, real second, real step) {
    return fmax(step * (first + second), real(0));
}

// Blocks below `row_blocks` take `rows_per_block` rows each; the others `columns_per_block` columns.
// `steps` holds the steps along y and x, and then their reaches.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK)
solve_lines(const real* u, const real* g_y, const real* g_x,
            real* __restrict__ along_x, real* __restrict__ along_y, int width, int height, int pitch,
            const real* steps, int row_blocks, int rows_per_block, int columns_per_block) {
    const bool is_row = blockIdx.x < row_blocks;
    const Place place = is_row ? place_in_rows(blockIdx.x, rows_per_block, width, height)
                               : place_in_columns(blockIdx.x - row_blocks, columns_per_block, width, height);
    const real* const g = is_row ? g_x : g_y;
    const real step = __ldg(steps + is_row);
    const int start = place.chunk * CHUNK, count = place.count;
    const int stride = is_row ? 1 : pitch, offset = is_row ? place.line * pitch + start : start * pitch + place.line;

    await_earlier_kernels();
    Chunk values = {}, conductances = {}, links;
    real before = 0;
    if (count) {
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
        if (start) before = g[offset - stride];
    }
#pragma unroll
    for (int i = 0; i < CHUNK; ++i) links.at[i] = link_between(i ? conductances.at[i - 1] : before, conductances.at[i], step);

    // Read at the start like the step, the reach makes large frames 2% slower.
    solve_chunk(values, links, place, int(__ldg(steps + 2 + is_row)));
    if (!count) return;
    if (is_row) {
        *reinterpret_cast<Chunk*>(along_x + offset) = values;
    } else {
#pragma unroll
        for (int i = 0; i < CHUNK; ++i) {
            if (i < count) along_y[offset + i * pitch] = values.at[i];
        }
    }
}
