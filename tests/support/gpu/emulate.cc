// Runs one launch of a GPU kernel in the emulator, on a file that is the device's memory.
//
//   emulate REQUEST TARGET SYMBOL BLOCKS MEMORY WORD,OFFSET,BYTES...
//
// Each parameter is its value, and the part of MEMORY that it may reach as a pointer. The program
// prints the kernel's status, or fails if the kernel breaks a rule of the emulator.

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "abi/artifact.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "client/runtime/artifact.h"
#include "compiler/compile.h"
#include "compiler/graph/canonical.h"
#include "compiler/graph/text.h"
#include "compiler/import/import.h"
#include "compiler/target/target.h"
#include "tests/compiler/backends/cuda/emulator.h"

namespace opkiln::testing {
namespace {

constexpr size_t kFixedArguments = 5;

// The graph that a server would give its worker.
absl::StatusOr<Graph> ReadRequest(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path).rdbuf();
  OPKILN_ASSIGN_OR_RETURN(const Graph graph, ImportGraph(bytes.str()));
  return ParseExpandedGraph(Canonicalize(graph).bytes);
}

absl::StatusOr<std::vector<EmulatedParameter>> MapParameters(const std::string& path,
                                                             std::span<const std::string> texts) {
  void* const memory = mmap(nullptr, std::filesystem::file_size(path), PROT_READ | PROT_WRITE,
                            MAP_SHARED, open(path.c_str(), O_RDWR), 0);
  if (memory == MAP_FAILED) return absl::InternalError("cannot map " + path);
  std::vector<EmulatedParameter> parameters;
  for (const std::string& text : texts) {
    const std::vector<std::string> parts = absl::StrSplit(text, ',');
    std::byte* const start = static_cast<std::byte*>(memory) + std::stoll(parts.at(1));
    parameters.push_back({{start, std::stoull(parts.at(2))}, std::stoll(parts.at(0))});
  }
  return parameters;
}

absl::StatusOr<abi::StepStatus> Run(std::span<const std::string> arguments) {
  if (arguments.size() < kFixedArguments) return absl::InvalidArgumentError("too few arguments");
  OPKILN_ASSIGN_OR_RETURN(const Graph graph, ReadRequest(arguments[0]));
  OPKILN_ASSIGN_OR_RETURN(const Target target, FindTarget(arguments[1]));
  OPKILN_ASSIGN_OR_RETURN(const Compilation compiled, Compile(graph, target));
  const std::vector<NamedFunction>& functions = compiled.functions;
  const auto named = std::ranges::find(functions, arguments[2], &NamedFunction::symbol);
  if (named == functions.end()) return absl::NotFoundError("no function " + arguments[2]);

  OPKILN_ASSIGN_OR_RETURN(const std::vector<EmulatedParameter> parameters,
                          MapParameters(arguments[4], arguments.subspan(kFixedArguments)));
  absl::Status status =
      Emulate(std::get<loop::Function>(named->function), std::stoll(arguments[3]), parameters);
  if (status.ok()) return abi::StepStatus::kOk;
  for (const auto failure : {abi::StepStatus::kDivisionByZero, abi::StepStatus::kIndexOutOfRange}) {
    if (status.message() == runtime::StepFailure(failure).message()) return failure;
  }
  return status;
}

}  // namespace
}  // namespace opkiln::testing

int main(int argc, char** argv) {
  const auto outcome = opkiln::testing::Run(std::vector<std::string>(argv + 1, argv + argc));
  if (!outcome.ok()) {
    std::cerr << outcome.status().message() << '\n';
    return 1;
  }
  std::cout << static_cast<int>(*outcome) << '\n';
  return 0;
}
