#ifndef OPKILN_COMPILER_BACKENDS_CPU_EMITTER_H_
#define OPKILN_COMPILER_BACKENDS_CPU_EMITTER_H_

#include "compiler/llvm/codegen.h"

namespace opkiln::cpu {

// Its functions have the signature abi::StepFunction.
std::unique_ptr<Emitter> NewEmitter(llvm::Module& module, const Target& target);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_EMITTER_H_
