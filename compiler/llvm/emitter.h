// Translates the loop IR to LLVM's, one instruction at a time.

#ifndef OPKILN_COMPILER_LLVM_EMITTER_H_
#define OPKILN_COMPILER_LLVM_EMITTER_H_

#include <span>
#include <string>
#include <vector>

#include "compiler/loop/loop_ir.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

namespace opkiln {

// Holds what all targets share. A subclass supplies the signature and its machine's instructions.
class Emitter {
 public:
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;
  virtual ~Emitter() = default;

  // Adds the function to the module.
  void Emit(const loop::Function& function, const std::string& symbol);

 protected:
  // No aligned access promises more than `max_alignment`.
  Emitter(llvm::Module& module, llvm::Align max_alignment)
      : module_(module), builder_(module.getContext()), max_alignment_(max_alignment) {}

  virtual llvm::Function* Declare(const loop::Function& function, const std::string& symbol) = 0;
  virtual void EmitEntry() {}
  virtual void EmitReturn() = 0;
  // As a pointer.
  virtual llvm::Value* Parameter(int64_t number) = 0;
  // Handles the machine's own opcodes, and passes the others on to this one.
  virtual llvm::Value* EmitInstruction(const loop::Instruction& instruction);

  llvm::Module& module() { return module_; }
  llvm::IRBuilder<>& builder() { return builder_; }
  llvm::Function& function() { return *function_; }
  llvm::Value* Operand(const loop::Instruction& instruction, size_t position) {
    return values_[instruction.operands[position]];
  }
  DType OperandDType(const loop::Instruction& instruction, size_t position) const {
    return source_->instructions[instruction.operands[position]].type.dtype;
  }

  // The address of one lane of a load or store.
  llvm::Value* AddressOf(const loop::Instruction& instruction, int lane = 0);
  // Becomes SSA values when the function is complete.
  llvm::AllocaInst* NewVariable(llvm::Type* type);
  void EmitIf(llvm::Value* condition, llvm::function_ref<void()> body);

 private:
  void EmitBody(std::span<const loop::Value> body);
  void EmitLoop(loop::Value value);
  llvm::Align AlignmentOf(const loop::Instruction& instruction) const;
  llvm::Value* Table(const std::string& bytes);
  llvm::Value* EmitGather(const loop::Instruction& instruction);
  llvm::Value* EmitLoad(const loop::Instruction& instruction);
  void EmitStore(const loop::Instruction& instruction);
  llvm::Value* Resize(llvm::Value* vector, int lanes);

  llvm::Module& module_;
  llvm::IRBuilder<> builder_;
  llvm::Align max_alignment_;
  const loop::Function* source_ = nullptr;
  llvm::Function* function_ = nullptr;
  std::vector<llvm::Value*> values_;
  std::vector<llvm::AllocaInst*> variables_;
  llvm::DenseMap<llvm::Constant*, llvm::GlobalVariable*> tables_;  // The module owns them.
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_LLVM_EMITTER_H_
