// Moving a level set in the blocks that its surface crosses. The twin of cpu/level_set.py.
// A block of threads takes a block of voxels.

// As in contract/level_set.py.
constexpr int BLOCK = 8, BLOCK_VOXELS = BLOCK * BLOCK * BLOCK;
constexpr double CORE = 1.5, SHELL = 2.0, STABLE = 0.18;
enum Sum {
    HELD, NEAR, INSIDE_COUNT, INSIDE_SUM, CORE_COUNT, CORE_SUM, SHELL_COUNT, OUTSIDE_COUNT, OUTSIDE_SUM, SUM_COUNT
};

constexpr double RESCALING = 0.3, RELAXATION = 0.7;

struct Motion {
    double edge, ceiling, gain, slope_z, slope_y, slope_x, per_z, per_y, per_x, stiffness, pace, band;

    __device__ double trend(double k, double j, double i) const { return slope_z * k + slope_y * j + slope_x * i; }
};

struct Voxel {
    int k, j, i;
    long long at;
    bool exists;

    __device__ Voxel(const int* blocks, int depth, int rows, int columns) {
        const int* block = blocks + 3 * blockIdx.x;
        k = block[0] * BLOCK + threadIdx.x / (BLOCK * BLOCK);
        j = block[1] * BLOCK + threadIdx.x / BLOCK % BLOCK;
        i = block[2] * BLOCK + threadIdx.x % BLOCK;
        at = ((long long)k * rows + j) * columns + i;
        exists = k < depth && j < rows && i < columns;
    }
};

__device__ inline double square(double value) { return value * value; }

__device__ inline double clipped(double value, double low, double high) { return fmin(fmax(value, low), high); }

// `sources` has the index along the axis of each voxel of the mirrored line.
extern "C" __global__ void blur_axis(
    const float* values, long long size, int length, long long stride, const double* weights, int taps,
    const long long* sources, float* result
) {
    const long long at = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= size) return;
    const int place = at / stride % length;
    const float* line = values + (at - place * stride);
    double total = 0;
    for (int tap = 0; tap < taps; ++tap) total += weights[tap] * line[sources[place + tap] * stride];
    result[at] = total;
}

// Interpolates between voxels, so that the surface can rest between them.
__device__ inline double force_at(
    const float* blurred, int depth, int rows, int columns, double k, double j, double i, const Motion& motion
) {
    k = clipped(k, 0, depth - 1);
    j = clipped(j, 0, rows - 1);
    i = clipped(i, 0, columns - 1);
    double value = 0;
    for (int corner = 0; corner < 8; ++corner) {
        const int z = int(k) + (corner >> 2), y = int(j) + (corner >> 1 & 1), x = int(i) + (corner & 1);
        const double weight = (1 - fabs(z - k)) * (1 - fabs(y - j)) * (1 - fabs(x - i));
        const long long row = (long long)min(z, depth - 1) * rows + min(y, rows - 1);
        value += weight * blurred[row * columns + min(x, columns - 1)];
    }
    value -= motion.trend(k, j, i);
    return clipped(fmin(value - motion.edge, motion.ceiling - value) * motion.gain, -1, 1);
}

// Solves |grad| = 1 upwind, given the nearer neighbour's distance along each axis.
__device__ inline double distance_from(double a, double b, double c) {
    const double least = fmin(fmin(a, b), c), most = fmax(fmax(a, b), c);
    const double middle = a + b + c - least - most;
    if (least + 1 <= middle) return least + 1;
    const double distance = (least + middle + sqrt(2 - square(middle - least))) / 2;
    if (distance <= most) return distance;
    const double total = a + b + c;
    return (total + sqrt(fmax(total * total - 3 * (a * a + b * b + c * c - 1), 0.0))) / 3;
}

// Past the field's faces, a voxel is its own neighbour.
extern "C" __global__ void __launch_bounds__(BLOCK_VOXELS) step_surface(
    const float* old, float* next, const float* blurred, const unsigned char* passable, int depth, int rows,
    int columns, const int* blocks, const Motion* numbers
) {
    const Voxel voxel(blocks, depth, rows, columns);
    if (!voxel.exists) return;
    const Motion& motion = *numbers;
    const long long plane = (long long)rows * columns;
    const long long back = voxel.k > 0 ? -plane : 0, front = voxel.k < depth - 1 ? plane : 0;
    const int up = voxel.j > 0 ? -columns : 0, down = voxel.j < rows - 1 ? columns : 0;
    const int left = voxel.i > 0 ? -1 : 0, right = voxel.i < columns - 1 ? 1 : 0;
    const auto at = [&](long long offset) { return double(old[voxel.at + offset]); };
    const double here = at(0);
    const double z0 = at(back), z1 = at(front), y0 = at(up), y1 = at(down), x0 = at(left), x1 = at(right);
    if (fabs((here + z0) + (z1 + y0) + (y1 + x0) + x1) == 7 * motion.band) {
        next[voxel.at] = here;
        return;
    }
    const double side = here > 0 ? 1 : -1;
    const double near_z = fmin(side * z0, side * z1);
    const double near_y = fmin(side * y0, side * y1);
    const double near_x = fmin(side * x0, side * x1);
    const double own = side * here;
    if (fmin(fmin(near_z, near_y), near_x) > 0) {
        next[voxel.at] = side * fmin(own + RELAXATION * (distance_from(near_z, near_y, near_x) - own), motion.band);
        return;
    }
    if (!passable[voxel.at]) {
        next[voxel.at] = -0.5f;
        return;
    }

    // The force is read at the nearest point of the surface, so both sides move together.
    double dz = (z1 - z0) / 2, dy = (y1 - y0) / 2, dx = (x1 - x0) / 2;
    const double reach = here / fmax(dz * dz + dy * dy + dx * dx, 0.5);
    const double force = force_at(
        blurred, depth, rows, columns, voxel.k - reach * dz, voxel.j - reach * dy, voxel.i - reach * dx, motion
    );

    const double per_z = motion.per_z, per_y = motion.per_y, per_x = motion.per_x;
    dz *= per_z, dy *= per_y, dx *= per_x;
    const double dzz = (z0 + z1 - 2 * here) * per_z * per_z;
    const double dyy = (y0 + y1 - 2 * here) * per_y * per_y;
    const double dxx = (x0 + x1 - 2 * here) * per_x * per_x;
    const double dzy = at(front + down) + at(back + up) - (at(front + up) + at(back + down));
    const double dzx = at(front + right) + at(back + left) - (at(front + left) + at(back + right));
    const double dyx = at(down + right) + at(up + left) - (at(down + left) + at(up + right));
    const double mixed =
        dz * dy * dzy * per_z * per_y + dz * dx * dzx * per_z * per_x + dy * dx * dyx * per_y * per_x;
    const double bending = dzz * (dy * dy + dx * dx) + dyy * (dz * dz + dx * dx) + dxx * (dz * dz + dy * dy);
    const double squared = dz * dz + dy * dy + dx * dx + 1e-6;
    const double gradient = fmax(sqrt(squared), 0.5 * fmin(fmin(per_z, per_y), per_x));
    const double curvature = (mixed / 2 - bending) / (squared * gradient);

    const double steepness = sqrt(
        square(fmax(own - near_z, 0.0)) + square(fmax(own - near_y, 0.0)) + square(fmax(own - near_x, 0.0)) + 1e-12
    );
    double moved = here + RESCALING * (here / steepness - here);
    const double step = motion.pace / (1 + motion.pace * motion.stiffness / (STABLE * gradient));
    moved += step * (force - motion.stiffness * curvature);
    next[voxel.at] = clipped(moved, -1, 1);
}

// Adds in a fixed order, so that every run gives the same sums.
extern "C" __global__ void __launch_bounds__(BLOCK_VOXELS) measure_surface(
    const float* distance, float* spare, const float* values, const float* blurred, int depth, int rows,
    int columns, const int* blocks, const Motion* numbers, double* sums
) {
    constexpr int WARPS = BLOCK_VOXELS / 32;
    __shared__ double by_warp[SUM_COUNT][WARPS];
    const Voxel voxel(blocks, depth, rows, columns);
    const Motion& motion = *numbers;
    double own[SUM_COUNT] = {};
    if (voxel.exists) {
        const double here = spare[voxel.at] = distance[voxel.at];
        const double value = values[voxel.at];
        if (here > -motion.band) {
            own[HELD] = clipped(here + 0.5, 0, 1);
            own[NEAR] = here < motion.band;
        }
        if (here > 0 && !isnan(value)) {
            own[INSIDE_COUNT] = 1;
            own[INSIDE_SUM] = value;
            if (here >= CORE) own[CORE_COUNT] = 1, own[CORE_SUM] = value;
        } else if (here > -motion.band && here <= -SHELL && !isnan(value)) {
            own[SHELL_COUNT] = 1;
            if (blurred[voxel.at] - motion.trend(voxel.k, voxel.j, voxel.i) < motion.edge) {
                own[OUTSIDE_COUNT] = 1;
                own[OUTSIDE_SUM] = value;
            }
        }
    }
#pragma unroll
    for (int column = 0; column < SUM_COUNT; ++column) {
        const double total = warp_total(own[column]);
        if (threadIdx.x % 32 == 0) by_warp[column][threadIdx.x / 32] = total;
    }
    __syncthreads();
    if (threadIdx.x < SUM_COUNT) {
        double total = 0;
        for (int warp = 0; warp < WARPS; ++warp) total += by_warp[threadIdx.x][warp];
        sums[(long long)blockIdx.x * SUM_COUNT + threadIdx.x] = total;
    }
}
