// The runtime's calls about memory.
#include "memory/spaces.h"
#include "runtime/api.h"
#include "runtime/launch.h"
#include "trace/sample.h"

using namespace sim;

namespace {

std::map<const void*, std::string>& symbols_of_variables() {
  static std::map<const void*, std::string> all;
  return all;
}

// Some bytes of the host's memory or of the GPU's: the address tells which.
struct Bytes {
  uint8_t* data;
  History* history = nullptr;
  size_t at = 0;

  Bytes(const void* pointer, size_t size, bool writes)
      : data(static_cast<uint8_t*>(const_cast<void*>(pointer))) {
    if (!global_region_near(uint64_t(pointer))) return;
    const Place place = locate(uint64_t(pointer), size, 1, writes);
    data = place.bytes(), history = place.region->history.get(), at = place.at;
  }
};

void copy_row(void* to, const void* from, size_t size) {
  const Bytes source(from, size, false), target(to, size, true);
  std::memmove(target.data, source.data, size);
  if (!target.history) return;
  target.history->set_origin(target.at, size, {});
  if (!source.history) return;
  source.history->refine(source.at | size);
  for (size_t i = 0, step = source.history->cell_bytes(); i < size; i += step) {
    if (const Origin origin = source.history->origin(source.at + i))
      target.history->set_origin(target.at + i, step, origin.read_at(host_site()));
  }
}

char* offset(const void* pointer, size_t bytes) {
  return reinterpret_cast<char*>(uint64_t(pointer) + bytes);
}

char* address_of_symbol(const void* symbol, size_t bytes) {
  const auto variable = module.variables.find(symbols_of_variables()[symbol]);
  if (variable == module.variables.end())
    fault("wrong symbol", "It names no __device__ or __constant__ variable.");
  return reinterpret_cast<char*>(global_variable(module, *variable->second).start + bytes);
}

}  // namespace

extern "C" {

void __cudaRegisterVar(void**, char* variable, char*, const char* symbol, int, size_t, int, int) {
  symbols_of_variables()[variable] = symbol;
}

cudaError_t cudaMalloc(void** pointer, size_t size) {
  return *pointer = reinterpret_cast<void*>(allocate_workspace(size).start), cudaSuccess;
}

cudaError_t cudaFree(void* pointer) {
  Region* region = global_region_near(uint64_t(pointer));
  if (!pointer) return cudaSuccess;
  if (!region || region->start != uint64_t(pointer) || region->name != "workspace" ||
      region->is_freed) {
    fault("wrong pointer", "It frees what cudaMalloc did not return, or frees it twice.");
  }
  region->free();
  return cudaSuccess;
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int byte, size_t width, size_t height,
                              cudaStream_t stream) {
  require_callers_stream(stream);
  const InsideRuntime inside;
  if (sampling && byte == 0 && width * height >= Zeros<uint8_t>::LARGE) return cudaSuccess;
  for (size_t row = 0; width > 0 && row < height; ++row) {
    const Bytes target(offset(to, row * pitch), width, true);
    std::memset(target.data, byte, width);
    if (target.history) target.history->set_origin(target.at, width, {});
  }
  return cudaSuccess;
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t height, cudaMemcpyKind) {
  for (size_t row = 0; width > 0 && row < height; ++row)
    copy_row(offset(to, row * to_pitch), offset(from, row * from_pitch), width);
  return cudaSuccess;
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int byte, size_t width, size_t height) {
  return cudaMemset2DAsync(to, pitch, byte, width, height, nullptr);
}

cudaError_t cudaMemset(void* to, int byte, size_t size) {
  return cudaMemset2D(to, 0, byte, size, 1);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  return cudaMemcpy2D(to, 0, from, 0, size, 1, kind);
}

cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  return *address = address_of_symbol(symbol, 0), cudaSuccess;
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t size, size_t at,
                               cudaMemcpyKind kind) {
  return cudaMemcpy(address_of_symbol(symbol, at), from, size, kind);
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t at,
                                 cudaMemcpyKind kind) {
  return cudaMemcpy(to, address_of_symbol(symbol, at), size, kind);
}

// Everything happens at once, so a stream changes no result.
cudaError_t cudaMallocAsync(void** pointer, size_t size, cudaStream_t) {
  return cudaMalloc(pointer, size);
}
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t) { return cudaFree(pointer); }
cudaError_t cudaMemsetAsync(void* to, int byte, size_t size, cudaStream_t stream) {
  return cudaMemset2DAsync(to, 0, byte, size, 1, stream);
}
cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  require_callers_stream(stream);
  return cudaMemcpy2D(to, to_pitch, from, from_pitch, width, height, kind);
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, 0, from, 0, size, 1, kind, stream);
}
cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size, size_t at,
                                    cudaMemcpyKind kind, cudaStream_t) {
  return cudaMemcpyToSymbol(symbol, from, size, at, kind);
}

}  // extern "C"
