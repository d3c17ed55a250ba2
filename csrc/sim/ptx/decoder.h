// What an instruction's definition asks of the statement that it is decoding. It takes the
// modifiers that it knows. If any is left, or an operand is of the wrong kind, the statement
// becomes a step that reports it, so that only a launch which reaches it is refused.
#pragma once

#include "ptx/code.h"

namespace sim {

// [base + offset], in a space.
struct Address {
  Reg base;
  uint64_t offset;
  Space space;
};

class Decoder {
 public:
  Decoder(Kernel& kernel, Function& function) : kernel(kernel), function(function) {}
  void decode_all();

  using Names = std::initializer_list<std::string_view>;

  const std::string& opcode() const { return statement->opcode; }
  bool take(std::string_view modifier);
  int pick(Names modifiers);  // which of them comes first in the statement, or -1
  int require(Names modifiers);
  void ignore(Names starts);  // hints, which change no result
  Type type();                // the next one
  bool has_type() const;
  std::optional<Space> take_space();
  Space space() { return take_space().value_or(Space::generic); }
  std::optional<Index> take_shape();  // m16n8k8

  size_t operand_count() const { return statement->operands.size(); }
  const Operand& operand(size_t i) const;
  const Operand& part(size_t i, size_t j) const;

  Reg reg(const Operand& operand, Type type = B64);
  Reg source(size_t i, Type type = B64) { return reg(operand(i), type); }
  Regs sources(const Operand& operand, Type type = B64);  // a vector, or one alone
  Regs sources(size_t i, Type type = B64) { return sources(operand(i), type); }
  Reg result(size_t i = 0);    // the first of a pair
  Reg second_result();         // after the |, or a sink
  Regs results(size_t i = 0);  // a vector, or one alone
  Reg constant(uint64_t value);
  int64_t number(size_t i) const;
  Address address(size_t i, Space space);
  const Variable* variable(const Operand& operand) const;
  bool is_predicate(const Operand& operand) const;

  // Whether the value that the statement loads is compared with anything.
  bool result_is_tested() const;

  [[noreturn]] void refuse() const { throw Unreadable{statement->whole}; }
  void expect(bool condition) const {
    if (!condition) refuse();
  }

  Kernel& kernel;
  Function& function;
  const Statement* statement;
  Instruction* instruction;

 private:
  using Declaration = const Scope::Registers*;

  Declaration declaration(const std::string& name) const;
  std::optional<Reg> declared(const std::string& name);
  Reg target(const Operand& operand);
  Reg symbol(const Operand& operand);
  Reg preset(uint64_t constant, decltype(Preset::value) value);
  Reg fresh() { return Reg(function.register_count++); }
  Step decode();

  std::vector<std::string_view> modifiers_;  // those not yet taken
  std::map<std::pair<Declaration, std::string>, Reg> registers_;
  std::map<std::pair<uint64_t, uintptr_t>, Reg> presets_;
};

// At file scope, this gives some opcodes their meaning. A name may take in modifiers, as "cp.async"
// does: the longest that matches is used.
struct Define {
  Define(Decoder::Names names, Step (*decode)(Decoder&));
};

// %tid.x and its kind. The reg is left for the decoder to choose.
std::optional<Preset> special_register(const std::string& name);

}  // namespace sim
