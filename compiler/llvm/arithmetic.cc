#include "compiler/llvm/arithmetic.h"

#include "absl/log/log.h"
#include "llvm/IR/Intrinsics.h"

namespace opkiln {
namespace {

using Builder = llvm::IRBuilder<>;
using llvm::Value;

llvm::Type* WithElement(const Value* like, llvm::Type* element) {
  return like->getType()->getWithNewType(element);
}

// A bf16 is the upper half of an f32.
Value* NarrowToBf16(Builder& b, Value* x) {
  llvm::Type* const wide = WithElement(x, b.getInt32Ty());
  Value* const bits = b.CreateBitCast(x, wide);
  Value* const is_odd = b.CreateAnd(b.CreateLShr(bits, 16), 1);
  Value* const rounded =
      b.CreateAdd(b.CreateAdd(bits, llvm::ConstantInt::get(wide, 0x7fff)), is_odd);
  // Rounding a NaN's payload could carry into an infinity or the sign.
  Value* const quiet = b.CreateOr(bits, 0x400000);
  Value* const chosen = b.CreateSelect(b.CreateFCmpUNO(x, x), quiet, rounded);
  return b.CreateTrunc(b.CreateLShr(chosen, 16), WithElement(x, b.getInt16Ty()));
}

Value* Convert(Builder& b, Value* x, DType from, loop::Type to) {
  llvm::Type* const type = LlvmType(b, to);
  llvm::Type* const half = WithElement(x, b.getHalfTy());
  if (from == DType::kF16) return b.CreateFPExt(b.CreateBitCast(x, half), type);
  if (to.dtype == DType::kF16) return b.CreateBitCast(b.CreateFPTrunc(x, half), type);
  if (from == DType::kBF16) {
    return b.CreateBitCast(b.CreateShl(b.CreateZExt(x, WithElement(x, b.getInt32Ty())), 16), type);
  }
  if (to.dtype == DType::kBF16) return NarrowToBf16(b, x);
  return b.CreateCast(llvm::CastInst::getCastOpcode(x, IsSigned(from), type, IsSigned(to.dtype)), x,
                      type);
}

Value* Extreme(Builder& b, bool is_max, DType dtype, Value* x, Value* y) {
  namespace id = llvm::Intrinsic;
  if (IsSigned(dtype)) return b.CreateBinaryIntrinsic(is_max ? id::smax : id::smin, x, y);
  if (!IsFloat(dtype)) return b.CreateBinaryIntrinsic(is_max ? id::umax : id::umin, x, y);
  const auto first_wins = is_max ? llvm::CmpInst::FCMP_OGT : llvm::CmpInst::FCMP_OLT;
  // The inner select is one instruction on x86, and already gives the second operand if that is
  // NaN.
  return b.CreateSelect(b.CreateFCmpUNO(x, x), x,
                        b.CreateSelect(b.CreateFCmp(first_wins, x, y), x, y));
}

}  // namespace

llvm::Type* LlvmType(Builder& builder, loop::Type type) {
  llvm::Type* element =
      builder.getIntNTy(type.dtype == DType::kBool ? 1 : 8 * ByteWidth(type.dtype));
  if (type.dtype == DType::kF32) element = builder.getFloatTy();
  if (type.dtype == DType::kF64) element = builder.getDoubleTy();
  return type.lanes == 1 ? element : llvm::FixedVectorType::get(element, type.lanes);
}

llvm::Constant* LlvmConstant(Builder& builder, loop::Type type, uint64_t bits) {
  llvm::Type* const result = LlvmType(builder, type);
  const llvm::APInt integer(result->getScalarSizeInBits(), bits);
  if (result->isIntOrIntVectorTy()) return llvm::ConstantInt::get(result, integer);
  return llvm::ConstantFP::get(result,
                               llvm::APFloat(result->getScalarType()->getFltSemantics(), integer));
}

Value* EmitScalarOp(Builder& b, const loop::Instruction& instruction, DType from,
                    llvm::ArrayRef<Value*> operands) {
  using enum ScalarOp;
  namespace id = llvm::Intrinsic;
  const bool is_float = IsFloat(from);
  const bool is_signed = IsSigned(from);
  Value* const x = operands.front();
  Value* const y = operands.back();
  const auto intrinsic = [&](id::ID name) {
    return b.CreateIntrinsic(name, {x->getType()}, operands);
  };
  // clang-format off
  switch (instruction.op) {
    case kAdd: return is_float ? b.CreateFAdd(x, y) : b.CreateAdd(x, y);
    case kSub: return is_float ? b.CreateFSub(x, y) : b.CreateSub(x, y);
    case kMul: return is_float ? b.CreateFMul(x, y) : b.CreateMul(x, y);
    case kDiv: case kDivBounded:
      return is_float ? b.CreateFDiv(x, y) : is_signed ? b.CreateSDiv(x, y) : b.CreateUDiv(x, y);
    case kRem: return is_signed ? b.CreateSRem(x, y) : b.CreateURem(x, y);
    case kFma: return intrinsic(id::fma);
    case kNeg: return is_float ? b.CreateFNeg(x) : b.CreateNeg(x);
    case kAbs:
      return is_float ? intrinsic(id::fabs) : b.CreateBinaryIntrinsic(id::abs, x, b.getFalse());
    case kSqrt: return intrinsic(id::sqrt);
    case kRoundEven: return intrinsic(id::roundeven);
    case kFloor: return intrinsic(id::floor);
    case kCeil: return intrinsic(id::ceil);
    case kTrunc: return intrinsic(id::trunc);
    case kMax: case kGreatest: return Extreme(b, /*is_max=*/true, from, x, y);
    case kMin: case kLeast: return Extreme(b, /*is_max=*/false, from, x, y);
    case kAnd: return b.CreateAnd(x, y);
    case kOr: return b.CreateOr(x, y);
    case kXor: return b.CreateXor(x, y);
    case kShiftLeft: return b.CreateShl(x, y);
    case kShiftRight: return is_signed ? b.CreateAShr(x, y) : b.CreateLShr(x, y);
    case kEqual: return is_float ? b.CreateFCmpOEQ(x, y) : b.CreateICmpEQ(x, y);
    case kNotEqual: return is_float ? b.CreateFCmpUNE(x, y) : b.CreateICmpNE(x, y);
    case kLess:
      if (is_float) return b.CreateFCmpOLT(x, y);
      return is_signed ? b.CreateICmpSLT(x, y) : b.CreateICmpULT(x, y);
    case kLessEqual:
      if (is_float) return b.CreateFCmpOLE(x, y);
      return is_signed ? b.CreateICmpSLE(x, y) : b.CreateICmpULE(x, y);
    case kSelect: return b.CreateSelect(x, operands[1], y);
    case kConvert: return Convert(b, x, from, instruction.type);
    case kBitcast: return b.CreateBitCast(x, LlvmType(b, instruction.type));
    case kScale: case kExp: case kLog: break;
  }
  // clang-format on
  LOG(FATAL) << "this target has no " << ScalarOpName(instruction.op);
}

}  // namespace opkiln
