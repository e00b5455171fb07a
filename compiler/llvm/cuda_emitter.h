#ifndef OPKILN_COMPILER_LLVM_CUDA_EMITTER_H_
#define OPKILN_COMPILER_LLVM_CUDA_EMITTER_H_

#include <memory>

#include "compiler/llvm/emitter.h"
#include "compiler/target/target.h"

namespace opkiln {

// Emits kernels that take their buffers, then the status word. The module must outlive the result.
std::unique_ptr<Emitter> NewCudaEmitter(llvm::Module& module, const Target& target);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_LLVM_CUDA_EMITTER_H_
