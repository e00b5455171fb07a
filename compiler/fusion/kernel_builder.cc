#include "compiler/fusion/kernel_builder.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "compiler/fusion/contraction.h"
#include "compiler/graph/infer.h"
#include "compiler/graph/op_table.h"
#include "compiler/scalar/lower_op.h"

namespace opkiln {
namespace {

class KernelBuilder {
 public:
  KernelBuilder(const Inlining& inlining, const Group& group,
                std::span<const NodeBuffers> node_buffers, const FusionPolicy& policy)
      : inlining_(inlining),
        graph_(inlining.graph()),
        group_(group),
        node_buffers_(node_buffers),
        policy_(policy),
        whole_(IndexMap::Identity(group.elements)) {}

  Kernel Build() && {
    kernel_.exprs = ExprPool(policy_.math);
    for (const Member& member : group_.members) Add(member);

    AxisBoundaries boundaries = row_map_ ? row_map_->boundaries() : AxisBoundaries{};
    for (const auto* maps : {&load_maps_, &iota_maps_, &store_maps_}) {
      for (const IndexMap& map : *maps)
        boundaries = MergeBoundaries(boundaries, map.boundaries()).value();
    }
    const Shape& extents = kernel_.extents = Extents(std::move(boundaries));

    for (size_t i = 0; i < load_maps_.size(); ++i)
      kernel_.loads[i].strides = load_maps_[i].StridesAlong(extents);
    for (size_t i = 0; i < iota_maps_.size(); ++i)
      kernel_.iotas[i].strides = iota_maps_[i].StridesAlong(extents);
    for (size_t i = 0; i < store_maps_.size(); ++i)
      kernel_.stores[i].access.strides = store_maps_[i].StridesAlong(extents);
    kernel_.kind = Kind();
    kernel_.reason = group_.reason;
    return std::move(kernel_);
  }

 private:
  Shape Extents(AxisBoundaries boundaries) {
    const NodeId first = group_.members.front().node;
    if (contraction_)
      return ContractionDomain(graph_, graph_.nodes[first]).KernelExtents(std::move(boundaries));
    const Shape shape = DomainOf(graph_, first);
    if (shape.size() == policy_.tiled_rank) KeepAxesApart(shape, boundaries);
    return ExtentsOf(boundaries, group_.elements);
  }

  // Requires the stores' strides.
  KernelKind Kind() const {
    if (contraction_) return ContractionKernel{*contraction_, kernel_.rank() - 3};
    const auto axes_without = [&](const Shape& strides) {
      return kernel_.all_axes() & ~VaryingAxes(strides);
    };
    if (scatter_) {
      ScatterKernel scatter = *scatter_;
      for (const Store& store : kernel_.stores)
        scatter.update_axes = axes_without(store.access.strides);
      return scatter;
    }
    const AxisSet row = row_map_ ? axes_without(row_map_->StridesAlong(kernel_.extents)) : 0;
    AxisSet split = 0;
    for (const Store& store : kernel_.stores) {
      if (store.combiner) split = axes_without(store.access.strides);
    }
    if (row != 0) return RowKernel{row, split};
    if (split != 0) return ReductionKernel{split};
    return MapKernel{};
  }

  void KeepAxesApart(const Shape& shape, AxisBoundaries& boundaries) {
    // Axes of one element leave no boundary, and with these strides no others merge.
    const std::optional<AxisBoundaries> merged =
        MergeBoundaries(boundaries, IndexMap::Strided(shape, Shape(shape.size(), 1)).boundaries());
    if (!merged) return;
    boundaries = *merged;
    kernel_.shape = shape;
  }

  void Add(const Member& member) {
    const Node& node = graph_.nodes[member.node];
    const NodeUse use = {member.node, member.map};
    if (member.role == Member::Role::kValue) {
      const Term value = IsGiven(node.op) ? Read(use) : Compute(use);
      if (inlining_.IsStoredForLater(member.node)) values_.emplace(use, value);
      AddStores(use, value);
      return;
    }
    if (member.role == Member::Role::kContraction) {
      AddContraction(use);
      return;
    }
    const Term operand = Read({node.operands.back(), whole_});
    const std::optional<Combiner> combiner = CombinerIn(node.op);
    if (node.op == Op::kPlace) {
      AddPlace(use, operand);
    } else if (member.role == Member::Role::kScatter) {
      AddScatter(use, operand, combiner);
    } else if (member.role == Member::Role::kSplitReduction) {
      AddStores(use, operand, combiner);
    } else {
      AddAlongRow(member, operand, combiner.value());
    }
  }

  void AddAlongRow(const Member& member, Term operand, Combiner combiner) {
    const bool scans = member.role == Member::Role::kScan;
    const DType dtype = operand.dtype();
    // No blocking can help a scan, whose every partial result is wanted. A back end without f64
    // must find the precision itself.
    if (scans && IsFloat(dtype) && kernel_.exprs.features().has_f64)
      operand = Convert(operand, DType::kF64);
    const Term result = Convert(Make({.kind = scans ? Expr::Kind::kScan : Expr::Kind::kReduce,
                                      .dtype = operand.dtype(),
                                      .operands = {operand.id()},
                                      .combiner = combiner}),
                                dtype);
    row_map_ = member.map;
    const NodeUse use = {member.node, scans ? whole_ : member.map};
    values_.emplace(use, result);
    AddStores(use, result);
  }

  void AddContraction(const NodeUse& use) {
    const Term left = Read(inlining_.OperandOf({use.first, whole_}, 0));
    const Term right = Read(inlining_.OperandOf({use.first, whole_}, 1));
    const Term sum = Make({.kind = Expr::Kind::kContract,
                           .dtype = graph_.nodes[use.first].type.dtype,
                           .operands = {left.id(), right.id()}});
    contraction_ = sum.id();
    values_.emplace(use, sum);
    AddStores(use, sum);
  }

  void AddPlace(const NodeUse& use, Term part) {
    const Term offset = Read(inlining_.OperandOf(use, 1));
    AddStores({use.first, inlining_.OperandOf(use, 0).second}, part);
    scatter_ = {
        .offset = offset.id(),
        .is_valid = Make({.kind = Expr::Kind::kConstant, .dtype = DType::kBool, .bits = 1}).id(),
        .indices = ScatterKernel::Indices::kNone,
        .is_independent = inlining_.IsPartOfConcat(use.first)};
  }

  void AddScatter(const NodeUse& use, Term update, std::optional<Combiner> combiner) {
    const Node& node = graph_.nodes[use.first];
    const int axis = node.attributes.axes[0];
    const Term index = Convert(Read(inlining_.OperandOf(use, 1)), DType::kI64);
    const Term is_valid =
        Less(Bitcast(index, DType::kU64), Bitcast(Size(node.type.shape[axis]), DType::kU64));
    const Term offset = index * Size(DenseStrides(node.type.shape)[axis]);
    AddStores({use.first, inlining_.OperandOf(use, 0).second}, CheckIndex(update, Not(is_valid)));
    scatter_ = {combiner, offset.id(), is_valid.id()};
    if (HasIndexPerUpdate(node, graph_.nodes))
      scatter_->indices = ScatterKernel::Indices::kPerUpdate;
  }

  void AddStores(const NodeUse& use, Term value, std::optional<Combiner> combiner = std::nullopt) {
    const Term stored = Convert(value, MemoryDType(value.dtype()));
    for (const BufferId buffer : node_buffers_[use.first].destinations) {
      kernel_.stores.push_back({{.buffer = buffer}, stored.id(), combiner});
      store_maps_.push_back(use.second);
    }
  }

  Term Make(const Expr& expr) { return {kernel_.exprs, kernel_.exprs.Add(expr)}; }

  Term CheckIndex(Term value, Term fails) {
    return Make({.kind = Expr::Kind::kCheckIndex,
                 .dtype = value.dtype(),
                 .operands = {value.id(), fails.id()}});
  }

  Term MakeIota(DType dtype, const IndexMap& map, const Extent& base = 0) {
    // Equal conditions on positions must be one expression, for a schedule to rely on them.
    const auto [entry, is_new] =
        iota_positions_.try_emplace({map, base}, static_cast<int>(iota_maps_.size()));
    if (is_new) {
      kernel_.iotas.push_back({.base = base});
      iota_maps_.push_back(map);
    }
    return Make({.kind = Expr::Kind::kIota, .dtype = dtype, .position = entry->second});
  }

  Term Size(const Extent& size) {
    return MakeIota(DType::kI64, IndexMap::Strided({group_.elements}, {0}), size);
  }

  // The value as its users see it.
  Term Read(const NodeUse& use) {
    if (const auto known = values_.find(use); known != values_.end()) return known->second;
    const Term value = inlining_.IsLeaf(use.first) ? Load(use) : Compute(use);
    values_.emplace(use, value);
    return value;
  }

  Term Load(const NodeUse& use, const Extent& offset = 0,
            std::initializer_list<ExprId> operands = {}) {
    const DType dtype = graph_.nodes[use.first].type.dtype;
    const int position = static_cast<int>(kernel_.loads.size());
    kernel_.loads.push_back({.buffer = node_buffers_[use.first].source,
                             .offset = offset,
                             .is_indirect = operands.size() > 0});
    load_maps_.push_back(use.second);
    return Cast(Make({.kind = Expr::Kind::kLoad,
                      .dtype = MemoryDType(dtype),
                      .operands = operands,
                      .position = position}),
                dtype);
  }

  // A reduction or a scan runs even if a launch makes its axis empty, and a load that does not move
  // along that axis is hoisted out of its loop. So the load needs a condition if the axis may be
  // one of the source's own, which only a stride of 0 allows.
  bool MayReadEmptySource(const NodeUse& source) const {
    const auto is_plain = [](const Member& member) { return member.role == Member::Role::kValue; };
    const Node& node = graph_.nodes[source.first];
    const bool skips_empty =
        policy_.skips_empty_maps && std::ranges::all_of(group_.members, is_plain);
    if (node.attributes.strides.empty() || skips_empty) return false;
    Extent visited = 1;
    for (const auto& [extent, stride] : source.second.digits()) {
      if (stride != 0) visited *= extent;
    }
    const auto is_visited = [&](const Symbol& dimension) {
      return Extent(dimension).Divides(visited);
    };
    const Extent count = ElementCount(node.type.shape);
    return !std::ranges::all_of(count.dimensions(), is_visited);
  }

  Term Fetch(const NodeUse& use) {
    const Node& node = graph_.nodes[use.first];
    const NodeUse source = inlining_.OperandOf(use, 0);
    const auto is_constant = [&](size_t position, int64_t value) {
      const Node& operand = graph_.nodes[node.operands[position]];
      return operand.op == Op::kConstant && operand.attributes.value == Scalar(value);
    };
    const bool may_be_empty = MayReadEmptySource(source);
    if (is_constant(1, 1) && is_constant(2, 0) && !may_be_empty)
      return Load(source, node.attributes.start);
    Term is_valid = Read(inlining_.OperandOf(use, 1));
    if (may_be_empty) {
      const Term count = Size(ElementCount(graph_.nodes[source.first].type.shape));
      is_valid = is_valid & Less(count.Bits(0), count);
    }
    const Term value = Load(source, node.attributes.start,
                            {is_valid.id(), Read(inlining_.OperandOf(use, 2)).id()});
    kernel_.loads.back().is_shifted = !is_constant(2, 0);
    return value;
  }

  Term Compute(const NodeUse& use) {
    const Node& node = graph_.nodes[use.first];
    if (InfoOf(node.op).kind == OpKind::kView || node.op == Op::kBarrier)
      return Read(inlining_.OperandOf(use, 0));
    if (node.op == Op::kFetch) return Fetch(use);
    if (node.op == Op::kIota) return MakeIota(node.type.dtype, use.second);
    if (node.op == Op::kSize) return Size(node.attributes.length);

    std::vector<Term> operands;
    for (size_t position = 0; position < node.operands.size(); ++position) {
      operands.push_back(Read(inlining_.OperandOf(use, position)));
    }
    if (node.op == Op::kCheckIndex) return CheckIndex(operands[0], operands[1]);
    return LowerElementwise(kernel_.exprs, node, operands);
  }

  const Inlining& inlining_;
  const Graph& graph_;
  const Group& group_;
  std::span<const NodeBuffers> node_buffers_;
  const FusionPolicy& policy_;
  const IndexMap whole_;

  Kernel kernel_;
  absl::flat_hash_map<NodeUse, Term> values_;
  absl::flat_hash_map<std::pair<IndexMap, Extent>, int> iota_positions_;
  // Maps become strides at the end, once all the domain's boundaries are known.
  std::vector<IndexMap> load_maps_;
  std::vector<IndexMap> iota_maps_;
  std::vector<IndexMap> store_maps_;
  std::optional<IndexMap> row_map_;
  std::optional<ScatterKernel> scatter_;
  std::optional<ExprId> contraction_;
};

}  // namespace

Kernel BuildKernel(const Inlining& inlining, const Group& group,
                   std::span<const NodeBuffers> node_buffers, const FusionPolicy& policy) {
  return KernelBuilder(inlining, group, node_buffers, policy).Build();
}

}  // namespace opkiln
