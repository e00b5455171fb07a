// What commands print.

#ifndef OPKILN_CLI_REPORT_H_
#define OPKILN_CLI_REPORT_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace opkiln::cli {

struct Field;

struct Record {
  std::vector<Field> fields;
};

struct Field {
  std::string_view name;
  std::variant<bool, uint64_t, double, std::string, std::vector<std::string>, std::vector<Record>>
      value;
};

// Prints one JSON object on one line, or else one aligned line per field.
void PrintReport(const std::vector<Field>& fields, bool json);

// Prints `{"NAME": [...]}`, or else aligned columns under the names of the records' fields.
void PrintTable(std::string_view name, const std::vector<Record>& records, bool json);

// Escapes control characters, so that a user's text cannot command a terminal or start a line.
std::string Printable(std::string_view text);

}  // namespace opkiln::cli

#endif  // OPKILN_CLI_REPORT_H_
