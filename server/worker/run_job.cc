#include "server/worker/run_job.h"

#include <utility>

#include "abi/artifact_codec.h"
#include "base/status_macros.h"
#include "compiler/compile.h"
#include "compiler/graph/text.h"
#include "server/wire_error.h"
#include "server/worker/fingerprint.h"

namespace opkiln {
namespace {

absl::StatusOr<Compilation> CompileJob(const v1::Job& job) {
  OPKILN_ASSIGN_OR_RETURN(Target target, FindTarget(job.target().name()));
  target.tile.assign(job.target().tile().begin(), job.target().tile().end());
  OPKILN_ASSIGN_OR_RETURN(const Graph graph, ParseExpandedGraph(job.graph()));
  return Compile(graph, target, job.explain() ? Explain::kYes : Explain::kNo);
}

}  // namespace

v1::JobResult RunJob(const v1::Job& job) {
  v1::JobResult result;
  result.set_fingerprint(CompilerFingerprint());
  absl::StatusOr<Compilation> compilation = CompileJob(job);
  if (!compilation.ok()) {
    *result.mutable_error() = ToWire(compilation.status());
    return result;
  }
  result.set_artifact(abi::EncodeArtifact(compilation->artifact));
  for (StageReport& report : compilation->stages) {
    v1::Stage& stage = *result.add_stages();
    stage.set_name(std::move(report.name));
    stage.set_seconds(absl::ToDoubleSeconds(report.time));
    stage.set_text(std::move(report.text));
  }
  return result;
}

}  // namespace opkiln
