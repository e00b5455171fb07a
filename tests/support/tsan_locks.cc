// For `--config=tsan`. Abseil comes built without TSan, which therefore cannot see its locks. These
// definitions stand in front of the library's, for gRPC too, and tell it about each.

#include <dlfcn.h>

#include "absl/synchronization/mutex.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void __tsan_acquire(void* address);
extern "C" void __tsan_release(void* address);

// What the libraries do within themselves is not seen whole. And a condition is evaluated inside
// `unlock`, after the release has been told.
extern "C" const char* __tsan_default_suppressions() {
  return R"(
called_from_lib:libabsl_cord.so
called_from_lib:libgpr.so
called_from_lib:libgrpc.so
called_from_lib:libgrpc++.so
called_from_lib:librocksdb.so
race:CastAndCallMethod
race:absl::*::Mutex::UnlockSlow
race:absl::*::StatusRep::Unref
race:rocksdb::
)";
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace {

// The library's definition of the calling function.
template <typename Function>
[[gnu::noinline]] Function* Original() {
  Dl_info caller{};
  dladdr(__builtin_return_address(0), &caller);
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, caller.dli_sname));
}

using Timeout = absl::synchronization_internal::KernelTimeout;

}  // namespace

void absl::Mutex::lock() {
  static auto* const original = Original<void(Mutex*)>();
  original(this);
  __tsan_acquire(this);
}

void absl::Mutex::lock_shared() {
  static auto* const original = Original<void(Mutex*)>();
  original(this);
  __tsan_acquire(this);
}

bool absl::Mutex::try_lock() {
  static auto* const original = Original<bool(Mutex*)>();
  const bool is_locked = original(this);
  if (is_locked) __tsan_acquire(this);
  return is_locked;
}

void absl::Mutex::unlock() {
  static auto* const original = Original<void(Mutex*)>();
  __tsan_release(this);
  original(this);
}

void absl::Mutex::unlock_shared() {
  static auto* const original = Original<void(Mutex*)>();
  __tsan_release(this);
  original(this);
}

bool absl::Mutex::LockWhenCommon(const Condition& cond, Timeout t, bool write) {
  static auto* const original = Original<bool(Mutex*, const Condition&, Timeout, bool)>();
  const bool holds = original(this, cond, t, write);
  __tsan_acquire(this);
  return holds;
}

bool absl::Mutex::AwaitCommon(const Condition& cond, Timeout t) {
  static auto* const original = Original<bool(Mutex*, const Condition&, Timeout)>();
  __tsan_release(this);
  const bool holds = original(this, cond, t);
  __tsan_acquire(this);
  return holds;
}

bool absl::CondVar::WaitCommon(Mutex* mutex, Timeout t) {
  static auto* const original = Original<bool(CondVar*, Mutex*, Timeout)>();
  __tsan_release(mutex);
  const bool timed_out = original(this, mutex, t);
  __tsan_acquire(mutex);
  return timed_out;
}
