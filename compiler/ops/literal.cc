#include "compiler/ops/literal.h"

#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "compiler/graph/extent_arithmetic.h"
#include "compiler/graph/extent_parser.h"
#include "compiler/graph/lexer.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/number.h"
#include "compiler/graph/spelling.h"

namespace opkiln {
namespace {

std::vector<std::string> Spelt(const Shape& extents) {
  std::vector<std::string> items;
  for (const Extent& extent : extents) items.push_back(extent.ToString());
  return items;
}

// The largest whole number that a literal of this dtype may be, if an extent could pass it.
std::optional<int64_t> LargestLiteral(DType dtype) {
  constexpr int64_t kLargestBelowF16Infinity = 65519;
  if (dtype == DType::kF16) return kLargestBelowF16Infinity;
  if (IsFloat(dtype) || ByteWidth(dtype) == 8) return std::nullopt;
  return HighestInteger(dtype);
}

absl::StatusOr<NodeId> AddItem(GraphBuilder& builder, const std::string& item,
                               const TensorType& type) {
  const absl::StatusOr<Scalar> value = ParseScalar(item, type.dtype);
  if (value.ok()) return builder.Constant(type, *value);
  const absl::StatusOr<Extent> extent = ParseExtent(item);
  if (!extent.ok() || extent->is_static()) return value.status();
  const auto [positive, negative] = SplitBySign(*extent);
  if (const std::optional<int64_t> most = LargestLiteral(type.dtype)) {
    for (const Extent& part : {positive, negative})
      builder.Require({part, 0, *most, absl::StrCat("it is used as ", DTypeName(type.dtype))});
  }
  return builder.Broadcast(builder.Cast(builder.SignedSize(*extent), type.dtype), type.shape);
}

}  // namespace

Literal::Literal(std::string item) {
  auto items = std::make_shared<std::vector<std::string>>();
  items->push_back(std::move(item));
  items_ = std::move(items);
}

Literal::Literal(double number) : Literal(FormatScalar(number, DType::kF64)) {}

Literal::Literal(const Shape& extents) : Literal(List(Spelt(extents))) {}

Literal Literal::List(std::vector<std::string> items) {
  Shape shape = {std::ssize(items)};
  return List(std::move(items), std::move(shape));
}

Literal Literal::List(std::vector<std::string> items, Shape shape) {
  Literal list;
  list.items_ = std::make_shared<std::vector<std::string>>(std::move(items));
  list.shape_ = std::move(shape);
  return list;
}

std::string Literal::ToString() const {
  return is_list() ? absl::StrCat("[", absl::StrJoin(items(), ", "), "]") : text();
}

absl::StatusOr<Shape> ParseShape(const Literal& literal) {
  if (literal.shape().size() > 1) return Invalid("a shape is a flat list");
  if (literal.items().size() > kMaxRank) return Invalid("the rank is over the limit of ", kMaxRank);
  Shape shape;
  for (const std::string& item : literal.items()) {
    OPKILN_ASSIGN_OR_RETURN(shape.emplace_back(), ParseExtent(item));
  }
  return shape;
}

absl::StatusOr<NodeId> AddLiteral(GraphBuilder& builder, const Literal& literal,
                                  const TensorType& type) {
  NodeId id = 0;
  if (literal.is_list()) {
    if (literal.shape().size() > 1 && literal.shape() != type.shape) {
      return Invalid("declared as ", FormatType(type), ", but the list has shape ",
                     FormatShape(literal.shape()));
    }
    std::vector<Scalar> values;
    for (const std::string& item : literal.items()) {
      OPKILN_ASSIGN_OR_RETURN(values.emplace_back(), ParseScalar(item, type.dtype));
    }
    id = builder.Table(type, values);
  } else {
    OPKILN_ASSIGN_OR_RETURN(id, AddItem(builder, literal.text(), type));
  }
  OPKILN_RETURN_IF_ERROR(builder.status());
  return id;
}

}  // namespace opkiln
