#include "server/settings.h"

#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace opkiln {
namespace {

// Each worker holds its own LLVM in memory.
constexpr int kMaxDefaultWorkers = 16;

absl::StatusOr<Address> ResolveAddress(std::string_view text, bool insecure) {
  OPKILN_ASSIGN_OR_RETURN(Address address, ParseAddress(text));
  if (address.IsLocal() || insecure) return address;
  return absl::InvalidArgumentError(
      absl::StrCat(text,
                   " is not a loopback address, and the server has neither TLS nor credentials; "
                   "pass --insecure if you trust the whole network"));
}

absl::StatusOr<Endpoints> ResolveEndpoints(const ServerFlags& flags) {
  Endpoints endpoints;
  OPKILN_ASSIGN_OR_RETURN(endpoints.listen, ResolveAddress(flags.listen, flags.insecure));
  if (flags.metrics.empty()) return endpoints;
  OPKILN_ASSIGN_OR_RETURN(endpoints.metrics, ResolveAddress(flags.metrics, flags.insecure));
  if (endpoints.metrics->is_unix()) return absl::InvalidArgumentError("--metrics takes HOST:PORT");
  return endpoints;
}

// Anyone can create a folder of this name, and whoever writes the cache chooses what clients run.
absl::StatusOr<std::filesystem::path> DefaultCacheDirectory() {
  std::filesystem::path path = absl::StrCat("/var/tmp/opkiln-server-", geteuid());
  struct stat info{};
  if ((mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) || lstat(path.c_str(), &info) != 0) {
    return absl::ErrnoToStatus(errno,
                               absl::StrCat("cannot create ", path.string(), " (see --cache-dir)"));
  }
  if (!S_ISDIR(info.st_mode) || info.st_uid != geteuid() ||
      (info.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return absl::PermissionDeniedError(absl::StrCat(
        path.string(), " is not a directory that only you can write; pass --cache-dir"));
  }
  return path;
}

absl::StatusOr<std::filesystem::path> DefaultWorkerProgram() {
  std::error_code error;
  const auto folder = std::filesystem::read_symlink("/proc/self/exe", error).parent_path();
  // Installed, and in Bazel's output tree.
  for (const char* name : {"opkiln-worker", "worker/opkiln-worker"}) {
    if (std::filesystem::exists(folder / name, error)) return folder / name;
  }
  return absl::NotFoundError(
      absl::StrCat("there is no opkiln-worker in ", folder.string(), "; pass --worker-program"));
}

int DefaultWorkers() {
  cpu_set_t usable;
  if (sched_getaffinity(0, sizeof usable, &usable) != 0) return kMaxDefaultWorkers;
  return std::min(CPU_COUNT(&usable), kMaxDefaultWorkers);
}

absl::StatusOr<absl::Duration> ResolveSeconds(std::string_view flag, double seconds) {
  if (seconds > 0) return absl::Seconds(seconds);
  return absl::InvalidArgumentError(absl::StrCat(flag, " must be above 0, not ", seconds));
}

}  // namespace

absl::StatusOr<ServerOptions> ResolveFlags(const ServerFlags& flags) {
  ServerOptions options{.cache_directory = flags.cache_dir,
                        .worker_program = flags.worker_program,
                        .workers = flags.workers.value_or(DefaultWorkers())};
  OPKILN_ASSIGN_OR_RETURN(options.endpoints, ResolveEndpoints(flags));
  OPKILN_ASSIGN_OR_RETURN(options.compile_timeout,
                          ResolveSeconds("--compile-timeout", flags.compile_timeout_seconds));
  if (flags.idle_timeout_seconds) {
    OPKILN_ASSIGN_OR_RETURN(options.idle_timeout,
                            ResolveSeconds("--idle-timeout", *flags.idle_timeout_seconds));
  }
  if (options.worker_program.empty()) {
    OPKILN_ASSIGN_OR_RETURN(options.worker_program, DefaultWorkerProgram());
  }
  if (options.cache_directory.empty()) {
    OPKILN_ASSIGN_OR_RETURN(options.cache_directory, DefaultCacheDirectory());
  }
  return options;
}

}  // namespace opkiln
