// A voxel that is not finite gets the mean of its finite neighbours, if it has any.
extern "C" __global__ void grow(const real* source, real* target, long long depth, long long rows,
                                long long columns) {
    const long long at = blockIdx.x * (long long)blockDim.x + threadIdx.x;
    if (at >= depth * rows * columns) return;
    real value = source[at];
    if (!isfinite(value)) {
        const long long index[3] = {at / (rows * columns), at / columns % rows, at % columns};
        const long long length[3] = {depth, rows, columns}, stride[3] = {rows * columns, columns, 1};
        double total = 0;
        int count = 0;
#pragma unroll
        for (int face = 0; face < 6; ++face) {
            const int axis = face / 2, way = face % 2 ? 1 : -1;
            if (index[axis] + way < 0 || index[axis] + way >= length[axis]) continue;
            const real neighbour = source[at + way * stride[axis]];
            if (isfinite(neighbour)) {
                total += neighbour;
                ++count;
            }
        }
        if (count) value = real(total / count);
    }
    target[at] = value;
}
