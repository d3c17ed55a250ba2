// PTX, decoded once into steps that run for a whole warp.
#pragma once

#include <functional>
#include <memory>

#include "ptx/syntax.h"

namespace sim {

struct Warp;
struct Frame;
struct Kernel;

// A register. Constants and special registers such as %tid.x are given one too.
enum class Reg : uint32_t { none };
using Regs = std::vector<Reg>;

using Step = std::function<void(Warp&)>;

struct Instruction {
  Step step;
  Reg guard = Reg::none;
  bool guard_negated = false;
  Site site;
  // Lanes that have parted meet again because those of the lowest rank run first. A loop's whole
  // body ranks before its exits, and lanes that go round again wait at the rank of its end.
  int rank = 0, rank_of_loop_end = 0;
  // A shared load as ptxas will emit it: this wide from this offset, or 0 if another takes it in.
  bool is_load = false;
  int merged_bytes = 0, merged_offset = 0;
};

// A register that has its value when the function starts.
struct Preset {
  Reg reg;
  uint64_t constant;
  uint64_t (*value)(const Warp&, int lane, uint64_t constant);  // null for the constant itself
};

struct Function {
  const Routine* routine;
  std::vector<Instruction> code;  // one for each statement
  std::vector<Preset> presets;
  size_t register_count = 1;
  std::map<const Variable*, uint32_t> local_offsets;  // parameters and local arrays, in its frame
  uint32_t local_bytes = 0;
  std::vector<std::unique_ptr<Frame>> spare_frames;

  Function();
  ~Function();
};

struct SharedArray {
  std::string name;
  uint32_t offset;   // in the block's shared memory, as on a GPU
  uint32_t address;  // as the kernel sees it: the same in its low 20 bits
  uint32_t bytes;
};

// A kernel, with the functions that it calls.
struct Kernel {
  const Module& module;
  const Routine& routine;
  std::string name;
  std::vector<SharedArray> arrays;  // by address. The dynamic one has no size until a launch
  size_t dynamic_array;
  uint32_t static_bytes = 0, parameter_bytes = 0;
  std::map<const Variable*, uint32_t> addresses;  // of its shared arrays and parameters

  Kernel(const Module& module, const Routine& routine);
  Function& function(const Routine& routine);  // decoded on first use

 private:
  void lay_out_shared_memory();

  std::map<const Routine*, Function> functions_;
};

constexpr uint32_t RESERVED_SHARED_BYTES = 1024;  // CUDA's own, at the start of every block's

// The declaration that `name` stands for in a scope, if any.
const Variable* find_variable(const Module&, const Routine&, int scope, const std::string& name);
std::vector<int> branch_targets(const Routine&, const Statement&);

void rank_instructions(Function& function);
void merge_shared_loads(const Kernel& kernel, Function& function);

// A device function's address is that of its routine, hidden from every memory space.
uint64_t address_of(const Module& module, const Routine& routine);
const Routine* routine_at(const Module& module, uint64_t address);

}  // namespace sim
