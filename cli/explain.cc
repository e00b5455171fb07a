#include <filesystem>
#include <ranges>
#include <set>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "cli/command.h"
#include "cli/compare_recordings.h"
#include "cli/report.h"

namespace opkiln::cli {
namespace {

struct ExplainArguments : GraphOptions {
  std::string other_file;
};

using Lines = std::vector<std::string_view>;

absl::StatusOr<client::Explanation> KeyOf(const client::Client& client, const std::string& file,
                                          const ExplainArguments& options) {
  OPKILN_ASSIGN_OR_RETURN(const auto source, client::GraphSource::FromFile(file));
  auto explanation = client.ExplainKey(source, options.target, options.tile);
  if (!absl::IsInvalidArgument(explanation.status())) return explanation;
  return absl::UnknownError(absl::StrFormat("%s: %s", file, explanation.status().message()));
}

void PrintFirstLines(char sign, const Lines& lines) {
  constexpr size_t kMaxLines = 12;
  for (const std::string_view line : lines | std::views::take(kMaxLines))
    absl::PrintF("%c %s\n", sign, line);
  if (lines.size() > kMaxLines) absl::PrintF("%c and %d more\n", sign, lines.size() - kMaxLines);
}

Lines Without(Lines lines, const Lines& others) {
  const std::set<std::string_view> known(others.begin(), others.end());
  std::erase_if(lines, [&](std::string_view line) { return known.contains(line); });
  return lines;
}

absl::Status CompareKeys(const client::Client& client, const ExplainArguments& options) {
  OPKILN_ASSIGN_OR_RETURN(const client::Explanation a, KeyOf(client, options.file, options));
  OPKILN_ASSIGN_OR_RETURN(const client::Explanation b, KeyOf(client, options.other_file, options));
  absl::PrintF("- %s  %s\n+ %s  %s\n", a.key, options.file, b.key, options.other_file);
  if (a.key == b.key) {
    absl::PrintF("The keys are equal: both files are one graph, apart from names and order.\n");
    return absl::OkStatus();
  }
  absl::PrintF("The keys differ, because the canonical graphs do:\n");
  const Lines first = absl::StrSplit(a.graph, '\n');
  const Lines second = absl::StrSplit(b.graph, '\n');
  PrintFirstLines('-', Without(first, second));
  PrintFirstLines('+', Without(second, first));
  return absl::OkStatus();
}

absl::Status Explain(const client::Client& client, const ExplainArguments& options) {
  if (std::error_code ignored; std::filesystem::is_directory(options.file, ignored) ||
                               std::filesystem::is_directory(options.other_file, ignored)) {
    if (options.other_file.empty())
      return absl::InvalidArgumentError("a folder needs a second one to be compared with");
    return CompareRecordings(client, options.file, options.other_file, options);
  }
  if (!options.other_file.empty()) return CompareKeys(client, options);
  OPKILN_ASSIGN_OR_RETURN(const auto source, client::GraphSource::FromFile(options.file));
  OPKILN_ASSIGN_OR_RETURN(const client::Explanation explanation,
                          client.Explain(source, options.target, options.tile));
  PrintReport({{"key", explanation.key}, {"target", explanation.target}}, /*json=*/false);
  for (const client::Stage& stage : explanation.stages) {
    absl::PrintF("\n== %s (%.2f ms) ==\n", stage.name, absl::ToDoubleMilliseconds(stage.time));
    if (!stage.text.empty()) absl::PrintF("%s\n", absl::StripTrailingAsciiWhitespace(stage.text));
  }
  return absl::OkStatus();
}

}  // namespace

void DefineExplain(Command& command) {
  ExplainArguments& options = command.Runs(Explain);
  options.AddTo(command);
  command.Add({{"OTHER", &options.other_file, "Instead, say how this file or recording differs"}});
}

}  // namespace opkiln::cli
