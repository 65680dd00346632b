// Put in front of every other kernel file. The launcher defines REAL, the type of the arithmetic, and
// where a frame is read, PIXEL, CHANNELS and whether it is MASKED.

typedef REAL real;

constexpr int TABLE_SIDE = 511;

// What a pixel is in the mask: see cpu/mask.py.
constexpr int KEPT = 0, EMPTY = 1, TISSUE = 2;

// Adding and subtracting these rounds a double to a multiple of 2^-36 and of 2^-28.
constexpr double GRADIENT_SNAP = 1.5 * (1 << 16);
constexpr double PIXEL_SNAP = 1.5 * (1 << 24);

// Rounds half to even. Ramps and steps give values that lie exactly half way. The CPU's solver and this
// one miss them by different rounding errors, so a double is first put back on the half.
__device__ inline float nearest(float value, double) { return rintf(value); }
__device__ inline double nearest(double value, double snap) { return rint((value + snap) - snap); }

template <typename T>
__device__ inline T texel(cudaTextureObject_t texture, float x, float y) {
    return tex2D<T>(texture, x, y);
}

// Textures have no 64-bit format, so a double is kept as two integers.
template <>
__device__ inline double texel<double>(cudaTextureObject_t texture, float x, float y) {
    const int2 halves = tex2D<int2>(texture, x, y);
    return __hiloint2double(halves.y, halves.x);
}

// BT.601, arranged so that a grey pixel keeps its exact value.
__device__ inline real luma(real red, real green, real blue) {
    return green + real(0.299) * (red - green) + real(0.114) * (blue - green);
}

// Whole grey levels, as in echolume/tissue/levels.py.
__device__ inline int level_of(real value, real black, real scale) {
    return int(rint(fmin(fmax((value - black) * scale, real(0)), real(255))));
}

__device__ inline int grey_level(int red, int green, int blue) {
    return (77 * red + 150 * green + 29 * blue + 128) >> 8;
}

// A kernel that gpu/launch.py launches starts before the one ahead of it has quite ended, and calls this first.
// It must not read their results by __ldg or a __restrict__ pointer: the compiler may move those loads above the wait.
// None releases the next one early: its blocks would crowd onto whichever processors were idle.
__device__ inline void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

constexpr unsigned ALL_LANES = 0xffffffffu;

// Every lane gets the same sum.
template <typename Value>
__device__ inline Value warp_total(Value value) {
    for (int distance = 16; distance; distance /= 2) value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
}

// Every lane gets the highest score, of which none is negative, and the lowest index that has it.
template <typename Value>
__device__ inline int warp_best(Value& score, int index) {
#if __CUDA_ARCH__ >= 800
    if constexpr (sizeof(Value) == 4) {  // The bits of floats, as integers, keep their order from zero up.
        const int own = __float_as_int(score), highest = __reduce_max_sync(ALL_LANES, own);
        score = __int_as_float(highest);
        return __reduce_min_sync(ALL_LANES, own == highest ? index : 0x7fffffff);
    }
#endif
    for (int distance = 16; distance; distance /= 2) {
        const Value other = __shfl_xor_sync(ALL_LANES, score, distance);
        const int other_index = __shfl_xor_sync(ALL_LANES, index, distance);
        if (other > score || (other == score && other_index < index)) score = other, index = other_index;
    }
    return index;
}
