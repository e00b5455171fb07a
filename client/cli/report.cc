#include "client/cli/report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/functional/overload.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace opkiln::cli {
namespace {

void PrintJson(const std::vector<Field>& fields) {
  using Json = nlohmann::ordered_json;
  Json object = Json::object();
  for (const Field& field : fields) {
    std::visit([&](const auto& value) { object[std::string(field.name)] = value; }, field.value);
  }
  absl::PrintF("%s\n", object.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void PrintLines(const std::vector<Field>& fields) {
  const auto spell = absl::Overload(
      [](double number) { return absl::StrFormat("%.4g", number); },
      [](const std::vector<std::string>& words) { return absl::StrJoin(words, ", "); },
      [](const auto& value) { return absl::StrFormat("%v", value); });
  int width = 0;
  for (const Field& field : fields) width = std::max(width, static_cast<int>(field.name.size()));
  for (const Field& field : fields) {
    absl::PrintF("%-*s  %s\n", width, field.name, std::visit(spell, field.value));
  }
}

}  // namespace

void PrintReport(const std::vector<Field>& fields, bool json) {
  if (json) {
    PrintJson(fields);
  } else {
    PrintLines(fields);
  }
}

}  // namespace opkiln::cli
