// The store on disk. docs/cache.md gives its format.

#ifndef OPKILN_CACHE_ROCKSDB_STORE_H_
#define OPKILN_CACHE_ROCKSDB_STORE_H_

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "cache/store.h"

namespace opkiln {

// Opens the store in `directory`, creating both if need be. A store of an unknown format gives
// FAILED_PRECONDITION and is left untouched. One process at a time can have a store open.
absl::StatusOr<std::unique_ptr<Store>> OpenRocksDbStore(const std::filesystem::path& directory);

}  // namespace opkiln

#endif  // OPKILN_CACHE_ROCKSDB_STORE_H_
