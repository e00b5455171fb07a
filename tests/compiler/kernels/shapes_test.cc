// Each kind of schedule, at sizes on both sides of its thresholds.

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "tests/compiler/kernels/machine_test.h"

namespace opkiln::testing {
namespace {

using absl::Substitute;

TEST_P(MachineTest, MapsOfEveryTailLength) {
  for (int length = 1; length <= 67; length += length < 18 ? 1 : 7) {
    for (const char* dtype : {"f32", "f16", "i8"}) {
      Check(Substitute("input x, y: $0[$1]\noutput z = x * y + x", dtype, length));
    }
  }
}

TEST_P(MachineTest, NarrowingStoresOfEveryVectorWidth) {
  for (const int width : {3, 6, 12, 24}) {
    for (const char* dtype : {"f16", "bf16", "f32", "i16", "i8"}) {
      Check(Substitute("input x: $0[256, $1]\ninput b: f32[$1]\noutput y = $0(f32(x) + b)", dtype,
                       width));
    }
  }
}

TEST_P(MachineTest, SoftmaxOverRowsOfAnyLength) {
  for (const char* shape : {"37, 2", "37, 10", "5, 16", "70, 17", "3, 128", "17, 4099", "1, 70001",
                            "16, 50257", "2, 300000"}) {
    Check(Substitute("input x: f32[$0]\noutput y = softmax(x)", shape));
  }
}

TEST_P(MachineTest, SoftmaxOverAMiddleAxis) {
  for (const char* shape : {"3, 5, 7", "2, 21, 100", "2, 300, 33"}) {
    Check(Substitute("input x: f16[$0]\noutput y = softmax(x, axes=[1])", shape));
  }
}

TEST_P(MachineTest, ReductionsOverEverySetOfAxes) {
  for (const char* shape : {"3, 5, 7, 9", "40, 3, 130, 16", "300, 2, 9, 70"}) {
    for (int set = 1; set < 16; ++set) {
      std::string axes;
      for (int axis = 0; axis < 4; ++axis) {
        if ((set >> axis & 1) != 0) absl::StrAppend(&axes, axes.empty() ? "" : ",", axis);
      }
      Check(Substitute(R"(input x: f32[$0]
                          output s = reduce_sum(x, axes=[$1])
                          output m = reduce_min(x, axes=[$1]))",
                       shape, axes));
    }
  }
}

TEST_P(MachineTest, ColumnSumsThatAreSplitSeveralTimes) {
  for (const char* shape : {"20001, 3", "20001, 100", "1031, 2500", "1000003, 1"}) {
    Check(Substitute("input x: i32[$0]\noutput s = reduce_sum(x, axes=[0])", shape));
  }
}

TEST_P(MachineTest, RowsAndColumnsInOnePass) {
  for (const char* shape : {"7, 5", "300, 10", "515, 100", "2000, 768", "130, 4100"}) {
    Check(Substitute(R"(input x, g: f32[$0]
                        output dx = g - x * reduce_mean(g * x, axes=[1], keep_dims=true)
                        output column = reduce_sum(g * x, axes=[0])
                        output top = reduce_max(g, axes=[0]))",
                     shape));
  }
}

TEST_P(MachineTest, TransposesOfEveryWidth) {
  for (const char* dtype : {"u8", "bf16", "f32", "i64"}) {
    for (const char* shape : {"2, 16, 16", "1, 67, 130", "3, 3, 200", "2, 200, 3", "1, 256, 192"}) {
      Check(Substitute("input x: $0[$1]\noutput y = transpose(x, axes=[0, 2, 1])", dtype, shape));
    }
  }
}

TEST_P(MachineTest, TransposesTurnTheSideWithFewerOperands) {
  for (const char* shape : {"37, 50", "64, 32", "100, 2", "5, 100"}) {
    Check(Substitute("input a, b, c: f32[$0]\noutput y = transpose(f16(a * b + c))", shape));
  }
}

TEST_P(MachineTest, TinyInnerAxesShareAVector) {
  for (const char* dtype : {"f32", "f16", "f64", "i8"}) {
    for (const int rows : {1, 4, 37, 1000}) {
      for (const int inner : {2, 3, 5}) {
        Check(Substitute(R"(input x: $0[$1, 3, $2]
                            input per_row: $0[$1, 1, 1]
                            input per_pair: $0[$1, 1, $2]
                            input per_column: $0[3, 1]
                            output y = x * per_row + per_pair - per_column
                            output top = reduce_max(x + per_pair, axes=[0, 1, 2]))",
                         dtype, rows, inner));
      }
    }
  }
}

TEST_P(MachineTest, TinyInnerAxesInsideLongerReductions) {
  for (const char* axes : {"0, 1, 2, 3, 4", "2, 3, 4", "0, 2, 3, 4", "3, 4", "0"}) {
    for (const int rows : {9, 20001}) {
      Check(Substitute(R"(input x: f32[3, 2, $0, 3, 2]
                          input w: f32[$0, 3, 1]
                          output s = reduce_sum(x * w, axes=[$1]))",
                       rows, axes));
    }
  }
}

TEST_P(MachineTest, SmallStridesReadNothingPastTheLastElement) {
  for (int step = 2; step <= 5; ++step) {
    for (const int count : {7, 16, 45}) {
      Check(Substitute("input x: f32[$0]\noutput y = slice(x, [0], [$0], steps=[$1]) + 1",
                       (count - 1) * step + 1, step));
    }
  }
}

// A map may end with a step that goes back over elements, but not one that assigns or sums.
TEST_P(MachineTest, LongMapsWithATailApplyEachUpdateOnce) {
  Check("input x: f32[3, 1001]\ninput b: f32[1001]\noutput y = x + b");
  Check("input x: f32[3, 1001]\ninput b: f32[1001]\nassign x = x + b");
  Check("input x: f32[301, 1001]\noutput y = x + 1\noutput s = reduce_sum(x, axes=[0])");
}

TEST_P(MachineTest, ReshapesAcrossTheAxesOfAView) {
  Check(R"(input a: f32[6]
           input b: f32[4]
           rows = reshape(broadcast(a, shape=[4, 6]), shape=[24])
           output y = rows + reshape(broadcast(b, shape=[6, 4]), shape=[24]))");
  Check(R"(input x: f32[6, 4]
           output y = transpose(reshape(transpose(x), shape=[6, 4])))");
}

TEST_P(MachineTest, AssignmentsSeeTheOldContents) {
  Check("input x: f32[70, 70]\nassign x = transpose(x)");
  Check("input a, b: f32[999]\nold = a + 0\nassign a = b\nassign b = old");
  Check("input x: f32[40, 300]\nassign x = softmax(x)");
  Check(R"(input x: f32[300, 300]
           input scale: f32[1]
           output y = x * scale
           assign scale = scale + 1)");
  Check(R"(input x: f32[500, 200]
           input total: f32[200]
           assign total = reduce_sum(x + total, axes=[0]))");
}

// Past the last-level cache, stores stream if the buffer is aligned, and must not if it is not.
TEST_P(MachineTest, LargeOutputs) {
  Check("input x: f32[3500003]\noutput y = x + 1");
  Check("input x: f16[3100, 2048]\ninput b: f16[2048]\noutput y = x + b");
  Check("input x: f32[2048, 1601]\noutput y = transpose(x)");
}

TEST_P(MachineTest, ChainsLongerThanAKernel) {
  std::string text = "input v0: f32[33, 50]\n";
  for (int i = 1; i <= 300; ++i) {
    text += Substitute(i % 50 == 0 ? "v$0 = softmax(v$1)\n" : "v$0 = v$1 * 0.5 + v0\n", i, i - 1);
  }
  Check(text + "output y = v300");
}

}  // namespace
}  // namespace opkiln::testing
