// The network's maps are (rows, columns, channels) in half precision, two values to a word.

__device__ inline unsigned packed(float low, float high) {
    unsigned pair;
    asm("{ .reg .b16 low, high; cvt.rn.f16.f32 low, %1; cvt.rn.f16.f32 high, %2; mov.b32 %0, {low, high}; }"
        : "=r"(pair) : "f"(low), "f"(high));
    return pair;
}

__device__ inline float2 unpacked(unsigned pair) {
    float2 values;
    asm("{ .reg .b16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, high; }"
        : "=f"(values.x), "=f"(values.y) : "r"(pair));
    return values;
}
