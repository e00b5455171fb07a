// Graphs and tensors for the tests of the compiler's front end.

#ifndef OPKILN_TESTS_COMPILER_GRAPH_SAMPLES_H_
#define OPKILN_TESTS_COMPILER_GRAPH_SAMPLES_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "compiler/graph/graph.h"
#include "compiler/interpreter/interpreter.h"
#include "gtest/gtest.h"

namespace opkiln::testing {

// Aborts if the text is not a graph.
Graph Parsed(std::string_view text);

// Equal for graphs that differ only in names and order. Fails the test if the graph does not
// verify.
std::string Canonical(const Graph& graph);
std::string Canonical(std::string_view text);

// A graph of a few tiny tensors, many of one type, drawn from the whole operator table.
Graph TinyGraph(uint64_t seed);

// Inputs in which about every third element is a zero, an infinity, NaN or another extreme.
std::vector<Tensor> EdgeInputs(const Graph& graph, uint64_t seed);

Tensor TensorOf(const TensorType& type, const std::vector<double>& values);
std::vector<double> ValuesOf(const Tensor& tensor);

// Interprets a graph with one list of values per input. Each result is spelt as in the text form,
// "1 -0 nan", with " | " between results.
std::string Evaluated(const Graph& graph, const std::vector<std::vector<double>>& inputs = {},
                      Precision precision = Precision::kRoundEachOp);
std::string Spelt(const std::vector<Tensor>& tensors);

// Succeeds for INVALID_ARGUMENT with `part` in its message.
::testing::AssertionResult Refused(const absl::Status& status, std::string_view part);

}  // namespace opkiln::testing

#endif  // OPKILN_TESTS_COMPILER_GRAPH_SAMPLES_H_
