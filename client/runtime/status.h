// The runtime's errors. It has types of its own because it may not depend on Abseil.

#ifndef OPKILN_CLIENT_RUNTIME_STATUS_H_
#define OPKILN_CLIENT_RUNTIME_STATUS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace opkiln::runtime {

enum class StatusCode : uint8_t {
  kOk,
  kBadArtifact,  // The bytes are damaged, or break the format's rules.
  kUnsupported,  // A sound artifact, that this machine, release or process cannot run.
  kBadArgument,  // The tensors do not fit the kernel. Nothing ran.
  kOutOfMemory,
  kKernelFailed,  // The values are at fault, as in a division by zero.
};

class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(StatusCode code, std::string message) : code_(code), message_(std::move(message)) {}

  bool ok() const { return code_ == StatusCode::kOk; }
  StatusCode code() const { return code_; }
  const std::string& message() const { return message_; }

 private:
  StatusCode code_ = StatusCode::kOk;
  std::string message_;
};

// A value, or the reason why there is none. Dereferencing requires `ok()`.
template <typename T>
class [[nodiscard]] Result {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a function returns either as it is.
  Result(T value) : value_(std::move(value)) {}
  Result(Status error) : status_(std::move(error)) {}
  // NOLINTEND(google-explicit-constructor)

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  const T& operator*() const& { return value_.value(); }
  T& operator*() & { return value_.value(); }
  T&& operator*() && { return std::move(value_).value(); }
  const T* operator->() const { return &value_.value(); }
  T* operator->() { return &value_.value(); }

 private:
  std::optional<T> value_;
  Status status_;
};

}  // namespace opkiln::runtime

#endif  // OPKILN_CLIENT_RUNTIME_STATUS_H_
