// From the text of a PTX file to its variables and routines.
#include <cxxabi.h>

#include <array>
#include <memory>

#include "ptx/tokens.h"

namespace sim {
namespace {

constexpr uint64_t MAX_VARIABLE_BYTES = 1ull << 32;

std::optional<Space> space_of_directive(std::string_view directive) {
  if (directive == ".global") return Space::global;
  if (directive == ".shared") return Space::shared;
  if (directive == ".local") return Space::local;
  if (directive == ".param") return Space::param;
  if (directive == ".const") return Space::constant;
  return {};
}

class Reader {
 public:
  Reader(std::string_view text, Module& module) : in_(text), module_(module) {}

  void read_module() {
    while (!in_.at_end()) {
      const bool is_extern = in_.accept(".extern");
      while (in_.accept(".visible") || in_.accept(".weak") || in_.accept(".common")) continue;
      if (in_.accept(".version") || in_.accept(".address_size")) {
        in_.next();
      } else if (in_.accept(".target")) {
        do in_.name();
        while (in_.accept(","));
      } else if (in_.accept(".file")) {
        read_file();
      } else if (in_.accept(".section")) {
        in_.skip_past("}");
      } else if (in_.accept(".pragma") || in_.accept(".alias")) {
        in_.skip_past(";");
      } else if (in_.peek() == ".entry" || in_.peek() == ".func") {
        read_routine();
      } else {
        read_variables(module_.variables, is_extern);
      }
    }
  }

 private:
  using Position = std::array<uint64_t, 3>;  // file, line and column

  void read_file() {
    const int number = in_.integer();
    name_file(number, in_.string());
    while (in_.accept(",")) in_.integer();
  }

  // ".shared .align 4 .b8", which the names follow.
  Variable read_type() {
    const std::optional<Space> space = space_of_directive(in_.peek());
    if (!space) in_.fail("a declaration");
    in_.next();
    Variable variable{"", *space, 1, 0, 1};
    for (bool is_pointee = false; in_.at_directive();) {
      const std::string_view word = in_.next().substr(1);
      is_pointee |= word == "ptr";
      if (word == "align") {
        const uint64_t align = in_.integer();
        if (align > 1 << 16 || (align & (align - 1))) in_.fail("a power of two");
        if (!is_pointee) variable.align = align;
      } else if (word == "attribute") {
        in_.skip_past(")");
      } else if (word == "v2" || word == "v4") {
        variable.bytes = word[1] - '0';
      } else if (const std::optional<Type> type = Type::named(word)) {
        variable.element_bytes = std::max(type->bytes(), 1);
      }
    }
    variable.bytes *= variable.element_bytes;
    variable.align = std::max(variable.align, variable.bytes);
    return variable;
  }

  const Variable* read_variable(Variable variable, bool is_extern) {
    variable.name = in_.name();
    bool is_unsized = false;
    while (in_.accept("[")) {
      if ((is_unsized = in_.accept("]"))) continue;
      const uint64_t length = in_.integer();
      if (length >= MAX_VARIABLE_BYTES || (variable.bytes *= length) >= MAX_VARIABLE_BYTES) {
        in_.fail("a smaller array");
      }
      in_.expect("]");
    }
    if (in_.accept("=")) flatten(in_.operand(), variable.initial);
    if (is_unsized) variable.bytes = variable.initial.size() * variable.element_bytes;
    if (variable.initial.size() * variable.element_bytes > variable.bytes) in_.fail("fewer values");
    variable.is_dynamic = is_extern && variable.space == Space::shared;
    return &module_.all_variables.emplace_back(std::move(variable));
  }

  static void flatten(const Operand& values, std::vector<Operand>& into) {
    if (values.kind != Operand::vector) return into.push_back(values);
    for (const Operand& part : values.parts) flatten(part, into);
  }

  void read_variables(std::map<std::string, const Variable*>& into, bool is_extern) {
    const Variable type = read_type();
    do {
      const Variable* variable = read_variable(type, is_extern);
      into[variable->name] = variable;
    } while (in_.accept(","));
    in_.expect(";");
  }

  void read_parameters(Routine& routine, std::vector<const Variable*>& into) {
    if (!in_.accept("(")) return;
    while (!in_.accept(")")) {
      if (!into.empty()) in_.expect(",");
      if (in_.peek() != ".param") in_.fail(".param");
      into.push_back(read_variable(read_type(), false));
      routine.scopes[0].variables[into.back()->name] = into.back();
    }
  }

  Index read_sizes() {
    Index size;
    size.x = in_.integer();
    if (in_.accept(",")) size.y = in_.integer();
    if (in_.accept(",")) size.z = in_.integer();
    return size;
  }

  void read_routine() {
    Routine routine;
    routine.is_kernel = in_.next() == ".entry";
    routine.scopes.push_back({-1});
    read_parameters(routine, routine.results);
    routine.name = in_.name();
    read_parameters(routine, routine.parameters);
    while (in_.at_directive()) {
      const std::string_view directive = in_.next();
      if (directive == ".maxntid") routine.most_threads = read_sizes();
      if (directive == ".reqntid") routine.exact_threads = read_sizes();
      if (directive == ".reqnctapercluster") routine.cluster = read_sizes();
      if (directive == ".pragma") in_.skip_past(";");
      while (!in_.at_directive() && in_.peek() != "{" && in_.peek() != ";") in_.next();
    }
    if (!in_.accept(";")) read_body(routine);
    Routine& known = module_.routines[routine.name];
    if (known.statements.empty()) known = std::move(routine);
  }

  void read_body(Routine& routine) {
    in_.expect("{");
    site_ = Site::none;
    for (int scope = 0; scope >= 0;) {
      if (in_.accept("{")) {
        routine.scopes.push_back({scope});
        scope = routine.scopes.size() - 1;
      } else if (in_.accept("}")) {
        scope = routine.scopes[scope].parent;
      } else if (in_.accept(".loc")) {
        read_location();
      } else if (in_.accept(".reg")) {
        read_registers(routine.scopes[scope]);
      } else if (in_.accept(".pragma")) {
        in_.skip_past(";");
      } else if (in_.at_directive()) {
        read_variables(routine.scopes[scope].variables, false);
      } else if (!in_.accept(";")) {
        read_statement(routine, scope);
      }
    }
    routine.statements.push_back({"ret", "ret", {}, {}, {}, true, 0, site_});
  }

  Position read_position() { return {in_.integer(), in_.integer(), in_.integer()}; }

  // Inlined code names the position of its call, which an earlier .loc has described in turn.
  void read_location() {
    const Position position = read_position();
    Site caller = Site::none;
    while (in_.accept(",")) {
      if (in_.name() != "inlined_at") {
        in_.operand();
        continue;
      }
      const Position call = read_position();
      const auto known = sites_.find(call);
      caller = known != sites_.end() ? known->second : device_site(call[0], call[1], Site::none);
    }
    // Line 0 marks code that was merged from several lines. It counts as the line before.
    if (position[1] != 0) sites_[position] = site_ = device_site(position[0], position[1], caller);
  }

  void read_registers(Scope& scope) {
    const bool are_predicates = in_.peek() == ".pred";
    while (in_.at_directive()) in_.next();
    do {
      Scope::Registers& declared = scope.registers[in_.name()] = {0, are_predicates};
      if (in_.accept("<")) declared.count = in_.integer(), in_.expect(">");
    } while (in_.accept(","));
    in_.expect(";");
  }

  void read_label(const std::string& name, Routine& routine, Scope& scope) {
    if (in_.accept(".branchtargets")) {
      do scope.branch_tables[name].push_back(in_.name());
      while (in_.accept(","));
    } else if (in_.accept(".callprototype") || in_.accept(".calltargets")) {
      in_.skip_past(";");
    } else {
      scope.labels[name] = routine.statements.size();
    }
  }

  void read_statement(Routine& routine, int scope) {
    Statement statement;
    statement.scope = scope, statement.site = site_;
    if (in_.accept("@")) statement.guard = in_.operand();
    statement.whole = in_.name();
    if (in_.accept(":")) return read_label(statement.whole, routine, routine.scopes[scope]);
    while (in_.at_directive()) statement.whole += in_.next();

    for (const char letter : statement.whole) {
      if (letter == '.') {
        statement.modifiers.emplace_back();
      } else {
        (statement.modifiers.empty() ? statement.opcode : statement.modifiers.back()) += letter;
      }
    }
    try {
      while (!in_.accept(";")) {
        if (!statement.operands.empty()) in_.expect(",");
        statement.operands.push_back(in_.operand());
      }
    } catch (const Unreadable&) {  // it matters only if a launch reaches it
      statement.is_legible = false;
      in_.skip_past(";");
    }
    routine.statements.push_back(std::move(statement));
  }

  Tokens in_;
  Module& module_;
  Site site_ = Site::none;
  std::map<Position, Site> sites_;
};

}  // namespace

void read_ptx(std::string_view text, Module& module) { Reader(text, module).read_module(); }

// Only the last part, as the source writes it: `a_tile` for kernel<4>(Problem)::a_tile.
std::string demangled(const std::string& symbol) {
  const size_t start = symbol.find("_Z");
  if (start == symbol.npos) return symbol;
  const std::unique_ptr<char, void (*)(void*)> whole(
      abi::__cxa_demangle(symbol.c_str() + start, nullptr, nullptr, nullptr), std::free);
  if (!whole) return symbol.substr(0, 60);
  std::string name;
  int depth = 0;
  for (const char letter : std::string_view(whole.get())) {
    depth += letter == '(' || letter == '<';
    if (depth == 0) letter == ':' || letter == ' ' ? name.clear() : name.push_back(letter);
    depth -= letter == ')' || letter == '>';
  }
  return name;
}

}  // namespace sim
