// What both conductance kernels read and write. The launcher defines PER_AXIS, which gives each axis a
// conductance of its own.

constexpr real WALL = -3;  // No link to a pixel of this conductance is positive.

// Under a mask, the average is taken over tissue alone. `cover` is described in cpu/conductance.py.
struct Covered {
    const real* cover;
    int pitch;

    __device__ bool is_tissue(int x, int y) const { return !MASKED || cover[y * pitch + x] > 0; }
    __device__ real weight(int x, int y) const { return MASKED && cover ? fabs(cover[y * pitch + x]) : real(1); }
};

// The first iteration starts from the frame itself.
struct FrameSource {
    Covered under;
    cudaTextureObject_t frame;
    real black, scale;

    __device__ real operator()(int x, int y) const {
        real value = texel<PIXEL>(frame, x * CHANNELS, y);
        if (CHANNELS > 1) {
            value = luma(value, texel<PIXEL>(frame, x * CHANNELS + 1, y), texel<PIXEL>(frame, x * CHANNELS + 2, y));
        }
        return under.is_tissue(x, y) ? (value - black) * scale : 0;
    }
};

// Later ones start from the mean of the two solves before them. Textures would fetch those at a quarter of the rate.
struct SolvedSource {
    Covered under;
    const real *along_x, *along_y;

    __device__ real operator()(int x, int y) const {
        return real(0.5) * (along_x[y * under.pitch + x] + along_y[y * under.pitch + x]);
    }
};

// Where the conductances go. The texture clamps whatever would fall outside the table.
struct Conductances {
    cudaTextureObject_t table;
    real gain_y, gain_x, *g_y, *g_x;

    __device__ float2 look_up(real down, real across) const {
        const float dx = nearest(gain_x * across, GRADIENT_SNAP), dy = nearest(gain_y * down, GRADIENT_SNAP);
        return {dx + 255, dy + 255};
    }
    __device__ real along_x(float2 entry) const { return texel<real>(table, entry.x, entry.y); }
    __device__ real along_y(float2 entry) const { return PER_AXIS ? texel<real>(table, entry.y, entry.x) : 0; }
    __device__ void store(int at, bool is_tissue, real y, real x) const {
        g_x[at] = is_tissue ? x : WALL;
        if (PER_AXIS) g_y[at] = is_tissue ? y : WALL;
    }
};

// Pairs of arguments are (y, x).
struct Window {
    const real *down, *across;
    int radius_y, radius_x;
};
