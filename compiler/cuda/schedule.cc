#include "compiler/cuda/schedule.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <optional>
#include <span>
#include <utility>

#include "abi/artifact.h"
#include "absl/strings/str_cat.h"
#include "compiler/fusion/stages.h"

namespace opkiln::cuda {
namespace {

// What each thread takes of a tile in shared memory.
constexpr int kTileCopies = 4;

// The sizes below follow from timings on an H200.

constexpr int kSectorBytes = 32;
constexpr int kMaxThreads = 1024;
constexpr int kBlockThreads = 256;
// Rows wait for each other at every barrier, so few should share a block.
constexpr int kRowBlockThreads = 128;
// What a thread should have in flight to cover the latency of memory. One that reduces has a
// longer pause between its loads and its end.
constexpr int64_t kMapBytesInFlight = 32;
constexpr int64_t kBytesInFlight = 64;
constexpr int64_t kMaxCopies = 8;
// The most instructions that unrolling may give a thread.
constexpr int64_t kUnrollBudget = 1200;
// The most elements of a row that a thread holds in registers.
constexpr int64_t kMaxHeldElements = 32;
// Blocks that loop must all be resident at once, or the last few run alone. A processor holds this
// many threads of 64 registers.
constexpr int64_t kResidentThreads = 1024;
// A block takes at least this many trips before a reduction is split, and at most this many.
constexpr int64_t kMinTrips = 4;
constexpr int64_t kMaxTrips = 128;
// The most parts of one result that a single block joins quickly.
constexpr int64_t kMaxParts = 2048;
// The most copies of a body that is heavy with address arithmetic or branches.
constexpr int64_t kFewCopies = 4;

// For a row whose length only the launch knows.
struct RowClass {
  int64_t longest;
  int threads;
};
constexpr std::array kRowClasses = {RowClass{256, 8}, RowClass{8192, 64},
                                    RowClass{abi::kMaxFormulaValue, 512}};
// Such a row is held in registers by the fewest of these threads that can.
constexpr std::array kHoldingThreads = {8, 32, 64, 128, 256, 512};

int ThreadsFor(int64_t positions, int64_t limit) {
  return static_cast<int>(std::min<uint64_t>(std::bit_ceil<uint64_t>(positions), limit));
}

class Scheduler {
 public:
  Scheduler(const Program& program, const Kernel& kernel, const Target& target)
      : program_(program),
        formulas_(program.formulas),
        kernel_(kernel),
        processors_(target.processors),
        inner_(kernel.rank() - 1) {
    int widest = 1;
    const auto note = [&](const Access& access) {
      const Buffer& buffer = program.buffers[access.buffer];
      if (access.varying_axes() != kernel.all_axes()) return;
      widest = std::max(widest, ByteWidth(buffer.dtype));
    };
    for (const Access& load : kernel.loads) note(load);
    for (const Store& store : kernel.stores) {
      note(store.access);
      // A sum for each lane, and whatever else belongs to a column, stays in registers.
      if (store.combiner && store.access.strides.back() != 0)
        widest = std::max(widest, ByteWidth(kernel.exprs[store.value].dtype));
    }
    const int64_t lanes = kernel.ScattersOneByOne() ? 1 : std::min(target.vector_bytes / widest, 8);
    schedule_.lanes = static_cast<int>(std::gcd(lanes, kernel.extents[inner_].factor()));
    vector_bytes_ = schedule_.lanes * widest;
  }

  std::vector<Schedule> Choose() && {
    const AxisSet reduced =
        kernel_.UnsplitAxes() != 0 ? kernel_.UnsplitAxes() : kernel_.combined_axes();
    std::optional<int> transposed = program_.TransposedAxis(kernel_);
    if (transposed && NeedsSharedTile(*transposed)) return {SharedTile(*transposed)};
    if (!MayUnroll(schedule_.lanes * schedule_.lanes)) transposed.reset();
    Divide(transposed ? AxisBit(*transposed) : reduced);
    if (transposed) {
      Transpose();
    } else if (kernel_.scatters()) {
      Scatter();
    } else if (reduced == 0) {
      Map();
    } else if (kernel_.row == 0 || !schedule_.along_is_innermost) {
      Reduction();
    } else if (kernel_.combined_axes() != 0) {
      RowsAndColumns();
    } else if (along_.size.is_static()) {
      Rows();
    } else {
      return DynamicRows();
    }
    return {Finished()};
  }

 private:
  void Divide(AxisSet axes) {
    along_.axes = axes;
    across_.axes = kernel_.all_axes() & ~axes;
    along_.size = kernel_.ElementsIn(along_.axes);
    across_.size = kernel_.ElementsIn(across_.axes);
    schedule_.along_is_innermost = Contains(axes, inner_);
    Extent& vectors = (schedule_.along_is_innermost ? along_ : across_).size;
    vectors = vectors / schedule_.lanes;
    along_size_ = formulas_.Estimate(along_.size);
    // The number of parts to join may be far from its estimate.
    if (!kernel_.may_split) along_size_ = std::max<int64_t>(along_size_, kBlockThreads);
    across_size_ = formulas_.Estimate(across_.size);
  }

  Schedule Finished() {
    if (kernel_.UnsplitAxes() != 0) {
      along_.trips = formulas_.CeilDiv(along_.size, along_.threads * along_.copies);
    } else {
      along_.blocks = formulas_.CeilDiv(along_.size, along_.per_block());
    }
    across_.blocks = formulas_.CeilDiv(across_.size, across_.per_block());
    return schedule_;
  }

  int64_t ResidentThreads() const { return processors_ * kResidentThreads; }

  // How often the kernel fills the GPU with threads. A dynamic one is scheduled for large sizes,
  // since a launch costs more than the work of a small one.
  int64_t Fills() const {
    const Extent vectors = along_.size * across_.size;
    return vectors.is_static() ? vectors.value() / ResidentThreads() : kMaxCopies;
  }

  int64_t SectorThreads() const { return CeilDiv(kSectorBytes, vector_bytes_); }

  // Enough for `bytes_in_flight`, but not so many that a small kernel leaves processors idle.
  int64_t CopiesFor(int64_t bytes_in_flight) const {
    int64_t bytes = 0;
    for (const Access& load : kernel_.loads) {
      if (load.varying_axes() == kernel_.all_axes())
        bytes += ByteWidth(program_.buffers[load.buffer].dtype);
    }
    const int64_t for_latency =
        CeilDiv(bytes_in_flight, std::max<int64_t>(bytes * schedule_.lanes, 8));
    const int64_t for_code = kUnrollBudget / (WorkPerElement(kernel_) * schedule_.lanes);
    return std::bit_floor<uint64_t>(
        std::clamp<int64_t>(std::min({for_latency, Fills(), for_code}), 1, kMaxCopies));
  }

  void FillAcross(int block_threads) {
    const int threads = ThreadsFor(across_size_, std::max(1, block_threads / along_.threads));
    across_.threads = std::max(threads, kWarpSize / along_.threads);
  }

  void Map() {
    across_.copies = static_cast<int>(CopiesFor(kMapBytesInFlight));
    FillAcross(kBlockThreads);
  }

  bool MayUnroll(int64_t transposed_elements) const {
    return WorkPerElement(kernel_) * transposed_elements <= 2 * kUnrollBudget;
  }

  // Squares in registers need no barrier, but they take whole vectors on both sides.
  bool NeedsSharedTile(int transposed) const {
    const int lanes = schedule_.lanes;
    if (lanes > 1 && kernel_.extents[transposed].factor() % lanes == 0 && MayUnroll(lanes * lanes))
      return false;
    return MayUnroll(kTileCopies) && formulas_.Estimate(kernel_.extents[inner_]) >= kWarpSize &&
           formulas_.Estimate(kernel_.extents[transposed]) >= kWarpSize;
  }

  Schedule SharedTile(int transposed) {
    schedule_.has_shared_tile = true;
    schedule_.lanes = 1;
    Divide(AxisBit(transposed));
    across_.threads = kWarpSize;
    along_.threads = kWarpSize / kTileCopies;
    along_.copies = kTileCopies;
    return Finished();
  }

  // With whole vectors, a warp reads and writes whole sectors on both sides.
  void Transpose() {
    schedule_.is_transpose = true;
    along_.copies =
        static_cast<int>(std::gcd<int64_t>(std::max(schedule_.lanes, 4), along_.size.factor()));
    along_.threads = ThreadsFor(along_size_ / along_.copies, 32);
    FillAcross(kBlockThreads);
  }

  // Each update waits for the one before, so the time falls with the updates that a block owns.
  // But every owner must look at every index.
  void Scatter() {
    FillAcross(kBlockThreads);
    along_.copies = static_cast<int>(std::min(along_size_, kFewCopies));
    const int64_t threads = std::max<int64_t>(across_size_, kWarpSize);
    const int64_t owners = std::min(ResidentThreads() / 4 / threads,
                                    along_.size.is_static() ? along_size_ / 4 : kMaxThreads);
    schedule_.owners = static_cast<int>(std::bit_floor<uint64_t>(std::max<int64_t>(owners, 1)));
  }

  // The fewest threads that hold a row with few copies each: a warp or less needs no barrier.
  int RowThreads(int64_t copies, int64_t limit) const {
    const int64_t coalesced = std::min(along_size_, SectorThreads());
    int threads = ThreadsFor(std::max(CeilDiv(along_size_, copies), coalesced), limit);
    // Half as many threads with one or two more copies may leave fewer of them idle, as for 768.
    while (threads > coalesced && RoundUp(along_size_, threads) * 8 > along_size_ * 9 &&
           CeilDiv(along_size_, threads / 2) <= std::max<int64_t>(copies, 3)) {
      threads /= 2;
    }
    return threads;
  }

  void Rows() {
    int64_t copies = CopiesFor(kBytesInFlight);
    int64_t held = kMaxHeldElements / schedule_.lanes;
    if (kernel_.scans()) held /= 2;  // Floats take two registers.
    int64_t per_trip = copies;
    int64_t limit = kMaxThreads;
    // A row that is swept once gains nothing from being held, and smaller blocks pack better.
    if (PlanStages(program_, kernel_).stages.size() == 1) {
      per_trip = std::min(held, kMaxCopies);
      limit = std::clamp<int64_t>(std::bit_floor<uint64_t>(ResidentThreads() / across_size_),
                                  kBlockThreads, kMaxThreads);
    } else {
      // Halves are held widened, and the assembler spills if they fill all that it may hold.
      copies = std::min(copies, kMaxHeldElements / 2 / schedule_.lanes);
      per_trip = kernel_.scans() ? CeilDiv(copies, 2) : copies;
    }
    along_.threads = RowThreads(copies, limit);
    const int64_t needed = CeilDiv(along_size_, along_.threads);
    // Trips of equal length leave the fewest copies idle.
    const int64_t trips = needed <= held ? 1 : CeilDiv(needed, per_trip);
    along_.copies = static_cast<int>(CeilDiv(needed, trips));
    // A GPU starts about one block a nanosecond, so a block needs some kilobytes to move.
    const bool is_light = along_.copies * vector_bytes_ < kMapBytesInFlight && Fills() > 1;
    FillAcross(is_light ? kBlockThreads : kRowBlockThreads);
  }

  // Half as many threads as are otherwise resident, with twice the registers.
  void RowsAndColumns() {
    const int64_t copies =
        std::min(CopiesFor(2 * kBytesInFlight), kMaxHeldElements / 2 / schedule_.lanes);
    along_.threads = RowThreads(copies, kMaxThreads);
    along_.copies = static_cast<int>(CeilDiv(along_size_, along_.threads));
    FillAcross(kRowBlockThreads);
    const int64_t blocks = std::max(ResidentThreads() / 2 / schedule_.threads(), processors_);
    across_.trips =
        formulas_.Min(formulas_.CeilDiv(across_.size, across_.threads * blocks), kMaxTrips);
  }

  std::vector<Schedule> DynamicRows() {
    std::vector<Schedule> schedules;
    Extent is_covered = 0;  // By the classes so far.
    const auto add_class = [&](int64_t longest, int threads) {
      along_.threads = threads;
      FillAcross(kRowBlockThreads);
      const Extent fits = longest == abi::kMaxFormulaValue
                              ? 1
                              : formulas_.Min(formulas_.Subtract(longest + 1, along_.size), 1);
      schedule_.is_launched = formulas_.Subtract(fits, std::exchange(is_covered, fits));
      schedules.push_back(Finished());
    };
    const int64_t held = std::min({kMaxHeldElements / schedule_.lanes, kMaxCopies,
                                   kUnrollBudget / (WorkPerElement(kernel_) * schedule_.lanes)});
    // An empty row has no element for idle copies to read, so it takes the last class's loop.
    const Extent is_empty = formulas_.Subtract(1, along_.size);
    const bool holds = held > 0 && PlanStages(program_, kernel_).stages.size() > 1;
    if (holds) {
      is_covered = is_empty;
      along_.copies = static_cast<int>(held);
      for (const int threads : kHoldingThreads) {
        if (threads * held < along_.size.factor()) continue;
        add_class(threads * held, threads);
        schedules.back().along.trips = 1;
      }
      is_covered = formulas_.Subtract(is_covered, is_empty);
    }
    along_.copies = static_cast<int>(std::min(CopiesFor(kBytesInFlight), kFewCopies));
    for (const auto [longest, threads] :
         std::span(kRowClasses).subspan(holds ? kRowClasses.size() - 1 : 0)) {
      if (longest >= along_.size.factor()) add_class(longest, threads);
    }
    return schedules;
  }

  // How many neighbouring columns' vectors a block takes.
  int ColumnThreads() const {
    // A scan across threads is dear, so it is only for too few columns.
    if (kernel_.scans() && across_size_ >= processors_ * kRowBlockThreads) return kBlockThreads;
    // With few results, narrower blocks make more of them. A large kernel is split instead.
    const bool is_large = kernel_.row == 0 && Fills() >= kMinTrips;
    const int64_t limit = std::clamp<int64_t>(std::bit_floor<uint64_t>(across_size_ / processors_),
                                              is_large ? kWarpSize : SectorThreads(), kWarpSize);
    // Memory goes on along the reduced axis outside the innermost ones, so the warp should too.
    const AxisSet innermost = ~(AxisBit(std::bit_width(along_.axes)) - 1);
    return ThreadsFor(formulas_.Estimate(kernel_.ElementsIn(innermost)) / schedule_.lanes, limit);
  }

  // Splits among blocks only what nothing in this kernel waits for.
  void Reduction() {
    const int limit = kBlockThreads / (schedule_.along_is_innermost ? 1 : ColumnThreads());
    // Threads that share a scan hold three values for each of theirs.
    const int64_t most =
        kernel_.scans() && limit > 1 ? kMaxHeldElements / 4 / schedule_.lanes : kMaxCopies;
    const int64_t copies = std::min({CopiesFor(kBytesInFlight), along_size_, most});
    along_.threads = ThreadsFor(CeilDiv(along_size_, copies), limit);
    along_.copies = static_cast<int>(std::min(copies, CeilDiv(along_size_, along_.threads)));
    FillAcross(kBlockThreads);

    along_.trips = formulas_.CeilDiv(along_.size, along_.threads * along_.copies);
    if (along_.trips.IsAtMost(2 * kMinTrips)) return;
    // Where a part is one number, a map that reduces on the side keeps the short blocks of a map.
    const bool is_map = schedule_.along_is_innermost &&
                        std::ranges::any_of(kernel_.stores, [](auto& s) { return !s.combiner; });
    const int64_t blocks = is_map ? kMaxParts : ResidentThreads() / kBlockThreads;
    const Extent parts = formulas_.Max(
        formulas_.FloorDiv(blocks, formulas_.CeilDiv(across_.size, across_.threads)), 1);
    along_.trips = formulas_.Min(
        formulas_.Max(formulas_.CeilDiv(along_.trips, parts), is_map ? 1 : kMinTrips), kMaxTrips);
  }

  const Program& program_;
  Formulas& formulas_;
  const Kernel& kernel_;
  const int64_t processors_;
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

std::vector<Schedule> ChooseSchedules(const Program& program, const Kernel& kernel,
                                      const Target& target) {
  return Scheduler(program, kernel, target).Choose();
}

Extent PartCount(const Kernel& kernel, const Schedule& schedule) {
  if (kernel.combined_axes() == 0) return 1;
  return (kernel.row != 0 ? schedule.across : schedule.along).blocks;
}

std::string Print(const Schedule& schedule) {
  return absl::StrCat(schedule.blocks(), " blocks of ", schedule.threads(), " threads, ",
                      schedule.lanes, " lanes", schedule.has_shared_tile ? ", a shared tile" : "",
                      "\n  along: ", Print(schedule.along), "  across: ", Print(schedule.across));
}

}  // namespace opkiln::cuda
