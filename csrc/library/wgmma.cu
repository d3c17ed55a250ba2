// Batches of 16-bit products on Hopper, with A and B in either layout.
#include "wgmma_consumer.cuh"

LADDER_RUNG(types = bf16 | fp16, arch = sm_90a);

using A = TmaOperand<Element, BM, A_TRANSPOSED>;
using B = TmaOperand<Element, BN, !B_TRANSPOSED>;
using Job = Pipeline<A, B, CONSUMERS, BLOCKS_PER_SM, Writer<BN>::Staging>;

void gemm(const Batch& batch) {
  const StreamK scheduler(batch, BM, BN, Job::DEPTH, Writer<BN>::READS_C);
  const A a(as_stored(batch.a, A_TRANSPOSED, batch), batch, scheduler.across);
  const B b(as_stored(batch.b, B_TRANSPOSED, batch), batch, scheduler.down);
  Job{scheduler, nullptr, batch, a, b}.launch(tiled_wgmma<Job>, Writer<BN>::Map(batch));
  launch_fix_up(batch, scheduler);
}
