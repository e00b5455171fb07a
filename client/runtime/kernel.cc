#include "client/runtime/kernel.h"

#include <utility>

#include "client/runtime/artifact.h"
#include "client/runtime/cpu_features.h"
#include "client/runtime/perf_map.h"
#include "client/runtime/thread_local_lease.h"

namespace opkiln::runtime {
namespace {

Status CheckSupported(const abi::Artifact& artifact) {
  std::string missing;
  for (const std::string& feature : artifact.required_features) {
    if (!CpuSupports(feature)) missing += (missing.empty() ? "" : ", ") + feature;
  }
  if (missing.empty()) return {};
  return {StatusCode::kUnsupported, "the kernel is compiled for " + artifact.target +
                                        ", but this CPU lacks " + missing +
                                        "; compile it for the target 'host'"};
}

}  // namespace

Kernel::Kernel(std::string target, Signature signature, CodeImage code, LaunchPlan plan)
    : target_(std::move(target)),
      signature_(std::move(signature)),
      code_(std::move(code)),
      plan_(std::move(plan)) {}

Result<Kernel> Kernel::Load(std::string_view artifact, std::vector<std::string> argument_names,
                            std::string_view name) {
  Result<abi::Artifact> decoded = ReadArtifact(artifact);
  if (!decoded.ok()) return decoded.status();
  abi::Artifact& parts = *decoded;
  if (Status status = CheckSupported(parts); !status.ok()) return status;

  Result<CodeImage> code = parts.steps.empty() ? CodeImage() : CodeImage::Load(parts.code);
  if (!code.ok()) return code.status();
  AddToPerfMap(*code, name);
  Result<LaunchPlan> plan = LaunchPlan::Create(parts, *code);
  if (!plan.ok()) return plan.status();
  return Kernel(parts.target, Signature(parts, std::move(argument_names)), *std::move(code),
                *std::move(plan));
}

Status Kernel::Launch(std::span<const TensorRef> tensors, TaskRunner* runner) const {
  const ThreadLocalLease<FormulaValues> values;
  const int threads = runner != nullptr ? runner->threads() : 1;
  if (Status status = signature_.Check(tensors, *values, threads); !status.ok()) return status;
  return plan_.Run(tensors, *values, runner);
}

}  // namespace opkiln::runtime
