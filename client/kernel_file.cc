#include "client/kernel_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "abi/dtype.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/sha256.h"

namespace opkiln::client {
namespace {

using nlohmann::json;

std::string HeaderFor(std::string_view body) { return "opkiln kernel 1 " + Sha256Hex(body); }

std::pair<std::string_view, std::string_view> SplitFirstLine(std::string_view text) {
  return absl::StrSplit(text, absl::MaxSplits('\n', 1));
}

json FieldsOf(const CompiledKernel& kernel) {
  json fields = {{"key", kernel.key},
                 {"digest", kernel.digest},
                 {"inputs", json::array()},
                 {"outputs", json::array()}};
  for (const auto& [name, argument, slot] : kernel.parameters) {
    fields[argument.access == abi::Access::kWrite ? "outputs" : "inputs"].push_back(
        {{"name", name},
         {"dtype", DTypeName(argument.dtype)},
         {"shape", argument.shape},
         {"slot", slot},
         {"assigned", argument.access == abi::Access::kReadWrite}});
  }
  return fields;
}

// These throw json::exception where a field is absent or of another type.
bool AddParameters(const json& list, abi::Access access, CompiledKernel& kernel) {
  for (const json& item : list) {
    const auto* info =
        std::ranges::find(kDTypes, item.at("dtype").get<std::string>(), &DTypeInfo::name);
    if (info == kDTypes.end()) return false;
    const bool is_assigned = item.at("assigned");
    kernel.parameters.push_back(
        {.name = item.at("name"),
         .argument = {.dtype = info->dtype,
                      .shape = item.at("shape"),
                      .access = is_assigned ? abi::Access::kReadWrite : access},
         .slot = item.at("slot")});
  }
  return true;
}

std::optional<KernelFile> FromFields(const json& fields, std::string_view artifact) {
  KernelFile file = {.kernel = {.key = fields.at("key"),
                                .digest = fields.at("digest"),
                                .cache_hit = true,
                                .artifact_size = artifact.size(),
                                .artifact = std::string(artifact)}};
  if (fields.contains("name")) file.name = fields["name"].get<std::string>();
  if (fields.contains("fingerprint")) file.fingerprint = fields["fingerprint"].get<std::string>();
  if (!AddParameters(fields.at("inputs"), abi::Access::kRead, file.kernel) ||
      !AddParameters(fields.at("outputs"), abi::Access::kWrite, file.kernel))
    return std::nullopt;
  return file;
}

}  // namespace

std::string EncodeKernelFile(const KernelFile& file) {
  json fields = FieldsOf(file.kernel);
  if (file.name) fields["name"] = *file.name;
  if (file.fingerprint) fields["fingerprint"] = *file.fingerprint;
  const std::string body = absl::StrCat(fields.dump(), "\n", file.kernel.artifact);
  return absl::StrCat(HeaderFor(body), "\n", body);
}

std::optional<KernelFile> DecodeKernelFile(std::string_view bytes) {
  const auto [header, body] = SplitFirstLine(bytes);
  if (header != HeaderFor(body)) return std::nullopt;
  const auto [line, artifact] = SplitFirstLine(body);
  try {
    return FromFields(json::parse(line), artifact);
  } catch (const json::exception&) {
    return std::nullopt;
  }
}

std::string DescribeKernel(const CompiledKernel& kernel) { return FieldsOf(kernel).dump(); }

}  // namespace opkiln::client
