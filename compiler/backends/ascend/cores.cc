#include "compiler/backends/ascend/cores.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>
#include <vector>

#include "abi/tile_program.h"
#include "base/arithmetic.h"

namespace opkiln::ascend {
namespace {

using abi::tile::kBlockBytes;

// What splitting may add to a kernel's traffic.
constexpr double kMaxExtraTraffic = 1.0 / 16;
// A core moves about this much in the time that it takes to start.
constexpr double kMinCoreBytes = 8192;
// A tile's flags and instructions cost about as much as this many of its elements, of which a tile
// seldom has more than the second. Neither is measured on a chip.
constexpr double kTileCost = 512;
constexpr double kFullTile = 8192;

// The multiples of which an axis may be cut, so that each cut falls between blocks in all results.
std::optional<int64_t> GranuleOf(const Program& program, const Kernel& kernel, int axis) {
  // A part may be placed at any offset.
  if (Contains(kernel.serial_axes(), axis) || kernel.ScattersBy(ScatterKernel::Indices::kNone))
    return std::nullopt;
  int64_t granule = 1;
  for (const Store& store : kernel.stores) {
    const Shape& strides = store.access.strides;
    if (strides[axis] == 0) continue;
    const int64_t lanes = kBlockBytes / ByteWidth(program.buffers[store.access.buffer].dtype);
    const auto is_aligned = [&](const Extent& stride) { return stride.factor() % lanes == 0; };
    // A scatter's offset is a further stride, outside some of the axes.
    if (!std::all_of(strides.begin(), strides.begin() + axis, is_aligned) ||
        (kernel.scatters() && !is_aligned(strides[axis] * kernel.extents[axis])))
      return std::nullopt;
    granule = std::lcm(granule, lanes / std::gcd(lanes, strides[axis].factor()));
  }
  return granule;
}

class Splitter {
 public:
  Splitter(Program& program, const Kernel& kernel, std::span<const int64_t> steps)
      : program_(program), kernel_(kernel) {
    for (int axis = 0; axis < kernel.rank(); ++axis) {
      sizes_.push_back(std::max<int64_t>(program.formulas.Estimate(kernel.extents[axis]), 1));
      if (const std::optional<int64_t> granule = GranuleOf(program, kernel, axis))
        cuts_.push_back({axis, std::lcm(*granule, steps[axis])});
    }
  }

  // Tries each axis as the first to cut, with each number of cores.
  Schedule Choose(int most_cores) {
    const std::vector<int64_t> whole(sizes_.size(), 1);
    const double least = Traffic(whole);
    const bool is_static = IsStatic(kernel_.extents);
    if (is_static)
      most_cores = static_cast<int>(std::clamp<double>(least / kMinCoreBytes, 1, most_cores));
    std::vector<Cut> best_cuts;
    int best_cores = 1;
    double best_load = std::numeric_limits<double>::infinity();
    for (size_t first = 0; first < cuts_.size(); ++first) {
      std::vector<Cut> cuts = cuts_;
      std::rotate(cuts.begin(), cuts.begin() + first, cuts.begin() + first + 1);
      for (int cores = most_cores; cores >= (is_static ? 1 : most_cores); --cores) {
        std::vector<int64_t> pieces = whole;
        const double load = Load(cuts, cores, pieces);
        if (load >= best_load || (is_static && Traffic(pieces) > least * (1 + kMaxExtraTraffic)))
          continue;
        best_cuts = cuts;
        best_cores = cores;
        best_load = load;
      }
    }
    return Apply(best_cuts, best_cores);
  }

 private:
  struct Cut {
    int axis;
    int64_t granule;
  };

  // The work of the busiest core.
  double Load(std::span<const Cut> cuts, int64_t cores, std::vector<int64_t>& pieces) const {
    std::vector<double> shares(sizes_.begin(), sizes_.end());
    for (const auto [axis, granule] : cuts) {
      const int64_t share = std::min(RoundUp(CeilDiv(sizes_[axis], cores), granule), sizes_[axis]);
      pieces[axis] = CeilDiv(sizes_[axis], share);
      cores /= pieces[axis];
      shares[axis] = static_cast<double>(share);
    }
    const double rows = shares.size() > 1 ? *std::max_element(shares.begin(), shares.end() - 1) : 1;
    const double elements = std::reduce(shares.begin(), shares.end(), 1.0, std::multiplies());
    // Cutting the innermost axis shortens transfers, so it must gain something.
    return elements * (1 + kTileCost / std::min(rows * shares.back(), kFullTile)) *
           (pieces.back() > 1 ? 1.05 : 1);
  }

  // The same steps as above, for the launch to take if an extent is dynamic.
  Schedule Apply(std::span<const Cut> cuts, Extent cores) const {
    Formulas& f = program_.formulas;
    Schedule schedule = {.share = kernel_.extents, .pieces = Shape(kernel_.rank(), 1)};
    for (const auto [axis, granule] : cuts) {
      const Extent& extent = kernel_.extents[axis];
      if (cores == 1 || extent.IsAtMost(granule)) continue;
      const Extent share = f.CeilDiv(f.CeilDiv(extent, cores), granule) * granule;
      schedule.share[axis] = share.is_static() ? LikelyMin(share, extent) : share;
      // A core with an empty box still has to store the identities of what it reduces.
      schedule.pieces[axis] = f.Max(f.CeilDiv(extent, schedule.share[axis]), 1);
      cores = f.FloorDiv(cores, schedule.pieces[axis]);
    }
    return schedule;
  }

  double Traffic(std::span<const int64_t> pieces) const {
    const auto bytes_of = [&](const Access& access, bool counts_repeats) {
      double bytes = ByteWidth(program_.buffers[access.buffer].dtype);
      for (int axis = 0; axis < kernel_.rank(); ++axis) {
        const bool varies = access.strides[axis] != 0 || access.is_shifted;
        bytes *= static_cast<double>(varies ? sizes_[axis] : counts_repeats ? pieces[axis] : 1);
      }
      return bytes;
    };
    double bytes = 0;
    for (const Access& load : kernel_.loads) bytes += bytes_of(load, true);
    for (const Store& store : kernel_.stores) {
      // Parts are stored, and loaded again.
      const double once = bytes_of(store.access, false);
      const double parts = store.combiner ? bytes_of(store.access, true) : once;
      bytes += once + (parts > once ? 2 * parts : 0);
    }
    return bytes;
  }

  Program& program_;
  const Kernel& kernel_;
  std::vector<int64_t> sizes_;  // Estimates, where they are dynamic.
  std::vector<Cut> cuts_;
};

}  // namespace

Schedule ShareAmongCores(Program& program, const Kernel& kernel, int cores,
                         std::span<const int64_t> steps) {
  return Splitter(program, kernel, steps).Choose(cores);
}

}  // namespace opkiln::ascend
