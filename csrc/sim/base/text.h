// Messages, the places in the source that they name, and the JSON that carries them to Python.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/lanes.h"

// For what only a fault needs: it stays out of the loops that call it.
#define COLD __attribute__((cold, noinline))

namespace sim {

// A line of source, with the lines that it was inlined into. In a message it is written @number@,
// and Python chooses which of them to name.
enum class Site : uint32_t { none };

Site device_site(int file, int line, Site inlined_at);
Site host_site();                          // the call stack of the host code that is running
inline bool host_was_interrupted = false;  // by a signal, and so not at a call
void name_file(int file, const std::string& path);

// Whether `site` is further down than `other`, in the function that both were inlined into.
bool is_below(Site site, Site other);

std::string mentioned_sites_as_json();

struct Words {
  std::string text;

  Words(const char* text);
  Words(std::string_view text);
  Words(const std::string& text);
  Words(Index index);
  Words(Site site);
  template <class Number, class = std::enable_if_t<std::is_integral_v<Number>>>
  Words(Number number) : text(std::to_string(number)) {}
};

std::string joined(std::initializer_list<Words> parts);

template <class... Parts>
COLD std::string text(const Parts&... parts) {
  return joined({Words(parts)...});
}

// Sorted numbers as "lane 3", "lanes 0 to 15" or "warps 0, 2 to 4".
std::string numbered(std::string_view noun, const std::vector<int>& numbers);
std::string lanes_text(Lanes lanes);

namespace json {

std::string quoted(std::string_view text);
std::string object(std::initializer_list<std::pair<const char*, Words>> fields);

template <class Items, class Write>
std::string list(const Items& items, Write write) {
  std::string inside;
  for (const auto& item : items) inside += (inside.empty() ? "" : ",") + Words(write(item)).text;
  return '[' + inside + ']';
}

}  // namespace json
}  // namespace sim
