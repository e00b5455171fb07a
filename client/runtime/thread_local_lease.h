#ifndef OPKILN_CLIENT_RUNTIME_THREAD_LOCAL_LEASE_H_
#define OPKILN_CLIENT_RUNTIME_THREAD_LOCAL_LEASE_H_

#include <memory>
#include <utility>

namespace opkiln::runtime {

// Borrows the calling thread's own T, as the last borrower left it, so that its memory is allocated
// only once. It is moved out while in use, because a runner may start another launch on this
// thread while it waits. That one gets a new T.
template <typename T>
class ThreadLocalLease {
 public:
  ThreadLocalLease() : slot_(Slot()), value_(slot_ ? std::move(slot_) : std::make_unique<T>()) {}
  ~ThreadLocalLease() { slot_ = std::move(value_); }

  ThreadLocalLease(const ThreadLocalLease&) = delete;
  ThreadLocalLease& operator=(const ThreadLocalLease&) = delete;

  T& operator*() const { return *value_; }
  T* operator->() const { return value_.get(); }

 private:
  static std::unique_ptr<T>& Slot() {
    thread_local std::unique_ptr<T> slot;
    return slot;
  }

  std::unique_ptr<T>& slot_;
  std::unique_ptr<T> value_;
};

}  // namespace opkiln::runtime

#endif  // OPKILN_CLIENT_RUNTIME_THREAD_LOCAL_LEASE_H_
