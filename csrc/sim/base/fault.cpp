#include "base/fault.h"

#include <unistd.h>

#include <cstdio>
#include <map>

namespace sim {
namespace {

std::string suspicion;
std::map<std::string, std::string> warnings;

[[noreturn]] void write_report(const std::string& stopped, const std::string& trace) {
  const std::string report = json::object({
      {"stop", stopped},
      {"trace", trace},
      {"warnings", json::list(warnings, [](auto& it) { return json::quoted(it.second); })},
      {"sites", mentioned_sites_as_json()},
  });
  FILE* file = std::fopen("report.json", "w");
  const bool written = file && std::fputs(report.c_str(), file) >= 0 && std::fclose(file) == 0;
  std::fflush(stdout);
  _exit(written ? 0 : 1);
}

}  // namespace

void stop(Stop kind, const std::string& message) {
  write_report(json::object({{"kind", int(kind)}, {"message", json::quoted(message)}}), "null");
}

void finish(const std::string& trace_json) { write_report("null", trace_json); }

std::string describe(std::string_view title, const std::string& explanation) {
  return text(title, whereabouts(), ".\n", explanation);
}

void suspect(const std::string& message) {
  if (suspicion.empty()) suspicion = message;
}

bool has_suspicion() { return !suspicion.empty(); }

void report_suspicion() {
  if (has_suspicion()) stop(Stop::fault, suspicion);
}

void warn(std::string_view key, const std::string& message) { warnings.emplace(key, message); }

void lacks(const std::string& what) {
  stop(Stop::unsupported,
       text("the simulator lacks ", what, whereabouts(), ". Move the tensors to a GPU."));
}

}  // namespace sim
