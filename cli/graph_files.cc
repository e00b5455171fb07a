#include "cli/graph_files.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/status_macros.h"

namespace opkiln::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 5> kGraphExtensions = {".okg", ".json", ".info", ".pb",
                                                              ".binpb"};

constexpr std::string_view kSourceExtension = ".source";
constexpr std::string_view kShapesExtension = ".shapes";

absl::StatusOr<std::vector<std::string>> FilesAt(const std::string& path) {
  std::error_code error;
  // A shell's `recording/*` names these too.
  const bool is_beside_request =
      path.ends_with(kSourceExtension) || path.ends_with(kShapesExtension);
  if (!fs::is_directory(path, error))
    return is_beside_request ? std::vector<std::string>() : std::vector{path};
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

std::string LocationOf(const std::string& graph_file) {
  const std::string text =
      ReadFile(fs::path(graph_file).replace_extension(kSourceExtension), 1024).value_or("");
  return text.substr(0, text.find_first_of("\r\n"));
}

absl::StatusOr<std::vector<std::string>> ReadShapes(std::span<const std::string> graph_files) {
  std::set<fs::path> folders;
  for (const std::string& file : graph_files) folders.insert(fs::absolute(file).parent_path());
  std::set<std::string> contents;
  for (const fs::path& folder : folders) {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
      if (entry->path().extension() != kShapesExtension) continue;
      OPKILN_ASSIGN_OR_RETURN(std::string text, ReadFile(entry->path(), client::kMaxMessageBytes));
      contents.insert(std::move(text));
    }
  }
  return std::vector(contents.begin(), contents.end());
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
    return absl::AbortedError("not all files could be read, so nothing was done");
  return files;
}

}  // namespace opkiln::cli
