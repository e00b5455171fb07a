// Which user of this machine is behind a connection. The kernel says so, never the caller.

#ifndef OPKILN_SERVER_AUTH_LOCAL_USER_H_
#define OPKILN_SERVER_AUTH_LOCAL_USER_H_

#include <sys/types.h>
#include <unistd.h>

#include <optional>
#include <string_view>

namespace opkiln {

// Both can edit the server's files anyway, so they may administer it.
inline bool IsOwnerOrRoot(uid_t user) { return user == 0 || user == geteuid(); }

// The user whose socket is connected from `peer`, as gRPC spells that, to `server_port`. Nothing if
// the peer is not on loopback or has closed its socket. It reads the kernel's table of all TCP
// sockets, which takes milliseconds.
std::optional<uid_t> UserOfLoopbackPeer(std::string_view peer, int server_port);

}  // namespace opkiln

#endif  // OPKILN_SERVER_AUTH_LOCAL_USER_H_
