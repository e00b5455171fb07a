// From the loop IR to machine code.

#ifndef OPKILN_COMPILER_LLVM_CODEGEN_H_
#define OPKILN_COMPILER_LLVM_CODEGEN_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "compiler/plan/step.h"
#include "compiler/target/target.h"

namespace llvm {
class Module;
}

namespace opkiln {

class Emitter;

// Makes a back end's emitter. Both arguments must outlive the result.
using EmitterFactory = std::unique_ptr<Emitter>(llvm::Module& module, const Target& target);

enum class CodeForm : uint8_t { kObject, kAssembly };

// Runs LLVM's code generator and none of its optimisers: the loop IR is already in final form.
// With `verifies`, the trimmed x86 pipeline checks its machine code after each pass. Not
// thread-safe.
absl::StatusOr<std::string> GenerateCode(std::span<const NamedFunction> functions,
                                         const Target& target, EmitterFactory& new_emitter,
                                         CodeForm form, bool verifies = false);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_LLVM_CODEGEN_H_
