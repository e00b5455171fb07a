#include "cache/rocksdb_store.h"

#include <rocksdb/db.h>
#include <rocksdb/env.h>
#include <rocksdb/write_batch.h>
#include <unistd.h>

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/sha256.h"
#include "base/status_macros.h"

namespace opkiln {
namespace {

constexpr std::string_view kFormat = "opkiln-store 1";
constexpr std::string_view kFormatFile = "FORMAT";
constexpr std::string_view kDatabaseFolder = "rocksdb";

absl::Status FromRocksDb(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (status.IsNotFound()) return absl::NotFoundError("not in the cache");
  const std::string message = absl::StrCat("cache: ", status.ToString());
  return status.IsCorruption() ? absl::DataLossError(message) : absl::UnavailableError(message);
}

// The rename makes the file appear whole or not at all.
absl::Status WriteFormat(const std::filesystem::path& directory) {
  rocksdb::Env* env = rocksdb::Env::Default();
  const std::string draft = directory / absl::StrCat(kFormatFile, ".", getpid());
  OPKILN_RETURN_IF_ERROR(FromRocksDb(
      rocksdb::WriteStringToFile(env, absl::StrCat(kFormat, "\n"), draft, /*should_sync=*/true)));
  return FromRocksDb(env->RenameFile(draft, directory / kFormatFile));
}

// The version lies outside the database because merely opening one rewrites its files.
absl::Status CheckOrWriteFormat(const std::filesystem::path& directory) {
  rocksdb::Env* env = rocksdb::Env::Default();
  std::string format;
  if (!env->FileExists(directory / kFormatFile).IsNotFound()) {
    OPKILN_RETURN_IF_ERROR(
        FromRocksDb(rocksdb::ReadFileToString(env, directory / kFormatFile, &format)));
  } else if (env->FileExists(directory / kDatabaseFolder).IsNotFound()) {
    return WriteFormat(directory);
  }
  const std::string_view found = absl::StripAsciiWhitespace(format);
  if (found == kFormat) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("cache: the store in ", directory.string(), " has format '",
                   absl::CHexEscape(found.substr(0, 64)), "', but this program reads '", kFormat,
                   "'; use another directory or delete this one"));
}

class RocksDbStore final : public Store {
 public:
  using Family = std::unique_ptr<rocksdb::ColumnFamilyHandle>;

  RocksDbStore(std::unique_ptr<rocksdb::DB> db, Family keys, Family blobs)
      : db_(std::move(db)), keys_(std::move(keys)), blobs_(std::move(blobs)) {}

  absl::StatusOr<Blob> Get(std::string_view key) override {
    absl::StatusOr<std::string> digest = Read(keys_, key);
    absl::StatusOr<Blob> blob = digest.ok() ? GetByDigest(*digest) : digest.status();
    if (absl::IsDataLoss(blob.status())) Drop(keys_, key);
    return blob;
  }

  absl::StatusOr<Blob> GetByDigest(std::string_view digest) override {
    absl::StatusOr<std::string> bytes = Read(blobs_, digest);
    if (bytes.ok() && Sha256Hex(*bytes) != digest) {
      bytes = absl::DataLossError(
          absl::StrCat("cache: artifact ", absl::CHexEscape(digest), " does not match its digest"));
    }
    if (absl::IsDataLoss(bytes.status())) Drop(blobs_, digest);
    if (!bytes.ok()) return bytes.status();
    return Blob{.digest = std::string(digest), .bytes = *std::move(bytes)};
  }

  absl::Status Put(std::string_view key, const Blob& blob) override {
    rocksdb::WriteBatch batch;
    if (const auto stored = Read(blobs_, blob.digest); !stored.ok() || *stored != blob.bytes) {
      OPKILN_RETURN_IF_ERROR(FromRocksDb(batch.Put(blobs_.get(), blob.digest, blob.bytes)));
    }
    OPKILN_RETURN_IF_ERROR(FromRocksDb(batch.Put(keys_.get(), key, blob.digest)));
    // No fsync: the log reaches the operating system, and what a power cut loses is compiled again.
    return FromRocksDb(db_->Write(rocksdb::WriteOptions(), &batch));
  }

  StoreUsage Usage() override {
    using Properties = rocksdb::DB::Properties;
    StoreUsage usage{.keys = Property(keys_, Properties::kEstimateNumKeys),
                     .blobs = Property(blobs_, Properties::kEstimateNumKeys)};
    for (const Family* family : {&keys_, &blobs_}) {
      usage.bytes += Property(*family, Properties::kLiveSstFilesSize) +
                     Property(*family, Properties::kCurSizeAllMemTables);
    }
    return usage;
  }

 private:
  absl::StatusOr<std::string> Read(const Family& family, std::string_view name) {
    std::string value;
    OPKILN_RETURN_IF_ERROR(
        FromRocksDb(db_->Get(rocksdb::ReadOptions(), family.get(), name, &value)));
    return value;
  }

  // If this fails, the next read finds the damage again.
  void Drop(const Family& family, std::string_view name) {
    db_->Delete(rocksdb::WriteOptions(), family.get(), name).PermitUncheckedError();
  }

  uint64_t Property(const Family& family, const std::string& name) {
    uint64_t value = 0;
    return db_->GetIntProperty(family.get(), name, &value) ? value : 0;
  }

  // The families close before their database.
  const std::unique_ptr<rocksdb::DB> db_;
  const Family keys_;
  const Family blobs_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> OpenRocksDbStore(const std::filesystem::path& directory) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error) {
    return absl::ErrnoToStatus(error.value(), "cache: cannot create " + directory.string());
  }
  OPKILN_RETURN_IF_ERROR(CheckOrWriteFormat(directory));

  rocksdb::DBOptions options;
  options.create_if_missing = true;
  options.create_missing_column_families = true;
  options.allow_fallocate = false;  // Or the log of an empty store takes 70 MB.
  options.max_open_files = 256;     // Leaves most of a limit of 1,024 to the clients.
  options.keep_log_file_num = 2;

  // Bloom filters, so that a miss reads no table.
  rocksdb::ColumnFamilyOptions point_lookups;
  point_lookups.OptimizeForPointLookup(/*block_cache_size_mb=*/64);

  std::vector<rocksdb::ColumnFamilyHandle*> families;
  std::unique_ptr<rocksdb::DB> db;
  const rocksdb::Status opened = rocksdb::DB::Open(
      options, directory / kDatabaseFolder,
      {{rocksdb::kDefaultColumnFamilyName, point_lookups}, {"artifacts", point_lookups}}, &families,
      &db);
  if (!opened.ok()) {
    return absl::UnavailableError(absl::StrCat(
        "cache: cannot open the store in ", directory.string(),
        opened.IsIOError() ? " (does another server use it?): " : ": ", opened.ToString()));
  }
  return std::make_unique<RocksDbStore>(std::move(db), RocksDbStore::Family(families[0]),
                                        RocksDbStore::Family(families[1]));
}

}  // namespace opkiln
