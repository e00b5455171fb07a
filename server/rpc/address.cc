#include "server/rpc/address.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/un.h>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace opkiln {

bool Address::IsLocal() const {
  if (is_unix() || host == "localhost" || host == "[::1]") return true;
  in_addr ipv4{};
  return inet_pton(AF_INET, host.c_str(), &ipv4) == 1 &&
         ntohl(ipv4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

std::string Address::ToString() const {
  return is_unix() ? "unix:" + socket_path : absl::StrCat(host, ":", port);
}

absl::StatusOr<Address> ParseAddress(std::string_view text) {
  if (std::string_view path = text; absl::ConsumePrefix(&path, "unix:") && !path.empty()) {
    constexpr size_t kMaxPathBytes = sizeof(sockaddr_un::sun_path) - 1;
    if (path.size() > kMaxPathBytes) {
      return absl::InvalidArgumentError(absl::StrCat("the socket path '", path, "' has ",
                                                     path.size(), " bytes; Linux allows ",
                                                     kMaxPathBytes));
    }
    return Address{.socket_path = std::string(path)};
  }
  const size_t colon = text.rfind(':');
  Address address{.host = std::string(text.substr(0, colon))};
  const bool bracketed = address.host.starts_with('[') && address.host.ends_with(']');
  if (colon == std::string_view::npos || address.host.empty() ||
      (!bracketed && absl::StrContains(address.host, ':')) ||
      !absl::SimpleAtoi(text.substr(colon + 1), &address.port) || address.port < 0 ||
      address.port > 65535) {
    return absl::InvalidArgumentError(
        absl::StrCat("the address '", text, "' is neither unix:PATH nor HOST:PORT"));
  }
  return address;
}

}  // namespace opkiln
