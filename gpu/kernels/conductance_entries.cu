// The entry points of a file that has defined THREADS and `conduct`. `gains` is (y, x).

extern "C" __global__ void __launch_bounds__(THREADS)
conductance_of_frame(cudaTextureObject_t frame, real black, real scale, const real* cover, const real* down,
                     const real* across, int radius_y, int radius_x, cudaTextureObject_t table, const real* gains,
                     real* __restrict__ u, real* g_y, real* g_x, int width, int height, int pitch) {
    conduct(FrameSource{{cover, pitch}, frame, black, scale}, {down, across, radius_y, radius_x},
            {table, __ldg(gains), __ldg(gains + 1), g_y, g_x}, u, width, height, pitch);
}

extern "C" __global__ void __launch_bounds__(THREADS)
conductance_of_solves(const real* along_x, const real* along_y, const real* cover,
                      const real* down, const real* across, int radius_y, int radius_x,
                      cudaTextureObject_t table, const real* gains, real* __restrict__ u, real* g_y,
                      real* g_x, int width, int height, int pitch) {
    conduct(SolvedSource{{cover, pitch}, along_x, along_y}, {down, across, radius_y, radius_x},
            {table, __ldg(gains), __ldg(gains + 1), g_y, g_x}, u, width, height, pitch);
}
