#include "client/bundle_index.h"

#include <algorithm>
#include <set>
#include <utility>

#include "abi/device.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "bundle/bundle_file.h"
#include "client/runtime/artifact.h"

namespace opkiln::client {
namespace {

std::optional<v1::CompileRequest> ForTarget(const v1::CompileRequest& request,
                                            std::optional<std::string_view> target) {
  if (!target) return std::nullopt;
  v1::CompileRequest other = request;
  other.mutable_target()->set_name(std::string(*target));
  return other;
}

std::optional<v1::CompileRequest> ForBaseTarget(const v1::CompileRequest& request) {
  return ForTarget(request, abi::BaseTargetOf(request.target().name()));
}

bool IsFor(std::string_view artifact, std::string_view target) {
  const runtime::Result<abi::Artifact> parts = runtime::ReadArtifact(artifact);
  return parts.ok() && parts->target == target;
}

std::string BundleKeyOf(const v1::CompileRequest& request) {
  return Sha256Hex(SerializeDeterministically(StoredForm(request)));
}

std::string SourceOf(const v1::CompileRequest& request) {
  return request.has_graph() ? SerializeDeterministically(request.graph())
                             : request.file().contents();
}

std::string Spelt(const v1::Target& target) {
  if (target.tile().empty()) return target.name();
  return absl::StrCat(target.name(), " with the tile ", absl::StrJoin(target.tile(), ","));
}

}  // namespace

absl::StatusOr<std::unique_ptr<const BundleIndex>> BundleIndex::Open(const std::string& path) {
  OPKILN_ASSIGN_OR_RETURN(v1::Bundle bundle, ReadBundle(path));
  return std::make_unique<const BundleIndex>(path, std::move(bundle));
}

BundleIndex::BundleIndex(std::string path, v1::Bundle bundle)
    : path_(std::move(path)), bundle_(std::move(bundle)) {
  for (int i = 0; i < bundle_.entries_size(); ++i) {
    const v1::Bundle::Entry& entry = bundle_.entries(i);
    if (!entry.has_response()) continue;
    positions_[BundleKeyOf(entry.request())] = i;
    // What was exported for a CPU with bf16 is mostly the base target's kernel.
    if (const std::optional<v1::CompileRequest> base = ForBaseTarget(entry.request()))
      positions_.try_emplace(BundleKeyOf(*base), i);
  }
}

std::optional<v1::CompileResponse> BundleIndex::Find(const v1::CompileRequest& request) const {
  auto found = positions_.find(BundleKeyOf(request));
  if (const auto base = found == positions_.end() ? ForBaseTarget(request) : std::nullopt)
    found = positions_.find(BundleKeyOf(*base));
  if (found == positions_.end()) return std::nullopt;
  const v1::Bundle::Entry& entry = bundle_.entries(found->second);
  v1::CompileResponse response = ResponseWithArtifact(bundle_, entry);
  const std::string& target = request.target().name();
  const bool may_need_bf16 = abi::BaseTargetOf(entry.request().target().name()) == target;
  if (may_need_bf16 && !IsFor(response.artifact(), target)) return std::nullopt;
  response.set_cache_hit(true);
  return response;
}

std::string BundleIndex::ExplainMiss(const v1::CompileRequest& request) const {
  const std::string start = absl::StrCat("the bundle ", path_);
  if (positions_.empty()) return start + " holds no kernels";
  const std::string source = SourceOf(request);
  std::set<std::string> targets;
  for (const v1::Bundle::Entry& entry : bundle_.entries()) {
    if (SourceOf(entry.request()) == source) targets.insert(Spelt(entry.request().target()));
  }
  if (!targets.empty()) {
    return absl::StrCat(start, " has this graph for another target: ", absl::StrJoin(targets, ", "),
                        ", and not ", Spelt(request.target()));
  }

  std::call_once(has_outlines_, [this] {
    for (const v1::Bundle::Entry& entry : bundle_.entries())
      outlines_.emplace_back(SourceOf(entry.request()));
  });
  const RequestOutline wanted(source);
  const auto nearest = std::ranges::min_element(
      outlines_, {}, [&](const RequestOutline& other) { return wanted.DistanceTo(other); });
  const std::string& location =
      bundle_.entries(static_cast<int>(nearest - outlines_.begin())).location();
  return absl::StrCat(start, " lacks this graph; the nearest", location.empty() ? "" : ", from ",
                      location, location.empty() ? "" : ",", " differs in ",
                      wanted.DifferenceFrom(*nearest));
}

std::optional<v1::CompileRequest> ForLowerTarget(const v1::CompileRequest& request) {
  return ForTarget(request, abi::LowerTargetOf(request.target().name()));
}

v1::CompileResponse ResponseWithArtifact(const v1::Bundle& bundle, const v1::Bundle::Entry& entry) {
  v1::CompileResponse response = entry.response();
  const auto artifact = bundle.artifacts().find(response.digest());
  if (artifact != bundle.artifacts().end()) response.set_artifact(artifact->second);
  return response;
}

}  // namespace opkiln::client
