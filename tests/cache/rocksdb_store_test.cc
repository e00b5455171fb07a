#include "cache/rocksdb_store.h"

#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <map>
#include <random>
#include <string>

#include "absl/strings/match.h"
#include "base/sha256.h"
#include "tests/cache/raw_store.h"
#include "tests/support/scratch_directory.h"

namespace opkiln {
namespace {

namespace fs = std::filesystem;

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

class RocksDbStoreTest : public testing::Test {
 protected:
  RocksDbStoreTest() { Reopen(); }

  void Reopen() {
    store_.reset();
    store_ = OpenRocksDbStore(directory_).value();
  }

  ScratchDirectory scratch_;
  fs::path directory_ = scratch_.path() / "not" / "yet there";
  std::unique_ptr<Store> store_;
};

TEST_F(RocksDbStoreTest, AgreesWithAMapAcrossRestarts) {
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

TEST_F(RocksDbStoreTest, StoresEqualArtifactsOnce) {
  for (const char* key : {"a", "b", "c"}) ASSERT_TRUE(store_->Put(key, BlobOf("same")).ok());
  EXPECT_EQ(store_->Usage().keys, 3);
  EXPECT_EQ(store_->Usage().blobs, 1);
  EXPECT_TRUE(absl::IsNotFound(store_->GetByDigest(Sha256Hex("other")).status()));
}

TEST_F(RocksDbStoreTest, DropsAnArtifactThatDoesNotMatchItsDigest) {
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

TEST_F(RocksDbStoreTest, AWriteRepairsADamagedArtifact) {
  const Blob blob = BlobOf("kernel");
  store_.reset();
  OverwriteArtifact(directory_, blob.digest, "kernal");
  Reopen();
  ASSERT_TRUE(store_->Put("a", blob).ok());
  EXPECT_EQ(store_->Get("a").value().bytes, "kernel");
}

TEST_F(RocksDbStoreTest, SurvivesAFlippedByteInItsTables) {
  std::mt19937 random(2);
  std::string bytes(3000, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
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

TEST_F(RocksDbStoreTest, RefusesAnUnknownFormatUntouched) {
  ASSERT_TRUE(store_->Put("a", BlobOf("kernel")).ok());
  store_.reset();
  std::ofstream(directory_ / "FORMAT") << "opkiln-store 2\n";
  const auto before = Snapshot(directory_);
  const absl::Status status = OpenRocksDbStore(directory_).status();
  EXPECT_TRUE(absl::IsFailedPrecondition(status));
  EXPECT_TRUE(absl::StrContains(status.message(), "opkiln-store 2")) << status;
  EXPECT_EQ(Snapshot(directory_), before);
}

TEST_F(RocksDbStoreTest, RefusesADatabaseWithoutAFormat) {
  store_.reset();
  fs::remove(directory_ / "FORMAT");
  EXPECT_TRUE(absl::IsFailedPrecondition(OpenRocksDbStore(directory_).status()));
}

}  // namespace
}  // namespace opkiln
