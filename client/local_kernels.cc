#include "client/local_kernels.h"

#include "abi/device.h"
#include "base/sha256.h"
#include "bundle/bundle_file.h"
#include "client/messages.h"
#include "client/runtime/artifact.h"

namespace opkiln::client {
namespace {

std::optional<v1::CompileRequest> ForBaseTarget(const v1::CompileRequest& request) {
  const std::optional<std::string_view> base = abi::BaseTargetOf(request.target().name());
  if (!base) return std::nullopt;
  v1::CompileRequest other = request;
  other.mutable_target()->set_name(std::string(*base));
  return other;
}

bool IsFor(std::string_view artifact, std::string_view target) {
  const runtime::Result<abi::Artifact> parts = runtime::ReadArtifact(artifact);
  return parts.ok() && parts->target == target;
}

std::string BundleKeyOf(const v1::CompileRequest& request) {
  return Sha256Hex(SerializeDeterministically(StoredForm(request)));
}

}  // namespace

LocalKernels& LocalKernels::Open(const ClientOptions& options) {
  std::call_once(is_open_, [&] {
    cache_ = LocalCache::Open(options);
    if (!options.bundle.empty()) bundle_ = ReadBundle(options.bundle);
    for (int i = 0; bundle_.ok() && i < bundle_->entries_size(); ++i) {
      const v1::Bundle::Entry& entry = bundle_->entries(i);
      if (!entry.has_response()) continue;
      positions_[BundleKeyOf(entry.request())] = i;
      // What was exported for a CPU with bf16 is mostly the base target's kernel.
      if (const std::optional<v1::CompileRequest> base = ForBaseTarget(entry.request()))
        positions_.try_emplace(BundleKeyOf(*base), i);
    }
  });
  return *this;
}

LocalKernels::Lookup LocalKernels::Find(const v1::CompileRequest& request, bool offline) const {
  if (std::optional<v1::CompileResponse> response = FindInBundle(request))
    return {.answer = ToCompiledKernel(request, *std::move(response))};
  std::optional<LocalCache::Entry> entry = cache()->Find(request);
  if (const auto base = entry ? std::nullopt : ForBaseTarget(request)) {
    entry = cache()->Find(*base);
    // A server may have a better kernel.
    if (entry) entry->is_fresh = false;
  }
  if (entry && (entry->is_fresh || offline)) return {.answer = std::move(entry->kernel)};
  if (entry) return {.stale = std::move(entry->kernel)};
  if (offline)
    return {.answer = absl::UnavailableError("the kernel is not in the node-local cache")};
  return {};
}

absl::StatusOr<CompiledKernel> LocalKernels::Update(const v1::CompileRequest& request,
                                                    absl::StatusOr<v1::CompileResponse> response,
                                                    std::optional<CompiledKernel> stale) const {
  absl::StatusOr<CompiledKernel> kernel =
      response.ok() ? ToCompiledKernel(request, *std::move(response)) : response.status();
  if (kernel.ok()) {
    cache()->Insert(request, *kernel);
  } else if (stale && !absl::IsInvalidArgument(kernel.status())) {
    return *std::move(stale);
  }
  return kernel;
}

// Nothing for a request that asks about or warms a server's cache, or bypasses caches.
std::optional<v1::CompileResponse> LocalKernels::FindInBundle(
    const v1::CompileRequest& request) const {
  if (positions_.empty() || request.bypass_cache() || request.cache_only() ||
      request.priority() == v1::PRIORITY_WARM_UP)
    return std::nullopt;
  auto found = positions_.find(BundleKeyOf(request));
  if (const auto base = found == positions_.end() ? ForBaseTarget(request) : std::nullopt)
    found = positions_.find(BundleKeyOf(*base));
  if (found == positions_.end()) return std::nullopt;
  const v1::Bundle::Entry& entry = bundle_->entries(found->second);
  v1::CompileResponse response = ResponseWithArtifact(*bundle_, entry);
  const std::string& target = request.target().name();
  const bool may_need_bf16 = abi::BaseTargetOf(entry.request().target().name()) == target;
  if (may_need_bf16 && !IsFor(response.artifact(), target)) return std::nullopt;
  response.set_cache_hit(true);
  return response;
}

v1::CompileResponse ResponseWithArtifact(const v1::Bundle& bundle, const v1::Bundle::Entry& entry) {
  v1::CompileResponse response = entry.response();
  const auto artifact = bundle.artifacts().find(response.digest());
  if (artifact != bundle.artifacts().end()) response.set_artifact(artifact->second);
  return response;
}

}  // namespace opkiln::client
