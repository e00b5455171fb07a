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

// The inner select is one instruction on x86, and already gives the second operand if that is NaN.
Value* Extreme(Builder& b, llvm::CmpInst::Predicate first_wins, Value* x, Value* y) {
  return b.CreateSelect(b.CreateFCmpUNO(x, x), x,
                        b.CreateSelect(b.CreateFCmp(first_wins, x, y), x, y));
}

Value* FloatOp(Builder& b, ScalarOp op, llvm::ArrayRef<Value*> operands) {
  Value* const x = operands.front();
  Value* const y = operands.back();
  const auto intrinsic = [&](llvm::Intrinsic::ID id) {
    return b.CreateIntrinsic(id, {x->getType()}, operands);
  };
  switch (op) {
    case ScalarOp::kAdd:
      return b.CreateFAdd(x, y);
    case ScalarOp::kSub:
      return b.CreateFSub(x, y);
    case ScalarOp::kMul:
      return b.CreateFMul(x, y);
    case ScalarOp::kDiv:
    case ScalarOp::kDivBounded:
      return b.CreateFDiv(x, y);
    case ScalarOp::kFma:
      return intrinsic(llvm::Intrinsic::fma);
    case ScalarOp::kNeg:
      return b.CreateFNeg(x);
    case ScalarOp::kAbs:
      return intrinsic(llvm::Intrinsic::fabs);
    case ScalarOp::kSqrt:
      return intrinsic(llvm::Intrinsic::sqrt);
    case ScalarOp::kRoundEven:
      return intrinsic(llvm::Intrinsic::roundeven);
    case ScalarOp::kFloor:
      return intrinsic(llvm::Intrinsic::floor);
    case ScalarOp::kCeil:
      return intrinsic(llvm::Intrinsic::ceil);
    case ScalarOp::kTrunc:
      return intrinsic(llvm::Intrinsic::trunc);
    case ScalarOp::kMax:
    case ScalarOp::kGreatest:
      return Extreme(b, llvm::CmpInst::FCMP_OGT, x, y);
    case ScalarOp::kMin:
    case ScalarOp::kLeast:
      return Extreme(b, llvm::CmpInst::FCMP_OLT, x, y);
    case ScalarOp::kEqual:
      return b.CreateFCmpOEQ(x, y);
    case ScalarOp::kNotEqual:
      return b.CreateFCmpUNE(x, y);
    case ScalarOp::kLess:
      return b.CreateFCmpOLT(x, y);
    case ScalarOp::kLessEqual:
      return b.CreateFCmpOLE(x, y);
    default:
      LOG(FATAL) << "floats have no " << ScalarOpName(op);
  }
}

Value* IntegerOp(Builder& b, ScalarOp op, bool is_signed, llvm::ArrayRef<Value*> operands) {
  namespace intrinsic = llvm::Intrinsic;
  Value* const x = operands.front();
  Value* const y = operands.back();
  switch (op) {
    case ScalarOp::kAdd:
      return b.CreateAdd(x, y);
    case ScalarOp::kSub:
      return b.CreateSub(x, y);
    case ScalarOp::kMul:
      return b.CreateMul(x, y);
    case ScalarOp::kDiv:
      return is_signed ? b.CreateSDiv(x, y) : b.CreateUDiv(x, y);
    case ScalarOp::kRem:
      return is_signed ? b.CreateSRem(x, y) : b.CreateURem(x, y);
    case ScalarOp::kNeg:
      return b.CreateNeg(x);
    case ScalarOp::kAbs:
      return b.CreateBinaryIntrinsic(intrinsic::abs, x, b.getFalse());
    case ScalarOp::kMax:
    case ScalarOp::kGreatest:
      return b.CreateBinaryIntrinsic(is_signed ? intrinsic::smax : intrinsic::umax, x, y);
    case ScalarOp::kMin:
    case ScalarOp::kLeast:
      return b.CreateBinaryIntrinsic(is_signed ? intrinsic::smin : intrinsic::umin, x, y);
    case ScalarOp::kAnd:
      return b.CreateAnd(x, y);
    case ScalarOp::kOr:
      return b.CreateOr(x, y);
    case ScalarOp::kXor:
      return b.CreateXor(x, y);
    case ScalarOp::kShiftLeft:
      return b.CreateShl(x, y);
    case ScalarOp::kShiftRight:
      return is_signed ? b.CreateAShr(x, y) : b.CreateLShr(x, y);
    case ScalarOp::kEqual:
      return b.CreateICmpEQ(x, y);
    case ScalarOp::kNotEqual:
      return b.CreateICmpNE(x, y);
    case ScalarOp::kLess:
      return is_signed ? b.CreateICmpSLT(x, y) : b.CreateICmpULT(x, y);
    case ScalarOp::kLessEqual:
      return is_signed ? b.CreateICmpSLE(x, y) : b.CreateICmpULE(x, y);
    default:
      LOG(FATAL) << "integers have no " << ScalarOpName(op);
  }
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

Value* EmitScalarOp(Builder& builder, const loop::Instruction& instruction, DType from,
                    llvm::ArrayRef<Value*> operands) {
  switch (instruction.op) {
    case ScalarOp::kSelect:
      return builder.CreateSelect(operands[0], operands[1], operands[2]);
    case ScalarOp::kConvert:
      return Convert(builder, operands[0], from, instruction.type);
    case ScalarOp::kBitcast:
      return builder.CreateBitCast(operands[0], LlvmType(builder, instruction.type));
    default:
      return IsFloat(from) ? FloatOp(builder, instruction.op, operands)
                           : IntegerOp(builder, instruction.op, IsSigned(from), operands);
  }
}

}  // namespace opkiln
