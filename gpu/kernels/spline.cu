// The tridiagonal solves that give a volume's B-spline coefficients.
//
// A thread steps along one line, a chunk at a time. What the backward sweep brings from further on fades
// by 0.268 a voxel, so one chunk of looking ahead is exact to rounding. Each value is thus read once and
// written once, however long the line. Past its end the pivots are -1, which passes a value on unchanged.

constexpr int CHUNK = 32;

struct Sweeps {
    const real* pivots;
    int length;
    real forward, leaving;
    real held[CHUNK];  // The chunk before, after its forward sweep.

    __device__ Sweeps(const real* pivots, int length, const real* entering, const real* leaving, long long line)
        : pivots(pivots), length(length), forward(entering ? entering[line] : 0),
          leaving(leaving ? leaving[line] : 0) {}

    // Takes the chunk at `start`, and gives each finished value of the chunk before to `put`.
    template <typename Put>
    __device__ void advance(real (&fresh)[CHUNK], int start, Put put) {
        const real* p = pivots + start;
#pragma unroll
        for (int i = 0; i < CHUNK; ++i) {
            forward = (fresh[i] - forward) * p[i];
            fresh[i] = start + i < length ? forward : 0;
        }
        if (start) {
            real backward = start + CHUNK >= length ? leaving : 0;
#pragma unroll
            for (int i = CHUNK - 1; i >= 0; --i) backward = fresh[i] - p[i] * backward;
#pragma unroll
            for (int i = CHUNK - 1; i >= 0; --i) {
                backward = held[i] - p[i - CHUNK] * backward;
                put(i, backward);
            }
        }
#pragma unroll
        for (int i = 0; i < CHUNK; ++i) held[i] = fresh[i];
    }
};

// In place, along lines whose values are `step` apart. Neighbouring threads have neighbouring columns.
extern "C" __global__ void __launch_bounds__(32)
solve_across(real* block, long long lines, int columns, long long apart, long long step, int length,
             const real* pivots, const real* entering, const real* leaving) {
    const long long line = blockIdx.x * 32LL + threadIdx.x;
    if (line >= lines) return;
    real* const first = block + line / columns * apart + line % columns;
    Sweeps sweeps(pivots, length, entering, leaving, line);
    for (int start = 0; start < length + CHUNK; start += CHUNK) {
        real fresh[CHUNK];
        real* const chunk = first + start * step;
#pragma unroll
        for (int i = 0; i < CHUNK; ++i) fresh[i] = start + i < length ? chunk[i * step] : 0;
        sweeps.advance(fresh, start, [&](int i, real value) {
            if (start - CHUNK + i < length) chunk[(i - CHUNK) * step] = value;
        });
    }
}

// Along the rows of contiguous values, into a block. A warp has 32 rows, and turns each square of them
// over in shared memory, so that it reads and writes along the rows.
extern "C" __global__ void __launch_bounds__(32)
solve_rows(const real* values, real* block, long long lines, int rows, long long plane_stride,
           long long row_stride, int length, real scale, real offset, const real* pivots,
           const real* entering, const real* leaving) {
    __shared__ real square[32][CHUNK + 1];
    __shared__ real* targets[32];
    const int lane = threadIdx.x;
    const long long first = blockIdx.x * 32LL;
    const int count = int(min(lines - first, 32LL));
    const long long line = first + min(lane, count - 1);
    targets[lane] = block + line / rows * plane_stride + line % rows * row_stride;
    Sweeps sweeps(pivots, length, entering, leaving, line);
    for (int start = 0; start < length + CHUNK; start += CHUNK) {
        real fresh[CHUNK];
        const real* const source = values + first * length + start + lane;
#pragma unroll
        for (int row = 0; row < 32; ++row)
            fresh[row] = row < count && start + lane < length ? source[row * (long long)length] : 0;
#pragma unroll
        for (int row = 0; row < 32; ++row) square[row][lane] = fresh[row] * scale + offset;
        __syncwarp();
#pragma unroll
        for (int i = 0; i < CHUNK; ++i) fresh[i] = square[lane][i];
        sweeps.advance(fresh, start, [&](int i, real value) { square[lane][i] = value; });
        __syncwarp();
        const int column = start - CHUNK + lane;
        if (start && column < length) {
#pragma unroll 8
            for (int row = 0; row < count; ++row) targets[row][column] = square[row][lane];
        }
        __syncwarp();
    }
}
