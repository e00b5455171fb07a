#include "server/pool/resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/arithmetic.h"
#include "base/file.h"

namespace opkiln {
namespace {

namespace fs = std::filesystem;

// Nothing for a file that is absent, and for "max" and -1, which mean no limit.
std::optional<int64_t> Number(const fs::path& file, size_t position = 0) {
  const std::string text = ReadFile(file, 64).value_or("");
  const std::array<std::string_view, 2> words = absl::StrSplit(text, ' ');
  int64_t number = 0;
  if (!absl::SimpleAtoi(words[position], &number) || number <= 0) return std::nullopt;
  return number;
}

void ApplyLimits(const fs::path& group, Resources& resources) {
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (const std::optional<int64_t> bytes = Number(group / name))
      resources.memory_bytes = std::min<uint64_t>(resources.memory_bytes, *bytes);
  }
  for (const auto& [quota, period] :
       {std::pair(Number(group / "cpu.max"), Number(group / "cpu.max", 1)),
        std::pair(Number(group / "cpu.cfs_quota_us"), Number(group / "cpu.cfs_period_us"))}) {
    if (quota && period)
      resources.cores =
          static_cast<int>(std::min<int64_t>(resources.cores, CeilDiv(*quota, *period)));
  }
}

}  // namespace

Resources UsableResources(const fs::path& root) {
  Resources resources = {
      .cores = static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U)),
      .memory_bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))};
  if (cpu_set_t usable; sched_getaffinity(0, sizeof usable, &usable) == 0)
    resources.cores = CPU_COUNT(&usable);

  const std::string lines = ReadFile(root / "proc/self/cgroup", 1 << 16).value_or("");
  for (const std::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    // A number, the controllers (none in version 2) and the group. Its parents bind it too.
    const std::array<std::string_view, 3> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    fs::path group = root / "sys/fs/cgroup" / fields[1];
    ApplyLimits(group, resources);
    for (const fs::path& part : fs::path(fields[2]).relative_path())
      ApplyLimits(group /= part, resources);
  }
  return resources;
}

}  // namespace opkiln
