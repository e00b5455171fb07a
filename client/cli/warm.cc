#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "client/cli/commands.h"
#include "client/cli/report.h"

namespace opkiln::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 5> kGraphExtensions = {".okg", ".json", ".info", ".pb",
                                                              ".binpb"};

// `path` itself, or the graph files anywhere below it, in order.
absl::StatusOr<std::vector<std::string>> GraphFiles(const std::string& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return std::vector{path};
  std::vector<std::string> files;
  for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string extension = absl::AsciiStrToLower(entry->path().extension().native());
    std::error_code unreadable;  // Reported when the file is opened.
    if (entry->path().filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (std::ranges::count(kGraphExtensions, extension) > 0 &&
               !entry->is_directory(unreadable)) {
      files.push_back(entry->path());
    }
  }
  if (error) return absl::ErrnoToStatus(error.value(), "cannot list all of " + path);
  if (files.empty()) {
    return absl::NotFoundError(absl::StrFormat("%s holds no graph files (%s)", path,
                                               absl::StrJoin(kGraphExtensions, ", ")));
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

absl::Status WarmCommand(const client::Client& client, const Flags& flags) {
  uint64_t compiled = 0;
  uint64_t cached = 0;
  uint64_t failed = 0;
  const auto fail = [&](std::string_view message) {
    ++failed;
    absl::FPrintF(stderr, "%s\n", message);
  };

  std::vector<std::string> names;
  std::vector<client::GraphSource> sources;
  for (const std::string& path : flags.paths) {
    const auto files = GraphFiles(path);
    if (!files.ok()) fail(files.status().message());
    for (const std::string& file : files.value_or(std::vector<std::string>())) {
      if (auto source = client::GraphSource::FromFile(file); source.ok()) {
        names.push_back(file);
        sources.push_back(*std::move(source));
      } else {
        fail(source.status().message());
      }
    }
  }

  OPKILN_RETURN_IF_ERROR(client.CompileBatch(
      sources, {.target = flags.target, .omit_artifact = true, .tile = flags.tile},
      [&](size_t index, const absl::StatusOr<client::CompiledKernel>& kernel) {
        if (kernel.ok()) {
          ++(kernel->cache_hit || kernel->merged ? cached : compiled);
        } else {
          fail(absl::StrFormat("%s: %s", names[index], kernel.status().message()));
        }
      }));
  PrintReport({{"compiled", compiled}, {"cached", cached}, {"failed", failed}}, flags.json);
  if (failed == 0) return absl::OkStatus();
  return absl::UnknownError(absl::StrFormat("%d of %d failed", failed, compiled + cached + failed));
}

}  // namespace opkiln::cli
