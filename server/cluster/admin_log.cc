#include "server/cluster/admin_log.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "server/cluster/signing.h"

namespace opkiln::cluster {
namespace {

// Not by fingerprint, so that the servers of an upgrade find the pinned sets.
constexpr std::string_view kStamps = "opkiln:1:notice_stamps";
constexpr std::string_view kNotices = "opkiln:1:notices";
constexpr std::string_view kSetBoth = R"(
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
redis.call('HSET', KEYS[2], ARGV[1], ARGV[3])
)";
constexpr std::string_view kPin = "pin/";
constexpr const char* kPurge = "purge";
constexpr std::string_view kFileHeader = "opkiln notices 1\n";
constexpr size_t kMaxFileBytes = size_t{64} << 20;

}  // namespace

AdminLog::AdminLog(const QueueOptions& options, std::string_view fingerprint, Parts parts)
    : secret_(options.secret),
      parts_(std::move(parts)),
      valkey_(options),
      queue_(options, fingerprint) {
  const absl::MutexLock lock(mutex_);
  const std::string stored = ReadFile(parts_.file, kMaxFileBytes).value_or("");
  // Losing the file is harmless: the notices are applied again.
  if (!stored.starts_with(kFileHeader) ||
      !applied_.ParseFromString(stored.substr(kFileHeader.size())))
    applied_.Clear();
  for (const v1::PinnedSet& set : parts_.pins.List())
    applied_.mutable_stamps()->insert({absl::StrCat(kPin, set.label()), 1});
  parts_.executor.ReadResultsFrom(absl::FromUnixMicros((*applied_.mutable_stamps())[kPurge]));
  thread_.emplace(parts_.clock, absl::Seconds(1), [this] {
    if (const absl::Status status = Reconcile(); !status.ok())
      LOG_EVERY_N_SEC(WARNING, 60) << "pins and purges are not shared now: " << status.message();
  });
}

absl::Status AdminLog::RecordPin(const std::string& label, AdminAction action) {
  return Record(absl::StrCat(kPin, label), action);
}

absl::Status AdminLog::RecordPurge(AdminAction action) { return Record(kPurge, action); }

absl::Status AdminLog::Record(const std::string& subject, AdminAction action) {
  const absl::MutexLock lock(mutex_);
  OPKILN_RETURN_IF_ERROR(action());
  if (subject == kPurge) has_purged_ = true;
  // Later than the last notice on this subject, even if that came from a clock that runs ahead.
  const int64_t previous = (*applied_.mutable_stamps())[subject];
  SaveStamp(subject, std::max(absl::ToUnixMicros(parts_.clock.Now()), previous + 1));
  thread_->Wake();
  return absl::OkStatus();
}

void AdminLog::SaveStamp(const std::string& subject, int64_t stamp) {
  int64_t& known = (*applied_.mutable_stamps())[subject];
  known = std::max(known, stamp);
  WriteFile(parts_.file, {kFileHeader, applied_.SerializeAsString()}, Durability::kSynced)
      .IgnoreError();
}

absl::Status AdminLog::Reconcile() {
  struct Stamps {
    int64_t applied = 0;
    int64_t published = 0;
  };
  std::map<std::string, Stamps> subjects;
  OPKILN_ASSIGN_OR_RETURN(const Reply shared, valkey_.Call({"HGETALL", kStamps}));
  for (size_t i = 0; i < shared.items.size(); i += 2) {
    if (int64_t stamp = 0; absl::SimpleAtoi(shared[i + 1].text, &stamp))
      subjects[shared[i].text].published = stamp;
  }
  {
    const absl::MutexLock lock(mutex_);
    for (const auto& [subject, stamp] : applied_.stamps()) subjects[subject].applied = stamp;
  }
  absl::Status status;
  for (const auto& [subject, stamps] : subjects) {
    if (stamps.applied > stamps.published) status.Update(Publish(subject, stamps.applied));
    if (stamps.applied < stamps.published ||
        (stamps.applied == stamps.published && IsLost(subject)))
      status.Update(Apply(subject));
  }
  return status;
}

bool AdminLog::IsLost(const std::string& subject) const {
  return subject.starts_with(kPin) && parts_.pins.IsLost(subject.substr(kPin.size()));
}

absl::Status AdminLog::Publish(const std::string& subject, int64_t stamp) {
  v1::Notice notice;
  notice.set_subject(subject);
  notice.set_stamp(stamp);
  if (subject.starts_with(kPin)) {
    OPKILN_ASSIGN_OR_RETURN(const v1::Bundle requests,
                            parts_.pins.RequestsOf(subject.substr(kPin.size())));
    notice.set_requests(requests.SerializeAsString());
  } else if (has_purged_) {
    OPKILN_RETURN_IF_ERROR(queue_.DropResults());  // Or leases would bring them back.
    has_purged_ = false;
  }
  return valkey_
      .Call({"EVAL", kSetBoth, "2", kNotices, kStamps, subject, Sign(notice, secret_),
             absl::StrCat(stamp)})
      .status();
}

absl::Status AdminLog::Apply(const std::string& subject) {
  OPKILN_ASSIGN_OR_RETURN(const Reply stored, valkey_.Call({"HGET", kNotices, subject}));
  v1::Notice notice;
  v1::Bundle requests;
  if (!ParseSigned(stored.text, secret_, notice) || notice.subject() != subject ||
      !requests.ParseFromString(notice.requests()))
    return absl::PermissionDeniedError("a notice was not made with this cluster's secret");
  const absl::MutexLock lock(mutex_);
  const int64_t applied = (*applied_.mutable_stamps())[subject];
  if (notice.stamp() < applied || (notice.stamp() == applied && !IsLost(subject)))
    return absl::OkStatus();
  const std::string label(absl::StripPrefix(subject, kPin));
  if (subject == kPurge) {
    OPKILN_RETURN_IF_ERROR(parts_.purge());
    parts_.executor.ReadResultsFrom(absl::FromUnixMicros(notice.stamp()));
  } else if (!requests.entries().empty()) {
    OPKILN_RETURN_IF_ERROR(parts_.pins.Adopt(label, requests));
  } else if (absl::Status unpinned = parts_.pins.Unpin(label);
             !unpinned.ok() && !absl::IsNotFound(unpinned)) {
    return unpinned;
  }
  SaveStamp(subject, notice.stamp());
  return absl::OkStatus();
}

}  // namespace opkiln::cluster
