#include "client/runtime/perf_map.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace opkiln::runtime {

void AddToPerfMap(const CodeImage& code, std::string_view name) {
  const char* const setting = std::getenv("OPKILN_PERF_MAP");
  if (setting == nullptr || std::string_view(setting) != "1" || code.memory().empty()) return;
  const std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  // Python and other compilers append to the same file. Another user may have made it first.
  const int file =
      open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
  if (file < 0) return;
  if (struct stat info{}; fstat(file, &info) == 0 && info.st_uid == geteuid()) {
    dprintf(file, "%zx %zx %s\n", reinterpret_cast<uintptr_t>(code.memory().data()),
            code.memory().size(), std::string(name).c_str());
  }
  close(file);
}

}  // namespace opkiln::runtime
