// Orthogonal matching pursuit with a warp for each signal, as in cpu/omp_batch.py.
// The launcher defines GRAM, MASKED and IN_SHARED. The atoms come in fours.

constexpr REAL EPSILON = sizeof(REAL) == 4 ? 0x1p-23 : 0x1p-52;
constexpr REAL NOISE = 8 * EPSILON;  // Of a residual or a correlation, for each unit of the coefficients' length.
constexpr REAL PIVOT_NOISE = 4 * EPSILON;
constexpr REAL DOUBT = 64 * EPSILON;  // Of a squared residual that was found by subtraction.
constexpr REAL FAINTEST = 1e-12;      // An atom with less of its energy in the known samples is not used.
constexpr REAL ILL_CONDITIONED = 100;
constexpr int MOST_REJECTIONS = 8;

// Most loops here make one or two turns, and would spend longer in working out how to unroll.
#define SHORT _Pragma("unroll 1")

struct alignas(16) Four { REAL at[4]; };

struct Pursuit {
    const REAL* atoms;
    const REAL* signal;
    int m, known_count, lane;
    REAL *factor, *x, *gains, *g, *w, *residual;
    int *chosen, *known;
    unsigned* barred;

    __device__ int sample(int at) const { return MASKED ? known[at] : at; }
    __device__ const REAL* atom(int at) const { return atoms + size_t(chosen[at]) * m; }
    __device__ REAL* row(int at) const { return factor + (IN_SHARED ? unsigned(at * (at + 1)) : size_t(at) * (at + 1)) / 2; }

    __device__ REAL find_residual(int count) {
        REAL squares = 0;
        __syncwarp();
        SHORT for (int at = lane; at < known_count; at += 32) {
            const int place = sample(at);
            REAL value = signal[place];
#pragma unroll 4
            for (int term = 0; term < count; ++term) value -= x[term] * gains[term] * atom(term)[place];
            residual[at] = value;
            squares += value * value;
        }
        __syncwarp();
        return sqrt(warp_total(squares));
    }

    // g = the chosen atoms' products with a vector over the known samples.
    template <typename Vector>
    __device__ void project(int count, Vector vector) {
        for (int term = 0; term < count; ++term) {
            REAL sum = 0;
            SHORT for (int at = lane; at < known_count; at += 32) sum += atom(term)[sample(at)] * vector(at);
            sum = warp_total(sum);
            if (!lane) g[term] = sum * gains[term];
        }
    }

    // w = F g. Returns its squared length.
    __device__ REAL times_factor(int count) {
        REAL squares = 0;
        __syncwarp();
        SHORT for (int at = lane; at < count; at += 32) {
            REAL sum = 0;
            const REAL* own = row(at);
#pragma unroll 2
            for (int term = 0; term <= at; ++term) sum += own[term] * g[term];
            w[at] = sum;
            squares += sum * sum;
        }
        __syncwarp();
        return warp_total(squares);
    }

    __device__ REAL transpose_times_w(int at, int count) const {
        REAL sum = 0;
        const REAL* entry = row(at) + at;
#pragma unroll 2
        for (int term = at; term < count; entry += ++term) sum += *entry * w[term];
        return sum;
    }
};

struct Choice {
    REAL score, correlation, gain;
    int atom;
};

__device__ inline Choice choose(
    const Pursuit& it, const Four* __restrict__ rows, const Four* __restrict__ start,
    const Four* __restrict__ weights, int fours, int count) {
    Choice best = {0, 0, 0, -1};
    const int terms = GRAM ? count : it.known_count;
    // A lane takes two fours at a time, which share each term's look-ups. At the end they may be the same.
    SHORT for (int first = it.lane; first < fours; first += 64) {
        const int four[2] = {first, first + 32 < fours ? first + 32 : first};
        Four sums[2] = {}, energies[2] = {};
        if (GRAM) sums[0] = start[four[0]], sums[1] = start[four[1]];
#pragma unroll 4
        for (int term = 0; term < terms; ++term) {
            const Four* place = rows + size_t(GRAM ? it.chosen[term] : it.sample(term)) * unsigned(fours);
            const Four row[2] = {place[four[0]], place[four[1]]};
            const REAL amount = GRAM ? -it.x[term] : it.residual[term];
#pragma unroll
            for (int part = 0; part < 8; ++part) {
                const REAL value = row[part / 4].at[part % 4];
                sums[part / 4].at[part % 4] += amount * value;
                if (MASKED) energies[part / 4].at[part % 4] += value * value;
            }
        }
        const Four weighting[2] = {weights[four[0]], weights[four[1]]};
        const unsigned barred[2] = {it.barred[four[0] / 8] >> first % 8 * 4, it.barred[four[1] / 8] >> first % 8 * 4};
#pragma unroll
        for (int part = 0; part < 8; ++part) {
            const REAL energy = energies[part / 4].at[part % 4];
            const REAL gain = !MASKED ? 1 : energy > FAINTEST ? rsqrt(energy) : 0;
            const REAL correlation = sums[part / 4].at[part % 4] * gain;
            const REAL score = fabs(correlation) * weighting[part / 4].at[part % 4];
            if (score > best.score && !(barred[part / 4] >> part % 4 & 1)) {
                best = {score, correlation, gain, 4 * four[part / 4] + part % 4};
            }
        }
    }
    const int winner = warp_best(best.score, best.atom) / 4 % 32;
    return {0, __shfl_sync(ALL_LANES, best.correlation, winner), __shfl_sync(ALL_LANES, best.gain, winner),
            __shfl_sync(ALL_LANES, best.atom, winner)};
}

// `rows` is the Gram matrix, and `starts` the signals' correlations; or else the dictionary, and nothing.
extern "C" __global__ void __launch_bounds__(128, sizeof(REAL) == 4 ? 8 : 4) pursue(
    const REAL* __restrict__ atoms, const Four* __restrict__ rows, const Four* __restrict__ starts,
    const Four* __restrict__ weights, const REAL* __restrict__ signals, const bool* __restrict__ masks,
    const REAL* __restrict__ tolerances, int n, int m, int batch, int limit, char* scratch, long long state_bytes,
    int* support, REAL* values, REAL* residuals, int* counts) {
    extern __shared__ double shared_state[];
    const int warps = blockDim.x / 32, lane = threadIdx.x % 32, warp = blockIdx.x * warps + threadIdx.x / 32;
    char* state = IN_SHARED ? (char*)shared_state + threadIdx.x / 32 * state_bytes : scratch + warp * state_bytes;
    Pursuit it = {atoms, nullptr, m, m, lane, (REAL*)state};
    it.x = it.row(limit), it.gains = it.x + limit, it.g = it.gains + limit, it.w = it.g + limit;
    it.residual = it.w + limit, it.chosen = (int*)(it.residual + m), it.known = it.chosen + limit;
    it.barred = (unsigned*)(it.known + MASKED * m);

    for (size_t index = warp; index < batch; index += gridDim.x * warps) {
        __syncwarp();
        it.signal = signals + index * m;
        SHORT for (int at = lane; at < (n + 31) / 32; at += 32) it.barred[at] = 0;
        if (MASKED) {
            it.known_count = 0;
            for (int first = 0; first < m; first += 32) {
                const bool known = first + lane < m && masks[index * m + first + lane];
                const unsigned all = __ballot_sync(ALL_LANES, known);
                if (known) it.known[it.known_count + __popc(all & ((1u << lane) - 1))] = first + lane;
                it.known_count += __popc(all);
            }
        }
        REAL* history = residuals + index * (limit + 1);
        const REAL tolerance = tolerances[index];
        REAL left = it.find_residual(0), noise = NOISE, growth = 0;
        int count = 0, rejections = 0;
        while (count < min(limit, it.known_count) && left > fmax(tolerance, noise) && rejections < MOST_REJECTIONS) {
            if (!lane) history[count] = left;
            const Choice best = choose(it, rows, starts + index * (n / 4), weights, n / 4, count);
            if (best.atom < 0 || fabs(best.correlation) <= noise) break;
            __syncwarp();
            if (!lane) {
                it.barred[best.atom / 32] |= 1u << best.atom % 32;
                it.chosen[count] = best.atom, it.gains[count] = best.gain;
            }
            if (GRAM) {
                const REAL* products = (const REAL*)rows + size_t(best.atom) * n;
                SHORT for (int at = lane; at < count; at += 32) it.g[at] = products[it.chosen[at]];
            } else {
                const REAL* atom = atoms + size_t(best.atom) * m;
                it.project(count, [&](int at) { return atom[it.sample(at)] * best.gain; });
            }
            const REAL pivot = 1 - it.times_factor(count);
            REAL* row = it.row(count);
            REAL spread = 0, size = 0;
            SHORT for (int at = lane; at <= count; at += 32) {
                row[at] = at < count ? -it.transpose_times_w(at, count) : 1;
                spread += row[at] * row[at];
            }
            spread = warp_total(spread);
            if (pivot <= PIVOT_NOISE * spread) {
                ++rejections;
                continue;
            }
            const REAL scale = rsqrt(pivot), step = best.correlation * scale;
            SHORT for (int at = lane; at <= count; at += 32) {
                row[at] *= scale;
                it.x[at] = (at < count ? it.x[at] : 0) + step * row[at];
                size += it.x[at] * it.x[at];
            }
            __syncwarp();
            ++count, growth = fmax(growth, spread * scale * scale), noise = NOISE * (1 + sqrt(warp_total(size)));
            const REAL squared = left * left - step * step;
            left = GRAM && squared > tolerance * tolerance + DOUBT ? sqrt(squared) : it.find_residual(count);
        }
        for (int pass = growth > ILL_CONDITIONED ? 3 : 1; pass; --pass) {
            left = it.find_residual(count);
            it.project(count, [&](int at) { return it.residual[at]; });
            it.times_factor(count);
            SHORT for (int at = lane; at < count; at += 32) it.x[at] += it.transpose_times_w(at, count);
        }
        __syncwarp();
        SHORT for (int at = lane; at < limit; at += 32) {
            support[index * limit + at] = at < count ? it.chosen[at] : -1;
            values[index * limit + at] = at < count ? it.x[at] * it.gains[at] : 0;
        }
        SHORT for (int at = count + lane; at <= limit; at += 32) history[at] = left;
        if (!lane) counts[index] = count;
    }
}
