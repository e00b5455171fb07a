#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "cli/command.h"
#include "google/protobuf/util/json_util.h"
#include "opkiln/v1/service.pb.h"

namespace opkiln::cli {
namespace {

absl::Status PrintJson(const v1::ListOpsResponse& list) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  options.always_print_fields_with_no_presence = true;
  std::vector<std::string> objects;
  for (const v1::OperatorInfo& op : list.operators()) {
    OPKILN_RETURN_IF_ERROR(
        google::protobuf::util::MessageToJsonString(op, &objects.emplace_back(), options));
  }
  absl::PrintF("[%s]\n", absl::StrJoin(objects, ","));
  return absl::OkStatus();
}

absl::Status Ops(const client::Client& client, const ReportOptions& options) {
  OPKILN_ASSIGN_OR_RETURN(const v1::ListOpsResponse list, client.ListOps());
  if (options.json) return PrintJson(list);
  std::string family;
  for (const v1::OperatorInfo& op : list.operators()) {
    if (op.family() != family) absl::PrintF("%s%s\n", family.empty() ? "" : "\n", op.family());
    family = op.family();
    absl::PrintF("  %s\n      %s\n", op.signature(), op.summary());
  }
  return absl::OkStatus();
}

}  // namespace

void DefineOps(Command& command) {
  command.Add({{"--json", &command.Runs(Ops).json, "Print one JSON list"}});
}

}  // namespace opkiln::cli
