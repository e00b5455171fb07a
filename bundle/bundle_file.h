// The file of a bundle, and of a pinned set. docs/bundles.md gives its format.

#ifndef OPKILN_BUNDLE_BUNDLE_FILE_H_
#define OPKILN_BUNDLE_BUNDLE_FILE_H_

#include <string>

#include "absl/status/statusor.h"
#include "opkiln/v1/bundle.pb.h"

namespace opkiln {

// Refuses a file that is damaged, or of an unknown version.
absl::StatusOr<v1::Bundle> ReadBundle(const std::string& path);

// Equal bundles give equal bytes. The file is replaced atomically.
absl::Status WriteBundle(const std::string& path, const v1::Bundle& bundle);

// Serialises with the entries of maps in order.
std::string SerializeDeterministically(const google::protobuf::Message& message);

// The source and the target, which are all that a bundle keeps of a request.
v1::CompileRequest StoredForm(const v1::CompileRequest& request);

}  // namespace opkiln

#endif  // OPKILN_BUNDLE_BUNDLE_FILE_H_
