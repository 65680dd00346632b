// Decides which pixels of a frame are tissue. The rules, and their numbers, are described in cpu/mask.py
// and cpu/ink.py.

constexpr int TILE_WIDTH = 32, TILE_HEIGHT = 16, THREADS = 256;
constexpr int REACH = 2, LETTER = 5, VOTES = 2, OUTSIDE = 255, SURROUNDED = 17;
constexpr int LIGHT = 150, BRIGHT = 176, WHITE = 250;
// Around the tile lie the seeds that cover it, the ink that completes those, and that ink's windows.
constexpr int HALO = REACH + LETTER + REACH, SPAN = TILE_WIDTH + 2 * HALO, ROWS = TILE_HEIGHT + 2 * HALO;

// Visits the tile and a border of this width, by index into the shared planes.
template <int BORDER, typename Visit>
__device__ inline void over_tile(Visit visit) {
    constexpr int WIDTH = TILE_WIDTH + 2 * BORDER;
    for (int i = threadIdx.x; i < WIDTH * (TILE_HEIGHT + 2 * BORDER); i += THREADS) {
        visit((i / WIDTH + HALO - BORDER) * SPAN + i % WIDTH + HALO - BORDER);
    }
}

// Visits the offsets of a square window.
template <int RADIUS, typename Visit>
__device__ inline void over_window(Visit visit) {
    for (int y = -RADIUS; y <= RADIUS; ++y) {
#pragma unroll
        for (int x = -RADIUS; x <= RADIUS; ++x) visit(y * SPAN + x);
    }
}

// A neighbour outside the scan, which is negative, makes no step.
__device__ inline int drop(const short* at, int offset) { return at[offset] >= 0 ? *at - at[offset] : 0; }

__device__ inline int steepest_drop(const short* at) {
    return max(max(drop(at, -SPAN), drop(at, SPAN)), max(drop(at, -1), drop(at, 1)));
}

__device__ inline bool is_ink(const short* at, int step_y, int step_x, int ridge_y, int ridge_x, int gap) {
    const auto is_blurred = [=](int fall) { return fall != 0 && abs(fall) < gap; };
    const int value = *at, up = drop(at, -SPAN), down = drop(at, SPAN), left = drop(at, -1), right = drop(at, 1);
    const bool hard = max(up, down) >= step_y || max(left, right) >= step_x ||
                      min(drop(at, -2 * SPAN), drop(at, 2 * SPAN)) >= ridge_y ||
                      min(drop(at, -2), drop(at, 2)) >= ridge_x;
    const int blurred = is_blurred(up) + is_blurred(down) + is_blurred(left) + is_blurred(right);
    const bool stands_out = steepest_drop(at) >= gap || min(min(up, down), min(left, right)) <= -gap;
    const bool joined = !up || !down || !left || !right || value >= WHITE;
    const bool flat = value >= 0 && blurred <= 1 && stands_out && joined;
    if (!hard && !flat) return false;

    int same = 0, near = 0, darker = 0, brighter = 0, glaring = 0;
    over_window<REACH>([&](int offset) {
        const int fall = drop(at, offset);
        same += at[offset] == value;
        near += is_blurred(fall);
        darker += fall >= gap;
        brighter += fall <= -gap;
        glaring += fall <= -2 * gap;
    });
    if (hard && darker >= (value >= BRIGHT ? 10 : 15)) return true;
    if (!flat) return false;
    if (darker >= 6) return near + brighter <= (value >= WHITE ? (same - 1) / 3 : same - 3);
    return glaring >= 14 && same >= 5 && near + darker == 0;
}

extern "C" __global__ void __launch_bounds__(THREADS)
find_tissue(const PIXEL* __restrict__ frame, int frame_pitch, real black, real scale,
            const unsigned char* __restrict__ margin, const float2* __restrict__ tint, int background, int step_y,
            int step_x, int ridge_y, int ridge_x, int gap, int tolerance, int find_overlays, int width,
            int height, unsigned char* __restrict__ mask) {
    __shared__ short grey[ROWS * SPAN];
    __shared__ unsigned char kinds[ROWS * SPAN], seeds[ROWS * SPAN], inked[ROWS * SPAN];
    const int left = blockIdx.x * TILE_WIDTH - HALO, top = blockIdx.y * TILE_HEIGHT - HALO;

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
        coloured &= find_overlays && kind == TISSUE;
        grey[i] = coloured ? -1 : level;
        kinds[i] = kind;
        seeds[i] = coloured;
    }
    __syncthreads();

    bool found = false;
    over_tile<REACH + LETTER>([&](int at) {
        found |= inked[at] = find_overlays && is_ink(grey + at, step_y, step_x, ridge_y, ridge_x, gap);
    });
    if (__syncthreads_or(found)) {
        over_tile<REACH>([&](int at) {
            int votes = 0;
            if (!inked[at] && grey[at] >= LIGHT && steepest_drop(grey + at) >= gap) {
                over_window<LETTER>([&](int offset) { votes += inked[at + offset]; });
            }
            seeds[at] |= inked[at] || votes >= VOTES;
        });
        __syncthreads();
    }

    over_tile<0>([&](int at) {
        int covered = 0, around = 0;
        over_window<REACH>([&](int offset) {
            covered |= seeds[at + offset];
            around += kinds[at + offset] == TISSUE;
        });
        const int x = left + at % SPAN, y = top + at / SPAN;
        const int kind = kinds[at] == EMPTY && around >= SURROUNDED ? TISSUE : kinds[at];
        if (x < width && y < height) mask[y * width + x] = covered ? KEPT : kind;
    });
}
