#include "compiler/fusion/attention_kernels.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "compiler/fusion/footprint.h"

namespace opkiln {
namespace {

int64_t LoadsOf(const Kernel& kernel, BufferId buffer) {
  return std::ranges::count(kernel.loads, buffer, &Access::buffer);
}

bool StoresTo(const Kernel& kernel, BufferId buffer) {
  return std::ranges::any_of(kernel.stores,
                             [&](const Store& store) { return store.access.buffer == buffer; });
}

// Whether an access has the given strides along all axes that move.
bool HasStrides(const Kernel& kernel, const Access& access, const Shape& strides) {
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    if (kernel.extents[axis] != 1 && access.strides[axis] != strides[axis]) return false;
  }
  return !access.is_indirect && access.offset == 0;
}

// A contraction's matrices, M, N and K.
Shape FlatExtents(const Kernel& contraction) {
  const Shape& extents = contraction.extents;
  Shape flat = {ElementCount({extents.begin(), extents.end() - 3})};
  flat.insert(flat.end(), extents.end() - 3, extents.end());
  return flat;
}

DType AccumulatorOf(const Kernel& contraction) {
  return contraction.exprs[std::get<ContractionKernel>(contraction.kind).sum].dtype;
}

// Tries to form one attention kernel, around the kernel at a given position.
class AttentionMerger {
 public:
  AttentionMerger(Program& program, int softmax)
      : program_(program), kernels_(program.kernels), softmax_(softmax) {}

  void Run(std::span<const BufferId> all_scores) {
    const Kernel& softmax = kernels_[softmax_];
    const bool is_by_row =
        softmax.Is<MapKernel>() ||
        (softmax.Is<RowKernel>() && softmax.row() == AxisBit(softmax.rank() - 1));
    if (!is_by_row || softmax.split_axes() != 0 || softmax.scans() || WritesInPlace(softmax))
      return;
    for (const BufferId buffer : all_scores) {
      if (LoadsOf(softmax, buffer) > 0) TryScores(buffer);
    }
    if (scores_.empty()) return;
    for (int index = softmax_ + 1; index < std::ssize(kernels_); ++index) TryProduct(index);
    if (!products_.empty()) Merge();
  }

 private:
  bool WritesInPlace(const Kernel& kernel) const {
    return std::ranges::any_of(kernel.stores, [&](const Store& store) {
      return program_.buffers[store.access.buffer].overwrites_input;
    });
  }

  bool IsWhole(const Access& access) const {
    const Kernel& softmax = kernels_[softmax_];
    return HasStrides(softmax, access, DenseStrides(softmax.extents));
  }

  int64_t AllLoadsOf(BufferId buffer) const {
    int64_t count = 0;
    for (const Kernel& kernel : kernels_) count += LoadsOf(kernel, buffer);
    return count;
  }

  void TryScores(BufferId buffer) {
    const Kernel& softmax = kernels_[softmax_];
    const auto writer = std::ranges::find_if(
        kernels_, [&](const Kernel& kernel) { return StoresTo(kernel, buffer); });
    if (!writer->Is<ContractionKernel>() || writer->stores.size() != 1 ||
        !program_.buffers[buffer].is_scratch() || AllLoadsOf(buffer) != LoadsOf(softmax, buffer))
      return;
    const auto is_read_in_order = [&](const Access& load) {
      return load.buffer != buffer || IsWhole(load);
    };
    Shape extents = FlatExtents(*writer);
    extents.pop_back();
    if (extents.back() != softmax.extents.back() ||
        ElementCount(extents) != ElementCount(softmax.extents) ||
        !std::ranges::all_of(softmax.loads, is_read_in_order))
      return;
    if (scores_.empty()) {
      extents_ = extents;
      accumulator_ = AccumulatorOf(*writer);
    }
    if (extents == extents_ && AccumulatorOf(*writer) == accumulator_)
      scores_.insert(static_cast<int>(writer - kernels_.begin()));
  }

  void TryProduct(int index) {
    const Kernel& product = kernels_[index];
    if (!product.Is<ContractionKernel>() || AccumulatorOf(product) != accumulator_ ||
        WritesInPlace(product))
      return;
    const Access* const left = product.PlainLeftOperand();
    const auto is_left = [&](const Store& store) {
      return store.access.buffer == left->buffer && IsWhole(store.access);
    };
    if (left == nullptr || std::ranges::none_of(kernels_[softmax_].stores, is_left)) return;

    const Shape flat = FlatExtents(product);
    const Extent& keys = extents_[2];
    Shape batch(product.extents.begin(), product.extents.end() - 3);
    batch.push_back(extents_[1] * keys);
    const auto reads = [&](const Shape& matrices, const Extent& row_stride,
                           const Extent& depth_stride) {
      Shape strides = DenseStrides(batch);
      strides.back() = row_stride;
      strides.insert(strides.end(), {0, depth_stride});
      return matrices == extents_ && HasStrides(product, *left, strides);
    };
    if (reads({flat[0], flat[1], flat[3]}, keys, 1) || reads({flat[0], flat[3], flat[1]}, 1, keys))
      products_.insert(index);
  }

  // Whether a product over the keys reads, for each query, what the softmax stored for that query.
  bool ReadsOwnRow(const Kernel& product, const Access& load) const {
    const auto by_row = [](const Kernel& kernel, int inner_axes) {
      Shape strides = DenseStrides({kernel.extents.begin(), kernel.extents.end() - inner_axes});
      strides.resize(kernel.rank(), 0);
      return strides;
    };
    const Kernel& softmax = kernels_[softmax_];
    const auto is_written_by_row = [&](const Store& store) {
      return store.access.buffer == load.buffer &&
             HasStrides(softmax, store.access, by_row(softmax, 1));
    };
    return product.PlainLeftOperand()->strides.back() == 1 &&
           HasStrides(product, load, by_row(product, 2)) &&
           std::ranges::any_of(softmax.stores, is_written_by_row);
  }

  // Whether a part needs nothing of the parts before it but the values that are passed by blocks.
  bool IsIndependent(int index, const Footprint& earlier) const {
    Kernel rest = {.loads = kernels_[index].loads, .stores = kernels_[index].stores};
    if (products_.contains(index)) {
      const Kernel& product = kernels_[index];
      rest.loads.erase(rest.loads.begin() + (product.PlainLeftOperand() - product.loads.data()));
      std::erase_if(rest.loads, [&](const Access& load) { return ReadsOwnRow(product, load); });
    }
    if (index == softmax_) {
      for (const int part : scores_)
        std::erase_if(rest.loads,
                      [&](const Access& load) { return StoresTo(kernels_[part], load.buffer); });
    }
    return !earlier.Precedes(rest);
  }

  // The kernels that lie among the parts go before the whole, or else after it.
  void Merge() {
    const int first = *scores_.begin();
    const int last = *products_.rbegin();
    Footprint parts(program_);
    Footprint followers(program_);
    std::vector<int> before;
    std::vector<int> after;
    for (int index = first; index <= last; ++index) {
      const Kernel& kernel = kernels_[index];
      if (index == softmax_ || scores_.contains(index) || products_.contains(index)) {
        if (followers.Precedes(kernel) || !IsIndependent(index, parts)) return;
        parts.Add(kernel);
      } else if (parts.Precedes(kernel) || followers.Precedes(kernel)) {
        followers.Add(kernel);
        after.push_back(index);
      } else {
        before.push_back(index);
      }
    }
    MarkLocalBuffers();
    std::vector<Kernel> span;
    span.reserve(before.size() + 1 + after.size());
    for (const int index : before) span.push_back(std::move(kernels_[index]));
    span.push_back(TakeParts());
    for (const int index : after) span.push_back(std::move(kernels_[index]));
    kernels_.insert(kernels_.erase(kernels_.begin() + first, kernels_.begin() + last + 1),
                    std::make_move_iterator(span.begin()), std::make_move_iterator(span.end()));
  }

  void MarkLocalBuffers() {
    for (const int index : scores_)
      program_.buffers[kernels_[index].stores.front().access.buffer].is_local = true;
    for (const int index : products_) {
      const BufferId id = kernels_[index].PlainLeftOperand()->buffer;
      const auto reads = [&](int product) { return LoadsOf(kernels_[product], id) > 0; };
      if (program_.buffers[id].is_scratch() &&
          std::ranges::count_if(products_, reads) == AllLoadsOf(id))
        program_.buffers[id].is_local = true;
    }
  }

  Kernel TakeParts() {
    Kernel whole = {.extents = extents_, .reason = "attention, by blocks of queries"};
    const auto take = [&](const std::set<int>& indices) {
      std::vector<Kernel> parts;
      for (const int index : indices) {
        const Kernel& part = parts.emplace_back(std::move(kernels_[index]));
        for (const Access& load : part.loads) whole.loads.push_back({load.buffer});
        for (const Store& store : part.stores) whole.stores.push_back({{store.access.buffer}});
      }
      return parts;
    };
    whole.kind = AttentionKernel{take(scores_), take({softmax_}), take(products_)};
    return whole;
  }

  Program& program_;
  std::vector<Kernel>& kernels_;
  // Positions in `kernels_`.
  const int softmax_;
  std::set<int> scores_;
  std::set<int> products_;
  Shape extents_;
  DType accumulator_ = DType::kF32;
};

}  // namespace

void FormAttentionKernels(Program& program, std::span<const BufferId> scores) {
  for (const BufferId buffer : scores) {
    const auto reader = std::ranges::find_if(
        program.kernels, [&](const Kernel& kernel) { return LoadsOf(kernel, buffer) > 0; });
    if (reader != program.kernels.end())
      AttentionMerger(program, static_cast<int>(reader - program.kernels.begin())).Run(scores);
  }
}

}  // namespace opkiln
