#include "compiler/backends/ascend/builder.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "base/arithmetic.h"
#include "base/find_or_add.h"
#include "compiler/backends/ascend/flags.h"

namespace opkiln::ascend {
namespace {

using abi::tile::kBlockBytes;

// The library transposes squares of up to this side.
constexpr int64_t kTransposeStep = 32;

void Extend(std::vector<Instruction>& list, std::vector<Instruction> more) {
  std::ranges::move(more, std::back_inserter(list));
}

}  // namespace

Builder::Builder(const Program& program, bool streams)
    : program_(program), streams_(streams), scopes_(1) {}

Number Builder::NewRegister(RegisterFacts facts) {
  registers_.push_back(facts);
  return {draft_.function.registers++, /*is_register=*/true};
}

Builder::RegisterFacts Builder::FactsOf(std::span<const Number> numbers) const {
  RegisterFacts facts;
  for (const Number& number : numbers) {
    if (!number.is_register) continue;
    facts.depth = std::max(facts.depth, registers_[number.value].depth);
    facts.follows_tile |= registers_[number.value].follows_tile;
  }
  return facts;
}

Number Builder::CoreIndex() {
  const Number index = NewRegister({});
  scopes_[0].setup.push_back({Opcode::kCoreIndex, {}, {index}});
  return index;
}

Number Builder::Size(const Extent& size) {
  if (size.is_static()) return {size.value()};
  const auto [entry, is_new] = sizes_.try_emplace(size);
  if (!is_new) return entry->second;
  entry->second = NewRegister({});
  const Number position = {FindOrAdd(draft_.parameters, StepParameter(size))};
  scopes_[0].setup.push_back({Opcode::kParameter, {}, {entry->second, position}});
  return entry->second;
}

Number Builder::Compute(Operator op, Number a, Number b) {
  if (!a.is_register && !b.is_register) return {abi::tile::Apply(op, a.value, b.value)};
  if ((op == Operator::kAdd || op == Operator::kMultiply) && !a.is_register) std::swap(a, b);
  if (op == Operator::kMultiply && b == Number{0}) return b;
  if ((op == Operator::kAdd || op == Operator::kSubtract) && b == Number{0}) return a;
  if ((op == Operator::kMultiply || op == Operator::kDivide) && b == Number{1}) return a;
  const auto [entry, is_new] = computed_.try_emplace({op, a, b});
  if (!is_new) return entry->second;
  const RegisterFacts facts = FactsOf(std::array{a, b});
  entry->second = NewRegister(facts);
  Scope& scope = scopes_[facts.depth];
  (facts.follows_tile ? scope.body : scope.setup)
      .push_back({Opcode::kCompute, {}, {entry->second, ModeOf(op), a, b}});
  return entry->second;
}

void Builder::Loop(Number begin, Number end, int64_t step, absl::FunctionRef<void(Number)> body) {
  scopes_.back().has_loop = true;
  scopes_.emplace_back();
  const Number index = NewRegister({.depth = depth()});
  body(index);
  std::vector<Instruction> inside = CloseScope();
  Append({Opcode::kLoop, {}, {index, begin, end, {step}}});
  Extend(scopes_.back().body, std::move(inside));
  Append({Opcode::kEnd});
}

int Builder::DepthFor(const Form& form, std::span<const TileId> sources,
                      std::span<const Number> numbers) const {
  int depth = std::max(FactsOf(numbers).depth,
                       FactsOf(std::array{form.rows.valid, form.columns.valid}).depth);
  for (const TileId source : sources) depth = std::max(depth, DepthOf(source));
  return depth;
}

TileId Builder::Declare(DType dtype, const Form& form, int depth, std::vector<Instruction>& where,
                        std::optional<TileId> owner) {
  const auto id = static_cast<TileId>(facts_.size());
  const int64_t columns = RoundUp(form.columns.capacity, kBlockBytes / ByteWidth(dtype));
  draft_.function.tiles.push_back({.dtype = dtype,
                                   .rows = static_cast<int32_t>(form.rows.capacity),
                                   .columns = static_cast<int32_t>(columns),
                                   .valid_rows = form.rows.valid,
                                   .valid_columns = form.columns.valid,
                                   .owner = owner.value_or(id)});
  draft_.storage.push_back(Storage::kTemporary);
  facts_.push_back({form, depth});
  where.push_back({Opcode::kAssign, {id}});
  return id;
}

TileId Builder::ScratchFor(Opcode opcode, std::span<const TileId> sources, int depth) {
  DType dtype = DTypeOf(sources.back());
  Form form = FormOf(sources.back());
  if (opcode == Opcode::kSelect) {
    dtype = DType::kU32;
    form = {};
  } else if (opcode == Opcode::kTranspose) {
    form = {{RoundUp(form.columns.capacity, kBlockBytes / ByteWidth(dtype)), form.columns.valid},
            {RoundUp(form.rows.capacity, kTransposeStep), form.rows.valid}};
  }
  return Declare(dtype, form, depth, scopes_[depth].body);
}

TileId Builder::Make(Opcode opcode, DType dtype, const Form& form, std::vector<TileId> sources,
                     std::vector<Number> numbers, int least_depth) {
  const int depth = std::max(least_depth, DepthFor(form, sources, numbers));
  if (InfoOf(opcode).has_scratch) sources.push_back(ScratchFor(opcode, sources, depth));
  const TileId result = Declare(dtype, form, depth, scopes_[depth].body);
  sources.insert(sources.begin(), result);
  Append({opcode, std::move(sources), std::move(numbers)}, depth);
  return result;
}

TileId Builder::Fill(DType dtype, const Form& form, Number bits, int least_depth) {
  return ByteWidth(dtype) == 8
             ? Make(Opcode::kCount, dtype, form, {}, {bits, {0}, {0}}, least_depth)
             : Make(Opcode::kFill, dtype, form, {}, {bits}, least_depth);
}

TileId Builder::View(TileId id, DType dtype, const Form& form, int least_depth) {
  const int depth = std::max(least_depth, DepthFor(form, {&id, 1}, {}));
  if (dtype == DTypeOf(id) && form == FormOf(id) && depth == DepthOf(id)) return id;
  return Declare(dtype, form, depth, scopes_[depth].body, draft_.function.tiles[id].owner);
}

Number Builder::BufferNumber(BufferId id) {
  return {program_.buffers[id].table ? ~FindOrAdd(tables_, id)
                                     : FindOrAdd(draft_.parameters, StepParameter(id))};
}

Instruction Builder::Transfer(Opcode opcode, TileId id, const Window& window) {
  return {opcode,
          {id},
          {BufferNumber(window.buffer), window.offset, window.row_stride, window.condition}};
}

TileId Builder::Load(const Window& window, DType dtype, const Form& form) {
  const std::array numbers = {window.offset, window.row_stride, window.condition};
  const int depth = DepthFor(form, {}, numbers);
  if (window.condition.is_register || FactsOf(numbers).follows_tile) {
    // Later instructions read the tile either way.
    const TileId zeros = Fill(dtype, form, {0}, depth);
    Append(Transfer(Opcode::kLoad, zeros, window), depth);
    return zeros;
  }
  const TileId id = Declare(dtype, form, depth, scopes_[depth].loads);
  facts_[id].is_loaded = true;
  scopes_[depth].loads.push_back(Transfer(Opcode::kLoad, id, window));
  return id;
}

TileId Builder::Fetch(const Window& window, Number column_stride, DType dtype, const Form& form,
                      TileId is_valid, TileId shift) {
  return Make(Opcode::kFetch, dtype, form, {is_valid, shift},
              {BufferNumber(window.buffer), window.offset, window.row_stride, column_stride});
}

void Builder::Store(const Window& window, TileId source) {
  if (window.condition.is_register) return Append(Transfer(Opcode::kStore, source, window));
  scopes_.back().stores.emplace_back(window, source);
}

Number Builder::Read(TileId id) {
  const Number value = NewRegister({.depth = DepthOf(id), .follows_tile = true});
  Append({Opcode::kRead, {id}, {value}}, DepthOf(id));
  return value;
}

void Builder::Append(Instruction instruction, std::optional<int> depth) {
  scopes_[depth.value_or(this->depth())].body.push_back(std::move(instruction));
}

// What this trip computes is computed straight into the slot. Anything else is copied there.
TileId Builder::StreamedOut(TileId source) {
  const TileFacts owner = facts_[draft_.function.tiles[source].owner];
  if (owner.depth != depth() || owner.is_loaded) {
    const DType dtype = DTypeOf(source);
    source = ByteWidth(dtype) == 8
                 ? Make(Opcode::kEach, dtype, FormOf(source), {source}, {ModeOf(Operator::kCopy)},
                        depth())
                 : Make(Opcode::kMove, dtype, FormOf(source), {source}, {}, depth());
  }
  draft_.storage[draft_.function.tiles[source].owner] = Storage::kStreamedOut;
  return source;
}

std::vector<Instruction> Builder::CloseScope() {
  Scope& scope = scopes_.back();
  const bool is_stream = streams_ && depth() > 0 && !scope.has_loop;
  std::vector<Instruction> stores;
  for (const auto& [window, source] : scope.stores)
    stores.push_back(Transfer(Opcode::kStore, is_stream ? StreamedOut(source) : source, window));

  std::vector<Instruction> all = std::move(scope.setup);
  if (is_stream && !(scope.loads.empty() && stores.empty())) {
    if (!slot_) slot_ = NewRegister({});
    for (const Instruction& load : scope.loads)
      draft_.storage[load.tiles[0]] = Storage::kStreamedIn;
    Extend(all,
           StreamTrip(*slot_, std::move(scope.loads), std::move(scope.body), std::move(stores)));
  } else {
    for (auto* part : {&scope.loads, &scope.body, &stores}) Extend(all, std::move(*part));
  }
  scopes_.pop_back();
  return all;
}

Draft Builder::Finish() && {
  abi::tile::Function& function = draft_.function;
  function.instructions = CloseScope();
  if (slot_) function.instructions = WithStreams(*slot_, std::move(function.instructions));
  for (size_t id = 0; id < function.tiles.size(); ++id) {
    abi::tile::Tile& tile = function.tiles[id];
    draft_.storage[id] = draft_.storage[tile.owner];
    if (slot_ && draft_.storage[id] != Storage::kTemporary) tile.slot = *slot_;
  }
  for (const BufferId id : tables_) function.tables.push_back(program_.buffers[id].table.value());
  return std::move(draft_);
}

}  // namespace opkiln::ascend
