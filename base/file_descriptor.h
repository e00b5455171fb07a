#ifndef OPKILN_BASE_FILE_DESCRIPTOR_H_
#define OPKILN_BASE_FILE_DESCRIPTOR_H_

#include <unistd.h>

#include <utility>

namespace opkiln {

// Owns a file descriptor, or none if it is negative.
class FileDescriptor {
 public:
  explicit FileDescriptor(int fd = -1) : fd_(fd) {}
  FileDescriptor(FileDescriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~FileDescriptor() {
    if (valid()) close(fd_);
  }

  bool valid() const { return fd_ >= 0; }
  int get() const { return fd_; }
  // Leaves closing it to the caller.
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

// For closing all that are open. Their limit can be a billion, and closefrom needs glibc 2.34.
int HighestDescriptor();

// For a program that has just started, and has inherited more than it should hold.
void CloseDescriptorsAbove(int last_kept);

}  // namespace opkiln

#endif  // OPKILN_BASE_FILE_DESCRIPTOR_H_
