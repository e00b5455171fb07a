// Convolutions in terms of primitives. Here an image is always [batch, positions..., channels], and
// a filter is [output channels, taps..., input channels of one group]. Results are in the
// arithmetic type of the operands.

#ifndef OPKILN_COMPILER_OPS_CONVOLVE_H_
#define OPKILN_COMPILER_OPS_CONVOLVE_H_

#include <cstdint>
#include <vector>

#include "compiler/ops/value.h"

namespace opkiln::ops {

// Along one axis, tap t of output o reads the input at `o * stride + t * dilation - padding`.
struct ConvolutionAxis {
  int64_t inputs = 1;
  int64_t outputs = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padding = 0;

  // From the first tap to the last, both included.
  int64_t tap_span() const { return (taps - 1) * dilation + 1; }
};

struct Convolution {
  std::vector<ConvolutionAxis> axes;
  int64_t groups = 1;
};

Value Convolve(const Convolution& convolution, Value input, Value filter);
// The gradient of the input, which is also the transposed convolution of `output`.
Value InputGradient(const Convolution& convolution, Value output, Value filter);
Value FilterGradient(const Convolution& convolution, Value input, Value output);

}  // namespace opkiln::ops

#endif  // OPKILN_COMPILER_OPS_CONVOLVE_H_
