#include <string>

#include "base/status_macros.h"
#include "compiler/graph/number.h"
#include "compiler/graph/spelling.h"
#include "compiler/interpreter/cursor.h"
#include "compiler/interpreter/evaluator.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/interpreter/interval.h"
#include "compiler/passes/decompose.h"

namespace opkiln {
namespace {

using Checker = Evaluator<IntervalDomain>;

std::string DescribeResult(const Graph& graph, size_t position) {
  if (position < graph.outputs.size()) {
    return absl::StrCat("output ", Quoted(graph.outputs[position].name));
  }
  const NodeId input = graph.assignments[position - graph.outputs.size()].input;
  return absl::StrCat("assigned input ", Quoted(graph.nodes[input].name));
}

std::string FormatIndex(const Shape& shape, int64_t offset) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; offset /= shape[axis].value()) {
    index[axis] = offset % shape[axis].value();
  }
  return FormatShape(index);
}

std::string FormatElement(Element value, DType dtype) {
  return FormatScalar(IsFloat(dtype) ? ScalarOf(dtype, value.real()) : value.ToScalar(dtype),
                      dtype);
}

std::string FormatInterval(const Interval& interval, DType dtype) {
  const std::string low = FormatElement(interval.low, dtype);
  const std::string high = FormatElement(interval.high, dtype);
  return low == high ? low : absl::StrCat("from ", low, " to ", high);
}

absl::Status CheckTensor(const Tensor& result, const Checker::Reader& intervals) {
  const auto& [dtype, shape] = result.type;
  const int64_t count = ElementCount(shape).value();
  Cursor cursor(shape, result.strides.empty() ? RowMajor(shape) : Sizes(result.strides));
  int64_t wrong = 0;
  std::string first;
  Checker::ForEach(intervals, count, [&](int64_t i, const Interval& expected) {
    const Element value = LoadElement(dtype, result.bytes.data(), cursor.Next());
    if (Admits(expected, dtype, value) || wrong++ != 0) return;
    first = absl::StrCat(FormatIndex(shape, i), " is ", FormatElement(value, dtype),
                         ", but should be ", FormatInterval(expected, dtype));
  });
  if (wrong == 0) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrCat(first, " (", wrong, " of ", count, " elements are wrong)"));
}

}  // namespace

absl::Status CheckResults(const Graph& graph, std::span<const Tensor> inputs,
                          std::span<const Tensor> results) {
  OPKILN_RETURN_IF_ERROR(CheckTensors("input", graph, graph.inputs, inputs));
  OPKILN_RETURN_IF_ERROR(CheckTensors("result", graph, ResultsOf(graph), results));
  const Graph primitive = Decompose(graph);
  return Evaluator(primitive, inputs, IntervalDomain())
      .Run([&](size_t position, const Checker::Reader& intervals) {
        return Within(DescribeResult(graph, position), CheckTensor(results[position], intervals));
      });
}

}  // namespace opkiln
