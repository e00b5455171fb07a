#include "compiler/backends/ascend/addresses.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace opkiln::ascend {
namespace {

using abi::tile::Function;
using abi::tile::Tile;

// By owner: the last instruction that needs its bytes. A tile that a loop uses and does not define
// lasts to that loop's end.
std::vector<size_t> FindLastUses(const Function& function) {
  std::vector<size_t> last(function.tiles.size());
  std::vector<size_t> depth_of(function.tiles.size());
  std::vector<std::vector<TileId>> outsiders;  // By open loop.
  for (size_t position = 0; position < function.instructions.size(); ++position) {
    const Instruction& instruction = function.instructions[position];
    if (instruction.opcode == Opcode::kLoop) outsiders.emplace_back();
    if (instruction.opcode == Opcode::kEnd) {
      for (const TileId id : outsiders.back()) last[id] = position;
      outsiders.pop_back();
    }
    for (const TileId id : instruction.tiles) {
      const TileId owner = function.tiles[id].owner;
      if (instruction.opcode == Opcode::kAssign && id == owner) depth_of[id] = outsiders.size();
      last[owner] = position;
      if (depth_of[owner] < outsiders.size()) outsiders[depth_of[owner]].push_back(owner);
    }
  }
  return last;
}

// Gives out the lowest gap that is large enough.
class Arena {
 public:
  int64_t Take(int64_t bytes, size_t now, size_t until) {
    std::erase_if(taken_, [&](const auto& entry) { return entry.second.until < now; });
    int64_t start = 0;
    for (const auto& [other_start, other] : taken_) {
      if (start + bytes <= other_start) break;
      start = other_start + other.bytes;
    }
    taken_[start] = {bytes, until};
    return start;
  }

 private:
  struct Lease {
    int64_t bytes;
    size_t until;
  };

  std::map<int64_t, Lease> taken_;
};

}  // namespace

BufferMap AssignAddresses(Draft& draft) {
  Function& function = draft.function;
  const std::vector<size_t> last_uses = FindLastUses(function);
  std::vector<int64_t> offsets(function.tiles.size());
  BufferMap map;
  Arena temporaries;
  // Each stream fills its slot from the start, since flags guard a slot as a whole.
  int64_t in_bytes = 0;
  int64_t out_bytes = 0;
  for (size_t position = 0; position < function.instructions.size(); ++position) {
    const Instruction& instruction = function.instructions[position];
    if (instruction.opcode == Opcode::kFlip) in_bytes = out_bytes = 0;
    if (instruction.opcode != Opcode::kAssign) continue;
    const TileId id = instruction.tiles[0];
    const int64_t bytes = function.tiles[id].bytes();
    if (function.tiles[id].owner != id) continue;
    if (draft.storage[id] == Storage::kTemporary) {
      offsets[id] = temporaries.Take(bytes, position, last_uses[id]);
      map.temporary_bytes = std::max(map.temporary_bytes, offsets[id] + bytes);
    } else {
      int64_t& used = draft.storage[id] == Storage::kStreamedIn ? in_bytes : out_bytes;
      offsets[id] = std::exchange(used, used + bytes);
    }
    map.in_slot_bytes = std::max(map.in_slot_bytes, in_bytes);
    map.out_slot_bytes = std::max(map.out_slot_bytes, out_bytes);
  }

  for (Tile& tile : function.tiles) {
    const Storage storage = draft.storage[tile.owner];
    const int64_t area = storage == Storage::kStreamedIn    ? 0
                         : storage == Storage::kStreamedOut ? 2 * map.in_slot_bytes
                                                            : map.bytes() - map.temporary_bytes;
    tile.address = static_cast<int32_t>(area + offsets[tile.owner]);
    if (storage == Storage::kTemporary) continue;
    tile.slot_bytes = static_cast<int32_t>(storage == Storage::kStreamedIn ? map.in_slot_bytes
                                                                           : map.out_slot_bytes);
  }
  return map;
}

std::string Print(const BufferMap& map, const Draft& draft) {
  constexpr size_t kMaxNames = 8;
  struct Place {
    std::string role = "temporary";
    int64_t bytes = 0;
    std::vector<std::string> tiles;
  };
  std::map<int64_t, Place> places;
  for (TileId id = 0; id < std::ssize(draft.function.tiles); ++id) {
    const Tile& tile = draft.function.tiles[id];
    const Storage storage = draft.storage[id];
    for (int slot = 0; tile.owner == id && slot < (storage == Storage::kTemporary ? 1 : 2);
         ++slot) {
      Place& place = places[tile.address + slot * tile.slot_bytes];
      if (storage != Storage::kTemporary)
        place.role =
            absl::StrCat(storage == Storage::kStreamedIn ? "load" : "store", " slot ", slot);
      place.bytes = std::max(place.bytes, tile.bytes());
      if (place.tiles.size() <= kMaxNames)
        place.tiles.push_back(place.tiles.size() < kMaxNames ? absl::StrCat("t", id) : "...");
    }
  }
  std::string out =
      absl::StrCat("  buffer: ", map.bytes(), " of ", abi::tile::kBufferBytes, " bytes\n");
  for (const auto& [address, place] : places) {
    absl::StrAppendFormat(&out, "    0x%05x %7d  %-12s  %s\n", address, place.bytes, place.role,
                          absl::StrJoin(place.tiles, " "));
  }
  return out;
}

}  // namespace opkiln::ascend
