#ifndef OPKILN_COMPILER_OPS_LITERAL_H_
#define OPKILN_COMPILER_OPS_LITERAL_H_

#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/builder.h"

namespace opkiln {

// A value as a request spells it, before it has met a type: a number, a word, an extent such as
// 12*heads, or a list of those. Text keeps a u64 exact, and lets a float round only once. Copies
// share their items.
class Literal {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Literal(std::string item);
  Literal(const char* item) : Literal(std::string(item)) {}
  template <std::integral T>
  Literal(T number) : Literal(std::to_string(number)) {}
  Literal(double number);
  Literal(DType dtype) : Literal(std::string(DTypeName(dtype))) {}
  Literal(const Extent& extent) : Literal(extent.ToString()) {}
  Literal(const std::vector<int64_t>& numbers) : Literal(ShapeOf(numbers)) {}
  Literal(const Shape& extents);
  // NOLINTEND(google-explicit-constructor)

  static Literal List(std::vector<std::string> items);
  // Nested lists: `items` are row-major, and fill `shape`.
  static Literal List(std::vector<std::string> items, Shape shape);

  bool is_list() const { return !shape_.empty(); }
  const Shape& shape() const { return shape_; }
  std::span<const std::string> items() const { return *items_; }
  // Requires that it is no list.
  const std::string& text() const { return items_->front(); }

  std::string ToString() const;

 private:
  Literal() = default;

  std::shared_ptr<const std::vector<std::string>> items_;
  Shape shape_;
};

absl::StatusOr<Shape> ParseShape(const Literal& literal);

// A constant of `type`. One item fills it. A list has its shape, or is flat with as many items.
absl::StatusOr<NodeId> AddLiteral(GraphBuilder& builder, const Literal& literal,
                                  const TensorType& type);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_OPS_LITERAL_H_
