#include "compiler/backends/cpu/attention/schedule.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "compiler/backends/cpu/schedules/rules.h"

namespace opkiln::cpu {
namespace {

// A whole number of tiles, and of vectors of any accumulator.
constexpr int64_t kAttentionBlockRows = 2 * kRowsOfAttentionTiles;

// The condition of `select(condition, x, otherwise)`, which may since have been converted.
std::optional<ExprId> ConditionOf(const Kernel& kernel, ExprId id, Combiner otherwise) {
  const auto is = [&](ScalarOp op) {
    return kernel.exprs[id].kind == Expr::Kind::kScalar && kernel.exprs[id].op == op;
  };
  while (is(ScalarOp::kConvert) && otherwise == Combiner::kSum) id = kernel.exprs[id].operands[0];
  if (!is(ScalarOp::kSelect)) return std::nullopt;
  const Expr& last = kernel.exprs[kernel.exprs[id].operands[2]];
  const uint64_t identity = otherwise == Combiner::kSum ? 0 : IdentityBits(otherwise, last.dtype);
  if (last.kind != Expr::Kind::kConstant || last.bits != identity) return std::nullopt;
  return kernel.exprs[id].operands[0];
}

std::optional<ExprId> FindMask(const Program& program, const Kernel& softmax) {
  std::vector<std::optional<ExprId>> conditions;
  std::vector<bool> needs_scores(softmax.exprs.size());
  for (ExprId id = 0; id < softmax.exprs.size(); ++id) {
    const Expr& expr = softmax.exprs[id];
    // These must be evaluated everywhere.
    if (expr.kind == Expr::Kind::kCheckIndex || expr.kind == Expr::Kind::kCheckDivisor)
      return std::nullopt;
    if (expr.kind == Expr::Kind::kReduce)
      conditions.push_back(ConditionOf(softmax, expr.operands[0], expr.combiner));
    needs_scores[id] = expr.kind == Expr::Kind::kReduce ||
                       (expr.kind == Expr::Kind::kLoad &&
                        program.buffers[softmax.loads[expr.position].buffer].is_local) ||
                       std::ranges::any_of(expr.operands, [&](ExprId operand) -> bool {
                         return needs_scores[operand];
                       });
  }
  for (const Store& store : softmax.stores) {
    if (store.access.strides.back() == 0) continue;
    if (!program.buffers[store.access.buffer].is_local) return std::nullopt;
    conditions.push_back(ConditionOf(softmax, store.value, Combiner::kSum));
  }
  const std::optional<ExprId> mask = conditions.front();
  const bool is_shared = std::ranges::count(conditions, mask) == std::ssize(conditions);
  return mask && is_shared && !needs_scores[*mask] ? mask : std::nullopt;
}

}  // namespace

bool SumsOverQueries(const Kernel& product) {
  return product.PlainLeftOperand()->strides.back() != 1;
}

AttentionSchedule ChooseAttentionSchedule(Program& program, const Kernel& kernel,
                                          const Target& target) {
  const auto& parts = std::get<AttentionKernel>(kernel.kind);
  AttentionSchedule schedule = {.block_rows = kAttentionBlockRows,
                                .mask = FindMask(program, parts.softmax.front())};
  for (const Kernel& part : parts.scores)
    schedule.scores.push_back(ScheduleInAttention(program, part, target));
  for (const Kernel& part : parts.products) {
    ContractionSchedule& product =
        schedule.products.emplace_back(ScheduleInAttention(program, part, target));
    // A block is no whole number of vectors of pairs.
    if (SumsOverQueries(part) && product.depth_step() == 2)
      product.right = ContractionSchedule::Route::kPacked;
  }
  const KernelFacts facts(program, parts.softmax.front(), target);
  const int lanes = schedule.scores.front().lanes;
  schedule.softmax = {.order = facts.Order(),
                      .reduced_axes = AxisBit(facts.inner),
                      .vector_axis = facts.inner,
                      .lanes = lanes,
                      .unroll_axis = facts.inner,
                      .unroll = facts.Unroll(kMaxUnroll)};
  return schedule;
}

std::string Print(const AttentionSchedule& schedule) {
  std::string out = absl::StrCat("attention in blocks of ", schedule.block_rows, " queries",
                                 schedule.mask ? ", skipping masked keys" : "", "\n");
  for (const auto* parts : {&schedule.scores, &schedule.products}) {
    for (const ContractionSchedule& part : *parts) {
      absl::StrAppend(&out, parts == &schedule.scores ? "  scores" : "  product", " of ",
                      DTypeName(part.factor), part.depth_step() == 2 ? " pairs" : "",
                      ", register tile ", part.tile_rows, " x ", part.tile_columns, "\n");
    }
  }
  return out;
}

}  // namespace opkiln::cpu
