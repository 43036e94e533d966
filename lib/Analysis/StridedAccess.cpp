#include "Analysis/StridedAccess.h"

#include "Analysis/Origins.h"
#include "Analysis/Stride.h"
#include "Dialect/Emitter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilewright {
namespace {

using Predicate = arith::CmpIPredicate;

/// The same comparison with its operands exchanged.
Predicate mirror(Predicate predicate) {
  constexpr std::pair<Predicate, Predicate> kPairs[] = {{Predicate::slt, Predicate::sgt},
                                                        {Predicate::sle, Predicate::sge},
                                                        {Predicate::ult, Predicate::ugt},
                                                        {Predicate::ule, Predicate::uge}};
  for (auto [less, greater] : kPairs)
    if (predicate == less || predicate == greater)
      return predicate == less ? greater : less;
  return predicate;
}

class Matcher {
public:
  explicit Matcher(linalg::GenericOp generic) : rank(generic.getNumLoops()) {}

  /// The stride analysis speaks of one axis at a time, so `row * column` has a stride along both.
  /// This asks for one stride per axis that all lanes share.
  bool isStrided(Value value) {
    if (varyingAxes(value).empty() || strided.contains(value))
      return true;
    Operation *op = value.getDefiningOp();
    if (!op || !isLinear(op) ||
        !llvm::all_of(op->getOperands(), [&](Value operand) { return isStrided(operand); }))
      return false;
    if (op->getNumOperands() == 1 &&
        elementBits(op->getOperand(0).getType()) < elementBits(value.getType()))
      access.unwrapped.push_back({op->getOperand(0), isa<arith::ExtSIOp, arith::IndexCastOp>(op)});
    return strided.insert(value).second;
  }

  bool isBox(Value mask) {
    if (varyingAxes(mask).empty()) {
      access.conditions.push_back(mask);
      return true;
    }
    if (auto both = mask.getDefiningOp<arith::AndIOp>())
      return isBox(both.getLhs()) && isBox(both.getRhs());
    auto compare = mask.getDefiningOp<arith::CmpIOp>();
    if (!compare || llvm::is_contained({Predicate::eq, Predicate::ne}, compare.getPredicate()))
      return false;
    return isBound(compare.getLhs(), compare.getPredicate(), compare.getRhs()) ||
           isBound(compare.getRhs(), mirror(compare.getPredicate()), compare.getLhs());
  }

  StridedAccess access;

private:
  SmallVector<unsigned> varyingAxes(Value value) {
    return llvm::filter_to_vector(
        llvm::seq(rank), [&](unsigned axis) { return !strides.along(value, axis).isUniform(); });
  }

  bool isLinear(Operation *op) {
    auto isUniform = [&](unsigned operand) { return varyingAxes(op->getOperand(operand)).empty(); };
    if (!llvm::all_of(llvm::seq(rank), [&](unsigned axis) {
          return strides.along(op->getResult(0), axis).holds <= LaneTerm::Holds::UnlessWrapped;
        }))
      return false;
    if (isa<arith::MulIOp>(op))
      return isUniform(0) || isUniform(1);
    if (isa<arith::ShLIOp, arith::SelectOp>(op))
      return isUniform(isa<arith::ShLIOp>(op) ? 1 : 0);
    return isa<linalg::IndexOp, arith::AddIOp, arith::SubIOp, arith::TruncIOp, arith::ExtSIOp,
               arith::ExtUIOp, arith::IndexCastOp, arith::IndexCastUIOp>(op);
  }

  bool isBound(Value lane, Predicate predicate, Value limit) {
    SmallVector<unsigned> axes = varyingAxes(lane);
    if (axes.size() != 1 || !varyingAxes(limit).empty() || elementBits(lane.getType()) > 64)
      return false;
    int64_t stride = strides.along(lane, axes[0]).stride.value_or(0);
    if (stride == 0 || !llvm::isInt<32>(stride) || !isStrided(lane))
      return false;
    access.bounds.push_back({lane, limit, predicate, axes[0], stride});
    access.unwrapped.push_back(
        {lane, llvm::is_contained({Predicate::slt, Predicate::sle, Predicate::sgt, Predicate::sge},
                                  predicate)});
    return true;
  }

  unsigned rank;
  StrideAnalysis strides;
  DenseSet<Value> strided;
};

unsigned trailingZeros(Value value, unsigned depth) {
  unsigned width = elementBits(value.getType());
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return std::min<unsigned>(width, llvm::countr_zero<uint64_t>(*constant));
  if (depth == 0)
    return 0;
  auto of = [&](Value other) { return trailingZeros(other, depth - 1); };
  if (scf::ForOp loop = loopCountedBy(value))
    return std::min(of(loop.getLowerBound()), of(loop.getStep()));
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op))
    return std::min(of(op->getOperand(0)), of(op->getOperand(1)));
  if (isa_and_nonnull<arith::MulIOp>(op))
    return std::min(width, of(op->getOperand(0)) + of(op->getOperand(1)));
  if (isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op))
    return std::min(width, of(op->getOperand(0)));
  return 0;
}

} // namespace

std::optional<StridedAccess> StridedAccess::match(linalg::GenericOp generic, Value address,
                                                  Value mask) {
  Matcher matcher(generic);
  if (!matcher.isStrided(address) || !matcher.isBox(mask))
    return std::nullopt;
  return matcher.access;
}

unsigned knownTrailingZeros(Value value) { return trailingZeros(value, /*depth=*/6); }

} // namespace tilewright
