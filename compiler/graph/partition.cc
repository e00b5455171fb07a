#include "compiler/graph/partition.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <numeric>
#include <span>
#include <utility>

// Colour refinement with Hopcroft's rule. Vertices stand in a row, divided into cells of those not
// yet told apart. A cell splits when its members differ in their edges to some other cell. When no
// cell splits, one member of the first larger cell is singled out, and refinement goes on. Every
// choice but that one depends only on places in the row, never on the vertices' numbers.

namespace opkiln {
namespace {

// Scattered values, so that a sum of them identifies a multiset of edge kinds. They are positive
// and have 40 bits, so no sum is zero.
uint64_t WeightOf(int edge_kind) {
  uint64_t x = (edge_kind + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 31) * 0xd6e8feb86659fd93;
  return x >> 24 | 1;
}

class Partition {
 public:
  Partition(const std::vector<int>& colours, const std::vector<LabelledEdge>& edges)
      : size_(static_cast<int>(colours.size())),
        neighbours_(size_),
        row_(size_),
        place_(size_),
        cell_(size_),
        signature_(size_),
        end_(size_, size_),
        queued_(size_) {
    for (const auto& [from, to, label] : edges) {
      neighbours_[from].push_back({to, WeightOf(2 * label)});
      neighbours_[to].push_back({from, WeightOf(2 * label + 1)});
    }
    std::iota(row_.begin(), row_.end(), 0);
    place_ = row_;
    if (size_ == 0) return;
    Enqueue(0);
    // Refinement alone would not tell rings of different lengths apart.
    const std::vector<int> sizes = ComponentSizes();
    for (const int v : row_) signature_[v] = static_cast<uint64_t>(colours[v]) << 32 | sizes[v];
    SplitBySignature(row_);
  }

  std::vector<int> Ranks() && {
    Refine();
    for (int cell = 0; cell < size_; ++cell) {
      while (end_[cell] - cell > 1) {
        SplitBySignature({row_[cell]});
        Refine();
      }
    }
    return std::move(place_);
  }

 private:
  struct Neighbour {
    int vertex;
    uint64_t weight;
  };

  // For each vertex, how many are connected to it.
  std::vector<int> ComponentSizes() const {
    std::vector<int> sizes(size_);
    for (int start = 0; start < size_; ++start) {
      if (sizes[start] != 0) continue;
      std::vector<int> members = {start};
      sizes[start] = 1;
      for (size_t i = 0; i < members.size(); ++i) {
        for (const Neighbour& next : neighbours_[members[i]]) {
          if (std::exchange(sizes[next.vertex], 1) == 0) members.push_back(next.vertex);
        }
      }
      for (const int member : members) sizes[member] = static_cast<int>(members.size());
    }
    return sizes;
  }

  void Enqueue(int cell) {
    if (!queued_[cell]) queue_.push_back(cell);
    queued_[cell] = true;
  }

  void Refine() {
    for (; !queue_.empty(); queue_.pop_front()) {
      const int cell = queue_.front();
      queued_[cell] = false;
      std::vector<int> touched;
      for (int place = cell; place < end_[cell]; ++place) {
        for (const auto& [vertex, weight] : neighbours_[row_[place]]) {
          if (signature_[vertex] == 0) touched.push_back(vertex);
          signature_[vertex] += weight;
        }
      }
      SplitBySignature(std::move(touched));
    }
  }

  // Parts `touched` from the rest of their cells and from each other, and clears their signatures.
  void SplitBySignature(std::vector<int> touched) {
    std::ranges::sort(touched, {}, [&](int v) { return std::pair(cell_[v], signature_[v]); });
    for (auto first = touched.begin(); first != touched.end();) {
      const int cell = cell_[*first];
      const auto last = std::find_if(first, touched.end(), [&](int v) { return cell_[v] != cell; });
      SplitCell(cell, {first, last});
      first = last;
    }
    for (const int vertex : touched) signature_[vertex] = 0;
  }

  // Moves `members` to the cell's end, in time that does not depend on how many stay.
  void SplitCell(int cell, std::span<const int> members) {
    const int end = end_[cell];
    int place = end - static_cast<int>(members.size());
    std::vector<int> parts = {cell};
    for (size_t i = 0; i < members.size(); ++i, ++place) {
      const int vertex = members[i];
      if (place != cell && (i == 0 || signature_[vertex] != signature_[members[i - 1]])) {
        end_[parts.back()] = place;
        parts.push_back(place);
      }
      std::swap(row_[place], row_[place_[vertex]]);
      std::swap(place_[vertex], place_[row_[place_[vertex]]]);
      cell_[vertex] = parts.back();
    }
    end_[parts.back()] = end;
    // Once a cell has been used, the edges to one of its parts follow from those to the others.
    const int implied =
        queued_[cell] ? cell
                      : *std::ranges::max_element(parts, {}, [&](int p) { return end_[p] - p; });
    for (const int part : parts) {
      if (part != implied) Enqueue(part);
    }
  }

  int size_;
  std::vector<std::vector<Neighbour>> neighbours_;
  std::vector<int> row_;  // The vertex at each place.
  // By vertex.
  std::vector<int> place_;
  std::vector<int> cell_;  // A cell is known by its first place.
  std::vector<uint64_t> signature_;
  // By cell.
  std::vector<int> end_;
  std::vector<bool> queued_;
  std::deque<int> queue_;
};

}  // namespace

std::vector<int> RankVertices(const std::vector<int>& colours,
                              const std::vector<LabelledEdge>& edges) {
  return Partition(colours, edges).Ranks();
}

}  // namespace opkiln
