#include "abi/artifact_codec.h"

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

namespace opkiln::abi {
namespace {

// As in PNG, the first and last bytes show damage by a transfer that took the file for text.
constexpr std::string_view kMagic = "\x89OPKILN\n";
constexpr size_t kTagBytes = 4;

template <typename T>
concept Number = std::integral<T> || std::is_enum_v<T>;

// 64-bit FNV-1a. It finds accidents in a saved artifact, which has no digest beside it.
uint64_t Checksum(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return hash;
}

// Each record's fields in stored order. `io` is a Writer or a Reader, so the two cannot disagree.
template <typename Record>
void Fields(auto& io, Record& record) {
  using Plain = std::remove_const_t<Record>;
  if constexpr (std::same_as<Plain, Argument>) {
    io(record.dtype, record.access, record.shape, record.strides);
  } else if constexpr (std::same_as<Plain, Formula>) {
    io(record.op, record.a, record.b);
  } else if constexpr (std::same_as<Plain, Precondition>) {
    io(record.value, record.least, record.most, record.reason);
  } else if constexpr (std::same_as<Plain, Binding>) {
    io(record.kind, record.position);
  } else if constexpr (std::same_as<Plain, tile::Function>) {
    io(record.symbol, record.registers, record.tables, record.tiles, record.instructions);
  } else if constexpr (std::same_as<Plain, tile::Tile>) {
    io(record.dtype, record.rows, record.columns, record.valid_rows, record.valid_columns,
       record.owner, record.address, record.slot_bytes, record.slot);
  } else if constexpr (std::same_as<Plain, tile::Instruction>) {
    io(record.opcode, record.tiles, record.numbers);
  } else if constexpr (std::same_as<Plain, tile::Number>) {
    io(record.is_register, record.value);
  } else {
    static_assert(std::same_as<Plain, Step>);
    io(record.symbol, record.wave, record.task_count, record.task_cost, record.block_threads,
       record.bindings);
  }
}

// Calls `section(tag, fields...)` for each section, in stored order.
void Sections(auto& artifact, auto section) {
  section("NEED", artifact.abi_version, artifact.target, artifact.required_features);
  section("SIZE", artifact.formulas);
  section("ARGS", artifact.arguments);
  section("PLAN", artifact.scratch_bytes, artifact.thread_scratch_bytes, artifact.steps);
  section("CODE", artifact.code);
  section("cubn", artifact.cubin);
  section("tile", artifact.tile_program);
  section("cond", artifact.preconditions);
}

// Such a section is one string or list, and is left out if that is empty.
bool IsOptional(std::string_view tag) { return tag[0] >= 'a' && tag[0] <= 'z'; }

class Writer {
 public:
  void operator()(const auto&... values) { (Put(values), ...); }
  void Append(std::string_view bytes) { bytes_ += bytes; }
  const std::string& bytes() const { return bytes_; }

 private:
  template <Number T>
  void Put(const T& value) {
    for (size_t i = 0; i < sizeof(T); ++i) {
      bytes_ += static_cast<char>(static_cast<uint64_t>(value) >> (8 * i));
    }
  }
  void Put(const std::string& text) {
    Put(static_cast<uint32_t>(text.size()));
    Append(text);
  }
  template <typename T>
  void Put(const std::vector<T>& items) {
    Put(static_cast<uint32_t>(items.size()));
    for (const T& item : items) Put(item);
  }
  template <typename Record>
  void Put(const Record& record) {
    Fields(*this, record);
  }

  std::string bytes_;
};

// A read past the end gives zeros and sets `overran`.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  void operator()(auto&... values) { (Get(values), ...); }
  std::string_view Take(uint64_t count) {
    overran_ |= count > rest_.size();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view rest() const { return rest_; }
  bool overran() const { return overran_; }

 private:
  template <Number T>
  void Get(T& value) {
    const std::string_view bytes = Take(sizeof(T));
    uint64_t bits = 0;
    for (size_t i = 0; i < bytes.size(); ++i) {
      bits |= uint64_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
    }
    value = static_cast<T>(bits);
  }
  void Get(std::string& text) {
    uint32_t size = 0;
    Get(size);
    text = Take(size);
  }
  // Grows item by item, so that a false count allocates no more than the bytes can back.
  template <typename T>
  void Get(std::vector<T>& items) {
    uint32_t count = 0;
    Get(count);
    while (items.size() < count && !overran_) Get(items.emplace_back());
  }
  template <typename Record>
  void Get(Record& record) {
    Fields(*this, record);
  }

  std::string_view rest_;
  bool overran_ = false;
};

// What is wrong, if anything.
using Problem = std::optional<std::string>;

Problem ReadHeader(Reader& reader) {
  if (reader.Take(kMagic.size()) != kMagic) return "these bytes are not an opkiln artifact";
  uint32_t version = 0;
  reader(version);
  if (!reader.overran() && version != kFormatVersion) {
    return "the artifact has format version " + std::to_string(version) +
           ", but this release reads version " + std::to_string(kFormatVersion);
  }
  uint64_t size = 0;
  uint64_t checksum = 0;
  reader(size, checksum);
  if (reader.overran() || reader.rest().size() < size) return "the artifact is truncated";
  if (reader.rest().size() > size) return "the artifact has bytes after its end";
  if (Checksum(reader.rest()) != checksum) return "the artifact is corrupt: its checksum is wrong";
  return std::nullopt;
}

Problem ReadSections(Reader& reader, Artifact& artifact) {
  std::vector<std::pair<std::string_view, std::string_view>> unread;
  while (!reader.rest().empty()) {
    const std::string_view tag = reader.Take(kTagBytes);
    uint64_t size = 0;
    reader(size);
    const std::string_view payload = reader.Take(size);
    if (reader.overran()) return "a section runs past the end of the artifact";
    unread.emplace_back(tag, payload);
  }
  Problem problem;
  Sections(artifact, [&](std::string_view tag, auto&... fields) {
    const auto found = std::ranges::find_if(unread, [&](auto& s) { return s.first == tag; });
    if (found == unread.end()) {
      if (!IsOptional(tag)) problem = "the artifact has no " + std::string(tag) + " section";
      return;
    }
    Reader section(found->second);
    unread.erase(found);
    section(fields...);
    if (section.overran() || !section.rest().empty()) {
      problem = "the artifact's " + std::string(tag) + " section has the wrong length";
    }
  });
  if (!problem && !std::ranges::all_of(unread, [](auto& s) { return IsOptional(s.first); })) {
    return "the artifact has a repeated section, or one that needs a newer release";
  }
  return problem;
}

// Whether it is a number in range, or one of the first `formulas`.
bool IsSize(Size size, size_t formulas) {
  return size >= 0 ? size <= kMaxFormulaValue : static_cast<size_t>(~size) < formulas;
}

Problem CheckFormula(size_t position, const Artifact& artifact) {
  const auto [op, a, b] = artifact.formulas[position];
  if (op > Formula::Op::kThreads) return "an unknown operator";
  if (op != Formula::Op::kExtent && op != Formula::Op::kStride) {
    return IsSize(a, position) && IsSize(b, position)
               ? Problem()
               : "an operand that is out of range or not yet known";
  }
  const bool exists = a >= 0 && a < std::ssize(artifact.arguments) &&
                      artifact.arguments[a].access != Access::kWrite && b >= 0 &&
                      b < std::ssize(artifact.arguments[a].shape);
  return exists ? Problem() : "an input or an axis that does not exist";
}

Problem CheckArgument(const Argument& argument, size_t formulas) {
  if (static_cast<size_t>(argument.dtype) >= kDTypes.size()) return "an unknown dtype";
  if (argument.access > Access::kReadWrite) return "an unknown kind of access";
  const auto is_size = [&](Size size) { return IsSize(size, formulas); };
  if (!std::ranges::all_of(argument.shape, is_size))
    return "a negative extent, or too many elements";
  if (!std::ranges::all_of(argument.strides, is_size) ||
      (!argument.strides.empty() && argument.strides.size() != argument.shape.size())) {
    return "impossible strides";
  }
  int64_t count = 1;
  for (const Size extent : argument.shape)
    count = Compute(Formula::Op::kMultiply, count, extent >= 0 ? extent : 1);
  return count <= kMaxFormulaValue ? Problem() : "too many elements";
}

Problem CheckStep(const Step& step, const Artifact& artifact) {
  const size_t formulas = artifact.formulas.size();
  if (!IsSize(step.task_count, formulas) || !IsSize(step.task_cost, formulas))
    return "a negative task count or cost";
  for (const auto [kind, position] : step.bindings) {
    if (kind > Binding::Kind::kNumber) return "an unknown kind of binding";
    if (kind == Binding::Kind::kArgument &&
        (position < 0 || position >= std::ssize(artifact.arguments))) {
      return "a binding to an argument that does not exist";
    }
    // An empty intermediate may lie at the very end.
    if (kind == Binding::Kind::kScratch && artifact.scratch_bytes >= 0 &&
        position > artifact.scratch_bytes) {
      return "a binding outside the scratch memory";
    }
    if (!IsSize(position, formulas)) return "a binding to a formula that does not exist";
  }
  return std::nullopt;
}

Problem CheckContents(const Artifact& artifact) {
  const size_t formulas = artifact.formulas.size();
  if (!IsSize(artifact.scratch_bytes, formulas) ||
      !IsSize(artifact.thread_scratch_bytes, formulas)) {
    return "the artifact asks for an impossible amount of scratch memory";
  }
  for (size_t i = 0; i < formulas; ++i) {
    if (const Problem problem = CheckFormula(i, artifact))
      return "formula " + std::to_string(i) + " of the artifact has " + *problem;
  }
  for (const Precondition& precondition : artifact.preconditions) {
    if (precondition.value >= 0 || !IsSize(precondition.value, formulas))
      return "a precondition of the artifact names no formula";
  }
  for (size_t i = 0; i < artifact.arguments.size(); ++i) {
    if (const Problem problem = CheckArgument(artifact.arguments[i], formulas)) {
      return "argument " + std::to_string(i) + " of the artifact has " + *problem;
    }
  }
  for (size_t i = 0; i < artifact.steps.size(); ++i) {
    if (const Problem problem = CheckStep(artifact.steps[i], artifact)) {
      return "step " + std::to_string(i) + " of the artifact has " + *problem;
    }
  }
  if (!std::ranges::is_sorted(artifact.steps, {}, &Step::wave)) {
    return "the artifact's steps are not in wave order";
  }
  return std::nullopt;
}

}  // namespace

std::string EncodeArtifact(const Artifact& artifact) {
  Writer body;
  Sections(artifact, [&](std::string_view tag, const auto&... fields) {
    Writer section;
    section(fields...);
    if (IsOptional(tag) && section.bytes().size() == sizeof(uint32_t)) return;
    body.Append(tag);
    body(uint64_t{section.bytes().size()});
    body.Append(section.bytes());
  });
  Writer file;
  file.Append(kMagic);
  file(kFormatVersion, uint64_t{body.bytes().size()}, Checksum(body.bytes()));
  return file.bytes() + body.bytes();
}

std::variant<Artifact, DecodeError> DecodeArtifact(std::string_view bytes) {
  Reader reader(bytes);
  Artifact artifact;
  Problem problem = ReadHeader(reader);
  if (!problem) problem = ReadSections(reader, artifact);
  if (!problem) problem = CheckContents(artifact);
  if (problem) return DecodeError{*std::move(problem)};
  return artifact;
}

}  // namespace opkiln::abi
