// The three functions that a library exports. docs/libraries.md describes them.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "client/library/c_types.h"
#include "client/library/library_kernel.h"
#include "client/library/payload.h"

namespace opkiln::library {
namespace {

class CallersThreads final : public runtime::TaskRunner {
 public:
  explicit CallersThreads(const OpkilnThreads& threads) : threads_(threads) {}

  void ParallelFor(int64_t count, runtime::Work& work) override {
    const auto run = [](void* context, int64_t begin, int64_t end) {
      static_cast<runtime::Work*>(context)->Run(begin, end);
    };
    threads_.parallel_for(threads_.pool, count, run, &work);
  }

  int threads() const override { return std::max(threads_.count, 1); }

 private:
  OpkilnThreads threads_;
};

// The first word of a graph kernel's first argument.
using MindSporeLaunch = int (*)(int (*task)(int id, int threads, void* data), void* data, int hint);

class MindSporeThreads final : public runtime::TaskRunner {
 public:
  explicit MindSporeThreads(MindSporeLaunch launch) : launch_(launch) {}

  void ParallelFor(int64_t count, runtime::Work& work) override {
    Job job = {work, count};
    launch_(Participate, &job, /*hint=*/0);
    // Whatever a failure of that pool has left undone.
    Participate(0, 1, &job);
  }

 private:
  static constexpr int64_t kClaimsPerThread = 4;

  struct Job {
    runtime::Work& work;
    int64_t count;
    std::atomic<int64_t> next = 0;
  };

  static int Participate(int /*id*/, int threads, void* data) {
    Job& job = *static_cast<Job*>(data);
    const int64_t claim = std::max<int64_t>(job.count / (kClaimsPerThread * threads), 1);
    for (int64_t begin = 0; (begin = job.next.fetch_add(claim)) < job.count;)
      job.work.Run(begin, std::min(begin + claim, job.count));
    return 0;
  }

  MindSporeLaunch launch_;
};

std::string MessageFor(const runtime::Status& status) {
  return "opkiln: " + std::string(LibraryKernel::Get().name()) + ": " + status.message();
}

// Such as "f32" for "float32".
std::string ShortName(std::string_view dtype) {
  const size_t digits = dtype.find_first_of("123468");
  if (digits == std::string_view::npos) return std::string(dtype);
  return std::string(dtype.substr(0, dtype.starts_with("bf") ? 2 : 1)).append(dtype.substr(digits));
}

runtime::Status LaunchForCustom(std::span<void*> data, const int* ranks,
                                const int64_t* const* shapes, const char* const* dtypes) {
  const LibraryKernel& kernel = LibraryKernel::Get();
  const auto refuse = [](const std::string& problem) {
    return runtime::Status(runtime::StatusCode::kBadArgument, problem);
  };
  if (data.size() != kernel.arguments().size()) {
    return refuse("it takes " + std::to_string(kernel.arguments().size()) +
                  " inputs and outputs, not " + std::to_string(data.size()));
  }
  std::vector<OpkilnTensor> tensors;
  for (size_t i = 0; i < data.size(); ++i) {
    tensors.push_back({data[i], shapes[i], nullptr});
    const abi::Argument* declared = kernel.Declaration(i);
    if (declared == nullptr) continue;
    const std::string name = "'" + std::string(kernel.arguments()[i].name) + "'";
    if (!declared->strides.empty()) return refuse(name + " has strides, which MindSpore lacks");
    if (std::ssize(declared->shape) != ranks[i] ||
        ShortName(dtypes[i]) != DTypeName(declared->dtype)) {
      return refuse(name + " must be " + std::string(DTypeName(declared->dtype)) + " with " +
                    std::to_string(declared->shape.size()) + " axes, not " + dtypes[i] + " with " +
                    std::to_string(ranks[i]));
    }
  }
  return kernel.Launch(tensors.data(), /*runner=*/nullptr);
}

}  // namespace

const char* LaunchFromC(const OpkilnTensor* tensors,
                        const OpkilnThreads* threads) asm(OPKILN_PLACEHOLDER);
int LaunchGraphKernel(void** arguments) asm(OPKILN_PLACEHOLDER "_kernel");
int LaunchCustom(int count, void** data, const int* ranks, const int64_t* const* shapes,
                 const char* const* dtypes, void* stream,
                 void* extra) asm(OPKILN_PLACEHOLDER "_aot");

const char* LaunchFromC(const OpkilnTensor* tensors, const OpkilnThreads* threads) {
  CallersThreads runner(threads != nullptr ? *threads : OpkilnThreads{});
  const runtime::Status status =
      LibraryKernel::Get().Launch(tensors, threads != nullptr ? &runner : nullptr);
  if (status.ok()) return nullptr;
  thread_local std::string message;
  message = MessageFor(status);
  return message.c_str();
}

int LaunchGraphKernel(void** arguments) {
  const LibraryKernel& kernel = LibraryKernel::Get();
  MindSporeThreads runner(*static_cast<MindSporeLaunch*>(arguments[0]));
  std::vector<OpkilnTensor> tensors(kernel.arguments().size());
  for (size_t i = 0; i < tensors.size(); ++i) tensors[i].data = arguments[i + 1];
  // MindSpore ignores the result, but turns an exception into one of Python's.
  if (const runtime::Status status = kernel.Launch(tensors.data(), &runner); !status.ok())
    throw std::runtime_error(MessageFor(status));
  return 0;
}

int LaunchCustom(int count, void** data, const int* ranks, const int64_t* const* shapes,
                 const char* const* dtypes, void* /*stream*/, void* /*extra*/) {
  const runtime::Status status =
      LaunchForCustom({data, static_cast<size_t>(count)}, ranks, shapes, dtypes);
  // MindSpore's own error gives only the number.
  if (!status.ok()) std::fprintf(stderr, "%s\n", MessageFor(status).c_str());
  return status.ok() ? 0 : 1;
}

}  // namespace opkiln::library
