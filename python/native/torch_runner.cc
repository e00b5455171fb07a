#include "python/native/torch_runner.h"

#include <dlfcn.h>

#include <stdexcept>

namespace opkiln::python {

TorchRunner::TorchRunner(const std::string& library) {
  void* handle = dlopen(library.c_str(), RTLD_LAZY);
  if (handle != nullptr) {
    parallel_for_ = reinterpret_cast<Function>(dlsym(handle, "torch_parallel_for"));
    get_threads_ = reinterpret_cast<decltype(get_threads_)>(dlsym(handle, "torch_get_num_threads"));
  }
  if (parallel_for_ == nullptr || get_threads_ == nullptr)
    throw std::runtime_error(std::string("opkiln needs PyTorch 2.10 or later: ") + dlerror());
}

int TorchRunner::threads() const {
  uint32_t count = 1;
  get_threads_(&count);
  return static_cast<int>(count);
}

// The result reports only an exception from the body, which throws none.
void TorchRunner::ParallelFor(int64_t count, runtime::Work& work) {
  const Body body = [](int64_t begin, int64_t end, void* context) {
    static_cast<runtime::Work*>(context)->Run(begin, end);
  };
  parallel_for_(0, count, /*grain=*/1, body, &work);
}

}  // namespace opkiln::python
