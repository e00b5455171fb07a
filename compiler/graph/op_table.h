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

enum class OpKind : uint8_t {
  kSource,
  kElementwise,
  kView,
  kReduction,
  kScan,
  kIndexing,
  kBarrier,
  kNormalization
};

enum class DTypeClass : uint8_t { kAny, kNumber, kFloat, kBool, kInteger, kU64 };

// What a request may say about a node besides its operands.
enum class Attribute : uint8_t {
  kAxes,
  kPermutation,
  kKeepDims,
  kDType,
  kShape,
  kEpsilon,
  kAxis,
  kStart,
  kStep,
  kLength
};

struct OpInfo {
  Op op;
  std::string_view name;
  int arity;
  OpKind kind;
  DTypeClass dtypes;  // Of the operands, leaving aside conditions and indices.
  std::span<const Attribute> attributes;
  bool yields_bool = false;
  bool commutative = false;  // Bit for bit, NaN payloads aside.
  bool composite = false;
  bool internal = false;  // Made by passes, never by requests.

  bool Accepts(DType dtype) const;
  bool Takes(Attribute attribute) const;
};

// Whether the operand at `position` is a condition or an index, and so has a dtype of its own.
bool IsControlOperand(Op op, size_t position);

constexpr bool IsScatter(Op op) { return op >= Op::kScatterSum && op <= Op::kScatterMin; }
// Whether kernels approximate it.
constexpr bool IsElementary(Op op) {
  return (op >= Op::kExp && op <= Op::kLog1p) || op == Op::kPow;
}

const OpInfo& InfoOf(Op op);
std::span<const OpInfo> AllOps();

// Ignores case. The error lists the operators there are.
absl::StatusOr<Op> ParseOp(std::string_view name);

std::string_view AttributeName(Attribute attribute);
std::string_view DTypeClassName(DTypeClass dtypes);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_OP_TABLE_H_
