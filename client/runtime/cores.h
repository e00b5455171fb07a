// The cores that a process may use. With OMP_PROC_BIND, OpenMP binds the main thread to one of
// them, and every thread or program that it starts inherits that.

#ifndef OPKILN_CLIENT_RUNTIME_CORES_H_
#define OPKILN_CLIENT_RUNTIME_CORES_H_

#include <sched.h>

#include <array>

namespace opkiln::runtime {

using CoreMask = std::array<cpu_set_t, 8>;  // One set holds only 1,024 cores.

// Whether the environment tells OpenMP to bind threads.
bool IsOpenMpBindingOn();

// As an affinity mask, this gives every core that the cgroup allows.
CoreMask AllCores();

// The calling thread's affinity mask, and the cores to which a loaded OpenMP binds its threads.
CoreMask UsableCores();

}  // namespace opkiln::runtime

#endif  // OPKILN_CLIENT_RUNTIME_CORES_H_
