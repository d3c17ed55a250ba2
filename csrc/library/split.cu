// Rung 18, for operands with any strides. It takes the products of a batch one after another.
#include "../18_split_fp32.cu"
#include "repack.cuh"

LADDER_RUNG(types = fp32, precision = split, arch = sm_90a);

void gemm(const Batch& given) {
  Batch batch = given;
  batch.a = with_whole_chunks(given.a, given);
  batch.b = with_whole_chunks(given.b, given);
  for (int outer = 0; outer < batch.outer; ++outer) {
    for (int inner = 0; inner < batch.inner; ++inner) gemm(batch.problem(outer, inner));
  }
}
