#include "compiler/llvm/link.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "lld/Common/Driver.h"
#include "llvm/Support/raw_ostream.h"

LLD_HAS_DRIVER(elf)

namespace opkiln {

absl::StatusOr<std::string> LinkSharedObject(std::string_view object) {
  // lld reads its inputs by path.
  const int file = memfd_create("opkiln-object", MFD_CLOEXEC);
  if (file < 0) return absl::ErrnoToStatus(errno, "cannot hand the object to the linker");
  const absl::Cleanup close_file = [file] { close(file); };
  if (write(file, object.data(), object.size()) != std::ssize(object)) {
    return absl::ErrnoToStatus(errno, "cannot hand the object to the linker");
  }
  const std::string path = absl::StrCat("/proc/self/fd/", file);
  const auto arguments = std::to_array<const char*>(
      {"ld.lld", "-shared", "--no-undefined", "--strip-all", "--threads=1", "--no-rosegment",
       "--hash-style=gnu", "-z", "norelro", "-o", "-", path.c_str()});

  std::string linked;
  std::string messages;
  llvm::raw_string_ostream out(linked);
  llvm::raw_string_ostream errors(messages);
  const lld::Result result = lld::lldMain(arguments, out, errors, {{lld::Gnu, &lld::elf::link}});
  CHECK(result.canRunAgain) << "lld crashed: " << messages;
  if (result.retCode != 0) return absl::InternalError(absl::StrCat("cannot link: ", messages));
  return linked;
}

}  // namespace opkiln
