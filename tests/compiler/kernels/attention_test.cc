// Attention, as every back end must compute it.

#include <vector>

#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

TEST_P(MachineTest, AttentionHasTheValuesWorkedOutByHand) {
  // Equal scores, so each query takes the mean of the values that it sees. The second sees none.
  EXPECT_EQ((Run<float, float>(R"(input q: f32[3, 1]; input k, v: f32[4, 1]
                                  mask = bool([[1, 1, 1, 1], [0, 0, 0, 0], [0, 1, 1, 1]])
                                  output y = attention(q, k, v, mask, causal=true))",
                               {{0, 0, 0}, {1, 2, 3, 4}, {2, 4, 8, 16}})
                 .value()),
            (std::vector<float>{2, 0, 6}));
}

TEST_P(MachineTest, AttentionAndItsGradients) {
  Check(R"(input q, dy: f32[4, 19, 6]; input k, v: f32[2, 21, 6]; input bias: f32[4, 1, 21]
           output y = attention(q, k, v, bias=bias, causal=true, softcap=2)
           output dq, dk, dv, dbias = attention_grad(q, k, v, dy, bias=bias, causal=true, softcap=2))");
  CheckAt("input q: f16[2, b, 4]; input k, v: f16[2, n, 4]; output y = attention(q, k, v)",
          {{0, 3}, {3, 0}, {1, 18}, {18, 5}});
}

}  // namespace

}  // namespace opkiln::testing
