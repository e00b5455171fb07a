#include "compiler/llvm/codegen.h"

#include <map>
#include <memory>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "compiler/llvm/emitter.h"
#include "compiler/llvm/x86_passes.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

namespace opkiln {
namespace {

void InitializeLlvm() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
}

std::unique_ptr<llvm::TargetMachine> NewMachine(const Target& target) {
  const llvm::Triple triple(target.triple);
  std::string error;
  const llvm::Target* const registered = llvm::TargetRegistry::lookupTarget(triple, error);
  CHECK(registered != nullptr) << error;
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(registered->createTargetMachine(
      triple, target.processor, target.llvm_features, options, llvm::Reloc::PIC_, std::nullopt,
      llvm::CodeGenOptLevel::Less));
}

// Making a machine costs as much as compiling a small kernel, so each is made once.
llvm::TargetMachine& MachineFor(const Target& target) {
  static auto* const machines = [] {
    InitializeLlvm();
    return new std::map<std::string, std::unique_ptr<llvm::TargetMachine>>;
  }();
  std::unique_ptr<llvm::TargetMachine>& machine = (*machines)[target.name];
  if (machine == nullptr) machine = NewMachine(target);
  return *machine;
}

}  // namespace

absl::StatusOr<std::string> GenerateCode(std::span<const NamedFunction> functions,
                                         const Target& target, EmitterFactory& new_emitter,
                                         CodeForm form, bool verifies) {
  llvm::TargetMachine& machine = MachineFor(target);
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("opkiln", context);
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  const std::unique_ptr<Emitter> emitter = new_emitter(module, target);
  for (const auto& [symbol, function] : functions)
    emitter->Emit(std::get<loop::Function>(function), symbol);

  llvm::SmallString<0> output;
  llvm::raw_svector_ostream stream(output);
  if (llvm::verifyModule(module, &stream)) {
    return absl::InternalError(absl::StrCat("the LLVM IR is invalid: ", output.str().str()));
  }
  const std::unique_ptr<llvm::legacy::PassManager> passes =
      machine.getTargetTriple().isX86() ? std::make_unique<X86PassManager>(verifies)
                                        : std::make_unique<llvm::legacy::PassManager>();
  const auto file_type = form == CodeForm::kObject ? llvm::CodeGenFileType::ObjectFile
                                                   : llvm::CodeGenFileType::AssemblyFile;
  if (machine.addPassesToEmitFile(*passes, stream, nullptr, file_type)) {
    return absl::InternalError(absl::StrCat("LLVM cannot emit code for ", target.name));
  }
  passes->run(module);
  return output.str().str();
}

}  // namespace opkiln
