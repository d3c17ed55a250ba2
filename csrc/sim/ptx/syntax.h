// A PTX file as it is written, before any instruction has been given a meaning.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "base/numbers.h"
#include "base/text.h"

namespace sim {

enum class Space : uint8_t { generic, global, shared, local, param, constant };

struct Operand {
  enum Kind { name, integer, single, real, address, vector, list, pair } kind;
  std::string text;            // a name
  uint64_t value = 0;          // a number's bits, or what is added to a name
  bool negated = false;        // !p
  std::vector<Operand> parts;  // of [address], {vector}, (list) or a|pair
};

struct Statement {
  std::string whole;  // such as ld.shared.v4.f32
  std::string opcode;
  std::vector<std::string> modifiers;
  std::vector<Operand> operands;
  std::optional<Operand> guard;
  bool is_legible = true;  // whether the operands could be read
  int scope;
  Site site;
};

struct Variable {
  std::string name;
  Space space;
  size_t bytes, align, element_bytes;
  bool is_dynamic;  // extern __shared__
  std::vector<Operand> initial;
};

// What is declared between a pair of braces.
struct Scope {
  int parent;
  struct Registers {
    uint64_t count;  // 9 for %r<9>, and 0 for a lone name
    bool are_predicates;
  };
  std::map<std::string, Registers> registers;
  std::map<std::string, const Variable*> variables;
  std::map<std::string, std::vector<std::string>> branch_tables;
  std::map<std::string, int> labels;
};

// A kernel or a device function.
struct Routine {
  std::string name;
  bool is_kernel = false;
  std::vector<const Variable*> results, parameters;
  std::vector<Statement> statements;  // none if it is only declared
  std::vector<Scope> scopes;
  std::optional<Index> most_threads, exact_threads, cluster;
  int registers = 0;            // for each thread, as ptxas reported
  bool moves_registers = true;  // unless ptxas ignored its setmaxnreg
};

struct Module {
  std::deque<Variable> all_variables;  // in the order of their declarations
  std::map<std::string, const Variable*> variables;
  std::map<std::string, Routine> routines;
};

// Thrown for PTX that the simulator can give no meaning to.
struct Unreadable {
  std::string what;
};

void read_ptx(std::string_view text, Module& module);

std::string demangled(const std::string& symbol);

}  // namespace sim
