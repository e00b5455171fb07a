#include <filesystem>
#include <map>
#include <optional>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/cli/commands.h"
#include "client/cli/execution.h"
#include "client/cli/host_tensor.h"
#include "client/cli/npy.h"
#include "client/cli/reference.h"

namespace opkiln::cli {
namespace {

std::string PathOf(const std::string& folder, const HostTensor& tensor) {
  return std::filesystem::path(folder) / NpyFileName(tensor.name);
}

absl::Status CheckFileNames(std::span<const HostTensor> tensors) {
  std::map<std::string, std::string_view> owners;
  for (const HostTensor& tensor : tensors) {
    const auto& [file, owner] = *owners.emplace(NpyFileName(tensor.name), tensor.name).first;
    if (owner != tensor.name) {
      return absl::InvalidArgumentError(absl::StrCat("the tensors '", owner, "' and '", tensor.name,
                                                     "' would share the file ", file));
    }
  }
  return absl::OkStatus();
}

absl::Status ReadInputs(const std::string& folder, std::span<const HostTensor> tensors) {
  for (const HostTensor& tensor : tensors) {
    if (!tensor.is_input()) continue;
    if (folder.empty()) {
      return absl::InvalidArgumentError("the graph has inputs: give --inputs DIR, or --check");
    }
    OPKILN_RETURN_IF_ERROR(ReadNpy(PathOf(folder, tensor), tensor.ref()));
  }
  return absl::OkStatus();
}

absl::Status WriteResults(const std::string& folder, std::span<const HostTensor> tensors) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot create the folder " + folder);
  for (const HostTensor& tensor : tensors) {
    if (tensor.is_result()) OPKILN_RETURN_IF_ERROR(WriteNpy(PathOf(folder, tensor), tensor.ref()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunCommand(const client::Client& client, const Flags& flags) {
  OPKILN_ASSIGN_OR_RETURN(const auto source, client::GraphSource::FromFile(flags.file));
  OPKILN_ASSIGN_OR_RETURN(const client::CompiledKernel kernel,
                          client.Compile(source, {.target = flags.target}));
  OPKILN_ASSIGN_OR_RETURN(const std::vector<HostTensor> tensors, AllocateTensors(kernel));
  OPKILN_RETURN_IF_ERROR(CheckFileNames(tensors));
  OPKILN_ASSIGN_OR_RETURN(const auto execution, PrepareExecution(kernel, tensors, flags.threads));

  std::optional<Reference> reference;
  if (flags.check) {
    OPKILN_ASSIGN_OR_RETURN(reference, Reference::Create(source.contents(), tensors));
  }
  if (reference && flags.inputs_folder.empty()) {
    reference->Randomize(flags.seed);
  } else {
    OPKILN_RETURN_IF_ERROR(ReadInputs(flags.inputs_folder, tensors));
  }
  const std::vector<Tensor> inputs = reference ? reference->CopyInputs() : std::vector<Tensor>();

  OPKILN_RETURN_IF_ERROR(execution->Upload());
  OPKILN_RETURN_IF_ERROR(execution->Launch().status());
  OPKILN_RETURN_IF_ERROR(execution->Download());

  // Before the check, so that wrong results can be looked at.
  if (!flags.outputs_folder.empty()) {
    OPKILN_RETURN_IF_ERROR(WriteResults(flags.outputs_folder, tensors));
  }
  if (reference) {
    OPKILN_RETURN_IF_ERROR(reference->Check(inputs));
    absl::PrintF("ok: the %s kernel agrees with the reference interpreter\n", kernel.target);
  }
  return absl::OkStatus();
}

}  // namespace opkiln::cli
