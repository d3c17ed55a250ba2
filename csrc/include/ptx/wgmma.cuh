// wgmma (sm_90a): four warps multiply a 64 x 16 tile of A by a 16 x N tile of B, in the background
// and straight from shared memory. Warp w holds rows 16w to 16w + 15 of the accumulators, as N / 8
// fragments of 16 x 8, each laid out over its lanes as for mma.sync.
#pragma once

#include <ptx/shared_address.cuh>

constexpr int WARPGROUP_SIZE = 128;

// threadIdx.x / 32, in a way that shows the compiler that all lanes agree. wgmma takes its
// descriptors from registers that a warp has just one of, and they can then be worked out there.
__device__ __forceinline__ int uniform_warp_index() {
  return __shfl_sync(~0u, threadIdx.x / 32, 0);
}

// How wgmma finds a tile that is stored in 128-byte swizzled rows. Groups of 8 rows are
// `stride_bytes` apart. A tile wider than one row continues `leading_bytes` further on.
__device__ __forceinline__ uint64_t matrix_descriptor(const void* first, int leading_bytes,
                                                      int stride_bytes) {
  const uint64_t address = shared_address(first) % (1 << 18) / 16;  // bits 0-13, in 16-byte units
  const uint64_t leading = leading_bytes / 16;                      // bits 16-29
  const uint64_t stride = stride_bytes / 16;                        // bits 32-45
  const uint64_t swizzle = 1;                                       // bits 62-63: 1 is 128 bytes
  return address | leading << 16 | stride << 32 | swizzle << 62;
}

// Comes before a batch of wgmmas: ordinary instructions have finished with the accumulators.
__device__ __forceinline__ void wgmma_fence() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

// Close a group: all the wgmmas that this warpgroup has started since its last commit.
__device__ __forceinline__ void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Wait until at most the newest PENDING groups are still running.
template <int PENDING, int FRAGMENTS>
__device__ __forceinline__ void wgmma_wait(float (&acc)[FRAGMENTS][4]) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
  // No instruction: it tells the compiler that the accumulators change here, so that it reads none
  // earlier.
#pragma unroll
  for (auto& fragment : acc) {
    asm volatile("" : "+f"(fragment[0]), "+f"(fragment[1]), "+f"(fragment[2]), "+f"(fragment[3]));
  }
}

// The instruction names every register of the accumulators, so each N needs its own text.
// clang-format off
#ifdef LADDER_BF16
  #define WGMMA_TYPES ".f32.bf16.bf16"
#else
  #define WGMMA_TYPES ".f32.f16.f16"
#endif
#define WGMMA(shape, acc, descriptors, accumulate, transposes)            \
  "{\n"                                                                    \
  "  .reg .pred accumulate;\n"                                             \
  "  setp.ne.b32 accumulate, " accumulate ", 0;\n"                         \
  "  wgmma.mma_async.sync.aligned." shape WGMMA_TYPES " {" acc "}, "      \
       descriptors ", accumulate, 1, 1, " transposes ";\n"                 \
  "}"
#define NAMES_32 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, " \
  "%20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_64 NAMES_32 ", " \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, " \
  "%50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define NAMES_96 NAMES_64 ", " \
  "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, " \
  "%82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define NAMES_128 NAMES_96 ", " \
  "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
  "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define ACC_4(i) "+f"(acc[i][0]), "+f"(acc[i][1]), "+f"(acc[i][2]), "+f"(acc[i][3])
#define ACC_16(i) ACC_4(i), ACC_4(i + 1), ACC_4(i + 2), ACC_4(i + 3)
#define ACC_32(i) ACC_16(i), ACC_16(i + 4)
#define WGMMA_INPUTS \
  "l"(a), "l"(b), "r"(int(accumulate)), "n"(int(!A_ROW_MAJOR)), "n"(int(B_ROW_MAJOR))

// Start acc += A @ B, or acc = A @ B unless `accumulate`, for N = 64, 128, 192 or 256. The
// hardware's own layout is K-major in both tiles. A row-major B is MN-major: to it, transposed.
template <bool B_ROW_MAJOR = true, bool A_ROW_MAJOR = true, int FRAGMENTS>
__device__ __forceinline__ void wgmma(float (&acc)[FRAGMENTS][4], uint64_t a, uint64_t b,
                                      bool accumulate = true) {
  if constexpr (FRAGMENTS == 8) {
    asm volatile(WGMMA("m64n64k16", NAMES_32, "%32, %33", "%34", "%35, %36")
                 : ACC_32(0) : WGMMA_INPUTS);
  } else if constexpr (FRAGMENTS == 16) {
    asm volatile(WGMMA("m64n128k16", NAMES_64, "%64, %65", "%66", "%67, %68")
                 : ACC_32(0), ACC_32(8) : WGMMA_INPUTS);
  } else if constexpr (FRAGMENTS == 24) {
    asm volatile(WGMMA("m64n192k16", NAMES_96, "%96, %97", "%98", "%99, %100")
                 : ACC_32(0), ACC_32(8), ACC_32(16) : WGMMA_INPUTS);
  } else {
    static_assert(FRAGMENTS == 32, "wgmma is wrapped for 64, 128, 192 and 256 columns");
    asm volatile(WGMMA("m64n256k16", NAMES_128, "%128, %129", "%130", "%131, %132")
                 : ACC_32(0), ACC_32(8), ACC_32(16), ACC_32(24) : WGMMA_INPUTS);
  }
}
// clang-format on

#undef WGMMA_INPUTS
#undef WGMMA_TYPES
#undef WGMMA
#undef NAMES_32
#undef NAMES_64
#undef NAMES_96
#undef NAMES_128
#undef ACC_4
#undef ACC_16
#undef ACC_32
