// The order in which parted lanes should run. The compiler may put the body of an `if` anywhere, so
// the order of the text will not do. This is Bourdoncle's weak topological order (1993).
#include <algorithm>
#include <climits>

#include "ptx/code.h"

namespace sim {
namespace {

template <class Field>
auto* find_in_scopes(const Routine& routine, int scope, Field field, const std::string& name) {
  for (; scope >= 0; scope = routine.scopes[scope].parent) {
    const auto& names = routine.scopes[scope].*field;
    if (const auto found = names.find(name); found != names.end()) return &found->second;
  }
  return decltype(&(routine.scopes[0].*field).begin()->second)(nullptr);
}

// It ranks basic blocks from the last to the first. Each is known by its first instruction.
class Ranker {
 public:
  explicit Ranker(Function& function)
      : code_(function.code), blocks_(code_.size()), rank_(2 * code_.size()) {
    const Routine& routine = *function.routine;
    std::vector<bool> has_label(code_.size() + 1);
    for (const Scope& scope : routine.scopes) {
      for (const auto& [name, at] : scope.labels) has_label[at] = true;
    }
    for (int first = 0, at = 0; at < int(code_.size()); ++at) {
      const Statement& statement = routine.statements[at];
      std::vector<int> next = branch_targets(routine, statement);
      const bool jumps = !next.empty() || statement.opcode == "ret" || statement.opcode == "exit";
      if (!jumps && !has_label[at + 1]) continue;
      if (!jumps || statement.guard) next.push_back(at + 1);
      blocks_[first] = {at + 1, next};
      first = at + 1;
    }
  }

  // Returns the earliest visit that can be reached from this block.
  int visit(int first) {
    Block& block = blocks_[first];
    stack_.push_back(first);
    int earliest = block.visit = ++visits_;
    bool is_in_loop = false;
    for (const int next : block.next) {
      const int reached = blocks_[next].visit ? blocks_[next].visit : visit(next);
      if (reached <= earliest) earliest = reached, is_in_loop = true;
    }
    if (earliest != block.visit) return earliest;

    block.visit = INT_MAX;
    for (; stack_.back() != first; stack_.pop_back()) blocks_[stack_.back()].visit = 0;
    stack_.pop_back();
    if (is_in_loop) {  // this block heads it, and the rest is ordered afresh without it
      code_[first].rank_of_loop_end = --rank_;
      for (const int next : block.next) {
        if (!blocks_[next].visit) visit(next);
      }
    }
    for (int at = block.end; at-- > first;) code_[at].rank = --rank_;
    return earliest;
  }

 private:
  struct Block {
    int end;
    std::vector<int> next;
    int visit = 0;
  };

  std::vector<Instruction>& code_;
  std::vector<Block> blocks_;
  std::vector<int> stack_;
  int rank_, visits_ = 0;
};

}  // namespace

std::vector<int> branch_targets(const Routine& routine, const Statement& statement) {
  if ((statement.opcode != "bra" && statement.opcode != "brx") || statement.operands.empty()) {
    return {};
  }
  const std::string& named = statement.operands.back().text;
  const auto* table = find_in_scopes(routine, statement.scope, &Scope::branch_tables, named);
  std::vector<int> targets;
  for (const std::string& label : table ? *table : std::vector{named}) {
    const int* at = find_in_scopes(routine, statement.scope, &Scope::labels, label);
    if (!at) return {};
    targets.push_back(*at);
  }
  return targets;
}

void rank_instructions(Function& function) { Ranker(function).visit(0); }

}  // namespace sim
