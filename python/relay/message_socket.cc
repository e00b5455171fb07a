#include "python/relay/message_socket.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace opkiln::relay {
namespace {

constexpr size_t kSizeBytes = sizeof(uint64_t);

void AppendSize(std::string& bytes, uint64_t size) {
  bytes.append(reinterpret_cast<const char*>(&size), kSizeBytes);
}

uint64_t SizeAt(std::string_view bytes) {
  uint64_t size = 0;
  bytes.copy(reinterpret_cast<char*>(&size), kSizeBytes);
  return size;
}

std::optional<std::string> ReceiveExactly(int socket, size_t size) {
  std::string bytes(size, '\0');
  for (size_t filled = 0; filled < size;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(socket, &bytes[filled], size - filled));
    if (count <= 0) return std::nullopt;
    filled += count;
  }
  return bytes;
}

}  // namespace

std::optional<MessageSocket> MessageSocket::Accept(int control_socket) {
  char byte = 0;
  iovec data = {.iov_base = &byte, .iov_len = 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message = {.msg_iov = &data,
                    .msg_iovlen = 1,
                    .msg_control = control.data(),
                    .msg_controllen = control.size()};
  if (TEMP_FAILURE_RETRY(recvmsg(control_socket, &message, MSG_CMSG_CLOEXEC)) <= 0)
    return std::nullopt;
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header == nullptr) return std::nullopt;
  int socket = -1;
  std::memcpy(&socket, CMSG_DATA(header), sizeof socket);
  return MessageSocket(FileDescriptor(socket));
}

std::optional<std::vector<std::string>> MessageSocket::Receive() {
  const std::optional<std::string> size = ReceiveExactly(socket_.get(), kSizeBytes);
  if (!size) return std::nullopt;
  const std::optional<std::string> body = ReceiveExactly(socket_.get(), SizeAt(*size));
  if (!body) return std::nullopt;
  std::vector<std::string> strings;
  for (std::string_view rest = *body; rest.size() >= kSizeBytes;) {
    strings.emplace_back(rest.substr(kSizeBytes, SizeAt(rest)));
    rest.remove_prefix(kSizeBytes + strings.back().size());
  }
  return strings;
}

void MessageSocket::Send(const std::vector<std::string_view>& strings) {
  uint64_t size = 0;
  for (const std::string_view string : strings) size += kSizeBytes + string.size();
  std::string bytes;
  bytes.reserve(kSizeBytes + size);
  AppendSize(bytes, size);
  for (const std::string_view string : strings) {
    AppendSize(bytes, string.size());
    bytes += string;
  }
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (count < 0) return;
    rest.remove_prefix(count);
  }
}

}  // namespace opkiln::relay
