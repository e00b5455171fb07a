#include "server/cluster/admin_log.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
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

NoticeBoard::NoticeBoard(const QueueOptions& options, std::string_view fingerprint, Parts parts)
    : secret_(options.secret),
      parts_(std::move(parts)),
      valkey_(options),
      queue_(options, fingerprint) {
  const absl::MutexLock lock(mutex_);
  const std::string stored = ReadFile(parts_.file, kMaxFileBytes).value_or("");
  // Without it, the notices are only obeyed once more.
  if (!stored.starts_with(kFileHeader) ||
      !obeyed_.ParseFromString(stored.substr(kFileHeader.size())))
    obeyed_.Clear();
  for (const v1::PinnedSet& set : parts_.pins.List())
    obeyed_.mutable_stamps()->insert({absl::StrCat(kPin, set.label()), 1});
  parts_.follow_from(absl::FromUnixMicros((*obeyed_.mutable_stamps())[kPurge]));
  thread_.emplace(absl::Seconds(1), [this] {
    if (const absl::Status status = Reconcile(); !status.ok())
      LOG_EVERY_N_SEC(WARNING, 60) << "pins and purges are not shared now: " << status.message();
  });
}

absl::Status NoticeBoard::AnnouncePin(const std::string& label, Deed deed) {
  return Announce(absl::StrCat(kPin, label), deed);
}

absl::Status NoticeBoard::AnnouncePurge(Deed deed) { return Announce(kPurge, deed); }

absl::Status NoticeBoard::Announce(const std::string& subject, Deed deed) {
  const absl::MutexLock lock(mutex_);
  OPKILN_RETURN_IF_ERROR(deed());
  if (subject == kPurge) has_purged_ = true;
  Remember(subject,
           std::max(absl::ToUnixMicros(absl::Now()), (*obeyed_.mutable_stamps())[subject] + 1));
  thread_->Wake();
  return absl::OkStatus();
}

void NoticeBoard::Remember(const std::string& subject, int64_t stamp) {
  int64_t& known = (*obeyed_.mutable_stamps())[subject];
  known = std::max(known, stamp);
  WriteFile(parts_.file, {kFileHeader, obeyed_.SerializeAsString()}, Durability::kSynced)
      .IgnoreError();
}

absl::Status NoticeBoard::Reconcile() {
  struct Stamps {
    int64_t here = 0;
    int64_t posted = 0;
  };
  std::map<std::string, Stamps> subjects;
  OPKILN_ASSIGN_OR_RETURN(const Reply board, valkey_.Call({"HGETALL", kStamps}));
  for (size_t i = 0; i < board.items.size(); i += 2) {
    if (int64_t stamp = 0; absl::SimpleAtoi(board[i + 1].text, &stamp))
      subjects[board[i].text].posted = stamp;
  }
  {
    const absl::MutexLock lock(mutex_);
    for (const auto& [subject, stamp] : obeyed_.stamps()) subjects[subject].here = stamp;
  }
  absl::Status status;
  for (const auto& [subject, stamps] : subjects) {
    if (stamps.here > stamps.posted) status.Update(Post(subject, stamps.here));
    if (stamps.here < stamps.posted) status.Update(Obey(subject));
  }
  return status;
}

absl::Status NoticeBoard::Post(const std::string& subject, int64_t stamp) {
  v1::Notice notice;
  notice.set_subject(subject);
  notice.set_stamp(stamp);
  if (subject.starts_with(kPin)) {
    OPKILN_ASSIGN_OR_RETURN(const v1::Bundle requests,
                            parts_.pins.RequestsOf(subject.substr(kPin.size())));
    notice.set_requests(requests.SerializeAsString());
  } else if (has_purged_) {
    OPKILN_RETURN_IF_ERROR(queue_.DropResults());  // Or leases would still lead to them.
    has_purged_ = false;
  }
  return valkey_
      .Call({"EVAL", kSetBoth, "2", kNotices, kStamps, subject, Seal(notice, secret_),
             absl::StrCat(stamp)})
      .status();
}

absl::Status NoticeBoard::Obey(const std::string& subject) {
  OPKILN_ASSIGN_OR_RETURN(const Reply sealed, valkey_.Call({"HGET", kNotices, subject}));
  v1::Notice notice;
  v1::Bundle requests;
  if (!Unseal(sealed.text, secret_, notice) || notice.subject() != subject ||
      !requests.ParseFromString(notice.requests()))
    return absl::PermissionDeniedError("a notice was not made with this cluster's secret");
  const absl::MutexLock lock(mutex_);
  if (notice.stamp() <= (*obeyed_.mutable_stamps())[subject]) return absl::OkStatus();
  const std::string label(absl::StripPrefix(subject, kPin));
  if (subject == kPurge) {
    OPKILN_RETURN_IF_ERROR(parts_.purge());
    parts_.follow_from(absl::FromUnixMicros(notice.stamp()));
  } else if (!requests.entries().empty()) {
    OPKILN_RETURN_IF_ERROR(parts_.pins.Adopt(label, requests));
  } else if (absl::Status unpinned = parts_.pins.Unpin(label);
             !unpinned.ok() && !absl::IsNotFound(unpinned)) {
    return unpinned;
  }
  Remember(subject, notice.stamp());
  return absl::OkStatus();
}

}  // namespace opkiln::cluster
