// How a CPU runs a kernel: plain data, which the rules in schedules/ choose.

#ifndef OPKILN_COMPILER_BACKENDS_CPU_SCHEDULE_H_
#define OPKILN_COMPILER_BACKENDS_CPU_SCHEDULE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "compiler/kernel/kernel.h"

namespace opkiln::cpu {

inline constexpr int64_t kCacheLine = 64;
inline constexpr int kMaxLanes = 16;
// Only its order of magnitude matters: it decides whether waking other threads pays.
inline constexpr int64_t kCachedBytesPerNanosecond = 50;

// Lanes hold neighbours on the innermost axis. Any kernel can run this way.
struct Contiguous {
  static constexpr std::string_view kName = "contiguous";
};

struct Segment {
  int64_t begin = 0;
  int64_t end = 0;
  std::map<ExprId, bool> known_conditions;
};

// As Contiguous, but the innermost axis has a loop for each segment, and one task takes them all.
struct Segmented {
  static constexpr std::string_view kName = "segmented";
  std::vector<Segment> segments;
};

// The innermost axes are tiny, so one vector holds several whole runs of them.
struct Packed {
  static constexpr std::string_view kName = "packed";
  std::vector<int> extents;  // Of all axes after the vector axis.
};

// The unrolled axis is the one that a transposed operand has contiguous.
struct Transposed {
  static constexpr std::string_view kName = "transposed";
};

// Each lane has a row, whose elements are unrolled.
struct ShortRows {
  static constexpr std::string_view kName = "short rows";
};

// As Contiguous, for the launches in which a dynamic innermost axis fits one vector. It has no
// loop.
struct OneVector {
  static constexpr std::string_view kName = "one vector";
};

// A task is one tile of the domain, and has one loop per axis. The loop of `vector_axis` steps by
// `lanes`, and that of `unroll_axis` by `unroll` copies of the body.
struct Schedule {
  std::variant<Contiguous, Segmented, Packed, Transposed, ShortRows, OneVector> kind;
  std::vector<int> order;  // Outermost loop first.
  Shape tile;              // By axis: the whole extent, or a multiple of the loop's step.
  // The last loops of `order`, over which reductions stay in registers. The kernel's row if it has
  // one, and otherwise some of its split axes.
  AxisSet reduced_axes = 0;
  int vector_axis = 0;
  int lanes = 1;
  int unroll_axis = 0;
  int unroll = 1;
  // Its tiles are short, since each index is on other cache lines of some operand.
  std::optional<int> blocked_axis;
  // Along these, the last step moves back to end with the axis, so no code is needed for a tail.
  AxisSet overlapped = 0;
  // From this many bytes moved, results are written past the caches.
  std::optional<int64_t> streams_above;
  bool prefetches = false;
  Extent is_launched = 1;  // 0 in the launches that take another of the kernel's schedules.

  // Whether operands are loaded along the unrolled axis and transposed in registers.
  bool transposes() const {
    return std::holds_alternative<Transposed>(kind) || std::holds_alternative<ShortRows>(kind);
  }
  bool IsOneVector(int axis) const {
    return std::holds_alternative<OneVector>(kind) && axis == vector_axis;
  }
  // These two are empty for the other kinds.
  std::span<const Segment> segments() const {
    const auto* const segmented = std::get_if<Segmented>(&kind);
    return segmented != nullptr ? segmented->segments : std::span<const Segment>();
  }
  std::span<const int> packed() const {
    const auto* const packed = std::get_if<Packed>(&kind);
    return packed != nullptr ? packed->extents : std::span<const int>();
  }

  // How many lanes one index of the vector axis takes.
  int LanesPerIndex() const {
    return std::reduce(packed().begin(), packed().end(), 1, std::multiplies());
  }
  // How far along an axis one copy of the body reaches.
  int64_t WidthOf(int axis) const {
    if (axis == vector_axis) return lanes / LanesPerIndex();
    return axis > vector_axis && !packed().empty() ? packed()[axis - vector_axis - 1] : 1;
  }
  int64_t StepOf(int axis) const { return WidthOf(axis) * (axis == unroll_axis ? unroll : 1); }
  // Where each lane in use lies in a packed vector's operand, from the first.
  std::vector<int> PackedOffsets(const Shape& strides) const;
};

// How many tiles cover these axes.
Extent TileCount(Formulas& formulas, const Kernel& kernel, const Schedule& schedule, AxisSet axes);

std::string Print(const Kernel& kernel, const Schedule& schedule);

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_SCHEDULE_H_
