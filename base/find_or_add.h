#ifndef OPKILN_BASE_FIND_OR_ADD_H_
#define OPKILN_BASE_FIND_OR_ADD_H_

#include <algorithm>
#include <cstdint>
#include <vector>

namespace opkiln {

// Numbers the items of a short list by first use.
template <typename T>
int64_t FindOrAdd(std::vector<T>& list, const T& item) {
  const int64_t position = std::ranges::find(list, item) - list.begin();
  if (position == std::ssize(list)) list.push_back(item);
  return position;
}

}  // namespace opkiln

#endif  // OPKILN_BASE_FIND_OR_ADD_H_
