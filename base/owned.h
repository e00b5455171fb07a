#ifndef OPKILN_BASE_OWNED_H_
#define OPKILN_BASE_OWNED_H_

#include <memory>

namespace opkiln {

template <auto Free>
struct FreeWith {
  void operator()(auto* object) const { Free(object); }
};

// An object of a C library, with the function that frees it.
template <typename T, auto Free>
using Owned = std::unique_ptr<T, FreeWith<Free>>;

}  // namespace opkiln

#endif  // OPKILN_BASE_OWNED_H_
