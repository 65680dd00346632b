// The mean-curvature speed H from B-spline coefficients: see `stencil_for` in echolume/volume/spline.py.
//
// A block steps along z under a tile. It applies the stencils' x and y parts to each plane once, in shared
// memory, and keeps what the z parts need in registers.

constexpr int THREADS = 128, ROWS = 4, TILE_ROWS = THREADS / 32 * ROWS;  // A thread has ROWS voxels of a plane.
constexpr int SPAN = 32 + 4, CELLS = SPAN * (TILE_ROWS + 4), FETCHES = (CELLS + THREADS - 1) / THREADS;

struct Stencil {
    real first_z, first_y, first_x, second_z, second_y, second_x, wide, floor;
};

__device__ inline int mirrored(int index, int length) {
    return min(max(min(max(index, -1 - index), 2 * length - 1 - index), 0), length - 1);
}

__device__ inline real smooth(real before, real here, real after) { return (before + after) + 4 * here; }

// The derivatives of one plane at one point, smoothed along whichever of x and y they leave alone.
struct InPlane {
    real value, x, y, xx, yy, xy;
};

__device__ inline InPlane in_plane(const real* centre, real wide) {
    real smoothed[5], once[3], twice[3];
#pragma unroll
    for (int i = 0; i < 5; ++i) {
        const real* column = centre + i - 2;
        const real above = column[-SPAN], here = column[0], below = column[SPAN];
        smoothed[i] = smooth(above, here, below);
        if (i >= 1 && i <= 3) {
            once[i - 1] = below - above;
            twice[i - 1] = ((above + below) - 2 * here) + wide * ((column[-2 * SPAN] + column[2 * SPAN]) - 2 * here);
        }
    }
    return {smooth(smoothed[1], smoothed[2], smoothed[3]),
            smoothed[3] - smoothed[1],
            smooth(once[0], once[1], once[2]),
            ((smoothed[1] + smoothed[3]) - 2 * smoothed[2]) + wide * ((smoothed[0] + smoothed[4]) - 2 * smoothed[2]),
            smooth(twice[0], twice[1], twice[2]),
            once[2] - once[0]};
}

// A column of voxels. The second derivative along z reaches one plane further than the others, but H is
// linear in it. So H is found without that plane, whose share is added a turn later.
struct Column {
    InPlane before, here;
    real bend_before, nearly, share;

    // Takes plane k + 2, and gives H at plane k.
    __device__ real advance(const InPlane& after, const Stencil& stencil) {
        const real bend = (before.value + after.value) - 2 * here.value;
        const real speed = nearly + share * bend;
        real x = smooth(before.x, here.x, after.x), y = smooth(before.y, here.y, after.y);
        real z = after.value - before.value;
        const real ax = stencil.first_x * x, ay = stencil.first_y * y, az = stencil.first_z * z;
        x *= ax, y *= ay, z *= az;  // The squares of the gradient's parts.
        const real mixed = ax * (smooth(before.xy, here.xy, after.xy) * ay + (after.x - before.x) * az) +
                           (after.y - before.y) * (ay * az);
        const real even = stencil.floor * real(2.0 / 3);
        const real along_z = stencil.second_z * (x + y + even);
        const real total = stencil.second_x * smooth(before.xx, here.xx, after.xx) * (y + z + even) +
                           stencil.second_y * smooth(before.yy, here.yy, after.yy) * (x + z + even) +
                           along_z * (bend + stencil.wide * (bend_before + 2 * bend)) - 2 * mixed;
        const real inverse = 1 / (x + y + z + stencil.floor);
        nearly = total * inverse;
        share = stencil.wide * along_z * inverse;
        before = here, here = after, bend_before = bend;
        return speed;
    }
};

// Sets target = base + weight * H, and the second target likewise if there are two UPDATES.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
add_curvature(const real* __restrict__ spline, long long plane_stride, int3 extent, int3 corner, int3 size,
              int planes, Stencil stencil, real* target, const real* base, real weight, real* second_target,
              const real* second_base, real second_weight) {
    __shared__ real tiles[2][CELLS];
    const int across = (size.x + 31) / 32, down = (size.y + TILE_ROWS - 1) / TILE_ROWS;
    const int left = blockIdx.x % across * 32, top = blockIdx.x / across % down * TILE_ROWS;
    const int front = blockIdx.x / across / down * planes, back = min(front + planes, size.z);
    const int lane = threadIdx.x % 32, first_row = threadIdx.x / 32 * ROWS;

    int offsets[FETCHES];
    real fetched[FETCHES];
#pragma unroll
    for (int n = 0; n < FETCHES; ++n) {
        const int cell = min(int(threadIdx.x) + n * THREADS, CELLS - 1);
        offsets[n] = mirrored(corner.y + top + cell / SPAN - 2, extent.y) * extent.x +
                     mirrored(corner.x + left + cell % SPAN - 2, extent.x);
    }
    const auto fetch = [&](int k) {
        const real* plane = spline + mirrored(corner.z + k, extent.z) * plane_stride;
#pragma unroll
        for (int n = 0; n < FETCHES; ++n) fetched[n] = plane[offsets[n]];
    };

    Column columns[ROWS] = {};
    fetch(front - 2);
#pragma unroll 2
    for (int k = front - 4; k < back; ++k) {
        real* const tile = tiles[k & 1];
#pragma unroll
        for (int n = 0; n < FETCHES; ++n)
            if (threadIdx.x + n * THREADS < CELLS) tile[threadIdx.x + n * THREADS] = fetched[n];
        const long long at = (k * (long long)size.y + top + first_row) * size.x + left + lane;
        const int wanted = k >= front && left + lane < size.x ? size.y - top - first_row : 0;
        real from[ROWS], second_from[ROWS];
#pragma unroll
        for (int row = 0; row < ROWS; ++row) {
            from[row] = row < wanted ? base[at + row * size.x] : 0;
            if (UPDATES == 2) second_from[row] = row < wanted ? second_base[at + row * size.x] : 0;
        }
        fetch(k + 3);
        __syncthreads();
        real speeds[ROWS];
#pragma unroll
        for (int row = 0; row < ROWS; ++row) {
            const InPlane after = in_plane(tile + (first_row + row + 2) * SPAN + lane + 2, stencil.wide);
            speeds[row] = columns[row].advance(after, stencil);
        }
#pragma unroll
        for (int row = 0; row < ROWS; ++row) {
            if (row >= wanted) continue;
            target[at + row * size.x] = from[row] + weight * speeds[row];
            if (UPDATES == 2) second_target[at + row * size.x] = second_from[row] + second_weight * speeds[row];
        }
    }
}
