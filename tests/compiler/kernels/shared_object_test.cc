// Our linker's output, as the system's own loader sees it.

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "base/file_descriptor.h"
#include "compiler/compile.h"
#include "compiler/graph/text.h"
#include "gtest/gtest.h"

namespace opkiln::testing {
namespace {

TEST(SharedObjectTest, DlopenFindsEachFunctionAndItsConstants) {
  const Graph graph =
      ParseGraph("input x: f32[8]\ninput u: f32[99]\noutput y = exp(x)\noutput v = u * 3").value();
  const abi::Artifact artifact = Compile(graph, FindTarget("x86-64-v3").value()).value().artifact;
  const FileDescriptor file(memfd_create("kernel", MFD_CLOEXEC));
  ASSERT_EQ(write(file.get(), artifact.code.data(), artifact.code.size()), artifact.code.size());
  void* const library = dlopen(absl::StrCat("/proc/self/fd/", file.get()).c_str(), RTLD_NOW);
  ASSERT_NE(library, nullptr);

  std::array<std::array<float, 99>, 4> tensors = {{{1}, {2}}};
  ASSERT_EQ(artifact.steps.size(), 2);
  for (const abi::Step& step : artifact.steps) {
    const auto function = reinterpret_cast<abi::StepFunction>(dlsym(library, step.symbol.c_str()));
    ASSERT_NE(function, nullptr);
    std::vector<void*> buffers;
    buffers.reserve(step.bindings.size());
    for (const abi::Binding& binding : step.bindings)
      buffers.push_back(tensors[binding.position].data());
    EXPECT_EQ(function(buffers.data(), nullptr, 0, step.task_count), abi::StepStatus::kOk);
  }
  EXPECT_FLOAT_EQ(tensors[2][0], std::exp(1.0F));
  EXPECT_EQ(tensors[3][0], 6);
  dlclose(library);
}

}  // namespace
}  // namespace opkiln::testing
