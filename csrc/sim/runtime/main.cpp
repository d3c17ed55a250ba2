// The simulator's program. It runs a call of a rung, after any earlier ones, in a folder that
// ladder/_sim/program.py has prepared. It leaves report.json there, and C if no fault stops it.
//
//   job          the lines that `main` reads
//   followed     the bytes of a value, if any. The lines that move it are left in `route`
//   1.problem    for the first call: the bytes of the entry point's argument
//   1.operands   a line for each of A, B, C and any further operand, such as a bias
//   1.A, 1.B     and so on: their rows
#include <dlfcn.h>
#include <malloc.h>
#include <sys/prctl.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include "runtime/api.h"
#include "runtime/launch.h"
#include "trace/route.h"
#include "trace/sample.h"

using namespace sim;

namespace {

constexpr int OUTPUT = 2;  // C's place among the operands

std::string read_file(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

template <class T, class Allocator>
void write_file(const char* path, const std::vector<T, Allocator>& data) {
  std::ofstream file(path, std::ios::binary);
  file.write(reinterpret_cast<const char*>(data.data()), data.size() * sizeof(T));
  if (!file.flush()) stop(Stop::out_of_memory, "the simulator's temporary folder is full");
}

void* allocate_for_rung(int64_t bytes) {
  const InsideRuntime inside;
  try {
    return reinterpret_cast<void*>(allocate_workspace(bytes).start);
  } catch (const std::bad_alloc&) {
    stop(Stop::out_of_memory,
         text("the simulator has no room for a workspace of ", bytes, " bytes"));
  }
}

void set_field(std::string& problem, size_t offset, uint64_t value) {
  std::memcpy(&problem[offset], &value, sizeof value);
}

// Points the problem's fields at copies of a call's operands. Each is at a new address, or in the
// place of the last call's, as torch's allocator may put it.
std::vector<Region*> upload(int call, std::string& problem, const std::vector<Region*>& last) {
  std::vector<Region*> operands;
  std::ifstream lines(text(call, ".operands"));
  std::string name;
  uint64_t field, rows, cols, stride, size, misalignment, in_place;
  while (lines >> name >> field >> rows >> cols >> stride >> size >> misalignment >> in_place) {
    Region& region = in_place && call > 1
                         ? reallocate(*last[operands.size()], cols * size, rows, stride * size)
                         : allocate(name, cols * size, rows, stride * size, misalignment);
    region.element_bytes = size;
    std::ifstream(text(call, ".", name), std::ios::binary)
        .read(reinterpret_cast<char*>(region.data.data()), region.data.size());
    set_field(problem, field, region.start);
    operands.push_back(&region);
  }
  operands[OUTPUT]->is_output = true;
  operands[OUTPUT]->keep_history({});
  return operands;
}

void read_kernels(const std::string& ptx_path, std::istream& job) {
  try {
    read_ptx(read_file(ptx_path), module);
  } catch (const Unreadable& unreadable) {
    report_unreadable(unreadable);
  }
  std::string symbol;
  for (int registers, moves; job >> symbol >> registers >> moves;) {
    if (!module.routines.count(symbol)) continue;
    module.routines[symbol].registers = registers, module.routines[symbol].moves_registers = moves;
  }
}

}  // namespace

// simulator LIBRARY PTX [CLUSTERS TO SAMPLE]
int main(int count, char** arguments) {
  if ((sampling = count > 3)) sampled_clusters = std::atoi(arguments[3]);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
#ifdef M_TRIM_THRESHOLD  // each block reuses the memory of the one before
  mallopt(M_TRIM_THRESHOLD, 1 << 30), mallopt(M_MMAP_THRESHOLD, 32 << 20);
#endif
  std::ifstream job("job");
  followed_value = read_file("followed");
  int calls;
  size_t allocate_field;
  job >> card.sm_count >> card.max_shared_bytes >> step_limit >> tracing >> callers_stream >>
      calls >> allocate_field;
  read_kernels(arguments[2], job);

  watch_host_code();
  // Lazily, so that a function which the simulator lacks matters only if it is called.
  void* library = dlopen(arguments[1], RTLD_LAZY);
  void* entry = library ? dlsym(library, "ladder_gemm") : nullptr;
  if (!entry) return std::fputs(dlerror(), stderr), std::_Exit(127), 0;

  std::vector<Region*> operands;
  for (int call = 1; call <= calls; ++call) {
    std::string problem = read_file(text(call, ".problem"));
    {
      const InsideRuntime inside;
      for (Region* operand : operands) operand->free();  // but the file's own variables live on
      operands = upload(call, problem, operands);
      set_field(problem, allocate_field, uint64_t(allocate_for_rung));
    }
    const auto gemm = reinterpret_cast<const char* (*)(const void*)>(entry);
    if (const char* failure = gemm(problem.data())) stop(Stop::fault, failure);
  }

  const InsideRuntime inside;
  if (sampling) finish(sample_as_json());
  write_file("C", operands[OUTPUT]->data);
  if (!followed_value.empty()) std::ofstream("route") << route_as_json();
  if (tracing) write_file("owners", traced_owners());
  finish(tracing ? trace_as_json() : "null");
}
