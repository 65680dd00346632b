// Decides which pixels of a frame are tissue. The rules, and their numbers, are described in cpu/mask.py.

constexpr int TILE_WIDTH = 32, TILE_HEIGHT = 16, THREADS = 256;
constexpr int REACH = 2, OUTSIDE = 255, BRIGHT = 176, WHITE = 250, SURROUNDED = 17;
constexpr int SEED_WIDTH = TILE_WIDTH + 2 * REACH, SEED_HEIGHT = TILE_HEIGHT + 2 * REACH;
constexpr int SPAN = SEED_WIDTH + 2 * REACH, ROWS = SEED_HEIGHT + 2 * REACH;

// A neighbour outside the scan, which is negative, makes no step.
__device__ inline int drop(int value, int other) { return other >= 0 ? value - other : 0; }

__device__ inline bool is_ink(const short* at, int step_y, int step_x, int ridge_y, int ridge_x, int gap) {
    const int value = *at;
    const int up = drop(value, at[-SPAN]), down = drop(value, at[SPAN]);
    const int left = drop(value, at[-1]), right = drop(value, at[1]);
    const bool hard = max(up, down) >= step_y || max(left, right) >= step_x ||
                      min(drop(value, at[-2 * SPAN]), drop(value, at[2 * SPAN])) >= ridge_y ||
                      min(drop(value, at[-2]), drop(value, at[2])) >= ridge_x;
    const int blurred = (up && up < gap) + (down && down < gap) + (left && left < gap) + (right && right < gap);
    const bool flat = blurred <= 1 && max(max(up, down), max(left, right)) >= gap;
    if (!hard && !flat) return false;

    int same = 0, near = 0, darker = 0;
#pragma unroll
    for (int i = 0; i < (2 * REACH + 1) * (2 * REACH + 1); ++i) {
        const int other = at[(i / (2 * REACH + 1) - REACH) * SPAN + i % (2 * REACH + 1) - REACH];
        same += other == value;
        darker += other >= 0 && value - other >= gap;
        near += other >= 0 && other != value && value - other < gap;
    }
    if (hard && darker >= (value >= BRIGHT ? 10 : 15)) return true;
    return flat && darker >= 6 && near <= (value >= WHITE ? (same - 1) / 3 : same - 3);
}

extern "C" __global__ void __launch_bounds__(THREADS)
find_tissue(const PIXEL* __restrict__ frame, int frame_pitch, real black, real scale,
            const unsigned char* __restrict__ margin, const float2* __restrict__ tint, int background, int step_y,
            int step_x, int ridge_y, int ridge_x, int gap, int tolerance, int find_overlays, int width,
            int height, unsigned char* __restrict__ mask) {
    __shared__ short grey[ROWS * SPAN];
    __shared__ unsigned char kinds[ROWS * SPAN], seeds[ROWS * SPAN];
    const int left = blockIdx.x * TILE_WIDTH - 2 * REACH, top = blockIdx.y * TILE_HEIGHT - 2 * REACH;

    for (int i = threadIdx.x; i < ROWS * SPAN; i += THREADS) {
        const int x = left + i % SPAN, y = top + i / SPAN;
        const int least = x >= 0 && x < width && y >= 0 && y < height ? margin[y * width + x] : OUTSIDE;
        int level = -1, kind = KEPT;
        bool coloured = false;
        if (least != OUTSIDE) {
            const PIXEL* in = frame + y * frame_pitch + x * CHANNELS;
            level = level_of(in[0], black, scale);
            if (CHANNELS > 1) {
                const int red = level, green = level_of(in[1], black, scale), blue = level_of(in[2], black, scale);
                level = grey_level(red, green, blue);
                const float2 usual = tint[level];
                coloured = fmaxf(fabsf(red - green - usual.x), fabsf(blue - green - usual.y)) > tolerance;
            }
            kind = abs(level - background) >= least ? TISSUE : EMPTY;
        }
        grey[i] = level;
        kinds[i] = kind;
        seeds[i] = find_overlays && coloured && kind == TISSUE;
    }
    __syncthreads();

    for (int i = threadIdx.x; find_overlays && i < SEED_HEIGHT * SEED_WIDTH; i += THREADS) {
        const int at = (i / SEED_WIDTH + REACH) * SPAN + i % SEED_WIDTH + REACH;
        if (is_ink(grey + at, step_y, step_x, ridge_y, ridge_x, gap)) seeds[at] = 1;
    }
    __syncthreads();

    for (int i = threadIdx.x; i < TILE_HEIGHT * TILE_WIDTH; i += THREADS) {
        const int column = i % TILE_WIDTH + 2 * REACH, row = i / TILE_WIDTH + 2 * REACH;
        int covered = 0, around = 0;
#pragma unroll
        for (int k = 0; k < (2 * REACH + 1) * (2 * REACH + 1); ++k) {
            const int at = (row + k / (2 * REACH + 1) - REACH) * SPAN + column + k % (2 * REACH + 1) - REACH;
            covered |= seeds[at];
            around += kinds[at] == TISSUE;
        }
        int kind = kinds[row * SPAN + column];
        if (kind == EMPTY && around >= SURROUNDED) kind = TISSUE;
        if (left + column < width && top + row < height) {
            mask[(top + row) * width + left + column] = covered ? KEPT : kind;
        }
    }
}
