#include "Transforms/GuardDivision.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Operator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/KnownBits.h"

using namespace llvm;

namespace tilewright {
namespace {

/// Whether `op` is a sum or product whose promise not to wrap follows from its operands' ranges.
bool keepsWrapFlags(const Operator *op, const SimplifyQuery &query) {
  bool isSum = op->getOpcode() == Instruction::Add;
  if (!isSum && op->getOpcode() != Instruction::Mul)
    return false;
  KnownBits lhs = computeKnownBits(op->getOperand(0), query);
  KnownBits rhs = computeKnownBits(op->getOperand(1), query);
  unsigned bits = isSum ? std::max(lhs.countMaxActiveBits(), rhs.countMaxActiveBits()) + 1
                        : lhs.countMaxActiveBits() + rhs.countMaxActiveBits();
  return bits < lhs.getBitWidth();
}

/// LLVM's proofs hold "unless the value is poison", and a masked-off lane may well be: `1 << x`
/// counts as nonzero for any `x`. Arguments and plain loads are taken to be defined.
bool mayBePoison(const Value *value, const SimplifyQuery &query, unsigned depth = 0) {
  if (isa<Argument, LoadInst>(value) || isGuaranteedNotToBeUndefOrPoison(value))
    return false;
  if (const Value *scalar = value->getType()->isVectorTy() ? getSplatValue(value) : nullptr)
    return mayBePoison(scalar, query, depth);
  const auto *op = dyn_cast<Operator>(value);
  if (!op || depth == MaxAnalysisRecursionDepth ||
      (canCreateUndefOrPoison(op) && !keepsWrapFlags(op, query)))
    return true;
  return any_of(op->operands(),
                [&](const Value *input) { return mayBePoison(input, query, depth + 1); });
}

/// Whether no lane of `value` equals `excluded`.
bool neverEquals(Value *value, const APInt &excluded, const SimplifyQuery &query) {
  using namespace PatternMatch;
  if (mayBePoison(value, query))
    return false;
  if (match(value, m_SpecificInt_ICMP(ICmpInst::ICMP_NE, excluded)))
    return true;
  if (excluded.isZero())
    return isKnownNonZero(value, query);
  KnownBits known = computeKnownBits(value, query);
  return known.Zero.intersects(excluded) || known.One.intersects(~excluded) ||
         (excluded.isMinSignedValue() && ComputeNumSignBits(value, query.DL) > 1);
}

struct Hazard {
  BinaryOperator *division;
  bool overflows;
};

/// The new divisor depends on the old one alone, so it stays uniform and loop-invariant.
void guard(Hazard hazard) {
  BinaryOperator *division = hazard.division;
  Type *type = division->getType();
  IRBuilder<> builder(division);
  Value *divisor = builder.CreateFreeze(division->getOperand(1), "divisor");
  Value *unsafe = builder.CreateIsNull(divisor, "is.zero");
  Value *negates = nullptr;
  if (hazard.overflows) {
    negates = builder.CreateICmpEQ(divisor, Constant::getAllOnesValue(type), "is.minus.one");
    unsafe = builder.CreateOr(unsafe, negates, "is.unsafe");
  }
  division->setOperand(1, builder.CreateSelect(unsafe, ConstantInt::get(type, 1), divisor, "safe"));
  if (!negates || division->getOpcode() != Instruction::SDiv)
    return;

  builder.SetInsertPoint(division->getNextNode());
  Value *negated = builder.CreateNeg(division->getOperand(0), "negated");
  Value *quotient = builder.CreateSelect(negates, negated, division, "quotient");
  division->replaceUsesWithIf(quotient, [&](Use &use) { return use.getUser() != quotient; });
}

/// In one bit, 1 is -1 and so no safe signed divisor. Every defined result is known without one.
void foldOneBit(BinaryOperator *division) {
  bool isQuotient = is_contained({Instruction::SDiv, Instruction::UDiv}, division->getOpcode());
  division->replaceAllUsesWith(isQuotient ? division->getOperand(0)
                                          : Constant::getNullValue(division->getType()));
  division->eraseFromParent();
}

} // namespace

bool guardDivision(Function &function) {
  std::optional<DominatorTree> dominators;
  SmallVector<Hazard> hazards;
  for (Instruction &op : instructions(function)) {
    if (!op.isIntDivRem())
      continue;
    if (!dominators)
      dominators.emplace(function);
    SimplifyQuery query(function.getDataLayout(), &*dominators, /*AC=*/nullptr, &op);
    unsigned width = op.getType()->getScalarSizeInBits();
    bool overflows = is_contained({Instruction::SDiv, Instruction::SRem}, op.getOpcode()) &&
                     !neverEquals(op.getOperand(1), APInt::getAllOnes(width), query) &&
                     !neverEquals(op.getOperand(0), APInt::getSignedMinValue(width), query);
    if (overflows || !neverEquals(op.getOperand(1), APInt::getZero(width), query))
      hazards.push_back({cast<BinaryOperator>(&op), overflows});
  }
  for (Hazard hazard : hazards) {
    if (hazard.division->getType()->isIntOrIntVectorTy(1))
      foldOneBit(hazard.division);
    else
      guard(hazard);
  }
  return !hazards.empty();
}

} // namespace tilewright
