#include "compiler/backends/cuda/emitter.h"

#include <algorithm>

#include "abi/artifact.h"
#include "abi/gpu_features.h"
#include "compiler/llvm/arithmetic.h"
#include "compiler/llvm/emitter.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/Support/NVPTXAddrSpace.h"

namespace opkiln::cuda {
namespace {

using loop::Instruction;
using loop::Opcode;

class CudaEmitter final : public Emitter {
 public:
  CudaEmitter(llvm::Module& module, const Target& target)
      : Emitter(module, llvm::Align(abi::kGpuAlignment)),
        starts_early_(std::ranges::count(target.features, abi::kGpuEarlyStart) > 0) {}

 private:
  llvm::Function* Declare(const loop::Function& source, const std::string& symbol) override {
    const auto buffers =
        std::ranges::count_if(source.instructions, [](const Instruction& instruction) {
          return instruction.opcode == Opcode::kBuffer || instruction.opcode == Opcode::kNumber;
        });
    const llvm::SmallVector<llvm::Type*> parameters(
        buffers + 1, builder().getPtrTy(llvm::NVPTXAS::ADDRESS_SPACE_GLOBAL));
    auto* const declared =
        llvm::Function::Create(llvm::FunctionType::get(builder().getVoidTy(), parameters, false),
                               llvm::Function::ExternalLinkage, symbol, module());
    declared->setCallingConv(llvm::CallingConv::PTX_Kernel);
    declared->setConvergent();
    // The assembler then keeps to as few registers as a block of this size may have.
    declared->addFnAttr("nvvm.reqntid", std::to_string(source.block_threads));
    if (source.shared_bytes > 0) {
      auto* const type = llvm::ArrayType::get(builder().getInt8Ty(), source.shared_bytes);
      shared_ = new llvm::GlobalVariable(
          module(), type, /*isConstant=*/false, llvm::GlobalValue::InternalLinkage,
          llvm::UndefValue::get(type), symbol + "_shared", nullptr,
          llvm::GlobalValue::NotThreadLocal, llvm::NVPTXAS::ADDRESS_SPACE_SHARED);
      shared_->setAlignment(llvm::Align(abi::kGpuAlignment));
    }
    return declared;
  }

  // The next kernel is not told to start sooner than this one's end: that halves the rate at which
  // blocks start, and spreads them unevenly.
  void EmitEntry() override {
    if (starts_early_) builder().CreateIntrinsic(llvm::Intrinsic::nvvm_griddepcontrol_wait, {});
  }

  void EmitReturn() override { builder().CreateRetVoid(); }

  llvm::Value* Parameter(int64_t number) override { return function().getArg(number); }

  llvm::Value* EmitInstruction(const Instruction& instruction) override {
    llvm::IRBuilder<>& b = builder();
    const auto read_register = [&](llvm::Intrinsic::ID id) {
      return b.CreateZExt(b.CreateIntrinsic(id, {}), LlvmType(b, instruction.type));
    };
    const Opcode opcode = instruction.opcode;
    if (opcode == Opcode::kLoad) return Load(instruction);
    if (opcode == Opcode::kShared) return b.CreatePtrAdd(shared_, b.getInt64(instruction.number));
    if (opcode == Opcode::kThreadIndex)
      return read_register(llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x);
    if (opcode == Opcode::kBlockIndex)
      return read_register(llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x);
    if (opcode == Opcode::kBarrier)
      return b.CreateIntrinsic(llvm::Intrinsic::nvvm_barrier_cta_sync_aligned_all, {b.getInt32(0)});
    if (opcode == Opcode::kWarpExchange)
      return Exchange(Operand(instruction, 0), static_cast<uint32_t>(instruction.number));
    if (opcode == Opcode::kReport) {
      Report(Operand(instruction, 0), instruction.number);
      return nullptr;
    }
    if (opcode == Opcode::kScalar && OperandDType(instruction, 0) == DType::kF32)
      return EmitF32Op(instruction);
    return Emitter::EmitInstruction(instruction);
  }

  // The assembler may move a read-only load above the wait for the kernel that writes its data.
  llvm::Value* Load(Instruction load) {
    if (starts_early_) load.memory.is_read_only = false;
    return Emitter::EmitInstruction(load);
  }

  llvm::Value* EmitF32Op(const Instruction& instruction) {
    const ScalarOp op = instruction.op;
    if (op == ScalarOp::kGreatest)
      return builder().CreateMaximum(Operand(instruction, 0), Operand(instruction, 1));
    if (op == ScalarOp::kLeast)
      return builder().CreateMinimum(Operand(instruction, 0), Operand(instruction, 1));
    if (op == ScalarOp::kDivBounded) {
      return ByLane(instruction,
                    [&](llvm::ArrayRef<llvm::Value*> x) { return DivideBounded(x[0], x[1]); });
    }
    if (op == ScalarOp::kConvert && IsHalf(instruction.type.dtype)) return Narrow(instruction);
    return Emitter::EmitInstruction(instruction);
  }

  llvm::Value* Narrow(const Instruction& instruction) {
    llvm::IRBuilder<>& b = builder();
    llvm::Type* const half =
        instruction.type.dtype == DType::kF16 ? b.getHalfTy() : b.getBFloatTy();
    const auto narrow = [&](llvm::ArrayRef<llvm::Value*> x) {
      llvm::Type* const type = x[0]->getType();
      return b.CreateBitCast(b.CreateFPTrunc(x[0], type->getWithNewType(half)),
                             type->getWithNewType(b.getInt16Ty()));
    };
    // LLVM 21 folds the rounding of a pair into its store, and then stores the low bits.
    return instruction.type.lanes == 2 ? ByLane(instruction, narrow)
                                       : narrow(Operand(instruction, 0));
  }

  llvm::Value* ByLane(const Instruction& instruction,
                      llvm::function_ref<llvm::Value*(llvm::ArrayRef<llvm::Value*>)> emit) {
    llvm::IRBuilder<>& b = builder();
    const int lanes = instruction.type.lanes;
    llvm::Value* result = llvm::PoisonValue::get(LlvmType(b, instruction.type));
    for (int lane = 0; lane < lanes; ++lane) {
      llvm::SmallVector<llvm::Value*, 2> operands;
      for (size_t i = 0; i < instruction.operands.size(); ++i) {
        llvm::Value* const operand = Operand(instruction, i);
        operands.push_back(lanes == 1 ? operand : b.CreateExtractElement(operand, lane));
      }
      result = lanes == 1 ? emit(operands) : b.CreateInsertElement(result, emit(operands), lane);
    }
    return result;
  }

  // A full division branches to a slow path for extreme operands, and takes three times as long.
  llvm::Value* DivideBounded(llvm::Value* dividend, llvm::Value* divisor) {
    llvm::IRBuilder<>& b = builder();
    const auto fma = [&](llvm::Value* x, llvm::Value* y, llvm::Value* z) {
      return b.CreateIntrinsic(llvm::Intrinsic::fma, {x->getType()}, {x, y, z});
    };
    llvm::Value* const inverse =
        b.CreateIntrinsic(llvm::Intrinsic::nvvm_rcp_approx_ftz_f, {divisor});
    llvm::Value* const rough = b.CreateFMul(dividend, inverse);
    return fma(fma(b.CreateFNeg(divisor), rough, dividend), inverse, rough);
  }

  // A shuffle moves one 32-bit word.
  llvm::Value* Exchange(llvm::Value* value, uint32_t bit) {
    llvm::IRBuilder<>& b = builder();
    const unsigned bits = value->getType()->getPrimitiveSizeInBits();
    const unsigned count = std::max(1U, bits / 32);
    llvm::Type* const packed = b.getIntNTy(32 * count);
    llvm::Value* words = b.CreateBitCast(
        bits < 32 ? b.CreateZExt(b.CreateBitCast(value, b.getIntNTy(bits)), packed) : value,
        llvm::FixedVectorType::get(b.getInt32Ty(), count));
    for (unsigned i = 0; i < count; ++i) {
      llvm::Value* const word = b.CreateIntrinsic(
          llvm::Intrinsic::nvvm_shfl_sync_bfly_i32,
          {b.getInt32(~0U), b.CreateExtractElement(words, i), b.getInt32(bit), b.getInt32(31)});
      words = b.CreateInsertElement(words, word, i);
    }
    if (bits < 32) words = b.CreateTrunc(b.CreateBitCast(words, packed), b.getIntNTy(bits));
    return b.CreateBitCast(words, value->getType());
  }

  void Report(llvm::Value* mask, int64_t status) {
    llvm::IRBuilder<>& b = builder();
    EmitIf(mask->getType()->isVectorTy() ? b.CreateOrReduce(mask) : mask, [&] {
      b.CreateStore(b.getInt32(status), function().getArg(function().arg_size() - 1));
    });
  }

  const bool starts_early_;
  llvm::GlobalVariable* shared_ = nullptr;  // The module owns it.
};

}  // namespace

std::unique_ptr<Emitter> NewEmitter(llvm::Module& module, const Target& target) {
  return std::make_unique<CudaEmitter>(module, target);
}

}  // namespace opkiln::cuda
