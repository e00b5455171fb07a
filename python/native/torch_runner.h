// Kernels on PyTorch's intra-op threads.

#ifndef OPKILN_PYTHON_NATIVE_TORCH_RUNNER_H_
#define OPKILN_PYTHON_NATIVE_TORCH_RUNNER_H_

#include <cstdint>
#include <string>

#include "client/runtime/task_runner.h"

namespace opkiln::python {

// Calls at::parallel_for through PyTorch's stable C interface. So one build serves every release
// from 2.10 on, and needs none of them to compile.
class TorchRunner final : public runtime::TaskRunner {
 public:
  // `library` is the path of libtorch_cpu.so. Throws if that lacks the functions.
  explicit TorchRunner(const std::string& library);

  void ParallelFor(int64_t count, runtime::Work& work) override;
  int threads() const override;

 private:
  using Body = void (*)(int64_t begin, int64_t end, void* context);
  using Function = int32_t (*)(int64_t begin, int64_t end, int64_t grain, Body, void* context);

  Function parallel_for_ = nullptr;
  int32_t (*get_threads_)(uint32_t* count) = nullptr;
};

}  // namespace opkiln::python

#endif  // OPKILN_PYTHON_NATIVE_TORCH_RUNNER_H_
