#include "server/auth/local_user.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace opkiln {
namespace {

// The columns of /proc/net/tcp and tcp6.
enum Column : uint8_t { kLocal = 1, kRemote = 2, kState = 3, kUser = 7, kInode = 9 };
constexpr std::string_view kEstablished = "01";
// The table is not read in one piece, so a row can be missed while other sockets come and go.
constexpr int kReads = 3;

// How the tables may spell a loopback peer: 32-bit words in the machine's byte order, and a port.
std::vector<std::string> TableAddresses(std::string_view peer) {
  const size_t colon = peer.rfind(':');
  int port = 0;
  if (colon == std::string_view::npos || !absl::SimpleAtoi(peer.substr(colon + 1), &port))
    return {};
  std::string_view host = peer.substr(0, colon);
  const auto ipv6 = [&](uint32_t third, uint32_t fourth) {
    return absl::StrFormat("%016X%08X%08X:%04X", 0, third, fourth, port);
  };
  if (host == "ipv6:%5B::1%5D") return {ipv6(0, htonl(1))};
  in_addr address{};
  if (!absl::ConsumePrefix(&host, "ipv4:") || !host.starts_with("127.") ||
      inet_pton(AF_INET, std::string(host).c_str(), &address) != 1)
    return {};
  // gRPC's clients reach an IPv4 address through an IPv6 socket.
  return {absl::StrFormat("%08X:%04X", address.s_addr, port), ipv6(htonl(0xffff), address.s_addr)};
}

// A closed socket gives an empty entry, because the table lists root as its owner.
std::set<std::optional<uid_t>> UsersOf(const std::vector<std::string>& addresses, int server_port) {
  const std::string to_server = absl::StrFormat(":%04X", server_port);
  std::set<std::optional<uid_t>> users;
  for (const char* path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream table(path);
    for (std::string line; std::getline(table, line);) {
      const std::vector<std::string_view> row = absl::StrSplit(line, ' ', absl::SkipEmpty());
      if (row.size() <= kInode || !row[kRemote].ends_with(to_server) ||
          std::ranges::count(addresses, row[kLocal]) == 0)
        continue;
      uid_t user = 0;
      const bool is_open = row[kState] == kEstablished && row[kInode] != "0";
      users.insert(is_open && absl::SimpleAtoi(row[kUser], &user) ? std::optional(user)
                                                                  : std::nullopt);
    }
  }
  return users;
}

}  // namespace

std::optional<uid_t> UserOfLoopbackPeer(std::string_view peer, int server_port) {
  const std::vector<std::string> addresses = TableAddresses(peer);
  for (int read = 0; read < kReads && !addresses.empty(); ++read) {
    const std::set<std::optional<uid_t>> users = UsersOf(addresses, server_port);
    if (!users.empty()) return users.size() == 1 ? *users.begin() : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace opkiln
