// Finding the echoes along lines: the twin of echolume/cpu/echoes.py, which explains the method.
// A warp takes a line. Its threads all make every decision, from their own copies of the small arrays, and
// share the loops over samples, places and columns.

constexpr int DELAYS = 64, MOST_FITTED = 7, UNKNOWNS = 3 * MOST_FITTED, POLISHES = 4, LANES = 32;
constexpr int PULSES = 0, SLOPES = 2;
constexpr double MIN_GAP = 0.2, MISFIT = 1e-3, MOST_CANCELLED = 20, FAR = 1e300;
enum Trial { ADD, SPLIT, KEEP, REMOVE };

struct Effort {
    int neighbours;
    double distance, gap, ridge;
    int steps;
    double tolerance;
};

__device__ Effort careful() { return {MOST_FITTED - 1, 3.0, MIN_GAP, 1e-3, 12, 1e-2}; }
__device__ Effort quick() { return {3, 2.0, 0.5, 2e-3, 3, 0.3}; }
__device__ Effort exact() { return {MOST_FITTED, 3.0, MIN_GAP, 1e-8, 30, 1e-5}; }

struct Echo {
    double position, one, other;
};

// The inner product of two arrays that start at these indices of the line.
__device__ double product(const double* one, int one_start, int one_length, const double* other, int other_start,
                          int other_length) {
    const int end = min(one_start + one_length, other_start + other_length);
    double total = 0;
    for (int at = max(one_start, other_start); at < end; ++at) total += one[at - one_start] * other[at - other_start];
    return total;
}

__device__ void copy_echoes(const Echo* source, Echo* target, int count) {
    for (int index = 0; index < count; ++index) target[index] = source[index];
}

__device__ void keep_apart(Echo* group, int count, double low, double high, double gap) {
    for (int index = 1; index < count; ++index) {
        const double lack = fmax(group[index - 1].position + gap - group[index].position, 0.0);
        group[index - 1].position -= lack / 2;
        group[index].position += lack / 2;
    }
    for (int index = 0; index < count; ++index) {
        group[index].position = fmin(fmax(group[index].position, low), high - (count - 1 - index) * gap);
        low = group[index].position + gap;
    }
}

struct Search {
    double* line;
    const double* table;
    double *first_scores, *scores, *refused, *columns;
    Echo* echoes;
    int length, taps, places, capacity, parts, reach, spacing, pairs;
    double width, energy, min_gain;
    int lane, left_end, right_start;
    int starts[UNKNOWNS];
    double factor[UNKNOWNS][UNKNOWNS], projected[UNKNOWNS], solution[UNKNOWNS];

    __device__ int place_of(double position) const { return min(max(int(position / spacing + 0.5), 0), places - 1); }

    __device__ double score(int place) const {
        const int start = (place * spacing - reach) * parts;
        const double one = product(line, 0, length, table, start, taps);
        const double other = product(line, 0, length, table + taps, start, taps);
        return (one * one + other * other) / energy;
    }

    __device__ double energy_of(const Echo* group, int count) const {
        double total = 0;
        for (int index = 0; index < count; ++index)
            total += group[index].one * group[index].one + group[index].other * group[index].other;
        return total * energy;
    }

    __device__ bool in_speckle(int place) const {
        const int steps = int(width / spacing);
        double level = 0;
        for (int other = max(place - steps, 0); other < min(place + steps + 1, places); ++other)
            level = fmax(level, first_scores[other] / 100);
        const int first = max(min(place - 10 * steps, places - 20 * steps), 0);
        int loud = 0;
        for (int other = first; other < min(first + 20 * steps, places); ++other) loud += first_scores[other] > level;
        return loud > 15 * steps;
    }

    __device__ void store(Echo echo, int index) {
        __syncwarp();
        if (lane == 0) echoes[index] = echo;
        __syncwarp();
    }

    __device__ void move_to(double position) {
        while (left_end > 0 && echoes[left_end - 1].position > position) store(echoes[--left_end], --right_start);
        while (right_start < capacity && echoes[right_start].position <= position)
            store(echoes[right_start++], left_end++);
    }

    __device__ __noinline__ void set_column(int index, double position, int row, double one, double other) {
        const int sample = int(floor(position));
        const int delay = min(int((position - sample) * DELAYS), DELAYS - 1);
        const double share = (position - sample) * DELAYS - delay;
        const double* early = table + (delay * 4 + row) * taps;
        const double* late = early + 4 * taps;
        const int start = (sample - reach) * parts;
        __syncwarp();
        for (int tap = lane; tap < taps; tap += LANES) {
            const double first = one * early[tap] + other * early[taps + tap];
            const double second = one * late[tap] + other * late[taps + tap];
            const bool inside = start + tap >= 0 && start + tap < length;
            columns[index * taps + tap] = inside ? first + share * (second - first) : 0;
        }
        __syncwarp();
        starts[index] = start;
    }

    __device__ __noinline__ double add(const Echo* group, int count, double sign) {
        double gain = 0;
        for (int index = 0; index < count; ++index) {
            set_column(index, group[index].position, PULSES, sign * group[index].one, sign * group[index].other);
            const int start = starts[index];
            for (int at = max(start, 0) + lane; at < min(start + taps, length); at += LANES) {
                const double value = columns[index * taps + at - start];
                gain += value * (2 * line[at] + value);
                line[at] += value;
            }
        }
        __syncwarp();
        for (int step = LANES / 2; step; step /= 2) gain += __shfl_xor_sync(~0u, gain, step);
        return __shfl_sync(~0u, gain, 0);
    }

    __device__ __noinline__ double solve(int first, int count, double ridge) {
        double gain = 0;
        for (int row = first; row < count; ++row) {
            // Each thread takes the row's product with one column, and the next one that with the line.
            const bool with_line = lane > row;
            const double* other = with_line ? line : columns + lane * taps;
            const int start = with_line ? 0 : starts[lane];
            const double mine = product(columns + row * taps, starts[row], taps, other, start, with_line ? length : taps);
            for (int column = 0; column <= row; ++column) {
                double total = __shfl_sync(~0u, mine, column);
                for (int index = 0; index < column; ++index) total -= factor[row][index] * factor[column][index];
                factor[row][column] = column < row ? total * factor[column][column] : 1 / sqrt(fmax(total, 0.0) + ridge);
            }
            double total = __shfl_sync(~0u, mine, row + 1);
            for (int index = 0; index < row; ++index) total -= factor[row][index] * projected[index];
            projected[row] = total * factor[row][row];
            gain += projected[row] * projected[row];
        }
        for (int row = count - 1; row >= first; --row) {
            double total = projected[row];
            for (int index = row + 1; index < count; ++index) total -= factor[index][row] * solution[index];
            solution[row] = total * factor[row][row];
        }
        return gain;
    }

    __device__ double fit(const Effort& effort, Echo* trial, int count, double low, double high) {
        const double gap = effort.gap * width, tolerance = effort.tolerance * min_gain;
        if (count && (count - 1) * gap > high - low) return -FAR;
        Echo moved[MOST_FITTED];
        copy_echoes(trial, moved, count);
        double best = -FAR;
        for (int step = 0; step <= effort.steps; ++step) {
            keep_apart(moved, count, low, high, gap);
            for (int index = 0; index < count; ++index) {
                set_column(2 * index, moved[index].position, PULSES, 1, 0);
                set_column(2 * index + 1, moved[index].position, PULSES, 0, 1);
            }
            const double gain = solve(0, 2 * count, effort.ridge * energy);
            for (int index = 0; index < count; ++index)
                moved[index] = {moved[index].position, solution[2 * index], solution[2 * index + 1]};
            if (gain <= best || energy_of(moved, count) > MOST_CANCELLED * gain) {
                if (step == 0 || gain > best - tolerance) break;
                for (int index = 0; index < count; ++index)
                    moved[index].position = 0.7 * trial[index].position + 0.3 * moved[index].position;
                continue;
            }
            const bool settled = gain < best + tolerance;
            best = gain;
            copy_echoes(moved, trial, count);
            if (settled || step == effort.steps) break;
            for (int index = 0; index < count; ++index)
                set_column(2 * count + index, moved[index].position, SLOPES, moved[index].one, moved[index].other);
            if (solve(2 * count, 3 * count, 0.1 * min_gain / (width * width)) < tolerance) break;
            double longest = width / 3;
            for (int index = 0; index < count; ++index) longest = fmax(longest, fabs(solution[2 * count + index]));
            for (int index = 0; index < count; ++index)
                moved[index].position += solution[2 * count + index] * width / (3 * longest);
        }
        return best;
    }

    __device__ int start_trial(const Echo* old, Echo* trial, int kind, int count, int at, double position) const {
        copy_echoes(old, trial, count);
        if (kind == KEEP) return count;
        if (kind == REMOVE) {
            copy_echoes(old + at + 1, trial + at, count - at - 1);
            return count - 1;
        }
        copy_echoes(old + at, trial + at + 1, count - at);
        if (kind == ADD) {
            trial[at] = {position, 0, 0};
        } else {
            trial[at].position -= width / 4;
            trial[at + 1].position += width / 4;
        }
        return count + 1;
    }

    __device__ __noinline__ bool visit(const Effort& effort, double position, int first, int last) {
        Echo old[MOST_FITTED], trial[MOST_FITTED], best[MOST_FITTED];
        move_to(position);
        int before = 0, count = 0, nearest = 0;
        double left, right;
        for (;; ++count) {
            left = left_end > 0 ? position - echoes[left_end - 1].position : FAR;
            right = right_start < capacity ? echoes[right_start].position - position : FAR;
            if (count == effort.neighbours || fmin(left, right) > effort.distance * width) break;
            before += left < right;
            left_end -= left < right;
            right_start += left >= right;
        }
        copy_echoes(echoes + left_end, old, before);
        copy_echoes(echoes + right_start - count + before, old + before, count - before);
        const double low = fmax(position - left + MIN_GAP * width, -width / 2);
        const double high = fmin(position + right - MIN_GAP * width, length / parts - 1 + width / 2);
        for (int index = 0; index < count; ++index)
            if (fabs(old[index].position - position) < fabs(old[nearest].position - position)) nearest = index;

        const double penalty = min_gain + MISFIT * first_scores[place_of(position)];
        const double old_energy = energy_of(old, count);
        double best_value = add(old, count, 1) - effort.ridge * old_energy - penalty * count;
        int best_count = count;
        copy_echoes(old, best, count);
        for (int kind = first; kind <= (count ? last : ADD); ++kind) {
            const int size = start_trial(old, trial, kind, count, kind == ADD ? before : nearest, position);
            const double value = fit(effort, trial, size, low, high) - penalty * size;
            const bool grown = first == KEEP && kind == KEEP && energy_of(trial, size) > 2 * old_energy;
            if (value > best_value && !grown && left_end + size <= right_start) {
                best_value = value;
                best_count = size;
                copy_echoes(trial, best, size);
            }
        }
        add(best, best_count, -1);
        for (int index = 0; index < best_count; ++index) store(best[index], left_end++);
        if (best_count == count) return false;
        const double around = (effort.distance + 1) * width;
        for (int place = place_of(position - around) + lane; place <= place_of(position + around); place += LANES)
            scores[place] = -1;
        __syncwarp();
        return true;
    }

    __device__ __noinline__ bool sweep(double level) {
        __syncwarp();
        for (int place = lane; place < places; place += LANES)
            if (scores[place] < 0) scores[place] = score(place);
        __syncwarp();
        bool added = false;
        for (int place = 0; place < places; ++place) {
            const double here = scores[place];
            if (here <= level || here <= 2 * refused[place]) continue;
            if (here < scores[max(place - 1, 0)] || here < scores[min(place + 1, places - 1)]) continue;
            const bool with_care = pairs && !in_speckle(place);
            __syncwarp();
            if (visit(with_care ? careful() : quick(), place * spacing, ADD, with_care ? KEEP : ADD))
                added = true;
            else if (lane == 0)
                refused[place] = here;
        }
        return added;
    }

    __device__ __noinline__ bool revisit(const Effort& effort, int first) {
        bool changed = false;
        for (double position = -FAR;;) {
            move_to(position + MIN_GAP * width / 2);
            if (right_start == capacity) return changed;
            position = echoes[right_start].position;
            if (!in_speckle(place_of(position)))
                changed |= visit(effort, position, first, REMOVE);
            else if (first == KEEP)
                changed |= visit(quick(), position, first, REMOVE);
        }
    }

    __device__ int run() {
        double level = 0;
        for (int place = lane; place < places; place += LANES) {
            scores[place] = score(place);
            first_scores[place] = scores[place];
            level = fmax(level, scores[place]);
        }
        for (int step = LANES / 2; step; step /= 2) level = fmax(level, __shfl_xor_sync(~0u, level, step));
        while (level > min_gain / 2) {
            level = fmax(level / 3, min_gain / 2);
            sweep(level);
        }
        for (int round = 0; round < POLISHES; ++round) {
            const bool added = sweep(min_gain / 2);
            if (!(pairs && revisit(careful(), SPLIT)) && !added) break;
        }
        for (int round = 0; round < 2; ++round) revisit(exact(), KEEP);
        move_to(FAR);
        return left_end;
    }
};

extern "C" __global__ void __launch_bounds__(LANES)
    search_lines(double* lines, const double* table, const double* min_gains, double* scratch, Echo* echoes, int* counts,
                 int length, int taps, int places, int capacity, int parts, int reach, int spacing, int pairs,
                 double width, double energy) {
    const long long index = blockIdx.x;
    double* mine = scratch + index * (3LL * places + UNKNOWNS * taps);
    Search search = {lines + index * length, table, mine, mine + places, mine + 2LL * places, mine + 3LL * places,
                     echoes + index * capacity, length, taps, places, capacity, parts, reach, spacing, pairs,
                     width, energy, min_gains[index], int(threadIdx.x), 0, capacity};
    const int count = search.run();
    if (threadIdx.x == 0) counts[index] = count;
}
