// libFuzzer's entry. The build names one of the targets.

#include <cstddef>
#include <cstdint>

#include "tests/fuzz/targets.h"

// Abseil's headers poison the free slots of a table, and its library, built without ASan, reuses
// them. NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() { return "allow_user_poisoning=0"; }

#ifdef OPKILN_FUZZ_TARGET
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  opkiln::fuzz::OPKILN_FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  return 0;
}
#endif
