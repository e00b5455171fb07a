#include "bundle/bundle_file.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <climits>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/sha256.h"
#include "base/status_macros.h"

namespace opkiln {
namespace {

constexpr std::string_view kMagic = "opkiln bundle ";
constexpr std::string_view kVersion = "1 ";
constexpr size_t kMaxBodyBytes = INT_MAX;  // Protobuf's limit.

std::string HeaderFor(std::string_view body) {
  return absl::StrCat(kMagic, kVersion, Sha256Hex(body), "\n");
}

}  // namespace

absl::StatusOr<v1::Bundle> ReadBundle(const std::string& path) {
  OPKILN_ASSIGN_OR_RETURN(FileReader file, FileReader::Open(path));
  OPKILN_ASSIGN_OR_RETURN(const std::string header, file.Read(HeaderFor("").size()));
  if (!header.starts_with(kMagic)) return absl::InvalidArgumentError(path + " is not a bundle");
  if (!header.starts_with(absl::StrCat(kMagic, kVersion))) {
    return absl::FailedPreconditionError(path + " is a bundle of a later version; upgrade opkiln");
  }
  OPKILN_ASSIGN_OR_RETURN(const std::string body, file.Read(kMaxBodyBytes));
  v1::Bundle bundle;
  if (header != HeaderFor(body) || !bundle.ParseFromString(body)) {
    return absl::DataLossError(path + " is damaged or cut short");
  }
  return bundle;
}

absl::Status WriteBundle(const std::string& path, const v1::Bundle& bundle) {
  if (bundle.ByteSizeLong() > kMaxBodyBytes) {
    return absl::ResourceExhaustedError("a bundle holds at most 2 GiB; split the requests");
  }
  const std::string body = SerializeDeterministically(bundle);
  return WriteFile(path, {HeaderFor(body), body}, Durability::kSynced);
}

std::string SerializeDeterministically(const google::protobuf::Message& message) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream sink(&bytes);
    google::protobuf::io::CodedOutputStream coded(&sink);
    coded.SetSerializationDeterministic(true);
    message.SerializeToCodedStream(&coded);
  }
  return bytes;
}

v1::CompileRequest StoredForm(const v1::CompileRequest& request) {
  v1::CompileRequest stored;
  if (request.has_graph()) *stored.mutable_graph() = request.graph();
  if (request.has_file()) *stored.mutable_file() = request.file();
  *stored.mutable_target() = request.target();
  return stored;
}

}  // namespace opkiln
