#ifndef OPKILN_COMPILER_OPS_REQUEST_BUILDER_H_
#define OPKILN_COMPILER_OPS_REQUEST_BUILDER_H_

#include <cstddef>
#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "compiler/graph/builder.h"
#include "compiler/graph/limits.h"
#include "compiler/ops/apply.h"
#include "compiler/ops/custom.h"
#include "compiler/ops/layout.h"

namespace opkiln {

// Builds a graph from what the text form and the Graph message can both say: layouts, operators by
// name and custom operators. It keeps the request and its expansion within the limits. All values
// are logical tensors. Of no use after an error, and not thread-safe.
class RequestBuilder {
 public:
  // A source that is expanded already may list as many nodes as an expansion may have.
  enum class Source { kRequest, kExpanded };
  explicit RequestBuilder(Source source = Source::kRequest,
                          ExpansionLimits limits = ExpansionLimits::kFull)
      : source_(source), limits_(limits) {}
  RequestBuilder(const RequestBuilder&) = delete;
  RequestBuilder& operator=(const RequestBuilder&) = delete;

  // The first inputs get these dtypes, whatever they are declared as.
  void OverrideDTypes(std::vector<DType> dtypes) { input_dtypes_ = std::move(dtypes); }

  // `strides` are those of the stored shape.
  absl::StatusOr<NodeId> Input(const std::string& name, TensorType type, Layout layout,
                               Shape strides);
  absl::Status Output(std::string name, NodeId value, Layout layout);
  // The logical type of an input. Null if there is none of that name.
  const TensorType* InputType(std::string_view name) const;
  absl::Status Assign(std::string_view input, NodeId value);

  absl::StatusOr<NodeId> Constant(const Literal& literal, const TensorType& type);

  absl::Status Require(Precondition precondition);

  absl::Status Define(CustomOperator op);
  // In the library, or defined earlier; within a body, earlier than that body's operator.
  absl::StatusOr<const Operator*> Find(std::string_view name) const;
  absl::StatusOr<std::vector<NodeId>> Apply(const Operator& op, const OperatorArguments& arguments);

  // Counts a list that a reader makes or copies, since names let a short request repeat a long one.
  absl::Status CountListBytes(size_t bytes);

  const TensorType& type(NodeId id) const { return builder_.type(id); }
  void SuggestName(NodeId id, std::string name) { builder_.SuggestName(id, std::move(name)); }

  absl::StatusOr<Graph> Build() && { return std::move(builder_).Build(); }

 private:
  struct StoredInput {
    NodeId id;
    TensorType logical;
    Layout layout;
  };

  absl::StatusOr<NodeId> Store(NodeId value, Layout layout);
  size_t Scaled(size_t limit) const { return limit / static_cast<size_t>(limits_); }
  absl::Status CountNode();
  absl::Status CountOperand(const Operand& operand);
  absl::Status CheckExpansion() const;
  absl::StatusOr<std::vector<NodeId>> Expand(const CustomOperator& op, size_t position,
                                             const ops::Call& call);
  absl::StatusOr<std::vector<NodeId>> ExpandBackward(const CustomOperator& op,
                                                     const ops::Call& call,
                                                     const std::vector<NodeId>& results);

  Source source_;
  ExpansionLimits limits_;
  GraphBuilder builder_;
  absl::flat_hash_map<std::string, StoredInput> inputs_;
  std::vector<DType> input_dtypes_;
  LayoutChoices layouts_;
  absl::flat_hash_set<NodeId> custom_results_;

  std::deque<Operator> customs_;
  absl::flat_hash_map<std::string, size_t> custom_positions_;  // By name, in lower case.
  std::vector<size_t> open_bodies_;  // The positions of the operators being expanded.

  size_t listed_nodes_ = 0;
  size_t body_nodes_ = 0;
  size_t body_bytes_ = 0;
  size_t list_bytes_ = 0;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_OPS_REQUEST_BUILDER_H_
