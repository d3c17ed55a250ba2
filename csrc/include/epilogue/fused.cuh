// The epilogue of a kernel that takes more operands than A and B. The build defines a macro for
// each step that it is to fuse, so that the others cost it nothing. problem.cuh includes this file.
#pragma once

#ifdef LADDER_ACTIVATION
  #include "epilogue/activations.cuh"
#endif

// TMA's stores leave the edges of C to the hardware, so a row or a column may lie past them. It
// then reads the last one's operands: a guarded load could not be shared between outputs.
__device__ __forceinline__ entry::LoadedColumn Problem::column(int col) const {
  entry::LoadedColumn found;
#ifdef LADDER_ROW_SCALES  // each is contiguous
  found.scale = scale_b.first[min(col, int(n) - 1)];
#endif
#ifdef LADDER_BIAS
  if (bias) found.bias = bias[min(col, int(n) - 1)];
#endif
  return found;
}

__device__ __forceinline__ float Problem::epilogue(float acc, int row, int col,
                                                   entry::Column column, float old) const {
  row = min(row, int(m) - 1), col = min(col, int(n) - 1);
  float factor = alpha;
#if defined(LADDER_TENSOR_SCALES)
  factor *= *scale_a.first * *scale_b.first;
#elif defined(LADDER_ROW_SCALES)
  factor *= scale_a.first[row], acc *= column.scale;
#endif
  float value = factor * acc + column.bias + old;
#ifdef LADDER_ACTIVATION
  value = entry::LADDER_ACTIVATION(value);
#endif
#ifdef LADDER_GATE
  value *= float(gate.at(row, col));
#endif
#ifdef LADDER_RESIDUAL
  value += float(residual.at(row, col));
#endif
  return value;
}

// As in problem.cuh, but beta * C comes before the activation.
__device__ __forceinline__ void store(const Problem& p, int row, int col, float acc) {
  if (row >= int(p.m) || col >= int(p.n)) return;
  Output* c = &p.c[row * p.ldc + col];
  *c = Output(p.epilogue(acc, row, col, p.column(col), p.beta == 0 ? -0.0f : p.beta * float(*c)));
}

namespace entry {

// The `mine` of another lane.
__device__ __forceinline__ Column shuffled([[maybe_unused]] Column mine,
                                           [[maybe_unused]] int lane) {
  Column theirs;
#ifdef LADDER_ROW_SCALES
  theirs.scale = __shfl_sync(~0u, mine.scale, lane);
#endif
#ifdef LADDER_BIAS
  theirs.bias = __shfl_sync(~0u, mine.bias, lane);
#endif
  return theirs;
}

}  // namespace entry
