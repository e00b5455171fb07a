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
constexpr uint64_t kMaxBytes = uint64_t{1} << 62;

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
    io(record.dtype, record.access, record.shape);
  } else if constexpr (std::same_as<Plain, Binding>) {
    io(record.kind, record.position);
  } else {
    static_assert(std::same_as<Plain, Step>);
    io(record.symbol, record.wave, record.task_count, record.task_cost, record.block_threads,
       record.bindings);
  }
}

// Calls `section(tag, fields...)` for each section, in stored order.
void Sections(auto& artifact, auto section) {
  section("NEED", artifact.abi_version, artifact.target, artifact.required_features);
  section("ARGS", artifact.arguments);
  section("PLAN", artifact.scratch_bytes, artifact.thread_scratch_bytes, artifact.steps);
  section("CODE", artifact.code);
}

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
    const bool may_be_skipped = tag[0] >= 'a' && tag[0] <= 'z';
    if (!may_be_skipped) unread.emplace_back(tag, payload);
  }
  Problem problem;
  Sections(artifact, [&](std::string_view tag, auto&... fields) {
    const auto found = std::ranges::find_if(unread, [&](auto& s) { return s.first == tag; });
    if (found == unread.end()) {
      problem = "the artifact has no " + std::string(tag) + " section";
      return;
    }
    Reader section(found->second);
    unread.erase(found);
    section(fields...);
    if (section.overran() || !section.rest().empty()) {
      problem = "the artifact's " + std::string(tag) + " section has the wrong length";
    }
  });
  if (!problem && !unread.empty()) {
    return "the artifact has a repeated section, or one that needs a newer release";
  }
  return problem;
}

Problem CheckArgument(const Argument& argument) {
  if (static_cast<size_t>(argument.dtype) >= kDTypes.size()) return "an unknown dtype";
  if (argument.access > Access::kReadWrite) return "an unknown kind of access";
  if (std::ranges::any_of(argument.shape, [](int64_t n) { return n < 0; })) {
    return "a negative extent";
  }
  if (std::ranges::count(argument.shape, 0) > 0) return std::nullopt;
  uint64_t room = kMaxBytes / ByteWidth(argument.dtype);
  for (const int64_t extent : argument.shape) room /= extent;
  if (room == 0) return "too many elements";
  return std::nullopt;
}

Problem CheckStep(const Step& step, const Artifact& artifact) {
  if (step.task_count < 0 || step.task_cost < 0) return "a negative task count or cost";
  for (const Binding& binding : step.bindings) {
    if (binding.kind > Binding::Kind::kScratch) return "an unknown kind of binding";
    if (binding.kind == Binding::Kind::kArgument && binding.position >= artifact.arguments.size()) {
      return "a binding to an argument that does not exist";
    }
    // An empty intermediate may lie at the very end.
    if (binding.kind == Binding::Kind::kScratch && binding.position > artifact.scratch_bytes) {
      return "a binding outside the scratch memory";
    }
  }
  return std::nullopt;
}

Problem CheckContents(const Artifact& artifact) {
  if (std::max(artifact.scratch_bytes, artifact.thread_scratch_bytes) > kMaxBytes) {
    return "the artifact asks for an impossible amount of scratch memory";
  }
  for (size_t i = 0; i < artifact.arguments.size(); ++i) {
    if (const Problem problem = CheckArgument(artifact.arguments[i])) {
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
