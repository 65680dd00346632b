// The conductance for every rounded gradient (across, along).

enum Diffusivity { RATIONAL, COHERENCE, EXPONENTIAL, SQUARED, WEICKERT };

extern "C" __global__ void build_table(real* table, int pitch, int diffusivity, double threshold, double cross_weight) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= TABLE_SIDE || y >= TABLE_SIDE) return;
    const double dx = x - 255, dy = y - 255;
    const double q = (dx * dx + cross_weight * dy * dy) / 4 / (threshold * threshold);
    double g;
    switch (diffusivity) {
        case RATIONAL: g = 1 / (1 + q); break;
        case COHERENCE: g = 1 / (1 + q * q); break;
        case EXPONENTIAL: g = exp(-q); break;
        case SQUARED: g = 1 / ((1 + q) * (1 + q)); break;
        default: g = q > 0 ? -expm1(-3.31488 / ((q * q) * (q * q))) : 1;
    }
    table[y * pitch + x] = g < 1e-18 ? 0 : g;  // The same floor as on the CPU.
}
