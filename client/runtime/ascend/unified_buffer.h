// One core's buffer, with a record of who has touched each block.

#ifndef OPKILN_CLIENT_RUNTIME_ASCEND_UNIFIED_BUFFER_H_
#define OPKILN_CLIENT_RUNTIME_ASCEND_UNIFIED_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "abi/tile_program.h"
#include "client/runtime/ascend/fault.h"
#include "client/runtime/ascend/pipes.h"

namespace opkiln::runtime::ascend {

// A tile whose numbers are known.
struct View {
  const abi::tile::Tile* tile = nullptr;
  std::byte* data = nullptr;
  int64_t rows = 0;  // The valid ones.
  int64_t columns = 0;
  uint32_t generation = 0;  // Tells this tile's bytes from what an earlier one left there.

  DType dtype() const { return tile->dtype; }
  std::byte* At(int64_t row, int64_t column) const {
    return data + row * tile->row_bytes() + column * ByteWidth(dtype());
  }
  template <typename T>
  T* Row(int64_t row) const {
    return reinterpret_cast<T*>(data + row * tile->row_bytes());
  }
  View Whole() const { return {tile, data, tile->rows, tile->columns, generation}; }
};

class UnifiedBuffer {
 public:
  UnifiedBuffer();

  // Forgets all, for the next core.
  void Clear();
  // Sets the view's memory, if the tile may lie there.
  Fault Place(int64_t address, View& view);
  uint32_t NewGeneration() { return ++generations_; }

  // These record an access to the valid part, and move no data.
  Fault Read(const View& view, const Event& event);
  Fault Write(const View& view, const Event& event);

  int64_t high_water() const { return high_water_; }

 private:
  struct Block {
    uint32_t generation = 0;
    uint16_t written_bytes = 0;  // From its start.
    uint16_t writer = 0;
    uint32_t written_at = 0;
    Clock read_at = {};
  };

  // Calls `is_wrong(block, bytes)` until it is true, and returns that block.
  Block* FindBlock(const View& view, auto is_wrong);

  std::vector<uint64_t> memory_;
  std::vector<Block> blocks_;
  uint32_t generations_ = 0;
  int64_t high_water_ = 0;
};

}  // namespace opkiln::runtime::ascend

#endif  // OPKILN_CLIENT_RUNTIME_ASCEND_UNIFIED_BUFFER_H_
