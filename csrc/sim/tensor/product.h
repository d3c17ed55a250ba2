// The arithmetic of a tensor core, whichever instruction feeds it.
#pragma once

#include "base/numbers.h"
#include "machine/warp.h"

namespace sim {

// The bits of a small matrix's elements, row by row.
struct Tile {
  Type type;
  int rows, cols;
  std::vector<uint64_t> bits;
  std::vector<Origin> origins;  // empty while every element is defined

  Tile(Type type, int rows, int cols) : type(type), rows(rows), cols(cols), bits(rows * cols) {}

  Origin origin(int at) const { return origins.empty() ? Origin() : origins[at]; }
  void set_origin(int at, Origin origin) {
    if (origin && origins.empty()) origins.resize(bits.size());
    if (origin) origins[at] = origin;
  }
};

// Where each of the lanes' elements lies in a tile: as row * cols + col, by register, then by place
// in the register, then by lane.
using Layout = std::vector<uint16_t>;

struct Cell {
  int row, col;
};

// `cell_of(lane, i)` gives the lane's element i.
Layout make_layout(int elements, int cols, const std::function<Cell(int lane, int i)>& cell_of);

// The layouts of mma.sync, which wgmma and WMMA repeat.
Cell cell_of_a(Type type, int rows, int lane, int i);
Cell cell_of_b(Type type, int lane, int i);
Cell cell_of_accumulator(int rows, int lane, int i);

constexpr int per_register(Type type) { return type.bits >= 32 ? 1 : 32 / type.bits; }

// Between a warp's registers and a tile, in which the warp's part starts at element `first`.
void gather(Frame& frame, const Regs& regs, const Layout& layout, Tile& tile, int first = 0);
void scatter(Frame& frame, const Regs& regs, const Layout& layout, const Tile& tile, int first = 0,
             Time wgmma_at = 0);

struct Arithmetic {
  int depth = 0;        // how many products are added in one step: by default, 32 bytes of K
  int kept_bits = 25;   // below the largest exponent of a step
  bool widens = false;  // 8-bit reals, to fp16
  bool saturates = false, is_xor = false;  // for integers, and for single bits
};

// d = a @ b + c, where d has its type already. `c` may be null.
void multiply(const Tile& a, const Tile& b, const Tile* c, Tile& d, Arithmetic arithmetic);

}  // namespace sim
