#include "compiler/backends/cpu/contraction/schedule.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "base/arithmetic.h"
#include "compiler/backends/cpu/contraction/indexed_rows.h"
#include "compiler/graph/op.h"
#include "compiler/plan/row_dispatch.h"

namespace opkiln::cpu {
namespace {

using Form = ContractionSchedule::Form;
using Route = ContractionSchedule::Route;

// The sizes here were chosen with `./dev bench products`.

// With no more rows, packing the right operand would cost as much as the arithmetic.
constexpr int64_t kFewRows = 16;
constexpr int64_t kRowsOfARequest = 64;
// A smaller right operand stays in the caches, where packing it costs little.
constexpr int64_t kLargeOperand = 1 << 16;
// With a shorter K, summing the lanes of dot products costs more than a transposition.
constexpr int64_t kMinDotDepth = 64;
// The left operand of dot products is packed whole, so only up to this depth.
constexpr int64_t kMaxPackedDotDepth = 1 << 15;
constexpr int64_t kMaxBlockDepth = kLongestContractionBlock;
// As many rows of the right operand as a core can prefetch at once.
constexpr int64_t kStreamedBlockDepth = 16;
// A block is a whole number of vectors of any dtype.
constexpr int64_t kDepthUnit = 32;
constexpr int64_t kUsualBlockSteps = 256;
static_assert(kUsualBlockSteps >=
              2 * kShortestContractionBlock);  // Evening blocks out halves them at most.
constexpr int64_t kMaxBlockBytes = 256 << 10;
constexpr int64_t kMaxBlockRows = 1024;
constexpr int64_t kMaxBlockColumns = 1024;
constexpr int64_t kUsualRows = 6;
// More rows would crowd one set of L1, where their stride is a power of two.
constexpr int kMaxTileRows = 8;
// Each instruction of such an epilogue is repeated for every vector of the tile.
constexpr int kMaxUnrolledEpilogue = 6;
constexpr int64_t kMinBytesToPrefetchAhead = 1 << 19;

// By expression: whether one of `values` needs it, other than through the contraction.
std::vector<bool> FindNeeded(const Kernel& kernel, std::span<const ExprId> values) {
  std::vector<bool> is_needed(kernel.exprs.size(), false);
  for (const ExprId value : values) is_needed[value] = true;
  for (ExprId id = kernel.exprs.size(); id-- > 0;) {
    if (!is_needed[id] || kernel.exprs[id].kind == Expr::Kind::kContract) continue;
    for (const ExprId operand : kernel.exprs[id].operands) is_needed[operand] = true;
  }
  return is_needed;
}

// The least step that covers `length` in as few steps as `most` does.
int64_t EvenStep(int64_t length, int64_t most, int64_t unit = 1) {
  return CeilDiv(CeilDiv(length, CeilDiv(length, most)), unit) * unit;
}

class ContractionRules {
 public:
  ContractionRules(Program& program, const Kernel& kernel, const Target& target)
      : program_(program),
        kernel_(kernel),
        target_(target),
        kind_(std::get<ContractionKernel>(kernel.kind)),
        sum_(kernel.exprs[kind_.sum]),
        lanes_(target.vector_bytes / ByteWidth(sum_.dtype)) {}

  std::vector<ContractionSchedule> Schedules() const {
    if (CanIndexRows(program_, kernel_)) return {Blocked()};
    const Extent& rows = kernel_.extents[kind_.m()];
    if (rows.IsAtMost(kFewRows)) return {ForFewRows(rows.value())};
    const Extent right_elements = kernel_.extents[kind_.n()] * kernel_.extents[kind_.k()];
    if (rows.is_static() || rows.factor() > kFewRows || right_elements.IsAtMost(kLargeOperand))
      return {Blocked()};
    constexpr int64_t kUsualFewRows = 4;
    RowDispatch dispatch(program_.formulas, rows, /*classes_hold_rows=*/false);
    std::vector schedules = {ForFewRows(kUsualFewRows), Blocked()};
    schedules[0].is_launched = dispatch.UpTo(kFewRows);
    schedules[1].is_launched = dispatch.Rest();
    return schedules;
  }

  // Every panel has a whole tile's width, so the tile is evened out over them.
  ContractionSchedule InAttention() const {
    ContractionSchedule schedule = Start(Form::kOuterProducts, PairedFactor());
    schedule.left = RunsAcross(0, kind_.k(), kind_.m()) ? Route::kTransposed : Route::kPacked;
    schedule.right = RunsAcross(1, kind_.n(), kind_.k()) ? Route::kTransposed : Route::kPacked;
    const int64_t registers = target_.vector_registers - 2;
    const int64_t needed = CeilDiv(Length(kind_.n()), int64_t{lanes_});
    const int64_t usual = registers / (kUsualRows + 1);
    // One more vector leaves fewer rows, but saves a narrow second panel.
    const int64_t vectors = needed == usual + 1 ? needed : EvenStep(needed, usual);
    schedule.tile_rows = static_cast<int>(std::min<int64_t>(registers / vectors - 1, kMaxTileRows));
    while (kRowsOfAttentionTiles % schedule.tile_rows != 0) --schedule.tile_rows;
    schedule.tile_columns = static_cast<int>(vectors) * lanes_;
    return schedule;
  }

 private:
  // A dynamic extent counts as large.
  int64_t Length(int axis) const {
    const Extent& extent = kernel_.extents[axis];
    return extent.is_static() ? extent.value() : int64_t{1} << 20;
  }

  DType OperandDType(size_t position) const { return kernel_.exprs[sum_.operands[position]].dtype; }

  DType PairedFactor() const {
    const auto both = [&](auto holds) { return holds(OperandDType(0)) && holds(OperandDType(1)); };
    if (ByteWidth(sum_.dtype) != 4) return sum_.dtype;
    if (target_.has_bf16_pairs && both([](DType x) { return x == DType::kBF16; }))
      return DType::kBF16;
    if (target_.has_i16_pairs &&
        both([](DType x) { return ByteWidth(x) == 1 || x == DType::kI16; }))
      return DType::kI16;
    return sum_.dtype;
  }

  // Whether the operand's memory runs along `other`, where its vectors must lie along `wanted`.
  bool RunsAcross(size_t position, int wanted, int other) const {
    const Access* load = LargestLoad(program_, kernel_, sum_.operands[position]);
    return load != nullptr && load->strides[wanted].MayExceed(1) && load->strides[other] == 1;
  }

  Route LeftRoute(const ContractionSchedule& schedule) const {
    if (CanIndexRows(program_, kernel_)) return Route::kIndexed;
    if (RunsAcross(0, kind_.k(), kind_.m())) return Route::kTransposed;
    const Expr& left = kernel_.exprs[sum_.operands[0]];
    if (left.kind != Expr::Kind::kLoad || left.dtype != schedule.factor) return Route::kPacked;
    const Access& load = kernel_.loads[left.position];
    const bool has_whole_pairs = Extent(schedule.depth_step()).Divides(kernel_.extents[kind_.k()]);
    return !load.is_indirect && load.strides[kind_.k()] == 1 && has_whole_pairs ? Route::kDirect
                                                                                : Route::kPacked;
  }

  bool HasShortEpilogue() const {
    std::vector<ExprId> values;
    for (const Store& store : kernel_.stores) values.push_back(store.value);
    const std::vector<bool> is_needed = FindNeeded(kernel_, values);
    auto work = std::ssize(kernel_.stores);
    for (ExprId id = 0; id < kernel_.exprs.size(); ++id) {
      const Expr& expr = kernel_.exprs[id];
      if (!is_needed[id] || id == kind_.sum || expr.kind == Expr::Kind::kConstant) continue;
      const bool rounds_by_hand =
          expr.op == ScalarOp::kConvert && expr.dtype == DType::kBF16 && !target_.has_bf16_pairs;
      work += rounds_by_hand ? kMaxUnrolledEpilogue : 1;
    }
    return work <= kMaxUnrolledEpilogue;
  }

  // The tile's sums, one step of the right operand and one element of the left fill the registers.
  void ChooseTile(int64_t rows, ContractionSchedule& schedule) const {
    constexpr int64_t kMaxVectors = 8;
    const int64_t registers = target_.vector_registers - 2;
    const int64_t needed = CeilDiv(Length(kind_.n()), int64_t{lanes_});
    // Two vectors a row halve the loads of the left operand.
    const int64_t least_rows =
        rows > kFewRows ? kUsualRows
                        : EvenStep(rows, std::min<int64_t>(registers / 2 - 1, kMaxTileRows));
    const int64_t vectors = std::min({registers / (least_rows + 1), kMaxVectors, needed});
    const int64_t most_rows = std::min<int64_t>(registers / vectors - 1, kMaxTileRows);
    schedule.tile_rows = static_cast<int>(rows <= kFewRows ? EvenStep(rows, most_rows) : most_rows);
    schedule.tile_columns = static_cast<int>(vectors) * lanes_;
  }

  void SetBlockColumns(int64_t most, ContractionSchedule& schedule) const {
    const int64_t tile = schedule.tile_columns;
    schedule.block_columns =
        std::clamp(most / tile, int64_t{1}, CeilDiv(Length(kind_.n()), tile)) * tile;
  }

  ContractionSchedule Start(Form form, DType factor) const {
    const int64_t bytes = program_.formulas.Estimate(program_.BytesMoved(kernel_));
    return {.form = form,
            .factor = factor,
            .lanes = lanes_,
            .finishes_in_registers = form == Form::kOuterProducts && HasShortEpilogue(),
            .prefetches = bytes >= kMinBytesToPrefetchAhead};
  }

  ContractionSchedule Blocked() const {
    ContractionSchedule schedule = Start(Form::kOuterProducts, PairedFactor());
    schedule.left = LeftRoute(schedule);
    schedule.right = RunsAcross(1, kind_.n(), kind_.k()) ? Route::kTransposed : Route::kPacked;
    ChooseTile(Length(kind_.m()), schedule);
    // Each row takes a register for its pointer.
    if (schedule.left == Route::kIndexed && schedule.tile_columns > lanes_)
      schedule.tile_rows = std::min<int>(schedule.tile_rows, kUsualRows);
    schedule.group_rows = schedule.left == Route::kTransposed ? std::lcm(schedule.tile_rows, lanes_)
                                                              : schedule.tile_rows;
    schedule.block_rows = CeilDiv(std::min(Length(kind_.m()), kMaxBlockRows), schedule.group_rows) *
                          schedule.group_rows;
    const int64_t depth = Length(kind_.k());
    const int64_t deepest =
        depth <= kMaxBlockDepth ? kMaxBlockDepth : kUsualBlockSteps * schedule.depth_step();
    schedule.block_depth = EvenStep(depth, deepest, kDepthUnit);
    // The next block is prefetched, and must fit too.
    int64_t block_bytes = std::min(target_.l2_bytes / 2, kMaxBlockBytes);
    // A task's first block is not prefetched, and few rows could not hide that wait.
    if (Length(kind_.m()) <= kRowsOfARequest) block_bytes /= 4;
    SetBlockColumns(std::min(block_bytes / (schedule.block_depth * ByteWidth(schedule.factor)),
                             kMaxBlockColumns),
                    schedule);
    return schedule;
  }

  // The right operand is read once, a few whole rows at a time, and the sums stay in L1.
  ContractionSchedule Streamed(int64_t rows) const {
    ContractionSchedule schedule = Start(Form::kOuterProducts, sum_.dtype);
    schedule.left = LeftRoute(schedule) == Route::kDirect ? Route::kDirect : Route::kPacked;
    schedule.right = Route::kDirect;
    ChooseTile(rows, schedule);
    schedule.group_rows = schedule.block_rows = std::min(Length(kind_.m()), kFewRows);
    schedule.block_depth = kStreamedBlockDepth;
    if (Length(kind_.k()) > kMaxBlockDepth) schedule.total_depth = kMaxBlockDepth;
    SetBlockColumns(target_.l1_bytes / (rows * ByteWidth(sum_.dtype)), schedule);
    return schedule;
  }

  ContractionSchedule Dots(int64_t rows) const {
    constexpr int64_t kMaxDotRows = 4;
    constexpr int64_t kMaxDotColumns = 6;
    constexpr int64_t kColumnsPerEpilogue = 96;
    ContractionSchedule schedule = Start(Form::kDotProducts, PairedFactor());
    schedule.left = Length(kind_.k()) <= kMaxPackedDotDepth ? Route::kPacked : Route::kDirect;
    schedule.right = Route::kDirect;
    const int64_t registers = target_.vector_registers - 1;
    const int64_t tile_rows = EvenStep(rows, registers < 16 ? kMaxDotRows - 1 : kMaxDotRows);
    schedule.tile_rows = static_cast<int>(tile_rows);
    schedule.tile_columns =
        static_cast<int>(std::min({registers / tile_rows - 1, kMaxDotColumns, Length(kind_.n())}));
    schedule.group_rows = schedule.block_rows = std::min(Length(kind_.m()), kFewRows);
    // Each lane has a sum of its own, so a block may be deeper by the number of lanes.
    const bool reads_once = schedule.block_rows <= tile_rows;
    schedule.block_depth = reads_once ? kMaxBlockDepth * lanes_ / 2 : kMaxBlockDepth;
    SetBlockColumns(kColumnsPerEpilogue, schedule);
    return schedule;
  }

  ContractionSchedule ForFewRows(int64_t rows) const {
    const bool is_along_depth = RunsAcross(1, kind_.n(), kind_.k()) || Length(kind_.n()) == 1;
    // Pairs halve the arithmetic, which repays their packing from here on.
    const bool wants_pairs = PairedFactor() != sum_.dtype && rows > kMaxTileRows;
    if (!is_along_depth) return wants_pairs ? Blocked() : Streamed(rows);
    return Length(kind_.k()) >= kMinDotDepth ? Dots(rows) : Blocked();
  }

  Program& program_;
  const Kernel& kernel_;
  const Target& target_;
  const ContractionKernel& kind_;
  const Expr& sum_;
  const int lanes_;
};

}  // namespace

std::vector<ContractionSchedule> ContractionSchedules(Program& program, const Kernel& kernel,
                                                      const Target& target) {
  return ContractionRules(program, kernel, target).Schedules();
}

ContractionSchedule ScheduleInAttention(Program& program, const Kernel& kernel,
                                        const Target& target) {
  return ContractionRules(program, kernel, target).InAttention();
}

const Access* LargestLoad(const Program& program, const Kernel& kernel, ExprId value) {
  const std::vector<bool> is_needed = FindNeeded(kernel, {&value, 1});
  const Access* largest = nullptr;
  int64_t most = 0;
  for (ExprId id = 0; id < kernel.exprs.size(); ++id) {
    if (!is_needed[id] || kernel.exprs[id].kind != Expr::Kind::kLoad) continue;
    const Access& load = kernel.loads[kernel.exprs[id].position];
    const int64_t elements = program.formulas.Estimate(kernel.ElementsIn(load.varying_axes()));
    if (elements <= most) continue;
    largest = &load;
    most = elements;
  }
  return largest;
}

std::string Print(const ContractionSchedule& schedule) {
  const auto name = [](Route route) {
    constexpr std::array kNames = {"read in place", "packed", "transposed and packed",
                                   "read through a table of offsets"};
    return kNames.at(static_cast<size_t>(route));
  };
  return absl::StrCat(schedule.form == Form::kOuterProducts ? "outer" : "dot", " products of ",
                      DTypeName(schedule.factor), schedule.depth_step() == 2 ? " pairs" : "",
                      schedule.prefetches ? ", prefetching" : "", "\n  register tile ",
                      schedule.tile_rows, " x ", schedule.tile_columns, ", block ",
                      schedule.block_rows, " x ", schedule.block_columns, " x ",
                      schedule.block_depth, "\n  left operand ", name(schedule.left),
                      ", right operand ", name(schedule.right), ", epilogue in ",
                      schedule.finishes_in_registers ? "registers" : "L1", "\n");
}

}  // namespace opkiln::cpu
