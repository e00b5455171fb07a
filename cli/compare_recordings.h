#ifndef OPKILN_CLI_COMPARE_RECORDINGS_H_
#define OPKILN_CLI_COMPARE_RECORDINGS_H_

#include <string>

#include "absl/status/status.h"
#include "cli/command.h"

namespace opkiln::cli {

// Pairs the requests of two folders by their keys, and what is left by likeness. Prints each
// request that has changed, is new or is gone, and then the counts.
absl::Status CompareRecordings(const client::Client& client, const std::string& old_folder,
                               const std::string& new_folder, const GraphOptions& options);

}  // namespace opkiln::cli

#endif  // OPKILN_CLI_COMPARE_RECORDINGS_H_
