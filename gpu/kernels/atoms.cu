// Making a matrix's columns into rows of unit length. A block of 32 x 32 threads takes 32 columns.

__device__ inline double column_sum(double value, double (*tile)[33]) {
    __syncthreads();
    tile[threadIdx.y][threadIdx.x] = value;
    __syncthreads();
    const double total = warp_total(tile[threadIdx.x][threadIdx.y]);
    __syncthreads();
    if (!threadIdx.x) tile[0][threadIdx.y] = total;
    __syncthreads();
    return tile[0][threadIdx.x];
}

extern "C" __global__ void __launch_bounds__(1024) unit_rows(
    const REAL* __restrict__ matrix, long long row_stride, long long column_stride, int length, int count,
    int padded, REAL* __restrict__ rows, double* __restrict__ lengths, bool* not_finite) {
    __shared__ double tile[32][33];
    const int first = blockIdx.x * 32, column = first + threadIdx.x;
    const REAL* source = matrix + column * column_stride;
    const int end = column < count ? length : 0;
    double unit = 1, squares = 0;
    for (int pass = 0; pass < (sizeof(REAL) == 8 ? 2 : 1); ++pass) {
        if (pass) {  // The squares may have left the range of a double.
            if (!(squares > 1e-250 && squares < 1e250)) unit = squares < 1 ? 0x1p600 : 0x1p-600;
            if (!__syncthreads_or(unit != 1)) break;
        }
        double part = 0;
#pragma unroll 8
        for (int row = threadIdx.y; row < end; row += 32) {
            const double value = source[row * row_stride] * unit;
            part += value * value;
        }
        squares = column_sum(part, tile);
    }
    const double scale = squares > 0 ? 1 / sqrt(squares) : 0;
    if (!threadIdx.y && column < padded) {
        lengths[column] = sqrt(squares) / unit;
        if (!isfinite(lengths[column])) *not_finite = true;
    }
    for (int top = 0; top < length; top += 32) {
        const int row = top + threadIdx.y;
        const double value = row < end ? source[row * row_stride] * unit * scale : 0;
        __syncthreads();
        tile[threadIdx.y][threadIdx.x] = value;
        __syncthreads();
        if (first + threadIdx.y < padded && top + threadIdx.x < length)
            rows[size_t(first + threadIdx.y) * length + top + threadIdx.x] = REAL(tile[threadIdx.x][threadIdx.y]);
    }
}
