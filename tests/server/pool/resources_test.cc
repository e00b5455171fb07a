#include "server/pool/resources.h"

#include <gtest/gtest.h>

#include <fstream>
#include <map>
#include <string>

#include "tests/support/scratch_directory.h"

namespace opkiln {
namespace {

Resources Under(const std::map<std::string, std::string>& files) {
  const ScratchDirectory root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    std::ofstream(root.path() / name) << text << '\n';
  }
  return UsableResources(root.path());
}

TEST(ResourcesTest, TheTightestGroupOnThePathCounts) {
  const Resources usable = Under({{"proc/self/cgroup", "0::/pod/box"},
                                  {"sys/fs/cgroup/pod/memory.max", "3000"},
                                  {"sys/fs/cgroup/pod/cpu.max", "max 100000"},
                                  {"sys/fs/cgroup/pod/box/memory.max", "max"},
                                  {"sys/fs/cgroup/pod/box/cpu.max", "50000 100000"}});
  EXPECT_EQ(usable.cores, 1);
  EXPECT_EQ(usable.memory_bytes, 3000);
}

TEST(ResourcesTest, ReadsVersionOneInAContainer) {
  const Resources usable =
      Under({{"proc/self/cgroup", "4:memory:/docker/x\n2:cpu,cpuacct:/docker/x"},
             {"sys/fs/cgroup/memory/memory.limit_in_bytes", "4096"},
             {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1"},
             {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"}});
  EXPECT_EQ(usable.cores, Under({}).cores);
  EXPECT_EQ(usable.memory_bytes, 4096);
}

}  // namespace
}  // namespace opkiln
