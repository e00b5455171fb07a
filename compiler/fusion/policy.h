#ifndef OPKILN_COMPILER_FUSION_POLICY_H_
#define OPKILN_COMPILER_FUSION_POLICY_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "compiler/scalar/expr.h"

namespace opkiln {

// What a back end can fuse with profit. Sizes are in elements.
struct FusionPolicy {
  // The longest row that one task passes over several times.
  int64_t max_row = 0;
  // With fewer rows than `many_rows`, rows past `max_lone_row` are better split among tasks.
  int64_t many_rows = 0;
  int64_t max_lone_row = 0;
  // The longest row that is not along the innermost axis, and so is read in strides.
  int64_t max_strided_row = 0;
  // The longest row of a kernel that also reduces its columns.
  int64_t max_row_with_columns = 0;
  bool allows_dynamic_columns = false;  // Whether such a row may have any length at launch.
  // From here on, an extra small kernel is cheaper than redoing per-column arithmetic in every row.
  int64_t min_domain_to_precompute = 0;
  // A kernel over a tensor of this rank keeps that tensor's axes apart, for a tile to be laid on
  // them.
  std::optional<size_t> tiled_rank;
  // Whether a kernel with no reduction or scan runs no task when a launch makes its domain empty.
  bool skips_empty_maps = true;
  bool has_attention = false;  // Whether it has attention kernels.
  MathFeatures math;
};

}  // namespace opkiln

#endif  // OPKILN_COMPILER_FUSION_POLICY_H_
