// The operators of the graph IR, each with its meaning.

#ifndef OPKILN_COMPILER_GRAPH_OP_H_
#define OPKILN_COMPILER_GRAPH_OP_H_

#include <cstdint>

namespace opkiln {

// Elementwise operands share one dtype and broadcast by NumPy's rules. Integers wrap.
enum class Op : uint8_t {
  kInput,
  kConstant,  // `value` in every element.

  kNeg,
  kAbs,
  kExp,
  kLog,
  kTanh,
  kAcos,
  kSqrt,
  kIsNan,
  kIsInf,
  kLogicalNot,
  // Float to integer truncates and saturates, and NaN gives 0. To bool means non-zero. Integer to
  // integer wraps. To a float type rounds to nearest even, also from that same type.
  kCast,

  kAdd,
  kSub,
  kMul,
  kDiv,      // Integers truncate; a zero divisor fails the launch; the minimum over -1 wraps.
  kPow,      // Floats only, with the special cases of C's pow.
  kMaximum,  // NaN if either operand is; a tie, as of -0 and +0, gives the second.
  kMinimum,  // Likewise.
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  kLogicalAnd,
  kLogicalOr,
  kSelect,  // (bool condition, if true, if false).

  kBroadcast,  // To the node's shape.
  kReshape,    // To the node's shape.
  kTranspose,  // Result axis i is operand axis `axes[i]`.

  // Over `axes`. No elements give the identity: 0, 1, the lowest value (-inf), the highest (+inf).
  kReduceSum,
  kReduceProd,
  kReduceMax,
  kReduceMin,

  // Composite operators. `Decompose` rewrites them, so later stages never see one.
  kRsqrt,
  kReciprocal,
  kReduceAll,
  kReduceAny,
  kReduceMean,
  kSoftmax,  // exp(x - max) / sum, over `axes`.
  // (x, scale, bias): (x - mean) / sqrt(variance + `value`) * scale + bias, over `axes`.
  kLayerNorm,
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_OP_H_
