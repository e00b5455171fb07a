#include "cli/graph_files.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace opkiln::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 5> kGraphExtensions = {".okg", ".json", ".info", ".pb",
                                                              ".binpb"};

absl::StatusOr<std::vector<std::string>> FilesAt(const std::string& path) {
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

void Failures::Add(std::string_view message, uint64_t times) {
  count_ += times;
  absl::FPrintF(stderr, "%s\n", message);
}

void Failures::Add(std::string_view file, const absl::Status& error) {
  Add(absl::StrFormat("%s: %s", file, error.message()));
}

std::vector<std::string> FindGraphFiles(std::span<const std::string> paths, Failures& failures) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    if (const auto found = FilesAt(path); found.ok()) {
      files.insert(files.end(), found->begin(), found->end());
    } else {
      failures.Add(found.status().message());
    }
  }
  return files;
}

absl::StatusOr<GraphFiles> ReadGraphFiles(std::span<const std::string> paths) {
  Failures failures;
  GraphFiles files = {.names = FindGraphFiles(paths, failures)};
  for (const std::string& name : files.names) {
    if (auto source = client::GraphSource::FromFile(name); source.ok()) {
      files.sources.push_back(*std::move(source));
    } else {
      failures.Add(source.status().message());
    }
  }
  if (failures.count() > 0)
    return absl::AbortedError("not all files could be read, so nothing was changed");
  return files;
}

}  // namespace opkiln::cli
