#include "client/runtime/ascend/unified_buffer.h"

#include <algorithm>
#include <format>
#include <span>

namespace opkiln::runtime::ascend {

using abi::tile::kBlockBytes;
using abi::tile::kBufferBytes;

UnifiedBuffer::UnifiedBuffer()
    : memory_(kBufferBytes / sizeof(uint64_t)), blocks_(kBufferBytes / kBlockBytes) {}

void UnifiedBuffer::Clear() {
  std::ranges::fill(std::span(blocks_).first(high_water_ / kBlockBytes), Block());
}

Fault UnifiedBuffer::Place(int64_t address, View& view) {
  const abi::tile::Tile& tile = *view.tile;
  if (address % kBlockBytes != 0 || tile.row_bytes() % kBlockBytes != 0) {
    return std::format("misaligned: a tile at {} with rows of {} bytes; a block has {}", address,
                       tile.row_bytes(), kBlockBytes);
  }
  if (address < 0 || address + tile.bytes() > kBufferBytes) {
    return std::format("buffer overflow: a tile of {} bytes at {}; the buffer has {}", tile.bytes(),
                       address, kBufferBytes);
  }
  if (view.rows < 1 || view.rows > tile.rows || view.columns < 1 || view.columns > tile.columns) {
    return std::format("tile overflow: {} x {} are valid in a tile of {} x {}", view.rows,
                       view.columns, tile.rows, tile.columns);
  }
  view.data = reinterpret_cast<std::byte*>(memory_.data()) + address;
  high_water_ = std::max(high_water_, address + tile.bytes());
  return std::nullopt;
}

UnifiedBuffer::Block* UnifiedBuffer::FindBlock(const View& view, auto is_wrong) {
  const int64_t row_bytes = view.columns * ByteWidth(view.dtype());
  const int64_t pitch = view.tile->row_bytes() / kBlockBytes;
  Block* row = &blocks_[(view.data - reinterpret_cast<std::byte*>(memory_.data())) / kBlockBytes];
  for (int64_t rows = view.rows; rows > 0; --rows, row += pitch) {
    Block* block = row;
    for (int64_t left = row_bytes; left > 0; left -= kBlockBytes, ++block) {
      if (is_wrong(*block, std::min<int64_t>(left, kBlockBytes))) return block;
    }
  }
  return nullptr;
}

Fault UnifiedBuffer::Read(const View& view, const Event& event) {
  const Block* wrong =
      FindBlock(view, [event, generation = view.generation](Block& block, int64_t bytes) {
        block.read_at[static_cast<size_t>(event.pipe)] = event.time;
        return block.generation != generation || block.written_bytes < bytes ||
               block.written_at > event.ended[block.writer];
      });
  if (wrong == nullptr) return std::nullopt;
  if (wrong->generation == view.generation) {
    if (Fault fault = event.RequireAfter(wrong->writer, wrong->written_at, "reads what", "writing"))
      return fault;
  }
  return "a read of unwritten data in the buffer";
}

Fault UnifiedBuffer::Write(const View& view, const Event& event) {
  const Block* wrong =
      FindBlock(view, [event, generation = view.generation](Block& block, int64_t bytes) {
        bool is_busy = block.written_at > event.ended[block.writer];
        for (size_t pipe = 0; pipe < block.read_at.size(); ++pipe)
          is_busy |= block.read_at[pipe] > event.ended[pipe];
        if (is_busy) return true;
        const int64_t kept = block.generation == generation ? block.written_bytes : 0;
        block.generation = generation;
        block.written_bytes = std::max(kept, bytes);
        block.writer = static_cast<uint16_t>(event.pipe);
        block.written_at = event.time;
        return false;
      });
  if (wrong == nullptr) return std::nullopt;
  for (size_t pipe = 0; pipe < wrong->read_at.size(); ++pipe) {
    if (Fault fault = event.RequireAfter(pipe, wrong->read_at[pipe], "overwrites what", "reading"))
      return fault;
  }
  return event.RequireAfter(wrong->writer, wrong->written_at, "overwrites what", "writing");
}

}  // namespace opkiln::runtime::ascend
