#include "cli/compare_recordings.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "bundle/request_outline.h"
#include "cli/graph_files.h"
#include "cli/report.h"

namespace opkiln::cli {
namespace {

// Two requests are paired if they share half of their operators, or come from one line.
constexpr double kMaxDistanceOfPair = 0.52;

struct Recorded {
  std::string file;
  std::string location;
  RequestOutline outline;
  bool is_paired = false;

  std::string Name() const {
    return Printable(location.empty() ? file : absl::StrCat(file, " (", location, ")"));
  }
};

using Recording = std::map<std::string, Recorded>;  // By key.

absl::StatusOr<Recording> ReadRecording(const client::Client& client, const std::string& folder,
                                        const GraphOptions& options) {
  OPKILN_ASSIGN_OR_RETURN(const GraphFiles files, ReadGraphFiles({&folder, 1}));
  Recording recording;
  for (size_t i = 0; i < files.names.size(); ++i) {
    const auto keyed = client.ExplainKey(files.sources[i], options.target, options.tile);
    if (!keyed.ok())
      return absl::UnknownError(absl::StrCat(files.names[i], ": ", keyed.status().message()));
    // The Python package's text still has the operators' names, where a canonical graph has
    // primitives.
    const std::string& text = files.sources[i].contents();
    recording.try_emplace(keyed->key, files.names[i], LocationOf(files.names[i]),
                          RequestOutline(text.starts_with("opkiln 1\n") ? text : keyed->graph));
  }
  return recording;
}

// The closest first.
std::vector<std::tuple<double, Recorded*, Recorded*>> CandidatePairs(Recording& old,
                                                                     Recording& current) {
  std::vector<std::tuple<double, Recorded*, Recorded*>> pairs;
  for (auto& [old_key, was] : old) {
    for (auto& [new_key, is] : current) {
      const double distance = is.outline.DistanceTo(was.outline);
      const bool has_same_line = !was.location.empty() && was.location == is.location;
      if (has_same_line || distance < kMaxDistanceOfPair)
        pairs.emplace_back(has_same_line ? distance / 2 : distance, &was, &is);
    }
  }
  std::ranges::stable_sort(pairs, {}, [](const auto& pair) { return std::get<0>(pair); });
  return pairs;
}

}  // namespace

absl::Status CompareRecordings(const client::Client& client, const std::string& old_folder,
                               const std::string& new_folder, const GraphOptions& options) {
  OPKILN_ASSIGN_OR_RETURN(Recording old, ReadRecording(client, old_folder, options));
  OPKILN_ASSIGN_OR_RETURN(Recording current, ReadRecording(client, new_folder, options));
  const size_t equal =
      std::erase_if(current, [&](const auto& entry) { return old.erase(entry.first) > 0; });
  size_t changed = 0;
  for (const auto& [distance, was, is] : CandidatePairs(old, current)) {
    if (was->is_paired || is->is_paired) continue;
    was->is_paired = is->is_paired = true;
    ++changed;
    absl::PrintF("- %s\n+ %s\n  differs in %s\n", was->Name(), is->Name(),
                 is->outline.DifferenceFrom(was->outline));
  }
  for (const auto& [key, was] : old) {
    if (!was.is_paired) absl::PrintF("gone: %s\n", was.Name());
  }
  for (const auto& [key, is] : current) {
    if (!is.is_paired) absl::PrintF("new: %s\n", is.Name());
  }
  absl::PrintF("%d equal, %d changed, %d gone, %d new\n", equal, changed, old.size() - changed,
               current.size() - changed);
  return absl::OkStatus();
}

}  // namespace opkiln::cli
