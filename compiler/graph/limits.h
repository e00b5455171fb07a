// What one request may ask for.

#ifndef OPKILN_COMPILER_GRAPH_LIMITS_H_
#define OPKILN_COMPILER_GRAPH_LIMITS_H_

#include <cstddef>
#include <cstdint>

namespace opkiln {

inline constexpr size_t kMaxRequestBytes = size_t{16} << 20;
// The inputs, declared constants and operators that a request lists.
inline constexpr size_t kMaxNodes = 10'000;
// The primitives that those expand to.
inline constexpr size_t kMaxExpandedNodes = 100'000;
// The primitives between the operands of `grad`, over all its uses.
inline constexpr size_t kMaxGradientVisits = 1'000'000;
inline constexpr size_t kMaxOutputs = 10'000;
inline constexpr size_t kMaxRank = 8;
inline constexpr int64_t kMaxElements = int64_t{1} << 40;
inline constexpr size_t kMaxDegree = 16;  // Dimensions, with repeats, in one tensor's size.
// Names and numbers in the derived dimensions of one shape, with their sums multiplied out.
inline constexpr size_t kMaxExtentLeaves = 128;
inline constexpr size_t kMaxTableElements = size_t{1} << 20;  // In all of a graph's tables.
inline constexpr size_t kMaxDimensionBytes = 64;
inline constexpr int kMaxNesting = 64;
// Checked before parsing, where two bytes can come to take two hundred.
inline constexpr size_t kMaxMessageParts = size_t{1} << 20;  // Messages, strings and lists.
inline constexpr size_t kMaxJsonContainers = size_t{1} << 19;
inline constexpr size_t kMaxJsonValues = size_t{1} << 21;
inline constexpr size_t kMaxNameBytes = 250;  // With ".npy", still a legal file name.

// What the limits on expansion are divided by. With kSmall, a short request is read in
// milliseconds.
enum class ExpansionLimits : uint8_t { kFull = 1, kSmall = 50 };

}  // namespace opkiln

#endif  // OPKILN_COMPILER_GRAPH_LIMITS_H_
