#ifndef OPKILN_COMPILER_LLVM_CPU_EMITTER_H_
#define OPKILN_COMPILER_LLVM_CPU_EMITTER_H_

#include <memory>

#include "compiler/llvm/emitter.h"
#include "compiler/target/target.h"

namespace opkiln {

// Emits functions with the signature abi::StepFunction. Both arguments must outlive the result.
std::unique_ptr<Emitter> NewCpuEmitter(llvm::Module& module, const Target& target);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_LLVM_CPU_EMITTER_H_
