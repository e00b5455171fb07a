// The reference value of each primitive operator on single elements.

#ifndef OPKILN_COMPILER_INTERPRETER_ELEMENT_H_
#define OPKILN_COMPILER_INTERPRETER_ELEMENT_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "compiler/graph/graph.h"

namespace opkiln {

// A `Scalar` in half the space. Its dtype, kept elsewhere, says how to read it.
class Element {
 public:
  Element() = default;
  static Element Real(double value) { return Element(std::bit_cast<int64_t>(value)); }
  static Element Integer(int64_t value) { return Element(value); }
  static Element Bool(bool value) { return Element(value ? 1 : 0); }
  static Element Of(const Scalar& value);

  double real() const { return std::bit_cast<double>(bits_); }
  int64_t integer() const { return bits_; }
  Scalar ToScalar(DType dtype) const;

  bool operator==(const Element&) const = default;  // Bit for bit.

 private:
  explicit Element(int64_t bits) : bits_(bits) {}

  int64_t bits_ = 0;
};

inline constexpr int kMaxArity = 3;

// An elementwise primitive with its types.
struct ElementOp {
  Op op;
  DType operand;  // Of the last operand.
  DType result;
};

// The product of one pair of row-major matrices.
struct MatrixProduct {
  DType operand;
  DType accumulator;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  std::array<bool, 2> is_masked = {};  // By operand.
};

constexpr bool DividesIntegers(Op op, DType dtype) {
  return (op == Op::kDiv || op == Op::kRem) && IsInteger(dtype);
}

bool IsLess(DType dtype, Element a, Element b);

// Float arithmetic runs in f64, and only a cast rounds. An integer divisor must not be zero.
Element Evaluate(const ElementOp& op, const std::array<Element, kMaxArity>& operands);

// The operator that a primitive reduction, scan or scatter folds with.
Op CombinerOf(Op reduction);
// The value of a primitive reduction over no elements.
Element IdentityOf(Op reduction, DType dtype);

// Element `index` of a buffer. Storing a float rounds it.
Element LoadElement(DType dtype, const std::byte* data, int64_t index);
void StoreElement(DType dtype, Element value, std::byte* data, int64_t index);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_INTERPRETER_ELEMENT_H_
