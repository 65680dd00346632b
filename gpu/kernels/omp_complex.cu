// Orthogonal matching pursuit of complex signals, with a warp for each, as in cpu/omp_complex.py.
// omp_batch.cu explains the constants.

constexpr REAL EPSILON = sizeof(REAL) == 4 ? 0x1p-23 : 0x1p-52;
constexpr REAL NOISE = 8 * EPSILON, PIVOT_NOISE = 4 * EPSILON, ILL_CONDITIONED = 100;
constexpr int MOST_REJECTIONS = 8;

struct alignas(2 * sizeof(REAL)) Complex {
    REAL re, im;
    __device__ Complex operator+(Complex b) const { return {re + b.re, im + b.im}; }
    __device__ Complex operator-(Complex b) const { return {re - b.re, im - b.im}; }
    __device__ Complex operator*(Complex b) const { return {re * b.re - im * b.im, re * b.im + im * b.re}; }
    __device__ Complex operator*(REAL b) const { return {re * b, im * b}; }
    __device__ Complex conjugate() const { return {re, -im}; }
    __device__ REAL squared() const { return re * re + im * im; }
};

#define EACH(index, count) for (int index = threadIdx.x % 32; index < (count); index += 32)

struct Pursuit {
    const Complex *atoms, *signal;
    int m, limit, count;
    Complex *factor, *x, *g, *w, *residual;
    int* chosen;
    bool* barred;

    __device__ const Complex* atom(int at) const { return atoms + size_t(chosen[at]) * m; }
    __device__ Complex* row(int at) const { return factor + size_t(at) * limit; }

    __device__ REAL find_residual() {
        REAL squares = 0;
        __syncwarp();
        EACH(at, m) {
            Complex value = signal[at];
            for (int term = 0; term < count; ++term) value = value - x[term] * atom(term)[at];
            residual[at] = value;
            squares += value.squared();
        }
        __syncwarp();
        return sqrt(warp_total(squares));
    }

    // w = the products with the basis, from those with the chosen atoms in g. Returns its squared length.
    __device__ REAL times_factor() {
        REAL squares = 0;
        __syncwarp();
        EACH(at, count) {
            Complex sum = {};
            for (int term = 0; term <= at; ++term) sum = sum + row(at)[term].conjugate() * g[term];
            w[at] = sum;
            squares += sum.squared();
        }
        __syncwarp();
        return warp_total(squares);
    }

    __device__ Complex transpose_times_w(int at) const {
        Complex sum = {};
        for (int term = at; term < count; ++term) sum = sum + row(term)[at] * w[term];
        return sum;
    }

    __device__ void refine() {
        for (int term = 0; term < count; ++term) {
            Complex sum = {};
            EACH(at, m) sum = sum + atom(term)[at].conjugate() * residual[at];
            sum = {warp_total(sum.re), warp_total(sum.im)};
            if (threadIdx.x % 32 == 0) g[term] = sum;
        }
        times_factor();
        EACH(at, count) x[at] = x[at] + transpose_times_w(at);
    }
};

extern "C" __global__ void __launch_bounds__(128) pursue(
    const Complex* __restrict__ atoms, const Complex* __restrict__ gram, const Complex* __restrict__ starts,
    const REAL* __restrict__ weights, const Complex* __restrict__ signals, const REAL* __restrict__ tolerances,
    int n, int m, int batch, int limit, char* scratch, long long state_bytes, int* support, Complex* values,
    REAL* residuals, int* counts) {
    const int warps = blockDim.x / 32, lane = threadIdx.x % 32, warp = blockIdx.x * warps + threadIdx.x / 32;
    Pursuit it = {atoms, nullptr, m, limit, 0, (Complex*)(scratch + warp * state_bytes)};
    it.x = it.row(limit), it.g = it.x + limit, it.w = it.g + limit, it.residual = it.w + limit;
    it.chosen = (int*)(it.residual + m), it.barred = (bool*)(it.chosen + limit);

    for (size_t index = warp; index < batch; index += gridDim.x * warps) {
        it.signal = signals + index * m, it.count = 0;
        EACH(atom, n) it.barred[atom] = false;
        REAL* history = residuals + index * (limit + 1);
        REAL left = it.find_residual(), noise = NOISE, growth = 0;
        for (int rejections = 0; it.count < limit && left > fmax(tolerances[index], noise) && rejections < MOST_REJECTIONS;) {
            const int count = it.count;
            if (!lane) history[count] = left;
            REAL highest = 0;
            Complex correlation = {};
            int best = -1;
            EACH(atom, n) {
                Complex sum = starts[index * n + atom];
#pragma unroll 4
                for (int term = 0; term < count; ++term) sum = sum - it.x[term] * gram[size_t(it.chosen[term]) * n + atom];
                const REAL score = sum.squared() * weights[atom] * weights[atom];
                if (score > highest && !it.barred[atom]) highest = score, correlation = sum, best = atom;
            }
            best = warp_best(highest, best);
            if (best < 0) break;
            correlation = {__shfl_sync(ALL_LANES, correlation.re, best % 32), __shfl_sync(ALL_LANES, correlation.im, best % 32)};
            if (sqrt(correlation.squared()) <= noise) break;
            if (lane == best % 32) it.barred[best] = true, it.chosen[count] = best;
            EACH(at, count) it.g[at] = gram[size_t(best) * n + it.chosen[at]];
            const REAL pivot = 1 - it.times_factor();
            Complex* row = it.row(count);
            REAL spread = 0, size = 0;
            EACH(at, count + 1) {
                row[at] = at < count ? it.transpose_times_w(at) * REAL(-1) : Complex{1, 0};
                spread += row[at].squared();
            }
            spread = warp_total(spread);
            if (pivot <= PIVOT_NOISE * spread) {
                ++rejections;
                continue;
            }
            const REAL scale = rsqrt(pivot);
            EACH(at, count + 1) {
                row[at] = row[at] * scale;
                it.x[at] = (at < count ? it.x[at] : Complex{}) + correlation * scale * row[at];
                size += it.x[at].squared();
            }
            ++it.count, growth = fmax(growth, spread / pivot), noise = NOISE * (1 + sqrt(warp_total(size)));
            left = it.find_residual();
        }
        for (int pass = growth > ILL_CONDITIONED ? 3 : 1; pass; --pass) {
            it.refine();
            left = it.find_residual();
        }
        EACH(at, limit) {
            support[index * limit + at] = at < it.count ? it.chosen[at] : -1;
            values[index * limit + at] = at < it.count ? it.x[at] : Complex{};
        }
        for (int at = it.count + lane; at <= limit; at += 32) history[at] = left;
        if (!lane) counts[index] = it.count;
    }
}
