// A piece of memory with bounds of its own: an operand, a workspace, a variable or a shared array.
#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <unordered_map>

#include "memory/history.h"

namespace sim {

// What has been released through an atomic word: to the block that did so last, and to everyone.
struct Released {
  uint32_t block = 0;
  Clock to_block, to_gpu;
};

// Gives zeros. The pages of a large array take no memory until they are written.
template <class T>
struct Zeros {
  using value_type = T;
  static constexpr size_t LARGE = 1 << 20;

  T* allocate(size_t count) {
    constexpr int FLAGS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void* const memory =
        count < LARGE ? std::calloc(count, sizeof(T))
                      : mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE, FLAGS, -1, 0);
    if (!memory || memory == MAP_FAILED) throw std::bad_alloc();
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, size_t count) {
    count < LARGE ? std::free(memory) : void(munmap(memory, count * sizeof(T)));
  }
  void construct(T*) {}
  bool operator==(const Zeros&) const { return true; }
  bool operator!=(const Zeros&) const { return false; }
};

struct Region {
  std::string name;
  Space space;
  uint64_t start;  // a generic address
  uint64_t span;   // from there to its last byte
  // Only rows are stored, and not the gaps between them, which are out of bounds.
  uint64_t row_bytes, pitch;
  std::vector<uint8_t, Zeros<uint8_t>> data;

  int element_bytes = 0;  // if it is a matrix
  bool is_output = false, is_freed = false;
  Block* block = nullptr;            // if it is shared memory
  std::unique_ptr<History> history;  // if it may be written
  std::unordered_map<size_t, Released> released;

  Region() = default;
  Region(std::string name, Space space, uint64_t start, uint64_t row_bytes, uint64_t rows = 1,
         uint64_t pitch = 0);

  void keep_history(Origin initial) { history = std::make_unique<History>(data.size(), initial); }

  void free() { *this = Region(name, space, start, 0), is_freed = true; }

  static constexpr size_t OUTSIDE = ~size_t(0);

  // Where these bytes are in `data`.
  size_t find(uint64_t address, uint64_t bytes) const {
    const uint64_t offset = address - start;
    if (offset >= span || bytes > span - offset) return OUTSIDE;
    if (pitch == row_bytes) return offset;
    const uint64_t row = offset / pitch, col = offset - row * pitch;
    return col + bytes <= row_bytes ? row * row_bytes + col : OUTSIDE;
  }

  std::string place_text(size_t at) const;  // "byte 4 of a_tile", or "row 1, column 2 of C"
};

}  // namespace sim
