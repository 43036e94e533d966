#include "CPU/Target/X86.h"

#include "Processor.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace mlir;

namespace tilewright::x86 {

static auto permutation(StringRef name) {
  return
      [=](Emitter &b, Value x, Value indices) { return callIntrinsic(b, name, x, {x, indices}); };
}

static Value scaleOrZero(Emitter &b, Value x, Value exponent, Value keep) {
  constexpr int kCurrentRounding = 4;
  return callIntrinsic(b, "llvm.x86.avx512.mask.scalef.ps.512", x,
                       {x, exponent, b.zero(x.getType()),
                        LLVM::BitcastOp::create(b, b.getI16Type(), keep),
                        b.integer(b.getI32Type(), kCurrentRounding)});
}

static DotInstruction integerDot(StringRef name) {
  return {[](MLIRContext *context) -> Type { return IntegerType::get(context, 16); },
          [=](Emitter &b, Value lhs, Value rhs, Value sums) {
            return b.add(sums, callIntrinsic(b, name, sums, {lhs, rhs}));
          },
          /*isFused=*/false};
}

static DotInstruction byteDot() {
  return {[](MLIRContext *context) -> Type { return IntegerType::get(context, 8); },
          [](Emitter &b, Value lhs, Value rhs, Value sums) {
            return callIntrinsic(b, "llvm.x86.avx512.vpdpbusd.512", sums, {sums, rhs, lhs});
          },
          /*isFused=*/true, /*isRightUnsigned=*/true};
}

static DotInstruction bfloatDot() {
  return {[](MLIRContext *context) -> Type { return BFloat16Type::get(context); },
          [](Emitter &b, Value lhs, Value rhs, Value sums) {
            return callIntrinsic(b, "llvm.x86.avx512bf16.dpbf16ps.512", sums, {sums, lhs, rhs});
          }};
}

/// Our passes prefetch into the second level. Skylake's server cores do better with the first.
static void tunePrefetches(llvm::Function &function, StringRef tunedFor) {
  constexpr unsigned kLocalityOperand = 2, kFirstLevel = 3;
  if (!llvm::is_contained({"skylake-avx512", "cascadelake", "cooperlake"}, tunedFor))
    return;
  for (llvm::Instruction &instruction : llvm::instructions(function))
    if (auto *prefetch = dyn_cast<llvm::IntrinsicInst>(&instruction);
        prefetch && prefetch->getIntrinsicID() == llvm::Intrinsic::prefetch)
      prefetch->setArgOperand(
          kLocalityOperand,
          llvm::ConstantInt::get(llvm::Type::getInt32Ty(function.getContext()), kFirstLevel));
}

/// Each feature adds to what the ones before it give.
static Target withFeatures(StringRef name, uint32_t features) {
  StringRef llvmCpu = "x86-64", llvmFeatures;
  Target target;
  target.name = name;
  target.triple = "x86_64-pc-linux-gnu";
  target.features = features | runtime::Sse2;
  target.vectorBits = 128;
  target.vectorRegisters = 16;
  target.widestSwapBytes = 8;
  target.dots = {integerDot("llvm.x86.sse2.pmadd.wd")};
  if (features & runtime::Avx2) {
    llvmCpu = "x86-64-v3";
    target.vectorBits = 256;
    target.hasFma = target.hasHalfConversion = true;
    target.narrowestMaskedBits = 32;
    target.widestSwapBytes = 16;
    target.permute = permutation("llvm.x86.avx2.permd");
    target.dots = {integerDot("llvm.x86.avx2.pmadd.wd")};
    target.selectInstructions = selectMaskedMoves;
  }
  if (features & runtime::Avx512) {
    llvmCpu = "x86-64-v4";
    target.vectorBits = 512;
    target.vectorRegisters = 32;
    target.narrowestMaskedBits = 8;
    target.hasMaskedGather = true;
    target.permute = permutation("llvm.x86.avx512.permvar.si.512");
    target.scaleOrZero = scaleOrZero;
    target.dots = {integerDot("llvm.x86.avx512.pmaddw.d.512")};
    target.selectInstructions = hideStoreMasks;
  }
  if (features & runtime::Avx512Bf16) {
    llvmFeatures = "+avx512bf16,+avx512vnni";
    target.dots.insert(target.dots.begin(), byteDot());
    target.dots.push_back(bfloatDot());
  }
  target.configureLlvm = [=, bits = target.vectorBits](llvm::Function &function, StringRef chip) {
    function.addFnAttr("target-cpu", llvmCpu);
    function.addFnAttr("target-features", llvmFeatures);
    function.addFnAttr("tune-cpu", chip);
    // Otherwise LLVM splits 512-bit vectors in two.
    for (StringRef width : {"prefer-vector-width", "min-legal-vector-width"})
      function.addFnAttr(width, std::to_string(bits));
    tunePrefetches(function, chip);
  };
  return target;
}

SmallVector<Target, 0> targets() {
  using enum runtime::Feature;
  return {withFeatures("baseline", 0), withFeatures("avx2", Avx2),
          withFeatures("avx512", Avx2 | Avx512),
          withFeatures("avx512bf16", Avx2 | Avx512 | Avx512Bf16)};
}

} // namespace tilewright::x86
