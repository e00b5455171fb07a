#ifndef OPKILN_TESTS_SUPPORT_SCRATCH_DIRECTORY_H_
#define OPKILN_TESTS_SUPPORT_SCRATCH_DIRECTORY_H_

#include <filesystem>

namespace opkiln {

// An empty private directory that the destructor deletes. Its path is short enough for a Unix
// socket, which Bazel's TEST_TMPDIR is not.
class ScratchDirectory {
 public:
  ScratchDirectory();
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace opkiln

#endif  // OPKILN_TESTS_SUPPORT_SCRATCH_DIRECTORY_H_
