// Orthogonal matching pursuit of one signal, as in cpu/omp_single.py. The atoms come in fours.
// One cooperative launch does many steps. Every block takes each decision itself, from the same numbers.

constexpr int WARPS = 32;
constexpr double NOISE = 8 * (sizeof(REAL) == 4 ? 0x1p-23 : 0x1p-52), LEAST_PIVOT = 1e-14;
constexpr float SUM_ERROR = 2e-5f;

// A warp for each atom. A code is 128 more than its value in steps. A row is whole runs of 128 words, in which
// each lane's four words lie together, so that it loads them at once.
extern "C" __global__ void quantise(
    const REAL* __restrict__ atoms, int n, int m, int words, unsigned* codes, float* steps, float* slack) {
    const size_t index = (size_t(blockIdx.x) * blockDim.x + threadIdx.x) / 32;
    if (index >= n) return;
    const int lane = threadIdx.x % 32;
    const REAL* atom = atoms + index * m;
    float highest = 1e-6f, errors = 0;
#pragma unroll 8
    for (int at = lane; at < m; at += 32) highest = fmaxf(highest, fabsf(float(atom[at])));
    warp_best(highest, 0);
    const float step = highest / 127, inverse = 1 / step;
    for (int word = lane; word < words; word += 32) {
        unsigned packed = 0;
        for (int part = 0; part < 4; ++part) {
            const float value = 4 * word + part < m ? float(atom[4 * word + part]) : 0, code = rintf(value * inverse);
            packed |= unsigned(int(code) + 128) << 8 * part;
            errors += (value - code * step) * (value - code * step);
        }
        codes[index * words + word / 128 * 128 + lane * 4 + word / 32 % 4] = packed;
    }
    errors = warp_total(errors);
    if (!lane) steps[index] = step, slack[index] = sqrtf(errors) + SUM_ERROR;
}

// Set into the last byte of 2^23, a code is a float without a conversion, which would be the bottleneck.
__device__ inline float coded_dot(unsigned word, float4 other, float sum) {
    const auto value = [&](int part) { return __uint_as_float(__byte_perm(word, 0x4B000000, 0x7440 + part)) - 8388736.f; };
    return fmaf(value(3), other.w, fmaf(value(2), other.z, fmaf(value(1), other.y, fmaf(value(0), other.x, sum))));
}

struct Grid {
    unsigned* arrivals;  // Zero at the launch.
    unsigned expected;
    double (*tile)[33];
    int lane, warp;

    // Neighbouring tasks go to different blocks.
    __device__ int first_task() const { return warp * gridDim.x + blockIdx.x; }
    __device__ int tasks() const { return WARPS * gridDim.x; }

    __device__ void wait() {
        expected += gridDim.x;
        __syncthreads();
        if (!threadIdx.x) {
            __threadfence();
            atomicAdd(arrivals, 1);
            for (int tries = 0; *(volatile unsigned*)arrivals < expected; ++tries)
                if (tries > 1 << 27) __trap();  // An error is better than a card that hangs.
            __threadfence();
        }
        __syncthreads();
    }

    // Every warp gets the same sum, in the same order.
    template <typename Term>
    __device__ double sum(int count, Term term) const {
        double total = 0;
#pragma unroll 8
        for (int at = lane; at < count; at += 32) total += term(at);
        return warp_total(total);
    }

    // Warp w's lanes each give a part for one of 32 outputs. Returns output w's total.
    __device__ double across_warps(double part) const {
        __syncthreads();
        tile[warp][lane] = part;
        __syncthreads();
        return warp_total(tile[lane][warp]);
    }

    __device__ double block_total(double part) const { return across_warps(warp_total(part)); }
};

// `x` is two vectors, so that a step can be taken back. `state` is the count, and whether it has ended.
// `notes` is four numbers for each block. `arrivals` is followed by the bits of the best assured score.
extern "C" __global__ void __launch_bounds__(32 * WARPS, 1) pursue(
    const REAL* __restrict__ atoms, const unsigned* __restrict__ codes, const float* __restrict__ steps,
    const float* __restrict__ slack, int n, int m, int words, const REAL* __restrict__ signal,
    const REAL* __restrict__ tolerance, int limit, int stop, REAL* weighting, float* upper, double* residual,
    float* rough_residual, double* factor, double* x, double* vectors, double* notes, unsigned* arrivals,
    int* state, int* support, REAL* values, REAL* residuals, int* counts) {
    __shared__ double tile[32][33];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, blocks = gridDim.x;
    Grid grid = {arrivals, 0, tile, lane, warp};
    unsigned* assured = arrivals + 1;
    double *g = vectors, *h = g + limit + 1, *w = h + limit + 1, *v = w + limit + 1;
    double *scores = notes, *correlations = notes + blocks, *winners = notes + 2 * blocks, *parts = notes + 3 * blocks;
    int count = state[0];
    if (state[1]) return;
    const auto coefficients = [&](int of_count) { return x + of_count % 2 * limit; };
    const auto row_of = [&](int at) { return factor + size_t(at) * (at + 1) / 2; };

    const auto find_residual = [&](const double* amounts, int terms) {
        double squares = 0;
        for (int first = 32 * blockIdx.x; first < m; first += 32 * blocks) {
            double part = 0;
#pragma unroll 4
            for (int term = warp; term < terms && first + lane < m; term += WARPS)
                part += amounts[term] * atoms[size_t(support[term]) * m + first + lane];
            const double fitted = grid.across_warps(part);
            if (!lane && first + warp < m) {
                const double value = signal[first + warp] - fitted;
                residual[first + warp] = value, rough_residual[first + warp] = float(value);
                squares += value * value;
            }
        }
        squares = grid.block_total(squares);
        if (!threadIdx.x) parts[blockIdx.x] = squares;
        if (!threadIdx.x && !blockIdx.x) *assured = 0;
        grid.wait();
        return sqrt(grid.sum(blocks, [&](int at) { return parts[at]; }));
    };

    // Refine the coefficients into the other vector and, unless `best` is -1, add that atom.
    const auto refit = [&](int best, double correlation) {
        const REAL* fresh = atoms + size_t(max(best, 0)) * m;
        for (int term = blockIdx.x; term <= count; term += blocks) {
            const REAL* atom = term < count ? atoms + size_t(support[term]) * m : fresh;
            double overlap = 0, missed = 0;
#pragma unroll 4
            for (int at = threadIdx.x; at < m; at += 32 * WARPS)
                overlap += double(atom[at]) * fresh[at], missed += atom[at] * residual[at];
            overlap = grid.block_total(overlap), missed = grid.block_total(missed);
            if (!threadIdx.x) g[term] = overlap, h[term] = missed;
        }
        grid.wait();
        for (int task = grid.first_task(); task < 2 * count; task += grid.tasks()) {
            const double *row = row_of(task / 2), *vector = task % 2 ? h : g;
            const double product = grid.sum(task / 2 + 1, [&](int at) { return row[at] * vector[at]; });
            if (!lane) (task % 2 ? v : w)[task / 2] = product;
        }
        grid.wait();
        const double pivot = g[count] - grid.sum(count, [&](int at) { return w[at] * w[at]; });
        if (best >= 0 && pivot <= LEAST_PIVOT) return false;
        const double scale = best < 0 ? 0 : 1 / sqrt(pivot);
        const double step = (correlation - grid.sum(count, [&](int at) { return w[at] * v[at]; })) * scale;
        for (int first = 32 * blockIdx.x; first < count; first += 32 * blocks) {
            double along = 0, correction = 0;
#pragma unroll 4
            for (int term = first + warp; term < count; term += WARPS) {
                const double entry = first + lane <= term ? row_of(term)[first + lane] : 0;
                along += entry * w[term], correction += entry * v[term];
            }
            along = -scale * grid.across_warps(along), correction = grid.across_warps(correction);
            if (!lane && first + warp < count) {
                if (best >= 0) row_of(count)[first + warp] = along;
                coefficients(count + 1)[first + warp] = coefficients(count)[first + warp] + correction + step * along;
            }
        }
        if (best >= 0 && !threadIdx.x && !blockIdx.x) {
            row_of(count)[count] = scale, coefficients(count + 1)[count] = step * scale;
            support[count] = best, weighting[best] = 0;
        }
        grid.wait();
        return true;
    };

    double left = find_residual(coefficients(count), count);
    while (true) {
        if (!threadIdx.x && !blockIdx.x) residuals[count] = REAL(left);
        const double* amounts = coefficients(count);
        const double noise = NOISE * (1 + sqrt(grid.sum(count, [&](int at) { return amounts[at] * amounts[at]; })));
        if (count == limit || left <= fmax(double(*tolerance), noise)) break;
        if (count == stop) {
            if (!threadIdx.x && !blockIdx.x) state[0] = count;
            return;
        }

        // Each atom's score lies between two bounds. The highest lower one is assured.
        float lower = 0;
        for (int four = grid.first_task(); four < n / 4; four += grid.tasks()) {
            const uint4* run = (const uint4*)codes + size_t(four) * words + lane;
            const float4* others = (const float4*)rough_residual + lane;
            float sums[4] = {};
            for (int word = 0; word < words; word += 128) {
                uint4 loaded[4];
#pragma unroll
                for (int part = 0; part < 4; ++part) loaded[part] = __ldcg(run + (part * words + word) / 4);
                const float4 a = others[word], b = others[word + 32], c = others[word + 64], d = others[word + 96];
#pragma unroll
                for (int part = 0; part < 4; ++part) {
                    const uint4 own = loaded[part];
                    sums[part] = coded_dot(own.w, d, coded_dot(own.z, c, coded_dot(own.y, b, coded_dot(own.x, a, sums[part]))));
                }
            }
#pragma unroll
            for (int part = 0; part < 4; ++part) {
                const int atom = 4 * four + part;
                const float rough = fabsf(warp_total(sums[part])) * steps[atom] / float(left), weight = weighting[atom];
                if (!lane) upper[atom] = weight > 0 ? (rough + slack[atom]) * weight : -1;
                lower = fmaxf(lower, (rough - slack[atom]) * weight);
            }
        }
        __syncthreads();
        if (!lane) tile[0][warp] = lower;
        __syncthreads();
        lower = float(tile[0][lane]);
        warp_best(lower, 0);
        if (!threadIdx.x) atomicMax(assured, __float_as_uint(lower));
        grid.wait();

        double score = 0, correlation = 0;
        int best = -1;
        for (int first = blockIdx.x; first < n; first += 32 * blocks) {
            const size_t own = first + size_t(lane) * blocks;
            unsigned rivals = __ballot_sync(ALL_LANES, own < n && upper[own] >= __uint_as_float(*assured));
            for (; rivals; rivals &= rivals - 1) {
                const int atom = first + (__ffs(rivals) - 1) * blocks;
                double exact = 0;
#pragma unroll 4
                for (int at = threadIdx.x; at < m; at += 32 * WARPS) exact += atoms[size_t(atom) * m + at] * residual[at];
                exact = grid.block_total(exact);
                if (fabs(exact) * weighting[atom] > score) score = fabs(exact) * weighting[atom], correlation = exact, best = atom;
            }
        }
        if (!threadIdx.x) scores[blockIdx.x] = score, correlations[blockIdx.x] = correlation, winners[blockIdx.x] = best;
        grid.wait();
        score = 0, correlation = 0, best = -1;
        for (int block = lane; block < blocks; block += 32)
            if (scores[block] > score || (scores[block] == score && winners[block] < best))
                score = scores[block], correlation = correlations[block], best = int(winners[block]);
        const int own = best;
        best = warp_best(score, best);
        correlation = __shfl_sync(ALL_LANES, correlation, __ffs(__ballot_sync(ALL_LANES, own == best)) - 1);

        if (best < 0 || fabs(correlation) <= noise || !refit(best, correlation)) break;
        const double now = find_residual(coefficients(count + 1), count + 1);
        if (!(now < left * (1 + 1e-9))) break;  // The atom is too near the others' span to be of use.
        ++count, left = now;
    }
    grid.wait();
    find_residual(coefficients(count), count);
    refit(-1, 0);
    left = find_residual(coefficients(count + 1), count);
    if (blockIdx.x) return;
    for (int at = threadIdx.x; at <= limit; at += blockDim.x) {
        if (at >= count) residuals[at] = REAL(left);
        if (at < limit) values[at] = at < count ? REAL(coefficients(count + 1)[at]) : 0;
        if (at >= count && at < limit) support[at] = -1;
    }
    if (!threadIdx.x) *counts = state[0] = count, state[1] = 1;
}
