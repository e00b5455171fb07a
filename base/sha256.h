#ifndef OPKILN_BASE_SHA256_H_
#define OPKILN_BASE_SHA256_H_

#include <string>
#include <string_view>

namespace opkiln {

// 64 lower-case hexadecimal digits: the spelling of keys, digests and fingerprints.
std::string Sha256Hex(std::string_view bytes);

}  // namespace opkiln

#endif  // OPKILN_BASE_SHA256_H_
