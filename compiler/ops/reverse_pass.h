// Reverse-mode differentiation. docs/gradients.md describes the results.

#ifndef OPKILN_COMPILER_OPS_REVERSE_PASS_H_
#define OPKILN_COMPILER_OPS_REVERSE_PASS_H_

#include <vector>

#include "compiler/ops/value.h"

namespace opkiln::ops {

struct Seed {
  Value result;
  Value gradient;  // Broadcasts to the result.
};

// Adds the nodes that give the gradient of each source, in that source's type. All must be floats.
// In between, gradients of half types are f32.
std::vector<Value> Gradients(const std::vector<Seed>& seeds, const std::vector<Value>& sources);

}  // namespace opkiln::ops

#endif  // OPKILN_COMPILER_OPS_REVERSE_PASS_H_
