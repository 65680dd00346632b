// A layer of the network: a 3 × 3 convolution as matrix products, summed in single precision.
//
// A block copies its tile of the map to shared memory. Each warp then takes ROWS rows of 16 positions, for one group
// of 16 outputs after another. The launcher defines INPUTS, and NEWEST_CARD to run the code of older cards.
// gpu/network.py lays the weights out as the lanes need them.

#include "halves.cu"

constexpr int WARPS = 4, ROWS = 2, TILE_ROWS = WARPS * ROWS, TILE_COLUMNS = 16;
constexpr int SLICES = INPUTS / 16;
// A position's channels take this many uint4, and one more keeps its neighbours in other banks.
constexpr int PIECES = INPUTS / 8, STRIDE = PIECES + 1;
constexpr int CARD = __CUDA_ARCH__ < NEWEST_CARD ? __CUDA_ARCH__ : NEWEST_CARD;

typedef uint4 Tile[TILE_ROWS + 2][TILE_COLUMNS + 2][STRIDE];

// Lane l has outputs 4 (l % 4) to 4 (l % 4) + 3, two in each half, at positions l / 4 and l / 4 + 8.
struct Sums {
    float halves[2][4];
};

// 16 positions by 16 inputs. Each lane gives the address of eight inputs at one position.
__device__ inline uint4 load_matrix(const uint4* piece) {
    uint4 matrix;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(matrix.x), "=r"(matrix.y), "=r"(matrix.z), "=r"(matrix.w)
                 : "r"(unsigned(__cvta_generic_to_shared(piece))));
    return matrix;
}

__device__ inline void multiply_eight(float (&sums)[4], unsigned near, unsigned far, unsigned weights) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) : "r"(near), "r"(far), "r"(weights));
}

__device__ inline void multiply(float (&sums)[4], uint4 inputs, unsigned first, unsigned second) {
    if constexpr (CARD >= 800) {
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
            : "r"(inputs.x), "r"(inputs.y), "r"(inputs.z), "r"(inputs.w), "r"(first), "r"(second));
    } else {
        multiply_eight(sums, inputs.x, inputs.y, first);
        multiply_eight(sums, inputs.z, inputs.w, second);
    }
}

// One column of taps and one slice of 16 inputs. A row of the tile serves three rows of outputs.
__device__ inline void add_by_tensor_cores(Sums (&sums)[ROWS], const Tile& tile, int top, int across, int slice,
                                           const uint4* weights, int lane) {
    uint4 inputs[ROWS + 2];
#pragma unroll
    for (int row = 0; row < ROWS + 2; ++row) inputs[row] = load_matrix(&tile[top + row][across + lane % 16][2 * slice + lane / 16]);
#pragma unroll
    for (int down = 0; down < 3; ++down) {
        const uint4 own = __ldg(weights + 32 * down + lane);
#pragma unroll
        for (int row = 0; row < ROWS; ++row) {
            multiply(sums[row].halves[0], inputs[row + down], own.x, own.y);
            multiply(sums[row].halves[1], inputs[row + down], own.z, own.w);
        }
    }
}

__device__ inline float dot(unsigned first, unsigned second) {
    const float2 a = unpacked(first), b = unpacked(second);
    return a.x * b.x + a.y * b.y;
}

// The same sums for a card before Turing: a lane reads what the others would have passed to it.
__device__ inline void add_by_lanes(Sums (&sums)[ROWS], const Tile& tile, int top, int across, int slice,
                                    const uint4* weights, int lane) {
#pragma unroll 1
    for (int step = 0; step < 3 * 4; ++step) {
        const int down = step / 4, pair = step % 4;
#pragma unroll
        for (int i = 0; i < 4 * ROWS; ++i) {
            const int row = i / 4, index = i % 4;
            const uint4 own = __ldg(weights + 32 * down + 8 * (lane % 4) + 4 * (index % 2) + pair);
            const uint4* const position = tile[top + row + down][across + lane / 4 + 8 * (index / 2)];
            const unsigned* const inputs = reinterpret_cast<const unsigned*>(position + 2 * slice);
            sums[row].halves[0][index] += dot(inputs[pair], own.x) + dot(inputs[pair + 4], own.y);
            sums[row].halves[1][index] += dot(inputs[pair], own.z) + dot(inputs[pair + 4], own.w);
        }
    }
}

// The hard swish. With a `least` of 1, the value passes unchanged.
__device__ inline float activated(float value, float least) {
    return value * fmaxf(__saturatef(value * (1.0f / 6) + 0.5f), least);
}

// The blocks along z share out the `groups`.
extern "C" __global__ void __launch_bounds__(32 * WARPS)
convolve(const uint4* source, const uint4* __restrict__ weights, const float4* __restrict__ bias, float least,
         int groups, int columns, int rows, uint2* target) {
    __shared__ Tile tile;
    const int lane = threadIdx.x % 32, top = threadIdx.x / 32 * ROWS;
    const int first_row = blockIdx.y * TILE_ROWS, first_column = blockIdx.x * TILE_COLUMNS;
    await_earlier_kernels();
    constexpr int COPIES = (TILE_ROWS + 2) * (TILE_COLUMNS + 2) * PIECES;
#pragma unroll
    for (int done = 0; done < COPIES; done += 32 * WARPS) {
        const int copy = done + threadIdx.x, piece = copy % PIECES;
        const int row = copy / PIECES / (TILE_COLUMNS + 2), column = copy / PIECES % (TILE_COLUMNS + 2);
        const int y = first_row + row - 1, x = first_column + column - 1;
        const bool inside = copy < COPIES && y >= 0 && y < rows && x >= 0 && x < columns;
        const uint4 value = inside ? source[(y * columns + x) * PIECES + piece] : uint4{};
        if (copy < COPIES) tile[row][column][piece] = value;
    }
    __syncthreads();

    for (int group = blockIdx.z; group < groups; group += gridDim.z) {
        Sums sums[ROWS] = {};
#pragma unroll
        for (int part = 0; part < 3 * SLICES; ++part) {
            const uint4* const taps = weights + (group * 3 * SLICES + part) * 3 * 32;
            if constexpr (CARD >= 750) add_by_tensor_cores(sums, tile, top, part / SLICES, part % SLICES, taps, lane);
            else add_by_lanes(sums, tile, top, part / SLICES, part % SLICES, taps, lane);
        }
        const int quarter = 4 * group + lane % 4;
        const float4 offset = bias[quarter];
#pragma unroll
        for (int i = 0; i < 2 * ROWS; ++i) {
            const int y = first_row + top + i / 2, x = first_column + lane / 4 + 8 * (i % 2);
            const float *const low = sums[i / 2].halves[0] + 2 * (i % 2), *const high = sums[i / 2].halves[1] + 2 * (i % 2);
            if (y < rows && x < columns) {
                target[(y * columns + x) * 4 * groups + quarter] = {
                    packed(activated(low[0] + offset.x, least), activated(low[1] + offset.y, least)),
                    packed(activated(high[0] + offset.z, least), activated(high[1] + offset.w, least))};
            }
        }
    }
}
