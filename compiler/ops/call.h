#ifndef OPKILN_COMPILER_OPS_CALL_H_
#define OPKILN_COMPILER_OPS_CALL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/graph/spelling.h"
#include "compiler/ops/signature.h"
#include "compiler/ops/value.h"

namespace opkiln::ops {

// What one parameter was given, or its default.
struct Binding {
  std::vector<NodeId> nodes;                // Of an operand.
  std::optional<Literal> literal;           // Of an attribute, or of an operand that was one.
  std::optional<AttributeValue> attribute;  // `literal`, typed.
};

// One use of an operator, with arguments that fit its signature. Asking for a parameter that the
// signature lacks, or by the wrong type, aborts.
class Call {
 public:
  Call(GraphBuilder& builder, const Signature& signature, std::vector<Binding> bindings)
      : builder_(builder), signature_(signature), bindings_(std::move(bindings)) {}

  GraphBuilder& builder() const { return builder_; }
  const Binding& binding(std::string_view name) const;

  const Signature& signature() const { return signature_; }
  const std::vector<Binding>& bindings() const { return bindings_; }

  Value operator[](std::string_view operand) const;
  // Those that were given, in order.
  std::vector<Value> Operands() const;

  bool Has(std::string_view attribute) const { return binding(attribute).attribute.has_value(); }
  template <typename T>
  const T& Get(std::string_view attribute) const {
    return std::get<T>(binding(attribute).attribute.value());
  }
  int64_t Int(std::string_view attribute) const { return Get<int64_t>(attribute); }
  double Float(std::string_view attribute) const { return Get<double>(attribute); }
  bool Bool(std::string_view attribute) const { return Get<bool>(attribute); }
  const std::string& Word(std::string_view attribute) const { return Get<std::string>(attribute); }
  const std::vector<int64_t>& Ints(std::string_view attribute) const {
    return Get<std::vector<int64_t>>(attribute);
  }

  // These fail the call if the attribute does not fit, and then give a harmless value.
  int64_t IntWithin(std::string_view attribute, int64_t least, int64_t most) const;
  Value Number(std::string_view attribute, const TensorType& type) const;
  Shape CheckedShape(std::string_view attribute) const;
  int Axis(std::string_view attribute, int rank) const;
  // Distinct, in the order given. All axes if the attribute was left out.
  std::vector<int> Axes(std::string_view attribute, int rank) const;

  // Fails the call unless `holds`. Returns whether it has no error so far.
  template <typename... Parts>
  bool Require(bool holds, const Parts&... message) const {
    if (!holds) builder_.Refuse(Invalid(message...));
    return ok();
  }
  // Fails the call, or for a dynamic extent the launch, if the extent is 0.
  void RequirePositive(const Extent& extent, std::string reason) const;
  bool RequireShape(std::string_view operand, const Shape& shape) const;
  bool RequireRank(std::string_view operand, int least, int most) const;
  // An operand that must have one element, as a scalar.
  Value Single(std::string_view operand) const;

  bool ok() const { return builder_.status().ok(); }
  // What to return after an error.
  Value Failed() const { return {builder_, -1}; }

 private:
  int ResolveAxis(int64_t axis, int rank) const;

  GraphBuilder& builder_;
  const Signature& signature_;
  std::vector<Binding> bindings_;  // By parameter.
};

}  // namespace opkiln::ops

#endif  // OPKILN_COMPILER_OPS_CALL_H_
