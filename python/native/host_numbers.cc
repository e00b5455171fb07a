#include "python/native/host_numbers.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <string>

#include "abi/store_words.h"

namespace opkiln::python {

Result<Handle> FindStoreWords(const GpuContext& context, const runtime::cuda::Kernel& kernel) {
  if (Handle own = kernel.FindFunction(abi::kStoreWordsSymbol)) return own;
  static std::mutex mutex;
  static auto* const by_context = new std::map<uint64_t, Handle>;
  const std::scoped_lock lock(mutex);
  Handle& function = (*by_context)[context.id()];
  if (function != nullptr) return function;

  const std::string ptx =
      ".version 8.1\n.target sm_80\n.address_size 64\n" + std::string(abi::kStoreWordsEntry);
  const Driver& driver = context.driver();
  Handle module = nullptr;
  int result = driver.load_module(&module, ptx.c_str());
  if (result == 0) result = driver.get_function(&function, module, abi::kStoreWordsSymbol);
  if (result != 0) return driver.Check(result, "load a kernel on this GPU");
  return function;
}

Status StoreWords(const GpuContext& context, Handle function, std::span<const uint64_t> words,
                  void* to, Handle stream) {
  const Driver& driver = context.driver();
  for (size_t first = 0; first < words.size(); first += abi::kWordsPerStore) {
    const size_t count = std::min(words.size() - first, abi::kWordsPerStore);
    std::array<uint64_t, abi::kWordsPerStore> part = {};
    std::ranges::copy(words.subspan(first, count), part.begin());
    uint64_t* destination = static_cast<uint64_t*>(to) + first;
    std::array<void*, 2> parameters = {static_cast<void*>(&destination), part.data()};
    const runtime::cuda::LaunchConfig config = {
        .blocks = {1, 1, 1}, .threads = {static_cast<unsigned>(count), 1, 1}, .stream = stream};
    const int result = driver.launch_kernel(&config, function, parameters.data(), nullptr);
    if (result != 0) return driver.Check(result, "pass numbers to the GPU");
  }
  return {};
}

}  // namespace opkiln::python
