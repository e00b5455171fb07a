#ifndef OPKILN_SERVER_JOBS_CACHE_KEY_H_
#define OPKILN_SERVER_JOBS_CACHE_KEY_H_

#include <string>
#include <string_view>

#include "opkiln/v1/worker.pb.h"

namespace opkiln {

// All that decides an artifact's bytes.
struct KeyParts {
  std::string_view fingerprint;
  std::string_view target;
  std::string_view graph;      // Canonical.
  std::string_view tile;       // Empty unless the request sets one.
  std::string_view assembler;  // Empty unless the artifact holds a cubin.
};

// A SHA-256 in hexadecimal. docs/cache.md gives the encoding.
std::string CacheKey(const KeyParts& parts);

std::string KeyOf(const v1::Job& job, std::string_view fingerprint);

}  // namespace opkiln

#endif  // OPKILN_SERVER_JOBS_CACHE_KEY_H_
