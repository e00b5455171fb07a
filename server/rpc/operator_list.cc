#include "server/rpc/operator_list.h"

#include "compiler/ops/registry.h"

namespace opkiln {
namespace {

void Describe(const Parameter& parameter, v1::OperatorInfo::Parameter& info) {
  info.set_name(parameter.name);
  info.set_type(KindName(parameter.kind));
  info.set_required(parameter.is_required());
  info.set_variadic(parameter.variadic);
  if (parameter.fallback) info.set_default_value(parameter.fallback->ToString());
  info.mutable_allowed()->Assign(parameter.allowed.begin(), parameter.allowed.end());
}

}  // namespace

v1::ListOpsResponse ListOperators() {
  v1::ListOpsResponse response;
  for (const Operator& op : AllOperators()) {
    const Signature& signature = op.signature;
    v1::OperatorInfo& info = *response.add_operators();
    info.set_name(signature.name);
    info.set_family(op.family);
    info.set_signature(FormatSignature(signature));
    info.set_summary(op.summary);
    info.set_example(op.example);
    for (const DType dtype : AcceptedDTypes(op)) info.add_dtypes(DTypeName(dtype));
    for (const Parameter& parameter : signature.parameters) {
      Describe(parameter, parameter.is_operand() ? *info.add_operands() : *info.add_attributes());
    }
    info.mutable_results()->Assign(signature.results.begin(), signature.results.end());
  }
  return response;
}

}  // namespace opkiln
