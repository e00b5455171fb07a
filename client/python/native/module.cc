// opkiln._native: the kernel runtime for Python. _native.pyi describes it.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "client/python/native/argument.h"
#include "client/python/native/errors.h"
#include "client/python/native/philox.h"
#include "client/python/native/torch_runner.h"
#include "client/runtime/cpu_features.h"
#include "client/runtime/kernel.h"
#include "client/runtime/thread_pool.h"

namespace opkiln::python {
namespace {

namespace nb = nanobind;

template <typename T>
T ValueOrRaise(runtime::Result<T> result) {
  RaiseIfFailed(result.status());
  return *std::move(result);
}

// A kernel that takes its tensors in the order of the request.
class Kernel {
 public:
  Kernel(const nb::bytes& artifact, std::vector<std::string> names, std::vector<size_t> slots)
      : kernel_(ValueOrRaise(
            runtime::Kernel::Load({artifact.c_str(), artifact.size()}, std::move(names)))),
        slots_(std::move(slots)) {
    const std::vector<abi::Argument>& arguments = kernel_.arguments();
    if (slots_.size() != arguments.size() ||
        std::ranges::any_of(slots_, [&](size_t slot) { return slot >= arguments.size(); })) {
      RaiseIfFailed({runtime::StatusCode::kBadArtifact, "the slots do not fit the artifact"});
    }
    input_count_ = arguments.size() -
                   std::ranges::count(arguments, abi::Access::kWrite, &abi::Argument::access);
  }

  void Launch(const nb::list& inputs, const nb::callable& allocate,
              runtime::TaskRunner* runner) const {
    const runtime::Signature& signature = kernel_.signature();
    std::vector<Argument> held(slots_.size());
    std::vector<runtime::TensorRef> tensors(slots_.size());
    const auto bind = [&](const nb::list& objects, std::span<const size_t> slots,
                          const char* kind) {
      if (objects.size() != slots.size()) {
        RaiseIfFailed({runtime::StatusCode::kBadArgument,
                       "the kernel has " + std::to_string(slots.size()) + kind + ", but got " +
                           std::to_string(objects.size())});
      }
      for (size_t i = 0; i < slots.size(); ++i)
        tensors[slots[i]] = held[slots[i]].Bind(objects[i], signature, slots[i]);
    };
    bind(inputs, std::span(slots_).first(input_count_), " inputs");

    const std::span<const size_t> output_slots = std::span(slots_).subspan(input_count_);
    runtime::FormulaValues values;
    RaiseIfFailed(signature.Evaluate(tensors, values));
    nb::list shapes;
    for (const size_t slot : output_slots) shapes.append(signature.ShapeOf(slot, values));
    bind(nb::cast<nb::list>(allocate(shapes)), output_slots, " outputs");

    runtime::Status status;
    {
      const nb::gil_scoped_release release;
      status = kernel_.Launch(tensors, runner);
    }
    RaiseIfFailed(status);
  }

 private:
  runtime::Kernel kernel_;
  std::vector<size_t> slots_;  // Of the request's inputs, then its outputs.
  size_t input_count_ = 0;
};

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
  module.attr("ABI_VERSION") = abi::kAbiVersion;
  module.def("host_target", [] { return ValueOrRaise(runtime::HostTarget()); });
  module.def("advise_huge_pages", AdviseHugePages);
  module.def("fill_keep_mask", FillKeepMask, nb::arg().noconvert(), nb::arg(), nb::arg());

  const nb::class_<runtime::TaskRunner> runner(module, "TaskRunner");
  // A pool is never freed: after a fork its threads are gone, and could not be joined.
  module.def(
      "start_thread_pool",
      [](int threads) -> runtime::TaskRunner* { return new runtime::ThreadPool(threads); },
      nb::rv_policy::reference);
  nb::class_<TorchRunner, runtime::TaskRunner>(module, "TorchRunner")
      .def(nb::init<const std::string&>());

  nb::class_<Kernel>(module, "Kernel")
      .def(nb::init<const nb::bytes&, std::vector<std::string>, std::vector<size_t>>())
      .def("launch", &Kernel::Launch);
  // Frameworks keep compiled graphs, and so kernels, until the process ends.
  nb::set_leak_warnings(false);
}

}  // namespace
}  // namespace opkiln::python

// NOLINTNEXTLINE(readability-identifier-naming, performance-unnecessary-value-param)
NB_MODULE(_native, module) { opkiln::python::Define(module); }
