#include "client/runtime/ascend/pipes.h"

#include <algorithm>
#include <format>

namespace opkiln::runtime::ascend {
namespace {

using abi::tile::kEventIds;
using abi::tile::kPipeNames;

size_t IndexOf(Pipe pipe) { return static_cast<size_t>(pipe); }

std::string Unpaired(size_t from, size_t to, int64_t id, std::string_view how) {
  return std::format("unpaired flag: {} to {}, event {}, {}", kPipeNames[from], kPipeNames[to], id,
                     how);
}

Fault CheckFlag(Pipe from, Pipe to, int64_t id) {
  if (from != to && id >= 0 && id < kEventIds) return std::nullopt;
  return Unpaired(IndexOf(from), IndexOf(to), id, "does not exist");
}

}  // namespace

Fault Event::RequireAfter(size_t other_pipe, uint32_t other_time, std::string_view what,
                          std::string_view other_verb) const {
  if (other_time <= ended[other_pipe]) return std::nullopt;
  return std::format("hazard: {} {} {} may still be {}", kPipeNames[IndexOf(pipe)], what,
                     kPipeNames[other_pipe], other_verb);
}

Event Pipes::Issue(Pipe pipe) {
  if (pipe == Pipe::kScalar) Barrier(pipe);
  return {pipe, ++issued_[IndexOf(pipe)], ended_[IndexOf(pipe)]};
}

void Pipes::Barrier(Pipe pipe) { ended_[IndexOf(pipe)][IndexOf(pipe)] = issued_[IndexOf(pipe)]; }

Fault Pipes::Set(Pipe from, Pipe to, int64_t id) {
  if (Fault fault = CheckFlag(from, to, id)) return fault;
  const size_t source = IndexOf(from);
  Flag& flag = flags_[source][IndexOf(to)][id];
  // A flag is one bit, so the second of two sets would be lost.
  if (flag.is_set || flag.cleared_at > ended_[source][IndexOf(to)])
    return Unpaired(source, IndexOf(to), id, "may be set again before it is awaited");
  flag.is_set = true;
  flag.carried = ended_[source];
  flag.carried[source] = issued_[source];
  return std::nullopt;
}

Fault Pipes::Wait(Pipe from, Pipe to, int64_t id) {
  if (Fault fault = CheckFlag(from, to, id)) return fault;
  Flag& flag = flags_[IndexOf(from)][IndexOf(to)][id];
  if (!flag.is_set) return Unpaired(IndexOf(from), IndexOf(to), id, "is awaited but not set");
  flag.is_set = false;
  flag.cleared_at = ++issued_[IndexOf(to)];
  Clock& ended = ended_[IndexOf(to)];
  for (size_t pipe = 0; pipe < kPipes; ++pipe)
    ended[pipe] = std::max(ended[pipe], flag.carried[pipe]);
  return std::nullopt;
}

Fault Pipes::Finish() const {
  for (size_t from = 0; from < kPipes; ++from) {
    for (size_t to = 0; to < kPipes; ++to) {
      for (int id = 0; id < kEventIds; ++id) {
        if (flags_[from][to][id].is_set) return Unpaired(from, to, id, "is set but never awaited");
      }
    }
  }
  return std::nullopt;
}

}  // namespace opkiln::runtime::ascend
