#ifndef OPKILN_BASE_VERSION_H_
#define OPKILN_BASE_VERSION_H_

namespace opkiln {

// As `opkiln.__version__` in Python.
inline constexpr const char* kVersion = "0.2.0";

}  // namespace opkiln

#endif  // OPKILN_BASE_VERSION_H_
