#include "compiler/import/mindspore/request.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "compiler/graph/extent_parser.h"
#include "compiler/graph/infer.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/number.h"
#include "compiler/graph/spelling.h"
#include "compiler/ops/literal.h"
#include "nlohmann/json.hpp"

namespace opkiln::graph_kernel {
namespace {

using Json = nlohmann::json;

constexpr int kNewestVersion = 2;

// Runs before the parser, whose own hook for this takes quadratic time on long lists.
absl::Status CheckExtent(std::string_view json) {
  int depth = 0;
  size_t containers = 0;
  size_t commas = 0;
  bool in_string = false;
  for (size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if (c == ',') {
      ++commas;
    } else if (c == '[' || c == '{') {
      ++containers;
      if (++depth > kMaxNesting)
        return Invalid("nesting at byte ", i, " is over the limit of ", kMaxNesting, " levels");
    }
  }
  if (containers > kMaxJsonContainers)
    return Invalid("the JSON is over the limit of ", kMaxJsonContainers, " objects and lists");
  if (commas > kMaxJsonValues)
    return Invalid("the JSON is over the limit of ", kMaxJsonValues, " values");
  return absl::OkStatus();
}

// Python's json module writes these words, which JSON lacks. As strings they are read as numbers.
std::string QuoteSpecialNumbers(std::string_view json) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kWords = {
      {{"-Infinity", R"("-inf")"}, {"Infinity", R"("inf")"}, {"NaN", R"("nan")"}}};
  std::string quoted;
  bool in_string = false;
  while (!json.empty()) {
    const auto word = std::ranges::find_if(
        kWords, [&](const auto& entry) { return !in_string && json.starts_with(entry.first); });
    const size_t length = word != kWords.end() ? word->first.size() : json[0] == '\\' ? 2 : 1;
    if (json[0] == '"') in_string = !in_string;
    quoted += word != kWords.end() ? word->second : json.substr(0, length);
    json.remove_prefix(std::min(length, json.size()));
  }
  return quoted;
}

absl::StatusOr<Json> ParseJson(std::string_view text) {
  OPKILN_RETURN_IF_ERROR(CheckExtent(text));
  try {
    const bool has_words = absl::StrContains(text, "Infinity") || absl::StrContains(text, "NaN");
    return Json::parse(has_words ? QuoteSpecialNumbers(text) : text);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();  // "[json.exception.KIND] ..."
    return Invalid("malformed JSON: ", message.substr(message.find(' ') + 1));
  }
}

// Protobuf's parser reads such a null as zero, so an unknown extent would make an empty tensor.
absl::Status RefuseNullItems(const Json& json, std::string_view key) {
  if (!json.is_structured()) return absl::OkStatus();
  for (const auto& [name, item] : json.items()) {
    if (json.is_array() && item.is_null()) return Invalid("the list ", Quoted(key), " holds null");
    OPKILN_RETURN_IF_ERROR(RefuseNullItems(item, json.is_array() ? key : name));
  }
  return absl::OkStatus();
}

// An absent member is null.
const Json& Member(const Json& object, std::string_view key) {
  static const Json kNull;
  const auto member = object.find(key);
  return member == object.end() ? kNull : *member;
}

absl::StatusOr<std::string> StringMember(const Json& object, std::string_view key) {
  const Json& member = Member(object, key);
  if (!member.is_string()) return Invalid("'", key, "' must be a string, not ", member.type_name());
  return member.get<std::string>();
}

std::optional<std::vector<int64_t>> AsIntegers(const Json& json) {
  if (json.is_boolean()) return std::vector<int64_t>{json.get<bool>() ? 1 : 0};
  if (!json.is_array() && !json.is_number_integer()) return std::nullopt;
  std::vector<int64_t> integers;
  for (const Json& item : json) {  // A number is a list of itself.
    if (!item.is_number_integer()) return std::nullopt;
    if (item.is_number_unsigned() && !std::in_range<int64_t>(item.get<uint64_t>())) {
      return std::nullopt;
    }
    integers.push_back(item.get<int64_t>());
  }
  return integers;
}

absl::StatusOr<Scalar> ReadScalar(const Json& json, DType dtype) {
  // JSON has no number for "inf" or "nan".
  if (json.is_string()) return ParseScalar(json.get_ref<const std::string&>(), dtype);
  if (json.is_boolean()) return ScalarOf(dtype, json.get<bool>() ? 1 : 0);
  if (!json.is_number()) return Invalid("'value' must hold numbers, not ", json.type_name());
  if (!IsInteger(dtype)) return ScalarOf(dtype, json.get<double>());
  return ParseScalar(json.dump(), dtype);
}

// Only a plain name is of use; the ops show what any other entry stands for.
Extent ReadSymbol(const Json& symbols, size_t axis) {
  if (!symbols.is_array() || axis >= symbols.size() || !symbols[axis].is_string()) {
    return kUnknownExtent;
  }
  const absl::StatusOr<Extent> extent = ParseExtent(symbols[axis].get_ref<const std::string&>());
  return extent.ok() && extent->AsDimension() != nullptr ? *extent : kUnknownExtent;
}

absl::Status ReadType(const Json& json, TensorDesc& tensor) {
  OPKILN_ASSIGN_OR_RETURN(const std::string dtype, StringMember(json, "data_type"));
  OPKILN_ASSIGN_OR_RETURN(tensor.type.dtype, ParseDType(dtype));
  const auto sizes = AsIntegers(Member(json, "shape"));
  if (!sizes || !Member(json, "shape").is_array()) {
    return Invalid("'shape' must be a list of 64-bit integers");
  }
  if (*sizes == std::vector<int64_t>{-2})
    return Invalid("shape [-2], an unknown rank, is unsupported");
  tensor.has_rank_zero = sizes->empty();
  Shape& shape = tensor.type.shape;
  shape = sizes->empty() ? Shape{1} : ShapeOf(*sizes);
  Shape least = shape;
  std::ranges::replace(least, Extent(kUnknownExtent), Extent(1));
  OPKILN_RETURN_IF_ERROR(CheckShape(least));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == kUnknownExtent)
      shape[axis] = ReadSymbol(Member(json, "symbolic_shape"), axis);
  }
  return absl::OkStatus();
}

absl::Status ReadValues(const Json& value, TensorDesc& tensor) {
  tensor.is_literal = !value.is_null();
  const auto is_open = [](const Extent& e) { return !e.is_static() || e == kUnknownExtent; };
  if (tensor.is_literal && std::ranges::any_of(tensor.type.shape, is_open)) {
    return Invalid("a literal needs a static shape, not ", FormatShape(tensor.type.shape));
  }
  // MindSpore writes an arbitrary number as the value of an empty list.
  if (ElementCount(tensor.type.shape) == 0) return absl::OkStatus();
  for (const Json& item : value) {
    OPKILN_ASSIGN_OR_RETURN(tensor.values.emplace_back(), ReadScalar(item, tensor.type.dtype));
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorDesc> ReadTensor(const Json& json) {
  if (!json.is_object()) return Invalid("a tensor must be an object, not ", json.type_name());
  TensorDesc tensor;
  OPKILN_ASSIGN_OR_RETURN(tensor.name, StringMember(json, "tensor_name"));
  absl::Status status = ReadType(json, tensor);
  if (status.ok()) status = ReadValues(Member(json, "value"), tensor);
  if (!status.ok()) return Within(absl::StrCat("tensor ", Quoted(tensor.name)), status);
  const Json& format = Member(json, "format");
  tensor.fractal_nz = format.is_string() &&
                      absl::EqualsIgnoreCase(format.get_ref<const std::string&>(), "FRACTAL_NZ");
  return tensor;
}

// Flattens a list of tensors and of groups of tensors. Null is an empty list.
absl::StatusOr<std::vector<TensorDesc>> ReadTensors(const Json& owner, std::string_view key) {
  const Json& list = Member(owner, key);
  if (!list.is_array() && !list.is_null()) {
    return Invalid("'", key, "' must be a list, not ", list.type_name());
  }
  std::vector<TensorDesc> tensors;
  for (const Json& entry : list) {
    for (size_t i = 0; i < (entry.is_array() ? entry.size() : 1); ++i) {
      absl::StatusOr<TensorDesc> tensor = ReadTensor(entry.is_array() ? entry[i] : entry);
      if (!tensor.ok()) return Within(key, tensor.status());
      tensors.push_back(*std::move(tensor));
    }
  }
  return tensors;
}

absl::Status ReadOp(const Json& json, OpDesc& op) {
  OPKILN_ASSIGN_OR_RETURN(op.name, StringMember(json, "name"));
  OPKILN_ASSIGN_OR_RETURN(op.operands, ReadTensors(json, "input_desc"));
  OPKILN_ASSIGN_OR_RETURN(op.results, ReadTensors(json, "output_desc"));
  const Json& attributes = Member(json, "attr");
  if (!attributes.is_array() && !attributes.empty()) return Invalid("'attr' must be a list");
  for (const Json& attribute : attributes) {
    const absl::StatusOr<std::string> name = StringMember(attribute, "name");
    if (!name.ok()) return Within("attr", name.status());
    const Json& value = Member(attribute, "value");
    if (auto integers = AsIntegers(value)) op.attributes[*name] = *std::move(integers);
    if (value.is_string()) op.texts[*name] = value.get<std::string>();
    if (value.is_number() || value.is_boolean()) op.texts[*name] = value.dump();
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<OpDesc>> ReadOps(const Json& list) {
  if (!list.is_array()) return Invalid("'op_desc' must be a list, not ", list.type_name());
  if (list.size() > kMaxNodes) {
    return Invalid(list.size(), " ops are over the limit of ", kMaxNodes, " nodes");
  }
  std::vector<OpDesc> ops(list.size());
  for (size_t i = 0; i < ops.size(); ++i) {
    if (const absl::Status status = ReadOp(list[i], ops[i]); !status.ok()) {
      return Within(absl::StrCat("op ", i, " (", Quoted(ops[i].name), ")"), status);
    }
  }
  return ops;
}

}  // namespace

int64_t OpDesc::IntegerOr(std::string_view attribute, int64_t fallback) const {
  const auto entry = attributes.find(attribute);
  return entry != attributes.end() && entry->second.size() == 1 ? entry->second[0] : fallback;
}

std::string OpDesc::TextOr(std::string_view attribute, std::string_view fallback) const {
  const auto entry = texts.find(attribute);
  return entry != texts.end() ? entry->second : std::string(fallback);
}

absl::StatusOr<std::optional<Request>> ReadRequest(std::string_view text) {
  OPKILN_ASSIGN_OR_RETURN(const Json json, ParseJson(text));
  if (!json.is_object()) return Invalid("a request must be a JSON object, not ", json.type_name());
  if (!json.contains("op_desc") && !json.contains("input_desc") && !json.contains("output_desc")) {
    OPKILN_RETURN_IF_ERROR(RefuseNullItems(json, ""));
    return std::nullopt;
  }
  if (const Json& version = Member(json, "version");
      !version.is_null() && !(version.is_number_unsigned() && version <= kNewestVersion)) {
    return Invalid("graph-kernel version ", Quoted(version.dump()), " is not one of 0 to ",
                   kNewestVersion);
  }
  Request request;
  OPKILN_ASSIGN_OR_RETURN(request.ops, ReadOps(Member(json, "op_desc")));
  if (const Json& feature = Member(Member(json, "target_info"), "feature"); feature.is_string()) {
    for (OpDesc& op : request.ops)
      op.cpu_feature = feature.get<std::string>().substr(0, kMaxNameBytes);
  }
  OPKILN_ASSIGN_OR_RETURN(request.inputs, ReadTensors(json, "input_desc"));
  OPKILN_ASSIGN_OR_RETURN(request.outputs, ReadTensors(json, "output_desc"));
  return request;
}

}  // namespace opkiln::graph_kernel
