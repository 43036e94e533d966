// These targets keep the default `Tuning`, since no such processor has been timed.

#include "CPU/Target/AArch64.h"

#include "Processor.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace mlir;

namespace tilewright::aarch64 {

/// `tbl` picks bytes, so the index `i` becomes the four bytes `4 * i` to `4 * i + 3`.
static Value permute(Emitter &b, Value source, Value indices) {
  auto bytes = VectorType::get(16, b.getI8Type());
  Value table = LLVM::BitcastOp::create(b, bytes, source);
  Value picks = LLVM::BitcastOp::create(b, bytes, b.add(b.mul(indices, 0x04040404), 0x03020100));
  return LLVM::BitcastOp::create(b, source.getType(),
                                 callIntrinsic(b, "llvm.aarch64.neon.tbl1", table, {table, picks}));
}

static Type bytes(MLIRContext *context) { return IntegerType::get(context, 8); }
static Type bfloats(MLIRContext *context) { return BFloat16Type::get(context); }

/// The instructions for one row can take their last operand by lane, so that is the left one.
static DotInstruction dot(StringRef name, Type (*operandType)(MLIRContext *), int64_t rows) {
  auto emit = [=](Emitter &b, Value lhs, Value rhs, Value sums) {
    if (rows == 1)
      std::swap(lhs, rhs);
    return callIntrinsic(b, name, sums, {sums, lhs, rhs});
  };
  return {.operandType = operandType, .emit = emit, .rows = rows};
}

/// `fmaxnm` and `fminnm` skip a quiet NaN, but answer a signalling one with NaN. The next step of a
/// reduction would drop that, and the maximum so far with it.
static void skipSignallingNans(llvm::Function &function) {
  using namespace llvm::Intrinsic;
  auto quiet = [](llvm::Use &use) {
    llvm::IRBuilder<> b(cast<llvm::Instruction>(use.getUser()));
    if (!isa<llvm::Constant>(use))
      use.set(b.CreateUnaryIntrinsic(llvm::Intrinsic::canonicalize, use));
  };
  for (llvm::Instruction &instruction : llvm::instructions(function)) {
    // LLVM would select them for `x > 0 ? x : 0` too.
    llvm::Value *left = nullptr, *right = nullptr;
    if (isa<llvm::SelectInst>(instruction) &&
        llvm::matchSelectPattern(&instruction, left, right).NaNBehavior == llvm::SPNB_RETURNS_OTHER)
      if (auto *test = dyn_cast<llvm::FCmpInst>(instruction.getOperand(0)))
        llvm::for_each(test->operands(), quiet);
    auto *call = dyn_cast<llvm::IntrinsicInst>(&instruction);
    ID id = call ? call->getIntrinsicID() : not_intrinsic;
    if (id == maxnum || id == minnum)
      call->setCalledFunction(getOrInsertDeclaration(
          function.getParent(), id == maxnum ? maximumnum : minimumnum, call->getType()));
    else if (id == vector_reduce_fmax || id == vector_reduce_fmin)
      quiet(call->getArgOperandUse(0));
  }
}

/// Each feature adds to what the ones before it give.
static Target withFeatures(StringRef name, uint32_t features) {
  std::string llvmFeatures = "+neon";
  Target target;
  target.name = name;
  target.triple = "aarch64-unknown-linux-gnu";
  target.features = features;
  target.vectorBits = 128;
  target.vectorRegisters = 32;
  target.hasFma = target.hasHalfConversion = target.multipliesByLane = true;
  // Multiplying by lane needs the right operand as KxN.
  target.tuning.mostRowsAlongK = 0;
  target.reordersAccesses = true;
  target.widestSwapBytes = 16;
  target.permute = permute;
  target.selectInstructions = skipSignallingNans;
  if (features & runtime::NeonDot) {
    llvmFeatures += ",+dotprod,+lse";
    target.dots = {dot("llvm.aarch64.neon.sdot", bytes, 1)};
  }
  if (features & runtime::NeonBf16) {
    // In LLVM's model of a Neoverse V2, a pair of loads takes three slots and two loads take two.
    llvmFeatures += ",+bf16,+i8mm,+disable-ldp";
    target.dots.insert(target.dots.begin(), {dot("llvm.aarch64.neon.smmla", bytes, 2),
                                             dot("llvm.aarch64.neon.bfmmla", bfloats, 2),
                                             dot("llvm.aarch64.neon.bfdot", bfloats, 1)});
  }
  target.configureLlvm = [=](llvm::Function &function, StringRef chip) {
    function.addFnAttr("target-cpu", "generic");
    function.addFnAttr("target-features", llvmFeatures);
    function.addFnAttr("tune-cpu", chip);
  };
  return target;
}

SmallVector<Target, 0> targets() {
  using enum runtime::Feature;
  return {withFeatures("neon", Neon), withFeatures("neondot", Neon | NeonDot),
          withFeatures("neonbf16", Neon | NeonDot | NeonBf16)};
}

} // namespace tilewright::aarch64
