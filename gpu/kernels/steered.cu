// An implicit step of steered diffusion along one direction: 0 is right, 1 down, 2 down and right, 3 down and left.
// A link that leaves the frame is zero. `result` may be `u`, since a thread reads only what it writes.

#include "cyclic_reduction.cu"

// A diagonal that leaves the frame comes back in on the other side, so there are as many of them as columns, and
// all are as long.
extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK)
solve_direction(const real* u, const real* links, real* result, int direction, int width, int height, int pitch,
                int lines_per_block) {
    const bool is_row = direction == 0;
    const Place place = is_row ? place_in_rows(blockIdx.x, lines_per_block, width, height)
                               : place_in_columns(blockIdx.x, lines_per_block, width, height);
    const int start = place.chunk * CHUNK, count = place.count, row_offset = place.line * pitch + start;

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
        *reinterpret_cast<Chunk*>(result + row_offset) = values;
    } else {
#pragma unroll
        for (int i = 0; i < CHUNK; ++i) {
            if (i < count) result[offsets[i + 1]] = values.at[i];
        }
    }
}
