#include "compiler/ops/apply.h"

#include <algorithm>
#include <optional>

#include "base/status_macros.h"
#include "compiler/graph/number.h"
#include "compiler/graph/spelling.h"
#include "compiler/ops/call.h"

namespace opkiln {
namespace {

using ops::Binding;
using enum ParameterKind;

// By parameter: its nodes and literals. Only a variadic one has several.
using Given = std::vector<std::vector<Operand>>;

absl::Status Give(const Parameter& parameter, const Operand& value, std::vector<Operand>& given) {
  if (std::holds_alternative<std::monostate>(value)) return absl::OkStatus();
  if (!given.empty() && !parameter.variadic) return Invalid(parameter.name, " is given twice");
  if (!parameter.is_operand() && !std::holds_alternative<Literal>(value)) {
    return Invalid("expected a literal for ", parameter.name, ", but found a tensor");
  }
  const auto* group = std::get_if<std::vector<NodeId>>(&value);
  if (group == nullptr) {
    given.push_back(value);
  } else if (parameter.variadic || group->size() == 1) {
    given.insert(given.end(), group->begin(), group->end());
  } else {
    return Invalid(parameter.name, " is one tensor, not ", group->size());
  }
  return absl::OkStatus();
}

absl::Status WrongOperandCount(const Signature& signature, size_t count) {
  size_t least = 0;
  bool is_open = false;
  for (const Parameter& parameter : signature.parameters) {
    if (!parameter.is_operand()) continue;
    least += parameter.is_required() ? 1 : 0;
    is_open |= parameter.variadic || !parameter.is_required();
  }
  return Invalid("takes ", least, least == 1 ? " operand" : " operands",
                 is_open ? " and maybe others" : "", ", not ", count, ": ",
                 FormatSignature(signature));
}

absl::StatusOr<Given> Match(const Signature& signature, const OperatorArguments& arguments) {
  const std::vector<Parameter>& parameters = signature.parameters;
  Given given(parameters.size());
  size_t next = 0;
  for (const Operand& operand : arguments.operands) {
    while (next < parameters.size() && !parameters[next].is_operand()) ++next;
    if (next == parameters.size()) return WrongOperandCount(signature, arguments.operands.size());
    OPKILN_RETURN_IF_ERROR(Give(parameters[next], operand, given[next]));
    if (!parameters[next].variadic) ++next;
  }
  for (const auto& [name, value] : arguments.named) {
    OPKILN_ASSIGN_OR_RETURN(const Parameter* parameter, signature.Find(name));
    OPKILN_RETURN_IF_ERROR(Give(*parameter, value, given[parameter - parameters.data()]));
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    if (!given[i].empty()) continue;
    if (parameter.fallback) given[i].emplace_back(*parameter.fallback);
    if (!parameter.is_required()) continue;
    if (parameter.is_operand()) return WrongOperandCount(signature, arguments.operands.size());
    return Invalid("needs the attribute '", parameter.name, "': ", FormatSignature(signature));
  }
  return given;
}

// That of the first data operand that is a tensor. If all are literals, that of another tensor, or
// the one that a `dtype` attribute asks for.
std::optional<DType> DataType(const GraphBuilder& builder, const Signature& signature,
                              const Given& given) {
  for (const ParameterKind kind : {kData, kWide, kTensor, kDType}) {
    for (size_t i = 0; i < given.size(); ++i) {
      if (signature.parameters[i].kind != kind) continue;
      for (const Operand& operand : given[i]) {
        if (const NodeId* node = std::get_if<NodeId>(&operand)) return builder.type(*node).dtype;
        if (kind != kDType || std::get<Literal>(operand).is_list()) continue;
        if (const auto dtype = ParseDType(std::get<Literal>(operand).text()); dtype.ok()) {
          return *dtype;
        }
      }
    }
  }
  return std::nullopt;
}

bool Fits(const Literal& literal, DType dtype) {
  return std::ranges::all_of(
      literal.items(), [&](const std::string& item) { return ParseScalar(item, dtype).ok(); });
}

absl::StatusOr<DType> LiteralType(ParameterKind kind, const Literal& literal,
                                  std::optional<DType> data) {
  if (kind == kCondition) return DType::kBool;
  if (kind == kIndex) {
    if (Fits(literal, DType::kI32)) return DType::kI32;
    return Fits(literal, DType::kI64) || !Fits(literal, DType::kU64) ? DType::kI64 : DType::kU64;
  }
  if (!data) return NeedsDType(literal);
  if (kind == kTensor && !IsFloat(*data) && !Fits(literal, *data)) return DType::kF64;
  return kind == kWide ? ArithmeticType(*data) : *data;
}

absl::Status CheckDType(const Operator& op, const Parameter& parameter, DType dtype, DType data) {
  if (parameter.kind == kCondition && dtype != DType::kBool)
    return Invalid("the ", parameter.name, " must be bool, not ", DTypeName(dtype));
  if (parameter.kind == kIndex && !IsInteger(dtype))
    return Invalid(parameter.name, " must hold integers, not ", DTypeName(dtype));
  if (parameter.kind != kData && parameter.kind != kWide) return absl::OkStatus();
  if (dtype != data && (parameter.kind == kData || dtype != ArithmeticType(data))) {
    return Invalid("operands must share one dtype, but are ", DTypeName(data), " and ",
                   DTypeName(dtype), "; cast one of them");
  }
  if (!Contains(op.dtypes, dtype))
    return Invalid("takes ", DTypeClassName(op.dtypes), ", not ", DTypeName(dtype));
  return absl::OkStatus();
}

absl::StatusOr<Binding> Bind(GraphBuilder& builder, const Operator& op, const Parameter& parameter,
                             const std::vector<Operand>& given, std::optional<DType> data) {
  Binding binding;
  for (const Operand& operand : given) {
    const Literal* literal = std::get_if<Literal>(&operand);
    if (literal == nullptr) {
      binding.nodes.push_back(std::get<NodeId>(operand));
      continue;
    }
    binding.literal = *literal;
    if (parameter.is_operand()) {
      OPKILN_ASSIGN_OR_RETURN(const DType dtype, LiteralType(parameter.kind, *literal, data));
      OPKILN_ASSIGN_OR_RETURN(binding.nodes.emplace_back(),
                              AddLiteral(builder, *literal, {dtype, literal->shape()}));
    } else {
      absl::StatusOr<AttributeValue> value = ReadAttribute(parameter, *literal);
      OPKILN_RETURN_IF_ERROR(Within(parameter.name, value.status()));
      binding.attribute = *std::move(value);
    }
  }
  for (const NodeId node : binding.nodes) {
    const DType dtype = builder.type(node).dtype;
    OPKILN_RETURN_IF_ERROR(CheckDType(op, parameter, dtype, data.value_or(dtype)));
  }
  return binding;
}

absl::StatusOr<std::vector<NodeId>> Expand(GraphBuilder& builder, const Operator& op,
                                           const OperatorArguments& arguments) {
  const Signature& signature = op.signature;
  OPKILN_ASSIGN_OR_RETURN(const Given given, Match(signature, arguments));
  const std::optional<DType> data = DataType(builder, signature, given);
  std::vector<Binding> bindings;
  for (size_t i = 0; i < given.size(); ++i) {
    OPKILN_ASSIGN_OR_RETURN(bindings.emplace_back(),
                            Bind(builder, op, signature.parameters[i], given[i], data));
  }
  return op.expand(ops::Call(builder, signature, std::move(bindings)));
}

}  // namespace

absl::StatusOr<std::vector<NodeId>> ApplyOperator(GraphBuilder& builder, const Operator& op,
                                                  const OperatorArguments& arguments) {
  OPKILN_RETURN_IF_ERROR(builder.status());
  absl::StatusOr<std::vector<NodeId>> results = Expand(builder, op, arguments);
  const std::string& name = op.signature.name;
  const std::string_view message = results.status().message();
  // The builder names a primitive itself.
  if (results.ok() || message.starts_with(name + ": ") || message.starts_with(name + " has no ")) {
    return results;
  }
  return Within(name, results.status());
}

NodeId ApplyOperator(GraphBuilder& builder, std::string_view name,
                     const std::vector<NodeId>& operands, const NamedLiterals& attributes) {
  const Operator* op = FindOperator(name);
  const absl::StatusOr<std::vector<NodeId>> results =
      op == nullptr ? UnknownOperator(name)
                    : ApplyOperator(builder, *op,
                                    {{operands.begin(), operands.end()},
                                     {attributes.begin(), attributes.end()}});
  builder.Refuse(results.status());
  if (results.ok() && results->size() != 1) {
    builder.Refuse(Invalid(name, ": has ", results->size(), " results, where one is expected"));
  }
  return builder.status().ok() ? results->front() : -1;
}

absl::Status NeedsDType(const Literal& literal) {
  return Invalid("nothing gives the literal ", Quoted(literal.ToString()),
                 " a dtype; write it as in f32(1.5)");
}

}  // namespace opkiln
