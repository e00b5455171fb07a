#ifndef OPKILN_CLIENT_RUNTIME_THREAD_LOAN_H_
#define OPKILN_CLIENT_RUNTIME_THREAD_LOAN_H_

#include <memory>
#include <utility>

namespace opkiln::runtime {

// Borrows the calling thread's own T, as the last borrower left it, so that its memory is allocated
// only once. It is taken and not merely used, because a runner may start another launch on this
// thread while it waits. That one gets a new T.
template <typename T>
class ThreadLoan {
 public:
  ThreadLoan() : home_(Home()), value_(home_ ? std::move(home_) : std::make_unique<T>()) {}
  ~ThreadLoan() { home_ = std::move(value_); }

  ThreadLoan(const ThreadLoan&) = delete;
  ThreadLoan& operator=(const ThreadLoan&) = delete;

  T& operator*() const { return *value_; }
  T* operator->() const { return value_.get(); }

 private:
  static std::unique_ptr<T>& Home() {
    thread_local std::unique_ptr<T> home;
    return home;
  }

  std::unique_ptr<T>& home_;
  std::unique_ptr<T> value_;
};

}  // namespace opkiln::runtime

#endif  // OPKILN_CLIENT_RUNTIME_THREAD_LOAN_H_
