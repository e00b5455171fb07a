// The memory that all cores share, as one step sees it.

#ifndef OPKILN_CLIENT_RUNTIME_ASCEND_GLOBAL_MEMORY_H_
#define OPKILN_CLIENT_RUNTIME_ASCEND_GLOBAL_MEMORY_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "client/runtime/ascend/fault.h"
#include "client/runtime/ascend/pipes.h"

namespace opkiln::runtime::ascend {

// A tensor, a table or the workspace. On the chip it starts on a block.
struct Allocation {
  std::span<std::byte> bytes;
  bool is_writable = false;
  std::vector<bool> is_written;  // By byte. Empty if all are from the start.
};

// Rows of bytes, the first at `start`.
struct Region {
  int64_t start = 0;
  int64_t rows = 1;
  int64_t row_bytes = 0;
  int64_t pitch = 0;
};

// Checks the accesses of one step to one allocation. Cores come one after another.
class Accesses {
 public:
  // Unless the step `may_write` the allocation, there is little to check.
  Accesses(Allocation& allocation, bool may_write);

  std::byte* data() const { return allocation_.bytes.data(); }
  void StartCore(int core);
  // These record an access, and move no data.
  Fault Read(const Region& region, const Event& event) { return Touch(region, event, false); }
  Fault Write(const Region& region, const Event& event) { return Touch(region, event, true); }

 private:
  struct Use {
    static constexpr uint16_t kNobody = 0;
    static constexpr uint16_t kSeveral = 0x7fff;

    uint16_t core : 15 = kNobody;
    bool is_written : 1 = false;
  };

  struct Transfer {
    Region region;
    uint32_t time;
  };

  Fault Touch(const Region& region, const Event& event, bool writes);
  Fault CheckWritten(int64_t start, int64_t bytes, bool writes);
  Fault CheckOtherCores(int64_t start, int64_t bytes, bool writes);
  Fault CheckOtherPipes(const Region& region, const Event& event, bool writes);

  Allocation& allocation_;
  const bool may_write_;
  uint16_t core_ = 0;      // From 1.
  std::vector<Use> uses_;  // By block.
  // This core's transfers, by pipe, in order.
  std::array<std::vector<Transfer>, std::tuple_size_v<Clock>> transfers_;
};

}  // namespace opkiln::runtime::ascend

#endif  // OPKILN_CLIENT_RUNTIME_ASCEND_GLOBAL_MEMORY_H_
