#include "cli/npy.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "abi/dtype.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/status_macros.h"

namespace opkiln::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr uint32_t kMaxHeaderBytes = 1 << 20;

struct Header {
  std::string type_code;  // Such as "f4".
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

std::string TypeCode(DType dtype) {
  if (dtype == DType::kBool) return "b1";
  if (dtype == DType::kBF16) return "V2";
  if (IsFloat(dtype)) return absl::StrCat("f", ByteWidth(dtype));
  return absl::StrCat(IsSigned(dtype) ? "i" : "u", ByteWidth(dtype));
}

std::span<std::byte> BytesOf(const runtime::TensorRef& tensor) {
  return {static_cast<std::byte*>(tensor.data), runtime::ByteSize(tensor)};
}

// The text between `open` and `close`, where that follows `'key':` in a dict without blanks.
std::optional<std::string_view> ValueOf(std::string_view dict, std::string_view key,
                                        std::string_view open, std::string_view close) {
  const std::string start = absl::StrCat("'", key, "':", open);
  const size_t position = dict.find(start);
  if (position == std::string_view::npos) return std::nullopt;
  dict.remove_prefix(position + start.size());
  return dict.substr(0, dict.find_first_of(close));
}

// Reads a Python literal such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
std::optional<Header> ParseHeader(std::string dict) {
  std::erase_if(dict, absl::ascii_isspace);
  std::ranges::replace(dict, '"', '\'');
  const auto descr = ValueOf(dict, "descr", "'", "'");
  const auto order = ValueOf(dict, "fortran_order", "", ",}");
  const auto shape = ValueOf(dict, "shape", "(", ")");
  if (!descr || !shape || (order != "True" && order != "False")) return std::nullopt;

  Header header{.type_code = std::string(descr->substr(descr->find_first_of("<>|=") == 0 ? 1 : 0)),
                .big_endian = descr->starts_with('>'),
                .fortran_order = order == "True"};
  for (const std::string_view extent : absl::StrSplit(*shape, ',', absl::SkipEmpty())) {
    // Python 2 wrote "3L".
    if (!absl::SimpleAtoi(absl::StripSuffix(extent, "L"), &header.shape.emplace_back())) {
      return std::nullopt;
    }
  }
  return header;
}

absl::StatusOr<Header> ReadHeader(FileReader& file, const std::string& path) {
  OPKILN_ASSIGN_OR_RETURN(const std::string start, file.Read(kMagic.size() + 2));
  if (start.starts_with("PK")) {
    return absl::InvalidArgumentError(path + " is a zip archive; write it with numpy.save");
  }
  if (start.size() < kMagic.size() + 2 || !start.starts_with(kMagic)) {
    return absl::InvalidArgumentError(path + " is not a .npy file");
  }
  const int version = static_cast<uint8_t>(start[kMagic.size()]);
  if (version < 1 || version > 3) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, " has .npy version ", version, "; opkiln reads versions 1 to 3"));
  }
  uint32_t size = 0;
  const auto size_field = std::as_writable_bytes(std::span(&size, 1)).first(version == 1 ? 2 : 4);
  OPKILN_RETURN_IF_ERROR(file.ReadInto(size_field).status());
  OPKILN_ASSIGN_OR_RETURN(const std::string dict, file.Read(std::min(size, kMaxHeaderBytes)));
  std::optional<Header> header = dict.size() == size ? ParseHeader(dict) : std::nullopt;
  if (!header) {
    return absl::InvalidArgumentError(path + " has a damaged header, or a structured dtype");
  }
  return *std::move(header);
}

bool Matches(const Header& header, const runtime::TensorRef& tensor) {
  const auto is_scalar = [](std::span<const int64_t> shape) {
    return shape.empty() || (shape.size() == 1 && shape[0] == 1);
  };
  const bool same_dtype = header.type_code == TypeCode(tensor.dtype) ||
                          (tensor.dtype == DType::kBF16 && header.type_code == "u2");
  return same_dtype && (std::ranges::equal(header.shape, tensor.shape) ||
                        (is_scalar(header.shape) && is_scalar(tensor.shape)));
}

std::string TypeName(const Header& header) {
  for (const DTypeInfo& info : kDTypes) {
    if (TypeCode(info.dtype) == header.type_code)
      return runtime::TypeName(info.dtype, header.shape);
  }
  return absl::StrCat("NumPy's dtype '", absl::CHexEscape(header.type_code.substr(0, 32)), "'");
}

void ToRowMajor(std::span<std::byte> bytes, std::span<const int64_t> shape, int width) {
  const std::vector<std::byte> column_major(bytes.begin(), bytes.end());
  for (size_t target = 0; target < bytes.size() / width; ++target) {
    // Peeling the row-major digits off from the last axis meets the most significant one of the
    // source first, as Horner's rule wants.
    size_t rest = target;
    size_t source = 0;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      source = source * shape[axis] + rest % shape[axis];
    }
    std::copy_n(&column_major[source * width], width, &bytes[target * width]);
  }
}

}  // namespace

absl::Status ReadNpy(const std::string& path, const runtime::TensorRef& tensor) {
  OPKILN_ASSIGN_OR_RETURN(FileReader file, FileReader::Open(path));
  OPKILN_ASSIGN_OR_RETURN(const Header header, ReadHeader(file, path));
  if (!Matches(header, tensor)) {
    return absl::InvalidArgumentError(absl::StrCat(path, " holds ", TypeName(header),
                                                   ", but the graph takes ",
                                                   runtime::TypeName(tensor.dtype, tensor.shape)));
  }
  const std::span<std::byte> bytes = BytesOf(tensor);
  OPKILN_ASSIGN_OR_RETURN(const size_t size, file.ReadInto(bytes));
  if (size < bytes.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, " is truncated: it has ", size, " of ", bytes.size(), " bytes of data"));
  }
  const int width = ByteWidth(tensor.dtype);
  if (header.big_endian) {
    for (size_t i = 0; i < size; i += width) std::ranges::reverse(bytes.subspan(i, width));
  }
  if (header.fortran_order) ToRowMajor(bytes, tensor.shape, width);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<int64_t>> ReadNpyShape(const std::string& path) {
  OPKILN_ASSIGN_OR_RETURN(FileReader file, FileReader::Open(path));
  OPKILN_ASSIGN_OR_RETURN(Header header, ReadHeader(file, path));
  return std::move(header.shape);
}

absl::Status WriteNpy(const std::string& path, const runtime::TensorRef& tensor) {
  const bool ordered = ByteWidth(tensor.dtype) > 1 && tensor.dtype != DType::kBF16;
  std::string dict =
      absl::StrCat("{'descr': '", ordered ? "<" : "|", TypeCode(tensor.dtype),
                   "', 'fortran_order': False, 'shape': (", absl::StrJoin(tensor.shape, ", "),
                   tensor.shape.size() == 1 ? "," : "", "), }");
  // The data starts on a multiple of 64 bytes.
  std::string start(kMagic);
  dict.append(63 - (start.size() + 4 + dict.size()) % 64, ' ').push_back('\n');
  start += {1, 0, static_cast<char>(dict.size()), static_cast<char>(dict.size() >> 8)};
  return WriteFile(path,
                   {start, dict, {static_cast<const char*>(tensor.data), BytesOf(tensor).size()}});
}

std::string NpyFileName(std::string_view tensor_name) {
  constexpr std::string_view kNul("\0", 1);
  return absl::StrReplaceAll(tensor_name, {{"/", "%2F"}, {kNul, "%00"}}) + ".npy";
}

}  // namespace opkiln::cli
