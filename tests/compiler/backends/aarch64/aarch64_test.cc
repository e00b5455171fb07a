#include <elf.h>

#include <cstring>
#include <string>
#include <utility>

#include "abi/artifact_codec.h"
#include "absl/strings/substitute.h"
#include "base/status_macros.h"
#include "client/runtime/kernel.h"
#include "compiler/compile.h"
#include "compiler/graph/text.h"
#include "gmock/gmock.h"
#include "tests/compiler/backends/aarch64/emulator.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr std::string_view kSoftmax = "input x: f32[5, 67]\noutput y = softmax(x)";

// One for all tests: starting qemu takes longer than most kernels do.
Aarch64Emulator& Emulator() {
  static Aarch64Emulator emulator;
  return emulator;
}

absl::StatusOr<Runner> CompileForEmulator(const Graph& graph) {
  OPKILN_ASSIGN_OR_RETURN(const Compilation compiled,
                          Compile(graph, FindTarget("aarch64").value(), {.verifies = true}));
  return [artifact = abi::EncodeArtifact(compiled.artifact),
          graph](std::span<const Tensor> inputs) -> absl::StatusOr<std::vector<Tensor>> {
    OPKILN_ASSIGN_OR_RETURN(auto after, Emulator().Launch(artifact, ArgumentsFor(graph, inputs)));
    return ResultsAmong(graph, inputs, std::move(after));
  };
}

INSTANTIATE_TEST_SUITE_P(Aarch64, MachineTest,
                         ::testing::Values(Machine{"Neon", CompileForEmulator}),
                         ::testing::PrintToStringParamName());

// NEON has no instruction for many of these, and LLVM must not call a library instead.
TEST_P(MachineTest, CastsBetweenAllTypes) {
  for (const DTypeInfo& from : kDTypes) {
    for (const DTypeInfo& to : kDTypes) {
      Check(absl::Substitute("input x: $0[19]\noutput y = $1(x)", from.name, to.name));
    }
  }
}

TEST_P(MachineTest, DivisionsOfAllTypes) {
  for (const DTypeInfo& type : kDTypes) {
    if (type.dtype == DType::kBool) continue;
    Check(
        absl::Substitute("input x, y: $0[19]\noutput z = x / select(y == 0, $0(7), y)", type.name));
  }
}

// NEON converts vectors of 64-bit integers only to f64. Going that way would round these twice.
TEST_P(MachineTest, LongIntegersRoundOnceIntoF32) {
  constexpr int64_t kAboveTie = (int64_t{1} << 60) + (int64_t{1} << 36) + 1;
  for (const char* dtype : {"i64", "u64"}) {
    const std::string text = absl::Substitute("input x: $0[9]\noutput y = f32(x)", dtype);
    EXPECT_EQ((Run<float, int64_t>(text, {std::vector(9, kAboveTie)}).value()),
              std::vector(9, 0x1p60F + 0x1p37F));
  }
}

abi::Artifact ArtifactOf(std::string_view text, std::string_view target) {
  return Compile(ParseGraph(text).value(), FindTarget(target).value()).value().artifact;
}

std::string AssemblyOf(std::string_view text) {
  const Compilation compiled =
      Compile(ParseGraph(text).value(), FindTarget("aarch64").value(), {.explains = true}).value();
  return std::ranges::find(compiled.stages, "codegen", &StageReport::name)->text;
}

TEST(Aarch64Test, IsTheHostTargetThere) { EXPECT_EQ(Emulator().HostTarget().value(), "aarch64"); }

TEST(Aarch64Test, EachArchitectureRefusesTheOthersArtifacts) {
  abi::Artifact arm = ArtifactOf(kSoftmax, "aarch64");
  abi::Artifact x86 = ArtifactOf(kSoftmax, "x86-64-v3");
  const auto here = [&] { return runtime::Kernel::Load(abi::EncodeArtifact(arm)).status(); };
  const auto there = [&] { return Emulator().Launch(abi::EncodeArtifact(x86), {}).status(); };
  EXPECT_THAT(here().message(), HasSubstr("compiled for aarch64, but this CPU lacks neon"));
  EXPECT_THAT(there().message(), HasSubstr("compiled for x86-64-v3, but this CPU lacks avx"));

  arm.required_features.clear();
  x86.required_features.clear();
  EXPECT_THAT(here().message(), HasSubstr("another architecture"));
  EXPECT_THAT(there().message(), HasSubstr("another architecture"));
}

// qemu has only the host's pages, so larger ones are checked in the file.
TEST(Aarch64Test, SegmentsShareNoPageOf64KiBAndAreNotPadded) {
  constexpr uint64_t kPage = 64 << 10;
  const std::string code = ArtifactOf(kSoftmax, "aarch64").code;
  EXPECT_LT(code.size(), 8 << 10);
  Elf64_Ehdr header;
  std::memcpy(&header, code.data(), sizeof(header));
  uint64_t end = 0;
  for (int i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    std::memcpy(&segment, &code[header.e_phoff + i * sizeof(segment)], sizeof(segment));
    if (segment.p_type != PT_LOAD) continue;
    EXPECT_GE(segment.p_vaddr / kPage * kPage, end);
    end = segment.p_vaddr + segment.p_memsz;
  }
  EXPECT_GT(end, 0);
}

TEST(Aarch64Test, ExtremesOfARowNeedNoComparisons) {
  const std::string assembly = AssemblyOf(
      "input x: f32[5, 256]\n"
      "output high = reduce_max(x, axes=[1])\n"
      "output low = reduce_min(x, axes=[1])");
  EXPECT_THAT(assembly, ContainsRegex("fmax\\s+v[0-9]+\\.4s"));
  EXPECT_THAT(assembly, ContainsRegex("fmin\\s+v[0-9]+\\.4s"));
  EXPECT_THAT(assembly, Not(HasSubstr("fcm")));
}

}  // namespace
}  // namespace opkiln::testing
