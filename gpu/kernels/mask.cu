// Decides which pixels of a frame are tissue. The rules, and their numbers, are described in cpu/mask.py
// and cpu/ink.py. Certain ink confirms ink in other tiles, so this takes two kernels.

#include "ink.cu"

constexpr int THREADS = 256, CELL = TILE_HEIGHT, CELLS_IN_TILE = TILE_WIDTH / CELL;
constexpr int VOTES = 2, LIGHT = 150, OUTSIDE = 255, SURROUNDED = 17;

// `MaskLimits` of echolume/contract/speckle.py, and a switch.
struct Rules {
    int background;
    InkLimits limits;
    int tolerance, find_overlays;
};

// What the first kernel tells the second of a pixel.
struct __align__(4) Classified {
    short grey;
    unsigned char kind, is_ink;
};

// Visits the tile and a border of this width, by index into the shared planes.
template <int BORDER, typename Visit>
__device__ inline void over_tile(Visit visit) {
    constexpr int WIDTH = TILE_WIDTH + 2 * BORDER;
    for (int i = threadIdx.x; i < WIDTH * (TILE_HEIGHT + 2 * BORDER); i += THREADS) {
        visit((i / WIDTH + HALO - BORDER) * SPAN + i % WIDTH + HALO - BORDER);
    }
}

__device__ inline int column_of(int at) { return int(blockIdx.x) * TILE_WIDTH + at % SPAN - HALO; }
__device__ inline int row_of(int at) { return int(blockIdx.y) * TILE_HEIGHT + at / SPAN - HALO; }

// The cells that hold certain ink have a border of one cell, which stays clear.
__device__ inline int cell_pitch() { return gridDim.x * CELLS_IN_TILE + 2; }

extern "C" __global__ void __launch_bounds__(THREADS)
classify_pixels(const PIXEL* __restrict__ frame, int frame_pitch, real black, real scale,
             const unsigned char* __restrict__ margin, const float2* __restrict__ tint, const Rules* __restrict__ rules,
             int width, int height, Classified* __restrict__ classified, unsigned char* __restrict__ cells) {
    __shared__ short grey[ROWS * SPAN];
    __shared__ unsigned char kinds[ROWS * SPAN], doubtful[ROWS * SPAN], crosses[ROWS * SPAN];
    __shared__ unsigned char certain[CELLS_IN_TILE];
    const int background = rules->background, tolerance = rules->tolerance, find_overlays = rules->find_overlays;
    const InkLimits& limits = rules->limits;
    const auto cell_of = [](int at) { return (at % SPAN - HALO) / CELL; };

    if (threadIdx.x < CELLS_IN_TILE) certain[threadIdx.x] = false;
    over_tile<2 * ARM>([&](int at) {
        const int x = column_of(at), y = row_of(at);
        const int least = x >= 0 && x < width && y >= 0 && y < height ? margin[y * width + x] : OUTSIDE;
        int level = BEYOND, kind = KEPT;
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
        grey[at] = coloured && find_overlays && kind == TISSUE ? COLOURED : level;
        kinds[at] = kind;
    });
    __syncthreads();

    bool in_doubt = false;
    over_tile<0>([&](int at) {
        const int x = column_of(at), y = row_of(at);
        const bool inked = find_overlays && is_ink(grey + at, limits);
        const bool proven = inked && is_certain(grey + at, limits);
        if (proven) certain[cell_of(at)] = true;
        in_doubt |= doubtful[at] = inked && !proven;
        if (x < width && y < height) classified[y * width + x] = Classified{grey[at], kinds[at], inked};
    });
    if (__syncthreads_or(in_doubt)) {
        bool found = false;
        over_tile<ARM>([&](int at) { found |= crosses[at] = is_cross(grey + at, limits.gap); });
        if (__syncthreads_or(found)) {
            over_tile<0>([&](int at) {
                int near = 0;
                if (doubtful[at]) over_window<ARM>([&](int offset) { near |= crosses[at + offset]; });
                if (near) certain[cell_of(at)] = true;
            });
            __syncthreads();
        }
    }
    if (threadIdx.x < CELLS_IN_TILE) {
        cells[(blockIdx.y + 1) * cell_pitch() + blockIdx.x * CELLS_IN_TILE + threadIdx.x + 1] = certain[threadIdx.x];
    }
}

__device__ inline bool is_near_certain_ink(const unsigned char* cells, int x, int y) {
    int found = 0;
#pragma unroll
    for (int i = 0; i < 9; ++i) found |= cells[(y / CELL + i / 3) * cell_pitch() + x / CELL + i % 3];
    return found;
}

extern "C" __global__ void __launch_bounds__(THREADS)
finish_mask(const Classified* classified, const unsigned char* cells, const Rules* rules, int width, int height,
            unsigned char* mask) {
    __shared__ short grey[ROWS * SPAN];
    __shared__ unsigned char kinds[ROWS * SPAN], seeds[ROWS * SPAN], inked[ROWS * SPAN];
    const int gap = rules->limits.gap;
    await_earlier_kernels();

    bool found = false;
    over_tile<HALO>([&](int at) {
        const int x = column_of(at), y = row_of(at);
        Classified pixel = {BEYOND, KEPT, false};
        if (x >= 0 && x < width && y >= 0 && y < height) pixel = classified[y * width + x];
        grey[at] = pixel.grey;
        kinds[at] = pixel.kind;
        seeds[at] = pixel.grey == COLOURED;
        found |= inked[at] = pixel.is_ink && is_near_certain_ink(cells, x, y);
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
        const int x = column_of(at), y = row_of(at);
        const int kind = kinds[at] == EMPTY && around >= SURROUNDED ? TISSUE : kinds[at];
        if (x < width && y < height) mask[y * width + x] = covered ? KEPT : kind;
    });
}
