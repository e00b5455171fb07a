#include "base/file_descriptor.h"

#include <algorithm>
#include <filesystem>
#include <string>
#include <system_error>

namespace opkiln {

int HighestDescriptor() {
  int highest = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end; entry != end;
       entry.increment(error)) {
    highest = std::max(highest, std::stoi(entry->path().filename()));
  }
  return highest;
}

void CloseDescriptorsAbove(int last_kept) {
  for (int file = HighestDescriptor(); file > last_kept; --file) close(file);
}

}  // namespace opkiln
