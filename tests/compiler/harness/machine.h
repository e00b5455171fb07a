// Compiles graphs and runs them, so that one body of tests serves every back end.

#ifndef OPKILN_TESTS_COMPILER_HARNESS_MACHINE_H_
#define OPKILN_TESTS_COMPILER_HARNESS_MACHINE_H_

#include <deque>
#include <functional>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/runtime/signature.h"
#include "compiler/graph/dimensions.h"
#include "compiler/graph/graph.h"
#include "compiler/interpreter/tensor.h"
#include "compiler/target/target.h"

namespace opkiln::testing {

// Runs a compiled graph. The results are its outputs, then its assigned inputs.
using Runner = std::function<absl::StatusOr<std::vector<Tensor>>(std::span<const Tensor> inputs)>;

struct Machine {
  std::string name;  // An identifier.
  std::function<absl::StatusOr<Runner>(const Graph&)> compile;
  bool has_f64 = true;  // If not, a check of a graph with f64 is that it is refused by that name.

  absl::StatusOr<std::vector<Tensor>> Run(const Graph& graph, std::span<const Tensor> inputs) const;
  // On random inputs, against the reference interpreter.
  absl::Status Check(const Graph& graph, uint64_t seed = 0) const;
  // Compiles once, and checks at each set of dimensions.
  absl::Status CheckAt(const Graph& graph, std::span<const DimensionValues> sizes,
                       uint64_t seed = 0) const;

  friend void PrintTo(const Machine& machine, std::ostream* out) { *out << machine.name; }
};

// Runs each kernel twice, with a guard page after each buffer and one thread, then with one before
// and three threads, and fails unless both give the same bytes and leave plain inputs alone.
Machine CpuMachine(std::string name, const Target& target);

// AVX2, and AVX-512 if this CPU has it. If not, AVX-512's schedules in AVX2's instructions.
std::vector<Machine> CpuMachines();

bool UsesF64(const Graph& graph);

// Views of tensors, at first of their own bytes. The tensors must outlive them.
class TensorRefs {
 public:
  explicit TensorRefs(std::span<Tensor> tensors);

  std::vector<runtime::TensorRef> refs;

 private:
  std::deque<std::vector<int64_t>> sizes_;
};

// A kernel's arguments before a launch: the inputs, then outputs of 0xff bytes.
std::vector<Tensor> ArgumentsFor(const Graph& symbolic, std::span<const Tensor> inputs);

// The results among the arguments after a launch. Fails if an input that is not assigned changed.
absl::StatusOr<std::vector<Tensor>> ResultsAmong(const Graph& graph, std::span<const Tensor> inputs,
                                                 std::vector<Tensor> arguments);

}  // namespace opkiln::testing

#endif  // OPKILN_TESTS_COMPILER_HARNESS_MACHINE_H_
