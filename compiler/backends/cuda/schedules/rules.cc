#include "compiler/backends/cuda/schedules/rules.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/kernel/stages.h"

namespace opkiln::cuda {
namespace {

constexpr int kSectorBytes = 32;
// Blocks that loop must all be resident at once, or the last few run alone. A processor holds this
// many threads of 64 registers.
constexpr int64_t kResidentThreads = 1024;

}  // namespace

int ThreadsFor(int64_t positions, int64_t limit) {
  return static_cast<int>(std::min<uint64_t>(std::bit_ceil<uint64_t>(positions), limit));
}

ScheduleBuilder::ScheduleBuilder(Program& program, const Kernel& kernel, const Target& target)
    : program(program),
      formulas(program.formulas),
      kernel(kernel),
      processors(target.processors),
      inner(kernel.rank() - 1) {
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
  schedule.lanes = static_cast<int>(std::gcd(lanes, kernel.extents[inner].factor()));
  vector_bytes = schedule.lanes * widest;
}

void ScheduleBuilder::Divide(AxisSet axes) {
  along.axes = axes;
  across.axes = kernel.all_axes() & ~axes;
  along.size = kernel.ElementsIn(along.axes);
  across.size = kernel.ElementsIn(across.axes);
  schedule.along_is_innermost = Contains(axes, inner);
  Extent& vectors = (schedule.along_is_innermost ? along : across).size;
  vectors = vectors / schedule.lanes;
  along_size = formulas.Estimate(along.size);
  // The number of parts to join may be far from its estimate.
  if (kernel.Is<ReductionKernel>() && kernel.serial_axes() != 0)
    along_size = std::max<int64_t>(along_size, kBlockThreads);
  across_size = formulas.Estimate(across.size);
}

Schedule ScheduleBuilder::Finish() {
  if (kernel.serial_axes() != 0) {
    along.trips = formulas.CeilDiv(along.size, along.threads * along.copies);
  } else {
    along.blocks = formulas.CeilDiv(along.size, along.per_block());
  }
  across.blocks = formulas.CeilDiv(across.size, across.per_block());
  return schedule;
}

int64_t ScheduleBuilder::ResidentThreads() const { return processors * kResidentThreads; }

// A dynamic kernel is scheduled for large sizes, since a launch costs more than the work of a small
// one.
int64_t ScheduleBuilder::Waves() const {
  const Extent vectors = along.size * across.size;
  return vectors.is_static() ? vectors.value() / ResidentThreads() : kMaxCopies;
}

int64_t ScheduleBuilder::SectorThreads() const { return CeilDiv(kSectorBytes, vector_bytes); }

int64_t ScheduleBuilder::CopiesFor(int64_t bytes_in_flight) const {
  int64_t bytes = 0;
  for (const Access& load : kernel.loads) {
    if (load.varying_axes() == kernel.all_axes())
      bytes += ByteWidth(program.buffers[load.buffer].dtype);
  }
  const int64_t for_latency =
      CeilDiv(bytes_in_flight, std::max<int64_t>(bytes * schedule.lanes, 8));
  const int64_t for_code = kUnrollBudget / (WorkPerElement(kernel) * schedule.lanes);
  return std::bit_floor<uint64_t>(
      std::clamp<int64_t>(std::min({for_latency, Waves(), for_code}), 1, kMaxCopies));
}

void ScheduleBuilder::FillAcross(int block_threads) {
  const int threads = ThreadsFor(across_size, std::max(1, block_threads / along.threads));
  across.threads = std::max(threads, kWarpSize / along.threads);
}

}  // namespace opkiln::cuda
