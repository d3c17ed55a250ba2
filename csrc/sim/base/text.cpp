#include "base/text.h"

#include <dlfcn.h>
#include <execinfo.h>

#include <map>
#include <set>
#include <tuple>

namespace sim {
namespace {

struct SourceLine {
  int file, line;
  Site inlined_at;
  std::vector<size_t> host_stack;  // offsets in the rung's library, innermost first
};

std::vector<SourceLine> source_lines(1);
std::map<int, std::string> file_paths;
std::set<Site> mentioned_sites;

Site add_site(SourceLine line) {
  source_lines.push_back(std::move(line));
  return Site(source_lines.size() - 1);
}

std::vector<const SourceLine*> innermost_first(Site site) {
  std::vector<const SourceLine*> chain;
  for (; site != Site::none; site = chain.back()->inlined_at) {
    chain.push_back(&source_lines[size_t(site)]);
  }
  return chain;
}

}  // namespace

Site device_site(int file, int line, Site inlined_at) {
  static std::map<std::tuple<int, int, Site>, Site> known;
  Site& site = known[{file, line, inlined_at}];
  return site = site == Site::none ? add_site({file, line, inlined_at, {}}) : site;
}

Site host_site() {
  void* frames[64];
  const int depth = backtrace(frames, 64);
  SourceLine line{};
  for (int i = 0; i < depth; ++i) {
    Dl_info found;
    if (!dladdr(frames[i], &found) || !std::strstr(found.dli_fname, "/cpu.so")) continue;
    // One less than a return address is inside the call.
    line.host_stack.push_back(size_t(frames[i]) - size_t(found.dli_fbase) -
                              !(host_was_interrupted && line.host_stack.empty()));
  }
  return add_site(line);
}

void name_file(int file, const std::string& path) { file_paths[file] = path; }

bool is_below(Site site, Site other) {
  const auto ours = innermost_first(site), theirs = innermost_first(other);
  for (auto a = ours.rbegin(), b = theirs.rbegin(); a != ours.rend() && b != theirs.rend();
       ++a, ++b) {
    if (*a != *b) return (*a)->file == (*b)->file && (*a)->line > (*b)->line;
  }
  return false;
}

std::string mentioned_sites_as_json() {
  return json::list(mentioned_sites, [](Site site) {
    const auto write = [](const SourceLine* at) {
      return text("[", json::quoted(file_paths[at->file]), ",", at->line, "]");
    };
    return json::object({
        {"number", uint32_t(site)},
        {"lines", json::list(innermost_first(site), write)},
        {"host", json::list(source_lines[size_t(site)].host_stack, [](size_t at) { return at; })},
    });
  });
}

Words::Words(const char* text) : text(text) {}
Words::Words(std::string_view text) : text(text) {}
Words::Words(const std::string& text) : text(text) {}
Words::Words(Index i) : text(joined({"(", i.x, ", ", i.y, ", ", i.z, ")"})) {}
Words::Words(Site site) : text(joined({"@", uint32_t(site), "@"})) { mentioned_sites.insert(site); }

std::string joined(std::initializer_list<Words> parts) {
  std::string whole;
  for (const Words& part : parts) whole += part.text;
  return whole;
}

std::string numbered(std::string_view noun, const std::vector<int>& numbers) {
  std::string whole = text(noun, numbers.size() == 1 ? "" : "s");
  for (size_t first = 0, last; first < numbers.size(); first = last + 1) {
    for (last = first; last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1;) ++last;
    whole += text(first == 0 ? " " : ", ", numbers[first]);
    if (last > first) whole += text(" to ", numbers[last]);
  }
  return whole;
}

std::string lanes_text(Lanes lanes) {
  std::vector<int> numbers;
  for (int lane : each(lanes)) numbers.push_back(lane);
  return numbered("lane", numbers);
}

std::string json::quoted(std::string_view text) {
  std::string escaped;
  for (const unsigned char letter : text) {
    if (letter == '"' || letter == '\\' || letter == '\n') escaped += '\\';
    escaped += letter == '\n' ? 'n' : letter < ' ' ? ' ' : letter;
  }
  return '"' + escaped + '"';
}

std::string json::object(std::initializer_list<std::pair<const char*, Words>> fields) {
  std::string whole =
      list(fields, [](auto& it) { return quoted(it.first) + ':' + it.second.text; });
  whole.front() = '{';
  whole.back() = '}';
  return whole;
}

}  // namespace sim
