// The C function that Python calls. The build puts it after the kernel's own file, which defines
// `gemm` for a Problem, as a rung does, or for a whole Batch.
#pragma once

#include <exception>  // and no larger header, which would slow every build

#include "batch.cuh"

void gemm(const Problem& p);

// For a rung: a file's own gemm(Batch) is preferred to a template. A grid is at most 65,535 blocks
// high, and cutting a huge C into panels spares that limit to any block that covers 4 rows or more.
template <int64_t LADDER_PANEL = (1 << 18) - 256>
void gemm(const entry::Batch& batch) {
  const Problem whole = batch.problem();
  // These are numbered by the rows and columns of the whole.
  if (batch.bias.first || batch.scale_a.first || batch.offs.first) return gemm(whole);
  for (int64_t row = 0; row < whole.m; row += LADDER_PANEL) {
    for (int64_t col = 0; col < whole.n; col += LADDER_PANEL) {
      Problem panel = whole;
      panel.m = whole.m - row < LADDER_PANEL ? whole.m - row : LADDER_PANEL;
      panel.n = whole.n - col < LADDER_PANEL ? whole.n - col : LADDER_PANEL;
      panel.a += row * whole.lda;
      panel.b += col;
      panel.c += row * whole.ldc + col;
      gemm(panel);
      if (cudaPeekAtLastError() != cudaSuccess) return;
    }
  }
}

// Returns null, or the reason why the launch failed. The caller has made the right context current.
extern "C" __attribute__((visibility("default"))) const char* ladder_gemm(
    const entry::Batch* batch) {
  try {
    gemm(*batch);
    const cudaError_t error = cudaGetLastError();
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
  } catch (const std::exception& exception) {
    static thread_local std::exception_ptr kept;  // for its text, until the caller has read it
    kept = std::current_exception();
    return *exception.what() ? exception.what() : "gemm threw an exception";
  }
}
