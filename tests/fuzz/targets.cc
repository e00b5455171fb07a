#include "tests/fuzz/targets.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "client/runtime/kernel.h"
#include "compiler/graph/canonical.h"
#include "compiler/graph/text.h"
#include "compiler/import/import.h"

namespace opkiln::fuzz {
namespace {

// What a server accepts, a worker must be able to read.
bool Import(std::string_view bytes, GraphFormat format) {
  const absl::StatusOr<Graph> graph = ImportGraph(bytes, format);
  if (!graph.ok()) {
    CHECK(absl::IsInvalidArgument(graph.status())) << graph.status();
    return false;
  }
  const std::string job = Canonicalize(*graph).bytes;
  const absl::Status read = ParseExpandedGraph(job).status();
  CHECK(read.ok()) << read << "\n" << job;
  return true;
}

}  // namespace

bool TextForm(std::string_view bytes) { return Import(bytes, GraphFormat::kText); }
bool GraphKernel(std::string_view bytes) { return Import(bytes, GraphFormat::kGraphKernel); }
bool Validator(std::string_view bytes) { return Import(bytes, GraphFormat::kGraphBinary); }

// All that comes before a launch. The code itself is trusted, and so never run here.
bool ArtifactLoader(std::string_view bytes) {
  const runtime::Result<runtime::Kernel> kernel = runtime::Kernel::Load(bytes);
  if (!kernel.ok()) return false;
  std::vector<std::vector<int64_t>> shapes;
  std::vector<runtime::TensorRef> tensors;
  for (const abi::Argument& argument : kernel->arguments()) {
    std::vector<int64_t>& shape = shapes.emplace_back(argument.shape);
    std::ranges::replace(shape, -1, 3);
    tensors.push_back({.data = &shape, .dtype = argument.dtype, .shape = shape});
  }
  runtime::FormulaValues values;
  if (kernel->signature().Check(tensors, values).ok()) {
    for (size_t slot = 0; slot < tensors.size(); ++slot)
      CHECK(kernel->signature().ShapeOf(slot, values) == shapes[slot]);
  }
  return true;
}

}  // namespace opkiln::fuzz
