// A few spectra whose band fits the shared memory of a cluster of blocks, on cards that have clusters.
//
// Each block keeps its tiles' weights and a copy of both vectors. It writes its outputs straight into every
// block's copy, where a barrier counts the bytes that have arrived. No block can run ahead and overwrite what
// another still reads, since each half-step needs outputs from all of them.

#include "unfold_step.cu"

#if __CUDA_ARCH__ >= 900

constexpr int CLUSTER = 8;

__device__ inline unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Counts the bytes that other blocks deliver, one round at a time.
struct Inbox {
    unsigned barrier, bytes;

    __device__ void open() const {
        asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barrier) : "memory");
        expect();
    }

    __device__ void expect() const {
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
    }

    __device__ void await(int round) const {
        for (unsigned full = 0; !full;) {
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                         : "=r"(full) : "r"(barrier), "r"(round & 1) : "memory");
        }
        if (threadIdx.x == THREADS_PER_BLOCK - 1) expect();
    }

    // Writes to the same place in every block.
    __device__ void deliver(float* place, float value) const {
#pragma unroll
        for (int block = 0; block < CLUSTER; ++block) {
            asm volatile("{ .reg .b32 to, counter;"
                         "  mapa.shared::cluster.u32 to, %0, %3; mapa.shared::cluster.u32 counter, %1, %3;"
                         "  st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [to], %2, [counter]; }"
                         :: "r"(shared_address(place)), "r"(barrier), "r"(__float_as_uint(value)), "r"(block) : "memory");
        }
    }
};

__device__ inline int tiles_per_block(int outputs) { return (outputs + 32 * CLUSTER - 1) / (32 * CLUSTER); }

// A warp's part of a matrix. A block has every CLUSTER-th tile, and as many warps as it can spare share each.
struct Part {
    const float4* weights;
    int tiles, sharers, first_input, groups, output;
    bool leads, is_real;  // The first warp on a tile finishes it. Tiles past the end give zeros.

    // Copies the weights to `room`, and moves that on.
    __device__ Part(const Matrix& matrix, float4*& room) {
        const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
        tiles = tiles_per_block(matrix.outputs), sharers = BLOCK_WARPS / tiles;
        const int own = warp % tiles, share = warp / tiles;
        output = (blockIdx.x + CLUSTER * own) * 32 + lane;
        leads = share == 0, is_real = output < matrix.outputs;
        weights = room, first_input = groups = 0;
        for (int at = 0; at < tiles && (blockIdx.x + CLUSTER * at) * 32 < matrix.outputs; ++at) {
            const int4 tile = matrix.tiles[blockIdx.x + CLUSTER * at];
            for (int i = threadIdx.x; i < tile.y * 32; i += THREADS_PER_BLOCK) room[i] = *matrix.weights_of(tile, i);
            if (at == own && share < sharers) {
                const int start = tile.y * share / sharers;
                weights = room + start * 32 + lane;
                first_input = tile.x + 4 * start, groups = tile.y * (share + 1) / sharers - start;
            }
            room += tile.y * 32;
        }
    }

    // The whole block calls it. A leading warp gets its tile's outputs.
    __device__ float times(const float* vector, float* shares) const {
        const float4* inputs = reinterpret_cast<const float4*>(vector + first_input);
        float sum = 0;
#pragma unroll 2
        for (int group = 0; group < groups; ++group) sum = dot(weights[group * 32], inputs[group], sum);
        shares[threadIdx.x] = sum;
        __syncthreads();
        if (leads) {
#pragma unroll 7
            for (int share = 1; share < sharers; ++share) sum += shares[share * tiles * 32 + threadIdx.x];
        }
        return sum;
    }
};

// blockIdx.y picks the spectrum.
extern "C" __global__ void __cluster_dims__(CLUSTER, 1, 1) __launch_bounds__(THREADS_PER_BLOCK) iterate_in_cluster(
    const int4* row_tiles, const float4* row_weights, int rows,
    const int4* column_tiles, const float4* column_weights, int columns,
    const float* __restrict__ counts, const float* __restrict__ offset, const float* __restrict__ gains,
    float* amounts, float* ahead, int* ages, int accelerate, int iterations, const int* spectra
) {
    extern __shared__ float4 memory[];
    __shared__ float shares[2][THREADS_PER_BLOCK], agreements[CLUSTER * BLOCK_WARPS];
    __shared__ unsigned long long barriers[2];
    const int all_rows = tiles_per_block(rows) * CLUSTER * 32, notes = tiles_per_block(columns) * CLUSTER;
    float* const residuals = reinterpret_cast<float*>(memory);
    float* const tried = residuals + all_rows;
    float4* room = reinterpret_cast<float4*>(tried + notes * 32);
    const Part folding({row_tiles, row_weights, rows}, room), projecting({column_tiles, column_weights, columns}, room);
    const Inbox folded{shared_address(barriers), 4u * all_rows};
    const Inbox projected{shared_address(barriers + 1), 4u * notes * (32 + accelerate)};

    const size_t spectrum = spectra[blockIdx.y];
    const size_t row = spectrum * rows + folding.output, column = spectrum * columns + projecting.output;
    const float seen = folding.is_real ? counts[row] : 0, known = folding.is_real ? offset[row] : 0;
    const float gain = projecting.is_real ? gains[column] : 0;
    Update state = {projecting.is_real ? amounts[column] : 0, projecting.is_real ? ahead[column] : 0, 0};
    int age = ages[spectrum];
    for (int at = threadIdx.x; at < columns; at += THREADS_PER_BLOCK) tried[at] = ahead[spectrum * columns + at];
    if (threadIdx.x == 0) folded.open(), projected.open();
    __syncthreads();
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");

    for (int round = 0; round < iterations; ++round) {
        const float model = folding.times(tried, shares[0]);
        if (folding.leads) folded.deliver(residuals + folding.output, residual_of(seen, model + known));
        folded.await(round);

        const float correction = projecting.times(residuals, shares[1]);
        if (projecting.leads) {
            state = updated(state.amount, state.ahead, correction, gain, age, accelerate);
            projected.deliver(tried + projecting.output, state.ahead);
            if (accelerate) {
                const float agreement = warp_total(projecting.is_real ? state.agreement : 0);
                if (threadIdx.x % 32 == 0) projected.deliver(agreements + projecting.output / 32, agreement);
            }
        }
        projected.await(round);
        if (accelerate && projecting.leads) {
            float agreement = 0;
            for (int note = threadIdx.x % 32; note < notes; note += 32) agreement += agreements[note];
            age = warp_total(agreement) >= 0 ? age + 1 : 0;
        }
    }

    if (projecting.leads && projecting.is_real) amounts[column] = state.amount, ahead[column] = state.ahead;
    if (blockIdx.x == 0 && threadIdx.x == 0) ages[spectrum] = age;
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

#endif
