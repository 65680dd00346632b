// Packs a volume as a 16-bit texture: see echolume/contract/volume.py. The launcher defines PIXEL, the voxels' type.

// A thread makes one code. Strides count voxels, so a view into a padded array needs no copy.
extern "C" __global__ void encode_voxels(const PIXEL* __restrict__ values, long long stride_k,
                                         long long stride_j, long long stride_i, int depth, int height,
                                         int width, int along_k, int along_j, int along_i, double zero,
                                         double scale, unsigned short* __restrict__ codes) {
    const int columns = (width + along_i - 1) / along_i, rows = (height + along_j - 1) / along_j;
    const int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
    const int k = blockIdx.z;
    if (i >= columns || j >= rows) return;
    double sum = 0;
    int count = 0;
    for (int z = k * along_k; z < min((k + 1) * along_k, depth); ++z) {
        for (int y = j * along_j; y < min((j + 1) * along_j, height); ++y) {
            for (int x = i * along_i; x < min((i + 1) * along_i, width); ++x) {
                const double value = values[z * stride_k + y * stride_j + x * stride_i];
                if (!isfinite(value)) continue;
                sum += fmin(fmax((value - zero) * scale, 1.0), 65535.0);
                ++count;
            }
        }
    }
    codes[(size_t(k) * rows + j) * columns + i] = (unsigned short)((count > 1 ? sum / count : sum) + 0.5);
}

// A warp finds one brick's range, over its voxels and those that touch it.
extern "C" __global__ void find_ranges(const unsigned short* __restrict__ codes, int depth, int height,
                                       int width, int side, unsigned short* __restrict__ ranges) {
    const int columns = (width + side - 1) / side, span = side + 2;
    const int i = blockIdx.x * blockDim.y + threadIdx.y, j = blockIdx.y, k = blockIdx.z;
    if (i >= columns) return;
    int lowest = 65535, highest = 0;
    for (int at = threadIdx.x; at < span * span; at += 32) {
        const int x = min(max(i * side - 1 + at % span, 0), width - 1);
        const int y = min(max(j * side - 1 + at / span, 0), height - 1);
        for (int z = max(k * side - 1, 0); z < min((k + 1) * side + 1, depth); ++z) {
            const int code = codes[(size_t(z) * height + y) * width + x];
            lowest = min(lowest, code);
            highest = max(highest, code);
        }
    }
    for (int offset = 16; offset > 0; offset /= 2) {
        lowest = min(lowest, __shfl_down_sync(0xffffffffu, lowest, offset));
        highest = max(highest, __shfl_down_sync(0xffffffffu, highest, offset));
    }
    if (threadIdx.x == 0) {
        unsigned short* out = ranges + 2 * ((size_t(k) * gridDim.y + j) * columns + i);
        out[0] = lowest;
        out[1] = highest;
    }
}
