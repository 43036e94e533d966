#include "CPU/Target/X86.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Support/KnownBits.h"

namespace tilewright::x86 {

/// AVX's intrinsic that loads or stores one register of `type`, where `verb` says which.
static llvm::Intrinsic::ID maskedMove(llvm::StringRef verb, llvm::Type *type) {
  bool isFloat = type->isFPOrFPVectorTy(), isLong = type->getScalarSizeInBits() == 64;
  const char *element = isFloat ? (isLong ? ".pd" : ".ps") : (isLong ? ".q" : ".d");
  return llvm::Intrinsic::lookupIntrinsicID(
      ((isFloat ? "llvm.x86.avx.mask" : "llvm.x86.avx2.mask") + verb + element +
       (type->getPrimitiveSizeInBits() == 256 ? ".256" : ""))
          .str());
}

static void splitIntoRegisters(llvm::IntrinsicInst *access, bool isLoad) {
  llvm::IRBuilder<> b(access);
  llvm::Value *pointer = access->getArgOperand(isLoad ? 0 : 1);
  llvm::Value *mask = access->getArgOperand(isLoad ? 1 : 2);
  // What a store writes, or what a load gives where the mask is false.
  llvm::Value *data = access->getArgOperand(isLoad ? 2 : 0);
  auto *type = llvm::cast<llvm::FixedVectorType>(data->getType());
  unsigned lanes = type->getNumElements(), bits = type->getScalarSizeInBits();
  unsigned step = (lanes * bits > 128 ? 256 : 128) / bits;
  auto *piece = llvm::FixedVectorType::get(type->getElementType(), step);
  llvm::Value *signs = b.CreateSExt(mask, llvm::VectorType::getInteger(type));

  llvm::SmallVector<llvm::Value *> loaded;
  for (unsigned first = 0; first < lanes; first += step) {
    auto part = [&](llvm::Value *whole) { // Padded with zeros.
      llvm::SmallVector<int> picks;
      for (unsigned lane = first; lane < first + step; ++lane)
        picks.push_back(static_cast<int>(std::min(lane, lanes)));
      return b.CreateShuffleVector(whole, llvm::Constant::getNullValue(whole->getType()), picks);
    };
    llvm::Value *at = b.CreateConstGEP1_32(type->getElementType(), pointer, first);
    llvm::Value *live = part(signs);
    llvm::KnownBits known = llvm::computeKnownBits(live, access->getDataLayout());
    if (isLoad && known.isZero())
      loaded.push_back(llvm::Constant::getNullValue(piece));
    else if (isLoad && known.isAllOnes())
      loaded.push_back(b.CreateAlignedLoad(piece, at, llvm::Align(1)));
    else if (isLoad)
      loaded.push_back(b.CreateIntrinsic(maskedMove("load", piece), {}, {at, live}));
    else if (known.isAllOnes())
      b.CreateAlignedStore(part(data), at, llvm::Align(1));
    else if (!known.isZero())
      b.CreateIntrinsic(maskedMove("store", piece), {}, {at, live, part(data)});
  }
  if (isLoad) {
    llvm::Value *result =
        b.CreateShuffleVector(loaded.size() == 1 ? loaded[0] : llvm::concatenateVectors(b, loaded),
                              llvm::createSequentialMask(0, lanes, 0));
    bool isZeroFilled = data == llvm::Constant::getNullValue(type);
    access->replaceAllUsesWith(isZeroFilled ? result : b.CreateSelect(mask, result, data));
  }
  access->eraseFromParent();
}

void selectMaskedMoves(llvm::Function &function) {
  for (llvm::Instruction &instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    auto *call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    bool isLoad = call && call->getIntrinsicID() == llvm::Intrinsic::masked_load;
    if (!isLoad && (!call || call->getIntrinsicID() != llvm::Intrinsic::masked_store))
      continue;
    unsigned bits = call->getArgOperand(isLoad ? 2 : 0)->getType()->getScalarSizeInBits();
    if (bits == 32 || bits == 64)
      splitIntoRegisters(call, isLoad);
  }
}

void hideStoreMasks(llvm::Function &function) {
  constexpr unsigned kMaskOperand = 2, kNarrowestMask = 8;
  for (llvm::Instruction &instruction : llvm::instructions(function)) {
    auto *store = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (!store || store->getIntrinsicID() != llvm::Intrinsic::masked_store ||
        !store->getArgOperand(0)->getType()->isIntOrIntVectorTy())
      continue;
    llvm::IRBuilder<> b(store);
    llvm::Value *mask = store->getArgOperand(kMaskOperand);
    unsigned lanes = llvm::cast<llvm::FixedVectorType>(mask->getType())->getNumElements();
    mask = b.CreateShuffleVector(
        mask, llvm::createSequentialMask(0, lanes, std::max(lanes, kNarrowestMask) - lanes));
    auto *identity = llvm::FunctionType::get(mask->getType(), mask->getType(), /*isVarArg=*/false);
    mask = b.CreateCall(llvm::InlineAsm::get(identity, "", "=k,0", /*hasSideEffects=*/false), mask);
    store->setArgOperand(kMaskOperand,
                         b.CreateShuffleVector(mask, llvm::createSequentialMask(0, lanes, 0)));
  }
}

} // namespace tilewright::x86
