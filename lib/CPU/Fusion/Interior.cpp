#include "CPU/Fusion/Interior.h"

#include "Analysis/Bodies.h"
#include "Analysis/Lanes.h"
#include "CPU/Fusion/Bounds.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/Utils.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilewright {
namespace {

using Predicate = Emitter::Predicate;

constexpr int64_t kLongestRow = 256;
constexpr int64_t kFewestRows = 4;
/// Beside more arithmetic than this, finding runs does not show.
constexpr unsigned kMostCost = 80;

/// The operations of a body that are simpler inside the tensor, and the test that says they are.
class Assumptions {
public:
  Assumptions(Emitter &b, linalg::GenericOp op)
      : b(b), op(op), bounds(b, op), all(b.boolean(true)) {
    for (Operation &inner : *op.getBody()) {
      if (auto read = dyn_cast<tw::ReadOp>(inner))
        visitAccess(read.getAddress(), read.getMask());
      if (auto write = dyn_cast<tw::WriteOp>(inner))
        visitAccess(write.getAddress(), write.getMask());
    }
  }

  Value hold() { return b.both(all, bounds.hold()); }

  SmallVector<Operation *> trueComparisons, idleRemainders, exactExtensions;

private:
  bool isNew(Operation *inner) {
    return inner && inner->getBlock() == op.getBody() && seen.insert(inner).second;
  }

  void visitAccess(Value address, Value mask) {
    visitMask(mask);
    visitIndex(address);
  }

  void visitMask(Value mask) {
    Operation *source = mask.getDefiningOp();
    if (!isa_and_nonnull<arith::AndIOp, arith::CmpIOp>(source) || !isNew(source))
      return;
    auto comparison = dyn_cast<arith::CmpIOp>(source);
    if (!comparison) {
      for (Value part : source->getOperands())
        visitMask(part);
      return;
    }
    Predicate predicate = comparison.getPredicate();
    bool isLess = predicate == Predicate::slt || predicate == Predicate::sle;
    if (!isLess && predicate != Predicate::sgt && predicate != Predicate::sge)
      return;
    auto left = bounds.of(comparison.getLhs()), right = bounds.of(comparison.getRhs());
    if (!left || !right)
      return;
    all = b.both(all, isLess ? b.compare(predicate, left->high, right->low)
                             : b.compare(predicate, left->low, right->high));
    trueComparisons.push_back(source);
  }

  void visitIndex(Value index) {
    Operation *source = index.getDefiningOp();
    if (!source || !isa<arith::ArithDialect>(source->getDialect()) || !isNew(source))
      return;
    for (Value operand : source->getOperands())
      visitIndex(operand);
    if (isa<arith::ExtSIOp>(source) && elementBits(source->getOperand(0).getType()) > 1 &&
        bounds.of(source->getOperand(0)))
      exactExtensions.push_back(source);
    if (isa<arith::RemSIOp>(source) && !Division::match(source)->divisor && bounds.of(index)) {
      all = b.both(all, b.compare(Predicate::slt, bounds.of(source->getOperand(0))->high,
                                  bounds.of(source->getOperand(1))->low));
      idleRemainders.push_back(source);
    }
  }

  Emitter &b;
  linalg::GenericOp op;
  BoundsEmitter bounds;
  Value all;
  DenseSet<Operation *> seen;
};

/// Recomputes integers in a wider type, given that the sums and products that vary do not wrap.
class Widener {
public:
  explicit Widener(Operation *extension) : b(extension), type(extension->getResult(0).getType()) {}

  Value widen(Value value) {
    Operation *source = value.getDefiningOp();
    if (!varies(value))
      return b.resize(value, type);
    if (isa<arith::IndexCastOp>(source))
      return b.resize(source->getOperand(0), type);
    if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(source))
      return b.resize(value, type);
    if (!widened.contains(value)) {
      Value left = widen(source->getOperand(0)), right = widen(source->getOperand(1));
      Operation *wide =
          b.create(b.getLoc(), source->getName().getIdentifier(), {left, right}, type);
      widened[value] = wide->getResult(0);
    }
    return widened[value];
  }

private:
  bool varies(Value value) {
    return llvm::any_of(
        llvm::seq(cast<linalg::GenericOp>(b.getBlock()->getParentOp()).getNumLoops()),
        [&](unsigned axis) { return !lanes.along(value, axis).isUniform(); });
  }

  Emitter b;
  Type type;
  LaneAnalysis lanes;
  DenseMap<Value, Value> widened;
};

void simplify(const Assumptions &assumed, const IRMapping &copies) {
  for (Operation *original : assumed.trueComparisons)
    copies.lookup(original)->getResult(0).replaceAllUsesWith(
        Emitter(copies.lookup(original)).boolean(true));
  for (Operation *original : assumed.idleRemainders)
    copies.lookup(original)->getResult(0).replaceAllUsesWith(
        copies.lookup(original)->getOperand(0));
  for (Operation *original : assumed.exactExtensions) {
    Operation *extension = copies.lookup(original);
    extension->getResult(0).replaceAllUsesWith(Widener(extension).widen(extension->getOperand(0)));
  }
}

} // namespace

void specializeInterior(linalg::GenericOp op) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  if (extents.size() < 2 || !isVectorizable(op) || laneCost(op) > kMostCost)
    return;
  int64_t row = extents[innermostAxis(extents)];
  if (row > kLongestRow || ShapedType::getNumElements(extents) / row < kFewestRows)
    return;

  Emitter b(op);
  Assumptions assumed(b, op);
  if (assumed.trueComparisons.empty() && assumed.idleRemainders.empty() &&
      assumed.exactExtensions.empty())
    return;
  auto version = [&](bool isInterior) -> SmallVector<Value> {
    IRMapping copies;
    Operation *copy = b.clone(*op, copies);
    if (isInterior)
      simplify(assumed, copies);
    eraseUnusedOperations(copy);
    return copy->getResults();
  };
  op->replaceAllUsesWith(b.branch(
      assumed.hold(), op.getResultTypes(), [&] { return version(true); },
      [&] { return version(false); }));
  op.erase();
}

} // namespace tilewright
