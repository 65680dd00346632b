// From lines to a B-mode picture. See echolume/contract/scanlines.py.

constexpr int REACH = 256, ENVELOPE_THREADS = 256;
constexpr float FAINTEST = 1e-37f;

__device__ inline float finite_or_zero(float value) { return isfinite(value) ? value : 0.0f; }

// A block filters a stretch of one line. The taps' real parts are even and their imaginary parts odd, so only
// those from the middle on are given. This needs no FFT library, which would be slow to load.
extern "C" __global__ void rf_envelope(const float* __restrict__ lines, int samples,
                                       const float2* __restrict__ taps, float* __restrict__ envelope) {
    __shared__ float stretch[ENVELOPE_THREADS + 2 * REACH];
    __shared__ float2 weights[REACH + 1];
    const size_t line = size_t(blockIdx.y) * samples;
    const int first = blockIdx.x * ENVELOPE_THREADS, period = max(2 * (samples - 1), 1);
    for (int at = threadIdx.x; at < ENVELOPE_THREADS + 2 * REACH; at += ENVELOPE_THREADS) {
        const int folded = abs(first + at - REACH) % period;
        stretch[at] = finite_or_zero(lines[line + min(folded, period - folded)]);
    }
    for (int lag = threadIdx.x; lag <= REACH; lag += ENVELOPE_THREADS) weights[lag] = taps[lag];
    __syncthreads();
    if (first + threadIdx.x >= samples) return;
    // The taps sum to zero, so differences from the middle sample give the same, and an offset costs no digits.
    const float* middle = stretch + threadIdx.x + REACH;
    const float twice = 2 * middle[0];
    float in_phase = 0, quadrature = 0;
#pragma unroll 8
    for (int lag = REACH; lag > 0; --lag) {
        const float before = middle[-lag], after = middle[lag];
        in_phase += weights[lag].x * (before + after - twice);
        quadrature += weights[lag].y * (before - after);
    }
    envelope[line + first + threadIdx.x] = hypotf(in_phase, quadrature);
}

// The window's ends are relative to a whole index, because a float would round them far along a line.
__device__ inline float window_mean(const float* values, size_t step, int count, int index, float fraction,
                                    float width) {
    const float start = fmaxf(fraction + 0.5f - width / 2, float(-index));
    const float stop = fminf(fraction + 0.5f + width / 2, float(count - index));
    float total = 0;
    for (int at = int(floorf(start)); at < stop; ++at) {
        total += finite_or_zero(values[(index + at) * step]) * (fminf(stop, at + 1.0f) - fmaxf(start, float(at)));
    }
    return total / (stop - start);
}

extern "C" __global__ void average_along(const float* __restrict__ envelope, int lines, int samples, int depths,
                                         double stride, float length, float* __restrict__ along) {
    const int depth = blockIdx.x * blockDim.x + threadIdx.x, line = blockIdx.y * blockDim.y + threadIdx.y;
    if (depth >= depths || line >= lines) return;
    const double centre = fmin(depth * stride, samples - 1.0);
    const int index = int(centre);
    along[size_t(line) * depths + depth] =
        window_mean(envelope + size_t(line) * samples, 1, samples, index, float(centre - index), length);
}

extern "C" __global__ void compress_cells(const float* __restrict__ along, int lines, int depths,
                                          const float* __restrict__ widths, int logarithmic,
                                          const float* __restrict__ factors, const float* __restrict__ offsets,
                                          float* __restrict__ cells) {
    const int depth = blockIdx.x * blockDim.x + threadIdx.x, line = blockIdx.y * blockDim.y + threadIdx.y;
    if (depth >= depths || line >= lines) return;
    float level = window_mean(along + depth, depths, lines, line, 0, widths[depth]);
    if (logarithmic) level = logf(fmaxf(level, FAINTEST));
    cells[size_t(line) * depths + depth] = fminf(fmaxf(level * factors[depth] + offsets[depth], 0), 255);
}

extern "C" __global__ void sample_cells(const float* __restrict__ cells, int lines, int depths,
                                        const float2* __restrict__ places, int width, int height,
                                        unsigned char* __restrict__ picture) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    const float2 place = places[y * width + x];
    float grey = 0;
    if (place.x >= 0) {
        const int line = int(place.x), depth = int(place.y), below = min(depth + 1, depths - 1);
        const float* own = cells + size_t(line) * depths;
        const float* beside = cells + size_t(min(line + 1, lines - 1)) * depths;
        const float share = place.y - depth;
        const float left = own[depth] + share * (own[below] - own[depth]);
        const float right = beside[depth] + share * (beside[below] - beside[depth]);
        grey = left + (place.x - line) * (right - left);
    }
    picture[y * width + x] = (unsigned char)(grey + 0.5f);
}
