// The parts of a Richardson-Lucy iteration, as in cpu/unfold.py, that its kernels share. Each of those keeps a
// whole run of iterations inside one launch. The launcher defines THREADS_PER_BLOCK.

constexpr int BLOCK_WARPS = THREADS_PER_BLOCK / 32;
constexpr float FLOOR = 1e-20f, LEAST_MODEL = 1e-25f, FASTEST = 2.0f;

// The band is kept twice, for folding and for projecting back. A tile makes 32 neighbouring outputs, one to
// a lane, from a run of inputs. Its entry is (first input, groups of four inputs, first group of weights).
struct Matrix {
    const int4* __restrict__ tiles;
    const float4* __restrict__ weights;
    int outputs;  // Padded to whole tiles, as is each row of the state.

    __device__ const float4* weights_of(int4 tile, int lane) const { return weights + size_t(tile.z) * 32 + lane; }
};

__device__ inline float dot(float4 a, float4 b, float sum) {
    return fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, fmaf(a.x, b.x, sum))));
}

__device__ inline float residual_of(float counts, float expected) {
    expected = fmaxf(expected, LEAST_MODEL);
    return (counts - expected) / expected;
}

struct Update {
    float amount, ahead, agreement;
};

__device__ inline Update updated(float before, float tried, float correction, float gain, int age, bool accelerate) {
    const float amount = fmaxf((tried + tried * correction) * gain, FLOOR);
    if (!accelerate) return {amount, amount, 0.0f};
    const float growth = fminf(amount / fmaxf(before, FLOOR), FASTEST);
    const float push = (fmaxf(growth, 1 / FASTEST) - 1) * (age / (age + 3.0f));
    return {amount, amount + amount * push, (amount - tried) * (growth - 1)};
}
