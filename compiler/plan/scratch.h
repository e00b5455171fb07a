#ifndef OPKILN_COMPILER_PLAN_SCRATCH_H_
#define OPKILN_COMPILER_PLAN_SCRATCH_H_

#include <span>

#include "compiler/kernel/kernel.h"

namespace opkiln {

// The first and the last wave that touch a buffer.
struct Lifetime {
  int first = -1;
  int last = -1;
};

struct ScratchLayout {
  Shape offsets;  // By buffer, in bytes.
  Extent bytes;
};

// Buffers share memory where their lifetimes, which are by buffer, do not overlap.
ScratchLayout PlaceScratch(Program& program, std::span<const Lifetime> lifetimes);

}  // namespace opkiln

#endif  // OPKILN_COMPILER_PLAN_SCRATCH_H_
