#include "compiler/backends/cpu/emitter.h"

#include "abi/artifact.h"
#include "compiler/llvm/arithmetic.h"
#include "compiler/llvm/emitter.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IntrinsicsX86.h"

namespace opkiln::cpu {
namespace {

using loop::Instruction;
using loop::Opcode;

class CpuEmitter final : public Emitter {
 public:
  CpuEmitter(llvm::Module& module, const Target& target)
      : Emitter(module, llvm::Align(target.vector_bytes)), target_(target) {}

 private:
  enum Parameter : uint8_t { kBuffers, kThreadScratch, kTaskBegin, kTaskEnd };

  llvm::Function* Declare(const loop::Function& /*function*/, const std::string& symbol) override {
    llvm::Type* const pointer = builder().getPtrTy();
    llvm::Type* const index = builder().getInt64Ty();
    auto* const type =
        llvm::FunctionType::get(builder().getInt32Ty(), {pointer, pointer, index, index}, false);
    auto* const declared =
        llvm::Function::Create(type, llvm::Function::ExternalLinkage, symbol, module());
    // Without these, LLVM splits 512-bit vectors in two.
    const std::string bits = std::to_string(8 * target_.vector_bytes);
    declared->addFnAttr("prefer-vector-width", bits);
    declared->addFnAttr("min-legal-vector-width", bits);
    status_ = nullptr;
    return declared;
  }

  void EmitReturn() override {
    llvm::Value* status = Ok();
    if (status_ != nullptr) status = builder().CreateLoad(status->getType(), status_);
    builder().CreateRet(status);
  }

  llvm::Constant* Ok() { return builder().getInt32(static_cast<uint32_t>(abi::StepStatus::kOk)); }

  llvm::Value* Parameter(int64_t number) override {
    llvm::IRBuilder<>& b = builder();
    return b.CreateLoad(b.getPtrTy(),
                        b.CreateConstGEP1_64(b.getPtrTy(), function().getArg(kBuffers), number));
  }

  llvm::Value* EmitInstruction(const Instruction& instruction) override {
    llvm::IRBuilder<>& b = builder();
    const Opcode opcode = instruction.opcode;
    if (opcode == Opcode::kThreadScratch)
      return b.CreatePtrAdd(function().getArg(kThreadScratch), b.getInt64(instruction.number));
    if (opcode == Opcode::kTaskBegin) return function().getArg(kTaskBegin);
    if (opcode == Opcode::kTaskEnd) return function().getArg(kTaskEnd);
    if (opcode == Opcode::kAddPairProducts) return AddPairProducts(instruction);
    if (opcode == Opcode::kScalar && instruction.op == ScalarOp::kScale) return Scale(instruction);
    if (opcode == Opcode::kScalar && RoundsNativelyToBf16(instruction))
      return RoundToBf16(instruction);
    if (opcode == Opcode::kScalar && IsNativeExtreme(instruction)) {
      return b.CreateBinaryIntrinsic(instruction.op == ScalarOp::kGreatest
                                         ? llvm::Intrinsic::maximum
                                         : llvm::Intrinsic::minimum,
                                     Operand(instruction, 0), Operand(instruction, 1));
    }
    if (opcode == Opcode::kShuffle && target_.has_mask_registers)
      return Fenced(Emitter::EmitInstruction(instruction), instruction.type);
    if (opcode == Opcode::kPrefetch) {
      // For reading, as data, and into L2: lines that wait in L1 push out the row in use.
      return b.CreateIntrinsic(
          llvm::Intrinsic::prefetch, {b.getPtrTy()},
          {AddressOf(instruction), b.getInt32(0), b.getInt32(2), b.getInt32(1)});
    }
    if (opcode == Opcode::kStreamFence && target_.has_streaming_stores)
      return b.CreateIntrinsic(llvm::Intrinsic::x86_sse_sfence, {});
    if (opcode == Opcode::kReport) return Report(Operand(instruction, 0), instruction.number);
    if (opcode == Opcode::kLoad && WantsMask(instruction)) return MaskedLoad(instruction);

    if (opcode == Opcode::kStore && HasMask(instruction) && instruction.type.lanes > 1 &&
        !target_.has_mask_registers)
      return StoreInPieces(instruction);
    if (opcode == Opcode::kStore && WantsMask(instruction)) {
      return b.CreateMaskedStore(Operand(instruction, 1), AddressOf(instruction), llvm::Align(1),
                                 MaskOf(instruction));
    }
    return Emitter::EmitInstruction(instruction);
  }

  // With AVX-512, LLVM 21 and 22 narrow a permutation of 64-bit lanes whose upper lanes are unused
  // to `vpermilpd`, which reads another bit of each index, and so picks the wrong lane. Narrower
  // lanes that move in pairs become such a permutation too. Behind a fence, which costs no
  // instruction, all lanes count as used.
  llvm::Value* Fenced(llvm::Value* shuffle, loop::Type type) {
    constexpr int kSmallestPermutationBytes = 32;
    const int bytes = type.lanes * ByteWidth(type.dtype);
    if (bytes < kSmallestPermutationBytes || llvm::isa<llvm::Constant>(shuffle)) return shuffle;
    llvm::IRBuilder<>& b = builder();
    // The fence takes only floats.
    llvm::Type* const floats = shuffle->getType()->isFPOrFPVectorTy()
                                   ? shuffle->getType()
                                   : LlvmType(b, {DType::kF32, bytes / 4});
    return b.CreateBitCast(b.CreateArithmeticFence(b.CreateBitCast(shuffle, floats), floats),
                           shuffle->getType());
  }

  // Not kMax or kMin: the instruction puts -0 below +0, where they give the second operand.
  bool IsNativeExtreme(const Instruction& instruction) const {
    return target_.has_nan_extremes && IsFloat(instruction.type.dtype) &&
           (instruction.op == ScalarOp::kGreatest || instruction.op == ScalarOp::kLeast);
  }

  // AVX-512's instruction, on as many whole registers as the lanes need.
  llvm::Value* Scale(const Instruction& instruction) {
    llvm::IRBuilder<>& b = builder();
    const auto [dtype, lanes] = instruction.type;
    const int width = target_.vector_bytes / ByteWidth(dtype);
    const auto part = [&](size_t position, int first) {
      llvm::Value* const operand = Operand(instruction, position);
      if (lanes == 1) return b.CreateVectorSplat(width, operand);
      const int count = std::min(lanes, width);
      return b.CreateShuffleVector(operand,
                                   llvm::createSequentialMask(first, count, width - count));
    };
    const llvm::Intrinsic::ID id = dtype == DType::kF64
                                       ? llvm::Intrinsic::x86_avx512_mask_scalef_pd_512
                                       : llvm::Intrinsic::x86_avx512_mask_scalef_ps_512;
    constexpr uint32_t kCurrentRounding = 4;
    llvm::SmallVector<llvm::Value*, 2> parts;
    for (int first = 0; first < lanes; first += width) {
      llvm::Value* const x = part(0, first);
      parts.push_back(b.CreateIntrinsic(
          id, {x, part(1, first), x, llvm::Constant::getAllOnesValue(b.getIntNTy(width)),
               b.getInt32(kCurrentRounding)}));
    }
    llvm::Value* const all = parts.size() == 1 ? parts[0] : llvm::concatenateVectors(b, parts);
    if (lanes == 1) return b.CreateExtractElement(all, uint64_t{0});
    return b.CreateShuffleVector(all, llvm::createSequentialMask(0, lanes, 0));
  }

  bool RoundsNativelyToBf16(const Instruction& instruction) const {
    return target_.has_bf16_pairs && instruction.op == ScalarOp::kConvert &&
           instruction.type == loop::Type{DType::kBF16, target_.vector_bytes / 4};
  }

  // The instruction flushes subnormals, so a vector that has one is rounded the long way.
  llvm::Value* RoundToBf16(const Instruction& instruction) {
    llvm::IRBuilder<>& b = builder();
    llvm::Value* const x = Operand(instruction, 0);
    llvm::Type* const type = LlvmType(b, instruction.type);
    llvm::AllocaInst* const result = NewVariable(type);
    b.CreateStore(
        b.CreateBitCast(b.CreateIntrinsic(llvm::Intrinsic::x86_avx512bf16_cvtneps2bf16_512, {x}),
                        type),
        result);
    constexpr uint32_t kSubnormalClass = 0x20;
    llvm::Value* const is_subnormal = b.CreateIntrinsic(llvm::Intrinsic::x86_avx512_fpclass_ps_512,
                                                        {x, b.getInt32(kSubnormalClass)});
    EmitIf(b.CreateOrReduce(is_subnormal),
           [&] { b.CreateStore(Emitter::EmitInstruction(instruction), result); });
    return b.CreateLoad(type, result);
  }

  llvm::Value* AddPairProducts(const Instruction& instruction) {
    llvm::IRBuilder<>& b = builder();
    const auto [dtype, lanes] = instruction.type;
    llvm::Type* const halves =
        llvm::FixedVectorType::get(IsFloat(dtype) ? b.getBFloatTy() : b.getInt16Ty(), 2 * lanes);
    llvm::Value* const sums = Operand(instruction, 0);
    llvm::Value* const x = b.CreateBitCast(Operand(instruction, 1), halves);
    llvm::Value* const y = b.CreateBitCast(Operand(instruction, 2), halves);
    if (IsFloat(dtype))
      return b.CreateIntrinsic(llvm::Intrinsic::x86_avx512bf16_dpbf16ps_512, {sums, x, y});
    const llvm::Intrinsic::ID id = target_.vector_bytes == 64
                                       ? llvm::Intrinsic::x86_avx512_pmaddw_d_512
                                       : llvm::Intrinsic::x86_avx2_pmadd_wd;
    return b.CreateAdd(sums, b.CreateIntrinsic(id, {x, y}));
  }

  static bool HasMask(const Instruction& access) {
    return access.operands.size() > (access.opcode == Opcode::kLoad ? 1 : 2);
  }

  // AVX2 has no masks under 32 bits, and its masked stores are microcoded on AMD cores. A power of
  // two is one plain access anyway.
  bool WantsMask(const Instruction& instruction) const {
    if (HasMask(instruction)) return true;
    const loop::Memory& memory = instruction.memory;
    if (memory.stride != 1 || llvm::isPowerOf2_32(memory.active_lanes)) return false;
    return target_.has_mask_registers ||
           (target_.has_masked_loads && instruction.opcode == Opcode::kLoad &&
            ByteWidth(instruction.type.dtype) >= 4);
  }

  llvm::Value* MaskOf(const Instruction& instruction) {
    if (HasMask(instruction)) return Operand(instruction, instruction.operands.size() - 1);
    llvm::SmallVector<llvm::Constant*, 16> lanes(instruction.type.lanes, builder().getFalse());
    std::fill_n(lanes.begin(), instruction.memory.active_lanes, builder().getTrue());
    return llvm::ConstantVector::get(lanes);
  }

  llvm::Value* MaskedLoad(const Instruction& instruction) {
    llvm::Type* const type = LlvmType(builder(), instruction.type);
    return builder().CreateMaskedLoad(type, AddressOf(instruction), llvm::Align(1),
                                      MaskOf(instruction), llvm::Constant::getNullValue(type));
  }

  // A branch for each power of two. Rows are alike, so the branches are predicted.
  llvm::Value* StoreInPieces(const Instruction& store) {
    llvm::IRBuilder<>& b = builder();
    llvm::Value* vector = Operand(store, 1);
    llvm::Value* address = AddressOf(store);
    llvm::Type* const element = vector->getType()->getScalarType();
    llvm::Value* const bits = b.CreateBitCast(MaskOf(store), b.getIntNTy(store.type.lanes));
    llvm::Value* const count =
        b.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, b.CreateZExt(bits, b.getInt64Ty()));
    for (int piece = store.type.lanes; piece >= 1; piece /= 2) {
      llvm::Value* const length = b.CreateAnd(count, piece);
      llvm::Value* const is_stored = b.CreateIsNotNull(length);
      const auto lanes_from = [&](int first) {
        return b.CreateShuffleVector(vector, llvm::createSequentialMask(first, piece, 0));
      };
      llvm::Value* const low = lanes_from(0);
      const bool has_more = piece > 1 && piece < store.type.lanes;
      llvm::AllocaInst* const rest = NewVariable(low->getType());
      b.CreateStore(low, rest);
      EmitIf(is_stored, [&] {
        b.CreateAlignedStore(low, address, llvm::Align(1));
        if (has_more) b.CreateStore(lanes_from(piece), rest);
      });
      if (!has_more) continue;
      vector = b.CreateLoad(low->getType(), rest);
      address = b.CreateGEP(element, address, length);
    }
    return nullptr;
  }

  llvm::Value* Report(llvm::Value* mask, int64_t status) {
    llvm::IRBuilder<>& b = builder();
    if (status_ == nullptr) {
      status_ = NewVariable(b.getInt32Ty());
      llvm::IRBuilder<>(status_->getParent(), std::next(status_->getIterator()))
          .CreateStore(Ok(), status_);
    }
    llvm::Value* const any = mask->getType()->isVectorTy() ? b.CreateOrReduce(mask) : mask;
    return b.CreateStore(
        b.CreateSelect(any, b.getInt32(status), b.CreateLoad(b.getInt32Ty(), status_)), status_);
  }

  const Target& target_;
  llvm::AllocaInst* status_ = nullptr;
};

}  // namespace

std::unique_ptr<Emitter> NewEmitter(llvm::Module& module, const Target& target) {
  return std::make_unique<CpuEmitter>(module, target);
}

}  // namespace opkiln::cpu
