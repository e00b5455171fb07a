// Step functions over f32 and i32 buffers, with one task per element.

#include "abi/artifact.h"

using opkiln::abi::StepStatus;

extern "C" {

// out = in / 2, by way of the thread's scratch, and with a constant from read-only data.
StepStatus Halve(void* const* buffers, void* thread_scratch, int64_t begin, int64_t end) {
  auto* scratch = static_cast<volatile float*>(thread_scratch);
  for (int64_t i = begin; i < end; ++i) {
    *scratch = static_cast<const float*>(buffers[0])[i];
    static_cast<float*>(buffers[1])[i] = *scratch * 0.5F;
  }
  return StepStatus::kOk;
}

// out += in[999 - i], which needs all of the wave before it and shows a task that ran twice.
StepStatus AddMirrored(void* const* buffers, void* /*thread_scratch*/, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; ++i) {
    static_cast<float*>(buffers[1])[i] += static_cast<const float*>(buffers[0])[999 - i];
  }
  return StepStatus::kOk;
}

// x = 1000 / x.
StepStatus Invert(void* const* buffers, void* /*thread_scratch*/, int64_t begin, int64_t end) {
  auto* x = static_cast<int32_t*>(buffers[0]);
  for (int64_t i = begin; i < end; ++i) {
    if (x[i] == 0) return StepStatus::kDivisionByZero;
    x[i] = 1000 / x[i];
  }
  return StepStatus::kOk;
}

#ifdef WITH_IMPORT
int Elsewhere();
int CallElsewhere() { return Elsewhere(); }
#endif

#ifdef WITH_RELOCATION
const char* pointer_in_data = "needs the load address";
#endif
}
