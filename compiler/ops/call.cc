#include "compiler/ops/call.h"

#include <algorithm>

#include "compiler/graph/infer.h"
#include "compiler/graph/limits.h"

namespace opkiln::ops {

const Binding& Call::binding(std::string_view name) const {
  const auto& parameters = signature_.parameters;
  return bindings_.at(std::ranges::find(parameters, name, &Parameter::name) - parameters.begin());
}

Value Call::operator[](std::string_view operand) const {
  const std::vector<NodeId>& nodes = binding(operand).nodes;
  return nodes.empty() ? Failed() : Value(builder_, nodes[0]);
}

std::vector<Value> Call::Operands() const {
  std::vector<Value> operands;
  for (const Binding& given : bindings_) {
    for (const NodeId node : given.nodes) operands.emplace_back(builder_, node);
  }
  return operands;
}

int64_t Call::IntWithin(std::string_view attribute, int64_t least, int64_t most) const {
  const int64_t value = Int(attribute);
  Require(value >= least && value <= most, attribute, " must be from ", least, " to ", most,
          ", not ", value);
  return std::clamp(value, least, most);
}

Value Call::Number(std::string_view attribute, const TensorType& type) const {
  const absl::StatusOr<Scalar> value = ParseScalar(Word(attribute), type.dtype);
  builder_.Refuse(Within(attribute, value.status()));
  return value.ok() ? Value(builder_, builder_.Constant(type, *value)) : Failed();
}

Shape Call::CheckedShape(std::string_view attribute) const {
  const auto& shape = Get<Shape>(attribute);
  builder_.Refuse(CheckShape(shape));
  return ok() ? shape : Shape();
}

int Call::ResolveAxis(int64_t axis, int rank) const {
  if (!Require(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank)) {
    return 0;
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

int Call::Axis(std::string_view attribute, int rank) const {
  return ResolveAxis(Int(attribute), rank);
}

std::vector<int> Call::Axes(std::string_view attribute, int rank) const {
  if (!Has(attribute)) return AllAxes(rank);
  std::vector<int> axes;
  for (const int64_t given : Ints(attribute)) {
    const int axis = ResolveAxis(given, rank);
    if (!Require(std::ranges::count(axes, axis) == 0, attribute, " name axis ", axis, " twice")) {
      return {};
    }
    axes.push_back(axis);
  }
  return axes;
}

void Call::RequirePositive(const Extent& extent, std::string reason) const {
  builder_.Require({extent, 1, kMaxElements, std::move(reason)});
}

bool Call::RequireShape(std::string_view operand, const Shape& shape) const {
  const Shape given = (*this)[operand].shape();
  return Require(given == shape, operand, " must have shape ", FormatShape(shape), ", not ",
                 FormatShape(given));
}

bool Call::RequireRank(std::string_view operand, int least, int most) const {
  const Value x = (*this)[operand];
  return Require(x.rank() >= least && x.rank() <= most, operand, " must have rank ", least,
                 least == most ? "" : absl::StrCat(" to ", most), ", but has shape ",
                 FormatShape(x.shape()));
}

Value Call::Single(std::string_view operand) const {
  const Value x = (*this)[operand];
  Require(x.rank() <= 1 && x.extent(0) == 1, operand, " must have shape [1] or [], not ",
          FormatShape(x.shape()));
  return Reshape(x, {});
}

}  // namespace opkiln::ops
