#include "client/runtime/ascend/simulator.h"

#include <algorithm>
#include <format>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "client/runtime/artifact.h"
#include "client/runtime/ascend/core.h"
#include "client/runtime/ascend/rules.h"
#include "client/runtime/buffer.h"
#include "client/runtime/float_mode.h"

namespace opkiln::runtime::ascend {
namespace {

using abi::tile::Function;

constexpr int64_t kMaxCores = 48;

Status RuleViolation(const Function& function, const std::string& fault) {
  return {StatusCode::kBadArtifact,
          std::format("the tile program breaks a rule in {}, {}", function.symbol, fault)};
}

Status CheckForms(const Function& function) {
  if (function.registers < 0 || function.registers > std::ssize(function.instructions))
    return RuleViolation(function, "which has too many registers");
  for (size_t i = 0; i < function.instructions.size(); ++i) {
    if (const Fault fault = CheckForm(function, function.instructions[i]))
      return RuleViolation(function, std::format("instruction {}: {}", i, *fault));
  }
  return {};
}

class Launch {
 public:
  Launch(const abi::Artifact& artifact, std::span<const TensorRef> tensors, FormulaValues values,
         std::span<std::byte> workspace)
      : values_(std::move(values)),
        workspace_{workspace, /*is_writable=*/true, std::vector<bool>(workspace.size())} {
    for (size_t slot = 0; slot < tensors.size(); ++slot) {
      arguments_.push_back({{static_cast<std::byte*>(tensors[slot].data), ByteSize(tensors[slot])},
                            artifact.arguments[slot].access != abi::Access::kRead});
    }
  }

  // Steps follow each other on one stream, so each sees all that the earlier ones wrote.
  Status Run(const abi::Step& step, const Function& function) {
    const int64_t cores = abi::ValueOf(step.task_count, values_);
    if (cores > kMaxCores) return RuleViolation(function, "which has more cores than the chip");
    cores_ = std::max(cores_, cores);

    std::vector<std::string> table_bytes = function.tables;
    std::vector<Allocation> tables;
    tables.reserve(table_bytes.size());
    for (std::string& bytes : table_bytes)
      tables.push_back({std::as_writable_bytes(std::span(bytes))});
    std::map<Allocation*, Accesses> accesses;
    const Parameters parameters = Bind(step, function, tables, accesses);

    for (int index = 0; index < cores; ++index) {
      for (auto& [allocation, memory] : accesses) memory.StartCore(index);
      Core core(function, parameters, buffer_, traffic_);
      if (const Fault fault = core.Run(index))
        return RuleViolation(function, std::format("core {}, {}", index, *fault));
      if (core.status() != abi::StepStatus::kOk) return StepFailure(core.status());
    }
    return {};
  }

  Usage usage() const {
    return {traffic_.bytes_loaded, traffic_.bytes_stored,
            static_cast<uint64_t>(buffer_.high_water()), static_cast<uint64_t>(cores_),
            workspace_.bytes.size()};
  }

 private:
  Allocation* AllocationOf(const abi::Binding& binding) {
    if (binding.kind == abi::Binding::Kind::kNumber) return nullptr;
    return binding.kind == abi::Binding::Kind::kScratch ? &workspace_
                                                        : &arguments_[binding.position];
  }

  Parameters Bind(const abi::Step& step, const Function& function, std::span<Allocation> tables,
                  std::map<Allocation*, Accesses>& accesses) {
    std::set<Allocation*> stored_to;
    for (const abi::tile::Instruction& instruction : function.instructions) {
      if (instruction.opcode != abi::tile::Opcode::kStore) continue;
      const auto position = static_cast<uint64_t>(instruction.numbers[0].value);
      if (position < step.bindings.size()) stored_to.insert(AllocationOf(step.bindings[position]));
    }
    const auto memory_of = [&](Allocation* allocation) -> Accesses* {
      if (allocation == nullptr) return nullptr;
      return &accesses.try_emplace(allocation, *allocation, stored_to.contains(allocation))
                  .first->second;
    };
    Parameters parameters;
    for (int64_t i = 0; i < std::ssize(step.bindings); ++i) {
      const abi::Binding& binding = step.bindings[i];
      const bool is_argument = binding.kind == abi::Binding::Kind::kArgument;
      parameters[i] = {is_argument ? 0 : abi::ValueOf(binding.position, values_),
                       memory_of(AllocationOf(binding))};
    }
    for (int64_t i = 0; i < std::ssize(tables); ++i) parameters[~i] = {0, memory_of(&tables[i])};
    return parameters;
  }

  const FormulaValues values_;
  std::vector<Allocation> arguments_;
  Allocation workspace_;
  UnifiedBuffer buffer_;
  Traffic traffic_;
  int64_t cores_ = 0;
};

}  // namespace

Result<Usage> Simulate(const abi::Artifact& artifact, std::span<const TensorRef> tensors) {
  if (abi::DeviceOf(artifact.target) != abi::Device::kAscend) {
    return Status(StatusCode::kUnsupported,
                  "the kernel is compiled for " + artifact.target + ", not for an Ascend chip");
  }
  for (const Function& function : artifact.tile_program) {
    if (Status status = CheckForms(function); !status.ok()) return status;
  }
  FormulaValues values;
  if (Status status = Signature(artifact).Check(tensors, values); !status.ok()) return status;
  Result<Buffer> workspace = Buffer::Allocate(abi::ValueOf(artifact.scratch_bytes, values));
  if (!workspace.ok()) return workspace.status();

  const DefaultFloatMode float_mode;
  Launch launch(artifact, tensors, std::move(values), {workspace->data(), workspace->size()});
  for (const abi::Step& step : artifact.steps) {
    const auto function = std::ranges::find(artifact.tile_program, step.symbol, &Function::symbol);
    if (function == artifact.tile_program.end())
      return Status(StatusCode::kBadArtifact, "the tile program lacks a step's function");
    if (Status status = launch.Run(step, *function); !status.ok()) return status;
  }
  return launch.usage();
}

}  // namespace opkiln::runtime::ascend
