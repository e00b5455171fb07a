#ifndef OPKILN_COMPILER_LLVM_X86_PASSES_H_
#define OPKILN_COMPILER_LLVM_X86_PASSES_H_

#include "llvm/IR/LegacyPassManager.h"

namespace opkiln {

// Keeps, of the 140 passes that LLVM's x86 back end asks for, those that our code needs or gains
// from. The others serve exceptions, debuggers, hardening and branchy scalar code, and took half of
// a compile. Most of that was strength reduction, which a loop with one index for all its buffers
// does not need on a machine that scales an index for free.
class X86PassManager final : public llvm::legacy::PassManager {
 public:
  // With `verifies`, LLVM's machine verifier follows each pass that works on machine code, and
  // aborts at a fault.
  explicit X86PassManager(bool verifies) : verifies_(verifies) {}

  // Takes ownership. The analyses that a pass asks for are added with it.
  void add(llvm::Pass* pass) override;

 private:
  bool verifies_;
  bool has_machine_code_ = false;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_LLVM_X86_PASSES_H_
