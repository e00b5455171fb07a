// What this process may use, under its affinity and its cgroups.

#ifndef OPKILN_SERVER_POOL_RESOURCES_H_
#define OPKILN_SERVER_POOL_RESOURCES_H_

#include <cstdint>
#include <filesystem>

namespace opkiln {

struct Resources {
  int cores = 1;
  uint64_t memory_bytes = 0;
};

// Reads cgroups of both versions, through /proc and /sys below `root`.
Resources UsableResources(const std::filesystem::path& root = "/");

}  // namespace opkiln

#endif  // OPKILN_SERVER_POOL_RESOURCES_H_
