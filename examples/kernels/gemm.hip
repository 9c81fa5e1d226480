// A 128 x 128 tile of C = A * B^T for each workgroup of four waves, in half precision on MFMA.
// A is m x k and B is n x k. m and n are multiples of 128, and k of 32.

#if __has_include(<hip/hip_runtime.h>)
#include <hip/hip_runtime.h>
#else
// What clang needs of HIP's headers, so that this builds without ROCm.
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);

static __attribute__((device, always_inline)) void __syncthreads() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
#endif

typedef _Float16 half4v __attribute__((ext_vector_type(4)));
typedef float float4v __attribute__((ext_vector_type(4)));

extern "C" __global__ __launch_bounds__(256) void gemm(const half4v *a, const half4v *b, float *c, int n, int k) {
    // A row has eight groups of four values, and a ninth that spreads the rows over the LDS banks.
    __shared__ half4v a_tile[128][9], b_tile[128][9];
    int thread = __builtin_amdgcn_workitem_id_x(), lane = thread % 16, group = thread / 16 % 4;
    int row = thread / 128 * 64, column = thread / 64 % 2 * 64;
    int first_row = __builtin_amdgcn_workgroup_id_y() * 128, first_column = __builtin_amdgcn_workgroup_id_x() * 128;
    float4v sums[4][4] = {};

#pragma nounroll
    for (int start = 0; start < k / 4; start += 8) {
        for (int i = 0; i < 4; i++) {
            int line = thread / 8 + 32 * i;
            a_tile[line][thread % 8] = a[(first_row + line) * (k / 4) + start + thread % 8];
            b_tile[line][thread % 8] = b[(first_column + line) * (k / 4) + start + thread % 8];
        }
        __syncthreads();
#pragma unroll
        for (int step = group; step < group + 8; step += 4)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++)
                    sums[i][j] = __builtin_amdgcn_mfma_f32_16x16x16f16(
                        a_tile[row + 16 * i + lane][step], b_tile[column + 16 * j + lane][step], sums[i][j], 0, 0, 0);
        __syncthreads();
    }

#pragma unroll
    for (int i = 0; i < 16; i++)
        for (int j = 0; j < 4; j++)
            c[(first_row + row + i / 4 * 16 + 4 * group + i % 4) * n + first_column + column + 16 * j + lane] =
                sums[i / 4][j][i % 4];
}
