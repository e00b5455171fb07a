#include "client/runtime/float_mode.h"

namespace opkiln::runtime {
namespace {

#ifdef __x86_64__
// The MXCSR register.
constexpr uint64_t kDefault = 0x1f80;
constexpr uint64_t kStickyFlags = 0x3f;

uint64_t ReadControl() { return __builtin_ia32_stmxcsr(); }
void WriteControl(uint64_t bits) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
// The FPCR register. The flags are in another one.
constexpr uint64_t kDefault = 0;
constexpr uint64_t kStickyFlags = 0;

uint64_t ReadControl() {
  uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void WriteControl(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
#else
#error "The kernel runtime does not know this architecture."
#endif

// A write stalls the core, so it is left out where it would change nothing.
bool IsDefault(uint64_t bits) { return (bits & ~kStickyFlags) == kDefault; }

}  // namespace

DefaultFloatMode::DefaultFloatMode() : saved_(ReadControl()) {
  if (!IsDefault(saved_)) WriteControl(kDefault);
}

DefaultFloatMode::~DefaultFloatMode() {
  if (!IsDefault(saved_)) WriteControl(saved_);
}

}  // namespace opkiln::runtime
