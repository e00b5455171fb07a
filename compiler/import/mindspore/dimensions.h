// Works out which of a request's unknown extents are equal, since it need not say.

#ifndef OPKILN_COMPILER_IMPORT_MINDSPORE_DIMENSIONS_H_
#define OPKILN_COMPILER_IMPORT_MINDSPORE_DIMENSIONS_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/import/mindspore/request.h"
#include "compiler/ops/value.h"

namespace opkiln::graph_kernel {

// The dimensions of a kernel's inputs, and what one reading of its ops has shown of them. Once a
// reading has learned something, its graph is only a draft: the ops must be read again, after
// `Restart`.
class Dimensions {
 public:
  // Names each unknown extent d0, d1, ... in order, passing over names that are taken.
  explicit Dimensions(std::vector<TensorDesc> inputs);

  const std::vector<TensorDesc>& inputs() const { return inputs_; }
  bool has_learned() const { return has_learned_; }
  // Writes what was learned into the inputs, and numbers the remaining unknowns afresh.
  void Restart();

  // Notes that two extents are equal, if one is a dimension and the other is no product.
  void Meet(const Extent& a, const Extent& b);
  // Axis by axis, if the ranks are equal.
  void Meet(const Shape& a, const Shape& b);

  // What is known of a shape. A name that no input has gives kUnknownExtent.
  Shape Resolved(const Shape& shape);
  // `x`, or a stand-in for it if more is now known of its shape.
  ops::Value Current(ops::Value x);
  // Meets the two, and says whether they agree wherever `declared` is known.
  bool Agree(const Shape& declared, const Shape& actual);

 private:
  struct Dimension {
    Extent value;   // Its name, until it meets a number.
    size_t parent;  // An earlier dimension that it equals, or itself.
  };

  bool Declare(const std::string& name);
  Extent NextUnknown();
  size_t Root(const std::string& name);
  Extent Resolved(const Extent& extent);

  std::vector<TensorDesc> inputs_;
  std::vector<Dimension> dimensions_;  // The request's own names first, so that they survive.
  size_t symbols_ = 0;                 // How many those are.
  size_t next_number_ = 0;
  absl::flat_hash_map<std::string, size_t> positions_;
  bool has_learned_ = false;
};

}  // namespace opkiln::graph_kernel

#endif  // OPKILN_COMPILER_IMPORT_MINDSPORE_DIMENSIONS_H_
