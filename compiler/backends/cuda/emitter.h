#ifndef OPKILN_COMPILER_BACKENDS_CUDA_EMITTER_H_
#define OPKILN_COMPILER_BACKENDS_CUDA_EMITTER_H_

#include "compiler/llvm/codegen.h"

namespace opkiln::cuda {

// Its kernels take their buffers, then the status word.
std::unique_ptr<Emitter> NewEmitter(llvm::Module& module, const Target& target);

}  // namespace opkiln::cuda

#endif  // OPKILN_COMPILER_BACKENDS_CUDA_EMITTER_H_
