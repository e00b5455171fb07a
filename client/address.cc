#include "client/address.h"

#include <netdb.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/owned.h"

namespace opkiln::client {
namespace {

struct HostAndPort {
  std::string host;  // Without brackets.
  std::string port;
};

std::vector<HostAndPort> ItemsOf(std::string_view list) {
  std::vector<HostAndPort> items;
  for (std::string_view item : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
    item = absl::StripPrefix(absl::StripAsciiWhitespace(item), "tls://");
    const size_t colon = item.ends_with(']') ? std::string_view::npos : item.rfind(':');
    const std::string_view host =
        absl::StripSuffix(absl::StripPrefix(item.substr(0, colon), "["), "]");
    items.push_back({std::string(host), colon == std::string_view::npos
                                            ? "443"
                                            : std::string(item.substr(colon + 1))});
  }
  return items;
}

bool IsLoopback(const HostAndPort& item) {
  return absl::EqualsIgnoreCase(item.host, "localhost") || item.host == "::1" ||
         (item.host.starts_with("127.") &&
          item.host.find_first_not_of("0123456789.") == std::string::npos);
}

// A gRPC list holds addresses of one family, so those of IPv4 are mapped into IPv6. gRPC maps them
// back on a machine without IPv6.
void AddAddresses(const HostAndPort& item, std::vector<std::string>& addresses) {
  const addrinfo wanted = {.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(item.host.c_str(), nullptr, &wanted, &first) != 0) return;
  const Owned<addrinfo, freeaddrinfo> owner(first);
  for (const addrinfo* found = first; found != nullptr; found = found->ai_next) {
    std::array<char, NI_MAXHOST> host{};
    getnameinfo(found->ai_addr, found->ai_addrlen, host.data(), host.size(), nullptr, 0,
                NI_NUMERICHOST);
    // The target is a URI, and an IPv6 zone has a percent sign.
    addresses.push_back(absl::StrCat(found->ai_family == AF_INET ? "[::ffff:" : "[",
                                     absl::StrReplaceAll(host.data(), {{"%", "%25"}}),
                                     "]:", item.port));
  }
}

}  // namespace

bool IsList(std::string_view address) {
  return !address.starts_with("unix:") && absl::StrContains(address, ',');
}

bool IsOnThisMachine(std::string_view address) {
  return address.starts_with("unix:") || std::ranges::all_of(ItemsOf(address), IsLoopback);
}

absl::StatusOr<std::string> TargetOf(std::string_view address) {
  if (!IsList(address)) return std::string(address);
  std::vector<std::string> addresses;
  for (const HostAndPort& item : ItemsOf(address)) AddAddresses(item, addresses);
  if (addresses.empty())
    return absl::UnavailableError(absl::StrCat("none of ", address, " has an address"));
  return "ipv6:" + absl::StrJoin(addresses, ",");
}

std::string ProxyFor(std::string_view address) {
  // gRPC would ask the proxy to connect to a list as if it were one name.
  if (IsList(address) || IsOnThisMachine(absl::StripPrefix(address, "dns:///"))) return "";
  for (const char* variable : {"grpc_proxy", "https_proxy", "http_proxy"}) {
    const char* const setting = std::getenv(variable);
    if (setting == nullptr) continue;
    std::string_view proxy = setting;
    if (const size_t at = proxy.rfind('@'); at != std::string_view::npos)
      proxy.remove_prefix(at + 1);
    return proxy.empty() ? "" : absl::StrCat(proxy, " of $", variable);
  }
  return "";
}

}  // namespace opkiln::client
