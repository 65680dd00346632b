// Places frames in a volume and fills its holes: see echolume/contract/freehand.py, whose constants these are.
// The launcher defines PIXEL and CHANNELS.

constexpr double LEAST_WEIGHT = 0.01, LEAST_BORDER = 0.02, BORDER_WEIGHT = 1e-3, LINE_SLACK = 1.29;
constexpr int LINE_COUNT = 13, IGNORED = 0, PLACED_PIXEL = 1, BORDER = 2;

struct Placement {
    double matrix[3][4];
    double reach[2];
    long long strides[3];
    int start[3], stop[3], cell[2];
};

// A thread gives one cell its tissue's sum and count, and its border's count.
extern "C" __global__ void sum_cells(const PIXEL* __restrict__ frame, const unsigned char* __restrict__ mask,
                                     int height, int width, float least, const Placement placement,
                                     float3* __restrict__ cells) {
    const int down = placement.cell[0], across = placement.cell[1];
    const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column * across >= width || row * down >= height) return;
    float total = 0, count = 0, border = 0;
    for (int y = row * down; y < min((row + 1) * down, height); ++y) {
        for (int x = column * across; x < min((column + 1) * across, width); ++x) {
            const PIXEL* pixel = frame + (y * width + x) * CHANNELS;
            float value = pixel[0];
            if constexpr (CHANNELS > 1) value = luma(pixel[0], pixel[1], pixel[2]);
            const int kind = mask[y * width + x];
            if (kind == PLACED_PIXEL && value >= least && isfinite(value)) total += value, count += 1;
            border += kind == BORDER;
        }
    }
    cells[row * ((width + across - 1) / across) + column] = make_float3(total, count, border);
}

// A thread takes the few voxels of one line that lie near the frame.
extern "C" __global__ void place(const float3* __restrict__ cells, const unsigned char* __restrict__ mask,
                                 int height, int width, double black, const Placement placement, float2* __restrict__ state) {
    const int a = placement.start[0] + blockIdx.x * blockDim.y + threadIdx.y;
    const int b = placement.start[1] + blockIdx.y * blockDim.x + threadIdx.x;
    if (a >= placement.stop[0] || b >= placement.stop[1]) return;
    const auto& matrix = placement.matrix;
    const int rows = (height + placement.cell[0] - 1) / placement.cell[0];
    const int columns = (width + placement.cell[1] - 1) / placement.cell[1];
    const double down = placement.reach[0], across = placement.reach[1];
    const double per_row = 1 / down, per_column = 1 / across;
    const double per_pixel = 1 / (down * across * placement.cell[0] * placement.cell[1]);
    const double thickness = 1 / fabs(matrix[2][2]);
    const double crossing = -(matrix[2][0] * a + matrix[2][1] * b + matrix[2][3]) / matrix[2][2];
    const int last = min(int(floor(crossing + thickness)), placement.stop[2] - 1);
    for (int c = max(int(ceil(crossing - thickness)), placement.start[2]); c <= last; ++c) {
        const double row = matrix[0][0] * a + matrix[0][1] * b + matrix[0][2] * c + matrix[0][3];
        const double column = matrix[1][0] * a + matrix[1][1] * b + matrix[1][2] * c + matrix[1][3];
        const int pixel_y = min(max(int((row + 0.5) * placement.cell[0]), 0), height - 1);
        const int pixel_x = min(max(int((column + 0.5) * placement.cell[1]), 0), width - 1);
        if (mask[pixel_y * width + pixel_x] == IGNORED) continue;
        const int left = max(int(floor(column - across)) + 1, 0), right = min(int(ceil(column + across)), columns);
        double total = 0, count = 0, border = 0;
        for (int y = max(int(floor(row - down)) + 1, 0); y < min(int(ceil(row + down)), rows); ++y) {
            for (int x = left; x < right; ++x) {
                const double weight = (1 - fabs(x - column) * per_column) * (1 - fabs(y - row) * per_row);
                const float3 cell = cells[y * columns + x];
                total += weight * cell.x;
                count += weight * cell.y;
                border += weight * cell.z;
            }
        }
        double weight = (1 - fabs(c - crossing) / thickness) * count * per_pixel;
        if (weight < LEAST_WEIGHT) continue;
        double value = total / count;
        if (border > LEAST_BORDER * count) {
            value = (total + black * border) / (count + border);
            weight *= BORDER_WEIGHT;
        }
        float2& voxel = state[a * placement.strides[0] + b * placement.strides[1] + c * placement.strides[2]];
        const double summed = voxel.y + weight;
        voxel = make_float2(voxel.x + (value - voxel.x) * weight / summed, summed);
    }
}

// Returns 0 if there is no placed voxel within `most` steps, and otherwise sets `value` to its mean.
__device__ inline int steps_to_placed(const float2* state, int3 size, int3 at, int3 step, int most, float& value) {
    for (int steps = 1; steps <= most; ++steps) {
        at = make_int3(at.x + step.x, at.y + step.y, at.z + step.z);
        if (at.x < 0 || at.y < 0 || at.z < 0 || at.x >= size.x || at.y >= size.y || at.z >= size.z) break;
        const float2 voxel = state[(size_t(at.z) * size.y + at.y) * size.x + at.x];
        value = voxel.x;
        if (voxel.y > 0) return steps;
    }
    return 0;
}

// A placed voxel's thread marks the empty ones between it and the next placed voxel, along each line.
extern "C" __global__ void mark_holes(const float2* __restrict__ state, int depth, int height, int width,
                                      const int* __restrict__ lines, const int* __restrict__ most_steps,
                                      unsigned char* holes) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= depth * height * width || !(state[index].y > 0)) return;
    const int3 size = make_int3(width, height, depth);
    const int3 at = make_int3(index % width, index / width % height, index / width / height);
    for (int n = 0; n < LINE_COUNT; ++n) {
        const int3 step = make_int3(lines[3 * n + 2], lines[3 * n + 1], lines[3 * n]);
        float unused;
        const int end = steps_to_placed(state, size, at, step, most_steps[n], unused);
        for (int steps = 1; steps < end; ++steps) holes[index + steps * ((step.z * height + step.y) * width + step.x)] = 1;
    }
}

// A thread makes one voxel.
extern "C" __global__ void fill_holes(const float2* __restrict__ state, int depth, int height, int width,
                                      const int* __restrict__ lines, const int* __restrict__ most_steps,
                                      const unsigned char* __restrict__ holes, const double* __restrict__ lengths,
                                      float* __restrict__ out) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= depth * height * width) return;
    const float nothing = __int_as_float(0x7fc00000);
    if (!holes[index]) {
        out[index] = state[index].y > 0 ? state[index].x : nothing;
        return;
    }
    const int3 size = make_int3(width, height, depth);
    const int3 at = make_int3(index % width, index / width % height, index / width / height);
    double spans[LINE_COUNT], values[LINE_COUNT], longest = 1e300;
    int count = 0;
    for (int n = 0; n < LINE_COUNT; ++n) {
        const int k = lines[3 * n], j = lines[3 * n + 1], i = lines[3 * n + 2];
        const int most = int(fmin(double(most_steps[n]), longest / lengths[n]));
        float one, other;
        const int ahead = steps_to_placed(state, size, at, make_int3(i, j, k), most - 1, one);
        const int behind = ahead ? steps_to_placed(state, size, at, make_int3(-i, -j, -k), most - ahead, other) : 0;
        if (!behind) continue;
        spans[count] = (ahead + behind) * lengths[n];
        values[count] = (double(one) * behind + double(other) * ahead) / (ahead + behind);
        longest = fmin(longest, spans[count++] * LINE_SLACK);
    }
    double total = 0, weight = 0;
    for (int n = 0; n < count; ++n) {
        if (spans[n] <= longest) total += values[n] / spans[n], weight += 1 / spans[n];
    }
    out[index] = count ? float(total / weight) : nothing;
}
