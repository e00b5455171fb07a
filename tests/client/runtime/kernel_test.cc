#include "client/runtime/kernel.h"

#include <elf.h>
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cfenv>
#include <cstring>
#include <fstream>
#include <functional>
#include <limits>
#include <numeric>
#include <set>
#include <sstream>
#include <thread>

#include "abi/artifact_codec.h"
#include "client/runtime/artifact.h"
#include "client/runtime/buffer.h"
#include "client/runtime/cpu_features.h"
#include "client/runtime/thread_pool.h"
#include "compiler/target/target.h"

namespace opkiln::runtime {
namespace {

using abi::Access;
using testing::IsSubstring;

constexpr int64_t kSize = 1000;
constexpr std::array<int64_t, 1> kShape = {kSize};

std::string Contents(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path).rdbuf();
  return bytes.str();
}

std::string Code(const std::string& name) { return Contents("tests/client/runtime/" + name); }

abi::Binding Slot(abi::Size slot) { return {abi::Binding::Kind::kArgument, slot}; }

// Arguments (a, b, half, sum): half = b / 2 and sum += reverse(a / 2), in two waves.
abi::Artifact Sample(int64_t task_cost = 100) {
  const abi::Binding scratch = {abi::Binding::Kind::kScratch, 64};
  return {.target = "sample",
          .arguments = {{DType::kF32, {kSize}, Access::kRead},
                        {DType::kF32, {kSize}, Access::kRead},
                        {DType::kF32, {kSize}, Access::kWrite},
                        {DType::kF32, {kSize}, Access::kReadWrite}},
          .steps = {{"Halve", {Slot(0), scratch}, kSize, task_cost, 0},
                    {"Halve", {Slot(1), Slot(3)}, 0, task_cost, 0},
                    {"Halve", {Slot(1), Slot(2)}, kSize, task_cost * 3, 0},
                    {"AddMirrored", {scratch, Slot(3)}, kSize, task_cost, 1}},
          .scratch_bytes = 64 + kSize * sizeof(float),
          .thread_scratch_bytes = 64,
          .code = Code("steps.so")};
}

Result<Kernel> Load(const abi::Artifact& artifact) {
  return Kernel::Load(abi::EncodeArtifact(artifact));
}

void ExpectError(const Status& status, StatusCode code, const char* message) {
  EXPECT_EQ(status.code(), code) << status.message();
  EXPECT_PRED_FORMAT2(IsSubstring, message, status.message());
}

// The sample's four tensors, side by side in one array.
struct Call {
  explicit Call(float first = 0) : memory(4 * kSize) {
    std::iota(memory.begin(), memory.end(), first);
    expected = memory;
    for (int64_t i = 0; i < kSize; ++i) {
      expected[2 * kSize + i] = memory[kSize + i] / 2;
      expected[3 * kSize + i] += memory[kSize - 1 - i] / 2;
    }
    for (int i = 0; i < 4; ++i) tensors.push_back({&memory[i * kSize], DType::kF32, kShape});
  }

  bool IsRight(const Kernel& kernel, TaskRunner* runner = nullptr) {
    return kernel.Launch(tensors, runner).ok() && memory == expected;
  }

  std::vector<float> memory;
  std::vector<float> expected;
  std::vector<TensorRef> tensors;
};

// Runs pieces one by one from the last, and calls `between` after each.
class BackwardRunner : public TaskRunner {
 public:
  void ParallelFor(int64_t count, Work& work) override {
    ++regions;
    for (int64_t i = count; i > 0; --i) {
      work.Run(i - 1, i);
      if (between) between();
    }
  }

  int regions = 0;
  std::function<void()> between;
};

TEST(KernelTest, GivesTheSameBytesForAnyThreadCount) {
  for (const int64_t cost : {0, 7, 100, 1'000'000}) {
    const Kernel kernel = *Load(Sample(cost));
    EXPECT_TRUE(Call().IsRight(kernel));
    for (const int threads : {1, 2, 3, 8}) {
      ThreadPool pool(threads);
      EXPECT_TRUE(Call(threads).IsRight(kernel, &pool)) << cost << " " << threads;
    }
  }
}

TEST(KernelTest, OpensOneParallelRegionPerExpensiveWave) {
  BackwardRunner runner;
  EXPECT_TRUE(Call().IsRight(*Load(Sample(1)), &runner));
  EXPECT_EQ(runner.regions, 0);
  EXPECT_TRUE(Call().IsRight(*Load(Sample(100)), &runner));
  EXPECT_EQ(runner.regions, 2);
}

TEST(KernelTest, SurvivesALaunchInsideItsRunner) {
  const Kernel kernel = *Load(Sample(10));
  BackwardRunner runner;
  runner.between = [&] { EXPECT_TRUE(Call(5000).IsRight(kernel)); };
  EXPECT_TRUE(Call().IsRight(kernel, &runner));
}

// Halves a vector of any length twice, in two waves.
Kernel DynamicSample() {
  constexpr abi::Size kLength = ~0;
  return *Load({.formulas = {{abi::Formula::Op::kExtent, 0, 0}},
                .arguments = {{DType::kF32, {kLength}, Access::kRead},
                              {DType::kF32, {kLength}, Access::kWrite},
                              {DType::kF32, {kLength}, Access::kWrite}},
                .steps = {{"Halve", {Slot(0), Slot(1)}, kLength, 1000, 0},
                          {"Halve", {Slot(1), Slot(2)}, kLength, 1000, 1}},
                .thread_scratch_bytes = 64,
                .code = Code("steps.so")});
}

TEST(KernelTest, ADynamicLaunchKeepsItsSizesAcrossOneInsideItsRunner) {
  const Kernel kernel = DynamicSample();
  const auto expect_quarters = [&](int64_t length, TaskRunner* runner) {
    std::vector<float> whole(length, 4);
    std::vector<float> half(length);
    std::vector<float> quarter(length);
    const std::array<int64_t, 1> shape = {length};
    const std::array<TensorRef, 3> tensors = {{{whole.data(), DType::kF32, shape},
                                               {half.data(), DType::kF32, shape},
                                               {quarter.data(), DType::kF32, shape}}};
    ASSERT_TRUE(kernel.Launch(tensors, runner).ok());
    EXPECT_EQ(quarter, std::vector<float>(length, 1));
  };
  BackwardRunner runner;
  runner.between = [&] { expect_quarters(3, nullptr); };
  for (const int64_t length : {50, 0, 20}) expect_quarters(length, &runner);
  EXPECT_EQ(runner.regions, 4);
  EXPECT_TRUE(Call().IsRight(*Load(Sample())));
}

TEST(KernelTest, LaunchesFromManyThreadsAtOnce) {
  const Kernel kernel = *Load(Sample());
  ThreadPool pool(2);
  std::vector<std::jthread> callers(4);
  for (int t = 0; t < 4; ++t) {
    callers[t] = std::jthread([&, t] {
      for (int i = 0; i < 100; ++i) EXPECT_TRUE(Call(t * 100 + i).IsRight(kernel, &pool));
    });
  }
}

TEST(KernelTest, IgnoresAndKeepsTheCallersRoundingMode) {
  const Kernel kernel = *Load(Sample());
  Call call;
  volatile float tiny = std::numeric_limits<float>::denorm_min();
  call.memory[kSize] = tiny;
  std::fesetround(FE_UPWARD);
  const Status status = kernel.Launch(call.tensors);
  const volatile float halved_by_caller = tiny * 0.5F;
  std::fesetround(FE_TONEAREST);
  ASSERT_TRUE(status.ok());
  EXPECT_EQ(call.memory[2 * kSize], 0);
  EXPECT_GT(float{halved_by_caller}, 0);
}

TEST(KernelTest, RefusesTensorsThatDoNotFit) {
  const Kernel kernel = *Kernel::Load(abi::EncodeArtifact(Sample()), {"a", "b", "half", "sum"});
  const auto expect = [&](const char* message, void (*change)(Call&)) {
    Call call;
    const std::vector<float> before = call.memory;
    change(call);
    ExpectError(kernel.Launch(call.tensors), StatusCode::kBadArgument, message);
    EXPECT_EQ(call.memory, before);
  };
  expect("takes 4 tensors, but got 3", [](Call& c) { c.tensors.pop_back(); });
  expect("'b' is i32[1000], but the kernel takes f32[1000]",
         [](Call& c) { c.tensors[1].dtype = DType::kI32; });
  expect("'half' is f32[], but", [](Call& c) { c.tensors[2].shape = {}; });
  expect("'a' is null", [](Call& c) { c.tensors[0].data = nullptr; });
  expect("'a' is not aligned to 4",
         [](Call& c) { c.tensors[0].data = static_cast<char*>(c.tensors[0].data) + 2; });
  expect("'b' overlaps argument 'half'", [](Call& c) { c.tensors[1].data = &c.memory[kSize + 1]; });
  expect("'half' overlaps argument 'sum'", [](Call& c) { c.tensors[3].data = c.tensors[2].data; });
}

TEST(KernelTest, LetsInputsOverlap) {
  Call call;
  call.tensors[1].data = call.tensors[0].data;
  ASSERT_TRUE(Load(Sample())->Launch(call.tensors).ok());
  EXPECT_EQ(call.memory[2 * kSize + 6], 3);
}

// Few tensors are compared in pairs, and many are sorted.
TEST(KernelTest, FindsEveryOverlapAmongFewAndManyTensors) {
  const std::array<int64_t, 1> shape = {2};
  for (const size_t count : {3, 8, 9, 12}) {
    abi::Artifact artifact = {.arguments = {count, {DType::kF32, {2}, Access::kRead}}};
    artifact.arguments[1].access = Access::kReadWrite;
    artifact.arguments.back().access = Access::kWrite;
    const Kernel kernel = *Load(artifact);
    const auto is_written = [&](size_t slot) { return slot == 1 || slot == count - 1; };
    std::vector<float> memory(4 * count);
    for (size_t pair = 0; pair < count * count; ++pair) {
      const size_t moved = pair / count;
      const size_t met = pair % count;
      std::vector<TensorRef> tensors(count, {nullptr, DType::kF32, shape});
      for (size_t slot = 0; slot < count; ++slot) tensors[slot].data = &memory[4 * slot];
      tensors[moved].data = &memory[4 * met + 2];
      EXPECT_TRUE(kernel.Launch(tensors).ok()) << moved << " right after " << met;
      tensors[moved].data = &memory[4 * met + 1];
      const bool clashes = moved != met && (is_written(moved) || is_written(met));
      EXPECT_EQ(kernel.Launch(tensors).ok(), !clashes) << moved << " inside " << met;
    }
  }
}

TEST(KernelTest, TakesNullForAnEmptyTensor) {
  const std::array<int64_t, 2> shape = {3, 0};
  const std::array<TensorRef, 1> tensors = {{{nullptr, DType::kF32, shape}}};
  EXPECT_TRUE(Load({.arguments = {{DType::kF32, {3, 0}, Access::kWrite}}})->Launch(tensors).ok());
}

TEST(KernelTest, ReportsAFailedStep) {
  const Kernel kernel = *Load({.arguments = {{DType::kI32, {kSize}, Access::kReadWrite}},
                               .steps = {{"Invert", {Slot(0)}, kSize, 100}},
                               .code = Code("steps.so")});
  ThreadPool pool(2);
  std::vector<int32_t> x(kSize, 8);
  const std::array<TensorRef, 1> tensors = {{{x.data(), DType::kI32, kShape}}};
  x.back() = 0;
  ExpectError(kernel.Launch(tensors, &pool), StatusCode::kKernelFailed, "division by zero");
  std::ranges::fill(x, 8);
  EXPECT_TRUE(kernel.Launch(tensors, &pool).ok());
  EXPECT_EQ(x, std::vector(kSize, 125));
}

TEST(KernelTest, ReportsAFailedScratchAllocation) {
  for (const auto field : {&abi::Artifact::scratch_bytes, &abi::Artifact::thread_scratch_bytes}) {
    abi::Artifact artifact = Sample();
    artifact.*field = abi::kMaxFormulaValue;
    ExpectError(Load(artifact)->Launch(Call().tensors), StatusCode::kOutOfMemory, "scratch");
    EXPECT_TRUE(Call().IsRight(*Load(Sample())));
  }
}

TEST(KernelTest, RefusesWhatThisMachineCannotRun) {
  const auto expect = [](const char* message, void (*change)(abi::Artifact&)) {
    abi::Artifact artifact = Sample();
    change(artifact);
    ExpectError(Load(artifact).status(), StatusCode::kUnsupported, message);
  };
  expect("ABI version 99", [](abi::Artifact& a) { a.abi_version = 99; });
  expect("lacks sve", [](abi::Artifact& a) { a.required_features = {"sve"}; });
  expect("another architecture", [](abi::Artifact& a) {
    a.code[offsetof(Elf64_Ehdr, e_machine)] = static_cast<char>(EM_AARCH64);
  });
}

TEST(FindDeviceTest, GoesByTheWholeNameOfATarget) {
  EXPECT_EQ(*FindDevice("sm_90"), abi::Device::kCuda);
  ExpectError(FindDevice("sm_999").status(), StatusCode::kUnsupported, "'sm_999'; it runs x86-64");
}

TEST(KernelTest, RefusesBadCode) {
  const auto expect = [](const char* message, void (*change)(abi::Artifact&)) {
    abi::Artifact artifact = Sample();
    change(artifact);
    ExpectError(Load(artifact).status(), StatusCode::kBadArtifact, message);
  };
  expect("not an ELF file", [](abi::Artifact& a) { a.code.clear(); });
  expect("no function 'Absent'", [](abi::Artifact& a) { a.steps[0].symbol = "Absent"; });
  expect("symbol 'Elsewhere'", [](abi::Artifact& a) { a.code = Code("steps_with_import.so"); });
  expect("relocations", [](abi::Artifact& a) { a.code = Code("steps_with_relocation.so"); });
  expect("writable and executable", [](abi::Artifact& a) {
    Elf64_Ehdr header;
    std::memcpy(&header, a.code.data(), sizeof(header));
    for (int i = 0; i < header.e_phnum; ++i) {
      a.code[header.e_phoff + i * sizeof(Elf64_Phdr) + offsetof(Elf64_Phdr, p_flags)] |= PF_W;
    }
  });
  ExpectError(Kernel::Load("input x: f32[2]").status(), StatusCode::kBadArtifact, "not an opkiln");
}

TEST(CodeImageTest, RefusesEveryTruncation) {
  const std::string code = Code("steps.so");
  for (size_t size = 0; size < code.size(); ++size) {
    ASSERT_FALSE(CodeImage::Load(std::string_view(code).substr(0, size)).ok()) << size;
  }
}

TEST(CodeImageTest, LoadsOrRefusesWhicheverByteIsDamaged) {
  std::string code = Code("steps.so");
  int refused = 0;
  for (char& byte : code) {
    byte = static_cast<char>(~byte);
    refused += CodeImage::Load(code).ok() ? 0 : 1;
    byte = static_cast<char>(~byte);
  }
  EXPECT_GT(refused, 50);
}

TEST(KernelTest, FiveThousandLiveAtOnceWithFewDescriptors) {
  rlimit limit{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
  limit.rlim_cur = 1024;
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
  const std::string bytes = abi::EncodeArtifact(Sample());
  std::vector<Kernel> kernels;
  while (kernels.size() < 5000) kernels.push_back(*Kernel::Load(bytes));
  for (const Kernel& kernel : kernels) ASSERT_TRUE(Call().IsRight(kernel));
  EXPECT_EQ(Contents("/proc/self/maps").find(" rwx"), std::string::npos);
}

TEST(CpuFeaturesTest, HostIsTheWidestTargetThatThisCpuSupports) {
  Target best;
  for (const Target& target : AllTargets()) {
    if (target.triple.starts_with("x86_64") && target.features.size() > best.features.size() &&
        std::ranges::all_of(target.features, CpuSupports)) {
      best = target;
    }
  }
  EXPECT_EQ(*HostTarget(), best.name);
}

TEST(BufferTest, LargeOnesStartOnDifferentLinesOfAPage) {
  std::set<uintptr_t> offsets;
  for (int i = 0; i < 16; ++i) {
    const Buffer buffer = *Buffer::Allocate(size_t{64} << 10 << i % 8);
    std::memset(buffer.data(), 1, buffer.size());
    const auto address = reinterpret_cast<uintptr_t>(buffer.data());
    EXPECT_EQ(address % 64, 0U);
    offsets.insert(address % 4096);
  }
  EXPECT_EQ(offsets.size(), 16U);
}

}  // namespace
}  // namespace opkiln::runtime
