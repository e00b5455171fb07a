// The GPU back end without a GPU.

#include <algorithm>
#include <set>

#include "abi/gpu_features.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "compiler/compile.h"
#include "tests/compiler/backends/cuda/emulated_gpu.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

INSTANTIATE_TEST_SUITE_P(Emulated, MachineTest, ::testing::Values(EmulatedGpu()),
                         ::testing::PrintToStringParamName());

absl::Status CheckWithoutBarrier(const Graph& graph, int which) {
  const auto remove_barrier = [which](loop::Function& function) {
    int seen = 0;
    for (loop::Instruction& instruction : function.instructions) {
      if (instruction.opcode == loop::Opcode::kBarrier && seen++ == which)
        instruction.opcode = loop::Opcode::kVariable;
    }
  };
  return EmulatedGpu(remove_barrier).Check(graph);
}

TEST(EmulatorTest, FindsEachMissingBarrier) {
  // One barrier within a row's reduction, and one between rows.
  const Graph graph = ParseGraph(R"(input x: f32[1100, 2048]
                                    output y = x - reduce_sum(x, axes=[1], keep_dims=true)
                                    output columns = reduce_sum(x, axes=[0]))")
                          .value();
  for (const int which : {0, 1})
    EXPECT_EQ(CheckWithoutBarrier(graph, which).message(), "a race on shared memory") << which;
}

TEST(EmulatorTest, FindsTheMissingBarrierOfATile) {
  const Graph graph = ParseGraph("input x: f32[33, 35]\noutput y = transpose(x, [1, 0])").value();
  EXPECT_EQ(CheckWithoutBarrier(graph, 0).message(), "a race on shared memory");
}

TEST(EmulatorTest, FindsAnAccessPastTheEnd) {
  const auto shift_loads = [](loop::Function& function) {
    for (loop::Instruction& instruction : function.instructions) {
      if (instruction.opcode == loop::Opcode::kLoad) ++instruction.memory.offset;
    }
  };
  const Graph graph = ParseGraph("input x: f32[33]\noutput y = -x").value();
  EXPECT_EQ(EmulatedGpu(shift_loads).Check(graph).message(), "an access out of bounds");
}

TEST(PtxTest, ADynamicRowIsLoadedOnceIfItFitsInRegisters) {
  const Graph graph = ParseGraph("input x: f32[b, n]\noutput y = softmax(x)").value();
  const abi::Artifact artifact = Compile(graph, FindTarget("sm_90").value()).value().artifact;
  const std::vector<std::string> kernels = absl::StrSplit(artifact.code, ".entry");
  // Eight copies in each kernel that holds its row, and four for each pass in the one that loops.
  std::multiset<size_t> loads;
  for (const std::string& kernel : std::span(kernels).subspan(1))
    loads.insert(std::vector<std::string>(absl::StrSplit(kernel, "ld.global")).size() - 1);
  EXPECT_EQ(loads, (std::multiset<size_t>{8, 8, 8, 8, 8, 8, 12}));
}

TEST(PtxTest, ATransposeUsesSharedMemoryUnlessItHasWholeVectorsOrIsNarrow) {
  const auto is_shared = [](const char* shape) {
    const Graph graph =
        ParseGraph(absl::Substitute("input x: f32[$0]\noutput y = transpose(x, [1, 0])", shape))
            .value();
    return absl::StrContains(Compile(graph, FindTarget("sm_90").value()).value().artifact.code,
                             "ld.shared");
  };
  for (const char* shape : {"1001, 1024", "1024, 1001", "b, n"})
    EXPECT_TRUE(is_shared(shape)) << shape;
  for (const char* shape : {"1024, 1024", "3, 1001", "1001, 3"})
    EXPECT_FALSE(is_shared(shape)) << shape;
}

TEST(PtxTest, APairOfHalvesIsRoundedBeforeItIsStored) {
  for (const char* dtype : {"f16", "bf16"}) {
    const Graph graph =
        ParseGraph(absl::Substitute("input x: $0[256, 6]\ninput b: $0[6]\noutput y = x + b", dtype))
            .value();
    const std::string ptx = Compile(graph, FindTarget("sm_90").value()).value().artifact.code;
    EXPECT_TRUE(absl::StrContains(ptx, absl::StrCat("cvt.rn.", dtype))) << ptx;
  }
}

TEST(PtxTest, AKernelThatMayStartEarlyWaitsBeforeItTouchesMemory) {
  const Graph graph = ParseGraph("input x: f32[4096]\noutput y = -x").value();
  const abi::Artifact early = Compile(graph, FindTarget("sm_90").value()).value().artifact;
  EXPECT_EQ(std::ranges::count(early.required_features, abi::kGpuEarlyStart), 1);
  ASSERT_TRUE(absl::StrContains(early.code, "ld.global")) << early.code;
  EXPECT_LT(early.code.find("griddepcontrol.wait"), early.code.find("ld.global")) << early.code;
  EXPECT_FALSE(absl::StrContains(early.code, "ld.global.nc")) << early.code;

  const abi::Artifact plain = Compile(graph, FindTarget("sm_80").value()).value().artifact;
  EXPECT_EQ(std::ranges::count(plain.required_features, abi::kGpuEarlyStart), 0);
  EXPECT_FALSE(absl::StrContains(plain.code, "griddepcontrol")) << plain.code;
  EXPECT_TRUE(absl::StrContains(plain.code, "ld.global.nc")) << plain.code;
}

TEST(PtxTest, RowsUseWideAccessesAndShufflesAndNothingApproximate) {
  const Graph graph = ParseGraph("input x: f32[4096, 1024]\noutput y = softmax(x)").value();
  for (const char* name : {"sm_80", "sm_90"}) {
    const std::string ptx = Compile(graph, FindTarget(name).value()).value().artifact.code;
    for (const std::string& wanted : std::vector<std::string>{
             absl::StrCat(".target ", name), ".v2.b64", "st.global.v4", "shfl.sync.bfly"}) {
      EXPECT_TRUE(absl::StrContains(ptx, wanted)) << wanted;
    }
    // Without a rounding mode, the assembler would be free to contract.
    for (const char* unwanted : {".approx", ".ftz", ".local", "add.f32", "mul.f32"}) {
      EXPECT_FALSE(absl::StrContains(ptx, unwanted)) << unwanted;
    }
  }
}

}  // namespace
}  // namespace opkiln::testing
