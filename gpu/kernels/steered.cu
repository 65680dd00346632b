// An iteration of steered diffusion. `links` and `solves` hold a plane for each direction, `plane` values apart:
// right, down, down and right, down and left. A link that leaves the frame is zero.

#include "cyclic_reduction.cu"

// A block's x is its share of the lines and its y their direction. A diagonal that leaves the frame comes back in
// on the other side, so there are as many of them as columns, and all are as long.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK)
solve_directions(const real* u, const real* links, real* __restrict__ solves, long long plane, int width, int height,
                 int pitch, int rows_per_block, int columns_per_block) {
    const int direction = blockIdx.y;
    const bool is_row = direction == 0;
    if (is_row ? blockIdx.x * rows_per_block >= height : blockIdx.x * columns_per_block >= width) return;
    const Place place = is_row ? place_in_rows(blockIdx.x, rows_per_block, width, height)
                               : place_in_columns(blockIdx.x, columns_per_block, width, height);
    const int start = place.chunk * CHUNK, count = place.count, row_offset = place.line * pitch + start;
    links += direction * plane;
    solves += direction * plane;

    // The pixel before the chunk, and then the chunk's own.
    int offsets[CHUNK + 1];
    const int slope = direction == 2 ? 1 : direction == 3 ? width - 1 : 0;
    int x = (place.line + slope * (start + width - 1)) % width;
#pragma unroll
    for (int i = 0; i <= CHUNK; ++i) {
        offsets[i] = (start - 1 + i) * pitch + x;
        x += slope;
        if (x >= width) x -= width;
    }

    await_earlier_kernels();
    Chunk values = {}, before = {};
    if (is_row && count) {  // Rows are padded to whole chunks.
        values = *reinterpret_cast<const Chunk*>(u + row_offset);
        const Chunk after = *reinterpret_cast<const Chunk*>(links + row_offset);
        if (start) before.at[0] = links[row_offset - 1];
#pragma unroll
        for (int i = 1; i < CHUNK; ++i) before.at[i] = after.at[i - 1];
    } else {
#pragma unroll
        for (int i = 0; i < CHUNK; ++i) {
            if (i < count) values.at[i] = u[offsets[i + 1]];
            if (i < count && start + i) before.at[i] = links[offsets[i]];
        }
    }

    solve_chunk(values, before, place, is_row ? width : height);
    if (is_row && count) {
        *reinterpret_cast<Chunk*>(solves + row_offset) = values;
    } else {
#pragma unroll
        for (int i = 0; i < CHUNK; ++i) {
            if (i < count) solves[offsets[i + 1]] = values.at[i];
        }
    }
}

extern "C" __global__ void average_solves(const real* solves, long long plane, real* u, int width, int height, int pitch) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    await_earlier_kernels();
    if (x >= width || y >= height) return;
    const real* const at = solves + y * pitch + x;
    u[y * pitch + x] = real(0.25) * ((at[0] + at[plane]) + (at[2 * plane] + at[3 * plane]));
}
