// opkiln._native: the kernel runtime for Python. _native.pyi describes it.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <sys/mman.h>
#include <unistd.h>

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "client/runtime/artifact.h"
#include "client/runtime/cpu_features.h"
#include "client/runtime/kernel.h"
#include "client/runtime/thread_pool.h"
#include "python/native/binder.h"
#include "python/native/errors.h"
#include "python/native/gpu_context.h"
#include "python/native/gpu_failures.h"
#include "python/native/gpu_kernel.h"
#include "python/native/philox.h"
#include "python/native/queued_arguments.h"
#include "python/native/torch_runner.h"

namespace opkiln::python {
namespace {

namespace nb = nanobind;

// A kernel for the CPU.
class Kernel {
 public:
  Kernel(const nb::bytes& artifact, std::vector<std::string> names, std::vector<size_t> slots,
         const std::string& name)
      : kernel_(ValueOrRaise(
            runtime::Kernel::Load({artifact.c_str(), artifact.size()}, std::move(names), name))),
        binder_(kernel_.signature(), std::move(slots)) {}

  void Launch(const nb::list& inputs, const nb::callable& allocate,
              runtime::TaskRunner* runner) const {
    const BoundArguments bound = binder_.Bind(inputs, allocate, /*gpu=*/std::nullopt);
    runtime::Status status;
    {
      const nb::gil_scoped_release release;
      status = kernel_.Launch(bound.tensors, runner);
    }
    RaiseIfFailed(status);
  }

 private:
  runtime::Kernel kernel_;
  Binder binder_;
};

bool IsForGpu(const nb::bytes& artifact) {
  const auto parts = ValueOrRaise(runtime::ReadArtifact({artifact.c_str(), artifact.size()}));
  return ValueOrRaise(runtime::FindDevice(parts.target)) == abi::Device::kCuda;
}

void FillKeepMask(const nb::ndarray<bool, nb::c_contig, nb::device::cpu>& mask, uint64_t seed,
                  uint32_t threshold) {
  const nb::gil_scoped_release release;
  const std::span<bool> elements(mask.data(), mask.size());
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = RandomBits(seed, i) >= threshold;
}

// Only advice, so a refusal is no error.
void AdviseHugePages(uintptr_t address, size_t bytes) {
  const uintptr_t offset = address % getpagesize();
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  madvise(reinterpret_cast<void*>(address - offset), offset + bytes, MADV_HUGEPAGE);
}

void Define(nb::module_& module) {
  module.def("host_target", [] { return ValueOrRaise(runtime::HostTarget()); });
  module.def("advise_huge_pages", AdviseHugePages);
  module.def("fill_keep_mask", FillKeepMask, nb::arg().noconvert(), nb::arg(), nb::arg());

  const nb::class_<runtime::TaskRunner> runner(module, "TaskRunner");
  // A pool is never freed: after a fork its threads are gone, and could not be joined.
  module.def(
      "start_thread_pool", []() -> runtime::TaskRunner* { return new runtime::ThreadPool(); },
      nb::rv_policy::reference);
  nb::class_<TorchRunner, runtime::TaskRunner>(module, "TorchRunner")
      .def(nb::init<const std::string&>());

  nb::class_<Kernel>(module, "Kernel")
      .def(nb::init<const nb::bytes&, std::vector<std::string>, std::vector<size_t>,
                    const std::string&>())
      .def("launch", &Kernel::Launch);

  module.attr("GPU_ALIGNMENT") = abi::kGpuAlignment;
  module.def("is_for_gpu", IsForGpu);
  module.def("gpu_target", [](int gpu) { return ValueOrRaise(GpuTarget(gpu)); });
  module.def("check_gpus", [] {
    ReleaseEndedOnAllGpus();
    RaiseIfFailed(TakeGpuFailure());
  });
  nb::class_<GpuKernel>(module, "GpuKernel")
      .def(nb::init<const nb::bytes&, std::vector<std::string>, std::vector<size_t>, std::string>())
      .def("load", &GpuKernel::Load)
      .def("launch", &GpuKernel::Launch, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none(), nb::arg());
  // Frameworks keep compiled graphs, and so kernels, until the process ends.
  nb::set_leak_warnings(false);
}

}  // namespace
}  // namespace opkiln::python

// NOLINTNEXTLINE(readability-identifier-naming, performance-unnecessary-value-param)
NB_MODULE(_native, module) { opkiln::python::Define(module); }
