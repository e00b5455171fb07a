#include "cli/report.h"

#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>

#include "absl/functional/overload.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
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

std::string Spell(const Field& field) {
  const auto spell = absl::Overload(
      [](double number) { return absl::StrFormat("%.4g", number); },
      [](const std::vector<std::string>& words) { return absl::StrJoin(words, ", "); },
      [](const std::vector<Record>& records) {
        return absl::StrJoin(records, ", ", [](std::string* text, const Record& record) {
          *text += OnOneLine(record.fields);
        });
      },
      [](const auto& value) { return absl::StrFormat("%v", value); });
  return Printable(std::visit(spell, field.value));
}

void PrintLines(const std::vector<Field>& fields) {
  int width = 0;
  for (const Field& field : fields) width = std::max(width, static_cast<int>(field.name.size()));
  for (const Field& field : fields) {
    absl::PrintF("%-*s  %s\n", width, field.name, Spell(field));
  }
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string escaped;
  for (const char c : text)
    escaped += absl::ascii_iscntrl(c) ? absl::CHexEscape(std::string(1, c)) : std::string(1, c);
  return escaped;
}

void PrintTable(std::string_view name, const std::vector<Record>& records, bool json) {
  if (json) return PrintReport({{name, records}}, json);
  if (records.empty()) {
    absl::PrintF("no %s\n", name);
    return;
  }
  std::vector<std::vector<std::string>> rows(1);
  for (const Field& field : records[0].fields) rows[0].emplace_back(field.name);
  for (const Record& record : records)
    std::ranges::transform(record.fields, std::back_inserter(rows.emplace_back()), Spell);
  constexpr size_t kMaxWidth = 64;  // A longer cell moves only its own row.
  std::vector<size_t> widths(rows[0].size());
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], std::min(row[i].size(), kMaxWidth));
  }
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      absl::StrAppendFormat(&line, "%-*s  ", widths[i], row[i]);
    absl::PrintF("%s\n", absl::StripTrailingAsciiWhitespace(line));
  }
}

void PrintReport(const std::vector<Field>& fields, bool json) {
  if (json) {
    absl::PrintF("%s\n", OnOneLine(fields));
  } else {
    PrintLines(fields);
  }
}

}  // namespace opkiln::cli
