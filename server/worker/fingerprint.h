#ifndef OPKILN_SERVER_WORKER_FINGERPRINT_H_
#define OPKILN_SERVER_WORKER_FINGERPRINT_H_

#include <string_view>

namespace opkiln {

// A SHA-256 of the compiler's sources, its build flags and the LLVM version, made by the build.
std::string_view CompilerFingerprint();

}  // namespace opkiln

#endif  // OPKILN_SERVER_WORKER_FINGERPRINT_H_
