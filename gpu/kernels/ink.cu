// The tests of cpu/ink.py and cpu/certain_ink.py, under the same names. `at` points into a tile of grey levels.

constexpr int TILE_WIDTH = 32, TILE_HEIGHT = 16, REACH = 2, LETTER = 5, ARM = 3;
// Around the tile lie the seeds that cover it, and the ink that completes those. A caliper's two arms fit too.
constexpr int HALO = REACH + LETTER, SPAN = TILE_WIDTH + 2 * HALO, ROWS = TILE_HEIGHT + 2 * HALO;
constexpr int BEYOND = -1, COLOURED = -2;
constexpr int BRIGHT = 176, DOT = 200, WHITE = 250, COMPRESSED = 2;

struct InkLimits {
    int step_y, step_x, ridge_y, ridge_x, certain_ridge, gap;
};

// Visits the offsets of a square window.
template <int RADIUS, typename Visit>
__device__ inline void over_window(Visit visit) {
    for (int y = -RADIUS; y <= RADIUS; ++y) {
#pragma unroll
        for (int x = -RADIUS; x <= RADIUS; ++x) visit(y * SPAN + x);
    }
}

// A neighbour outside the scan, which is negative, makes no step.
__device__ inline int drop(const short* at, int offset) { return at[offset] >= 0 ? *at - at[offset] : 0; }

__device__ inline int steepest_drop(const short* at) {
    return max(max(drop(at, -SPAN), drop(at, SPAN)), max(drop(at, -1), drop(at, 1)));
}

__device__ inline bool is_ink(const short* at, InkLimits limits) {
    const int gap = limits.gap;
    const auto is_blurred = [=](int fall) { return fall != 0 && abs(fall) < gap; };
    const int value = *at, up = drop(at, -SPAN), down = drop(at, SPAN), left = drop(at, -1), right = drop(at, 1);
    const bool hard = max(up, down) >= limits.step_y || max(left, right) >= limits.step_x ||
                      min(drop(at, -2 * SPAN), drop(at, 2 * SPAN)) >= limits.ridge_y ||
                      min(drop(at, -2), drop(at, 2)) >= limits.ridge_x;
    const int blurred = is_blurred(up) + is_blurred(down) + is_blurred(left) + is_blurred(right);
    const bool stands_out = steepest_drop(at) >= gap || min(min(up, down), min(left, right)) <= -gap;
    const bool joined = !up || !down || !left || !right || value >= WHITE;
    const bool flat = value >= 0 && blurred <= 1 && stands_out && joined;
    if (!hard && !flat) return false;

    int same = 0, near = 0, darker = 0, brighter = 0, glaring = 0;
    over_window<REACH>([&](int offset) {
        const int fall = drop(at, offset);
        same += at[offset] == value;
        near += is_blurred(fall);
        darker += fall >= gap;
        brighter += fall <= -gap;
        glaring += fall <= -2 * gap;
    });
    if (hard && darker >= (value >= BRIGHT ? 10 : 15)) return true;
    if (!flat) return false;
    if (darker >= 6) return near + brighter <= (value >= WHITE ? (same - 1) / 3 : same - 3);
    return glaring >= 14 && same >= 5 && near + darker == 0;
}

__device__ inline int cliff(const short* at, int way) {
    const int before = drop(at, -way), after = drop(at, way);
    return max(0, max(before - abs(drop(at, -2 * way) - before), after - abs(drop(at, 2 * way) - after)));
}

__device__ inline int bar(const short* at, int along, int aside) {
    int deepest = 0, shallowest = 0, flank = 255;
    bool broken = false;
#pragma unroll
    for (int step = -2; step <= 2; ++step) {
        const short* on = at + step * along;
        const int fall = drop(at, step * along);
        const int before = max(drop(on, -aside), drop(on, -2 * aside));
        const int after = max(drop(on, aside), drop(on, 2 * aside));
        broken |= *on < 0;
        deepest = max(deepest, fall);
        shallowest = min(shallowest, fall);
        flank = min(flank, fall + min(before, after));
    }
    return broken ? 0 : flank - 2 * deepest + shallowest;
}

template <int RADIUS>
__device__ inline int brightest_on_ring(const short* at) {
    int brightest = BEYOND;
#pragma unroll
    for (int step = -RADIUS; step < RADIUS; ++step) {
        const int top = step - RADIUS * SPAN, right = step * SPAN + RADIUS;
        brightest = max(brightest, max(max(at[top], at[-top]), max(at[right], at[-right])));
    }
    return brightest;
}

// `arm` and `other_arm` are the steps along two arms; `off` and `other_off` are those half way between.
__device__ inline int cross_height(const short* at, int arm, int other_arm, int off, int other_off) {
    int arms = *at;
#pragma unroll
    for (int step = -ARM; step <= ARM; ++step) {
        const int one = at[step * arm], other = at[step * other_arm];
        arms = min(arms, min(one == BEYOND ? arms : one, other == BEYOND ? arms : other));
    }
    const int between = max(max(at[ARM * off], at[-ARM * off]), max(at[ARM * other_off], at[-ARM * other_off]));
    return arms - max(between, 0);
}

__device__ inline bool is_cross(const short* at, int gap) {
    return max(cross_height(at, 1, SPAN, SPAN - 1, SPAN + 1), cross_height(at, SPAN - 1, SPAN + 1, 1, SPAN)) >= gap;
}

__device__ inline int count(const short* at, int lowest, int highest) {
    int total = 0;
    over_window<2>([&](int offset) { total += at[offset] >= lowest && at[offset] <= highest; });
    return total;
}

__device__ inline bool is_even(const short* at, int slack, int gap) {
    const int value = *at, same = count(at, max(value - slack, 0), value + slack);
    return same >= 3 && count(at, max(value - gap + 1, 0), value + gap - 1) <= same + 2;
}

__device__ inline bool is_thick(const short* at) {
    const auto is_level = [=](int offset) { return abs(at[offset] - *at) <= COMPRESSED; };
    const auto is_square = [=](int down, int across) {
        return is_level(down) && is_level(across) && is_level(down + across);
    };
    return is_square(-SPAN, -1) || is_square(-SPAN, 1) || is_square(SPAN, -1) || is_square(SPAN, 1);
}

// All but the search for a caliper, which the threads of a block share.
__device__ inline bool is_certain(const short* at, InkLimits limits) {
    const int value = *at, gap = limits.gap, cliff_y = cliff(at, SPAN), cliff_x = cliff(at, 1);
    const int corner = min(cliff_y, cliff_x);
    if (limits.certain_ridge == 0 || bar(at, SPAN, 1) >= gap / 2) return true;
    if (cliff_y >= 2 * gap && bar(at, 1, SPAN) >= 2 * gap) return true;
    const bool small = corner >= gap && value - brightest_on_ring<4>(at) >= gap;
    if (small && value >= DOT && value - brightest_on_ring<2>(at) >= gap) return true;

    const bool solid = corner >= gap && is_even(at, COMPRESSED, gap);
    if (count(at, BEYOND, BEYOND)) return solid && (small || is_thick(at));
    const bool hard = (value >= WHITE ? cliff_x : corner) >= 2 * gap;
    if (hard || min(drop(at, -2), drop(at, 2)) >= limits.certain_ridge) return true;
    return value < WHITE && (solid || is_even(at, 0, gap));
}
