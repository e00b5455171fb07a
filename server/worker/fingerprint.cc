#include "server/worker/fingerprint.h"

namespace opkiln {

std::string_view CompilerFingerprint() {
  return
#include "server/worker/fingerprint.inc"
      ;
}

}  // namespace opkiln
