// Reaches under a closed store, by the layout in docs/cache.md.

#ifndef OPKILN_TESTS_CACHE_RAW_STORE_H_
#define OPKILN_TESTS_CACHE_RAW_STORE_H_

#include <filesystem>
#include <string_view>

namespace opkiln {

// Replaces an artifact through RocksDB, so that only the digest can tell.
void OverwriteArtifact(const std::filesystem::path& directory, std::string_view digest,
                       std::string_view bytes);

}  // namespace opkiln

#endif  // OPKILN_TESTS_CACHE_RAW_STORE_H_
