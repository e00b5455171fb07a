#ifndef OPKILN_COMPILER_INTERPRETER_FLOAT_LIMITS_H_
#define OPKILN_COMPILER_INTERPRETER_FLOAT_LIMITS_H_

#include <limits>

#include "abi/dtype.h"

namespace opkiln {

struct FloatLimits {
  double epsilon;  // At least one ULP, relative to the value.
  double tiniest;
  double largest;
};

template <typename T>
inline constexpr FloatLimits kLimitsOf = {std::numeric_limits<T>::epsilon(),
                                          std::numeric_limits<T>::denorm_min(),
                                          std::numeric_limits<T>::max()};

// Of the type in which arithmetic on `dtype` runs.
inline const FloatLimits& LimitsOf(DType dtype) {
  return dtype == DType::kF64 ? kLimitsOf<double> : kLimitsOf<float>;
}

}  // namespace opkiln

#endif  // OPKILN_COMPILER_INTERPRETER_FLOAT_LIMITS_H_
