#include "server/settings.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "cache/disk_cache.h"
#include "server/pool/resources.h"
#include "server/worker/assembler.h"
#include "server/worker/fingerprint.h"

namespace opkiln {
namespace {

// Each worker holds its own LLVM in memory.
constexpr int kMaxDefaultWorkers = 16;
constexpr uint64_t kMinDefaultWorkerBytes = uint64_t{512} << 20;
constexpr uint64_t kMaxDefaultWorkerBytes = uint64_t{4} << 30;
constexpr uint64_t kMaxMemoryTierBytes = uint64_t{256} << 20;

absl::StatusOr<Endpoints> ResolveEndpoints(const ServerFlags& flags) {
  Endpoints endpoints;
  OPKILN_ASSIGN_OR_RETURN(endpoints.listen, ParseAddress(flags.listen));
  const bool needs_credentials = !flags.token_file.empty() || !flags.tls.client_ca.empty();
  const bool is_secured = !flags.tls.certificate.empty() && needs_credentials;
  if (!endpoints.listen.IsLocal() && !is_secured && !flags.insecure) {
    return absl::InvalidArgumentError(absl::StrCat(
        flags.listen,
        " is not a loopback address, so it needs --tls-cert and either --token-file or "
        "--tls-client-ca; pass --insecure if you trust the whole network"));
  }
  if (flags.metrics.empty()) return endpoints;
  OPKILN_ASSIGN_OR_RETURN(endpoints.metrics, ParseAddress(flags.metrics));
  if (endpoints.metrics->is_unix()) return absl::InvalidArgumentError("--metrics takes HOST:PORT");
  if (!endpoints.metrics->IsLocal() && !flags.insecure && !flags.public_metrics) {
    return absl::InvalidArgumentError(
        absl::StrCat(flags.metrics,
                     " is not a loopback address, and metrics have neither TLS nor credentials; "
                     "pass --insecure-metrics if anyone may read them"));
  }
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

absl::StatusOr<absl::Duration> ResolveSeconds(std::string_view flag, double seconds) {
  if (seconds > 0) return absl::Seconds(seconds);
  return absl::InvalidArgumentError(absl::StrCat(flag, " must be above 0, not ", seconds));
}

// By default the workers may take half of the memory.
absl::StatusOr<WorkerPoolOptions> ResolveWorkers(const ServerFlags& flags,
                                                 const Resources& usable) {
  const uint64_t budget = usable.memory_bytes / 2;
  const auto affordable =
      std::clamp<uint64_t>(budget / kMinDefaultWorkerBytes, 1, kMaxDefaultWorkers);
  WorkerPoolOptions workers = {
      .program = flags.worker_program,
      .fingerprint = std::string(CompilerFingerprint()),
      .size = flags.workers.value_or(std::min(usable.cores, static_cast<int>(affordable))),
      .queue_size = flags.queue_size,
      .ptxas = flags.ptxas};
  workers.worker_bytes = flags.worker_memory.value_or(std::clamp(
      budget / std::max(workers.size, 1), kMinDefaultWorkerBytes, kMaxDefaultWorkerBytes));
  OPKILN_ASSIGN_OR_RETURN(workers.job_timeout,
                          ResolveSeconds("--compile-timeout", flags.compile_timeout_seconds));
  if (workers.program.empty()) {
    OPKILN_ASSIGN_OR_RETURN(workers.program, DefaultWorkerProgram());
  }
  return workers;
}

}  // namespace

absl::StatusOr<ServerOptions> ResolveFlags(const ServerFlags& flags) {
  if (flags.cache_size < DiskCache::kMinBytes)
    return absl::InvalidArgumentError("--cache-size must be at least 1MiB");
  const Resources usable = UsableResources();
  ServerOptions options{.tls = flags.tls,
                        .token_file = flags.token_file,
                        .admin_names = flags.admin_names,
                        .cache_directory = flags.cache_dir,
                        .cache_bytes = flags.cache_size,
                        .memory_tier_bytes = std::min(
                            {kMaxMemoryTierBytes, usable.memory_bytes / 16, flags.cache_size / 2})};
  OPKILN_ASSIGN_OR_RETURN(options.endpoints, ResolveEndpoints(flags));
  OPKILN_ASSIGN_OR_RETURN(options.workers, ResolveWorkers(flags, usable));
  options.threads = std::min(usable.cores, kMaxDefaultWorkers);
  OPKILN_ASSIGN_OR_RETURN(options.assembler, AssemblerVersion(flags.ptxas));
  if (!flags.queue.empty()) {
    OPKILN_ASSIGN_OR_RETURN(options.queue, cluster::ResolveQueue(flags.queue, options.assembler));
  } else if (options.workers.size == 0) {
    return absl::InvalidArgumentError("--workers 0 needs --queue");
  }
  if (flags.idle_timeout_seconds) {
    OPKILN_ASSIGN_OR_RETURN(options.idle_timeout,
                            ResolveSeconds("--idle-timeout", *flags.idle_timeout_seconds));
  }
  options.workers.has_substitute = options.queue.has_value() || options.is_per_user();
  if (options.cache_directory.empty()) {
    OPKILN_ASSIGN_OR_RETURN(options.cache_directory, DefaultCacheDirectory());
  }
  return options;
}

}  // namespace opkiln
