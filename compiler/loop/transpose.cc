#include "compiler/loop/transpose.h"

#include <algorithm>

namespace opkiln::loop {
namespace {

// Shuffles are cheapest within blocks of this size.
constexpr int kBlockBytes = 16;

// Interleaves the low or the high halves of each block of two vectors.
std::vector<int> Interleave(int lanes, int block, bool high) {
  std::vector<int> picks(lanes);
  for (int lane = 0; lane < lanes; ++lane) {
    const int within = lane % block;
    picks[lane] = lane - within + within / 2 + (high ? block / 2 : 0) + (lane % 2) * lanes;
  }
  return picks;
}

// Takes the even or the odd runs of `run` lanes from two vectors in turn.
std::vector<int> Alternate(int lanes, int run, bool odd) {
  std::vector<int> picks(lanes);
  for (int lane = 0; lane < lanes; ++lane) {
    picks[lane] = (lane & ~run) + (odd ? run : 0) + ((lane & run) != 0 ? lanes : 0);
  }
  return picks;
}

}  // namespace

std::vector<Value> Transpose(Builder& builder, std::vector<Value> rows) {
  const auto [dtype, lanes] = builder.TypeOf(rows.front());
  const int block = std::min(lanes, kBlockBytes / ByteWidth(dtype));
  // First each block-by-block square in place, then the squares as wholes.
  for (int round = 1; round < block; round *= 2) {
    const std::vector<Value> old = rows;
    for (int row = 0; row < lanes; ++row) {
      const int source = row - row % block + row % block / 2;
      rows[row] = builder.Shuffle(old[source], old[source + block / 2],
                                  Interleave(lanes, block, row % 2 != 0));
    }
  }
  for (int run = block; run < lanes; run *= 2) {
    const std::vector<Value> old = rows;
    for (int row = 0; row < lanes; ++row) {
      rows[row] =
          builder.Shuffle(old[row & ~run], old[row | run], Alternate(lanes, run, (row & run) != 0));
    }
  }
  return rows;
}

}  // namespace opkiln::loop
