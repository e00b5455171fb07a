// One row per operator. Type inference, the verifier, the importers and the printer all read it.

#ifndef OPKILN_COMPILER_GRAPH_OP_TABLE_H_
#define OPKILN_COMPILER_GRAPH_OP_TABLE_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "abi/dtype.h"
#include "absl/status/statusor.h"
#include "compiler/graph/op.h"

namespace opkiln {

enum class OpKind : uint8_t { kSource, kElementwise, kView, kReduction, kNormalization };

enum class DTypeClass : uint8_t { kAny, kNumber, kFloat, kBool };

// What a request may say about a node besides its operands.
enum class Attribute : uint8_t { kAxes, kPermutation, kKeepDims, kDType, kShape, kEpsilon };

struct OpInfo {
  Op op;
  std::string_view name;
  int arity;
  OpKind kind;
  DTypeClass dtypes;  // Of the operands, leaving aside a select's condition.
  std::span<const Attribute> attributes;
  bool yields_bool = false;
  bool commutative = false;  // Bit for bit, NaN payloads aside.
  bool composite = false;

  bool Accepts(DType dtype) const;
  bool Takes(Attribute attribute) const;
};

const OpInfo& InfoOf(Op op);
std::span<const OpInfo> AllOps();

// Ignores case. The error lists the operators there are.
absl::StatusOr<Op> ParseOp(std::string_view name);

std::string_view AttributeName(Attribute attribute);
std::string_view DTypeClassName(DTypeClass dtypes);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_OP_TABLE_H_
