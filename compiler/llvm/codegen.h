// From the loop IR to machine code. No LLVM type leaves this folder.

#ifndef OPKILN_COMPILER_LLVM_CODEGEN_H_
#define OPKILN_COMPILER_LLVM_CODEGEN_H_

#include <cstdint>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "compiler/plan/launch_plan.h"
#include "compiler/target/target.h"

namespace opkiln {

// A GPU has only assembly, its PTX.
enum class CodeForm : uint8_t { kObject, kAssembly };

// Runs LLVM's code generator and none of its optimisers: the loop IR is already in final form.
// With `verifies`, the trimmed x86 pipeline checks its machine code after each pass. Not
// thread-safe.
absl::StatusOr<std::string> GenerateCode(std::span<const NamedFunction> functions,
                                         const Target& target, CodeForm form,
                                         bool verifies = false);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_LLVM_CODEGEN_H_
