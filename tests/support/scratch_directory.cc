#include "tests/support/scratch_directory.h"

#include <cstdlib>
#include <string>

#include "absl/log/check.h"

namespace opkiln {

ScratchDirectory::ScratchDirectory() {
  std::string name = "/tmp/opkiln-test-XXXXXX";
  PCHECK(mkdtemp(name.data()) != nullptr);
  path_ = name;
}

ScratchDirectory::~ScratchDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace opkiln
