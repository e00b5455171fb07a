#include "compiler/ascend/tiler.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "base/arithmetic.h"
#include "base/status_macros.h"
#include "compiler/ascend/addresses.h"
#include "compiler/ascend/cores.h"
#include "compiler/ascend/lower.h"
#include "compiler/fusion/stages.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/spelling.h"
#include "compiler/plan/imposed_tile.h"

namespace opkiln::ascend {
namespace {

using abi::tile::kBlockBytes;
using abi::tile::kBufferBytes;
using abi::tile::kMaxRows;

// The 255 repeats of one vector instruction.
constexpr int64_t kMaxColumns = int64_t{255} * 64;
// A block of bytes, and so whole blocks of every type.
constexpr int64_t kColumnStep = kBlockBytes;
// Where the rows must be long too, or their length is not known.
constexpr int64_t kTransposedColumns = 128;
constexpr int64_t kDynamicColumns = 512;
// Summing this many rows at once makes the accumulator's work small.
constexpr int64_t kReducedRows = 8;
// From this width on, a transfer for each gathered row beats the scalar unit.
constexpr int64_t kMinGatheredRow = 32;

// The axes along which a tile may have several rows.
AxisSet PossibleRowAxes(const Kernel& kernel) {
  const int inner = kernel.rank() - 1;
  const AxisSet others = kernel.all_axes() & ~AxisBit(inner);
  if (kernel.scatters()) return others & ~kernel.UnsplitAxes();
  // A tile must meet the scanned axes in order, and so along one side only.
  if (kernel.scans() && kernel.row != 0)
    return Contains(kernel.row, inner) ? others & ~kernel.row : std::bit_floor(kernel.row);
  return others;
}

class Tiler {
 public:
  Tiler(const Program& program, const Kernel& kernel, const Target& target)
      : program_(program),
        kernel_(kernel),
        target_(target),
        plan_(PlanStages(program, kernel)),
        inner_(kernel.rank() - 1) {}

  std::optional<Schedule> Choose() && {
    schedule_ = ShareAmongCores(program_, kernel_, target_.processors,
                                std::vector<int64_t>(kernel_.rank(), 1));
    schedule_.row_axis = ChooseRowAxis();
    if (!HoldWholeRow()) {
      if (NeedsWholeRow()) return std::nullopt;
      const bool sums_rows = schedule_.row_axis &&
                             Contains(kernel_.row | kernel_.combined_axes(), *schedule_.row_axis);
      schedule_.is_double_buffered = true;
      schedule_.rows = sums_rows ? std::min(MostRows(), kReducedRows) : 1;
      schedule_.columns = std::min(MostColumns(), kColumnStep);
      if (!Fits()) schedule_.rows = 1;
    }
    Grow(schedule_.columns, std::max(schedule_.columns, WantedColumns()), kColumnStep);
    Grow(schedule_.rows, MostRows(), 1);
    Grow(schedule_.columns, MostColumns(), kColumnStep);
    return schedule_;
  }

  absl::StatusOr<std::optional<Schedule>> Impose() && {
    OPKILN_ASSIGN_OR_RETURN(const std::vector<AxisTile> tiles, TileByAxis(kernel_, target_.tile));
    std::vector<int64_t> steps(tiles.size());
    // Along a dynamic axis, nothing else bounds it.
    std::ranges::transform(tiles, steps.begin(), [](AxisTile tile) { return std::min(tile.extent, kMaxElements); });
    schedule_ = ShareAmongCores(program_, kernel_, target_.processors, steps);
    for (int axis = 0; axis < inner_; ++axis) {
      if (!Contains(PossibleRowAxes(kernel_), axis) || steps[axis] < schedule_.rows) continue;
      schedule_.row_axis = axis;
      schedule_.rows = steps[axis];
    }
    schedule_.columns = IsWalkedInOrder(inner_) ? 1 : steps[inner_];

    const auto refuse = [&](const auto&... reason) {
      return Invalid("the tile ", FormatShape(ShapeOf(target_.tile)), " does not suit ",
                     FormatShape(kernel_.shape.value()), " on ", target_.name, ": ", reason...);
    };
    const int64_t lanes = BlockLanes();
    if (schedule_.columns % lanes != 0 && schedule_.columns < kernel_.extents[inner_] &&
        !IsWalkedInOrder(inner_))
      return refuse("its rows of ", schedule_.columns, " are neither the whole axis nor a multiple of the ",
                    lanes, " elements of a block");
    if (schedule_.rows > MostRows())
      return refuse("it has ", schedule_.rows, " rows, and a transfer at most ", MostRows());
    if (schedule_.columns > kBufferBytes) return refuse("one row is larger than the buffer");
    if (NeedsWholeRow() && !HasWholeRow()) return std::nullopt;
    if (const int64_t bytes = BytesNeeded(); bytes > kBufferBytes)
      return refuse("its buffers take ", bytes, " bytes, and a core has ", kBufferBytes);
    return schedule_;
  }

 private:
  int64_t BytesNeeded() const {
    Draft draft = Lower(program_, kernel_, schedule_);
    return AssignAddresses(draft).bytes();
  }
  bool Fits() const { return BytesNeeded() <= kBufferBytes; }

  // Raises a side of the tile to `most`, or else to the last multiple of `step` that fits.
  void Grow(int64_t& side, int64_t most, int64_t step) {
    int64_t low = side;
    if (low >= most) return;
    side = most;
    if (Fits()) return;
    for (int64_t high = most; high - low > step;) {
      side = std::max((low + high) / 2 / step, low / step + 1) * step;
      if (side >= high) break;
      (Fits() ? low : high) = side;
    }
    side = low;
  }

  bool IsWalkedInOrder(int axis) const {
    return kernel_.scatters() && Contains(kernel_.UnsplitAxes(), axis);
  }

  int64_t BlockLanes() const {
    int width = kBlockBytes;
    for (const Store& store : kernel_.stores)
      width = std::min(width, ByteWidth(program_.buffers[store.access.buffer].dtype));
    return kBlockBytes / width;
  }

  int64_t ShareUpTo(int axis, int64_t limit) const {
    const Extent& share = schedule_.share[axis];
    return share <= limit ? std::max<int64_t>(share.value(), 1) : limit;
  }

  int64_t MostColumns() const {
    return IsWalkedInOrder(inner_) || kernel_.ScattersOneByOne() ? 1 : ShareUpTo(inner_, kMaxColumns);
  }

  int64_t WantedColumns() const {
    if (!schedule_.row_axis) return MostColumns();
    if (TransposedAxis() == schedule_.row_axis) return std::min(MostColumns(), kTransposedColumns);
    return std::min(MostColumns(), kernel_.extents[inner_].is_static() ? kMaxColumns : kDynamicColumns);
  }

  int64_t MostRows() const {
    if (!schedule_.row_axis) return 1;
    int64_t pitch = 1;
    const auto note = [&](const Access& access) {
      pitch = std::max(pitch, access.strides[*schedule_.row_axis].factor() *
                                  ByteWidth(program_.buffers[access.buffer].dtype));
    };
    for (const Access& load : kernel_.loads) note(load);
    for (const Store& store : kernel_.stores) note(store.access);
    return ShareUpTo(*schedule_.row_axis,
                     std::clamp<int64_t>(abi::tile::kMaxTransferSpan / pitch, 1, kMaxRows));
  }

  // The axis along which an operand that the innermost axis strides over is contiguous.
  std::optional<int> TransposedAxis() const {
    for (const Access& load : kernel_.loads) {
      const auto axis = std::ranges::find(load.strides, 1) - load.strides.begin();
      if (!load.is_indirect && load.strides[inner_] > 1 && axis < inner_) return axis;
    }
    return std::nullopt;
  }

  // The axes along which loads of whole rows have their condition or their offset change.
  AxisSet GatheredAxes() const {
    AxisSet axes = 0;
    for (ExprId id = 0; id < kernel_.exprs.size(); ++id) {
      const Expr& expr = kernel_.exprs[id];
      if (expr.kind != Expr::Kind::kLoad || expr.operands.empty()) continue;
      const AxisSet own = plan_.varying_axes[expr.operands[0]] | plan_.varying_axes[expr.operands[1]];
      if (!Contains(own, inner_) && kernel_.loads[expr.position].strides[inner_] == 1) axes |= own;
    }
    return kernel_.extents[inner_] >= kMinGatheredRow ? axes : 0;
  }

  std::optional<int> ChooseRowAxis() const {
    AxisSet axes = PossibleRowAxes(kernel_) & ~GatheredAxes();
    if (const auto transposed = TransposedAxis(); transposed && Contains(axes, *transposed) &&
        (kernel_.row & axes & ~AxisBit(*transposed)) == 0)
      return transposed;
    if ((axes & kernel_.row) != 0) axes &= kernel_.row;
    std::optional<int> longest;
    const auto length = [&](int axis) { return program_.formulas.Estimate(schedule_.share[axis]); };
    for (int axis = 0; axis < inner_; ++axis) {
      if (Contains(axes, axis) && (!longest || length(axis) >= length(*longest))) longest = axis;
    }
    return longest;
  }

  // Its columns' sums stay in the buffer throughout.
  bool NeedsWholeRow() const { return kernel_.row != 0 && kernel_.combined_axes() != 0; }

  bool HasWholeRow() const {
    for (int axis = 0; axis <= inner_; ++axis) {
      if (Contains(kernel_.row, axis) && !schedule_.IsOneStep(axis)) return false;
    }
    return true;
  }

  // A row that is swept several times is then loaded once, which is worth even the second slots.
  bool HoldWholeRow() {
    if (plan_.stages.size() < 2 && !NeedsWholeRow()) return false;
    const bool has_rows = schedule_.row_axis && Contains(kernel_.row, *schedule_.row_axis);
    schedule_.rows = has_rows ? MostRows() : 1;
    schedule_.columns = Contains(kernel_.row, inner_) ? ShareUpTo(inner_, kBufferBytes)
                                                      : std::min(MostColumns(), kColumnStep);
    if (!HasWholeRow()) return false;
    if (Fits()) return true;
    schedule_.is_double_buffered = false;
    return Fits();
  }

  const Program& program_;
  const Kernel& kernel_;
  const Target& target_;
  const StagePlan plan_;
  const int inner_;
  Schedule schedule_;
};

}  // namespace

absl::StatusOr<std::optional<Schedule>> ChooseSchedule(const Program& program, const Kernel& kernel,
                                                       const Target& target) {
  Tiler tiler(program, kernel, target);
  return kernel.shape ? std::move(tiler).Impose() : std::move(tiler).Choose();
}

}  // namespace opkiln::ascend
