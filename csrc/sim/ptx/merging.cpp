// Which shared loads ptxas will merge. It joins neighbouring words into one LDS.64 or LDS.128 if
// they are read from one base register, with no store, barrier or branch between them, and if it
// can prove the address aligned.
#include <algorithm>
#include <set>

#include "ptx/code.h"

namespace sim {
namespace {

constexpr int VECTOR_BITS = 4;  // no load needs more than 2^4 bytes of alignment

int zeros_of(uint64_t value) { return __builtin_ctzll(value | 1 << VECTOR_BITS); }

// How many of each register's lowest bits are always zero.
class Alignments {
 public:
  Alignments(const Kernel& kernel, const Routine& routine) : kernel_(kernel), routine_(routine) {
    for (const Statement& statement : routine.statements) {
      if (!statement.operands.empty() && statement.operands[0].kind == Operand::name) {
        zeros_[statement.operands[0].text] = VECTOR_BITS;
      }
    }
    for (bool changed = true; std::exchange(changed, false);) {
      for (const Statement& statement : routine.statements) {
        if (statement.operands.empty() || statement.operands[0].kind != Operand::name) continue;
        int& zeros = zeros_[statement.operands[0].text];
        const int made = zeros == 0 ? 0 : of_result(statement);
        if (made < zeros) zeros = made, changed = true;
      }
    }
  }

  // Without the constant that is added to it.
  int of_base(const Operand& operand, int scope) const {
    if (operand.kind != Operand::name) return operand.kind == Operand::integer ? VECTOR_BITS : 0;
    if (const auto found = zeros_.find(operand.text); found != zeros_.end()) return found->second;
    const Variable* variable = find_variable(kernel_.module, routine_, scope, operand.text);
    const auto address = kernel_.addresses.find(variable);
    return address == kernel_.addresses.end() ? 0 : zeros_of(address->second);
  }

 private:
  int of_result(const Statement& statement) const {
    const auto& operands = statement.operands;
    const auto in = [&](size_t i) {
      if (i >= operands.size()) return 0;
      return std::min(of_base(operands[i], statement.scope), zeros_of(operands[i].value));
    };
    const std::string& op = statement.opcode;
    const bool is_low = !statement.modifiers.empty() && statement.modifiers[0] != "hi";
    if (op == "mov" || op == "cvt" || op == "neg") return in(1);
    if (op == "add" || op == "sub" || op == "or" || op == "xor" || op == "selp") {
      return std::min(in(1), in(2));
    }
    if (op == "and") return std::max(in(1), in(2));
    if (op == "mul" && is_low) return in(1) + in(2);
    if (op == "mad" && is_low) return std::min(in(1) + in(2), in(3));
    if (op == "shl" && operands.size() == 3) return in(1) + operands[2].value % 64;
    return 0;
  }

  const Kernel& kernel_;
  const Routine& routine_;
  std::map<std::string, int> zeros_;
};

struct Loads {
  int base_zeros;
  std::map<int64_t, Instruction*> by_offset;
};

void merge(const Loads& loads) {
  std::set<int64_t> taken;
  for (const int width : {16, 8}) {
    if (width > 1 << loads.base_zeros) continue;
    for (const auto& [offset, first] : loads.by_offset) {
      const int64_t start = offset & -width;
      if (taken.count(offset) || first->merged_bytes >= width) continue;
      const auto from = loads.by_offset.lower_bound(start);
      const auto to = loads.by_offset.lower_bound(start + width);
      int covered = 0;
      for (auto it = from; it != to; ++it) covered += it->second->merged_bytes;
      if (2 * covered <= width) continue;
      for (auto it = from; it != to; ++it) it->second->merged_bytes = 0, taken.insert(it->first);
      first->merged_bytes = width;
      first->merged_offset = start - offset;
    }
  }
}

bool has_modifier(const Statement& statement, std::string_view start) {
  return std::any_of(statement.modifiers.begin(), statement.modifiers.end(),
                     [&](const std::string& it) { return it.rfind(start, 0) == 0; });
}

}  // namespace

void merge_shared_loads(const Kernel& kernel, Function& function) {
  static const std::set<std::string> ENDERS = {"bra",     "brx",    "call",     "bar",
                                               "barrier", "st",     "cp",       "atom",
                                               "red",     "membar", "mbarrier", "fence"};
  const Routine& routine = *function.routine;
  std::optional<Alignments> alignments;  // most kernels have no narrow load to need them
  std::set<int> labelled;
  for (const Scope& scope : routine.scopes) {
    for (const auto& [name, at] : scope.labels) labelled.insert(at);
  }

  std::map<std::string, Loads> open;
  const auto close_all = [&] {
    for (const auto& [base, loads] : open) merge(loads);
    open.clear();
  };
  for (size_t at = 0; at < routine.statements.size(); ++at) {
    const Statement& statement = routine.statements[at];
    Instruction& instruction = function.code[at];
    const bool is_global_store = statement.opcode == "st" && has_modifier(statement, "global");
    if (labelled.count(at) || (ENDERS.count(statement.opcode) && !is_global_store)) close_all();
    const bool is_narrow = instruction.merged_bytes == 4 || instruction.merged_bytes == 8;
    if (!is_narrow || statement.guard || !has_modifier(statement, "shared") ||
        has_modifier(statement, "volatile")) {
      continue;
    }
    if (!alignments) alignments.emplace(kernel, routine);
    const Operand& base = statement.operands[1].parts[0];
    Loads& loads = open[base.text];
    loads.base_zeros = alignments->of_base(base, statement.scope);
    loads.by_offset[int32_t(base.value)] = &instruction;
  }
  close_all();
}

}  // namespace sim
