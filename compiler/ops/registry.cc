#include "compiler/ops/registry.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "compiler/ops/families.h"

namespace opkiln {
namespace {

struct Family {
  std::string_view name;
  std::span<const ops::Row> (*rows)();
};

constexpr auto kFamilies = std::to_array<Family>({
    {ops::kElementwiseFamily, ops::ElementwiseRows},
    {ops::kReductionFamily, ops::ReductionRows},
    {ops::kProductFamily, ops::ProductRows},
    {"Convolutions", ops::ConvolutionRows},
    {"Attention", ops::AttentionRows},
    {"Activations and normalisations", ops::NetworkRows},
    {ops::kShapeFamily, ops::ShapeRows},
    {ops::kIndexingFamily, ops::IndexingRows},
    {ops::kRandomFamily, ops::RandomRows},
    {"Quantisation-aware training", ops::QuantisationRows},
    {"Detection", ops::DetectionRows},
    {"Gradients", ops::GradientRows},
    {"Layout conversions", ops::LayoutRows},
});

// What PyTorch or NumPy call an operator, where its spelling would not suggest ours.
struct OtherName {
  std::string_view theirs;
  std::string_view ours;
};

constexpr auto kOtherNames = std::to_array<OtherName>({
    {"amax", "reduce_max"},
    {"amin", "reduce_min"},
    {"astype", "cast"},
    {"bmm", "matmul"},
    {"cat", "concat"},
    {"chunk", "split"},
    {"clamp", "clip"},
    {"concatenate", "concat"},
    {"conv1d", "conv"},
    {"conv2d", "conv"},
    {"conv3d", "conv"},
    {"detach", "stop_gradient"},
    {"embedding", "gather"},
    {"expand", "broadcast"},
    {"flatten", "reshape"},
    {"fmod", "mod"},
    {"index_select", "gather"},
    {"linear", "matmul"},
    {"masked_fill", "where"},
    {"max", "maximum or reduce_max"},
    {"mean", "reduce_mean"},
    {"min", "minimum or reduce_min"},
    {"mm", "matmul"},
    {"permute", "transpose"},
    {"remainder", "floor_mod"},
    {"repeat", "tile"},
    {"scaled_dot_product_attention", "attention"},
    {"squeeze", "reshape"},
    {"sum", "reduce_sum"},
    {"swish", "silu"},
    {"to", "cast"},
    {"unsqueeze", "reshape"},
    {"view", "reshape"},
});

// Gives each required operand an input of one shape.
std::string PlainExample(const Operator& op) {
  constexpr std::array kPreferred = {DType::kF32, DType::kI32, DType::kU64, DType::kBool};
  const DType dtype =
      *std::ranges::find_if(kPreferred, [&](DType each) { return Contains(op.dtypes, each); });
  std::vector<std::string_view> names;
  for (const Parameter& parameter : op.signature.parameters) {
    if (parameter.is_operand() && parameter.is_required()) names.push_back(parameter.name);
  }
  const std::string list = absl::StrJoin(names, ", ");
  return absl::StrCat("input ", list, ": ", DTypeName(dtype),
                      "[2, 3]; output y = ", op.signature.name, "(", list, ")");
}

// The signature is one of the registry's, which last for ever.
GradientRule RuleFor(const ops::Call& call, NodeId result,
                     ops::Value (*gradient)(const ops::Call&, const ops::Adjoint&)) {
  GradientRule rule = {.results = {result}};
  for (const ops::Value& operand : call.Operands()) rule.operands.push_back(operand.id());
  rule.apply = [&signature = call.signature(), given = call.bindings(), gradient](
                   GraphBuilder& builder, const GradientRule& use, const std::vector<NodeId>& seeds,
                   const std::vector<bool>& is_wanted) {
    std::vector<ops::Binding> bindings = given;
    std::vector<std::string_view> names;
    for (size_t i = 0; i < bindings.size(); ++i) {
      for (NodeId& node : bindings[i].nodes) {
        node = use.operands[names.size()];
        names.push_back(signature.parameters[i].name);
      }
    }
    const ops::Call again(builder, signature, std::move(bindings));
    std::vector<NodeId> gradients(names.size(), -1);
    for (size_t i = 0; i < names.size(); ++i) {
      if (is_wanted[i])
        gradients[i] =
            gradient(again, {names[i], {builder, use.results[0]}, {builder, seeds[0]}}).id();
    }
    return gradients;
  };
  return rule;
}

Operator MakeOperator(const ops::Row& row, std::string_view family,
                      std::function<ops::Results(const ops::Call&)> expand) {
  TokenReader reader(row.signature);
  absl::StatusOr<Signature> signature = ParseSignature(reader);
  CHECK_OK(signature.status()) << row.signature;
  Operator op = {.signature = *std::move(signature),
                 .dtypes = row.dtypes,
                 .family = std::string(family),
                 .summary = std::string(row.summary)};
  op.example = row.example.empty() ? PlainExample(op) : row.example;
  op.expand = [expand = std::move(expand), gradient = row.gradient](
                  const ops::Call& call) -> absl::StatusOr<std::vector<NodeId>> {
    const auto first_new = std::ssize(call.builder().graph().nodes);
    const ops::Results results = expand(call);
    OPKILN_RETURN_IF_ERROR(call.builder().status());
    std::vector<NodeId> nodes;
    for (const ops::Value& value : results.values) nodes.push_back(value.id());
    if (gradient != nullptr && nodes[0] >= first_new && IsFloat(results.values[0].dtype()))
      call.builder().AddGradientRule(RuleFor(call, nodes[0], gradient));
    return nodes;
  };
  return op;
}

struct Registry {
  Registry() {
    for (const auto& [family, rows] : kFamilies) {
      for (const OpInfo& info : AllOps()) AddPrimitive(info, family);
      for (const ops::Row& row : rows()) Add(MakeOperator(row, family, row.expand));
    }
  }

  void AddPrimitive(const OpInfo& info, std::string_view family) {
    if (info.internal || (info.kind == OpKind::kSource && info.attributes.empty())) return;
    const ops::PrimitiveRow row = ops::DescribePrimitive(info);
    if (row.family != family) return;
    Add(MakeOperator({row.signature, info.dtypes, nullptr, row.summary, row.example}, family,
                     [&info](const ops::Call& call) { return ops::ExpandPrimitive(info, call); }));
  }

  void Add(Operator op) {
    const auto [entry, is_new] = positions.try_emplace(op.signature.name, operators.size());
    if (is_new) operators.emplace_back();
    operators[entry->second] = std::move(op);
  }

  std::vector<Operator> operators;
  absl::flat_hash_map<std::string, size_t> positions;
};

const Registry& TheRegistry() {
  static const absl::NoDestructor<Registry> kRegistry;
  return *kRegistry;
}

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t best =
          std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

}  // namespace

std::span<const Operator> AllOperators() { return TheRegistry().operators; }

const Operator* FindOperator(std::string_view name) {
  const Registry& registry = TheRegistry();
  const auto entry = registry.positions.find(absl::AsciiStrToLower(name));
  return entry == registry.positions.end() ? nullptr : &registry.operators[entry->second];
}

absl::Status UnknownOperator(std::string_view name, std::span<const std::string> others) {
  constexpr size_t kCompared = 80;
  constexpr size_t kSuggested = 3;
  const std::string wanted = absl::AsciiStrToLower(name.substr(0, kCompared));
  const auto* ours = std::ranges::find(kOtherNames, wanted, &OtherName::theirs);
  if (ours != kOtherNames.end())
    return Invalid("unknown operator ", Quoted(name), "; did you mean ", ours->ours, "?");
  std::vector<std::pair<size_t, std::string_view>> near;
  const auto consider = [&](std::string_view known) {
    const size_t distance = EditDistance(wanted, absl::AsciiStrToLower(known));
    if (distance <= (wanted.size() + 1) / 3 ||
        (wanted.size() >= 3 && absl::StrContainsIgnoreCase(known, wanted))) {
      near.emplace_back(distance, known);
    }
  };
  for (const Operator& op : AllOperators()) consider(op.signature.name);
  for (const std::string& other : others) consider(other);
  std::ranges::sort(near);
  std::string hint;
  for (size_t i = 0; i < std::min(near.size(), kSuggested); ++i) {
    absl::StrAppend(&hint, i == 0 ? "did you mean " : " or ", near[i].second);
  }
  return Invalid("unknown operator ", Quoted(name), "; ", hint, hint.empty() ? "" : "? ",
                 "`opkiln ops` lists the operators");
}

std::vector<DType> AcceptedDTypes(const Operator& op) {
  const auto is_typed = [](const Parameter& parameter) {
    return parameter.kind == ParameterKind::kData || parameter.kind == ParameterKind::kTensor;
  };
  std::vector<DType> dtypes;
  if (std::ranges::none_of(op.signature.parameters, is_typed)) return dtypes;
  for (const DTypeInfo& info : kDTypes) {
    if (Contains(op.dtypes, info.dtype)) dtypes.push_back(info.dtype);
  }
  return dtypes;
}

}  // namespace opkiln
