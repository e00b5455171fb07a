#ifndef OPKILN_CLIENT_RUNTIME_FLOAT_MODE_H_
#define OPKILN_CLIENT_RUNTIME_FLOAT_MODE_H_

#include <cstdint>

namespace opkiln::runtime {

// While it lives, this thread rounds to nearest, with denormals and without traps. A host may have
// set another mode on some of its threads, and results must not depend on which thread ran a task.
class DefaultFloatMode {
 public:
  DefaultFloatMode();
  ~DefaultFloatMode();

  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  uint64_t saved_;
};

}  // namespace opkiln::runtime

#endif  // OPKILN_CLIENT_RUNTIME_FLOAT_MODE_H_
