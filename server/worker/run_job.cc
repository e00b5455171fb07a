#include "server/worker/run_job.h"

#include <utility>

#include "abi/artifact_codec.h"
#include "abi/store_words.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "compiler/compile.h"
#include "compiler/graph/text.h"
#include "server/jobs/wire_error.h"
#include "server/worker/assembler.h"
#include "server/worker/fingerprint.h"

namespace opkiln {
namespace {

// The version is asked for each time, since the toolkit may be upgraded under a running worker.
absl::Status AddCubin(const v1::Job& job, const std::string& ptxas, Compilation& compilation) {
  const absl::Time start = absl::Now();
  OPKILN_ASSIGN_OR_RETURN(const std::string version, AssemblerVersion(ptxas));
  if (version != job.target().assembler()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the server started with ptxas ", job.target().assembler(),
                     ", but the worker's is now ", version, "; restart both"));
  }
  abi::Artifact& artifact = compilation.artifact;
  const std::string ptx = absl::StrCat(artifact.code, abi::kStoreWordsEntry);
  OPKILN_ASSIGN_OR_RETURN(Assembly assembly, Assemble(ptxas, ptx, artifact.target));
  artifact.cubin = std::move(assembly.cubin);
  compilation.stages.push_back(
      {"assemble", absl::Now() - start, job.explain() ? std::move(assembly.report) : ""});
  return absl::OkStatus();
}

absl::StatusOr<Compilation> CompileJob(const v1::Job& job, const std::string& ptxas) {
  OPKILN_ASSIGN_OR_RETURN(Target target, FindTarget(job.target().name()));
  target.tile.assign(job.target().tile().begin(), job.target().tile().end());
  OPKILN_ASSIGN_OR_RETURN(const Graph graph, ParseExpandedGraph(job.graph()));
  OPKILN_ASSIGN_OR_RETURN(Compilation compilation,
                          Compile(graph, target, {.explains = job.explain()}));
  if (!job.target().assembler().empty() && !compilation.artifact.code.empty())
    OPKILN_RETURN_IF_ERROR(AddCubin(job, ptxas, compilation));
  return compilation;
}

}  // namespace

v1::JobResult RunJob(const v1::Job& job, const std::string& ptxas) {
  v1::JobResult result;
  result.set_fingerprint(CompilerFingerprint());
  absl::StatusOr<Compilation> compilation = CompileJob(job, ptxas);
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
