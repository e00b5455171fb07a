// One row per primitive. Type inference, the verifier, the registry and the printer all read it.

#ifndef OPKILN_COMPILER_GRAPH_OP_TABLE_H_
#define OPKILN_COMPILER_GRAPH_OP_TABLE_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "abi/dtype.h"
#include "compiler/graph/op.h"

namespace opkiln {

enum class OpKind : uint8_t {
  kSource,
  kElementwise,
  kView,
  kReduction,
  kScan,
  kIndexing,
  kContraction,
  kBarrier
};

enum class DTypeClass : uint8_t { kAny, kNumber, kFloat, kBool, kInteger, kU64 };

bool Contains(DTypeClass dtypes, DType dtype);

// What a request may say about a node besides its operands.
enum class Attribute : uint8_t {
  kAxes,
  kPermutation,
  kKeepDims,
  kDType,
  kShape,
  kAxis,
  kStart,
  kStep,
  kLength
};

inline constexpr int kVariadic = -1;

struct OpInfo {
  Op op;
  std::string_view name;
  int arity;  // Or kVariadic.
  OpKind kind;
  DTypeClass dtypes;  // Of the operands, leaving aside conditions and indices.
  std::span<const Attribute> attributes;
  bool yields_bool = false;
  bool commutative = false;    // Bit for bit, NaN payloads aside.
  bool internal = false;       // Made by passes, never by requests.
  std::optional<Op> combiner;  // What a reduction, a scan or a scatter folds with.

  bool Accepts(DType dtype) const { return Contains(dtypes, dtype); }
  bool Takes(Attribute attribute) const;
};

// Whether the operand at `position` is a condition or an index, and so has a dtype of its own.
bool IsControlOperand(Op op, size_t position);

constexpr bool IsScatter(Op op) { return op >= Op::kScatterSum && op <= Op::kPlace; }
// Whether kernels approximate it.
constexpr bool IsElementary(Op op) {
  return (op >= Op::kExp && op <= Op::kLog1p) || op == Op::kPow;
}

const OpInfo& InfoOf(Op op);
std::span<const OpInfo> AllOps();

std::string_view AttributeName(Attribute attribute);
std::string_view DTypeClassName(DTypeClass dtypes);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_OP_TABLE_H_
