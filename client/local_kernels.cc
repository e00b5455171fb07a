#include "client/local_kernels.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/messages.h"

namespace opkiln::client {
namespace {

constexpr absl::Duration kOutageTime = absl::Seconds(30);

}  // namespace

LocalKernels& LocalKernels::Open(const ClientOptions& options) {
  std::call_once(is_open_, [&] {
    cache_ = LocalCache::Open(options);
    if (!options.bundle.empty()) bundle_ = BundleIndex::Open(options.bundle);
  });
  return *this;
}

LocalKernels::Lookup LocalKernels::Find(const v1::CompileRequest& request, bool offline) const {
  if (auto bundled = FindInBundle(request)) return {.answer = std::move(bundled)};
  std::optional<LocalCache::Entry> entry = cache()->Find(request);
  if (entry && entry->is_fresh) return {.answer = std::move(entry->kernel)};
  std::optional<CompiledKernel> fallback =
      entry ? std::move(entry->kernel) : FindForLowerTarget(request);
  // An old entry may be from a compiler with faults, so the server is always asked about it.
  const bool skips_server =
      offline || (!entry && absl::ToUnixSeconds(absl::Now()) < server_is_down_until_);
  if (fallback && skips_server) return {.answer = *std::move(fallback)};
  if (!offline) return {.fallback = std::move(fallback)};
  return {.answer = WithBundlesPart(
              request, absl::UnavailableError("the kernel is not in the node-local cache"))};
}

absl::StatusOr<CompiledKernel> LocalKernels::Update(const v1::CompileRequest& request,
                                                    absl::StatusOr<v1::CompileResponse> response,
                                                    std::optional<CompiledKernel> fallback) {
  absl::StatusOr<CompiledKernel> kernel =
      response.ok() ? ToCompiledKernel(request, *std::move(response)) : response.status();
  if (kernel.ok()) {
    server_is_down_until_ = 0;
    cache()->Insert(request, *kernel);
    return kernel;
  }
  if (absl::IsInvalidArgument(kernel.status())) return kernel;
  if (absl::IsUnavailable(kernel.status()) || absl::IsDeadlineExceeded(kernel.status()))
    server_is_down_until_ = absl::ToUnixSeconds(absl::Now() + kOutageTime);
  if (fallback) return *std::move(fallback);
  return WithBundlesPart(request, kernel.status());
}

const BundleIndex* LocalKernels::BundleFor(const v1::CompileRequest& request) const {
  const bool is_for_server =
      request.bypass_cache() || request.cache_only() || request.priority() == v1::PRIORITY_WARM_UP;
  return is_for_server ? nullptr : bundle();
}

std::optional<absl::StatusOr<CompiledKernel>> LocalKernels::FindInBundle(
    const v1::CompileRequest& request) const {
  const BundleIndex* const index = BundleFor(request);
  std::optional<v1::CompileResponse> response =
      index != nullptr ? index->Find(request) : std::nullopt;
  if (!response) return std::nullopt;
  absl::StatusOr<CompiledKernel> kernel = ToCompiledKernel(request, *std::move(response));
  if (kernel.ok()) kernel->is_local = true;
  return kernel;
}

std::optional<CompiledKernel> LocalKernels::FindForLowerTarget(
    const v1::CompileRequest& request) const {
  for (auto lower = ForLowerTarget(request); lower; lower = ForLowerTarget(*lower)) {
    if (auto bundled = FindInBundle(*lower); bundled && bundled->ok()) return **std::move(bundled);
    if (auto entry = cache()->Find(*lower)) return std::move(entry->kernel);
  }
  return std::nullopt;
}

absl::Status LocalKernels::WithBundlesPart(const v1::CompileRequest& request,
                                           const absl::Status& error) const {
  const BundleIndex* const index = BundleFor(request);
  if (index == nullptr) return error;
  return {error.code(), absl::StrCat(error.message(), "; ", index->ExplainMiss(request))};
}

}  // namespace opkiln::client
