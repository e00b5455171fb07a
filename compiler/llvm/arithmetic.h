// Types, constants and scalar operations in LLVM's terms.

#ifndef OPKILN_COMPILER_LLVM_ARITHMETIC_H_
#define OPKILN_COMPILER_LLVM_ARITHMETIC_H_

#include <cstdint>

#include "compiler/loop/loop_ir.h"
#include "llvm/IR/IRBuilder.h"

namespace opkiln {

// Half types are i16, so that LLVM has no arithmetic on them to turn into library calls.
llvm::Type* LlvmType(llvm::IRBuilder<>& builder, loop::Type type);

llvm::Constant* LlvmConstant(llvm::IRBuilder<>& builder, loop::Type type, uint64_t bits);

// `from` is the dtype of the first operand.
llvm::Value* EmitScalarOp(llvm::IRBuilder<>& b, const loop::Instruction& instruction, DType from,
                          llvm::ArrayRef<llvm::Value*> operands);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_LLVM_ARITHMETIC_H_
