// A rung's host code runs natively. This turns what goes wrong in it into faults.
#include <sys/time.h>
#include <csignal>

#include <cstdlib>
#include <exception>

#include "memory/spaces.h"
#include "runtime/api.h"

namespace sim {
namespace {

constexpr int HOST_SECONDS = 5;  // that host code may run for without calling the runtime

void on_crash(int signal, siginfo_t* info, void*) {
  if (InsideRuntime::depth > 0) return void(std::signal(signal, SIG_DFL));  // it is our own
  host_was_interrupted = signal != SIGABRT;
  if (const Region* region =
          signal == SIGSEGV ? global_region_near(uint64_t(info->si_addr)) : nullptr) {
    fault("GPU memory used outside a kernel", "It touches ", region->name,
          ", which is on the GPU. Only a kernel, launched with <<< >>>, can do that.");
  }
  if (signal == SIGFPE) fault("integer division by zero", "The host code would crash.");
  fault("crash", "The host code ",
        signal == SIGABRT ? "aborts." : "uses memory that is not its own.");
}

void on_tick(int) {
  static int ticks_in_host_code = 0;
  ticks_in_host_code = InsideRuntime::depth > 0 ? 0 : ticks_in_host_code + 1;
  if (ticks_in_host_code < 10 * HOST_SECONDS) return;
  fault("endless loop", "The host code has run for ", HOST_SECONDS,
        " seconds. Check that each loop moves towards its end.");
}

}  // namespace

void watch_host_code() {
  host_site();  // its first call loads a library, which a signal handler must not
  static char spare_stack[1 << 18];
  const stack_t stack{spare_stack, 0, sizeof spare_stack};
  sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_sigaction = on_crash, action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT})
    sigaction(signal, &action, nullptr);

  std::signal(SIGPROF, on_tick);
  const itimerval every_tenth{{0, 100000}, {0, 100000}};
  setitimer(ITIMER_PROF, &every_tenth, nullptr);

  std::set_terminate(
      [] { fault("crash", "The host code throws something that is no std::exception."); });
  std::atexit([] { fault("crash", "The host code calls exit(), which would end Python."); });
}

}  // namespace sim

extern "C" void __assert_fail(const char* condition, const char*, unsigned, const char*) noexcept {
  sim::fault("failed assertion", "`", condition, "` is false.");
}
