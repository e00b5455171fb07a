#include "abi/artifact_codec.h"

#include <gtest/gtest.h>

#include <string>
#include <variant>

namespace opkiln::abi {
namespace {

using testing::IsSubstring;

constexpr size_t kHeaderBytes = 28;

Artifact Sample() {
  return {.target = "x86-64-v3",
          .required_features = {"avx2", "fma"},
          .arguments = {{DType::kF16, {3, int64_t{1} << 33}, Access::kRead},
                        {DType::kI64, {}, Access::kReadWrite},
                        {DType::kBool, {0}, Access::kWrite}},
          .steps = {{"first", {{Binding::Kind::kArgument, 0}, {Binding::Kind::kScratch, 64}}, 7, 9},
                    {"second", {{Binding::Kind::kArgument, 2}}, int64_t{1} << 35, 1, 1}},
          .scratch_bytes = 128,
          .thread_scratch_bytes = 4096,
          .code = std::string("\0\xff code", 7)};
}

std::string ErrorOf(std::string_view bytes) {
  const auto decoded = DecodeArtifact(bytes);
  const auto* error = std::get_if<DecodeError>(&decoded);
  return error != nullptr ? error->message : "no error";
}

// These three state docs/formats.md again, apart from the codec.
std::string Little(uint64_t value, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(value >> (8 * i));
  return text;
}

std::string Section(const std::string& tag, const std::string& payload) {
  return tag + Little(payload.size(), 8) + payload;
}

std::string WithHeader(const std::string& body, uint32_t version = 1) {
  uint64_t hash = 14695981039346656037U;
  for (const unsigned char byte : body) hash = (hash ^ byte) * 1099511628211U;
  return "\x89OPKILN\n" + Little(version, 4) + Little(body.size(), 8) + Little(hash, 8) + body;
}

std::string SampleBody() { return EncodeArtifact(Sample()).substr(kHeaderBytes); }

TEST(ArtifactCodecTest, RoundTrips) {
  for (const Artifact& artifact : {Sample(), Artifact()}) {
    EXPECT_EQ(std::get<Artifact>(DecodeArtifact(EncodeArtifact(artifact))), artifact);
  }
}

TEST(ArtifactCodecTest, ACubinIsASectionThatReadersMaySkip) {
  Artifact artifact = Sample();
  artifact.cubin = "elf";
  const std::string bytes = EncodeArtifact(artifact);
  EXPECT_EQ(bytes, WithHeader(SampleBody() + Section("cubn", Little(3, 4) + "elf")));
  EXPECT_EQ(std::get<Artifact>(DecodeArtifact(bytes)), artifact);
}

TEST(ArtifactCodecTest, PreconditionsAreASectionThatReadersMaySkip) {
  Artifact artifact = Sample();
  artifact.formulas = {{Formula::Op::kExtent, 0, 0}};
  artifact.preconditions = {{~int64_t{0}, 1, 9, "why"}};
  const std::string bytes = EncodeArtifact(artifact);
  const std::string record =
      Little(~uint64_t{0}, 8) + Little(1, 8) + Little(9, 8) + Little(3, 4) + "why";
  EXPECT_TRUE(bytes.ends_with(Section("cond", Little(1, 4) + record)));
  EXPECT_EQ(std::get<Artifact>(DecodeArtifact(bytes)), artifact);
}

TEST(ArtifactCodecTest, WritesTheDocumentedLayout) {
  const Artifact artifact = {.target = "t",
                             .required_features = {"f"},
                             .formulas = {{Formula::Op::kMultiply, 2, 3}},
                             .arguments = {{DType::kF32, {5}, Access::kWrite, {~0}}},
                             .steps = {{"s", {{Binding::Kind::kScratch, 64}}, 6, 7, 8, 9}},
                             .scratch_bytes = 128,
                             .thread_scratch_bytes = 256,
                             .code = "c"};
  const std::string one = Little(1, 4);
  EXPECT_EQ(EncodeArtifact(artifact),
            WithHeader(Section("NEED", one + one + "t" + one + one + "f") +
                       Section("SIZE", one + Little(4, 1) + Little(2, 8) + Little(3, 8)) +
                       Section("ARGS", one + Little(11, 1) + Little(1, 1) + one + Little(5, 8) +
                                           one + Little(-1, 8)) +
                       Section("PLAN", Little(128, 8) + Little(256, 8) + one + one + "s" +
                                           Little(8, 4) + Little(6, 8) + Little(7, 8) +
                                           Little(9, 4) + one + Little(1, 1) + Little(64, 8)) +
                       Section("CODE", one + "c")));
}

TEST(ArtifactCodecTest, RefusesEveryTruncation) {
  const std::string bytes = EncodeArtifact(Sample());
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_PRED_FORMAT2(IsSubstring, size < 8 ? "not an opkiln artifact" : "truncated",
                        ErrorOf(bytes.substr(0, size)));
  }
  const std::string body = SampleBody();
  for (size_t size = 0; size < body.size(); ++size) {
    EXPECT_NE(ErrorOf(WithHeader(body.substr(0, size))), "no error") << size;
  }
}

TEST(ArtifactCodecTest, RefusesEveryFlippedBit) {
  const std::string bytes = EncodeArtifact(Sample());
  for (size_t bit = 0; bit < bytes.size() * 8; ++bit) {
    std::string damaged = bytes;
    damaged[bit / 8] ^= static_cast<char>(1 << bit % 8);
    EXPECT_NE(ErrorOf(damaged), "no error") << bit;
  }
}

TEST(ArtifactCodecTest, AcceptsOnlyWhatItWouldWrite) {
  const std::string body = SampleBody();
  for (size_t i = 0; i < body.size(); ++i) {
    std::string changed = body;
    changed[i] = '\xff';
    const auto decoded = DecodeArtifact(WithHeader(changed));
    if (const auto* artifact = std::get_if<Artifact>(&decoded)) {
      EXPECT_EQ(EncodeArtifact(*artifact), WithHeader(changed)) << i;
    }
  }
}

TEST(ArtifactCodecTest, NamesAnotherFormatVersion) {
  EXPECT_PRED_FORMAT2(IsSubstring, "format version 2", ErrorOf(WithHeader(SampleBody(), 2)));
}

TEST(ArtifactCodecTest, SkipsOnlyLowerCaseSections) {
  EXPECT_EQ(std::get<Artifact>(DecodeArtifact(WithHeader(Section("note", "hi") + SampleBody()))),
            Sample());
  EXPECT_PRED_FORMAT2(IsSubstring, "newer release",
                      ErrorOf(WithHeader(SampleBody() + Section("NOTE", "hi"))));
  EXPECT_PRED_FORMAT2(IsSubstring, "repeated", ErrorOf(WithHeader(SampleBody() + SampleBody())));
}

TEST(ArtifactCodecTest, RefusesImpossibleContents) {
  const auto expect = [](const char* message, void (*change)(Artifact&)) {
    Artifact artifact = Sample();
    change(artifact);
    EXPECT_PRED_FORMAT2(IsSubstring, message, ErrorOf(EncodeArtifact(artifact)));
  };
  expect("unknown dtype", [](Artifact& a) { a.arguments[0].dtype = DType{99}; });
  expect("kind of access", [](Artifact& a) { a.arguments[0].access = Access{3}; });
  expect("negative extent", [](Artifact& a) { a.arguments[0].shape[0] = -1; });
  expect("too many elements", [](Artifact& a) { a.arguments[0].shape[0] = int64_t{1} << 31; });
  expect("does not exist", [](Artifact& a) { a.steps[1].bindings[0].position = 3; });
  expect("outside the scratch", [](Artifact& a) { a.scratch_bytes = 63; });
  expect("impossible amount", [](Artifact& a) { a.thread_scratch_bytes = ~uint64_t{0}; });
  expect("negative task count", [](Artifact& a) { a.steps[0].task_count = -1; });
  expect("names no formula", [](Artifact& a) { a.preconditions = {{~int64_t{0}, 0, 1, ""}}; });
  expect("wave order", [](Artifact& a) { a.steps[0].wave = 2; });
}

}  // namespace
}  // namespace opkiln::abi
