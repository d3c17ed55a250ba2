// How a simulation ends: it writes its report, and the process exits.
#pragma once

#include "base/text.h"

namespace sim {

enum class Stop { fault, unsupported, out_of_memory };  // as in ladder/_sim/program.py

[[noreturn]] void stop(Stop kind, const std::string& message);
[[noreturn]] void finish(const std::string& trace_json);

// " at SITE, in kernel ..., block ..., thread ...", or the line of the host code that is running.
std::string whereabouts();

std::string describe(std::string_view title, const std::string& explanation);

// Keep a fault that a race would explain better, if the race's other side is yet to run. It is
// reported when the launch ends, or in place of any fault but a race that comes of it.
void suspect(const std::string& message);
bool has_suspicion();
void report_suspicion();

// Code that the manuals forbid, and that works on the GPUs there are. Each key is reported once.
void warn(std::string_view key, const std::string& message);

template <class... Parts>
[[noreturn]] COLD void fault(std::string_view title, const Parts&... explanation) {
  report_suspicion();
  stop(Stop::fault, describe(title, text(explanation...)));
}

template <class... Parts>
[[noreturn]] COLD void race(std::string_view title, const Parts&... explanation) {
  stop(Stop::fault, describe(title, text(explanation...)));
}

// The kernel may be right, but the simulator cannot run it.
[[noreturn]] void lacks(const std::string& what);

}  // namespace sim
