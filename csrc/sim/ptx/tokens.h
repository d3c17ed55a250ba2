// PTX's words, numbers and punctuation, and the operands that are made of them.
#pragma once

#include "ptx/syntax.h"

namespace sim {

class Tokens {
 public:
  explicit Tokens(std::string_view text);

  bool at_end() const { return next_.empty(); }
  std::string_view peek() const { return next_; }
  bool at_directive() const { return !at_end() && next_[0] == '.'; }

  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  void skip_past(std::string_view token);

  std::string name();
  std::string string();
  uint64_t integer(int least_precedence = 0);  // a constant expression
  Operand operand();

  [[noreturn]] void fail(std::string_view wanted) const;

 private:
  struct Deeper;

  void advance();
  uint64_t term();
  std::optional<Operand> real();
  Operand parts(Operand::Kind kind, std::string_view closer);

  std::string_view text_, next_;
  size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace sim
