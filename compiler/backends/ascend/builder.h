// Builds a tile function in the order that suits the chip, whatever the order of the calls.

#ifndef OPKILN_COMPILER_BACKENDS_ASCEND_BUILDER_H_
#define OPKILN_COMPILER_BACKENDS_ASCEND_BUILDER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "abi/tile_program.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "compiler/kernel/kernel.h"
#include "compiler/plan/step.h"

namespace opkiln::ascend {

using abi::tile::Direction;
using abi::tile::Instruction;
using abi::tile::Number;
using abi::tile::Opcode;
using abi::tile::Operator;
using abi::tile::TileId;

template <typename Enum>
Number ModeOf(Enum mode) {
  return {static_cast<int64_t>(mode)};
}

// A tile's rows, or its columns. The default is a single one, for a value that is the same in all.
struct Side {
  int64_t capacity = 1;
  Number valid = {1};

  bool is_single() const { return capacity == 1; }
  auto operator<=>(const Side&) const = default;
};

struct Form {
  Side rows;
  Side columns;

  Side& along(Direction direction) { return direction == Direction::kAlongRows ? columns : rows; }
  auto operator<=>(const Form&) const = default;
};

// The form to which both can be expanded.
inline Form Joined(const Form& a, const Form& b) {
  return {a.rows.is_single() ? b.rows : a.rows, a.columns.is_single() ? b.columns : a.columns};
}

// Where a tile lies in global memory, in elements.
struct Window {
  BufferId buffer = 0;
  Number offset;
  Number row_stride;
  Number condition = {1};  // Nothing moves if it is 0.
};

// Where a tile's bytes go in the unified buffer.
enum class Storage : uint8_t { kTemporary, kStreamedIn, kStreamedOut };

// A function that lacks addresses, and the flags of all but its streams.
struct Draft {
  abi::tile::Function function;
  std::vector<Storage> storage;  // By tile.
  std::vector<StepParameter> parameters;
};

// Each computation goes into the outermost loop that has its operands. A loop's body runs its loads
// first and its stores last. In an innermost loop they are streams: they alternate between two
// slots, and overlap with the computing of the neighbouring trips.
class Builder {
 public:
  Builder(const Program& program, bool streams);

  Number CoreIndex();
  Number Size(const Extent& size);
  Number Compute(Operator op, Number a, Number b);
  void Loop(Number begin, Number end, int64_t step, absl::FunctionRef<void(Number)> body);

  // The number of loops around the code being built, or around a tile's definition.
  int depth() const { return static_cast<int>(scopes_.size()) - 1; }
  int DepthOf(TileId id) const { return facts_[id].depth; }
  DType DTypeOf(TileId id) const { return draft_.function.tiles[id].dtype; }
  Form FormOf(TileId id) const { return facts_[id].form; }
  int64_t PitchOf(TileId id) const { return draft_.function.tiles[id].columns; }

  // A new tile, computed from `sources` no further out than `least_depth`. Adds any scratch.
  TileId Make(Opcode opcode, DType dtype, const Form& form, std::vector<TileId> sources,
              std::vector<Number> numbers = {}, int least_depth = 0);
  TileId Fill(DType dtype, const Form& form, Number bits, int least_depth);
  // The same bytes, as a dtype of the same width or with another valid part.
  TileId View(TileId id, DType dtype, const Form& form, int least_depth = 0);
  TileId Load(const Window& window, DType dtype, const Form& form);
  // From tiles that say which elements to read, and how much further on each is.
  TileId Fetch(const Window& window, Number column_stride, DType dtype, const Form& form,
               TileId is_valid, TileId shift);
  // A store to a window with a condition happens at once, in order with such loads.
  void Store(const Window& window, TileId source);
  Number Read(TileId id);
  // Appends an instruction on existing tiles to the current loop, or to an outer one.
  void Append(Instruction instruction, std::optional<int> depth = std::nullopt);

  Draft Finish() &&;

 private:
  struct Scope {
    std::vector<Instruction> setup;  // Of registers that no tile decides.
    std::vector<Instruction> loads;
    std::vector<Instruction> body;
    std::vector<std::pair<Window, TileId>> stores;
    bool has_loop = false;
  };

  struct TileFacts {
    Form form;
    int depth = 0;
    bool is_loaded = false;
  };

  struct RegisterFacts {
    int depth = 0;
    bool follows_tile = false;
  };

  Number NewRegister(RegisterFacts facts);
  RegisterFacts FactsOf(std::span<const Number> numbers) const;
  int DepthFor(const Form& form, std::span<const TileId> sources,
               std::span<const Number> numbers) const;
  TileId Declare(DType dtype, const Form& form, int depth, std::vector<Instruction>& where,
                 std::optional<TileId> owner = std::nullopt);
  TileId ScratchFor(Opcode opcode, std::span<const TileId> sources, int depth);
  Number BufferNumber(BufferId id);
  Instruction Transfer(Opcode opcode, TileId id, const Window& window);
  TileId StreamedOut(TileId source);
  std::vector<Instruction> CloseScope();

  const Program& program_;
  const bool streams_;
  Draft draft_;
  std::vector<Scope> scopes_;
  std::vector<TileFacts> facts_;
  std::vector<RegisterFacts> registers_;
  std::map<std::tuple<Operator, Number, Number>, Number> computed_;
  absl::flat_hash_map<Extent, Number> sizes_;
  std::vector<BufferId> tables_;
  std::optional<Number> slot_;  // If there is a stream.
};

}  // namespace opkiln::ascend

#endif  // OPKILN_COMPILER_BACKENDS_ASCEND_BUILDER_H_
