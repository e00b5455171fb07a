#include "server/pins/pins.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "bundle/bundle_file.h"
#include "server/telemetry/log.h"

namespace opkiln {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".pin";
constexpr size_t kMaxLabelBytes = 100;  // In hexadecimal, it fits a file name.
constexpr absl::Duration kCheckInterval = absl::Minutes(5);
constexpr absl::Duration kRetryInterval = absl::Seconds(5);
constexpr absl::Duration kFileCheckInterval = absl::Seconds(1);

absl::Status CheckLabel(std::string_view label) {
  if (!label.empty() && label.size() <= kMaxLabelBytes &&
      std::ranges::none_of(label, absl::ascii_iscntrl))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("a label has 1 to ", kMaxLabelBytes, " bytes, and no control characters"));
}

absl::Status WithRequestNumber(size_t index, const absl::Status& error) {
  return {error.code(), absl::StrCat("request ", index + 1, ": ", error.message())};
}

}  // namespace

Pins::Pins(fs::path folder, Toolchain toolchain, DiskCache& disk, const PinRebuilder& rebuilder,
           const Clock& clock)
    : folder_(std::move(folder)),
      toolchain_(std::move(toolchain)),
      max_bytes_(disk.Usage().max_bytes / 2),
      disk_(disk),
      rebuilder_(rebuilder),
      clock_(clock) {
  const absl::MutexLock lock(mutex_);
  std::error_code error;
  for (fs::directory_iterator file(folder_, error), end; file != end; file.increment(error)) {
    std::string label;
    if (file->path().extension() != kExtension ||
        !absl::HexStringToBytes(file->path().stem().native(), &label))
      continue;
    const Set& set = sets_[label] = Load(label);
    Publish(label, set, /*missing=*/set.jobs.size());
  }
  UpdatePinnedKeys();
  thread_.emplace(clock, kFileCheckInterval, [this] { Maintain(); });
}

Pins::~Pins() { is_ending_ = true; }

absl::StatusOr<v1::PinnedSet> Pins::Pin(const std::string& label, const v1::Bundle& requests,
                                        const Origin& origin,
                                        const std::function<bool()>& is_cancelled) {
  OPKILN_RETURN_IF_ERROR(CheckLabel(label));
  Set set = {.requests = requests, .request_bytes = requests.ByteSizeLong()};
  for (const v1::Bundle::Entry& entry : requests.entries()) {
    absl::StatusOr<PreparedJob> job = Prepare(entry.request(), toolchain_);
    if (!job.ok()) return WithRequestNumber(set.jobs.size(), job.status());
    set.jobs.push_back(*std::move(job));
  }

  const absl::MutexLock lock(mutex_);
  UpdatePinnedKeys(set.jobs);
  const absl::Cleanup drop_unsaved_keys = [this] { UpdatePinnedKeys(); };
  OPKILN_RETURN_IF_ERROR(Build(label, set, origin, is_cancelled));
  OPKILN_RETURN_IF_ERROR(Save(label, requests));
  SetFault(label, absl::OkStatus());
  return Publish(label, sets_[label] = std::move(set), /*missing=*/0);
}

absl::Status Pins::Adopt(const std::string& label, const v1::Bundle& requests) {
  const absl::MutexLock lock(mutex_);
  OPKILN_RETURN_IF_ERROR(Save(label, requests));
  const Set& set = sets_[label] = Load(label);
  Publish(label, set, /*missing=*/set.jobs.size());
  UpdatePinnedKeys();
  CheckSoon();
  return absl::OkStatus();
}

absl::Status Pins::Save(const std::string& label, const v1::Bundle& requests) const {
  std::error_code ignored;  // The write fails too, and says why.
  fs::create_directory(folder_, ignored);
  return WriteBundle(PathOf(label), requests);
}

absl::Status Pins::Build(const std::string& label, Set& set, const Origin& origin,
                         const std::function<bool()>& is_cancelled) {
  uint64_t others = 0;
  for (const auto& [name, other] : sets_) {
    if (name != label) others += other.request_bytes + other.artifact_bytes;
  }
  // In parts, so that a set which is far too large is refused before it has emptied the cache.
  constexpr size_t kPart = 32;
  for (size_t first = 0; first < set.jobs.size(); first += kPart) {
    const auto part = std::span(set.jobs).subspan(first, std::min(kPart, set.jobs.size() - first));
    const auto sizes = rebuilder_.EnsureStored(part, origin, is_cancelled);
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (!sizes[i].ok()) return WithRequestNumber(first + i, sizes[i].status());
      set.artifact_bytes += *sizes[i];
    }
    if (others + set.request_bytes + set.artifact_bytes > max_bytes_) {
      return absl::FailedPreconditionError("pinned sets may take only half of --cache-size");
    }
  }
  return absl::OkStatus();
}

absl::Status Pins::Unpin(const std::string& label) {
  OPKILN_RETURN_IF_ERROR(CheckLabel(label));
  const absl::MutexLock lock(mutex_);
  if (!sets_.contains(label)) return absl::NotFoundError("nothing is pinned as " + label);
  std::error_code error;
  fs::remove(PathOf(label), error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot remove " + PathOf(label).string());
  sets_.erase(label);
  UpdatePinnedKeys();
  const absl::MutexLock summary_lock(summary_mutex_);
  summaries_.erase(label);
  faults_.erase(label);
  return absl::OkStatus();
}

std::vector<v1::PinnedSet> Pins::List() const {
  const absl::MutexLock lock(summary_mutex_);
  std::vector<v1::PinnedSet> list;
  for (const auto& [label, summary] : summaries_) list.push_back(summary);
  return list;
}

absl::StatusOr<v1::Bundle> Pins::RequestsOf(const std::string& label) const {
  const absl::MutexLock lock(summary_mutex_);
  return summaries_.contains(label) ? ReadBundle(PathOf(label)) : v1::Bundle();
}

fs::path Pins::PathOf(const std::string& label) const {
  return folder_ / absl::StrCat(absl::BytesToHexString(label), kExtension);
}

Pins::Set Pins::Load(const std::string& label) {
  Set set;
  const auto refuse = [&](const absl::Status& error) {
    if (set.refused++ > 0) return;
    Log(absl::LogSeverity::kError, "cannot use all of a pinned set",
        {{"label", label}, {"error", error.message()}});
  };
  const absl::StatusOr<v1::Bundle> requests = ReadBundle(PathOf(label));
  if (!requests.ok()) {
    ++damaged_files_;
    ++set.refused;
    SetFault(label, absl::DataLossError(
                        absl::StrCat(requests.status().message(), "; pin or unpin ", label)));
    return set;
  }
  SetFault(label, absl::OkStatus());
  set.requests = *requests;
  set.request_bytes = requests->ByteSizeLong();
  for (const v1::Bundle::Entry& entry : requests->entries()) {
    if (absl::StatusOr<PreparedJob> job = Prepare(entry.request(), toolchain_); job.ok()) {
      set.jobs.push_back(*std::move(job));
    } else {
      refuse(job.status());
    }
  }
  return set;
}

void Pins::UpdatePinnedKeys(std::span<const PreparedJob> also) {
  KeySet keys;
  for (const PreparedJob& job : also) keys.insert(job.key);
  for (const auto& [label, set] : sets_) {
    for (const PreparedJob& job : set.jobs) keys.insert(job.key);
  }
  disk_.SetPinned(std::move(keys));
}

void Pins::CheckSoon() {
  is_check_due_ = true;
  thread_->Wake();
}

std::vector<std::string> Pins::VerifyFiles() {
  const absl::MutexLock lock(mutex_);
  std::vector<std::string> damaged;
  for (auto& [label, set] : sets_) {
    if (!set.requests || RepairFile(label, set)) damaged.push_back(label);
  }
  return damaged;
}

bool Pins::RepairFile(const std::string& label, Set& set) {
  const std::string stamp = StampOf(PathOf(label));
  const absl::Status read = ReadBundle(PathOf(label)).status();
  if (read.ok()) {
    set.stamp = stamp;
    SetFault(label, absl::OkStatus());
    return false;
  }
  set.stamp.clear();
  const absl::Status saved = Save(label, set.requests.value());
  SetFault(label, saved.ok() ? saved : absl::UnavailableError(saved.message()));
  if (saved.ok()) {
    ++damaged_files_;
    Log(absl::LogSeverity::kError, "wrote a pinned set's file again",
        {{"label", label}, {"error", read.message()}});
  }
  return true;
}

void Pins::SetFault(const std::string& label, absl::Status fault) {
  const absl::MutexLock lock(summary_mutex_);
  faults_[label] = std::move(fault);
}

bool Pins::IsLost(const std::string& label) const {
  const absl::MutexLock lock(summary_mutex_);
  const auto fault = faults_.find(label);
  return fault != faults_.end() && absl::IsDataLoss(fault->second);
}

absl::Status Pins::problem() const {
  const absl::MutexLock lock(summary_mutex_);
  absl::Status first;
  for (const auto& [label, fault] : faults_) first.Update(fault);
  return first;
}

void Pins::Maintain() {
  const absl::MutexLock lock(mutex_);
  for (auto& [label, set] : sets_) {
    if (set.requests && (set.stamp.empty() || set.stamp != StampOf(PathOf(label))))
      RepairFile(label, set);
  }
  if (is_check_due_.exchange(false) || clock_.Now() >= next_check_) RebuildMissing();
}

void Pins::RebuildMissing() {
  absl::Duration pause = kCheckInterval;
  for (auto& [label, set] : sets_) {
    uint64_t missing = 0;
    absl::Status error;
    set.artifact_bytes = 0;
    for (const absl::StatusOr<uint64_t>& size : rebuilder_.EnsureStored(
             set.jobs, {.client = "pins"}, [this] { return is_ending_.load(); })) {
      set.artifact_bytes += size.value_or(0);
      missing += size.ok() ? 0 : 1;
      error.Update(size.status());
    }
    Publish(label, set, missing);
    if (error.ok() || is_ending_) continue;
    Log(absl::LogSeverity::kError, "cannot rebuild all of a pinned set",
        {{"label", label}, {"error", error.message()}});
    // The last is what a cluster answers until its first worker has joined.
    if (absl::IsResourceExhausted(error) || absl::IsUnavailable(error) ||
        absl::IsFailedPrecondition(error))
      pause = kRetryInterval;
  }
  next_check_ = clock_.Now() + pause;
}

v1::PinnedSet Pins::Publish(const std::string& label, const Set& set, uint64_t missing) {
  v1::PinnedSet summary;
  summary.set_label(label);
  summary.set_requests(set.jobs.size() + set.refused);
  summary.set_missing(missing + set.refused);
  const absl::MutexLock lock(summary_mutex_);
  return summaries_[label] = summary;
}

}  // namespace opkiln
