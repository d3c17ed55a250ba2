// Where a kernel's variables lie, and what its names stand for.
#include <algorithm>
#include <set>

#include "ptx/decoder.h"

namespace sim {
namespace {

constexpr uint64_t FIRST_FUNCTION_ADDRESS = 0x1000;
constexpr int ARRAY_SPACING_BITS = 20;
constexpr size_t MAX_SPACED_ARRAYS = 100;

// What a kernel can reach: through its own statements, and those of the functions that it names.
struct Reachable {
  const Module& module;
  std::set<const Routine*> routines;
  std::set<const Variable*> variables;
  bool has_wgmma = false;

  void add(const Routine& routine) {
    if (!routines.insert(&routine).second) return;
    for (const Statement& statement : routine.statements) {
      has_wgmma |= statement.opcode == "wgmma";
      for (const Operand& operand : statement.operands) add(routine, statement.scope, operand);
    }
  }

  void add(const Routine& routine, int scope, const Operand& operand) {
    for (const Operand& part : operand.parts) add(routine, scope, part);
    if (operand.kind != Operand::name || operand.text[0] == '%') return;
    if (const Variable* variable = find_variable(module, routine, scope, operand.text)) {
      if (!variables.insert(variable).second) return;
      for (const Operand& value : variable->initial) add(routine, -1, value);
    } else if (const auto named = module.routines.find(operand.text);
               named != module.routines.end()) {
      add(named->second);
    }
  }
};

}  // namespace

const Variable* find_variable(const Module& module, const Routine& routine, int scope,
                              const std::string& name) {
  for (; scope >= 0; scope = routine.scopes[scope].parent) {
    const auto& variables = routine.scopes[scope].variables;
    if (const auto found = variables.find(name); found != variables.end()) return found->second;
  }
  const auto found = module.variables.find(name);
  return found == module.variables.end() ? nullptr : found->second;
}

uint64_t address_of(const Module& module, const Routine& routine) {
  const auto& all = module.routines;
  return FIRST_FUNCTION_ADDRESS + std::distance(all.begin(), all.find(routine.name));
}

const Routine* routine_at(const Module& module, uint64_t address) {
  const uint64_t number = address - FIRST_FUNCTION_ADDRESS;
  if (number >= module.routines.size()) return nullptr;
  return &std::next(module.routines.begin(), number)->second;
}

Kernel::Kernel(const Module& module, const Routine& routine)
    : module(module), routine(routine), name(demangled(routine.name)) {
  for (const Variable* parameter : routine.parameters) {
    addresses[parameter] = parameter_bytes = round_up(parameter_bytes, parameter->align);
    if (parameter_bytes + parameter->bytes > 32764)
      throw Unreadable{"the parameters are too large"};
    parameter_bytes += parameter->bytes;
  }
  lay_out_shared_memory();
}

// Each array's address is far from the others', so that an index past its end hits nothing. Not so
// beside wgmma, whose descriptors keep only the low bits of an address.
void Kernel::lay_out_shared_memory() {
  Reachable reach{module};
  reach.add(routine);
  std::vector<const Variable*> fixed, dynamic;
  for (const Variable& variable : module.all_variables) {
    if (variable.space != Space::shared || !reach.variables.count(&variable)) continue;
    (variable.is_dynamic ? dynamic : fixed).push_back(&variable);
  }

  const bool is_spaced = !reach.has_wgmma && fixed.size() < MAX_SPACED_ARRAYS;
  arrays.push_back({"CUDA's reserved shared memory", 0, 0, RESERVED_SHARED_BYTES});
  const auto add = [&](const std::string& name, size_t align, size_t bytes) {
    const uint32_t end = arrays.back().offset + arrays.back().bytes;
    const uint32_t offset = round_up(end, std::max<size_t>(align, 16));
    if (offset + bytes >= 1 << 18) throw Unreadable{"the shared arrays are too large"};
    const uint32_t address = offset + (is_spaced ? arrays.size() << ARRAY_SPACING_BITS : 0);
    arrays.push_back({name, offset, address, uint32_t(bytes)});
    return address;
  };
  for (const Variable* array : fixed) {
    addresses[array] = add(demangled(array->name), array->align, array->bytes);
    static_bytes = round_up(static_bytes, array->align) + array->bytes;
  }

  size_t align = 1;
  for (const Variable* array : dynamic) align = std::max(align, array->align);
  dynamic_array = arrays.size();
  add(dynamic.empty() ? "dynamic shared memory" : demangled(dynamic[0]->name), align, 0);
  for (const Variable* array : dynamic) addresses[array] = arrays.back().address;
}

Function& Kernel::function(const Routine& routine) {
  const auto [found, is_new] = functions_.try_emplace(&routine);
  Function& function = found->second;
  if (!is_new) return function;

  function.routine = &routine;
  for (const Scope& scope : routine.scopes) {
    for (const auto& [name, variable] : scope.variables) {
      const bool is_in_frame = variable->space == Space::local || variable->space == Space::param;
      if (!is_in_frame || addresses.count(variable)) continue;
      const uint32_t offset = round_up(function.local_bytes, variable->align);
      function.local_offsets[variable] = offset;
      function.local_bytes = std::min<uint64_t>(offset + variable->bytes, 1 << 30);
    }
  }
  Decoder(*this, function).decode_all();
  rank_instructions(function);
  merge_shared_loads(*this, function);
  return function;
}

}  // namespace sim
