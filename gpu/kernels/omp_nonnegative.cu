// Sparse fits without negative coefficients, with a block for each signal, as in cpu/omp_nonnegative.py.
// The launcher defines MASKED. Every thread takes each decision itself, from the same numbers.
// A function that writes shared arrays ends with a barrier, and begins with one if they may still be read.

constexpr double EXACT = 2e-16;  // A residual that nothing can lower.
constexpr double ROUNDING = (sizeof(REAL) == 4 ? 0x1p-23 : 0x1p-52) + 8 * EXACT;  // What the inputs' type leaves.
constexpr double FAINTEST = 1e-12;           // An atom with less of its energy in the known samples is not used.
constexpr double LEAST_CORRELATION = 1e-14;  // For each unit of the residual's length.
constexpr double LEAST_NEW = 1e-13;          // Of an atom's length, outside the others' span.
constexpr double LEAST_GAIN = 1e-9;          // Of the residual's length, by an exchange.
constexpr double CHEAP = 10;                 // After a drop that loses a smaller χ², no exchange is tried.
constexpr double ENDLESS = 1e300;

#define EACH(index, count) for (int index = threadIdx.x; index < (count); index += blockDim.x)
#define EACH_BY_WARP(index, count) for (int index = threadIdx.x / 32; index < (count); index += blockDim.x / 32)

__device__ inline double block_total(double value) {
    __shared__ double parts[32];
    value = warp_total(value);
    __syncthreads();
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = value;
    __syncthreads();
    return warp_total(threadIdx.x % 32 < blockDim.x / 32 ? parts[threadIdx.x % 32] : 0);
}

// The lowest index that has the highest score, or -1 if no score is above zero.
__device__ inline int block_best(double score, int index) {
    __shared__ double scores[32];
    __shared__ int indices[32];
    const int lane = threadIdx.x % 32;
    index = warp_best(score, index);
    __syncthreads();
    if (!lane) scores[threadIdx.x / 32] = score, indices[threadIdx.x / 32] = index;
    __syncthreads();
    score = lane < blockDim.x / 32 ? scores[lane] : 0;
    index = warp_best(score, lane < blockDim.x / 32 ? indices[lane] : -1);
    return score > 0 ? index : -1;
}

template <typename Value>
__device__ inline double warp_dot(const Value* one, const double* other, int length) {
    double sum = 0;
#pragma unroll 4
    for (int at = threadIdx.x % 32; at < length; at += 32) sum += one[at] * other[at];
    return warp_total(sum);
}

__device__ inline double evidence_of(double worse, double better, int freedom) {
    return 2 * freedom * log(fmax(worse, 1e-17) / fmax(better, 1e-17));
}

struct Fit {
    const REAL *atoms, *signal;
    const bool* mask;
    int n, m, rows, count;
    double left;
    double *basis, *weights, *energies, *correlations, *residual, *x, *trial, *amounts;
    int *chosen, *saved;

    __device__ const REAL* atom(int index) const { return atoms + size_t(index) * m; }
    __device__ double* row(int at) const { return basis + size_t(at) * (m + n + 1); }
    __device__ double factor(int at, int column) const { return row(at)[m + chosen[column]]; }
    __device__ double fitted(int at) const { return row(at)[m + n]; }

    __device__ __noinline__ double orthogonalise(double* vector) {
        for (int pass = 0; pass < 2; ++pass) {
            __syncthreads();
            EACH_BY_WARP(at, count) {
                const double amount = warp_dot(row(at), vector, m);
                if (threadIdx.x % 32 == 0) amounts[at] = amount;
            }
            __syncthreads();
            EACH(at, m) {
                double value = vector[at];
                for (int term = 0; term < count; ++term) value -= amounts[term] * row(term)[at];
                vector[at] = value;
            }
        }
        double squares = 0;
        EACH(at, m) squares += vector[at] * vector[at];
        return sqrt(block_total(squares));
    }

    __device__ void find_residual() {
        __syncthreads();
        EACH(at, m) residual[at] = signal[at];
        left = orthogonalise(residual);
    }

    __device__ __noinline__ void multiply(const double* vector, double* products) {
        __syncthreads();
        EACH_BY_WARP(index, n) {
            const double product = warp_dot(atom(index), vector, m);
            if (threadIdx.x % 32 == 0) products[index] = product;
        }
        __syncthreads();
    }

    // The chosen atoms are marked by a correlation that is endlessly negative.
    __device__ void correlate() {
        multiply(residual, correlations);
        EACH(at, count) correlations[chosen[at]] = -ENDLESS;
        __syncthreads();
    }

    __device__ __noinline__ bool append(int index) {
        double* fresh = row(count);
        __syncthreads();
        EACH(at, m) fresh[at] = !MASKED || mask[at] ? atom(index)[at] : 0;
        const double length = orthogonalise(fresh);
        if (length <= LEAST_NEW * sqrt(energies[index])) return false;
        double product = 0;
        EACH(at, m) fresh[at] /= length, product += fresh[at] * signal[at];
        product = block_total(product);
        multiply(fresh, fresh + m);
        if (!threadIdx.x) fresh[m + index] = length, fresh[m + n] = product, chosen[count] = index, x[count] = 0;
        __syncthreads();
        ++count;
        return true;
    }

    __device__ __noinline__ void remove(int place) {
        --count;
        for (int at = place; at < count; ++at) {
            double *upper = row(at), *lower = row(at + 1);
            const double a = factor(at, at + 1), b = factor(at + 1, at + 1), length = sqrt(a * a + b * b);
            const double cosine = a / length, sine = b / length;
            __syncthreads();
            if (!threadIdx.x) chosen[at] = chosen[at + 1], x[at] = x[at + 1];
            EACH(column, m + n + 1) {
                const double above = upper[column], below = lower[column];
                upper[column] = cosine * above + sine * below, lower[column] = cosine * below - sine * above;
            }
            __syncthreads();
        }
    }

    __device__ __noinline__ void settle() {
        while (true) {
            __syncthreads();
            for (int at = count - 1; at >= 0 && threadIdx.x < 32; --at) {
                double sum = 0;
                for (int column = at + 1 + threadIdx.x; column < count; column += 32) sum += factor(at, column) * trial[column];
                sum = warp_total(sum);
                if (!threadIdx.x) trial[at] = (fitted(at) - sum) / factor(at, at);
                __syncwarp();
            }
            __syncthreads();
            int first = -1;
            double share = 2;
            for (int at = count - 1; at >= 0; --at) {
                if (trial[at] > 0) continue;
                const double reach = x[at] > 0 ? x[at] / (x[at] - trial[at]) : 0;
                if (reach < share) share = reach, first = at;
            }
            __syncthreads();
            EACH(at, count) x[at] = first < 0 ? trial[at] : x[at] + share * (trial[at] - x[at]);
            __syncthreads();
            if (first < 0) return;
            remove(first);
        }
    }

    // One warp puts a row of the factor's inverse in `entries`, from `place` on. Returns its squared length.
    __device__ double inverse_row(int place, double* entries) const {
        double squares = 0;
        for (int column = place; column < count; ++column) {
            double sum = 0;
            for (int at = place + threadIdx.x % 32; at < column; at += 32) sum += entries[at] * factor(at, column);
            const double value = ((column == place) - warp_total(sum)) / factor(column, column);
            if (threadIdx.x % 32 == 0) entries[column] = value;
            __syncwarp();
            squares += value * value;
        }
        return squares;
    }

    __device__ __noinline__ int least_useful() {
        double highest = 0;
        int least = -1;
        __syncthreads();
        EACH_BY_WARP(place, count) {
            const double score = inverse_row(place, trial + threadIdx.x / 32 * rows) / (x[place] * x[place]);
            if (score > highest) highest = score, least = place;
        }
        return max(block_best(highest, least), 0);
    }

    __device__ __noinline__ int best_rival(int place) {
        __syncthreads();
        const double squares = threadIdx.x < 32 ? inverse_row(place, trial) : 0;
        const double scale = 1 / sqrt(block_total(threadIdx.x ? 0 : squares)), lost = x[place] * scale;
        const double needed = lost * lost + 2 * LEAST_GAIN * left * left;
        double highest = 0;
        int best = -1;
        EACH(index, n) {
            double along = 0, outside = energies[index];
            for (int at = 0; at < count; ++at) {
                const double product = row(at)[m + index];
                outside -= product * product;
                if (at >= place) along += trial[at] * scale * product;
            }
            const double correlation = correlations[index] + lost * along;
            if (correlation <= 0 || weights[index] <= 0) continue;
            const double gain = correlation * correlation / (fmax(outside, LEAST_CORRELATION) + along * along);
            if (gain > fmax(highest, needed)) highest = gain, best = index;
        }
        return block_best(highest, best);
    }

    // One step of Lawson and Hanson. Returns whether the residual fell.
    __device__ __noinline__ bool improve() {
        correlate();
        while (true) {
            double highest = 0;
            int best = -1;
            EACH(index, n) {
                const double correlation = correlations[index], score = correlation * weights[index];
                if (correlation > LEAST_CORRELATION * left && score > highest) highest = score, best = index;
            }
            best = block_best(highest, best);
            if (best < 0) return false;
            if (append(best)) {
                if (fitted(count - 1) > 0) break;
                --count;
            }
            if (!threadIdx.x) correlations[best] = 0;
            __syncthreads();
        }
        const double before = left;
        settle();
        find_residual();
        return left < before;
    }

    __device__ int save(int slot) {
        __syncthreads();
        EACH(at, count) saved[slot * rows + at] = chosen[at];
        __syncthreads();
        return count;
    }

    __device__ static bool holds(const int* indices, int length, int index) {
        bool found = false;
        EACH(at, length) found |= indices[at] == index;
        return __syncthreads_or(found);
    }

    __device__ __noinline__ void restore(int earlier, int slot) {
        const int* wanted = saved + slot * rows;
        for (int place = count - 1; place >= 0; --place)
            if (!holds(wanted, earlier, chosen[place])) remove(place);
        for (int at = 0; at < earlier; ++at)
            if (!holds(chosen, count, wanted[at])) append(wanted[at]);
        settle();
        find_residual();
    }

    __device__ __noinline__ void exchange(int wanted) {
        int place = 0, failures = 0;
        while (true) {
            while (count < wanted && improve()) {}
            correlate();
            int rival = -1;
            for (; rival < 0 && failures < count; ++failures) {
                place = (place + 1) % count;
                rival = best_rival(place);
            }
            if (rival < 0) return;
            const double before = left;
            const int earlier = save(1);
            remove(place);
            append(rival);
            settle();
            find_residual();
            if (left < before * (1 - LEAST_GAIN)) {
                failures = 0;
            } else {
                restore(earlier, 1);
                wanted = min(wanted, count);
                --place;  // The atom came back at the end, and the next one has its place.
            }
        }
    }

    // Returns false if the signal needs more room than `width`.
    __device__ bool pursue(int known, double tolerance, int width, int limit, int spare, int capacity, double noise_gain) {
        if (noise_gain > 0) limit = min(limit, max(2 * known / 3, 1));
        count = 0;
        find_residual();
        if (left <= tolerance) return true;
        int enough = 0;
        double evidence = 0, most_evidence = 0;
        bool reached = false, complete = false;
        while (!complete && count < min(min(capacity, known), 2 * enough + spare)) {
            const double before = left;
            const int earlier = count;
            complete = !improve() || left <= EXACT;
            evidence += evidence_of(before, left, known - earlier) - noise_gain * (count - earlier);
            if (!reached && (evidence > most_evidence || noise_gain == 0))
                most_evidence = evidence, enough = min(count, limit), reached = left <= tolerance;
        }
        if (limit > width && (enough > width || (count == capacity && count < known && !complete))) return false;
        if (noise_gain > 0) limit = enough;
        while (count && (count > limit || noise_gain > 0 || left <= tolerance)) {
            const double before = left;
            const int earlier = save(0);
            remove(least_useful());
            settle();
            find_residual();
            if (left > tolerance && (count < earlier - 1 || evidence_of(left, before, known - count) > CHEAP))
                exchange(earlier - 1);
            const bool is_noise = noise_gain > 0 && evidence_of(left, before, known - count) < noise_gain;
            if (earlier <= limit && left > tolerance && !is_noise) {
                restore(earlier, 0);
                break;
            }
            complete = complete && left <= ROUNDING;
        }
        if (!complete) exchange(count);
        return count <= width;
    }
};

extern "C" __global__ void __launch_bounds__(512) pursue(
    const REAL* atoms, const REAL* weights, const REAL* signals, const bool* masks, const REAL* tolerances, int n,
    int m, int batch, int width, int limit, int spare, int capacity, double noise_gain, double* scratch,
    long long state_size, int* support, REAL* values, REAL* residuals, int* counts) {
    Fit fit = {atoms, nullptr, nullptr, n, m, capacity + 1};
    fit.basis = scratch + blockIdx.x * state_size;
    fit.weights = fit.row(fit.rows), fit.energies = fit.weights + n, fit.correlations = fit.energies + n;
    fit.residual = fit.correlations + n, fit.x = fit.residual + m, fit.amounts = fit.x + fit.rows;
    fit.trial = fit.amounts + fit.rows;  // A row for each warp.
    fit.chosen = (int*)(fit.trial + blockDim.x / 32 * fit.rows), fit.saved = fit.chosen + fit.rows;

    for (size_t index = blockIdx.x; index < batch; index += gridDim.x) {
        fit.signal = signals + index * m, fit.mask = masks + index * m;
        double known = 0;
        EACH(at, m) known += !MASKED || fit.mask[at];
        known = block_total(known);
        EACH_BY_WARP(atom, n) {
            double energy = 0;
            for (int at = threadIdx.x % 32; MASKED && at < m; at += 32)
                if (fit.mask[at]) energy += double(fit.atom(atom)[at]) * fit.atom(atom)[at];
            energy = MASKED ? warp_total(energy) : 1;
            if (threadIdx.x % 32 == 0)
                fit.energies[atom] = energy, fit.weights[atom] = energy > FAINTEST ? weights[atom] / sqrt(energy) : 0;
        }
        const double tolerance = fmax(double(tolerances[index]), ROUNDING);
        const bool fits = fit.pursue(int(known), tolerance, width, limit, spare, capacity, noise_gain);
        __syncthreads();
        if (threadIdx.x) continue;
        REAL* history = residuals + index * (width + 1);
        double squares = fits ? fit.left * fit.left : __longlong_as_double(0x7ff0000000000000);
        counts[index] = fits ? fit.count : width;
        history[width] = REAL(sqrt(squares));
        for (int at = width - 1; at >= 0; --at) {
            const bool used = fits && at < fit.count;
            if (used) squares += fit.fitted(at) * fit.fitted(at);
            support[index * width + at] = used ? fit.chosen[at] : -1;
            values[index * width + at] = used ? REAL(fit.x[at]) : 0;
            history[at] = REAL(sqrt(squares));
        }
    }
}
