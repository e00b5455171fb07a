// Dynamic axes that are sliced, padded, joined and unfolded.

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

std::vector<std::pair<int64_t, int64_t>> FromFour() {
  return {{0, 4}, {1, 4}, {3, 5}, {2, 18}, {17, 67}, {5, 300}};
}

TEST_P(MachineTest, ADynamicAxisIsSlicedPaddedAndFlipped) {
  for (const char* result : {
           "slice(x, 0, -1, axes=1) - slice(x, 1, 9999999999999, axes=1)",
           "slice(x, -3, -1, axes=1)",
           "slice(x, 1, -1, axes=1, steps=3)",
           "slice(x, -2, -9999999999999, axes=1, steps=-2)",
           "softmax(narrow(x, 1, n // 2, n - n // 2))",
           "narrow(x, 1, n - 1, 1) * x",
           "narrow(transpose(x), 0, 2, min(n - 2, 7))",
           "window(x, 1, b - n, max(b, n))",
           "window(window(x, 0, 1 - b, b + 2), 1, n - 3, 5)",
           "flip(exp(x))",
           "pad(x, [1, 2], [0, -1], value=7)",
           "pad(x, 3, 2, axes=1, mode=reflect)",
           "pad(x, 3, 2, axes=1, mode=edge)",
           "reduce_max(unfold(x, 1, 3, 2), 2)",
           "reshape(narrow(x, 1, 0, n // 2 * 2), [b, n // 2, 2])",
           "x * f32(b - n)",
       }) {
    CheckAt(absl::StrCat("input x: f32[b, n]; output y = ", result), FromFour());
  }
  CheckAt("input x: f32[b, n]; p, q = split(x, 2, axis=1); output y = p * tanh(q)",
          {{1, 0}, {3, 2}, {5, 70}});
  CheckAt("input x: f32[b, n]; input w: f32[3, 20]; output y = matmul(unfold(x, 1, 3, 1), w)",
          FromFour());
  CheckAt(
      "input x: f32[b, n, 8]; input w: f32[8, 20]; output y = matmul(narrow(x, 1, n - 2, 2), w)",
      FromFour());
}

TEST_P(MachineTest, DynamicAxesAreJoined) {
  const std::vector<std::pair<int64_t, int64_t>> sizes = {{0, 0}, {0, 3},  {1, 0},
                                                          {1, 1}, {5, 37}, {130, 64}};
  for (const char* dtype : {"f32", "f16", "bool"}) {
    for (const char* types : {"[2, b, 20]; input q: $[2, n, 20]", "[3, b]; input q: $[3, n]"}) {
      std::string inputs = absl::StrCat("input p: ", dtype, types);
      inputs.replace(inputs.find('$'), 1, dtype);
      for (const char* result : {"concat(p, q, axis=1)", "reduce_max(concat(p, q, p, axis=1), 1)",
                                 "concat(q, p, q, q, p, p, q, axis=1)",
                                 "flip(concat(p, concat(q, p, axis=1), q, q, axis=1))"})
        CheckAt(absl::StrCat(inputs, "; output y = ", result), sizes);
    }
  }
}

TEST_P(MachineTest, DynamicRowsOfEveryShortLength) {
  std::vector<std::pair<int64_t, int64_t>> sizes;
  for (int64_t length = 0; length <= 17; ++length) sizes.emplace_back(301, length);
  for (const char* dtype : {"f32", "f16", "f64", "i8"}) {
    for (const char* result : {"x * x", "reduce_sum(x, 0)", "x - reduce_max(x, 1, true)"})
      CheckAt(absl::StrCat("input x: ", dtype, "[b, n]; output y = ", result), sizes);
  }
}

TEST_P(MachineTest, PermutationsWithAShortAxis) {
  for (const char* dtype : {"f32", "f16"}) {
    for (const char* rest : {"[5, 3, 70, 21]; output y = transpose(x, [3, 0, 2, 1])",
                             "[21, 5, 70, 3]; output y = transpose(x, [1, 3, 2, 0])",
                             "[37, 70, 3]; output y = transpose(x, [1, 0, 2])",
                             "[37, 70, 7]; output y = exp(transpose(x, [1, 0, 2]))"})
      Check(absl::StrCat("input x: ", dtype, rest));
  }
}

TEST_P(MachineTest, ManyPartsAreJoined) {
  for (const int axis : {0, 1, 2}) {
    std::string text = "input x: f32[7, 5, 9]; input t: f32[9, 5, 7]; y = concat(transpose(t)";
    for (int i = 0; i < 20; ++i)
      absl::StrAppend(&text, ", slice(x + ", i, ", 0, ", i % 4, ", axes=", axis, ")");
    Check(absl::StrCat(text, ", axis=", axis, "); output y, z = reduce_sum(y, 0)"));
  }
}

}  // namespace
}  // namespace opkiln::testing
