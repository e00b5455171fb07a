// Each test plants one fault in a program that is right, and names the check that must find it.

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "compiler/graph/text.h"
#include "gtest/gtest.h"
#include "tests/compiler/backends/ascend/simulated_chip.h"

namespace opkiln::testing {
namespace {

using abi::tile::Function;
using abi::tile::Instruction;
using abi::tile::Opcode;
using abi::tile::Pipe;
using abi::tile::Tile;
using ::testing::IsSubstring;

// Each core has several trips of a stream, and the last core's are ragged.
constexpr std::string_view kMap = "input x, z: f32[40, 64]\noutput y = exp(x + z)";
constexpr std::string_view kRows = "input x: f32[40, 64]\noutput y = softmax(x)";

Instruction& First(Function& function, Opcode opcode) {
  return *std::ranges::find(function.instructions, opcode, &Instruction::opcode);
}

Tile& TileOf(Function& function, Opcode opcode, size_t position = 0) {
  return function.tiles[First(function, opcode).tiles[position]];
}

void Remove(Function& function, Opcode opcode) {
  std::erase_if(function.instructions, [&](const Instruction& i) { return i.opcode == opcode; });
}

bool IsFlag(const Instruction& instruction, Opcode opcode, Pipe from, Pipe to) {
  return instruction.opcode == opcode && instruction.Mode<Pipe>(0) == from &&
         instruction.Mode<Pipe>(1) == to;
}

void RemoveFlags(Function& function, const std::vector<Opcode>& opcodes, Pipe from, Pipe to) {
  for (const Opcode opcode : opcodes) {
    EXPECT_GT(std::erase_if(function.instructions,
                            [&](const Instruction& i) { return IsFlag(i, opcode, from, to); }),
              0U);
  }
}

void RemovePairs(Function& function, Pipe from, Pipe to) {
  RemoveFlags(function, {Opcode::kSetFlag, Opcode::kWaitFlag}, from, to);
}

std::string FaultOf(std::string_view text, const std::function<void(Function&)>& plant,
                    std::vector<int64_t> tile = {3, 64}) {
  const Graph graph = ParseGraph(text).value();
  abi::Artifact artifact = CompileForAscend(graph, std::move(tile)).value();
  EXPECT_EQ(SimulateOnce(graph, artifact).status().message(), "");
  plant(artifact.tile_program.at(0));
  return SimulateOnce(graph, artifact).status().message();
}

TEST(SimulatorTest, FindsATileOutsideTheBuffer) {
  EXPECT_PRED_FORMAT2(IsSubstring, "buffer overflow", FaultOf(kMap, [](Function& f) {
                        TileOf(f, Opcode::kAdd).address = abi::tile::kBufferBytes - 32;
                      }));
}

TEST(SimulatorTest, FindsAValidPartBeyondItsTile) {
  EXPECT_PRED_FORMAT2(IsSubstring, "tile overflow",
                      FaultOf(kMap, [](Function& f) { TileOf(f, Opcode::kAdd).valid_rows = {4}; }));
}

TEST(SimulatorTest, FindsTooLittleScratch) {
  EXPECT_PRED_FORMAT2(IsSubstring, "scratch overflow", FaultOf(kRows, [](Function& f) {
                        Tile& scratch = TileOf(f, Opcode::kRowSum, 2);
                        scratch.columns = 8;
                        scratch.valid_columns = {8};
                      }));
  // Room for three transposed columns, but not for their whole block.
  EXPECT_PRED_FORMAT2(IsSubstring, "scratch overflow",
                      FaultOf("input x: f32[64, 3]\noutput y = transpose(x)",
                              [](Function& f) { TileOf(f, Opcode::kTranspose, 2).rows = 3; }, {}));
}

TEST(SimulatorTest, FindsARepeatStrideThatOverflows) {
  EXPECT_PRED_FORMAT2(IsSubstring, "more than 255 blocks apart",
                      FaultOf("input x: f16[2, 2048]\noutput y = -x",
                              [](Function& f) {
                                for (Tile& tile : f.tiles) tile.valid_columns = {2047};
                              },
                              {2, 2048}));
}

TEST(SimulatorTest, FindsAGatherOutsideTheValidPart) {
  EXPECT_PRED_FORMAT2(IsSubstring, "a position outside the valid part",
                      FaultOf("input x: i32[3, 64]\noutput y = running_sum(x, 1)",
                              [](Function& f) { First(f, Opcode::kCount).numbers[0] = {9}; }));
}

TEST(SimulatorTest, FindsMoreCoresThanTheChipHas) {
  const Graph graph = ParseGraph(kMap).value();
  abi::Artifact artifact = CompileForAscend(graph).value();
  artifact.steps[0].task_count = 49;
  EXPECT_PRED_FORMAT2(IsSubstring, "more cores than the chip",
                      SimulateOnce(graph, artifact).status().message());
}

TEST(SimulatorTest, FindsAMisalignedAddressOrRow) {
  EXPECT_PRED_FORMAT2(IsSubstring, "misaligned",
                      FaultOf(kMap, [](Function& f) { TileOf(f, Opcode::kAdd).address += 16; }));
  EXPECT_PRED_FORMAT2(IsSubstring, "misaligned",
                      FaultOf(kMap, [](Function& f) { TileOf(f, Opcode::kAdd).columns += 1; }));
}

TEST(SimulatorTest, FindsAReadOfWhatWasNeverWritten) {
  EXPECT_PRED_FORMAT2(IsSubstring, "(TADD): a read of unwritten data",
                      FaultOf(kMap, [](Function& f) { Remove(f, Opcode::kLoad); }));
}

TEST(SimulatorTest, FindsAReadOfWhatAnotherTileHasOverwritten) {
  EXPECT_PRED_FORMAT2(IsSubstring, "a read of unwritten data", FaultOf(kRows, [](Function& f) {
                        TileOf(f, Opcode::kRowSum, 2).address = TileOf(f, Opcode::kExp).address;
                        // Scratch that overlaps its own operand would be a hazard instead.
                        First(f, Opcode::kRowSum).tiles[1] = First(f, Opcode::kLoad).tiles[0];
                      }));
}

TEST(SimulatorTest, FindsAReadOfUnwrittenWorkspace) {
  EXPECT_PRED_FORMAT2(IsSubstring, "unwritten data in the workspace",
                      FaultOf("input x: f32[4000, 64]\noutput y = reduce_sum(x, [0])",
                              [](Function& f) { Remove(f, Opcode::kStore); }));
}

TEST(SimulatorTest, FindsATypeThatAnInstructionLacks) {
  for (const DType dtype : {DType::kBF16, DType::kF64, DType::kI64}) {
    EXPECT_PRED_FORMAT2(IsSubstring, "unsupported type", FaultOf(kMap, [&](Function& f) {
                          for (Tile& tile : f.tiles) tile.dtype = dtype;
                        }));
  }
  EXPECT_PRED_FORMAT2(IsSubstring, "cannot do it on i32, i32", FaultOf(kMap, [](Function& f) {
                        for (Tile& tile : f.tiles)
                          tile.dtype = DType::kI32;  // It has their sum, but no exponential.
                      }));
}

TEST(SimulatorTest, FindsUnpairedFlags) {
  EXPECT_PRED_FORMAT2(IsSubstring, "is awaited but not set", FaultOf(kMap, [](Function& f) {
                        RemoveFlags(f, {Opcode::kSetFlag}, Pipe::kLoad, Pipe::kVector);
                      }));
  EXPECT_PRED_FORMAT2(IsSubstring, "is set but never awaited",
                      FaultOf(kMap, [](Function& f) { f.instructions.pop_back(); }));
  EXPECT_PRED_FORMAT2(IsSubstring, "may be set again before it is awaited",
                      FaultOf(kMap, [](Function& f) {
                        const Instruction set = First(f, Opcode::kSetFlag);
                        f.instructions.insert(f.instructions.begin(), set);
                      }));
  EXPECT_PRED_FORMAT2(IsSubstring, "event 8, does not exist", FaultOf(kMap, [](Function& f) {
                        First(f, Opcode::kSetFlag).numbers[2] = {8};
                      }));
}

TEST(SimulatorTest, FindsAHazardBetweenEachPairOfPipes) {
  const auto without = [](Pipe from, Pipe to, std::string_view text = kMap) {
    return FaultOf(text, [&](Function& f) { RemovePairs(f, from, to); });
  };
  EXPECT_PRED_FORMAT2(IsSubstring, "hazard: V reads what MTE2 may still be writing",
                      without(Pipe::kLoad, Pipe::kVector));
  EXPECT_PRED_FORMAT2(IsSubstring, "hazard: MTE2 overwrites what V may still be reading",
                      without(Pipe::kVector, Pipe::kLoad));
  EXPECT_PRED_FORMAT2(IsSubstring, "hazard: MTE3 reads what V may still be writing",
                      without(Pipe::kVector, Pipe::kStore));
  EXPECT_PRED_FORMAT2(IsSubstring, "hazard: V overwrites what MTE3 may still be reading",
                      without(Pipe::kStore, Pipe::kVector));
  constexpr std::string_view kOnScalarUnit = "input x: i64[40, 64]\noutput y = x * x";
  EXPECT_PRED_FORMAT2(IsSubstring, "hazard: S reads what MTE2",
                      without(Pipe::kVector, Pipe::kScalar, kOnScalarUnit));
  EXPECT_PRED_FORMAT2(IsSubstring, "hazard: MTE3 reads what S",
                      without(Pipe::kScalar, Pipe::kVector, kOnScalarUnit));
}

TEST(SimulatorTest, FindsAMissingBarrierOrSlot) {
  EXPECT_PRED_FORMAT2(IsSubstring, "hazard: V reads what V may still be writing",
                      FaultOf(kMap, [](Function& f) { Remove(f, Opcode::kBarrier); }));
  EXPECT_PRED_FORMAT2(IsSubstring, "hazard", FaultOf(kMap, [](Function& f) {
                        for (Tile& tile : f.tiles) tile.slot_bytes = 0;
                      }));
}

TEST(SimulatorTest, FindsAHazardInGlobalMemory) {
  // Each trip then loads what the one before has stored.
  EXPECT_PRED_FORMAT2(
      IsSubstring, "hazard: MTE2 reads global memory that MTE3 may still be writing",
      FaultOf("input x: f32[9, 64]\nassign x = -x", [](Function& f) {
        First(f, Opcode::kLoad).numbers[1] = First(f, Opcode::kStore).numbers[1] = {0};
      }));
}

TEST(SimulatorTest, FindsTwoCoresInOneBlock) {
  EXPECT_PRED_FORMAT2(IsSubstring, "two cores share the block",
                      FaultOf("input x: f32[4096]\noutput y = -x",
                              [](Function& f) {
                                // Each core's one element now lies next to the other's.
                                First(f, Opcode::kStore).numbers[1] =
                                    First(f, Opcode::kCoreIndex).numbers[0];
                                for (Tile& tile : f.tiles) tile.valid_columns = {1};
                              },
                              {}));
}

TEST(SimulatorTest, FindsATransferThatStrays) {
  EXPECT_PRED_FORMAT2(IsSubstring, "out of bounds", FaultOf(kMap, [](Function& f) {
                        First(f, Opcode::kLoad).numbers[2] = {640};
                      }));
  EXPECT_PRED_FORMAT2(IsSubstring, "may only be read", FaultOf(kMap, [](Function& f) {
                        First(f, Opcode::kStore).numbers[0] = First(f, Opcode::kLoad).numbers[0];
                      }));
  EXPECT_PRED_FORMAT2(IsSubstring, "more than 4095 rows",
                      FaultOf(kMap, [](Function& f) { TileOf(f, Opcode::kLoad).rows = 4096; }));
  EXPECT_PRED_FORMAT2(IsSubstring, "elements apart", FaultOf(kMap, [](Function& f) {
                        First(f, Opcode::kLoad).numbers[2] = {-64};
                      }));
}

TEST(SimulatorTest, FindsOperandsThatDoNotFit) {
  EXPECT_PRED_FORMAT2(IsSubstring, "do not fit each other", FaultOf(kMap, [](Function& f) {
                        TileOf(f, Opcode::kAdd).valid_columns = {63};
                      }));
  EXPECT_PRED_FORMAT2(IsSubstring, "malformed",
                      FaultOf(kMap, [](Function& f) { First(f, Opcode::kAdd).tiles[1] = 999; }));
  EXPECT_PRED_FORMAT2(IsSubstring, "no address yet",
                      FaultOf(kMap, [](Function& f) { Remove(f, Opcode::kAssign); }));
}

TEST(SimulatorTest, NeedsEveryFlagOfAProgram) {
  const Graph graph = ParseGraph(kRows).value();
  const abi::Artifact right = CompileForAscend(graph, {3, 32}).value();
  int flags = 0;
  for (size_t i = 0; i < right.tile_program[0].instructions.size(); ++i) {
    abi::Artifact wrong = right;
    std::vector<Instruction>& instructions = wrong.tile_program[0].instructions;
    if (instructions[i].opcode != Opcode::kSetFlag && instructions[i].opcode != Opcode::kWaitFlag)
      continue;
    instructions.erase(instructions.begin() + static_cast<int64_t>(i));
    EXPECT_EQ(SimulateOnce(graph, wrong).status().code(), runtime::StatusCode::kBadArtifact) << i;
    ++flags;
  }
  EXPECT_GT(flags, 20);
}

}  // namespace
}  // namespace opkiln::testing
