#include "compiler/backends/cpu/windows/lower.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "compiler/backends/cpu/ranges.h"
#include "compiler/backends/cpu/stores.h"
#include "compiler/kernel/stages.h"

namespace opkiln::cpu {
namespace {

using loop::Copies;
using loop::Opcode;
using loop::Value;

//   for each block of a task:
//     for each vector of channels:
//       for each tap of the outer axes, unless it lies in the padding:
//         the block's terms, unrolled
//     the block's epilogue, if the taps are summed
//   the task's epilogue, if the positions are summed
//
// Sums wait for their epilogue in the thread's scratch, in a row of channels for each result.
class WindowLowering {
 public:
  WindowLowering(Program& program, const Kernel& kernel, const WindowSchedule& schedule)
      : program_(program),
        kernel_(kernel),
        s_(schedule),
        plan_(PlanStages(program, kernel)),
        channel_axis_(kernel.rank() - 1),
        line_axis_(schedule.position_axes.back()),
        channels_(kernel.extents.back().value()),
        dtype_(kernel.exprs[schedule.term].dtype),
        vectors_{.order = std::vector<int>(kernel.rank()),
                 .vector_axis = channel_axis_,
                 .lanes = schedule.lanes,
                 .unroll_axis = channel_axis_,
                 .streams_above = schedule.streams_above},
        b_(program),
        stores_(b_, program, kernel, vectors_),
        sums_(b_.AllocateThreadScratch(program.formulas, dtype_, Results() * Pitch())) {
    std::iota(vectors_.order.begin(), vectors_.order.end(), 0);
  }

  Step Run() && {
    b_.Loop(b_.Pure({.opcode = Opcode::kTaskBegin}), b_.Pure({.opcode = Opcode::kTaskEnd}), 1,
            [&](Value task) {
              const Value first = b_.WithSize(ScalarOp::kMul, task, s_.blocks_per_task);
              const Value end =
                  b_.WithSize(ScalarOp::kMin,
                              b_.WithSize(ScalarOp::kAdd, first, s_.blocks_per_task), s_.blocks);
              if (s_.sums_positions) ClearSums();
              b_.Loop(first, end, 1, [&](Value block) { EmitBlock(block); });
              if (s_.sums_positions) FinishTaps(task);
            });
    stores_.Finish();
    return std::move(b_).FinishStep();
  }

 private:
  Shape ExtentsOf(std::span<const int> axes) const {
    Shape shape;
    for (const int axis : axes) shape.push_back(kernel_.extents[axis]);
    return shape;
  }

  int64_t LineTaps() const { return s_.tap_axis ? kernel_.extents[*s_.tap_axis].value() : 1; }
  int64_t Results() const {
    return s_.sums_positions ? ElementCount(ExtentsOf(s_.outer_tap_axes)).value() * LineTaps()
                             : s_.block_positions;
  }
  int64_t Pitch() const { return RoundUp(channels_, s_.lanes); }
  loop::Memory SumMemory(int64_t result = 0) const {
    return {.offset = result * Pitch(), .active_lanes = s_.lanes};
  }
  Value Zeros() { return b_.Constant({dtype_, s_.lanes}, 0); }

  Point WithDigits(Point point, std::span<const int> axes, Value position) {
    const std::vector<Value> digits = Digits(b_, position, ExtentsOf(axes));
    for (size_t i = 0; i < axes.size(); ++i) point = point.Inside(axes[i], digits[i], 1);
    return point;
  }

  void ClearSums() {
    b_.Loop(b_.Index(0), b_.Index(Results() * Pitch()), s_.lanes,
            [&](Value index) { b_.Store(b_.Advance(sums_, index, 1), Zeros(), SumMemory()); });
  }

  void EmitBlock(Value number) {
    using enum ScalarOp;
    const int64_t per_line = s_.runs.back().end;
    const Value block = b_.WithNumber(kRem, number, per_line);
    const Value first = b_.WithNumber(kMul, block, s_.block_positions);
    const Point line = WithDigits(Point(b_, vectors_),
                                  std::span(s_.position_axes).first(s_.position_axes.size() - 1),
                                  b_.WithNumber(kDiv, number, per_line));
    for (const BlockRun& run : s_.runs) {
      const Value is_in_run = b_.Binary(kAnd, b_.Binary(kLessEqual, b_.Index(run.begin), block),
                                        b_.WithNumber(kLess, block, run.end));
      b_.If(is_in_run, [&] {
        const Point start = line.Inside(line_axis_, b_.Pinned(first), 1);
        b_.Loop(b_.Index(0), b_.Index(Pitch()), s_.lanes, [&](Value column) {
          if (s_.prefetches) Prefetch(number, column);
          // The last vector moves back to end with the channels.
          const Value channel =
              Pitch() == channels_ ? column : b_.WithNumber(kMin, column, channels_ - s_.lanes);
          EmitVector(run, start.Inside(channel_axis_, channel, s_.lanes),
                     b_.Advance(sums_, column, 1));
        });
      });
    }
    if (s_.sums_positions) return;
    const Value end = b_.WithSize(kMin, b_.WithNumber(kAdd, first, s_.block_positions),
                                  kernel_.extents[line_axis_]);
    b_.Loop(first, end, 1, [&](Value position) {
      Finish(line.Inside(line_axis_, position, 1), b_.Binary(kSub, position, first), b_.Index(0));
    });
  }

  // Blocks move through each large operand from its start to its end, but read it across the lines
  // of the cache, which no core foresees.
  void Prefetch(Value block, Value column) {
    using enum ScalarOp;
    Formulas& f = program_.formulas;
    for (const ExprId id : s_.loads) {
      const BufferId buffer = kernel_.loads[kernel_.exprs[id].position].buffer;
      if (!Contains(plan_.varying_axes[id], line_axis_)) continue;
      const Extent per_line =
          f.FloorDiv(program_.buffers[buffer].elements, s_.blocks / s_.runs.back().end);
      const int64_t per_vector =
          CeilDiv(f.Estimate(per_line), s_.runs.back().end * Pitch() / s_.lanes);
      const int64_t cache_line = kCacheLine / ByteWidth(program_.buffers[buffer].dtype);
      if (per_vector > 8 * s_.block_positions * s_.lanes) continue;
      const int64_t lines_ahead = id != s_.loads.front() || s_.outer_tap_axes.empty()
                                      ? 0
                                      : kernel_.extents[s_.outer_tap_axes.back()].value() / 2;
      const Value ahead = b_.WithNumber(kAdd, block, lines_ahead * s_.runs.back().end + 2);
      const Value start =
          b_.WithNumber(kDiv, b_.WithSize(kMul, ahead, per_line), s_.runs.back().end);
      const Value pointer = b_.Advance(b_.Advance(b_.PointerTo(buffer), start, 1),
                                       b_.WithNumber(kDiv, column, s_.lanes), per_vector);
      for (int64_t offset = 0; offset < per_vector; offset += cache_line)
        b_.Prefetch(pointer, offset);
    }
  }

  void EmitVector(const BlockRun& run, const Point& point, Value sums) {
    Copies by_position;
    for (int position = 0; !s_.sums_positions && position < run.positions; ++position)
      by_position.push_back(b_.Variable(Zeros()));
    ForEachOuterTap(0, point, b_.Index(0), [&](const Point& inside, Value outer_tap) {
      if (s_.sums_positions) {
        AddOverPositions(run, inside, b_.Advance(sums, outer_tap, LineTaps() * Pitch()));
        return;
      }
      ForEachTerm(run, inside, [&](const WindowTerm& term, loop::Evaluator& evaluator) {
        b_.Set(by_position[term.position], AddTerm(b_.Get(by_position[term.position]), evaluator));
      });
    });
    for (int64_t position = 0; position < std::ssize(by_position); ++position)
      b_.Store(sums, b_.Get(by_position[position]), SumMemory(position));
  }

  // A tap's sum leaves the registers after its last term.
  void AddOverPositions(const BlockRun& run, const Point& point, Value sums) {
    std::map<int, Value> by_tap;
    std::map<int, int> terms_left;
    for (const WindowTerm& term : run.terms) ++terms_left[term.tap];
    ForEachTerm(run, point, [&](const WindowTerm& term, loop::Evaluator& evaluator) {
      Value& sum = by_tap.try_emplace(term.tap, Zeros()).first->second;
      sum = AddTerm(sum, evaluator);
      if (--terms_left[term.tap] > 0) return;
      b_.Store(sums, b_.Binary(ScalarOp::kAdd, b_.Load(sums, s_.lanes, SumMemory(term.tap)), sum),
               SumMemory(term.tap));
    });
  }

  // `number` counts the taps in row-major order.
  void ForEachOuterTap(size_t level, const Point& point, Value number,
                       absl::FunctionRef<void(const Point&, Value)> body) {
    if (level < s_.outer_tap_axes.size()) {
      const int axis = s_.outer_tap_axes[level];
      b_.Loop(b_.Index(0), b_.Size(kernel_.extents[axis]), 1, [&](Value tap) {
        const Value inside = b_.Binary(
            ScalarOp::kAdd, b_.WithSize(ScalarOp::kMul, number, kernel_.extents[axis]), tap);
        ForEachOuterTap(level + 1, point.Inside(axis, tap, 1), inside, body);
      });
      return;
    }
    loop::Evaluator evaluator =
        point.NewEvaluator(kernel_, [](ExprId) { return std::optional<Copies>(); });
    Value holds = b_.Constant({DType::kBool}, 1);
    for (const ExprId id : s_.outer_conditions)
      holds = b_.Binary(ScalarOp::kAnd, holds, evaluator.Evaluate(id).front());
    b_.If(holds, [&] { body(point, number); });
  }

  // In the order of the image's memory, so that each of its vectors is soon done with.
  void ForEachTerm(const BlockRun& run, const Point& start,
                   absl::FunctionRef<void(const WindowTerm&, loop::Evaluator&)> visit) {
    if (run.terms.empty()) return;
    const auto point_of = [&](const WindowTerm& term) {
      const Point point = start.Inside(
          line_axis_, b_.WithNumber(ScalarOp::kAdd, start.index(line_axis_), term.position), 1);
      return s_.tap_axis ? point.Inside(*s_.tap_axis, b_.Index(term.tap), 1) : point;
    };
    std::vector<Value> pointers;
    for (const ExprId id : s_.loads) {
      const Expr& load = kernel_.exprs[id];
      // Pinned, so that no load is hoisted out of its condition's branch.
      const Value offset = b_.Pinned(point_of(run.terms.front()).OffsetOf(kernel_, load));
      pointers.push_back(b_.Advance(b_.PointerTo(kernel_.loads[load.position].buffer), offset, 1));
    }
    std::vector<WindowTerm> terms = run.terms;
    std::ranges::stable_sort(terms, {},
                             [](const WindowTerm& term) { return term.offsets.front(); });
    for (const WindowTerm& term : terms) {
      const auto look_up = [&](ExprId id) -> std::optional<Copies> {
        if (std::ranges::count(s_.line_conditions, id) +
                std::ranges::count(s_.outer_conditions, id) >
            0)
          return Copies{b_.Constant({DType::kBool}, 1)};
        const auto load = std::ranges::find(s_.loads, id) - s_.loads.begin();
        if (load == std::ssize(s_.loads)) return std::nullopt;
        const int lanes =
            kernel_.loads[kernel_.exprs[id].position].strides.back() == 0 ? 1 : s_.lanes;
        return Copies{b_.LoadInvariant(pointers[load], lanes,
                                       {.offset = term.offsets[load], .active_lanes = lanes})};
      };
      const Point point = point_of(term);
      loop::Evaluator evaluator = point.NewEvaluator(kernel_, look_up);
      visit(term, evaluator);
    }
  }

  Value AddTerm(Value sum, loop::Evaluator& evaluator) {
    const Expr& term = kernel_.exprs[s_.term];
    if (term.kind != Expr::Kind::kScalar || term.op != ScalarOp::kMul)
      return b_.Binary(ScalarOp::kAdd, sum, evaluator.Evaluate(s_.term).front());
    return b_.Apply(ScalarOp::kFma, dtype_,
                    std::array{evaluator.Evaluate(term.operands[0]).front(),
                               evaluator.Evaluate(term.operands[1]).front(), sum});
  }

  void FinishTaps(Value task) {
    std::vector<int> axes = s_.outer_tap_axes;
    if (s_.tap_axis) axes.push_back(*s_.tap_axis);
    b_.Loop(b_.Index(0), b_.Index(Results()), 1,
            [&](Value tap) { Finish(WithDigits(Point(b_, vectors_), axes, tap), tap, task); });
  }

  // Takes one row of sums to the kernel's results, or to the task's part of them.
  void Finish(const Point& outside, Value row, Value part) {
    const auto finish = [&](const Point& point) {
      // The channels after the last whole vector are at the end of the one that moved back.
      const int64_t moved = point.count(channel_axis_) < s_.lanes ? Pitch() - channels_ : 0;
      const Value pointer =
          b_.Advance(b_.Advance(sums_, row, Pitch()), point.index(channel_axis_), 1);
      const Copies sums = {
          b_.Load(pointer, s_.lanes,
                  {.offset = moved, .active_lanes = static_cast<int>(point.count(channel_axis_))})};
      if (kernel_.row() == 0) {
        const Access& result = kernel_.stores.front().access;
        point.Store(
            b_.Moved(b_.PointerTo(result.buffer), part, kernel_.ElementsIn(~kernel_.split_axes())),
            result.strides, sums);
        return;
      }
      loop::Evaluator evaluator = point.NewEvaluator(kernel_, [&](ExprId id) {
        return kernel_.exprs[id].kind == Expr::Kind::kReduce ? std::optional(sums) : std::nullopt;
      });
      stores_.Emit(point, evaluator, plan_.row_stores);
    };
    CoverRange(b_, program_.formulas, vectors_, channel_axis_, channels_,
               {b_.Index(0), b_.Index(channels_)}, outside, finish);
  }

  Program& program_;
  const Kernel& kernel_;
  const WindowSchedule& s_;
  const StagePlan plan_;
  const int channel_axis_;
  const int line_axis_;
  const int64_t channels_;
  const DType dtype_;
  Schedule vectors_;
  StepBuilder b_;
  StoreEmitter stores_;
  const Value sums_;
};

}  // namespace

Step LowerWindows(Program& program, const Kernel& kernel, const WindowSchedule& schedule) {
  return WindowLowering(program, kernel, schedule).Run();
}

}  // namespace opkiln::cpu
