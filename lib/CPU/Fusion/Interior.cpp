#include "CPU/Fusion/Interior.h"

#include "Analysis/Bodies.h"
#include "Analysis/Stride.h"
#include "CPU/Fusion/Transforms.h"
#include "Dialect/TW/Attributes.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/Utils.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilewright {
namespace {

using Predicate = Emitter::Predicate;

constexpr int64_t kLongestRow = 256;
constexpr int64_t kFewestRows = 4;
/// If a lane costs more than this, the search for runs is too small a part to matter.
constexpr unsigned kMostCost = 80;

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
        [&](unsigned axis) { return !strides.along(value, axis).isUniform(); });
  }

  Emitter b;
  Type type;
  StrideAnalysis strides;
  DenseMap<Value, Value> widened;
};

} // namespace

Interior::Interior(Emitter &b, linalg::GenericOp op)
    : b(b), op(op), bounds(b, op), all(b.boolean(true)) {
  auto visit = [&](auto access) {
    visitMask(access.getMask());
    visitIndex(access.getAddress());
  };
  llvm::for_each(op.getOps<tw::ReadOp>(), visit);
  llvm::for_each(op.getOps<tw::WriteOp>(), visit);
}

bool Interior::isNew(Operation *inner) {
  return inner && inner->getBlock() == op.getBody() && seen.insert(inner).second;
}

void Interior::visitMask(Value mask) {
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

void Interior::visitIndex(Value index) {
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

bool Interior::isSimpler() const {
  return !trueComparisons.empty() || !idleRemainders.empty() || !exactExtensions.empty();
}

linalg::GenericOp Interior::emitLoop() {
  IRMapping copies;
  auto loop = cast<linalg::GenericOp>(b.clone(*op, copies));
  auto replace = [&](ArrayRef<Operation *> originals, function_ref<Value(Operation *)> simpler) {
    for (Operation *original : originals)
      copies.lookup(original)->getResult(0).replaceAllUsesWith(simpler(copies.lookup(original)));
  };
  replace(trueComparisons, [](Operation *copy) { return Emitter(copy).boolean(true); });
  replace(idleRemainders, [](Operation *copy) { return copy->getOperand(0); });
  replace(exactExtensions,
          [](Operation *copy) { return Widener(copy).widen(copy->getOperand(0)); });
  eraseUnusedOperations(loop);
  return loop;
}

static void specializeInterior(linalg::GenericOp op) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  if (extents.size() < 2 || !isVectorizable(op) || laneCost(op) > kMostCost)
    return;
  int64_t row = extents[innermostAxis(extents)];
  if (row > kLongestRow || ShapedType::getNumElements(extents) / row < kFewestRows)
    return;

  Emitter b(op);
  Interior interior(b, op);
  if (!interior.isSimpler())
    return;
  SmallVector<Value> results = b.branch(
      interior.emitTest(), op.getResultTypes(),
      [&] { return SmallVector<Value>(interior.emitLoop().getResults()); },
      [&] { return SmallVector<Value>(b.clone(*op)->getResults()); });
  replaceOperation(op, results);
}

void specializeInteriors(func::FuncOp kernel) {
  kernel.walk([](linalg::GenericOp op) {
    // The load of a borrowed matrix runs only for the tiles that are not interior.
    if (!op->removeAttr(tw::kBorrowed))
      specializeInterior(op);
  });
}

} // namespace tilewright
