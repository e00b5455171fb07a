#include "compiler/kernel/formulas.h"

#include "absl/strings/str_cat.h"

namespace opkiln {
namespace {

constexpr int64_t kUsualDimension = 512;

}  // namespace

Formulas::Formulas(const Graph& graph) {
  // Extents first: a caller may give any stride for an axis of one element.
  for (const Op op : {Op::kExtent, Op::kStride}) {
    for (int64_t slot = 0; slot < std::ssize(graph.inputs); ++slot) {
      const Node& input = graph.nodes[graph.inputs[slot]];
      const Shape& extents = op == Op::kExtent ? input.type.shape : input.attributes.strides;
      for (int64_t axis = 0; axis < std::ssize(extents); ++axis) {
        const std::string* name = extents[axis].AsDimension();
        if (name != nullptr && !dimensions_.contains(*name))
          dimensions_[*name] = Intern({op, slot, axis});
      }
    }
  }
}

abi::Size Formulas::Intern(const abi::Formula& formula) {
  const auto [entry, is_new] = interned_.try_emplace(formula, ~std::ssize(list_));
  if (is_new) {
    const auto [op, a, b] = formula;
    list_.push_back(formula);
    if (op == Op::kExtent || op == Op::kStride) {
      estimates_.push_back(kUsualDimension);
    } else if (op == Op::kThreads) {
      estimates_.push_back(1);
    } else {
      estimates_.push_back(
          abi::Compute(op, abi::ValueOf(a, estimates_), abi::ValueOf(b, estimates_)));
    }
  }
  return entry->second;
}

abi::Size Formulas::EncodeDimension(const Symbol& dimension) {
  const Derivation* const derivation = dimension.derivation();
  if (derivation == nullptr || dimensions_.contains(dimension.name()))
    return dimensions_.at(dimension.name());
  const std::vector<Extent>& operands = derivation->operands;
  Extent value;
  if (derivation->kind == Derivation::Kind::kSum) {
    Extent subtracted;
    for (const Extent& term : operands) {
      if (term.factor() > 0) value = Add(value, term);
      if (term.factor() < 0) subtracted = Add(subtracted, term * -1);
    }
    if (subtracted != 0) value = Subtract(value, subtracted);
  } else {
    value = Apply(derivation->kind == Derivation::Kind::kMin ? Op::kMin : Op::kDivideDown,
                  operands[0], operands[1]);
  }
  const abi::Size formula = Encode(value);
  estimates_[~formula] = kUsualDimension;
  return dimensions_[dimension.name()] = formula;
}

abi::Size Formulas::Encode(const Extent& extent) {
  abi::Size product = 1;
  const auto multiply = [&](abi::Size by) {
    product = product == 1 ? by : Intern({Op::kMultiply, product, by});
  };
  for (const Symbol& symbol : extent.dimensions()) multiply(EncodeDimension(symbol));
  if (extent.factor() != 1) multiply(extent.factor());
  return product;
}

Extent Formulas::Apply(Op op, const Extent& a, const Extent& b) {
  if (a.is_static() && b.is_static()) return abi::Compute(op, a.value(), b.value());
  const abi::Size left = Encode(a);
  return Named(Intern({op, left, Encode(b)}));
}

Extent Formulas::Named(abi::Size formula) {
  const std::string name = absl::StrCat("#", ~formula);
  dimensions_[name] = formula;
  return Extent::Dimension(name);
}

Extent Formulas::Add(const Extent& a, const Extent& b) {
  if (a == 0 || b == 0) return a == 0 ? b : a;
  return Apply(Op::kAdd, a, b);
}

Extent Formulas::FloorDiv(const Extent& a, const Extent& b) {
  return b.is_static() && b.Divides(a) ? a / b : Apply(Op::kDivideDown, a, b);
}

Extent Formulas::CeilDiv(const Extent& a, const Extent& b) {
  return b.is_static() && b.Divides(a) ? a / b : Apply(Op::kDivideUp, a, b);
}

int64_t Formulas::Estimate(const Extent& extent) const {
  int64_t product = extent.factor();
  for (const Symbol& symbol : extent.dimensions()) {
    // The difference of two usual sizes is no likelier to be 0 than either of them.
    const int64_t estimate = symbol.derivation() != nullptr
                                 ? kUsualDimension
                                 : abi::ValueOf(dimensions_.at(symbol.name()), estimates_);
    product = abi::Compute(Op::kMultiply, product, estimate);
  }
  return product;
}

}  // namespace opkiln
