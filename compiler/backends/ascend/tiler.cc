#include "compiler/backends/ascend/tiler.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/arithmetic.h"
#include "base/status_macros.h"
#include "compiler/backends/ascend/addresses.h"
#include "compiler/backends/ascend/cores.h"
#include "compiler/backends/ascend/lower.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/spelling.h"
#include "compiler/kernel/stages.h"
#include "compiler/plan/imposed_tile.h"
#include "compiler/plan/row_dispatch.h"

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
// A dynamic row that takes several passes is held by the first of these that it fits.
constexpr std::array<int64_t, 3> kRowClasses = {128, 1024, 4096};
// Summing this many rows at once makes the accumulator's work small.
constexpr int64_t kReducedRows = 8;
// From this width on, a transfer for each gathered row beats the scalar unit.
constexpr int64_t kMinGatheredRow = 32;

// The axes along which a tile may have several rows.
AxisSet PossibleRowAxes(const Kernel& kernel) {
  const int inner = kernel.rank() - 1;
  const AxisSet others = kernel.all_axes() & ~AxisBit(inner);
  if (kernel.ScattersBy(ScatterKernel::Indices::kPerUpdate)) return 0;
  if (kernel.scatters()) return others & ~kernel.serial_axes();
  // A tile must meet the scanned axes in order, and so along one side only.
  if (kernel.scans() && kernel.row() != 0)
    return Contains(kernel.row(), inner) ? others & ~kernel.row() : std::bit_floor(kernel.row());
  return others;
}

class Tiler {
 public:
  Tiler(Program& program, const Kernel& kernel, const Target& target)
      : program_(program),
        kernel_(kernel),
        target_(target),
        plan_(PlanStages(program, kernel)),
        inner_(kernel.rank() - 1) {}

  std::vector<Schedule> Choose(SplitInto split_into) && {
    Share(std::vector<int64_t>(kernel_.rank(), 1), split_into);
    schedule_.row_axis = ChooseRowAxis();
    if (!HoldWholeRow()) {
      if (NeedsWholeRow()) return {};
      const bool sums_rows =
          schedule_.row_axis && Contains(kernel_.row() | kernel_.split_axes(), *schedule_.row_axis);
      schedule_.is_double_buffered = true;
      schedule_.rows = sums_rows ? std::min(MostRows(), kReducedRows) : 1;
      schedule_.columns = std::min(MostColumns(), kColumnStep);
      if (!Fits()) schedule_.rows = 1;
    }
    Grow(schedule_.columns, std::max(schedule_.columns, WantedColumns()), kColumnStep);
    Grow(schedule_.rows, MostRows(), 1);
    Grow(schedule_.columns, MostColumns(), kColumnStep);
    return WithRowClasses();
  }

  absl::StatusOr<std::vector<Schedule>> Impose(SplitInto split_into) && {
    OPKILN_ASSIGN_OR_RETURN(const std::vector<AxisTile> tiles, TileByAxis(kernel_, target_.tile));
    std::vector<int64_t> steps(tiles.size());
    // Along a dynamic axis, nothing else bounds it.
    std::ranges::transform(tiles, steps.begin(),
                           [](AxisTile tile) { return std::min(tile.extent, kMaxElements); });
    Share(steps, split_into);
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
    if (schedule_.columns % lanes != 0 && kernel_.extents[inner_].MayExceed(schedule_.columns) &&
        !IsWalkedInOrder(inner_))
      return refuse("its rows of ", schedule_.columns,
                    " are neither the whole axis nor a multiple of the ", lanes,
                    " elements of a block");
    if (schedule_.rows > MostRows())
      return refuse("it has ", schedule_.rows, " rows, and a transfer at most ", MostRows());
    if (schedule_.columns > kBufferBytes) return refuse("one row is larger than the buffer");
    if (NeedsWholeRow() && !HasWholeRow()) return std::vector<Schedule>();
    if (const std::optional<std::string> reason = Misfit()) return refuse(*reason);
    return std::vector{schedule_};
  }

 private:
  void Share(std::span<const int64_t> steps, SplitInto split_into) {
    schedule_ = ShareAmongCores(program_, kernel_, target_.processors, steps);
    split_into(schedule_.PiecesIn(kernel_.split_axes()));
  }

  // Why the schedule cannot be lowered, if there is a reason.
  std::optional<std::string> Misfit() const {
    Draft draft = Lower(program_, kernel_, schedule_);
    if (const int64_t bytes = AssignAddresses(draft).bytes(); bytes > kBufferBytes)
      return absl::StrCat("its buffers take ", bytes, " bytes, and a core has ", kBufferBytes);
    for (const Instruction& instruction : draft.function.instructions) {
      if (instruction.opcode != Opcode::kConvert) continue;
      const abi::tile::Tile& to = draft.function.tiles[instruction.tiles[0]];
      const abi::tile::Tile& from = draft.function.tiles[instruction.tiles[1]];
      if (to.rows > 1 &&
          !CanConvertRows(to, from, to.valid_columns.is_register ? 1 : to.valid_columns.value))
        return "rows of over 255 blocks that end within 256 bytes can be converted only one at a "
               "time";
    }
    return std::nullopt;
  }
  bool Fits() const { return !Misfit(); }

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
    return kernel_.scatters() && Contains(kernel_.serial_axes(), axis);
  }

  int64_t BlockLanes() const {
    int width = kBlockBytes;
    for (const Store& store : kernel_.stores)
      width = std::min(width, ByteWidth(program_.buffers[store.access.buffer].dtype));
    return kBlockBytes / width;
  }

  int64_t ShareUpTo(int axis, int64_t limit) const {
    const Extent& share = schedule_.share[axis];
    return share.IsAtMost(limit) ? std::max<int64_t>(share.value(), 1) : limit;
  }

  int64_t MostColumns() const {
    return IsWalkedInOrder(inner_) || kernel_.ScattersOneByOne() ? 1
                                                                 : ShareUpTo(inner_, kMaxColumns);
  }

  int64_t WantedColumns() const {
    if (!schedule_.row_axis) return MostColumns();
    if (TransposedAxis() == schedule_.row_axis) return std::min(MostColumns(), kTransposedColumns);
    return std::min(MostColumns(),
                    kernel_.extents[inner_].is_static() ? kMaxColumns : kDynamicColumns);
  }

  int64_t MostRows() const {
    return schedule_.row_axis ? ShareUpTo(*schedule_.row_axis, kMaxRows) : 1;
  }

  // The axis along which an operand that the innermost axis strides over is contiguous.
  std::optional<int> TransposedAxis() const {
    for (const Access& load : kernel_.loads) {
      const auto axis = std::ranges::find(load.strides, 1) - load.strides.begin();
      if (!load.is_indirect && load.strides[inner_].MayExceed(1) && axis < inner_) return axis;
    }
    return std::nullopt;
  }

  // The axes along which loads of whole rows have their condition or their offset change.
  AxisSet GatheredAxes() const {
    AxisSet axes = 0;
    for (ExprId id = 0; id < kernel_.exprs.size(); ++id) {
      const Expr& expr = kernel_.exprs[id];
      if (expr.kind != Expr::Kind::kLoad || expr.operands.empty()) continue;
      const AxisSet own =
          plan_.varying_axes[expr.operands[0]] | plan_.varying_axes[expr.operands[1]];
      if (!Contains(own, inner_) && kernel_.loads[expr.position].strides[inner_] == 1) axes |= own;
    }
    return kernel_.extents[inner_].IsAtMost(kMinGatheredRow - 1) ? 0 : axes;
  }

  std::optional<int> ChooseRowAxis() const {
    AxisSet axes = PossibleRowAxes(kernel_) & ~GatheredAxes();
    if (const auto transposed = TransposedAxis();
        transposed && Contains(axes, *transposed) &&
        (kernel_.row() & axes & ~AxisBit(*transposed)) == 0)
      return transposed;
    if ((axes & kernel_.row()) != 0) axes &= kernel_.row();
    std::optional<int> longest;
    const auto length = [&](int axis) { return program_.formulas.Estimate(schedule_.share[axis]); };
    for (int axis = 0; axis < inner_; ++axis) {
      if (Contains(axes, axis) && (!longest || length(axis) >= length(*longest))) longest = axis;
    }
    return longest;
  }

  // Its columns' sums stay in the buffer throughout.
  bool NeedsWholeRow() const { return kernel_.row() != 0 && kernel_.split_axes() != 0; }

  bool HasWholeRow() const {
    for (int axis = 0; axis <= inner_; ++axis) {
      if (Contains(kernel_.row(), axis) && !schedule_.IsOneStep(axis)) return false;
    }
    return true;
  }

  // A row that takes several passes is then loaded once, which is worth even the second slots.
  bool HoldWholeRow() {
    if (plan_.stages.size() < 2 && !NeedsWholeRow()) return false;
    const bool has_rows = schedule_.row_axis && Contains(kernel_.row(), *schedule_.row_axis);
    schedule_.rows = has_rows ? MostRows() : 1;
    schedule_.columns = Contains(kernel_.row(), inner_) ? ShareUpTo(inner_, kBufferBytes)
                                                        : std::min(MostColumns(), kColumnStep);
    if (!HasWholeRow()) return false;
    if (Fits()) return true;
    schedule_.is_double_buffered = false;
    return Fits();
  }

  // The present schedule is left with rows that are too long for the others, or empty.
  std::vector<Schedule> WithRowClasses() {
    const Extent& length = kernel_.extents[inner_];
    Schedule looping = schedule_;
    if (plan_.stages.size() < 2 || kernel_.row() != AxisBit(inner_) || length.is_static())
      return {looping};
    RowDispatch dispatch(program_.formulas, length, /*classes_hold_rows=*/true);
    std::vector<Schedule> schedules;
    for (const int64_t longest : kRowClasses) {
      schedule_.share[inner_] = schedule_.columns = longest;
      schedule_.rows = 1;
      if (longest < length.factor() || !Fits()) continue;
      Grow(schedule_.rows, MostRows(), 1);
      schedule_.is_launched = dispatch.UpTo(longest);
      schedules.push_back(schedule_);
    }
    looping.is_launched = dispatch.Rest();
    schedules.push_back(std::move(looping));
    return schedules;
  }

  Program& program_;
  const Kernel& kernel_;
  const Target& target_;
  const StagePlan plan_;
  const int inner_;
  Schedule schedule_;
};

}  // namespace

absl::StatusOr<std::vector<Schedule>> ChooseSchedules(Program& program, const Kernel& kernel,
                                                      const Target& target, SplitInto split_into) {
  Tiler tiler(program, kernel, target);
  return kernel.shape ? std::move(tiler).Impose(split_into) : std::move(tiler).Choose(split_into);
}

}  // namespace opkiln::ascend
