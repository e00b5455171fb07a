// The command `bundle`.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "bundle/bundle_file.h"
#include "cli/command.h"
#include "cli/graph_files.h"
#include "cli/report.h"
#include "client/admin.h"

namespace opkiln::cli {
namespace {

struct ExportOptions : OptionGroups<GraphSetOptions, ReportOptions> {
  std::string bundle_path;
};

struct BundleOptions : ReportOptions {
  std::string bundle_path;
};

absl::Status BundleExport(const client::Client& client, const ExportOptions& options) {
  OPKILN_ASSIGN_OR_RETURN(const GraphFiles files, ReadGraphFiles(options.paths));
  client::RequestSet set = {files.sources, options.targets, options.tile};
  for (const std::string& name : files.names) set.locations.push_back(LocationOf(name));
  OPKILN_ASSIGN_OR_RETURN(set.shapes, ReadShapes(files.names));
  Failures failures;
  OPKILN_ASSIGN_OR_RETURN(const uint64_t entries, client::Admin(client).ExportBundle(
                                                      options.bundle_path, set,
                                                      [&](size_t index, const absl::Status& error) {
                                                        failures.Add(files.names[index], error);
                                                      }));
  PrintReport({{"exported", entries}}, options.json);
  return absl::OkStatus();
}

absl::Status BundleImport(const client::Client& client, const BundleOptions& options) {
  Failures failures;
  const auto on_failure = [&](size_t index, const absl::Status& error) {
    failures.Add(absl::StrFormat("%s, entry %d", options.bundle_path, index + 1), error);
  };
  OPKILN_ASSIGN_OR_RETURN(const client::Admin::Imported counts,
                          client::Admin(client).ImportBundle(options.bundle_path, on_failure));
  PrintReport({{"imported", counts.imported},
               {"rebuilt", counts.rebuilt},
               {"cached", counts.cached},
               {"failed", failures.count()}},
              options.json);
  if (failures.count() == 0) return absl::OkStatus();
  return absl::UnknownError(absl::StrFormat("%d failed", failures.count()));
}

std::vector<std::string> TypesOf(
    const google::protobuf::RepeatedPtrField<v1::TensorSlot>& tensors) {
  std::vector<std::string> types;
  for (const v1::TensorSlot& tensor : tensors) {
    const std::string shape = tensor.extents().empty() ? absl::StrJoin(tensor.shape(), ",")
                                                       : absl::StrJoin(tensor.extents(), ",");
    types.push_back(absl::StrCat(tensor.dtype(), "[", shape, "]"));
  }
  return types;
}

absl::Status BundleList(const client::Client& /*client*/, const BundleOptions& options) {
  OPKILN_ASSIGN_OR_RETURN(const v1::Bundle bundle, ReadBundle(options.bundle_path));
  std::vector<Record> entries;
  for (const v1::Bundle::Entry& entry : bundle.entries()) {
    entries.push_back({{{"key", entry.response().key()},
                        {"target", entry.request().target().name()},
                        {"bytes", entry.response().artifact_size()},
                        {"source", entry.location()},
                        {"outputs", TypesOf(entry.response().outputs())},
                        {"inputs", TypesOf(entry.response().inputs())}}});
  }
  PrintTable("entries", entries, options.json);
  return absl::OkStatus();
}

}  // namespace

void DefineBundleExport(Command& command) {
  ExportOptions& options = command.Runs(BundleExport);
  command.Add({{"-o,--output", &options.bundle_path, "", "BUNDLE", /*is_required=*/true}});
  options.AddTo(command);
}

void DefineBundleImport(Command& command) {
  BundleOptions& options = command.Runs(BundleImport);
  command.Add({{"BUNDLE", &options.bundle_path, "", "", /*is_required=*/true}});
  options.AddTo(command);
}

void DefineBundleList(Command& command) {
  BundleOptions& options = command.Runs(BundleList);
  command.Add({{"BUNDLE", &options.bundle_path, "", "", /*is_required=*/true}});
  options.AddTo(command);
}

}  // namespace opkiln::cli
