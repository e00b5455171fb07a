// Padding and concatenation compare the position with bounds. Where they do so along the innermost
// axis, its loop can be cut at those bounds. Each segment then knows every answer, and reads only
// its own operand, without masks.

#ifndef OPKILN_COMPILER_CPU_SEGMENTS_H_
#define OPKILN_COMPILER_CPU_SEGMENTS_H_

#include <cstdint>
#include <map>
#include <vector>

#include "compiler/fusion/kernel.h"

namespace opkiln::cpu {

struct Segment {
  int64_t begin = 0;
  int64_t end = 0;
  std::map<ExprId, bool> answers;
};

// Covers the innermost axis, in order. Gives nothing if it would take one, or more than `limit`.
std::vector<Segment> FindSegments(const Kernel& kernel, int64_t limit);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_CPU_SEGMENTS_H_
