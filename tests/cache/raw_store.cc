#include "tests/cache/raw_store.h"

#include <rocksdb/db.h>

#include <memory>
#include <vector>

#include "absl/log/check.h"

namespace opkiln {

void OverwriteArtifact(const std::filesystem::path& directory, std::string_view digest,
                       std::string_view bytes) {
  std::vector<rocksdb::ColumnFamilyHandle*> families;
  std::unique_ptr<rocksdb::DB> db;
  const rocksdb::Status opened = rocksdb::DB::Open(
      {}, directory / "rocksdb", {{"default", {}}, {"artifacts", {}}}, &families, &db);
  CHECK(opened.ok()) << opened.ToString();
  CHECK(db->Put({}, families[1], digest, bytes).ok());
  for (auto* family : families) CHECK(db->DestroyColumnFamilyHandle(family).ok());
}

}  // namespace opkiln
