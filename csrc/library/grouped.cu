// A mixture of experts in 16 bits on Hopper. `offs` cuts the rows of A into groups, and each meets
// its own B. With ALONG_K it cuts K instead, and each group makes its own C: the gradient of the
// Bs.
#include "scheduler/groups.cuh"
#include "wgmma_consumer.cuh"

LADDER_RUNG(types = bf16 | fp16, arch = sm_90a);

constexpr bool ALONG_K = tunable("ALONG_K", false);
static_assert(A_TRANSPOSED == ALONG_K && !(ALONG_K && B_TRANSPOSED),
              "groups must run down the rows: along a row, a box starts on a multiple of 16 bytes");

// Two blocks of a cluster lie side by side, so they are always in the same group.
struct Groups {
  static constexpr int BAND = 16;  // tiles down a band of the rasterisation
  const int* offs;
  int groups, m, k;
  int across, tiles_across;  // blocks in a cluster, and clusters in a row of tiles

  __host__ __device__ int cluster() const { return across; }
  int workers(int available) const { return available; }

  template <class Take>
  __device__ __forceinline__ void for_each(Take take) const {
    const int shift = across / 2;
    GroupWalk walk{offs, groups, ALONG_K ? k : m};
    auto down = [&](int rows) { return (unsigned(ALONG_K ? m : rows) + BM - 1) / BM; };
    auto count = [&](int rows) {
      return ALONG_K && walk.group == groups ? 0 : down(rows) * tiles_across;
    };
    for (int tile = blockIdx.x >> shift; walk.reach(tile, count); tile += gridDim.x >> shift) {
      const unsigned own = tile - walk.first_tile, band = BAND * tiles_across;
      const unsigned top = own / band * BAND, height = min(down(walk.end - walk.begin) - top, BAND);
      const int y = (top + own % band % height) * BM;
      const int col = ((own % band / height << shift) + (blockIdx.x & shift)) * BN;
      const int depth = walk.group < groups ? k : 0;  // rows in no group become zeros
      take(ALONG_K ? WorkTile{y, col, 0, walk.group, walk.begin, walk.end, m}
                   : WorkTile{walk.begin + y, col, 0, walk.group, 0, depth, walk.end});
    }
  }
};

// An operand whose rows of K end where the group does. Its tensor map has one matrix of DEPTH rows
// starting at every row. The last step of a group starts above its matrix, where TMA reads zeros.
template <int WIDTH>
struct RaggedOperand : TmaOperand<Element, WIDTH, true> {
  using Whole = TmaOperand<Element, WIDTH, true>;

  RaggedOperand(Operand x, const Batch& batch, int sharers) : Whole(x, batch, sharers) {
    const uint64_t stride = x.rows > 1 ? x.row_stride : 16;
    for (int i = 0; i < Whole::MAPS; ++i) {
      this->maps[i] = make_tensor_map(x.first, Whole::DEPTH, x.cols, stride, Whole::DEPTH / sharers,
                                      {uint64_t(x.rows), stride}, {}, this->box_lines(i));
    }
  }

  __device__ __forceinline__ auto loader(const WorkTile& work, int first) const {
    return [=, load = this->boxes_from(first)](typename Whole::Tile& tile, int k0, Mbarrier& full) {
      load(tile, min(work.k_end - k0 - Whole::DEPTH, 0), /*inner=*/k0, 0, full);
    };
  }
};

using A = std::conditional_t<ALONG_K, RaggedOperand<BM>, TmaOperand<Element, BM, A_TRANSPOSED>>;
using B = std::conditional_t<ALONG_K, RaggedOperand<BN>, TmaOperand<Element, BN, !B_TRANSPOSED>>;
using Job = Pipeline<A, B, CONSUMERS, BLOCKS_PER_SM, Writer<BN>::Staging, Groups>;

void gemm(const Batch& batch) {
  const int across = batch.schedule.across, m = batch.c.rows, k = batch.a.cols;
  const Groups groups{
      batch.offs.first, batch.inner, m, k, across, ceil_div(batch.c.cols, across * BN)};
  const A a(as_stored(batch.a, A_TRANSPOSED, batch), batch, across);
  const B b(as_stored(batch.b, B_TRANSPOSED, batch), batch, 1);
  Job{groups, nullptr, batch, a, b}.launch(tiled_wgmma<Job>, Writer<BN>::Map(batch));
}
