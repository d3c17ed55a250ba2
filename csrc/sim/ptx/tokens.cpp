#include "ptx/tokens.h"

#include <algorithm>
#include <cstdlib>

namespace sim {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_' || c == '$'; }
bool starts_name(std::string_view token) {
  return !token.empty() && (is_letter(token[0]) || token[0] == '%') && token != "WARP_SZ";
}

int precedence(std::string_view op) {
  if (op == "*" || op == "/") return 5;
  if (op == "+" || op == "-") return 4;
  if (op == "<<" || op == ">>") return 3;
  return op == "&" ? 2 : op == "^" ? 1 : op == "|" ? 0 : -1;
}

}  // namespace

// Brackets nest only so far, so that no input can overflow the stack.
struct Tokens::Deeper {
  Tokens& tokens;

  explicit Deeper(Tokens& of) : tokens(of) {
    if (tokens.depth_ == 32) tokens.fail("fewer brackets");
    ++tokens.depth_;
  }
  ~Deeper() { --tokens.depth_; }
};

Tokens::Tokens(std::string_view text) : text_(text) { advance(); }

void Tokens::advance() {
  const auto letter = [&](size_t i) { return i < text_.size() ? text_[i] : '\0'; };
  const auto is_at = [&](std::string_view start) { return text_.substr(at_, 2) == start; };
  const auto go_past = [&](std::string_view end, size_t from) {
    at_ = std::min(std::min(text_.find(end, from), text_.size()) + end.size(), text_.size());
  };
  while (at_ < text_.size() && (uint8_t(text_[at_]) <= ' ' || is_at("//") || is_at("/*"))) {
    is_at("//") ? go_past("\n", at_) : is_at("/*") ? go_past("*/", at_ + 2) : void(++at_);
  }

  const size_t start = at_;
  const char first = letter(at_);
  if (first == '"') {
    for (++at_; at_ < text_.size() && text_[at_] != '"'; ++at_) at_ += text_[at_] == '\\';
    ++at_;
  } else if (is_letter(first) || is_digit(first) || first == '%' || first == '.') {
    for (++at_;; ++at_) {  // a directive ends at the next dot, and any other word takes it in
      const char c = letter(at_);
      const bool signs_exponent = is_digit(first) && (c == '-' || c == '+') &&
                                  (text_[at_ - 1] | 32) == 'e' && text_.find('.', start) < at_;
      if (c == ':' && letter(at_ + 1) == ':') {
        ++at_;
      } else if (!is_letter(c) && !is_digit(c) && (c != '.' || first == '.') && !signs_exponent) {
        break;
      }
    }
  } else {
    at_ += is_at("<<") || is_at(">>") ? 2 : 1;
  }
  at_ = std::min(at_, text_.size());
  next_ = text_.substr(start, at_ - start);
}

void Tokens::fail(std::string_view wanted) const {
  const auto line = 1 + std::count(text_.begin(), text_.begin() + at_, '\n');
  throw Unreadable{text("line ", line, " has `", next_.substr(0, 40), "` in place of ", wanted)};
}

std::string_view Tokens::next() {
  if (at_end()) fail("more text");
  const std::string_view token = next_;
  advance();
  return token;
}

bool Tokens::accept(std::string_view token) { return next_ == token && (advance(), true); }

void Tokens::expect(std::string_view token) {
  if (!accept(token)) fail(token);
}

void Tokens::skip_past(std::string_view token) {
  while (next() != token) continue;
}

std::string Tokens::name() {
  if (!starts_name(next_)) fail("a name");
  return std::string(next());
}

std::string Tokens::string() {
  if (next_.size() < 2 || next_[0] != '"') fail("a string");
  const std::string_view quoted = next();
  std::string plain;
  for (size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] != '\\' || !is_digit(quoted[++i])) {
      plain += quoted[i];
    } else {
      plain += char(std::strtol(std::string(quoted.substr(i, 3)).c_str(), nullptr, 8));
      i += 2;
    }
  }
  return plain;
}

uint64_t Tokens::term() {
  const Deeper deeper(*this);
  if (accept("-")) return -term();
  if (accept("+")) return term();
  if (accept("~")) return ~term();
  if (accept("WARP_SZ")) return LANES;
  if (accept("(")) {
    const uint64_t inside = integer();
    return expect(")"), inside;
  }
  if (at_end() || !is_digit(next_[0])) fail("a number");
  const std::string digits(next());
  const bool is_binary = digits.size() > 2 && (digits[1] | 32) == 'b';
  return std::strtoull(digits.c_str() + 2 * is_binary, nullptr, is_binary ? 2 : 0);
}

uint64_t Tokens::integer(int least_precedence) {
  uint64_t left = term();
  while (precedence(next_) >= least_precedence) {
    const std::string_view op = next();
    const uint64_t right = integer(precedence(op) + 1);
    if (op == "/" && int64_t(right) <= 0) fail("a positive divisor");
    left = op == "*"    ? left * right
           : op == "/"  ? int64_t(left) / int64_t(right)
           : op == "+"  ? left + right
           : op == "-"  ? left - right
           : op == "<<" ? left << right % 64
           : op == ">>" ? int64_t(left) >> right % 64
           : op == "&"  ? left & right
           : op == "^"  ? left ^ right
                        : left | right;
  }
  return left;
}

// 0f3F800000, 0d3FF0000000000000 or 1.0, with any sign.
std::optional<Operand> Tokens::real() {
  Tokens ahead = *this;
  const uint64_t negative = ahead.accept("-");
  const std::string digits(ahead.next_);
  if (digits.size() < 2 || !is_digit(digits[0])) return {};
  const char letter = digits[0] == '0' ? digits[1] | 32 : 0;
  const bool is_hex = letter == 'f' || letter == 'd';
  if (!is_hex && digits.find('.') == digits.npos) return {};
  ahead.advance();
  *this = ahead;
  const uint64_t bits = is_hex ? std::strtoull(digits.c_str() + 2, nullptr, 16)
                               : bit_cast<uint64_t>(std::strtod(digits.c_str(), nullptr));
  if (letter == 'f') return Operand{Operand::single, "", bits ^ negative << 31};
  return Operand{Operand::real, "", bits ^ negative << 63};
}

Operand Tokens::parts(Operand::Kind kind, std::string_view closer) {
  Operand whole{kind};
  while (!accept(closer)) {
    if (!whole.parts.empty()) expect(",");
    whole.parts.push_back(operand());
  }
  return whole;
}

Operand Tokens::operand() {
  const Deeper deeper(*this);
  if (accept("[")) return parts(Operand::address, "]");
  if (accept("{")) return parts(Operand::vector, "}");
  if (Tokens ahead = *this; ahead.accept("(") && (starts_name(ahead.next_) || ahead.next_ == ")")) {
    return advance(), parts(Operand::list, ")");
  }
  if (std::optional<Operand> number = real()) return *number;

  const bool negated = accept("!"), is_generic = accept("generic");
  if (is_generic) expect("(");
  if (!starts_name(next_)) return {Operand::integer, "", integer()};
  Operand named{Operand::name, name(), 0, negated};
  if (is_generic) expect(")");
  if (next_ == "+" || next_ == "-") named.value = integer(precedence("+"));
  if (accept("|")) return {Operand::pair, "", 0, false, {named, operand()}};
  return named;
}

}  // namespace sim
