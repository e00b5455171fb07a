#include "compiler/llvm/link.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <future>

#include "absl/cleanup/cleanup.h"
#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "lld/Common/Driver.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

LLD_HAS_DRIVER(elf)

namespace opkiln {
namespace {

// lld takes paths only. By default it keeps segments apart by the largest page of the architecture,
// 64 KiB on AArch64, and does so in their addresses without padding the file.
absl::Status RunLinker(int input, int output) {
  const std::string from = absl::StrCat("/proc/self/fd/", input);
  const std::string to = absl::StrCat("/proc/self/fd/", output);
  const auto arguments = std::to_array<const char*>(
      {"ld.lld", "-shared", "--no-undefined", "--strip-all", "--threads=1", "--no-rosegment",
       "--hash-style=gnu", "-z", "norelro", "-o", to.c_str(), from.c_str()});
  std::string messages;
  llvm::raw_string_ostream log(messages);
  const lld::Result result = lld::lldMain(arguments, log, log, {{lld::Gnu, &lld::elf::link}});
  CHECK(result.canRunAgain) << "lld crashed: " << messages;
  if (result.retCode != 0) return absl::InternalError(absl::StrCat("cannot link: ", messages));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> LinkSharedObject(std::string_view object) {
  const int input = memfd_create("opkiln-object", MFD_CLOEXEC);
  const absl::Cleanup close_input = [input] { close(input); };
  // A pipe, because lld would make a temporary file beside a regular one, and a worker may have no
  // writable folder.
  std::array<int, 2> output{};
  if (input < 0 || write(input, object.data(), object.size()) != std::ssize(object) ||
      pipe2(output.data(), O_CLOEXEC) != 0) {
    return absl::ErrnoToStatus(errno, "cannot hand the object to the linker");
  }
  const absl::Cleanup close_output = [&] { close(output[0]); };

  llvm::SmallString<0> linked;
  std::future<std::error_code> reading = std::async(std::launch::async, [&] {
    return llvm::errorToErrorCode(llvm::sys::fs::readNativeFileToEOF(output[0], linked));
  });
  absl::Status status = RunLinker(input, output[1]);
  close(output[1]);
  if (const std::error_code error = reading.get()) {
    return absl::ErrnoToStatus(error.value(), "cannot read the linker's output");
  }
  if (!status.ok()) return status;
  return std::string(linked);
}

}  // namespace opkiln
