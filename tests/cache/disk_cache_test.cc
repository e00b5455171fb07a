#include "cache/disk_cache.h"

#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <map>
#include <random>
#include <string>
#include <thread>

#include "absl/strings/match.h"
#include "base/sha256.h"
#include "cache/memory_tier.h"
#include "tests/cache/raw_store.h"
#include "tests/support/eventually.h"
#include "tests/support/fake_clock.h"
#include "tests/support/scratch_directory.h"

namespace opkiln {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMaxBytes = 4 << 20;

// It does not compress.
std::string Noise(int seed, size_t size = 4000) {
  std::string bytes(size, '\0');
  char* const data = bytes.data();
  uint64_t state = seed;  // <random> would take seconds in all, since tests are not optimised.
  for (size_t i = 0; i < size; ++i) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    data[i] = static_cast<char>(state >> 56);
  }
  return bytes;
}

Blob BlobOf(const std::string& bytes) { return {.digest = Sha256Hex(bytes), .bytes = bytes}; }

std::map<fs::path, std::string> Snapshot(const fs::path& directory) {
  std::map<fs::path, std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(directory)) {
    if (!entry.is_regular_file()) continue;
    std::ifstream file(entry.path());
    files[entry.path()] = {std::istreambuf_iterator<char>(file), {}};
  }
  return files;
}

class DiskCacheTest : public testing::Test {
 protected:
  DiskCacheTest() { Reopen(); }

  void Reopen() {
    store_.reset();
    store_ = DiskCache::Open(directory_, kMaxBytes, clock_).value();
    store_->SetPinned({"pinned"});
  }

  // Lets rounds of maintenance run until it has happened.
  bool AfterMaintenance(absl::FunctionRef<bool()> happened) {
    return Eventually([&] {
      if (happened()) return true;
      clock_.Advance(absl::Seconds(1));
      return false;
    });
  }

  FakeClock clock_;
  ScratchDirectory scratch_;
  fs::path directory_ = scratch_.path() / "not" / "yet there";
  std::unique_ptr<DiskCache> store_;
};

TEST_F(DiskCacheTest, AgreesWithAMapAcrossRestarts) {
  std::mt19937 random(1);
  std::map<std::string, std::string> model;
  for (int step = 1; step <= 1500; ++step) {
    const std::string key = "key" + std::to_string(random() % 200);
    if (random() % 3 == 0) {
      const size_t size = random() % 20 * 500;
      model[key] = std::string(size, static_cast<char>(random() % 3));
      ASSERT_TRUE(store_->Put(key, BlobOf(model[key])).ok());
    } else if (model.contains(key)) {
      const Blob blob = store_->Get(key).value();
      ASSERT_EQ(blob.bytes, model[key]);
      ASSERT_EQ(store_->GetByDigest(blob.digest).value().bytes, model[key]);
    } else {
      ASSERT_TRUE(absl::IsNotFound(store_->Get(key).status()));
    }
    if (step % 500 == 0) Reopen();
  }
}

TEST_F(DiskCacheTest, StoresEqualArtifactsOnce) {
  for (const char* key : {"a", "b", "c"}) ASSERT_TRUE(store_->Put(key, BlobOf("same")).ok());
  EXPECT_EQ(store_->Usage().keys, 3);
  EXPECT_EQ(store_->Usage().blobs, 1);
  EXPECT_TRUE(absl::IsNotFound(store_->GetByDigest(Sha256Hex("other")).status()));
}

TEST_F(DiskCacheTest, DropsAnArtifactThatDoesNotMatchItsDigest) {
  const Blob blob = BlobOf("kernel");
  ASSERT_TRUE(store_->Put("a", blob).ok());
  ASSERT_TRUE(store_->Put("b", blob).ok());
  store_.reset();
  OverwriteArtifact(directory_, blob.digest, "kernal");
  Reopen();

  EXPECT_TRUE(absl::IsDataLoss(store_->Get("a").status()));
  EXPECT_TRUE(absl::IsNotFound(store_->Get("a").status()));
  EXPECT_TRUE(absl::IsNotFound(store_->Get("b").status()));
  ASSERT_TRUE(store_->Put("a", blob).ok());
  EXPECT_EQ(store_->Get("b").value().bytes, "kernel");
}

TEST_F(DiskCacheTest, AWriteRepairsADamagedArtifact) {
  const Blob blob = BlobOf("kernel");
  store_.reset();
  OverwriteArtifact(directory_, blob.digest, "kernal");
  Reopen();
  ASSERT_TRUE(store_->Put("a", blob).ok());
  EXPECT_EQ(store_->Get("a").value().bytes, "kernel");
}

TEST_F(DiskCacheTest, SurvivesAFlippedByteInItsTables) {
  const std::string bytes = Noise(2, 3000);
  ASSERT_TRUE(store_->Put("a", BlobOf(bytes)).ok());
  Reopen();  // Turns the log into tables.
  store_.reset();
  for (auto [path, contents] : Snapshot(directory_)) {
    const size_t at = contents.find(bytes.substr(1000, 16));
    if (path.extension() != ".sst" || at == std::string::npos) continue;
    contents[at] ^= 1;
    std::ofstream(path) << contents;
  }
  Reopen();

  EXPECT_TRUE(absl::IsDataLoss(store_->Get("a").status()));
  ASSERT_TRUE(store_->Put("a", BlobOf(bytes)).ok());
  EXPECT_EQ(store_->Get("a").value().bytes, bytes);
}

TEST_F(DiskCacheTest, StaysWithinItsBoundAndKeepsWhatIsPinnedOrInUse) {
  MemoryTier memory(*store_, 1 << 20);
  const int count = 10 * kMaxBytes / 4000;
  for (const char* key : {"pinned", "used", "used in memory", "forgotten"})
    ASSERT_TRUE(memory.Put(key, BlobOf(key)).ok());
  uint64_t peak = 0;
  std::jthread watcher([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) peak = std::max(peak, store_->Usage().bytes);
  });
  for (int i = 0; i < count; ++i) {
    ASSERT_EQ(store_->Put(std::to_string(i), BlobOf(Noise(i))), absl::OkStatus());
    ASSERT_TRUE(store_->Get("used").ok() && memory.Get("used in memory").ok());
    // No eviction takes the newest half of the bound. A read by digest does not count as a use.
    ASSERT_TRUE(store_->GetByDigest(Sha256Hex(Noise(std::max(0, i - count / 20)))).ok()) << i;
  }
  watcher = {};
  EXPECT_LE(peak, kMaxBytes * 5 / 4);
  EXPECT_GT(store_->Usage().evictions, 0);
  Reopen();
  for (const char* key : {"pinned", "used in memory"}) EXPECT_TRUE(store_->Get(key).ok()) << key;
  EXPECT_TRUE(absl::IsNotFound(store_->Get("forgotten").status()));
  for (int i = count - count / 20; i < count; ++i) ASSERT_TRUE(store_->Get(std::to_string(i)).ok());
}

TEST_F(DiskCacheTest, SaysWhenOtherFilesFillItAndEvictsAgainOnceTheyGo) {
  std::ofstream(directory_ / "core") << std::string(kMaxBytes, '.');
  EXPECT_TRUE(AfterMaintenance([&] { return !store_->Put("a", BlobOf("kernel")).ok(); }));
  EXPECT_TRUE(absl::IsResourceExhausted(store_->Usage().problem));

  fs::remove(directory_ / "core");
  ASSERT_TRUE(AfterMaintenance([&] { return store_->Usage().problem.ok(); }));
  for (int i = 0; i < 1200; ++i)
    ASSERT_EQ(store_->Put(std::to_string(i), BlobOf(Noise(i))), absl::OkStatus());
}

TEST_F(DiskCacheTest, AUseCountsAfterARestart) {
  for (int i = 0; i < 600; ++i) ASSERT_TRUE(store_->Put(std::to_string(i), BlobOf(Noise(i))).ok());
  ASSERT_TRUE(store_->Get("0").ok());
  Reopen();
  for (int i = 600; store_->Usage().evictions == 0; ++i)
    ASSERT_TRUE(store_->Put(std::to_string(i), BlobOf(Noise(i))).ok());
  EXPECT_TRUE(store_->Get("0").ok());
  EXPECT_TRUE(absl::IsNotFound(store_->Get("1").status()));
}

TEST_F(DiskCacheTest, APurgeSparesPinnedKeysAndTheArtifactsThatTheyShare) {
  for (const char* key : {"pinned", "twin"}) ASSERT_TRUE(store_->Put(key, BlobOf("same")).ok());
  ASSERT_TRUE(store_->Put("large", BlobOf(Noise(0, 400'000))).ok());
  EXPECT_EQ(store_->Purge().value(), 2);
  EXPECT_EQ(store_->Get("pinned").value().bytes, "same");
  EXPECT_TRUE(absl::IsNotFound(store_->Get("twin").status()));
  EXPECT_TRUE(Eventually([&] { return store_->Usage().bytes < 200'000; }));
}

TEST_F(DiskCacheTest, ADamagedTableDoesNotStopEviction) {
  for (int i = 0; i < 500; ++i) ASSERT_TRUE(store_->Put(std::to_string(i), BlobOf(Noise(i))).ok());
  store_.reset();
  for (auto [path, contents] : Snapshot(directory_)) {
    const size_t at = contents.find(Noise(7).substr(1000, 16));
    if (at == std::string::npos) continue;
    contents[at] ^= 1;
    std::ofstream(path) << contents;
  }
  Reopen();
  for (int i = 500; i < 3000; ++i)
    ASSERT_TRUE(
        AfterMaintenance([&] { return store_->Put(std::to_string(i), BlobOf(Noise(i))).ok(); }));
  EXPECT_GT(store_->Usage().corruptions, 0);
  EXPECT_LE(store_->Usage().bytes, kMaxBytes * 5 / 4);
}

TEST_F(DiskCacheTest, AStoreThatDoesNotOpenIsLeftAloneUntilItIsVerified) {
  ASSERT_TRUE(store_->Put("a", BlobOf("kernel")).ok());
  Reopen();  // A repair starts from the tables.
  store_.reset();
  std::ofstream(directory_ / "rocksdb/CURRENT") << "nonsense";
  const auto before = Snapshot(directory_ / "rocksdb");
  Reopen();
  MemoryTier memory(*store_, 1 << 20);
  EXPECT_TRUE(absl::IsUnavailable(memory.Put("b", BlobOf("new"))));
  EXPECT_EQ(memory.Get("b").value().bytes, "new");
  EXPECT_EQ(Snapshot(directory_ / "rocksdb"), before);

  EXPECT_TRUE(store_->Verify().value().repaired);
  EXPECT_EQ(store_->Get("a").value().bytes, "kernel");
  memory.WriteBack({});
  EXPECT_EQ(store_->Get("b").value().bytes, "new");
}

TEST_F(DiskCacheTest, WhatOnlyMemoryHasIsWrittenBackOnceItIsUsed) {
  MemoryTier memory(*store_, 1 << 20);
  for (const char* key : {"used", "unused"}) ASSERT_TRUE(memory.Put(key, BlobOf(key)).ok());
  for (int i = 0; store_->Usage().evictions == 0; ++i)
    ASSERT_TRUE(store_->Put(std::to_string(i), BlobOf(Noise(i))).ok());
  ASSERT_TRUE(absl::IsNotFound(store_->Get("used").status()));

  ASSERT_TRUE(memory.Get("used").ok());
  EXPECT_TRUE(Eventually([&] {
    memory.WriteBack(store_->TakeMissingKeys());
    return store_->Get("used").ok();
  }));
  EXPECT_TRUE(absl::IsNotFound(store_->Get("unused").status()));
}

TEST_F(DiskCacheTest, MakesItsFilesAgainIfTheyAreRemoved) {
  ASSERT_TRUE(store_->Put("a", BlobOf("kernel")).ok());
  for (const fs::path& removed : {directory_, directory_ / "rocksdb", directory_ / "FORMAT"}) {
    fs::rename(removed, scratch_.path() / "removed");
    fs::remove_all(scratch_.path() / "removed");
    ASSERT_TRUE(AfterMaintenance([&] { return exists(removed); })) << removed;
    Reopen();
    EXPECT_EQ(store_->Get("a").value().bytes, "kernel") << removed;
  }
}

TEST_F(DiskCacheTest, RefusesAnUnknownFormatUntouched) {
  ASSERT_TRUE(store_->Put("a", BlobOf("kernel")).ok());
  store_.reset();
  std::ofstream(directory_ / "FORMAT") << "opkiln-store 2\n";
  const auto before = Snapshot(directory_);
  const absl::Status status = DiskCache::Open(directory_, kMaxBytes, clock_).status();
  EXPECT_TRUE(absl::IsFailedPrecondition(status));
  EXPECT_TRUE(absl::StrContains(status.message(), "opkiln-store 2")) << status;
  EXPECT_EQ(Snapshot(directory_), before);
}

TEST_F(DiskCacheTest, RefusesADatabaseWithoutAFormat) {
  store_.reset();
  fs::remove(directory_ / "FORMAT");
  EXPECT_TRUE(absl::IsFailedPrecondition(DiskCache::Open(directory_, kMaxBytes, clock_).status()));
}

}  // namespace
}  // namespace opkiln
