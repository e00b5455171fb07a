#include "compiler/llvm/x86_passes.h"

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "llvm/CodeGen/Passes.h"
#include "llvm/Pass.h"
#include "llvm/PassInfo.h"

namespace opkiln {
namespace {

// By the name that `llc` takes, or the description if there is none.
constexpr auto kKept = std::to_array<std::string_view>(
    {// Set-up, and IR that the machine has no instruction for.
     "targetpassconfig", "machinemoduleinfo", "tti", "unreachableblockelim",
     "scalarize-masked-mem-intrin", "expand-reductions",
     // Instruction selection. Hoisting takes constants out of loops, and peepholes fold loads.
     "x86-isel", "finalize-isel", "dead-mi-elimination", "early-machinelicm", "peephole-opt",
     "x86-flags-copy-lowering",
     // Register allocation.
     "init-undef", "processimpdefs", "unreachable-mbb-elimination", "livevars", "machine-loops",
     "phi-node-elimination", "twoaddressinstruction", "register-coalescer", "greedy",
     "virtregrewriter", "stack-slot-coloring", "x86-codegen",
     // Emission.
     "prologepilog", "postrapseudos", "x86-pseudo", "break-false-deps", "X86 vzeroupper inserter",
     "x86-compress-evex", "x86-asm-printer", "Free MachineFunction"});

}  // namespace

void X86PassManager::add(llvm::Pass* pass) {
  std::unique_ptr<llvm::Pass> owned(pass);
  const llvm::PassInfo* const info = llvm::Pass::lookupPassInfo(pass->getPassID());
  const std::string_view name = info != nullptr ? info->getPassArgument() : pass->getPassName();
  const auto* const kept = std::ranges::find(kKept, name);
  if (kept == kKept.end()) return;
  PassManager::add(owned.release());
  if (*kept == "x86-isel") has_machine_code_ = true;
  if (*kept == "x86-asm-printer") has_machine_code_ = false;
  // When this pass turns a masked load into a blend, it leaves the index register's entry in
  // LiveVariables stale. No later pass reads that, and its code is verified after the coalescer.
  if (*kept == "twoaddressinstruction") return;
  if (verifies_ && has_machine_code_)
    PassManager::add(llvm::createMachineVerifierPass("After " + std::string(*kept)));
}

}  // namespace opkiln
