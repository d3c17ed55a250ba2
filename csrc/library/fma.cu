// Batches on the FMA units of any card: rung 9's pipeline, for operands with any strides.
//
// It never copies an operand, so it also takes the 16-bit products that are too small to be worth
// repacking for the tensor cores.
#include <ptx/cp_async.cuh>

#include "stream_k.cuh"
#include "tiles/outer_product.cuh"
#include "tiles/vectors.cuh"

LADDER_RUNG(types = fp32 | fp16 | bf16);

constexpr int BM = tunable("BM", 64);  // a block computes BM x BN outputs,
constexpr int BN = tunable("BN", 128);
constexpr int BK = tunable("BK", 16);  // BK steps of K at a time
constexpr int TM = tunable("TM", 8);   // a thread computes TM x TN of them
constexpr int TN = tunable("TN", 8);
constexpr int BLOCKS_PER_SM = tunable("BLOCKS_PER_SM", 3);
// The caller's promise that the operand is fp32, in whole aligned vectors along M for A, N for B.
constexpr bool A_VECTORS = tunable("A_VECTORS", false);
constexpr bool B_VECTORS = tunable("B_VECTORS", false);

constexpr int STAGES = tunable("STAGES", 3);
constexpr int PAD = 4;
constexpr int WM = 4 * TM;  // a warp computes WM x WN outputs
constexpr int WN = 8 * TN;
constexpr int THREADS = (BM / WM) * (BN / WN) * WARP_SIZE;
constexpr int SHARED_BYTES = STAGES * (BM + PAD + BN + PAD) * BK * 4;

static_assert(BK % 8 == 0 && TM % 4 == 0 && TN % 4 == 0, "sizes must be whole vectors");
static_assert(BM % WM == 0 && BN % WN == 0, "the warps' tiles must fill the block's tile");
static_assert(SHARED_BYTES <= MAX_SHARED_BYTES, "the stages must fit shared memory");

struct alignas(16) Stage {
  float a_tile[BK][BM + PAD];
  float b_tile[BK][BN + PAD];
};

struct alignas(16) Values {
  float a[TM], b[TN];
};

// One thread's share in loading B, or A transposed: an MN-major matrix, with K as its rows.
template <int WIDTH, bool VECTORS>
class Loader {
  // The threads cover one part of the tile in each pass. Without vectors it is 8 steps of K high,
  // which is a whole sector if K is contiguous, and with the padding puts a warp's writes in 32
  // banks.
  static constexpr int PASS_ROWS = VECTORS ? THREADS / (WIDTH / 4) : 8;
  static constexpr int PASS_COLS = VECTORS ? WIDTH : THREADS / 8;
  static_assert(BK % PASS_ROWS == 0 && WIDTH % PASS_COLS == 0, "the passes must fill the tile");

  const int row = VECTORS ? threadIdx.x / (WIDTH / 4) : threadIdx.x % 8;
  const int col = VECTORS ? threadIdx.x % (WIDTH / 4) * 4 : threadIdx.x / 8;
  const int64_t row_stride, col_stride;  // in bytes, which spares the main loop some shifts
  const char* corner;
  int rows_left, cols_left;

 public:
  __device__ Loader(const entry::Operand& operand, const Element* matrix, const WorkTile& work,
                    int left)
      : row_stride(operand.row_stride * sizeof(Element)),
        col_stride(operand.col_stride * sizeof(Element)),
        corner(
            reinterpret_cast<const char*>(matrix + operand.offset(work.k_begin + row, left + col))),
        rows_left(work.k_end - work.k_begin - row),
        cols_left(operand.cols - left - col) {}

  // The passes that start in the 8 steps of K from `k`.
  __device__ __forceinline__ void load_burst(float (&tile)[BK][WIDTH + PAD], int k) {
#pragma unroll
    for (int r = ceil_div(k, PASS_ROWS) * PASS_ROWS; r < k + 8; r += PASS_ROWS) {
#pragma unroll
      for (int c = 0; c < WIDTH; c += PASS_COLS) {
        const bool inside = rows_left > 0 && c < cols_left;
        const Element* source = reinterpret_cast<const Element*>(corner + c * col_stride);
        float& target = tile[row + r][col + c];
        if constexpr (sizeof(Element) == 4) {
          cp_async<VECTORS ? 16 : 4>(&target, source, inside);
        } else {
          target = inside ? float(*source) : 0;
        }
      }
      corner += PASS_ROWS * row_stride, rows_left -= PASS_ROWS;
    }
  }
};

__device__ __forceinline__ void multiply(const Batch& batch, const StreamK& scheduler,
                                         const WorkTile& work) {
  extern __shared__ Stage stages[];
  const Problem p = batch.problem(work.outer, work.inner);

  // What this thread loads.
  Loader<BM, A_VECTORS> a(batch.a.transposed(), p.a, work, work.row);
  Loader<BN, B_VECTORS> b(batch.b, p.b, work, work.col);
  auto load = [&](Stage& stage, int k) {
    a.load_burst(stage.a_tile, k);
    b.load_burst(stage.b_tile, k);
  };

  // What this thread computes.
  const int warp = threadIdx.x / WARP_SIZE, lane = threadIdx.x % WARP_SIZE;
  const int row = warp / (BN / WN) * WM + (lane / 16 * 2 + lane % 2) * 4;
  const int col = warp % (BN / WN) * WN + lane / 2 % 8 * 4;
  float acc[TM][TN] = {};
  Values values[2];
  auto read = [&](Values& to, const Stage& stage, int k) {
    for (int i = 0; i < TM; i += 4) as_float4(to.a[i]) = as_float4(stage.a_tile[k][row + 4 * i]);
    for (int j = 0; j < TN; j += 4) as_float4(to.b[j]) = as_float4(stage.b_tile[k][col + 8 * j]);
  };

#pragma unroll
  for (int s = 0; s < STAGES - 1; ++s) {
#pragma unroll
    for (int k = 0; k < BK; k += 8) load(stages[s], k);
    cp_async_commit();
  }
  cp_async_wait<STAGES - 2>();
  __syncthreads();
  read(values[0], stages[0], 0);

  // After each barrier, `current` has landed, and every thread has finished reading `spare`.
  int current = 0, spare = STAGES - 1;
  for (int left = work.k_end - work.k_begin; left > 0; left -= BK) {
#pragma unroll
    for (int k = 0; k < BK; ++k) {
      if (k == BK - 1) {  // the next step's values are in the next stage
        cp_async_commit();
        cp_async_wait<STAGES - 2>();
        __syncthreads();
        spare = current;
        current = current + 1 == STAGES ? 0 : current + 1;
      }
      read(values[(k + 1) % 2], stages[current], (k + 1) % BK);
      if (k % 8 == 0) load(stages[spare], k);
      add_outer_product(acc, values[k % 2].a, values[k % 2].b);
    }
  }

#pragma unroll
  for (int i = 0; i < TM; ++i) {
#pragma unroll
    for (int j = 0; j < TN; j += 4) {
      const int y = row + i / 4 * 16 + i % 4, x = col + 8 * j;
      const float* four = &acc[i][j];
      if (work.slot < 0) {
        store4(p, work.row + y, work.col + x, four);
      } else if (work.row + y < work.row_end) {
        as_float4(*scheduler.partial(work.slot, y, x)) = {copied(four[0]), copied(four[1]),
                                                          copied(four[2]), copied(four[3])};
      }
    }
  }
}

__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    batched_fma(Batch batch, StreamK scheduler) {
  scheduler.for_each([&](const WorkTile& work) {
    multiply(batch, scheduler, work);
    cp_async_wait<0>();  // a share of K may go on into another tile, which needs the stages
    __syncthreads();
  });
}

void gemm(const Batch& batch) {
  const StreamK scheduler(batch, BM, BN, BK);
  allow_shared_bytes(batched_fma, SHARED_BYTES);
  batched_fma<<<scheduler.items, THREADS, SHARED_BYTES, batch.stream>>>(batch, scheduler);
  launch_fix_up(batch, scheduler);
}
