// Branches, calls, and the functions that the CUDA runtime gives to kernels.
#include <cstdio>

#include "machine/block.h"
#include "memory/spaces.h"

namespace sim {
namespace {

constexpr size_t MAX_PRINTED_BYTES = 1 << 20;  // the size of a GPU's own buffer

const Define BRANCH({"bra", "brx.idx"}, [](Decoder& d) -> Step {
  d.take("uni");
  const std::vector<int> targets = branch_targets(*d.function.routine, *d.statement);
  d.expect(!targets.empty());
  if (d.opcode() == "bra") return [to = targets[0]](Warp& warp) { warp.jump(warp.active, to); };
  return [targets, index = d.source(0)](Warp& warp) {
    const Values& chosen = warp.read_defined(index, "a branch");
    for (int lane : each(warp.active)) {
      if (uint32_t(chosen[lane]) >= targets.size()) fault("crash", "It jumps past its table.");
      warp.jump(only(lane), targets[uint32_t(chosen[lane])]);
    }
  };
});

void copy_in_stack(LaneState& state, size_t to, size_t from, size_t bytes) {
  if (std::max(to, from) + bytes > state.stack.size())
    fault("crash", "A call has the wrong types.");
  std::memmove(&state.stack[to], &state.stack[from], bytes);
  std::memmove(&state.stack_origins[to], &state.stack_origins[from], bytes * sizeof(Origin));
}

const Define RETURN({"ret", "exit"}, [](Decoder& d) -> Step {
  d.take("uni");
  return [ends_thread = d.opcode() == "exit"](Warp& warp) {
    const Frame& frame = *warp.frame;
    if (ends_thread || !frame.caller) return warp.exit();
    for (size_t i = 0; i < frame.result_offsets.size(); ++i) {
      const Variable* result = frame.function->routine->results[i];
      for (int lane : each(warp.active)) {
        copy_in_stack(warp.state(lane), frame.caller->local_start + frame.result_offsets[i],
                      frame.local_start + frame.function->local_offsets[result], result->bytes);
      }
    }
    warp.leave_function();
  };
});

template <class T>
T read_value(uint64_t address) {
  T value;
  const uint8_t* bytes =
      space_of(address) == Space::local
          ? &running->state(running->lane).stack[locate_local(address, sizeof value, false)]
          : locate(address, sizeof value, 1, false).bytes();
  return std::memcpy(&value, bytes, sizeof value), value;
}

std::string read_string(uint64_t address) {
  std::string letters;
  while (const char letter = read_value<char>(address++)) letters += letter;
  return letters;
}

// The arguments lie one after another, each aligned to its size.
std::string formatted(const std::string& format, uint64_t arguments) {
  const auto next = [&](auto kind) {
    arguments = round_up(arguments, sizeof kind) + sizeof kind;
    return read_value<decltype(kind)>(arguments - sizeof kind);
  };
  std::string whole;
  for (size_t at = 0; at < format.size(); ++at) {
    const size_t end =
        format[at] == '%' ? format.find_first_not_of("-+ #.0123456789hl", at + 1) : 0;
    if (end == 0 || end == format.npos || format[end] == '%') {
      whole += format[at], at += end != 0 && end != format.npos;
      continue;
    }
    const std::string spec = format.substr(at, end + 1 - at);
    const auto is_any = [&](const char* letters) { return std::strchr(letters, format[end]); };
    char piece[1024];
    const auto print = [&](auto value) { std::snprintf(piece, sizeof piece, spec.c_str(), value); };
    if (is_any("s")) {
      print(read_string(next(uint64_t())).c_str());
    } else if (is_any("feEgGaAF")) {
      print(next(double()));
    } else if (is_any("diuxXocp")) {
      is_any("p") || spec.find('l') != spec.npos ? print(next(uint64_t())) : print(next(int()));
    } else {
      std::snprintf(piece, sizeof piece, "%s", spec.c_str());
    }
    whole += piece, at = end;
  }
  return whole;
}

using Offsets = std::vector<uint32_t>;  // in the caller's frame

void call_runtime(Warp& warp, const std::string& name, const Offsets& arguments,
                  const Offsets& results) {
  static size_t printed = 0;
  const uint64_t frame = LOCAL_WINDOW + warp.frame->local_start;
  const auto argument = [&](int i) { return read_value<uint64_t>(frame + arguments[i]); };
  if (name == "__assertfail" && !arguments.empty()) {
    fault("failed assertion", "`", read_string(argument(0)), "` is false.");
  }
  if (name != "vprintf" || arguments.size() != 2) lacks(text("the function ", demangled(name)));
  for (int lane : each(warp.active)) {
    warp.lane = lane;
    for (const uint32_t result : results) {
      const size_t at = locate_local(frame + result, 4, true);
      std::fill_n(&warp.state(lane).stack_origins[at], 4, Origin());
    }
    if (printed > MAX_PRINTED_BYTES) continue;
    const std::string line = formatted(read_string(argument(0)), argument(1));
    std::fputs(line.c_str(), stdout);
    printed += line.size() + 1;
    if (printed > MAX_PRINTED_BYTES) std::puts("\n[printf stops here: its 1 MiB buffer is full]");
  }
  std::fflush(stdout);
}

void call(Warp& warp, Lanes lanes, const Routine& routine, const Offsets& arguments,
          const Offsets& results) {
  if (routine.is_kernel || routine.parameters.size() != arguments.size() ||
      routine.results.size() != results.size()) {
    fault("crash", "It calls ", demangled(routine.name), " with the wrong arguments.");
  }
  Function& callee = grid.kernel->function(routine);
  Frame& entered = warp.call(lanes, callee);
  entered.result_offsets = results;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Variable* parameter = routine.parameters[i];
    for (int lane : each(lanes)) {
      copy_in_stack(warp.state(lane), entered.local_start + callee.local_offsets[parameter],
                    warp.frame->local_start + arguments[i], parameter->bytes);
    }
  }
}

// call (results), function, (arguments)
const Define CALL({"call"}, [](Decoder& d) -> Step {
  d.take("uni");
  const auto offsets = [&](size_t i) {
    Offsets found;
    if (i >= d.operand_count() || d.operand(i).kind != Operand::list) return found;
    for (const Operand& part : d.operand(i).parts) {
      const auto at = d.function.local_offsets.find(d.variable(part));
      d.expect(at != d.function.local_offsets.end());
      found.push_back(at->second);
    }
    return found;
  };
  const size_t named = d.operand(0).kind == Operand::list;
  return
      [target = d.source(named), results = offsets(0), arguments = offsets(named + 1)](Warp& warp) {
        const Values& addresses = warp.read_defined(target, "a call");
        for (Lanes left = warp.active; left; left &= ~warp.active) {
          const uint64_t address = addresses[warp.lane = first_lane(left)];
          warp.active = 0;
          for (int lane : each(left)) warp.active |= Lanes(addresses[lane] == address) << lane;
          const Routine* routine = routine_at(grid.kernel->module, address);
          if (!routine) fault("crash", "It calls through a pointer that is no function's.");
          routine->statements.empty() ? call_runtime(warp, routine->name, arguments, results)
                                      : call(warp, warp.active, *routine, arguments, results);
        }
      };
});

const Define TRAP({"trap", "brkpt"}, [](Decoder&) -> Step {
  return [](Warp&) {
    fault(
        "crash", "It executes a trap. __trap() does that, and so does grid.sync() in a launch ",
        "that is not cooperative. The compiler also puts one where it finds undefined behaviour.");
  };
});

const Define SLEEP({"nanosleep"}, [](Decoder& d) -> Step {
  d.type();
  return [](Warp& warp) { warp.yield(); };
});

// The kernel ahead has always ended here. What counts is whether a thread could know that.
const Define GRID_DEPENDENCY({"griddepcontrol"}, [](Decoder& d) -> Step {
  const auto ended = std::make_shared<Clock>();
  ended->follows_previous_grid = d.require({"launch_dependents", "wait"});
  return [ended](Warp& warp) { warp.acquire(warp.active, ended); };
});

}  // namespace
}  // namespace sim
