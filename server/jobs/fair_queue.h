#ifndef OPKILN_SERVER_JOBS_FAIR_QUEUE_H_
#define OPKILN_SERVER_JOBS_FAIR_QUEUE_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <deque>
#include <iterator>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "server/jobs/origin.h"

namespace opkiln {

// Gives out urgent items before all others. Within a priority, clients take turns, and each one's
// items keep their order. Not thread-safe.
template <typename Item>
class FairQueue {
 public:
  size_t size() const { return levels_[0].size + levels_[1].size; }
  size_t SizeAt(Priority priority) const { return levels_[static_cast<size_t>(priority)].size; }

  void Push(const Origin& origin, Item item) {
    Level& level = LevelOf(origin.priority);
    const auto [entry, is_new] = level.by_client.try_emplace(origin.client);
    if (is_new) entry->second = level.lanes.insert(level.lanes.end(), Lane{origin.client});
    entry->second->items.push_back(std::move(item));
    ++level.size;
  }

  std::optional<Item> Pop() {
    for (Level& level : levels_) {
      if (level.size == 0) continue;
      const auto lane = level.lanes.begin();
      level.lanes.splice(level.lanes.end(), level.lanes, lane);
      return level.Take(lane, lane->items.begin());
    }
    return std::nullopt;
  }

  // Makes room by removing the newest item of the client that holds the most, at the lowest
  // priority in use. At the newcomer's own priority, that client must keep at least as many as the
  // newcomer.
  std::optional<Item> DisplaceFor(const Origin& newcomer) {
    Level& own = LevelOf(newcomer.priority);
    Level& level = LevelOf(Priority::kWarmUp).size > 0 ? LevelOf(Priority::kWarmUp) : own;
    if (level.size == 0) return std::nullopt;
    const auto longest = std::ranges::max_element(
        level.lanes, {}, [](const Lane& lane) { return lane.items.size(); });
    const auto held = own.by_client.find(newcomer.client);
    const size_t share = held == own.by_client.end() ? 0 : held->second->items.size();
    if (&level == &own && longest->items.size() < share + 2) return std::nullopt;
    return level.Take(longest, std::prev(longest->items.end()));
  }

  std::vector<Item> ExtractIf(absl::FunctionRef<bool(const Item&)> matches) {
    std::vector<Item> extracted;
    for (Level& level : levels_) {
      for (auto lane = level.lanes.begin(); lane != level.lanes.end();) {
        const auto current = lane++;
        for (size_t i = current->items.size(); i-- > 0;) {
          if (matches(current->items[i]))
            extracted.push_back(level.Take(current, current->items.begin() + i));
        }
      }
    }
    return extracted;
  }

 private:
  struct Lane {
    std::string client;
    std::deque<Item> items;  // Never empty.
  };

  struct Level {
    Item Take(std::list<Lane>::iterator lane, const std::deque<Item>::iterator& place) {
      Item item = std::move(*place);
      lane->items.erase(place);
      --size;
      if (lane->items.empty()) {
        by_client.erase(lane->client);
        lanes.erase(lane);
      }
      return item;
    }

    std::list<Lane> lanes;  // In the order of their turns.
    absl::flat_hash_map<std::string, typename std::list<Lane>::iterator> by_client;
    size_t size = 0;
  };

  Level& LevelOf(Priority priority) { return levels_[static_cast<size_t>(priority)]; }

  std::array<Level, 2> levels_;
};

}  // namespace opkiln

#endif  // OPKILN_SERVER_JOBS_FAIR_QUEUE_H_
