#include "compiler/loop/transpose.h"

#include <algorithm>
#include <numeric>
#include <utility>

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

Value PickLanes(Builder& builder, std::span<const Value> vectors, std::span<const int> picks) {
  const int lanes = builder.TypeOf(vectors.front()).lanes;
  std::vector<int> unchanged(lanes);
  std::iota(unchanged.begin(), unchanged.end(), 0);
  // The first shuffle takes from two vectors, and each later one from one more.
  Value result = vectors.front();
  for (int source = std::min<int>(1, vectors.size() - 1); source < std::ssize(vectors); ++source) {
    std::vector<int> step = unchanged;
    for (int lane = 0; lane < std::ssize(picks); ++lane) {
      const int from = picks[lane] / lanes;
      if (source <= 1 && from <= 1) step[lane] = picks[lane];
      if (source > 1 && from == source) step[lane] = lanes + picks[lane] % lanes;
    }
    if (step != unchanged) result = builder.Shuffle(result, vectors[source], std::move(step));
  }
  return result;
}

}  // namespace opkiln::loop
