// The primitives of the graph IR, each with its meaning. compiler/ops has all other operators.

#ifndef OPKILN_COMPILER_GRAPH_OP_H_
#define OPKILN_COMPILER_GRAPH_OP_H_

#include <cstdint>

namespace opkiln {

// Elementwise operands share one dtype and broadcast by NumPy's rules. Integers wrap.
enum class Op : uint8_t {
  kInput,
  kConstant,  // `value` in every element.
  kTable,     // The constant `elements`.
  kIota,      // Each element's row-major position, as i32 or i64.
  kSize,      // `length`, as an i64 of rank 0.

  kNeg,
  kAbs,
  kExp,
  kLog,
  kTanh,
  kAcos,
  kSin,
  kCos,
  kTan,
  kErf,
  kExp2,
  kExpm1,
  kLog1p,
  kSqrt,
  kFloor,
  kCeil,
  kTrunc,
  kRoundEven,
  kSignBit,  // Either answer for a NaN.
  kIsNan,
  kIsInf,
  kLogicalNot,
  // Float to integer truncates and saturates, and NaN gives 0. To bool means non-zero. Integer to
  // integer wraps. To a float type rounds to nearest even, also from that same type.
  kCast,

  kAdd,
  kSub,
  kMul,
  kDiv,  // Integers truncate; a zero divisor fails the launch; the minimum over -1 wraps.
  kRem,  // Integers, with the sign of the dividend. A zero divisor fails the launch.
  kBitAnd,
  kBitOr,
  kBitXor,
  // An amount that is negative or at least the width shifts every bit out. To the right, a signed
  // type keeps its sign.
  kShiftLeft,
  kShiftRight,
  // (key, counter), all u64: the first two words of Philox4x32-10, for a counter whose other two
  // are zero. The low half of a u64 is the earlier word.
  kPhilox,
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

  // Inclusive, along the one axis in `axes`. Floats accumulate in f64.
  kCumSum,
  kCumProd,

  // These act along the one axis in `axes`.
  //
  // Element j of `length` is the operand's `start` + j * `step`, or zero if it has no such element.
  // Slices, flips and padding are windows.
  kWindow,
  // The axis is replaced by two: one for each run of `length` elements that starts at a multiple of
  // `step` and fits, and one along the run. The length is static, and at least one run fits.
  kUnfold,
  // Any number of operands, end to end. Their extents along the axis add up to `length`.
  kConcat,
  // (x, indices): the axis is replaced by those of the integer indices. An index that is negative
  // or too large fails the launch.
  kGather,
  // (base, indices, updates), where updates has the shape of gather(base, indices): base, with each
  // update combined into the element that the gather would read, in row-major order. Indices are
  // checked likewise. Or else the indices have the shape of the updates, which is base's but for
  // the axis: each update then has an index of its own.
  kScatterSum,
  kScatterProd,
  kScatterMax,
  kScatterMin,
  kScatterAssign,  // The last update of an element replaces it.
  // (base, offset, part), made only by passes: base, with the part's elements at the row-major
  // positions `offset` + the sum of index times `strides`. Those are distinct, and within base.
  kPlace,

  // ([batch..., M, K], [batch..., K, N]) to [batch..., M, N]: the sums of products over K. Operands
  // are converted to the node's dtype, the accumulator's, and products need not be rounded. With
  // bf16 operands, a subnormal operand or partial sum may count as zero. If an operand is masked
  // (see IsMasked), a term with a zero from it may count as zero, even beside an infinity or a NaN.
  kContract,

  kBarrier,  // Its operand, which is not fused with its users.

  // Only passes make these four, and a request cannot name them.
  kEmpty,  // The base of a scatter, whose elements nothing reads until they are assigned.
  kFma,    // (a, b, c): a * b + c, rounded once.
  // (source, is_valid, offset): the element of source's memory at `start` + offset + the sum of
  // index times `strides`. Where is_valid is false, nothing is touched and the value is
  // unspecified.
  kFetch,
  kCheckIndex,  // (x, is_out_of_range): x. The launch fails where the second is true.
};

// A float contraction sums blocks of terms in sequence, and then those blocks. These bounds on the
// terms in a block bound its error.
inline constexpr int64_t kLongestContractionBlock = 512;
inline constexpr int64_t kShortestContractionBlock = 128;

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_OP_H_
