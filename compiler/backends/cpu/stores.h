#ifndef OPKILN_COMPILER_BACKENDS_CPU_STORES_H_
#define OPKILN_COMPILER_BACKENDS_CPU_STORES_H_

#include <span>

#include "compiler/backends/cpu/point.h"

namespace opkiln::cpu {

// Whether a store's vectors fill cache lines one after another, and are aligned if its buffer and
// its rows start on lines.
bool CanStream(const Program& program, const Kernel& kernel, const Schedule& schedule,
               const Store& store);

// Writes a kernel's results, past the caches where that pays.
class StoreEmitter {
 public:
  StoreEmitter(StepBuilder& builder, Program& program, const Kernel& kernel,
               const Schedule& schedule)
      : builder_(builder), program_(program), kernel_(kernel), schedule_(schedule) {}

  // None of `stores` has a combiner.
  void Emit(const Point& point, loop::Evaluator& evaluator, std::span<const Store* const> stores);
  // Call it at the end of the function.
  void Finish();

 private:
  loop::Value ShouldStream(std::span<const Store* const> stores);

  StepBuilder& builder_;
  Program& program_;
  const Kernel& kernel_;
  const Schedule& schedule_;
  bool has_streamed_ = false;
};

}  // namespace opkiln::cpu

#endif  // OPKILN_COMPILER_BACKENDS_CPU_STORES_H_
