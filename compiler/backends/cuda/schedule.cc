#include "compiler/backends/cuda/schedule.h"

#include "absl/strings/str_cat.h"

namespace opkiln::cuda {
namespace {

std::string Print(const Dimension& dimension) {
  return absl::StrCat(dimension.size, " over ", dimension.blocks, " blocks x ", dimension.trips,
                      " trips x ", dimension.copies, " copies x ", dimension.threads, " threads\n");
}

}  // namespace

Extent PartCount(const Kernel& kernel, const Schedule& schedule) {
  if (kernel.split_axes() == 0) return 1;
  return (kernel.row() != 0 ? schedule.across : schedule.along).blocks;
}

std::string Print(const Schedule& schedule) {
  return absl::StrCat(schedule.blocks(), " blocks of ", schedule.threads(), " threads, ",
                      schedule.lanes, " lanes, ",
                      std::visit([](const auto& kind) { return kind.kName; }, schedule.kind),
                      "\n  along: ", Print(schedule.along), "  across: ", Print(schedule.across));
}

}  // namespace opkiln::cuda
