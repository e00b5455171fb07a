#include "compiler/cuda/schedule.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>

#include "absl/strings/str_cat.h"
#include "compiler/fusion/stages.h"

namespace opkiln::cuda {
namespace {

constexpr int kSectorBytes = 32;
constexpr int kMaxThreads = 1024;
constexpr int kBlockThreads = 256;
// What a thread should have in flight to cover the latency of memory.
constexpr int64_t kBytesInFlight = 64;
constexpr int64_t kMaxCopies = 8;
// The most instructions that unrolling may give a thread.
constexpr int64_t kUnrollBudget = 1200;
// The most elements of a row that a thread holds in registers.
constexpr int64_t kMaxHeldElements = 32;
constexpr int64_t kBlocksPerProcessor = 4;
// A block takes at least this many trips before a reduction is split, and at most this many.
constexpr int64_t kMinTrips = 4;
constexpr int64_t kMaxTrips = 128;

int ThreadsFor(int64_t positions, int64_t limit) {
  return static_cast<int>(std::min<uint64_t>(std::bit_ceil<uint64_t>(positions), limit));
}

class Scheduler {
 public:
  Scheduler(const Program& program, const Kernel& kernel, const Target& target)
      : program_(program), kernel_(kernel), target_(target), inner_(kernel.rank() - 1) {
    int widest = 1;
    const auto note = [&](const Access& access) {
      const Buffer& buffer = program.buffers[access.buffer];
      if (access.varying_axes() != kernel.all_axes()) return;
      widest = std::max(widest, ByteWidth(buffer.dtype));
    };
    for (const Access& load : kernel.loads) note(load);
    for (const Store& store : kernel.stores) note(store.access);
    const bool walks_lanes =
        kernel.ScattersOneByOne() || (kernel.scans() && Contains(kernel.row, inner_));
    const int64_t lanes = walks_lanes ? 1 : std::min(target.vector_bytes / widest, 8);
    schedule_.lanes = static_cast<int>(std::gcd(lanes, kernel.extents[inner_].factor()));
    vector_bytes_ = schedule_.lanes * widest;
  }

  Schedule Choose() && {
    const AxisSet reduced =
        kernel_.UnsplitAxes() != 0 ? kernel_.UnsplitAxes() : kernel_.combined_axes();
    std::optional<int> transposed = program_.TransposedAxis(kernel_);
    if (WorkPerElement(kernel_) * schedule_.lanes * schedule_.lanes > 2 * kUnrollBudget)
      transposed.reset();
    Divide(transposed ? AxisBit(*transposed) : reduced);
    if (transposed) {
      Transpose();
    } else if (IsSerial()) {
      FillAcross();
    } else if (reduced == 0) {
      Map();
    } else if (kernel_.row != 0 && schedule_.along_is_innermost) {
      Rows();
    } else {
      Reduction();
    }
    Formulas& formulas = program_.formulas;
    if (kernel_.UnsplitAxes() != 0) {
      along_.trips = formulas.CeilDiv(along_.size, along_.threads * along_.copies);
    } else {
      along_.blocks = formulas.CeilDiv(along_.size, along_.per_block());
    }
    across_.blocks = formulas.CeilDiv(across_.size, across_.per_block());
    return schedule_;
  }

 private:
  bool IsSerial() const { return kernel_.scans() || kernel_.scatters(); }
  void Divide(AxisSet axes) {
    along_.axes = axes;
    across_.axes = kernel_.all_axes() & ~axes;
    along_.size = kernel_.ElementsIn(along_.axes);
    across_.size = kernel_.ElementsIn(across_.axes);
    schedule_.along_is_innermost = Contains(axes, inner_);
    Extent& vectors = (schedule_.along_is_innermost ? along_ : across_).size;
    vectors = vectors / schedule_.lanes;
    along_size_ = program_.formulas.Estimate(along_.size);
    across_size_ = program_.formulas.Estimate(across_.size);
  }

  int64_t WantedBlocks() const { return kBlocksPerProcessor * target_.processors; }

  // Enough for kBytesInFlight, but not so many that a small kernel leaves processors idle.
  int64_t WantedCopies() const {
    int64_t bytes = 0;
    for (const Access& load : kernel_.loads) {
      if (load.varying_axes() == kernel_.all_axes())
        bytes += ByteWidth(program_.buffers[load.buffer].dtype);
    }
    const int64_t for_latency =
        CeilDiv(kBytesInFlight, std::max<int64_t>(bytes * schedule_.lanes, 8));
    const int64_t for_occupancy = along_size_ * across_size_ / (WantedBlocks() * kBlockThreads);
    const int64_t for_code = kUnrollBudget / (WorkPerElement(kernel_) * schedule_.lanes);
    return std::bit_floor<uint64_t>(
        std::clamp<int64_t>(std::min({for_latency, for_occupancy, for_code}), 1, kMaxCopies));
  }

  void Map() {
    across_.threads = std::max(kWarpSize, ThreadsFor(across_size_, kBlockThreads));
    across_.copies = static_cast<int>(WantedCopies());
  }

  // A warp reads and writes whole sectors on both sides.
  void Transpose() {
    schedule_.is_transpose = true;
    along_.copies =
        static_cast<int>(std::gcd<int64_t>(std::max(schedule_.lanes, 4), along_.size.factor()));
    along_.threads = ThreadsFor(along_size_ / along_.copies, 32);
    FillAcross();
  }

  void FillAcross() {
    const int threads = ThreadsFor(across_size_, std::max(1, kBlockThreads / along_.threads));
    across_.threads = std::max(threads, kWarpSize / along_.threads);
  }

  // The fewest threads that hold a row with few copies each: a warp or less needs no barrier.
  void Rows() {
    const bool has_columns = kernel_.combined_axes() != 0;
    const int64_t copies = WantedCopies();
    const int64_t coalesced = std::min<int64_t>(along_size_, CeilDiv(kSectorBytes, vector_bytes_));
    along_.threads = ThreadsFor(std::max(CeilDiv(along_size_, copies), coalesced), kMaxThreads);
    // Half as many threads with one or two more copies may leave fewer of them idle, as for 768.
    const auto padded = [&](int threads) { return RoundUp(along_size_, threads); };
    while (along_.threads > coalesced && padded(along_.threads) * 8 > along_size_ * 9 &&
           CeilDiv(along_size_, along_.threads / 2) <= std::max<int64_t>(copies, 3)) {
      along_.threads /= 2;
    }
    const int64_t needed = CeilDiv(along_size_, along_.threads);
    const bool is_held = has_columns || needed * schedule_.lanes <= kMaxHeldElements;
    along_.copies = static_cast<int>(is_held ? needed : copies);

    FillAcross();
    if (has_columns) {
      across_.trips = std::min(CeilDiv(across_size_, across_.threads * WantedBlocks()), kMaxTrips);
    }
  }

  // Splits among blocks only what nothing in this kernel waits for.
  void Reduction() {
    const int64_t copies = std::min(WantedCopies(), along_size_);
    int64_t limit = kBlockThreads;
    if (!schedule_.along_is_innermost) {
      // With few results, narrower blocks make more of them.
      const bool is_wide = across_size_ >= kWarpSize * WantedBlocks() ||
                           along_size_ * across_size_ >= WantedBlocks() * kBlockThreads * kMinTrips;
      limit /= ThreadsFor(across_size_, is_wide ? kWarpSize : CeilDiv(kSectorBytes, vector_bytes_));
    }
    along_.threads = ThreadsFor(CeilDiv(along_size_, copies), limit);
    along_.copies = static_cast<int>(std::min(copies, CeilDiv(along_size_, along_.threads)));
    FillAcross();
    int64_t trips = CeilDiv(along_size_, int64_t{along_.threads} * along_.copies);
    if (trips > 2 * kMinTrips) {
      const int64_t parts = CeilDiv(WantedBlocks(), CeilDiv(across_size_, across_.threads));
      trips = std::clamp(CeilDiv(trips, parts), kMinTrips, kMaxTrips);
    }
    along_.trips = trips;
  }

  const Program& program_;
  const Kernel& kernel_;
  const Target& target_;
  const int inner_;
  int64_t vector_bytes_ = 0;
  // Estimates, where they are dynamic.
  int64_t along_size_ = 1;
  int64_t across_size_ = 1;
  Schedule schedule_;
  Dimension& along_ = schedule_.along;
  Dimension& across_ = schedule_.across;
};

std::string Print(const Dimension& dimension) {
  return absl::StrCat(dimension.size, " over ", dimension.blocks, " blocks x ", dimension.trips,
                      " trips x ", dimension.copies, " copies x ", dimension.threads, " threads\n");
}

}  // namespace

Schedule ChooseSchedule(const Program& program, const Kernel& kernel, const Target& target) {
  return Scheduler(program, kernel, target).Choose();
}

Extent PartCount(const Kernel& kernel, const Schedule& schedule) {
  if (kernel.combined_axes() == 0) return 1;
  return (kernel.row != 0 ? schedule.across : schedule.along).blocks;
}

std::string Print(const Schedule& schedule) {
  return absl::StrCat(schedule.blocks(), " blocks of ", schedule.threads(), " threads, ",
                      schedule.lanes, " lanes\n  along: ", Print(schedule.along),
                      "  across: ", Print(schedule.across));
}

}  // namespace opkiln::cuda
