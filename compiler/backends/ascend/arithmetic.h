// The scalar operations of every dtype, in the instructions that the chip has.
//
// Bools and integers of up to 32 bits are held as i32, in their own range. 64-bit integers, integer
// quotients and shifts by a variable amount go to the scalar unit.

#ifndef OPKILN_COMPILER_BACKENDS_ASCEND_ARITHMETIC_H_
#define OPKILN_COMPILER_BACKENDS_ASCEND_ARITHMETIC_H_

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "compiler/backends/ascend/builder.h"
#include "compiler/scalar/scalar_op.h"

namespace opkiln::ascend {

struct Comparison;

// A tile, a comparison that has not been made yet, or else a constant.
struct Value {
  DType dtype = DType::kF32;
  std::optional<TileId> tile;
  std::shared_ptr<Comparison> comparison;
  uint64_t bits = 0;

  bool is_constant() const { return !tile && !comparison; }
};

// Where a value is computed.
struct Site {
  Form form;
  int depth = 0;
};

// A select can use its bit mask, which is far cheaper than a tile of bools.
struct Comparison {
  Operator op;
  Value a;
  Value b;
  Site site;
  std::optional<TileId> as_bools;
};

// A constant of the like value's dtype.
Value NumberLike(const Value& like, double number);

// The dtype of the tiles that hold a value.
DType StorageDType(DType dtype);

class Arithmetic {
 public:
  explicit Arithmetic(Builder& builder) : builder_(builder) {}

  Builder& builder() const { return builder_; }

  // As ScalarOp defines it. Operands may differ in form.
  Value Apply(ScalarOp op, DType result, std::span<const Value> operands);
  Value Apply(ScalarOp op, const Value& a);
  Value Apply(ScalarOp op, const Value& a, const Value& b);
  Value Select(const Value& condition, const Value& a, const Value& b);
  Value Convert(const Value& x, DType to);
  Value Bitcast(const Value& x, DType to);

  // Between a value and a tile that holds it as memory does.
  Value FromStored(TileId stored, DType dtype);
  TileId ToStored(const Value& x, const Form& form);

  // Over a tile's rows or columns, of which the value must have several.
  Value Reduce(Combiner combiner, const Value& x, Direction direction);
  // Each element combined with those before it, on the scalar unit.
  TileId Running(Combiner combiner, TileId terms, Direction direction);
  // `first`, plus each element's row and column times their steps.
  Value MakeIota(DType dtype, const Form& form, Number first, Number row_step, Number column_step);

  Form FormOf(const Value& x) const;
  int DepthOf(const Value& x) const;
  // Its storage, expanded to `form`. What that takes goes no further out than `least_depth`.
  TileId TileOf(const Value& x, const Form& form, int least_depth = 0);
  TileId TileOf(const Value& x) { return TileOf(x, FormOf(x)); }
  // The same value, but what depends on it stays in the current loop.
  Value Here(const Value& x, const Form& form);
  Value Here(const Value& x) { return Here(x, FormOf(x)); }

 private:
  Site SiteOf(std::initializer_list<Value> operands) const;
  TileId Expand(TileId id, const Form& form, int depth);
  Value Vector(Opcode opcode, std::initializer_list<Value> operands,
               std::vector<Number> numbers = {});
  Value OnScalarUnit(Operator op, DType result, std::initializer_list<Value> operands);
  TileId ConvertTile(TileId id, DType to, abi::tile::Rounding rounding = {});
  TileId As(TileId id, DType dtype) { return builder_.View(id, dtype, builder_.FormOf(id)); }

  Value Commuting(Opcode with_tile, Opcode with_scalar, const Value& a, const Value& b);
  Value ApplyToFloats(ScalarOp op, const Value& a, const Value& b);
  Value ApplyToIntegers(ScalarOp op, const Value& a, const Value& b);
  Value ExactExtreme(ScalarOp op, const Value& a, const Value& b);
  Value Deferred(Operator op, const Value& a, const Value& b) const;
  Value Compare(ScalarOp op, const Value& a, const Value& b);
  Value Round(ScalarOp op, const Value& x);
  Value IntegerToFloat(const Value& x);
  Value FloatToInteger(const Value& x, DType to);
  Value Wrapped(const Value& x, DType dtype);
  Value AsSigned(const Value& x);

  Builder& builder_;
  std::map<std::pair<Direction, int64_t>, TileId> positions_;  // By capacity.
};

}  // namespace opkiln::ascend

#endif  // OPKILN_COMPILER_BACKENDS_ASCEND_ARITHMETIC_H_
