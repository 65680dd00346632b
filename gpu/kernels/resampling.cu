// From a map of the network to the next level, with zeros beyond its edges. A thread takes eight channels, of
// which a position has `pieces`. `columns` and `rows` are the target's.

#include "halves.cu"

struct Eight {
    float2 pairs[4];

    __device__ void add(uint4 piece, float weight) {
        const unsigned words[] = {piece.x, piece.y, piece.z, piece.w};
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            const float2 values = unpacked(words[i]);
            pairs[i].x += weight * values.x;
            pairs[i].y += weight * values.y;
        }
    }

    __device__ uint4 piece() const {
        return {packed(pairs[0].x, pairs[0].y), packed(pairs[1].x, pairs[1].y), packed(pairs[2].x, pairs[2].y),
                packed(pairs[3].x, pairs[3].y)};
    }
};

__device__ inline uint4 piece_at(const uint4* map, int pieces, int columns, int rows, int y, int x, int piece) {
    return y >= 0 && y < rows && x >= 0 && x < columns ? map[(y * columns + x) * pieces + piece] : uint4{};
}

// Weights of (1, 3, 3, 1) / 8 along each axis.
extern "C" __global__ void halve(const uint4* source, int pieces, int columns, int rows, uint4* target) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x, x = at / pieces % columns, y = at / pieces / columns;
    await_earlier_kernels();
    if (y >= rows) return;
    Eight sum = {};
#pragma unroll
    for (int i = 0; i < 16; ++i) {
        const int down = i / 4, across = i % 4;
        const uint4 piece = piece_at(source, pieces, 2 * columns, 2 * rows, 2 * y - 1 + down, 2 * x - 1 + across, at % pieces);
        sum.add(piece, (down % 3 ? 3 : 1) * (across % 3 ? 3 : 1) / 64.0f);
    }
    target[at] = sum.piece();
}

// Bilinear interpolation.
extern "C" __global__ void add_doubled(const uint4* source, int pieces, int columns, int rows, uint4* target) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x, x = at / pieces % columns, y = at / pieces / columns;
    await_earlier_kernels();
    if (y >= rows) return;
    Eight sum = {};
    sum.add(target[at], 1);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        const int far_y = i / 2, far_x = i % 2;
        const int from_y = y / 2 + far_y * (2 * (y % 2) - 1), from_x = x / 2 + far_x * (2 * (x % 2) - 1);
        sum.add(piece_at(source, pieces, columns / 2, rows / 2, from_y, from_x, at % pieces), (far_y ? 1 : 3) * (far_x ? 1 : 3) / 16.0f);
    }
    target[at] = sum.piece();
}
