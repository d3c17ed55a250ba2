// WMMA. The manual keeps its layouts secret. These are Hopper's, where each shape is several
// mma.sync tiles side by side, and m8n32 is m32n8 transposed.
#include "instructions/access.h"
#include "tensor/mma.h"
#include "trace/trace.h"

namespace sim {
namespace {

enum Role { A, B, SUMS };

struct Sides {
  int rows, cols;
};

Sides sides_of(Role role, Index shape) {
  return {int(role == B ? shape.z : shape.x), int(role == A ? shape.z : shape.y)};
}

Cell cell_in_fragment(Role role, Index shape, Type type, int lane, int i) {
  if (shape.y == 32) {
    const Cell cell =
        cell_in_fragment(role == SUMS ? SUMS : Role(B - role), {32, 8, shape.z}, type, lane, i);
    return {cell.col, cell.row};
  }
  const int rows = std::min(shape.x, 16u);
  const int in_tile = (role == A ? rows * shape.z : role == B ? shape.z * 8 : rows * 8) / LANES;
  const int tile = i / in_tile;
  Cell cell = role == A   ? cell_of_a(type, rows, lane, i % in_tile)
              : role == B ? cell_of_b(type, lane, i % in_tile)
                          : cell_of_accumulator(rows, lane, i % in_tile);
  const bool goes_down = role == A || (role == SUMS && shape.x == 32);
  goes_down ? cell.row += 16 * tile : cell.col += 8 * tile;
  return cell;
}

// An fp16 operand always has 16 elements, so that those of a smaller tile are repeated.
Fragment fragment_of(Role role, Index shape, Type type) {
  const auto [rows, cols] = sides_of(role, shape);
  const int distinct = rows * cols / LANES;
  return {type,
          make_layout(role != SUMS && type == F16 ? 16 : distinct, cols, [&](int lane, int i) {
            return cell_in_fragment(role, shape, type, lane, i % distinct);
          })};
}

Index take_wmma_shape(Decoder& d) {
  constexpr Index SHAPES[] = {{16, 16, 16}, {32, 8, 16}, {8, 32, 16}, {16, 16, 8},
                              {8, 8, 4},    {8, 8, 32},  {8, 8, 128}};
  return SHAPES[d.require(
      {"m16n16k16", "m32n8k16", "m8n32k16", "m16n16k8", "m8n8k4", "m8n8k32", "m8n8k128"})];
}

Type take_operand_type(Decoder& d, Index shape) {
  const Type type = d.type();
  d.expect(type.count == 1 && shape.z % (4 * per_register(type)) == 0);
  return type;
}

// One load or store instruction that ptxas makes: each lane moves `count` neighbouring elements.
struct Piece {
  std::array<uint16_t, LANES> firsts;  // in the tile
  int count;
  Lanes lanes = ALL_LANES;
};

// Each lane moves its own elements, as many together as lie side by side.
std::vector<Piece> pieces_by_lane(const Fragment& fragment, int elements, int step) {
  std::vector<Piece> pieces;
  const Layout& layout = fragment.layout;
  for (int i = 0, count; i < elements; i += count) {
    for (count = 1;
         i + count < elements && layout[(i + count) * LANES] == layout[i * LANES] + count * step;)
      ++count;
    pieces.push_back({{}, count});
    std::copy_n(&layout[i * LANES], LANES, pieces.back().firsts.begin());
  }
  return pieces;
}

// ldmatrix: each lane points at 8 elements.
std::vector<Piece> pieces_by_ldmatrix(Sides sides, bool by_cols) {
  const int lines = by_cols ? sides.cols : sides.rows, chunks = sides.rows * sides.cols / 8;
  std::vector<Piece> pieces((chunks + LANES - 1) / LANES, {{}, 8, Lanes(low_bits(chunks))});
  for (int chunk = 0; chunk < chunks; ++chunk) {
    const int line = chunk % lines, along = chunk / lines * 8;
    pieces[chunk / LANES].firsts[chunk % LANES] =
        by_cols ? along * sides.cols + line : line * sides.cols + along;
  }
  return pieces;
}

const Define MOVE_FRAGMENT({"wmma.load", "wmma.store"}, [](Decoder& d) -> Step {
  const bool is_load = d.statement->modifiers[0] == "load";
  const Role role = Role(std::min(d.require({"a", "b", "c", "d"}), int(SUMS)));
  const bool by_cols = d.require({"row", "col"});
  d.ignore({"sync", "aligned"});
  const Index shape = take_wmma_shape(d);
  const Sides sides = sides_of(role, shape);
  const Address address = d.address(is_load, d.space());
  const Type type = role == SUMS ? d.type() : take_operand_type(d, shape);
  d.expect(role != SUMS ? is_load : type.bits >= 16 && type.count == 1);
  const Fragment fragment = fragment_of(role, shape, type);
  const Regs regs = is_load ? d.results() : d.sources(1, type);
  d.expect(regs.size() * per_register(type) * LANES == fragment.layout.size());
  const Reg stride =
      d.operand_count() > 2 ? d.source(2) : d.constant(by_cols ? sides.rows : sides.cols);

  const int step = by_cols ? sides.cols : 1;
  const bool by_ldmatrix = role != SUMS && type.bits == 16 && address.space == Space::shared;
  const std::vector<Piece> pieces =
      by_ldmatrix ? pieces_by_ldmatrix(sides, by_cols)
                  : pieces_by_lane(fragment, sides.rows * sides.cols / LANES, step);
  for (const Piece& piece : pieces)
    d.expect(piece.count * type.bits % 8 == 0 && piece.count * type.bits <= 128);

  return [=](Warp& warp) {
    if (!warp.converge(is_load ? "load_matrix_sync" : "store_matrix_sync")) return;
    const Values starts = addresses_of(warp, address),
                 &strides = warp.read_defined(stride, "a stride");
    const uint64_t start = starts[0], stride_bits = uint32_t(strides[0]) * uint64_t(type.bits);
    for (int lane = 0; lane < LANES; ++lane) {
      if (starts[warp.lane = lane] == start && uint32_t(strides[lane] ^ strides[0]) == 0) continue;
      fault("divergent warp", "Every lane must give a fragment the same pointer and stride.");
    }
    if (start % 16 != 0 || stride_bits % 128 != 0) {
      fault("misaligned access", "A fragment's pointer and its stride must be multiples of 16 ",
            "bytes. The pointer is ", start % 16, " past one, and the stride is ", stride_bits / 8,
            " bytes.");
    }

    Tile tile(type, sides.rows, sides.cols);
    if (!is_load) gather(*warp.frame, regs, fragment.layout, tile);
    for (const Piece& piece : pieces) {
      const int bytes = piece.count * type.bits / 8;
      Locator locate(warp, address.space, bytes, !is_load);
      Values addresses;
      for (int lane : each(piece.lanes)) {
        const int first = piece.firsts[lane], row = first / sides.cols, col = first % sides.cols;
        addresses[lane] =
            start + ((by_cols ? col : row) * stride_bits + (by_cols ? row : col) * type.bits) / 8;
        const Place place = locate(lane, addresses[lane]);
        is_load ? load_elements(Accessor(warp, lane, Agent::warp), place, tile, first, step,
                                piece.count)
                : store_elements(Accessor(warp, lane), place, tile, first, step, piece.count);
      }
      const char* name = by_ldmatrix ? "ldmatrix" : is_load ? "ld" : "st";
      if (tracing)
        trace_request(warp, {name, is_load ? Op::load : Op::store, bytes, piece.lanes, addresses});
    }
    if (is_load) scatter(*warp.frame, regs, fragment.layout, tile);
  };
});

const Define MULTIPLY_FRAGMENTS({"wmma.mma"}, [](Decoder& d) -> Step {
  Arithmetic arithmetic = take_arithmetic(d);
  d.ignore({"row", "col"});
  const Index shape = take_wmma_shape(d);
  const Type result = d.type(), second = d.type();
  const bool names_operands = d.has_type();  // or else they are fp16
  const Type a = names_operands ? second : F16,
             b = names_operands ? take_operand_type(d, shape) : F16;
  const Type old = names_operands ? d.type() : second;
  d.expect(a.bits == b.bits && shape.z % (4 * per_register(a)) == 0 && result.bits >= 16 &&
           old.bits >= 16);
  if (a == TF32) arithmetic.depth = 4;
  return product_step(d, "mma_sync", shape,
                      {fragment_of(SUMS, shape, result), fragment_of(A, shape, a),
                       fragment_of(B, shape, b), fragment_of(SUMS, shape, old)},
                      arithmetic);
});

}  // namespace
}  // namespace sim
