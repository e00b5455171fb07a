// `opkiln relay`: the child process that makes a Python process's calls, so that gRPC, which does
// not survive a fork, is never loaded there. python/opkiln/relay.py is the other end. Both
// come in one wheel, so the protocol has no version.
//
// Standard input is a Unix socket, on which the parent passes further sockets. Each of those
// carries one call at a time, in messages that are lists of strings:
//
//   call:    address, home, the four credentials, bundle, local_cache_mib,
//            target, timeout, "1" if offline, and then the contents of each graph
//   answer:  a graph's position, a warning or "", and then
//            "hit" or "miss", the kernel as JSON, and its artifact; or
//            "GraphError", "ArtifactError", "ServerError" or "timeout", and a message
//
// Each graph gets one answer.

#ifndef OPKILN_PYTHON_RELAY_RELAY_H_
#define OPKILN_PYTHON_RELAY_RELAY_H_

namespace opkiln::relay {

// Ends the process when the parent closes standard input.
[[noreturn]] void Serve();

}  // namespace opkiln::relay

#endif  // OPKILN_PYTHON_RELAY_RELAY_H_
