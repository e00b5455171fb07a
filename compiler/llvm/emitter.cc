#include "compiler/llvm/emitter.h"

#include <algorithm>
#include <numeric>

#include "absl/log/log.h"
#include "compiler/llvm/arithmetic.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

namespace opkiln {
namespace {

using loop::Instruction;
using loop::Opcode;

bool IsContiguous(const loop::Memory& memory) {
  return memory.stride == 1 && memory.active_lanes > 1;
}

}  // namespace

void Emitter::Emit(const loop::Function& function, const std::string& symbol) {
  source_ = &function;
  values_.assign(function.instructions.size(), nullptr);
  variables_.clear();
  function_ = Declare(function, symbol);
  function_->addFnAttr(llvm::Attribute::NoUnwind);
  // Keeps LLVM from turning a loop into a call of memset, which nothing would resolve.
  function_->addFnAttr("no-builtins");
  builder_.SetInsertPoint(llvm::BasicBlock::Create(module_.getContext(), "", function_));
  EmitEntry();
  EmitBody(function.body);
  EmitReturn();
  llvm::DominatorTree dominators(*function_);
  llvm::PromoteMemToReg(variables_, dominators);
}

void Emitter::EmitBody(std::span<const loop::Value> body) {
  for (const loop::Value value : body) {
    const Instruction& instruction = source_->instructions[value];
    if (instruction.opcode == Opcode::kLoop) {
      EmitLoop(value);
    } else {
      values_[value] = EmitInstruction(instruction);
    }
  }
}

llvm::Value* Emitter::EmitInstruction(const Instruction& instruction) {
  llvm::Type* const type = LlvmType(builder_, instruction.type);
  switch (instruction.opcode) {
    case Opcode::kConstant:
      return LlvmConstant(builder_, instruction.type, instruction.number);
    case Opcode::kScalar: {
      llvm::SmallVector<llvm::Value*, 3> operands;
      for (const loop::Value operand : instruction.operands) operands.push_back(values_[operand]);
      return EmitScalarOp(builder_, instruction, OperandDType(instruction, 0), operands);
    }
    case Opcode::kLaneIndex:
      return instruction.type.lanes == 1 ? llvm::Constant::getNullValue(type)
                                         : builder_.CreateStepVector(type);
    case Opcode::kBuffer:
      return Parameter(instruction.number);
    case Opcode::kNumber:
      return builder_.CreatePtrToInt(Parameter(instruction.number), type);
    case Opcode::kTable:
      return Table(source_->tables[instruction.number]);
    case Opcode::kGather:
      return EmitGather(instruction);
    case Opcode::kSplat:
      return builder_.CreateVectorSplat(instruction.type.lanes, Operand(instruction, 0));
    case Opcode::kShuffle:
      if (instruction.type.lanes == 1) {
        return builder_.CreateExtractElement(Operand(instruction, 0), instruction.picks[0]);
      }
      return builder_.CreateShuffleVector(Operand(instruction, 0), Operand(instruction, 1),
                                          instruction.picks);
    case Opcode::kAdvance:
      return builder_.CreateGEP(llvm::ArrayType::get(type, instruction.number),
                                Operand(instruction, 0), Operand(instruction, 1));
    case Opcode::kPointerCast:
      return Operand(instruction, 0);
    case Opcode::kIsAligned: {
      llvm::Value* address =
          builder_.CreatePtrToInt(Operand(instruction, 0), builder_.getInt64Ty());
      return builder_.CreateIsNull(builder_.CreateAnd(address, instruction.number - 1));
    }
    case Opcode::kLoad:
      return EmitLoad(instruction);
    case Opcode::kStore:
      EmitStore(instruction);
      return nullptr;
    case Opcode::kVariable:
      return NewVariable(type);
    case Opcode::kGet:
      return builder_.CreateLoad(type, Operand(instruction, 0));
    case Opcode::kSet:
      return builder_.CreateStore(Operand(instruction, 1), Operand(instruction, 0));
    case Opcode::kIf:
      EmitIf(Operand(instruction, 0), [&] { EmitBody(instruction.body); });
      return nullptr;
      // clang-format off
    // EmitBody takes loops, and a subclass the rest.
    case Opcode::kLoop: case Opcode::kThreadScratch: case Opcode::kPrefetch: case Opcode::kReport:
    case Opcode::kStreamFence: case Opcode::kTaskBegin: case Opcode::kTaskEnd: case Opcode::kShared:
    case Opcode::kThreadIndex: case Opcode::kBlockIndex: case Opcode::kBarrier:
    case Opcode::kWarpExchange: case Opcode::kAddPairProducts: break;
      // clang-format on
  }
  LOG(FATAL) << "this target has no opcode " << static_cast<int>(instruction.opcode);
}

llvm::Value* Emitter::Table(const std::string& bytes) {
  llvm::Constant* const contents =
      llvm::ConstantDataArray::getString(module_.getContext(), bytes, /*AddNull=*/false);
  llvm::GlobalVariable*& table = tables_[contents];
  if (table != nullptr) return table;
  table = new llvm::GlobalVariable(
      module_, contents->getType(), /*isConstant=*/true, llvm::GlobalValue::InternalLinkage,
      contents, "table" + std::to_string(tables_.size()), nullptr,
      llvm::GlobalValue::NotThreadLocal, function_->getArg(0)->getType()->getPointerAddressSpace());
  table->setAlignment(max_alignment_);
  return table;
}

llvm::AllocaInst* Emitter::NewVariable(llvm::Type* type) {
  llvm::BasicBlock& entry = function_->getEntryBlock();
  return variables_.emplace_back(llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type));
}

// Tested at the bottom, as no pass will rotate it.
void Emitter::EmitLoop(loop::Value value) {
  const Instruction& instruction = source_->instructions[value];
  llvm::Value* const begin = Operand(instruction, 0);
  llvm::Value* const end = Operand(instruction, 1);
  llvm::BasicBlock* const before = builder_.GetInsertBlock();
  auto* const body = llvm::BasicBlock::Create(module_.getContext(), "", function_);
  auto* const after = llvm::BasicBlock::Create(module_.getContext());
  llvm::Value* const runs = builder_.CreateICmpSLT(begin, end);
  if (runs == builder_.getTrue()) {
    builder_.CreateBr(body);
  } else {
    builder_.CreateCondBr(runs, body, after);
  }

  builder_.SetInsertPoint(body);
  llvm::PHINode* const index = builder_.CreatePHI(begin->getType(), 2);
  index->addIncoming(begin, before);
  values_[value] = index;
  EmitBody(instruction.body);
  llvm::Value* const next =
      builder_.CreateNSWAdd(index, llvm::ConstantInt::get(begin->getType(), instruction.number));
  index->addIncoming(next, builder_.GetInsertBlock());
  builder_.CreateCondBr(builder_.CreateICmpSLT(next, end), body, after);

  after->insertInto(function_);
  builder_.SetInsertPoint(after);
}

void Emitter::EmitIf(llvm::Value* condition, llvm::function_ref<void()> body) {
  auto* const inside = llvm::BasicBlock::Create(module_.getContext(), "", function_);
  auto* const after = llvm::BasicBlock::Create(module_.getContext());
  builder_.CreateCondBr(condition, inside, after);
  builder_.SetInsertPoint(inside);
  body();
  builder_.CreateBr(after);
  after->insertInto(function_);
  builder_.SetInsertPoint(after);
}

llvm::Align Emitter::AlignmentOf(const Instruction& instruction) const {
  const int lanes = instruction.memory.is_aligned ? instruction.type.lanes : 1;
  return std::min(llvm::Align(static_cast<uint64_t>(ByteWidth(instruction.type.dtype)) * lanes),
                  max_alignment_);
}

llvm::Value* Emitter::AddressOf(const Instruction& instruction, int lane) {
  const int64_t offset = instruction.memory.offset + lane * instruction.memory.stride;
  if (offset == 0) return Operand(instruction, 0);
  return builder_.CreateConstGEP1_64(LlvmType(builder_, {instruction.type.dtype}),
                                     Operand(instruction, 0), offset);
}

// Drops lanes from the end, or adds zeros there.
llvm::Value* Emitter::Resize(llvm::Value* vector, int lanes) {
  auto* const type = llvm::cast<llvm::FixedVectorType>(vector->getType());
  const int had = static_cast<int>(type->getNumElements());
  if (had == lanes) return vector;
  llvm::SmallVector<int, 16> picks(lanes, had);
  std::iota(picks.begin(), picks.begin() + std::min(had, lanes), 0);
  return builder_.CreateShuffleVector(vector, llvm::Constant::getNullValue(type), picks);
}

// Where a machine has no such instruction, LLVM loads each lane by itself.
llvm::Value* Emitter::EmitGather(const Instruction& instruction) {
  llvm::Value* const pointers =
      builder_.CreateGEP(LlvmType(builder_, {instruction.type.dtype}), Operand(instruction, 0),
                         Operand(instruction, 1));
  llvm::Type* const type = LlvmType(builder_, instruction.type);
  if (instruction.type.lanes == 1)
    return builder_.CreateAlignedLoad(type, pointers, AlignmentOf(instruction));
  return builder_.CreateMaskedGather(type, pointers, AlignmentOf(instruction));
}

// A partial vector is accessed as a shorter one, which LLVM splits into exact pieces.
llvm::Value* Emitter::EmitLoad(const Instruction& instruction) {
  const auto [dtype, lanes] = instruction.type;
  const int active = instruction.memory.active_lanes;
  const auto load = [&](int count, int lane) {
    llvm::LoadInst* const made = builder_.CreateAlignedLoad(
        LlvmType(builder_, {dtype, count}), AddressOf(instruction, lane), AlignmentOf(instruction));
    if (instruction.memory.is_read_only) {
      made->setMetadata(llvm::LLVMContext::MD_invariant_load,
                        llvm::MDNode::get(module_.getContext(), {}));
    }
    return made;
  };
  if (lanes == 1) return load(1, 0);
  if (IsContiguous(instruction.memory)) return Resize(load(active, 0), lanes);
  llvm::Value* vector = llvm::Constant::getNullValue(LlvmType(builder_, instruction.type));
  for (int lane = 0; lane < active; ++lane) {
    vector = builder_.CreateInsertElement(vector, load(1, lane), lane);
  }
  return vector;
}

void Emitter::EmitStore(const Instruction& instruction) {
  llvm::Value* const value = Operand(instruction, 1);
  const int active = instruction.memory.active_lanes;
  const auto store = [&](llvm::Value* part, int lane) {
    llvm::StoreInst* const made =
        builder_.CreateAlignedStore(part, AddressOf(instruction, lane), AlignmentOf(instruction));
    if (!instruction.memory.is_streaming) return;
    made->setMetadata(llvm::LLVMContext::MD_nontemporal,
                      llvm::MDNode::get(module_.getContext(),
                                        llvm::ConstantAsMetadata::get(builder_.getInt32(1))));
  };
  if (instruction.type.lanes == 1) {
    store(value, 0);
  } else if (IsContiguous(instruction.memory)) {
    store(Resize(value, active), 0);
  } else {
    for (int lane = 0; lane < active; ++lane)
      store(builder_.CreateExtractElement(value, lane), lane);
  }
}

}  // namespace opkiln
