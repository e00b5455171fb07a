#include "client/library/library_kernel.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "client/runtime/thread_pool.h"

// The linker's name for this library's own ELF header.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[];

namespace opkiln::library {
namespace {

using runtime::Status;
using runtime::TensorRef;

std::string_view LastSegment() {
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(__ehdr_start);
  const std::span segments(reinterpret_cast<const Elf64_Phdr*>(__ehdr_start + header.e_phoff),
                           header.e_phnum);
  const auto last = std::ranges::find(segments.rbegin(), segments.rend(), Elf64_Word{PT_LOAD},
                                      &Elf64_Phdr::p_type);
  return {__ehdr_start + last->p_vaddr, last->p_filesz};
}

std::vector<std::string> NamesBySlot(std::span<const PayloadArgument> arguments) {
  std::vector<std::string> names;
  for (const PayloadArgument& argument : arguments) {
    if (argument.slot == kNoSlot) continue;
    names.resize(std::max<size_t>(names.size(), argument.slot + 1));
    names[argument.slot] = argument.name;
  }
  return names;
}

// A static size is its own value, and a dynamic one is negative.
bool AreStatic(std::span<const abi::Size> sizes) {
  return std::ranges::all_of(sizes, [](abi::Size size) { return size >= 0; });
}

runtime::Result<TensorRef> Describe(const OpkilnTensor& given, const abi::Argument& declared,
                                    const char* name) {
  if ((given.shape == nullptr && !AreStatic(declared.shape)) ||
      (given.strides == nullptr && !AreStatic(declared.strides))) {
    return Status(runtime::StatusCode::kBadArgument,
                  "'" + std::string(name) + "' is dynamic, and needs its shape and strides");
  }
  TensorRef tensor = {given.data, declared.dtype, declared.shape, declared.strides};
  if (given.shape != nullptr) tensor.shape = {given.shape, declared.shape.size()};
  if (given.strides != nullptr) tensor.strides = {given.strides, declared.shape.size()};
  return tensor;
}

runtime::TaskRunner& OwnPool() {
  // Never freed: after a fork its threads are gone, and could not be joined.
  static auto& pool = *new runtime::ThreadPool();
  return pool;
}

}  // namespace

LibraryKernel::LibraryKernel(std::string_view payload)
    : header_(*reinterpret_cast<const PayloadHeader*>(payload.data())),
      arguments_(reinterpret_cast<const PayloadArgument*>(&header_ + 1), header_.argument_count),
      kernel_(runtime::Kernel::Load(payload.substr(sizeof header_ + arguments_.size_bytes()),
                                    NamesBySlot(arguments_), "opkiln::" + std::string(name()))) {}

const LibraryKernel& LibraryKernel::Get() {
  // Never freed, since another thread may still launch while the process exits.
  static const auto& kernel = *new LibraryKernel(LastSegment());
  return kernel;
}

const abi::Argument* LibraryKernel::Declaration(size_t position) const {
  const int32_t slot = arguments_[position].slot;
  return slot == kNoSlot || !kernel_.ok() ? nullptr : &kernel_->arguments()[slot];
}

Status LibraryKernel::Launch(const OpkilnTensor* tensors, runtime::TaskRunner* runner) const {
  if (!kernel_.ok()) return kernel_.status();
  std::vector<TensorRef> by_slot(kernel_->arguments().size());
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (const abi::Argument* declared = Declaration(i)) {
      const auto tensor = Describe(tensors[i], *declared, arguments_[i].name);
      if (!tensor.ok()) return tensor.status();
      by_slot[arguments_[i].slot] = *tensor;
    }
  }
  if (Status status = kernel_->Launch(by_slot, runner != nullptr ? runner : &OwnPool());
      !status.ok()) {
    return status;
  }
  // A graph-kernel request may list one output twice.
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const abi::Argument* declared = Declaration(i);
    if (declared == nullptr || declared->access != abi::Access::kWrite) continue;
    const TensorRef& written = by_slot[arguments_[i].slot];
    if (tensors[i].data != written.data)
      std::memcpy(tensors[i].data, written.data, runtime::ByteSize(written));
  }
  return {};
}

}  // namespace opkiln::library
