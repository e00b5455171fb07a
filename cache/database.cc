#include "cache/database.h"

#include <rocksdb/db.h>
#include <rocksdb/env.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdarg>
#include <functional>
#include <optional>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/synchronization/mutex.h"
#include "base/sha256.h"
#include "base/status_macros.h"

namespace opkiln {
namespace {

// Eviction counts this for a key and its record, besides its artifact's uncompressed size.
constexpr uint64_t kBytesPerKey = 256;
constexpr uint64_t kBytesPerBatch = 256 << 10;
constexpr uint64_t kMaxSalvageBytes = 256 << 20;

absl::Status FromRocksDb(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (status.IsNotFound()) return absl::NotFoundError("not in the cache");
  const std::string message = absl::StrCat("cache: ", status.ToString());
  return status.IsCorruption() ? absl::DataLossError(message) : absl::UnavailableError(message);
}

// The value under a key. A number that is absent reads as 0.
struct Record {
  static Record Parse(std::string_view text) {
    const std::array<std::string_view, 4> words = absl::StrSplit(text, ' ');
    const auto number = [](std::string_view word) {
      int64_t value = 0;
      return absl::SimpleAtoi(word, &value) ? value : 0;
    };
    return {std::string(words[0]), number(words[1]), absl::FromUnixMicros(number(words[2])),
            absl::Microseconds(number(words[3]))};
  }

  std::string ToString() const {
    return absl::StrCat(digest, " ", bytes, " ", absl::ToUnixMicros(last_use), " ",
                        absl::ToInt64Microseconds(cost));
  }

  std::string digest;
  int64_t bytes = 0;
  absl::Time last_use;
  absl::Duration cost;
};

// RocksDB's own log would outgrow a small cache, and be written even into a store that is damaged.
class NoLog final : public rocksdb::Logger {
 public:
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

rocksdb::DBOptions DatabaseOptions(uint64_t max_bytes) {
  rocksdb::DBOptions options;
  options.create_if_missing = true;
  options.create_missing_column_families = true;
  options.allow_fallocate = false;  // Or the log of an empty store takes 70 MB.
  options.max_open_files = 256;
  options.info_log = std::make_shared<NoLog>();
  options.max_total_wal_size = std::min<uint64_t>(max_bytes / 16, 128 << 20);
  options.max_manifest_file_size = max_bytes / 64;
  return options;
}

std::vector<rocksdb::ColumnFamilyDescriptor> Families(uint64_t max_bytes) {
  rocksdb::ColumnFamilyOptions options;
  const uint64_t block_cache_mib = std::clamp<uint64_t>((max_bytes >> 20) / 32, 1, 32);
  options.OptimizeForPointLookup(block_cache_mib);  // A miss then reads no table.
  options.write_buffer_size = std::clamp<uint64_t>(max_bytes / 32, 64 << 10, 32 << 20);
  options.target_file_size_base = std::min<uint64_t>(max_bytes / 64, 64 << 20);
  options.max_bytes_for_level_base = 4 * options.target_file_size_base;
  options.max_compaction_bytes = 4 * options.target_file_size_base;
  options.level0_file_num_compaction_trigger = 2;
  // Writes wait for compactions, since a backlog is rewritten in one piece and so takes room twice.
  options.level0_slowdown_writes_trigger = options.level0_stop_writes_trigger = 3;
  options.soft_pending_compaction_bytes_limit = options.hard_pending_compaction_bytes_limit =
      max_bytes / 8;
  return {{rocksdb::kDefaultColumnFamilyName, options}, {"artifacts", options}};
}

class RocksDb final : public Database {
 public:
  using Family = std::unique_ptr<rocksdb::ColumnFamilyHandle>;

  RocksDb(std::unique_ptr<rocksdb::DB> db, Family keys, Family blobs)
      : db_(std::move(db)), keys_(std::move(keys)), blobs_(std::move(blobs)) {}

  absl::StatusOr<Blob> Get(std::string_view key) override {
    const absl::StatusOr<std::string> text = Read(keys_, key);
    const Record record = Record::Parse(text.value_or(""));
    absl::StatusOr<Blob> blob = text.ok() ? GetByDigest(record.digest) : text.status();
    if (absl::IsDataLoss(blob.status())) Remove(keys_, key).IgnoreError();
    if (blob.ok()) blob->cost = record.cost;
    return blob;
  }

  absl::StatusOr<Blob> GetByDigest(std::string_view digest) override {
    absl::StatusOr<std::string> bytes = Read(blobs_, digest);
    if (bytes.ok() && Sha256Hex(*bytes) != digest) {
      bytes = absl::DataLossError(
          absl::StrCat("cache: artifact ", absl::CHexEscape(digest), " does not match its digest"));
    }
    // If this fails, the next read finds the damage again.
    if (absl::IsDataLoss(bytes.status())) Remove(blobs_, digest).IgnoreError();
    if (!bytes.ok()) return bytes.status();
    return Blob{.digest = std::string(digest), .bytes = *std::move(bytes)};
  }

  absl::Status Put(std::string_view key, const Blob& blob, absl::Time now) override {
    const Record record = {blob.digest, std::ssize(blob.bytes), now, blob.cost};
    const absl::MutexLock lock(write_mutex_);
    if (wanted_digests_) wanted_digests_->insert(blob.digest);
    rocksdb::WriteBatch batch;
    if (const auto stored = Read(blobs_, blob.digest); !stored.ok() || *stored != blob.bytes) {
      OPKILN_RETURN_IF_ERROR(FromRocksDb(batch.Put(blobs_.get(), blob.digest, blob.bytes)));
    }
    OPKILN_RETURN_IF_ERROR(FromRocksDb(batch.Put(keys_.get(), key, record.ToString())));
    // No fsync: the log reaches the operating system, and what a power cut loses is compiled again.
    return FromRocksDb(db_->Write(rocksdb::WriteOptions(), &batch));
  }

  absl::Status SaveUseTimes(const UseTimes& uses, KeySet& absent) override {
    for (const auto& [key, time] : uses) {
      const absl::MutexLock lock(write_mutex_);
      const absl::StatusOr<std::string> text = Read(keys_, key);
      if (absl::IsNotFound(text.status())) absent.insert(key);
      if (!text.ok()) continue;
      Record record = Record::Parse(*text);
      record.last_use = std::max(record.last_use, time);
      OPKILN_RETURN_IF_ERROR(FromRocksDb(db_->Put({}, keys_.get(), key, record.ToString())));
    }
    return absl::OkStatus();
  }

  Salvage ReadNewest(uint64_t max_bytes, const KeySet& pinned) override {
    std::vector<std::tuple<bool, absl::Time, std::string>> candidates;
    Scan(keys_, [&](std::string_view key, std::string_view text) {
      candidates.emplace_back(pinned.contains(key), Record::Parse(text).last_use, key);
      return absl::OkStatus();
    }).IgnoreError();
    std::ranges::sort(candidates, std::greater());
    Salvage salvage;
    uint64_t bytes = 0;
    for (auto& [is_pinned, last_use, key] : candidates) {
      if (bytes >= kMaxSalvageBytes || (bytes >= max_bytes && !is_pinned)) break;
      absl::StatusOr<Blob> blob = Get(key);
      if (!blob.ok()) continue;
      bytes += blob->bytes.size() + kBytesPerKey;
      salvage.entries.push_back({std::move(key), *std::move(blob), last_use});
    }
    salvage.keys_left_out = candidates.size() - salvage.entries.size();
    return salvage;
  }

  absl::Status Flush() override {
    return FromRocksDb(db_->Flush(rocksdb::FlushOptions(), {keys_.get(), blobs_.get()}));
  }

  absl::Status Evict(double kept_share, const KeySet& pinned, uint64_t& evicted) override {
    const absl::Cleanup forget = [this] {
      const absl::MutexLock lock(write_mutex_);
      wanted_digests_.reset();
    };
    OPKILN_RETURN_IF_ERROR(RemoveOldKeys(kept_share, pinned, evicted));
    OPKILN_RETURN_IF_ERROR(Scan(blobs_, [&](std::string_view digest, std::string_view /*bytes*/) {
      const absl::MutexLock lock(write_mutex_);
      return wanted_digests_->contains(digest) ? absl::OkStatus() : Remove(blobs_, digest);
    }));
    for (const Family* family : {&keys_, &blobs_}) {
      OPKILN_RETURN_IF_ERROR(FromRocksDb(
          db_->CompactRange(rocksdb::CompactRangeOptions(), family->get(), nullptr, nullptr)));
    }
    return absl::OkStatus();
  }

  absl::Status Verify(absl::FunctionRef<bool()> is_cancelled, uint64_t& checked,
                      uint64_t& damaged) override {
    OPKILN_RETURN_IF_ERROR(Scan(keys_, [&](std::string_view key, std::string_view /*record*/) {
      if (is_cancelled()) return absl::CancelledError("the caller has left");
      const absl::Status read = Get(key).status();
      ++checked;
      damaged += absl::IsDataLoss(read) ? 1 : 0;
      return absl::IsUnavailable(read) ? read : absl::OkStatus();
    }));
    return FromRocksDb(db_->VerifyChecksum());
  }

  absl::flat_hash_set<std::string> LiveTables() override {
    std::vector<rocksdb::LiveFileMetaData> tables;
    db_->GetLiveFilesMetaData(&tables);
    absl::flat_hash_set<std::string> names;
    for (const rocksdb::LiveFileMetaData& table : tables) names.insert(table.relative_filename);
    return names;
  }

  uint64_t KeyCount() override { return Count(keys_); }
  uint64_t BlobCount() override { return Count(blobs_); }

 private:
  using Visitor = absl::FunctionRef<absl::Status(std::string_view name, std::string_view value)>;
  using Entries = std::vector<std::pair<std::string, std::string>>;

  absl::Status RemoveOldKeys(double kept_share, const KeySet& pinned, uint64_t& evicted) {
    const absl::MutexLock lock(write_mutex_);
    OPKILN_ASSIGN_OR_RETURN(const absl::Time cutoff, LastUseToEvict(kept_share, pinned));
    KeySet& wanted = wanted_digests_.emplace();
    return Scan(keys_, [&](std::string_view key, std::string_view text) {
      Record record = Record::Parse(text);
      if (record.last_use > cutoff || pinned.contains(key)) {
        wanted.insert(std::move(record.digest));
        return absl::OkStatus();
      }
      ++evicted;
      return Remove(keys_, key);
    });
  }

  // An artifact that several keys share counts for each, so a round may free too little.
  absl::StatusOr<absl::Time> LastUseToEvict(double kept_share, const KeySet& pinned) {
    std::vector<std::pair<absl::Time, uint64_t>> candidates;
    double surplus = 0;
    OPKILN_RETURN_IF_ERROR(Scan(keys_, [&](std::string_view key, std::string_view text) {
      const Record record = Record::Parse(text);
      const uint64_t bytes = record.bytes + kBytesPerKey;
      surplus += (1 - kept_share) * static_cast<double>(bytes);
      if (!pinned.contains(key)) candidates.emplace_back(record.last_use, bytes);
      return absl::OkStatus();
    }));
    std::ranges::sort(candidates);
    for (const auto& [last_use, bytes] : candidates) {
      surplus -= static_cast<double>(bytes);
      if (surplus <= 0) return last_use;
    }
    return absl::InfiniteFuture();
  }

  // No iterator is open during a visit. It would keep every table that compactions replace while
  // the visitor waits to write.
  absl::Status Scan(const Family& family, Visitor visit) {
    for (std::string from;;) {
      OPKILN_ASSIGN_OR_RETURN(const Entries batch, ReadBatch(family, from));
      if (batch.empty()) return absl::OkStatus();
      for (const auto& [name, value] : batch) OPKILN_RETURN_IF_ERROR(visit(name, value));
      from = batch.back().first + '\0';
    }
  }

  absl::StatusOr<Entries> ReadBatch(const Family& family, std::string_view from) {
    rocksdb::ReadOptions options;
    options.fill_cache = false;
    const std::unique_ptr<rocksdb::Iterator> entry(db_->NewIterator(options, family.get()));
    Entries batch;
    uint64_t bytes = 0;
    for (entry->Seek(from); entry->Valid() && bytes < kBytesPerBatch; entry->Next()) {
      batch.emplace_back(entry->key().ToString(), entry->value().ToString());
      bytes += entry->key().size() + entry->value().size();
    }
    OPKILN_RETURN_IF_ERROR(FromRocksDb(entry->status()));
    return batch;
  }

  absl::StatusOr<std::string> Read(const Family& family, std::string_view name) {
    std::string value;
    OPKILN_RETURN_IF_ERROR(
        FromRocksDb(db_->Get(rocksdb::ReadOptions(), family.get(), name, &value)));
    return value;
  }

  absl::Status Remove(const Family& family, std::string_view name) {
    return FromRocksDb(db_->Delete(rocksdb::WriteOptions(), family.get(), name));
  }

  uint64_t Count(const Family& family) {
    uint64_t count = 0;
    const std::string& property = rocksdb::DB::Properties::kEstimateNumKeys;
    return db_->GetIntProperty(family.get(), property, &count) ? count : 0;
  }

  // The families close before their database.
  const std::unique_ptr<rocksdb::DB> db_;
  const Family keys_;
  const Family blobs_;

  // Keeps an eviction from taking an artifact that a new key has just come to share.
  absl::Mutex write_mutex_;
  std::optional<KeySet> wanted_digests_ ABSL_GUARDED_BY(write_mutex_);  // During an eviction.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::filesystem::path& folder,
                                                         uint64_t max_bytes,
                                                         uint64_t& damaged_logs) {
  std::vector<rocksdb::ColumnFamilyHandle*> families;
  std::unique_ptr<rocksdb::DB> db;
  const auto open = [&](rocksdb::WALRecoveryMode recovery) {
    rocksdb::DBOptions options = DatabaseOptions(max_bytes);
    options.wal_recovery_mode = recovery;
    return rocksdb::DB::Open(options, folder, Families(max_bytes), &families, &db);
  };
  // The second mode silently drops what follows the damage, so the first is tried to detect it.
  rocksdb::Status opened = open(rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords);
  if (opened.IsCorruption()) {
    opened = open(rocksdb::WALRecoveryMode::kPointInTimeRecovery);
    if (opened.ok()) ++damaged_logs;
  }
  // RocksDB has no code for this.
  if (absl::StrContains(opened.ToString(), "While lock file") &&
      absl::StrContains(opened.ToString(), std::generic_category().message(EAGAIN))) {
    return absl::FailedPreconditionError("cache: another server uses " + folder.string());
  }
  OPKILN_RETURN_IF_ERROR(FromRocksDb(opened));
  return std::make_unique<RocksDb>(std::move(db), RocksDb::Family(families[0]),
                                   RocksDb::Family(families[1]));
}

absl::StatusOr<std::unique_ptr<Database>> Database::OpenToRead(const std::filesystem::path& folder,
                                                               uint64_t max_bytes) {
  rocksdb::DBOptions options = DatabaseOptions(max_bytes);
  options.create_if_missing = false;
  std::vector<rocksdb::ColumnFamilyHandle*> families;
  std::unique_ptr<rocksdb::DB> db;
  OPKILN_RETURN_IF_ERROR(FromRocksDb(
      rocksdb::DB::OpenForReadOnly(options, folder, Families(max_bytes), &families, &db)));
  return std::make_unique<RocksDb>(std::move(db), RocksDb::Family(families[0]),
                                   RocksDb::Family(families[1]));
}

absl::Status Database::Repair(const std::filesystem::path& folder, uint64_t max_bytes) {
  OPKILN_RETURN_IF_ERROR(
      FromRocksDb(rocksdb::RepairDB(folder, DatabaseOptions(max_bytes), Families(max_bytes))));
  std::error_code ignored;
  std::filesystem::remove_all(folder / "lost", ignored);  // RepairDB moves unusable files there.
  return absl::OkStatus();
}

}  // namespace opkiln
