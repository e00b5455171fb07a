// The reference that kernels are tested against. It shares no code with the back ends.
//
// Every function takes a verified graph without dimensions (see `BindDimensions`) and is
// thread-safe. `inputs` follow `Graph::inputs`. The results of a graph are its outputs, then its
// assigned inputs in the order of `Graph::assignments`.

#ifndef OPKILN_COMPILER_INTERPRETER_INTERPRETER_H_
#define OPKILN_COMPILER_INTERPRETER_INTERPRETER_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/interpreter/tensor.h"

namespace opkiln {

enum class Precision {
  kF64,          // Floats round only at casts and results.
  kRoundEachOp,  // Also after each operator, to its arithmetic type: f32 for f16 and bf16.
};

// Returns the results, or INVALID_ARGUMENT for inputs of the wrong type and for an integer division
// by zero or an index out of range.
absl::StatusOr<std::vector<Tensor>> Interpret(const Graph& graph, std::span<const Tensor> inputs,
                                              Precision precision = Precision::kF64);

// The same on every machine for one seed. Floats are in (-1, 1) and integers are small, of both
// signs unless they feed a root, a logarithm, a power or a divisor. Those that feed an index are in
// its range.
std::vector<Tensor> RandomInputs(const Graph& graph, uint64_t seed);

// Says whether a correct kernel could have given `results`. Each element must lie in an interval
// that covers what the numerics allow: rounding, FMA, reordered sums, elementary functions within
// 4 ULP, and either outcome of a comparison that those could tip. Integers and bools that depend on
// no such outcome must be exact. The zeros count as equal.
//
// A wrong element gives DATA_LOSS with the tensor, the index and both values; other errors are
// those of `Interpret`. Takes 16 bytes for each element of each live value with several users.
absl::Status CheckResults(const Graph& graph, std::span<const Tensor> inputs,
                          std::span<const Tensor> results);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_INTERPRETER_INTERPRETER_H_
