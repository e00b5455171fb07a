// `opkiln relay`: the child process that makes a Python process's calls, so that gRPC, which does
// not survive a fork, is never loaded there. python/opkiln/relay.py is the other end. Both
// come in one wheel, so the protocol has no version.
//
// Standard input is a Unix socket, on which the parent passes further sockets. Each of those
// carries one call at a time, in messages that are lists of strings:
//
//   call:    "kernels", the settings, target, timeout, "1" if offline, "1" if the job waits for it,
//            and then the contents of each graph
//   answer:  a graph's position, a warning or "", and then
//            "hit" or "miss", the kernel as JSON, and its artifact; or
//            "GraphError", "ArtifactError", "ServerError" or "timeout", and a message
//
// The settings are address, home, the four credentials, bundle, local_cache_mib and the job's name,
// which is empty if it sends no summaries. Each graph gets one answer. This call gets none:
//
//   call:    "fusion", the settings, a number that grows with each such call, and v1::Fusion as
//   JSON
//
// The other calls need no server. Their one answer starts with an error or "":
//
//   call:    "bundle", the settings
//   answer:  the bundle's .shapes files
//
//   call:    "types", statements of the text form
//   answer:  each tensor's name and type
//
//   call:    "grad", a graph, and for each derivative in turn its inputs' names, joined by NUL
//   answer:  the text of the last backward graph
//
//   call:    "operator", a graph, other dtypes for its inputs or "", the positions of the inputs
//            whose gradients are wanted, and the same for each derivative to take before that.
//            Lists are joined by spaces.
//   answer:  the forward outputs that the backward graph reads. Then the forward graph's canonical
//            form, input slots and output slots, and the backward graph's if gradients are wanted
//
//   call:    "library", an artifact, a function's name, and each argument's name and slot or ""
//   answer:  the shared library

#ifndef OPKILN_PYTHON_RELAY_RELAY_H_
#define OPKILN_PYTHON_RELAY_RELAY_H_

namespace opkiln::relay {

// Ends the process when the parent closes standard input.
[[noreturn]] void Serve();

}  // namespace opkiln::relay

#endif  // OPKILN_PYTHON_RELAY_RELAY_H_
