#include "ptx/decoder.h"

#include <algorithm>
#include <cstdio>
#include <set>

#include "base/fault.h"
#include "machine/warp.h"
#include "memory/spaces.h"

namespace sim {
namespace {

auto& definitions() {
  static std::map<std::string, Step (*)(Decoder&), std::less<>> all;
  return all;
}

}  // namespace

Define::Define(Decoder::Names names, Step (*decode)(Decoder&)) {
  for (const std::string_view name : names) definitions().emplace(name, decode);
}

void Decoder::decode_all() {
  function.code.resize(function.routine->statements.size());
  for (size_t at = 0; at < function.code.size(); ++at) {
    statement = &function.routine->statements[at];
    instruction = &function.code[at];
    instruction->site = statement->site;
    try {
      instruction->step = decode();
    } catch (const Unreadable& unreadable) {
      instruction->merged_bytes = 0;
      instruction->step = [what = unreadable.what](Warp&) { lacks(what); };
    }
  }
}

Step Decoder::decode() {
  if (statement->guard) {
    instruction->guard = reg(*statement->guard, PRED);
    instruction->guard_negated = statement->guard->negated;
  }
  expect(statement->is_legible);
  std::string_view name = statement->whole;
  size_t in_name = statement->modifiers.size();
  auto found = definitions().find(name);
  for (; found == definitions().end(); found = definitions().find(name)) {
    expect(in_name-- > 0);
    name = name.substr(0, name.rfind('.'));
  }
  modifiers_.assign(statement->modifiers.begin() + in_name, statement->modifiers.end());
  Step step = found->second(*this);
  expect(modifiers_.empty());
  return step;
}

bool Decoder::take(std::string_view modifier) { return pick({modifier}) == 0; }

int Decoder::pick(Names names) {
  const auto found =
      std::find_first_of(modifiers_.begin(), modifiers_.end(), names.begin(), names.end());
  if (found == modifiers_.end()) return -1;
  const int which = std::find(names.begin(), names.end(), *found) - names.begin();
  modifiers_.erase(found);
  return which;
}

int Decoder::require(Names names) {
  const int which = pick(names);
  expect(which >= 0);
  return which;
}

void Decoder::ignore(Names starts) {
  for (const std::string_view start : starts) {
    const auto matches = [&](std::string_view it) { return it.substr(0, start.size()) == start; };
    modifiers_.erase(std::remove_if(modifiers_.begin(), modifiers_.end(), matches),
                     modifiers_.end());
  }
}

bool Decoder::has_type() const {
  return std::any_of(modifiers_.begin(), modifiers_.end(), Type::named);
}

Type Decoder::type() {
  const auto found = std::find_if(modifiers_.begin(), modifiers_.end(), Type::named);
  expect(found != modifiers_.end());
  const Type type = *Type::named(*found);
  modifiers_.erase(found);
  return type;
}

std::optional<Space> Decoder::take_space() {
  constexpr Space SPACES[] = {Space::global, Space::shared, Space::shared,
                              Space::shared, Space::local,  Space::param,
                              Space::param,  Space::param,  Space::constant};
  const int which = pick({"global", "shared", "shared::cta", "shared::cluster", "local", "param",
                          "param::entry", "param::func", "const"});
  return which < 0 ? std::nullopt : std::optional(SPACES[which]);
}

std::optional<Index> Decoder::take_shape() {
  for (const std::string_view modifier : modifiers_) {
    Index shape;
    if (std::sscanf(std::string(modifier).c_str(), "m%3un%3uk%3u", &shape.x, &shape.y, &shape.z) >=
        2) {
      return take(modifier), shape;
    }
  }
  return {};
}

const Operand& Decoder::operand(size_t i) const {
  expect(i < operand_count());
  return statement->operands[i];
}

const Operand& Decoder::part(size_t i, size_t j) const {
  expect(j < operand(i).parts.size());
  return operand(i).parts[j];
}

int64_t Decoder::number(size_t i) const {
  expect(operand(i).kind == Operand::integer);
  return operand(i).value;
}

const Variable* Decoder::variable(const Operand& operand) const {
  if (operand.kind != Operand::name || operand.text[0] == '%') return nullptr;
  return find_variable(kernel.module, *function.routine, statement->scope, operand.text);
}

Decoder::Declaration Decoder::declaration(const std::string& name) const {
  const std::string stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  const uint64_t number = stem == name ? ~0ull : std::strtoull(&name[stem.size()], nullptr, 10);
  const std::vector<Scope>& scopes = function.routine->scopes;
  for (int scope = statement->scope; scope >= 0; scope = scopes[scope].parent) {
    const auto& names = scopes[scope].registers;
    auto found = names.find(stem);
    if (found == names.end() || number >= found->second.count) found = names.find(name);
    if (found != names.end()) return &found->second;
  }
  return nullptr;
}

bool Decoder::is_predicate(const Operand& operand) const {
  const Declaration found = declaration(operand.text);
  return found && found->are_predicates;
}

std::optional<Reg> Decoder::declared(const std::string& name) {
  const Declaration found = declaration(name);
  if (!found) return {};
  Reg& reg = registers_[{found, name}];
  return reg = reg == Reg::none ? fresh() : reg;
}

Reg Decoder::preset(uint64_t constant, decltype(Preset::value) value) {
  Reg& reg = presets_[{constant, uintptr_t(value)}];
  if (reg == Reg::none) function.presets.push_back({reg = fresh(), constant, value});
  return reg;
}

Reg Decoder::constant(uint64_t value) { return preset(value, nullptr); }

// The address of a variable, in its own space, or of a function.
Reg Decoder::symbol(const Operand& operand) {
  if (const Variable* named = variable(operand)) {
    if (const auto at = kernel.addresses.find(named); at != kernel.addresses.end()) {
      return constant(at->second + operand.value);
    }
    if (const auto at = function.local_offsets.find(named); at != function.local_offsets.end()) {
      return preset(at->second + operand.value, [](const Warp& warp, int, uint64_t offset) {
        return warp.frame->local_start + offset;
      });
    }
    return constant(global_variable(kernel.module, *named).start + operand.value);
  }
  const auto routine = kernel.module.routines.find(operand.text);
  if (routine == kernel.module.routines.end()) throw Unreadable{operand.text};
  return constant(address_of(kernel.module, routine->second));
}

Reg Decoder::reg(const Operand& operand, Type type) {
  const uint64_t value = operand.value;
  switch (operand.kind) {
    case Operand::integer:
      return constant(type == PRED                 ? value != 0
                      : type == F32 || type == F64 ? encode(type, int64_t(value))
                                                   : value);
    case Operand::single:
      return constant(type == F64 ? encode(F64, as_float(value)) : value);
    case Operand::real:
      return constant(type.bits == 32 ? encode(F32, bit_cast<double>(value)) : value);
    case Operand::name:
      if (const std::optional<Reg> reg = declared(operand.text)) return expect(value == 0), *reg;
      if (const std::optional<Preset> special = special_register(operand.text)) {
        return preset(special->constant, special->value);
      }
      return symbol(operand);
    default:
      refuse();
  }
}

Regs Decoder::sources(const Operand& operand, Type type) {
  if (operand.kind != Operand::vector) return {reg(operand, type)};
  Regs regs;
  for (const Operand& part : operand.parts) regs.push_back(reg(part, type));
  expect(!regs.empty());
  return regs;
}

Reg Decoder::target(const Operand& operand) {
  expect(operand.kind == Operand::name);
  if (operand.text == "_") return Reg::none;  // which nothing reads
  const std::optional<Reg> reg = declared(operand.text);
  return expect(reg.has_value()), *reg;
}

Reg Decoder::result(size_t i) {
  const Operand& named = operand(i);
  const bool is_wrapped = named.kind == Operand::pair || named.parts.size() == 1;
  return target(is_wrapped && named.kind != Operand::address ? part(i, 0) : named);
}

Reg Decoder::second_result() {
  return operand(0).kind == Operand::pair ? target(part(0, 1)) : Reg::none;
}

Regs Decoder::results(size_t i) {
  if (operand(i).kind != Operand::vector) return {result(i)};
  Regs regs;
  for (const Operand& part : operand(i).parts) regs.push_back(target(part));
  expect(!regs.empty());
  return regs;
}

Address Decoder::address(size_t i, Space space) {
  expect(operand(i).kind == Operand::address);
  Operand base = part(i, 0);
  const uint64_t offset = std::exchange(base.value, 0);
  const Variable* named = variable(base);
  if (named && space == Space::generic) space = named->space;
  // A call's arguments and results pass through the frames, like local arrays.
  const bool is_kernels = named ? kernel.addresses.count(named) : function.routine->is_kernel;
  if (space == Space::param && !is_kernels) space = Space::local;
  return {reg(base), offset, space};
}

bool Decoder::result_is_tested() const {
  static const std::set<std::string> CARRIERS = {"mov", "cvt", "and", "or",  "xor", "not",
                                                 "shr", "bfe", "sub", "add", "shfl"};
  static const std::set<std::string> SENTINEL_TESTS = {"eq", "ne", "equ", "neu"};
  const auto add_names = [](const Operand& operand, std::set<std::string>& names) {
    if (operand.kind == Operand::name) names.insert(operand.text);
    for (const Operand& part : operand.parts) names.insert(part.text);
  };
  std::set<std::string> holders;
  add_names(operand(0), holders);
  const auto& all = function.routine->statements;
  for (size_t known = 0; known < holders.size();) {
    known = holders.size();
    for (const Statement& user : all) {
      // A real can be a flag too, but only one that is compared with a sentinel.
      const bool is_real = user.whole.find(".f") != user.whole.npos && user.opcode != "mov";
      const bool is_test = user.opcode == "setp" && !user.modifiers.empty() &&
                           (!is_real || SENTINEL_TESTS.count(user.modifiers[0]));
      if (!is_test && (is_real || !CARRIERS.count(user.opcode))) continue;
      for (size_t i = 1; i < user.operands.size(); ++i) {
        if (!holders.count(user.operands[i].text)) continue;
        if (is_test) return true;
        add_names(user.operands[0], holders);
      }
    }
  }
  return false;
}

}  // namespace sim
