// Which lane holds which element. csrc/include/ptx/mma.cuh draws the usual case.
#include "instructions/access.h"
#include "tensor/mma.h"

namespace sim {

Layout make_layout(int elements, int cols, const std::function<Cell(int lane, int i)>& cell_of) {
  Layout layout;
  for (int i = 0; i < elements; ++i) {
    for (int lane = 0; lane < LANES; ++lane)
      layout.push_back(cell_of(lane, i).row * cols + cell_of(lane, i).col);
  }
  return layout;
}

// Four lanes share a row, a register each. The next register is 8 rows down, or else further along.
Cell cell_of_a(Type type, int rows, int lane, int i) {
  const int packed = per_register(type), reg = i / packed, down = rows / 8;
  return {lane / 4 + reg % down * 8, (reg / down * 4 + lane % 4) * packed + i % packed};
}

Cell cell_of_b(Type type, int lane, int i) {
  const Cell transposed = cell_of_a(type, 8, lane, i);
  return {transposed.col, transposed.row};
}

Cell cell_of_accumulator(int rows, int lane, int i) {
  const int pair = i / 2, down = rows / 8;
  return {lane / 4 + pair % down * 8, pair / down * 8 + lane % 4 * 2 + i % 2};
}

void gather(Frame& frame, const Regs& regs, const Layout& layout, Tile& tile, int first) {
  const int packed = per_register(tile.type), bits = tile.type.bits;
  const uint16_t* at = layout.data();
  for (const Reg reg : regs) {
    const Values& values = frame[reg];
    const Status& status = frame.status_of(reg);
    for (int place = 0; place < packed; ++place, at += LANES) {
      for (int lane = 0; lane < LANES; ++lane)
        tile.bits[first + at[lane]] = values[lane] >> place * bits;
      for (int lane : each(status.undefined))
        tile.set_origin(first + at[lane], status.origin.read_at(running->site()));
    }
  }
}

void scatter(Frame& frame, const Regs& regs, const Layout& layout, const Tile& tile, int first,
             Time wgmma_at) {
  const int packed = per_register(tile.type), bits = tile.type.bits;
  const uint16_t* at = layout.data();
  for (const Reg reg : regs) {
    Values& values = frame[reg] = {};
    Status& status = frame.status_of(reg) = {tile.origins.empty() ? 0 : ALL_LANES, {}, wgmma_at};
    for (int place = 0; place < packed; ++place, at += LANES) {
      for (int lane = 0; lane < LANES; ++lane)
        values[lane] |= (tile.bits[first + at[lane]] & low_bits(bits)) << place * bits;
      for (int lane : each(status.undefined)) {  // a register is undefined only if all of it is
        const Origin origin = tile.origins[first + at[lane]];
        origin ? void(status.origin = origin) : void(status.undefined &= ~only(lane));
      }
    }
  }
}

void load_elements(const Accessor& reader, Place place, Tile& tile, int first, int step,
                   int count) {
  const int bits = tile.type.bits, bytes = count * bits / 8;
  const History* history = place.region->history.get();
  check_read(reader, place, bytes);
  uint8_t data[16 + 8];
  std::memcpy(data, place.bytes(), bytes);
  for (int i = 0; i < count; ++i) {
    uint64_t word;
    std::memcpy(&word, data + i * bits / 8, 8);
    tile.bits[first + i * step] = word >> i * bits % 8;
    if (history)
      tile.set_origin(first + i * step,
                      history->origin(place.at + i * bits / 8).read_at(reader.touch.site));
  }
}

void store_elements(const Accessor& writer, Place place, const Tile& tile, int first, int step,
                    int count) {
  const int size = tile.type.bytes(), together = tile.origins.empty() ? count : 1;
  uint8_t data[16 + 8];
  for (int i = 0; i < count; ++i) std::memcpy(data + i * size, &tile.bits[first + i * step], 8);
  for (int i = 0; i < count; i += together) {
    write_bytes(writer, {place.region, place.at + i * size}, data + i * size, together * size,
                tile.origin(first + i * step));
  }
}

}  // namespace sim
