#include "compiler/ops/request_builder.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/status_macros.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/spelling.h"
#include "compiler/ops/custom_gradient.h"

namespace opkiln {
namespace {

constexpr size_t kMaxCustomOperators = 1000;
// Enough to read and use the largest tables, with each item counted at its overhead as well.
constexpr size_t kMaxListBytes = 6 * kMaxRequestBytes;
constexpr size_t kItemOverhead = 24;

}  // namespace

absl::StatusOr<NodeId> RequestBuilder::Input(const std::string& name, TensorType type,
                                             Layout layout, Shape strides) {
  OPKILN_RETURN_IF_ERROR(CountNode());
  if (inputs_.size() < input_dtypes_.size()) type.dtype = input_dtypes_[inputs_.size()];
  OPKILN_ASSIGN_OR_RETURN(Shape stored, StoredShape(type, layout));
  const NodeId id = builder_.Input(name, {type.dtype, std::move(stored)}, std::move(strides));
  const NodeId logical = Unpack(builder_, id, layout, type.shape);
  OPKILN_RETURN_IF_ERROR(CheckExpansion());
  inputs_.try_emplace(name, StoredInput{id, type, layout});
  layouts_[logical] = {layout};
  return logical;
}

absl::Status RequestBuilder::Output(std::string name, NodeId value, Layout layout) {
  if (builder_.graph().outputs.size() == kMaxOutputs) {
    return Invalid("the outputs are over the limit of ", kMaxOutputs);
  }
  OPKILN_ASSIGN_OR_RETURN(const NodeId stored, Store(value, layout));
  builder_.AddOutput(std::move(name), stored);
  return absl::OkStatus();
}

const TensorType* RequestBuilder::InputType(std::string_view name) const {
  const auto input = inputs_.find(name);
  return input == inputs_.end() ? nullptr : &input->second.logical;
}

absl::Status RequestBuilder::Assign(std::string_view input, NodeId value) {
  const auto found = inputs_.find(input);
  if (found == inputs_.end()) return Invalid(Quoted(input), ": only an input can be assigned to");
  const auto& [id, logical, layout] = found->second;
  if (type(value) != logical) {
    return Invalid(Quoted(input), " is ", FormatType(logical), " and cannot be assigned ",
                   FormatType(type(value)));
  }
  OPKILN_ASSIGN_OR_RETURN(const NodeId stored, Store(value, layout));
  builder_.Assign(id, stored);
  return builder_.status();
}

absl::StatusOr<NodeId> RequestBuilder::Store(NodeId value, Layout layout) {
  // An input may be copied to any layout.
  if (const auto choices = layouts_.find(value); custom_results_.contains(value) &&
                                                 choices != layouts_.end() &&
                                                 std::ranges::count(choices->second, layout) == 0) {
    return Invalid("the custom operator gives this result as ", LayoutName(choices->second[0]),
                   ", but it is stored as ", LayoutName(layout));
  }
  const NodeId stored = Pack(builder_, value, layout);
  OPKILN_RETURN_IF_ERROR(CheckExpansion());
  return stored;
}

absl::StatusOr<NodeId> RequestBuilder::Constant(const Literal& literal, const TensorType& type) {
  OPKILN_RETURN_IF_ERROR(CountNode());
  OPKILN_RETURN_IF_ERROR(CountOperand(literal));
  return AddLiteral(builder_, literal, type);
}

absl::Status RequestBuilder::Require(Precondition precondition) {
  // An expanded source lists its operators' preconditions as well as their nodes.
  if (source_ == Source::kRequest) OPKILN_RETURN_IF_ERROR(CountNode());
  builder_.Require(std::move(precondition));
  return builder_.status();
}

absl::Status RequestBuilder::Define(CustomOperator op) {
  const std::string name = op.signature.name;
  OPKILN_RETURN_IF_ERROR(Within(absl::StrCat("operator ", Quoted(name)), CheckDefinition(op)));
  const size_t position = customs_.size();
  if (position == kMaxCustomOperators) {
    return Invalid("the custom operators are over the limit of ", kMaxCustomOperators);
  }
  if (ParseDType(name).ok()) return Invalid(Quoted(name), " is a dtype");
  if (!custom_positions_.try_emplace(absl::AsciiStrToLower(name), position).second) {
    return Invalid(Quoted(name), " is an operator already");
  }
  Operator& row = customs_.emplace_back(Operator{.signature = op.signature});
  row.expand = [this, position, op = std::move(op)](const ops::Call& call) {
    return Expand(op, position, call);
  };
  return absl::OkStatus();
}

absl::StatusOr<const Operator*> RequestBuilder::Find(std::string_view name) const {
  const auto custom = custom_positions_.find(absl::AsciiStrToLower(name));
  const bool is_custom = custom != custom_positions_.end();
  // A request's own come first, so that a new built-in operator breaks no request.
  if (is_custom && (open_bodies_.empty() || custom->second < open_bodies_.back()))
    return &customs_[custom->second];
  if (const Operator* op = FindOperator(name)) return op;
  if (is_custom) {
    return Invalid("a body can use only operators defined before its own, and ", Quoted(name),
                   " is not");
  }
  std::vector<std::string> names;
  names.reserve(customs_.size());
  for (const Operator& op : customs_) names.push_back(op.signature.name);
  return UnknownOperator(name, names);
}

absl::StatusOr<std::vector<NodeId>> RequestBuilder::Apply(const Operator& op,
                                                          const OperatorArguments& arguments) {
  OPKILN_RETURN_IF_ERROR(CountNode());
  size_t tensors = 0;
  const auto count = [&](const Operand& operand) {
    const auto* group = std::get_if<std::vector<NodeId>>(&operand);
    tensors += group == nullptr ? 1 : group->size();
    return CountOperand(operand);
  };
  for (const Operand& operand : arguments.operands) OPKILN_RETURN_IF_ERROR(count(operand));
  for (const auto& [name, value] : arguments.named) OPKILN_RETURN_IF_ERROR(count(value));
  if (tensors > kMaxNodes) {
    return Invalid(op.signature.name, ": ", tensors, " operands are over the limit of ", kMaxNodes);
  }
  OPKILN_ASSIGN_OR_RETURN(std::vector<NodeId> results, ApplyOperator(builder_, op, arguments));
  OPKILN_RETURN_IF_ERROR(CheckExpansion());
  return results;
}

absl::Status RequestBuilder::CountListBytes(size_t bytes) {
  list_bytes_ += bytes + kItemOverhead;
  if (source_ == Source::kExpanded || list_bytes_ <= Scaled(kMaxListBytes)) return absl::OkStatus();
  return Invalid("the lists, counted at each use, are over the limit of ", kMaxListBytes >> 20,
                 " MiB");
}

absl::Status RequestBuilder::CountNode() {
  if (!open_bodies_.empty()) {
    if (++body_nodes_ <= Scaled(kMaxExpandedNodes)) return absl::OkStatus();
    return Invalid("custom operators expand to more than ", kMaxExpandedNodes, " calls");
  }
  const size_t limit = source_ == Source::kRequest ? kMaxNodes : kMaxExpandedNodes;
  if (++listed_nodes_ <= limit) return absl::OkStatus();
  return Invalid("the graph is over the limit of ", limit, " nodes");
}

absl::Status RequestBuilder::CountOperand(const Operand& operand) {
  const Literal* literal = std::get_if<Literal>(&operand);
  if (literal == nullptr) return absl::OkStatus();
  for (const std::string& item : literal->items()) {
    OPKILN_RETURN_IF_ERROR(CountListBytes(item.size()));
  }
  return absl::OkStatus();
}

absl::Status RequestBuilder::CheckExpansion() const {
  if (builder_.graph().nodes.size() <= Scaled(kMaxExpandedNodes)) return builder_.status();
  return Invalid("the graph expands to more than ", kMaxExpandedNodes, " primitives");
}

absl::StatusOr<std::vector<NodeId>> RequestBuilder::Expand(const CustomOperator& op,
                                                           size_t position, const ops::Call& call) {
  body_bytes_ += op.body_bytes;
  if (body_bytes_ > Scaled(kMaxRequestBytes)) {
    return Invalid("the definitions of custom operators, counted at each use, are over the limit ",
                   "of ", kMaxRequestBytes >> 20, " MiB");
  }
  if (open_bodies_.size() == kMaxNesting) {
    return Invalid("nesting is over the limit of ", kMaxNesting, " levels");
  }
  const auto first_new = static_cast<NodeId>(builder_.graph().nodes.size());
  open_bodies_.push_back(position);
  absl::StatusOr<std::vector<NodeId>> results = ExpandCustom(op, call, layouts_);
  if (results.ok() && !op.backward.empty()) results = ExpandBackward(op, call, *results);
  open_bodies_.pop_back();
  for (const NodeId result : results.value_or(std::vector<NodeId>())) {
    if (result >= first_new) custom_results_.insert(result);
  }
  return results;
}

absl::StatusOr<std::vector<NodeId>> RequestBuilder::ExpandBackward(
    const CustomOperator& op, const ops::Call& call, const std::vector<NodeId>& results) {
  OPKILN_ASSIGN_OR_RETURN(const Operator* backward, Find(op.backward));
  const auto apply = [&](const OperatorArguments& arguments) {
    return Apply(*backward, arguments);
  };
  absl::StatusOr<std::vector<NodeId>> copies =
      WithBackward(call, results, backward->signature, apply);
  OPKILN_RETURN_IF_ERROR(Within("backward", copies.status()));
  for (size_t i = 0; i < results.size(); ++i) {
    if (const auto choices = layouts_.find(results[i]); choices != layouts_.end()) {
      std::vector<Layout> same = choices->second;
      layouts_[(*copies)[i]] = std::move(same);
    }
  }
  return copies;
}

}  // namespace opkiln
