#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "cli/binding.h"
#include "cli/command.h"
#include "cli/execution.h"
#include "cli/host_tensor.h"
#include "cli/npy.h"
#include "cli/reference.h"

namespace opkiln::cli {
namespace {

struct RunArguments : OptionGroups<GraphOptions, LaunchOptions> {
  std::string inputs_folder;
  std::string outputs_folder;
  bool check = false;
};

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

// Calls `visit` with each element's place in a strided tensor, and its place in a dense one.
void VisitElements(const HostTensor& tensor, std::span<std::byte> dense, auto visit) {
  const abi::Argument& argument = tensor.argument;
  const size_t width = ByteWidth(argument.dtype);
  for (size_t position = 0; position < dense.size() / width; ++position) {
    size_t offset = 0;
    for (size_t axis = argument.shape.size(), rest = position; axis-- > 0;
         rest /= argument.shape[axis]) {
      offset += rest % argument.shape[axis] * argument.strides[axis];
    }
    visit(tensor.bytes().subspan(offset * width, width), dense.subspan(position * width, width));
  }
}

absl::Status ReadInput(const std::string& path, const HostTensor& tensor) {
  runtime::TensorRef dense = tensor.ref();
  if (std::exchange(dense.strides, {}).empty()) return ReadNpy(path, dense);
  std::vector<std::byte> values(runtime::ByteSize(dense));
  dense.data = values.data();
  OPKILN_RETURN_IF_ERROR(ReadNpy(path, dense));
  VisitElements(tensor, values,
                [](auto strided, auto value) { std::ranges::copy(value, strided.begin()); });
  bool is_intact = true;
  VisitElements(tensor, values,
                [&](auto strided, auto value) { is_intact &= std::ranges::equal(strided, value); });
  if (is_intact) return absl::OkStatus();
  return absl::InvalidArgumentError(
      path + " has different values in elements that the input's strides put in one place");
}

absl::Status ReadInputs(const std::string& folder, std::span<const HostTensor> tensors) {
  for (const HostTensor& tensor : tensors) {
    if (!tensor.is_input()) continue;
    if (folder.empty()) {
      return absl::InvalidArgumentError("the graph has inputs: give --inputs DIR, or --check");
    }
    OPKILN_RETURN_IF_ERROR(ReadInput(PathOf(folder, tensor), tensor));
  }
  return absl::OkStatus();
}

absl::Status WriteResult(const std::string& path, const HostTensor& tensor) {
  runtime::TensorRef dense = tensor.ref();
  if (std::exchange(dense.strides, {}).empty()) return WriteNpy(path, dense);
  std::vector<std::byte> values(runtime::ByteSize(dense));
  dense.data = values.data();
  VisitElements(tensor, values,
                [](auto strided, auto value) { std::ranges::copy(strided, value.begin()); });
  return WriteNpy(path, dense);
}

absl::Status WriteResults(const std::string& folder, std::span<const HostTensor> tensors) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot create the folder " + folder);
  for (const HostTensor& tensor : tensors) {
    if (tensor.is_result()) OPKILN_RETURN_IF_ERROR(WriteResult(PathOf(folder, tensor), tensor));
  }
  return absl::OkStatus();
}

absl::Status Run(const client::Client& client, const RunArguments& options) {
  OPKILN_ASSIGN_OR_RETURN(const auto source, client::GraphSource::FromFile(options.file));
  OPKILN_ASSIGN_OR_RETURN(const client::CompiledKernel kernel,
                          client.Compile(source, {.target = options.target, .tile = options.tile}));
  // The graph is imported here only if needed, so that one which needs a newer server still runs.
  Graph bound;
  std::vector<client::Parameter> parameters = kernel.parameters;
  if (options.check || !options.dimensions.empty() || !IsSelfContained(kernel)) {
    OPKILN_ASSIGN_OR_RETURN(
        bound, BindRequest(source.contents(), options.dimensions, options.inputs_folder));
    OPKILN_ASSIGN_OR_RETURN(parameters, BindParameters(kernel, bound));
  }
  OPKILN_ASSIGN_OR_RETURN(const std::vector<HostTensor> tensors, AllocateTensors(parameters));
  OPKILN_RETURN_IF_ERROR(CheckFileNames(tensors));
  OPKILN_ASSIGN_OR_RETURN(const auto execution, PrepareExecution(kernel, tensors, options.threads));

  std::optional<Reference> reference;
  if (options.check) reference.emplace(std::move(bound), tensors);
  if (reference && options.inputs_folder.empty()) {
    reference->Randomize(options.seed);
  } else {
    OPKILN_RETURN_IF_ERROR(ReadInputs(options.inputs_folder, tensors));
  }
  const std::vector<Tensor> inputs = reference ? reference->CopyInputs() : std::vector<Tensor>();

  OPKILN_RETURN_IF_ERROR(execution->Upload());
  OPKILN_RETURN_IF_ERROR(execution->Launch().status());
  OPKILN_RETURN_IF_ERROR(execution->Download());
  absl::PrintF("%s", execution->Report());

  // Before the check, so that wrong results can be looked at.
  if (!options.outputs_folder.empty()) {
    OPKILN_RETURN_IF_ERROR(WriteResults(options.outputs_folder, tensors));
  }
  if (reference) {
    OPKILN_RETURN_IF_ERROR(reference->Check(inputs));
    absl::PrintF("ok: the %s kernel agrees with the reference interpreter\n", kernel.target);
  }
  return absl::OkStatus();
}

}  // namespace

void DefineRun(Command& command) {
  RunArguments& options = command.Runs(Run);
  options.AddTo(command);
  command.Add(
      {{"--inputs", &options.inputs_folder, "Holds one NAME.npy per input", "DIR"},
       {"--outputs", &options.outputs_folder, "Gets the outputs and assigned inputs", "DIR"},
       {"--check", &options.check,
        "Compare with the reference interpreter, on random inputs unless given"}});
  command.missing_flags = [&options] {
    return options.check || !options.outputs_folder.empty() ? "" : "--outputs DIR or --check";
  };
}

}  // namespace opkiln::cli
