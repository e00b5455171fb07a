#include "client/admin.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "bundle/bundle_file.h"
#include "client/batch.h"
#include "client/bundle_index.h"
#include "client/local_cache.h"
#include "client/messages.h"
#include "client/retrying_connection.h"

namespace opkiln::client {
namespace {

using AdminStub = v1::Admin::Stub;

// Source by source, each for every distinct target.
absl::StatusOr<std::vector<v1::CompileRequest>> Expand(const RequestSet& set) {
  std::vector<std::string> targets;
  for (const std::string& name : set.targets) {
    OPKILN_ASSIGN_OR_RETURN(std::string target, ResolveTarget(name));
    if (std::ranges::count(targets, target) == 0) targets.push_back(std::move(target));
  }
  std::vector<v1::CompileRequest> requests;
  for (const GraphSource& source : set.sources) {
    for (const std::string& target : targets)
      requests.push_back(RequestFor(source, target, {.tile = set.tile, .warm_up = true}));
  }
  if (requests.empty()) return absl::InvalidArgumentError("there are no requests");
  return requests;
}

// Drops the fields that differ between a miss and a hit, so that equal requests give equal bundles.
void Store(v1::CompileResponse response, v1::Bundle::Entry& entry, v1::Bundle& bundle) {
  (*bundle.mutable_artifacts())[response.digest()] = std::move(*response.mutable_artifact());
  response.clear_artifact();
  response.clear_cache_hit();
  response.clear_merged();
  response.clear_stages();
  *entry.mutable_response() = std::move(response);
}

}  // namespace

absl::StatusOr<v1::VerifyResponse> Admin::Verify() const {
  return connection_.CallOnce(&AdminStub::Verify, v1::VerifyRequest());
}

absl::StatusOr<v1::PurgeResponse> Admin::Purge() const {
  OPKILN_ASSIGN_OR_RETURN(auto response,
                          connection_.CallOnce(&AdminStub::Purge, v1::PurgeRequest()));
  if (const auto cache = LocalCache::Open(connection_.options()); cache.ok()) (*cache)->Clear();
  return response;
}

absl::StatusOr<v1::PinnedSet> Admin::Pin(const std::string& label, const RequestSet& set) const {
  OPKILN_ASSIGN_OR_RETURN(const std::vector<v1::CompileRequest> requests, Expand(set));
  v1::PinnedSet response;
  OPKILN_RETURN_IF_ERROR(connection_.CallOnce([&](auto& stubs, auto& context) {
    const auto stream = stubs.admin.Pin(&context, &response);
    v1::PinRequest message;
    message.set_label(label);
    for (const v1::CompileRequest& request : requests) {
      *message.mutable_request() = request;
      if (!stream->Write(message)) break;
    }
    stream->WritesDone();
    return stream->Finish();
  }));
  return response;
}

absl::Status Admin::Unpin(const std::string& label) const {
  v1::UnpinRequest request;
  request.set_label(label);
  return connection_.CallOnce(&AdminStub::Unpin, request).status();
}

absl::StatusOr<uint64_t> Admin::ExportBundle(const std::string& path, const RequestSet& set,
                                             FailureCallback on_failure) const {
  OPKILN_ASSIGN_OR_RETURN(const std::vector<v1::CompileRequest> requests, Expand(set));
  v1::Bundle bundle;
  const size_t targets = requests.size() / set.sources.size();
  for (size_t i = 0; i < requests.size(); ++i) {
    v1::Bundle::Entry& entry = *bundle.add_entries();
    *entry.mutable_request() = StoredForm(requests[i]);
    if (i / targets < set.locations.size()) entry.set_location(set.locations[i / targets]);
  }
  bundle.mutable_shapes()->Assign(set.shapes.begin(), set.shapes.end());
  size_t failures = 0;
  OPKILN_RETURN_IF_ERROR(SendBatch(
      connection_, requests.size(), [&](size_t i) { return requests[i]; },
      [&](size_t i, const v1::CompileRequest& /*request*/,
          absl::StatusOr<v1::CompileResponse> response) {
        const absl::Status status = response.ok()
                                        ? CheckDigest(response->artifact(), response->digest())
                                        : response.status();
        if (status.ok())
          return Store(*std::move(response), *bundle.mutable_entries(static_cast<int>(i)), bundle);
        ++failures;
        on_failure(i / targets, status);
      }));
  if (failures > 0) {
    return absl::AbortedError(
        absl::StrCat(failures, " of ", requests.size(), " failed, so ", path, " was not written"));
  }
  OPKILN_RETURN_IF_ERROR(WriteBundle(path, bundle));
  return requests.size();
}

absl::StatusOr<Admin::Imported> Admin::ImportBundle(const std::string& path,
                                                    FailureCallback on_failure) const {
  OPKILN_ASSIGN_OR_RETURN(const v1::Bundle bundle, ReadBundle(path));
  Imported counts;
  for (int i = 0; i < bundle.entries_size(); ++i) {
    v1::ImportRequest request;
    request.set_entry(bundle.entries(i).SerializeAsString());
    request.set_artifact(ResponseWithArtifact(bundle, bundle.entries(i)).artifact());
    const auto response = connection_.CallOnce(&AdminStub::Import, request);
    absl::Status status = response.status();
    if (absl::IsUnavailable(status) || absl::IsUnauthenticated(status) ||
        absl::IsPermissionDenied(status))
      return status;
    if (!status.ok()) {
      on_failure(i, status);
    } else if (response->outcome() == v1::ImportResponse::OUTCOME_CACHED) {
      ++counts.cached;
    } else {
      ++(response->outcome() == v1::ImportResponse::OUTCOME_REBUILT ? counts.rebuilt
                                                                    : counts.imported);
    }
  }
  return counts;
}

}  // namespace opkiln::client
