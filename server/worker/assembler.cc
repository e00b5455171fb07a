#include "server/worker/assembler.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <regex>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/process.h"
#include "base/status_macros.h"

namespace opkiln {
namespace {

constexpr size_t kMaxOutputBytes = size_t{256} << 20;
constexpr size_t kMaxQuotedBytes = 500;

struct ProcessOutput {
  std::string output;
  std::string errors;
};

std::string PathOf(const FileDescriptor& file) {
  return absl::StrCat("/proc/self/fd/", file.get());
}

// The streams are files in memory, so nothing blocks and a killed worker leaves nothing behind.
absl::StatusOr<ProcessOutput> Run(const std::vector<std::string>& command, std::string_view input) {
  SpawnOptions options = {.closes_others = true, .searches_path = true};
  std::array<FileDescriptor, 3> streams;
  for (int number = 0; FileDescriptor& stream : streams) {
    stream = FileDescriptor(memfd_create("ptxas", MFD_CLOEXEC));
    if (!stream.valid()) return absl::ErrnoToStatus(errno, "memfd_create");
    options.descriptors.emplace_back(stream.get(), number++);
  }
  OPKILN_RETURN_IF_ERROR(WriteFile(PathOf(streams[STDIN_FILENO]), {input}));

  OPKILN_ASSIGN_OR_RETURN(const pid_t child, Spawn(command, options));
  int end = -1;
  TEMP_FAILURE_RETRY(waitpid(child, &end, 0));

  ProcessOutput printed;
  OPKILN_ASSIGN_OR_RETURN(printed.output, ReadFile(PathOf(streams[1]), kMaxOutputBytes));
  OPKILN_ASSIGN_OR_RETURN(printed.errors, ReadFile(PathOf(streams[2]), kMaxOutputBytes));
  if (end == 0) return printed;
  const std::string_view reason = absl::StripAsciiWhitespace(printed.errors);
  return absl::InternalError(
      absl::StrCat(command[0], " failed: ", absl::CHexEscape(reason.substr(0, kMaxQuotedBytes))));
}

}  // namespace

absl::StatusOr<std::string> AssemblerVersion(const std::string& ptxas) {
  if (ptxas.empty()) return "";
  OPKILN_ASSIGN_OR_RETURN(const ProcessOutput printed, Run({ptxas, "--version"}, ""));
  static const std::regex kRelease(R"(^ptxas: [\s\S]*, V(\d+\.\d+\.\d+))");
  const std::string banner = printed.output.substr(0, kMaxQuotedBytes);
  if (std::smatch found; std::regex_search(banner, found, kRelease)) return found[1].str();
  return absl::InvalidArgumentError(absl::StrCat(ptxas, " is not NVIDIA's ptxas"));
}

absl::StatusOr<Assembly> Assemble(const std::string& ptxas, std::string_view ptx,
                                  std::string_view architecture) {
  OPKILN_ASSIGN_OR_RETURN(
      ProcessOutput printed,
      Run({ptxas, absl::StrCat("-arch=", architecture), "-v", "-o", "/dev/stdout", "-"}, ptx));
  return Assembly{std::move(printed.output), std::move(printed.errors)};
}

}  // namespace opkiln
