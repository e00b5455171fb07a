#include "cli/report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/functional/overload.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace opkiln::cli {
namespace {

using Json = nlohmann::ordered_json;

Json ToJson(const std::vector<Field>& fields) {
  const auto convert = absl::Overload(
      [](const std::vector<Record>& records) {
        Json list = Json::array();
        for (const Record& record : records) list.push_back(ToJson(record.fields));
        return list;
      },
      [](const auto& value) { return Json(value); });
  Json object = Json::object();
  for (const Field& field : fields)
    object[std::string(field.name)] = std::visit(convert, field.value);
  return object;
}

std::string OnOneLine(const std::vector<Field>& fields) {
  return ToJson(fields).dump(-1, ' ', false, Json::error_handler_t::replace);
}

void PrintLines(const std::vector<Field>& fields) {
  const auto spell = absl::Overload(
      [](double number) { return absl::StrFormat("%.4g", number); },
      [](const std::vector<std::string>& words) { return absl::StrJoin(words, ", "); },
      [](const std::vector<Record>& records) {
        return absl::StrJoin(records, ", ", [](std::string* text, const Record& record) {
          *text += OnOneLine(record.fields);
        });
      },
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
    absl::PrintF("%s\n", OnOneLine(fields));
  } else {
    PrintLines(fields);
  }
}

}  // namespace opkiln::cli
