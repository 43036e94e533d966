// Constants are for addresses and masks. If LLVM and ptxas also knew them where floats are
// computed, they would round otherwise: a quotient by a constant takes another reciprocal, and a
// product fuses with a sum once the select between them is gone. One trial need not show that. So
// there each value gains a zero that only the launch knows.

#include "GPU/Tune/Constants.h"

#include "Analysis/Origins.h"
#include "Dialect/Emitter.h"
#include "GPU/Analysis/Contraction.h"
#include "GPU/Specialize/SpecializeIndices.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright::nvidia {

/// The zero is a multiple of this, so that masks stay as wide as any access.
constexpr int64_t kFactorOfZero = 16;
constexpr StringLiteral kChangesRoundingHere = "a constant might change a rounding here";

static bool givesFloats(Operation *op) {
  return llvm::any_of(op->getResultTypes(),
                      [](Type type) { return isa<FloatType>(getElementTypeOrSelf(type)); });
}

static bool isTruth(Value value) { return getElementTypeOrSelf(value).isInteger(1); }

/// The uses of integers that become floats, choose between floats, or count steps on floats.
static SetVector<OpOperand *> inputsOfFloats(tt::FuncOp kernel) {
  SetVector<OpOperand *> uses;
  SmallVector<Value> conditions;
  auto note = [&](OpOperand &use) {
    if (isTruth(use.get()))
      conditions.push_back(use.get());
    else if (getElementTypeOrSelf(use.get()).isSignlessInteger())
      uses.insert(&use);
  };
  kernel.walk([&](Operation *op) {
    // A loop around `dot` is too long to be unrolled, and its schedule gains from a known length.
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      if (givesFloats(op) && !hasDot(op))
        note(loop.getUpperBoundMutable());
    } else if (isa<cf::CondBranchOp, scf::ConditionOp>(op) ||
               (isa<scf::IfOp>(op) && containsOperation(op, givesFloats))) {
      note(op->getOpOperand(0));
    } else if (givesFloats(op) && op->getNumRegions() == 0 && isMemoryEffectFree(op)) {
      llvm::for_each(op->getOpOperands(), note);
    }
  });
  DenseSet<Value> deciding = backwardSliceOf(conditions, isTruth);
  kernel.walk([&](arith::CmpIOp test) {
    if (deciding.contains(test) && !isTruth(test.getLhs()))
      uses.insert(&test->getOpOperand(test.getLhs().getDefiningOp<tt::SplatOp>() ? 0 : 1));
  });
  return uses;
}

/// Both sides count for a comparison, and all three bounds for a loop.
static bool dependsOn(OpOperand &use, tt::FuncOp kernel, ArrayRef<ConstantArgument> constants) {
  SmallVector<Value> inputs{use.get()};
  if (auto test = dyn_cast<arith::CmpIOp>(use.getOwner()))
    inputs = {test.getLhs(), test.getRhs()};
  else if (auto loop = dyn_cast<scf::ForOp>(use.getOwner()))
    inputs = {loop.getLowerBound(), loop.getUpperBound(), loop.getStep()};
  DenseSet<Value> sources = backwardSliceOf(inputs);
  return llvm::any_of(constants, [&](ConstantArgument constant) {
    return sources.contains(kernel.getArgument(constant.first));
  });
}

static Value withZero(Emitter &b, Value value, Value zero) {
  if (auto splat = value.getDefiningOp<tt::SplatOp>())
    return tt::SplatOp::create(b, value.getType(), withZero(b, splat.getSrc(), zero));
  zero = b.resize(zero, getElementTypeOrSelf(value));
  if (isa<TensorType>(value.getType()))
    zero = tt::SplatOp::create(b, value.getType(), zero);
  return b.add(value, zero);
}

/// A copy of the arithmetic behind a scalar, which `copies` maps to its new values.
static Value copyOf(Emitter &b, Value scalar, DenseMap<Value, Value> &copies) {
  Operation *op = scalar.getDefiningOp();
  if (!op || !isa<arith::ArithDialect>(op->getDialect()) || op->getNumResults() != 1)
    return scalar;
  if (!copies.contains(scalar)) {
    auto operands =
        llvm::map_to_vector(op->getOperands(), [&](Value v) { return copyOf(b, v, copies); });
    Operation *copy = b.clone(*op);
    copy->setOperands(operands);
    copies[scalar] = copy->getResult(0);
  }
  return copies[scalar];
}

/// Gives `test` arithmetic of its own. Both join `unfolded`.
static void copyOperands(Operation *test, DenseSet<Operation *> &unfolded) {
  Emitter b(test);
  DenseMap<Value, Value> copies;
  for (OpOperand &side : test->getOpOperands())
    side.set(copyOf(b, side.get(), copies));
  unfolded.insert(test);
  for (Value copy : llvm::make_second_range(copies))
    unfolded.insert(copy.getDefiningOp());
}

/// Of each access along each axis. Triton derives its layouts from them.
static SmallVector<int64_t> widthsIn(tt::FuncOp kernel, const AxisInfo &axes) {
  SmallVector<int64_t> widths;
  for (Operation *access : findOperations(kernel, tt::isAccess))
    for (unsigned axis : llvm::seq(axes.of(access->getOperand(0)).axes.size()))
      widths.push_back(axes.vectorWidth(access, axis));
  return widths;
}

/// Triton will fold these anyway, so our analyses must see what its own will.
static void foldIntegers(tt::FuncOp kernel) {
  auto isConstant = [](Value value) { return matchPattern(value, m_Constant()); };
  for (Operation *op : findOperations(kernel)) {
    if (op->getNumResults() != 1 || op->getNumOperands() == 0 ||
        !op->getDiscardableAttrs().empty() ||
        !getElementTypeOrSelf(op->getResult(0)).isSignlessInteger())
      continue;
    Emitter b(op);
    SmallVector<Value> folded;
    if (APInt number; (isa<tt::SplatOp>(op) || tt::rearrangesLanes(op)) &&
                      matchPattern(op->getOperand(0), m_ConstantInt(&number)))
      replaceOperation(op, b.integer(op->getResult(0).getType(), number.getSExtValue()));
    else if (isa<arith::ArithDialect>(op->getDialect()) &&
             llvm::all_of(op->getOperands(), isConstant) && succeeded(b.tryFold(op, folded)) &&
             !folded.empty())
      replaceOperation(op, folded);
  }
  eraseUnusedOperations(kernel);
}

LogicalResult foldArguments(tt::FuncOp kernel, ArrayRef<ConstantArgument> constants) {
  for (auto [number, value] : constants)
    if (number >= kernel.getNumArguments() || !isIndexWidth(kernel.getArgument(number).getType()) ||
        !llvm::isIntN(kernel.getArgument(number).getType().getIntOrFloatBitWidth(), value))
      return emitError(kernel.getLoc(), "argument ") << number << " cannot be " << value;
  if (constants.empty())
    return success();

  // A comparison of scalars costs little, so it stays just as it was. The rest gain the zero.
  SmallVector<Operation *> scalarTests;
  SmallVector<OpOperand *> hidden;
  bool mayFoldSelect = holdsFoldableSelect(kernel);
  for (OpOperand *use : inputsOfFloats(kernel)) {
    if (!dependsOn(*use, kernel, constants))
      continue;
    Operation *user = use->getOwner();
    bool isTest = isa<arith::CmpIOp>(user);
    if (isTest && !isa<TensorType>(use->get().getType())) {
      scalarTests.push_back(user);
      continue;
    }
    // LLVM may decide such a comparison whatever the arguments are, and the zero would stop it.
    if (isTest && mayFoldSelect && !use->get().getDefiningOp<tt::SplatOp>())
      return emitError(user->getLoc(), kChangesRoundingHere);
    hidden.push_back(use);
  }

  SmallVector<int64_t> widths = widthsIn(kernel, AxisInfo(kernel));
  DenseSet<Operation *> unfolded;
  for (Operation *test : scalarTests)
    copyOperands(test, unfolded);
  Emitter b(&kernel.front().front());
  for (auto [number, value] : constants) {
    Value argument = kernel.getArgument(number);
    argument.replaceUsesWithIf(b.integer(argument.getType(), value),
                               [&](OpOperand &use) { return !unfolded.contains(use.getOwner()); });
  }
  auto [number, value] = constants.front();
  Value first = kernel.getArgument(number);
  Value zero = b.mul(b.sub(first, b.integer(first.getType(), value)), kFactorOfZero);
  for (OpOperand *use : hidden) {
    Emitter here(use->getOwner());
    use->set(withZero(here, use->get(), zero));
  }
  foldIntegers(kernel);
  AxisInfo axes(kernel);
  if (Operation *sum = widths == widthsIn(kernel, axes)
                           ? nullptr
                           : sumThatConversionsMayPart(kernel, axes, axes))
    return emitError(sum->getLoc(), kChangesRoundingHere);
  emitRemark(kernel.getLoc(), "arguments that are constants: ") << constants.size();
  return success();
}

} // namespace tilewright::nvidia
