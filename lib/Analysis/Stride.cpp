#include "Analysis/Stride.h"

#include "Dialect/Divisions.h"
#include "Dialect/Emitter.h"
#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilewright {

using Holds = LaneTerm::Holds;

/// Runs shorter than this cost more to find than they save.
static constexpr uint64_t kShortestRun = 16;

std::optional<Division> Division::match(Operation *op) {
  if (op->getNumOperands() != 2)
    return std::nullopt;
  std::optional<int64_t> constant = getConstantIntValue(op->getOperand(1));
  if (isDivision(op))
    return Division{isa<arith::RemSIOp, arith::RemUIOp>(op),
                    isa<arith::DivSIOp, arith::RemSIOp>(op), constant};
  if (!constant || *constant <= 0 || !isa<arith::ShRSIOp, arith::ShRUIOp, arith::AndIOp>(op))
    return std::nullopt;
  int64_t widest = static_cast<int64_t>(elementBits(op->getOperand(0).getType())) - 2;
  if (!isa<arith::AndIOp>(op) && *constant <= widest)
    return Division{false, isa<arith::ShRSIOp>(op), int64_t{1} << *constant};
  if (isa<arith::AndIOp>(op) && llvm::isMask_64(*constant) && llvm::Log2_64(*constant) < widest)
    return Division{true, false, *constant + 1};
  return std::nullopt;
}

/// `a.stride * m + b.stride * n`, wrapping.
static std::optional<int64_t> mix(LaneTerm a, int64_t m, LaneTerm b = LaneTerm::uniform(),
                                  int64_t n = 0) {
  if (!a.stride || !b.stride)
    return std::nullopt;
  auto product = [](int64_t x, int64_t y) { return static_cast<uint64_t>(x) * y; };
  return static_cast<int64_t>(product(*a.stride, m) + product(*b.stride, n));
}

static LaneTerm product(Operation *op, ArrayRef<LaneTerm> in, Holds holds) {
  unsigned factor = in[1].isFlat() ? 1 : 0;
  if (!in[factor].isFlat() || (isa<arith::ShLIOp>(op) && factor == 0))
    return LaneTerm::opaque();
  std::optional<int64_t> constant = getConstantIntValue(op->getOperand(factor));
  if (isa<arith::MulIOp>(op))
    return {holds, constant ? mix(in[1 - factor], *constant) : std::nullopt};
  if (!constant || *constant < 0 || *constant >= elementBits(op->getResult(0).getType()))
    return LaneTerm::opaque();
  return {holds, mix(in[0], static_cast<int64_t>(uint64_t{1} << *constant))};
}

static LaneTerm quotient(Division division, LaneTerm dividend, LaneTerm divisor) {
  if (!divisor.isFlat() || !dividend.stride)
    return LaneTerm::opaque();
  if (division.divisor && (*division.divisor <= 0 || *division.divisor / kShortestRun <
                                                         llvm::AbsoluteValue(*dividend.stride)))
    return LaneTerm::opaque();
  return {Holds::InRuns, division.isRemainder ? *dividend.stride : 0};
}

static LaneTerm choice(LaneTerm a, LaneTerm b, Holds holds) {
  if (a.stride == b.stride)
    return {holds, a.stride};
  if (!a.stride || !b.stride)
    return {holds, std::nullopt};
  return {Holds::InRuns, a.stride == 0 ? b.stride : a.stride};
}

/// The term of an operation that has no opaque operand, and one that is not flat.
static LaneTerm transfer(Operation *op, ArrayRef<LaneTerm> in, Holds holds) {
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return {holds, mix(in[0], 1, in[1], isa<arith::AddIOp>(op) ? 1 : -1)};
  if (isa<arith::MulIOp, arith::ShLIOp>(op))
    return product(op, in, holds);
  if (isa<arith::TruncIOp, arith::ExtSIOp, arith::ExtUIOp, arith::IndexCastOp,
          arith::IndexCastUIOp>(op)) {
    unsigned from = elementBits(op->getOperand(0).getType());
    unsigned to = elementBits(op->getResult(0).getType());
    if (to == 1 || to > 64 || (from > 32 && from < to))
      return LaneTerm::opaque();
    return {from < to ? std::max(holds, Holds::UnlessWrapped) : holds, in[0].stride};
  }
  if (isa<arith::SelectOp>(op))
    return choice(in[1], in[2], holds);
  if (std::optional<Division> division = Division::match(op))
    return quotient(*division, in[0], in[1]);
  if (in.size() != 2 || !in[0].stride || !in[1].stride)
    return LaneTerm::opaque();
  if (isa<arith::CmpIOp>(op))
    return {Holds::InRuns, 0};
  if (isa<arith::MinSIOp, arith::MaxSIOp, arith::MinUIOp, arith::MaxUIOp>(op))
    return choice(in[0], in[1], Holds::InRuns);
  return LaneTerm::opaque();
}

LaneTerm StrideAnalysis::along(Value value, unsigned axis) {
  if (auto found = known.find({value, axis}); found != known.end())
    return found->second;
  LaneTerm term = LaneTerm::uniform();
  if (isa<ShapedType>(value.getType()))
    term = ofTensor(value, axis);
  else if (isa_and_nonnull<linalg::GenericOp>(value.getParentBlock()->getParentOp()))
    term = value.getDefiningOp() ? ofOperation(value.getDefiningOp(), axis)
                                 : ofArgument(cast<BlockArgument>(value), axis);
  return known[{value, axis}] = term;
}

LaneTerm StrideAnalysis::ofTensor(Value tensor, unsigned axis) {
  if (cast<ShapedType>(tensor.getType()).getDimSize(axis) == 1)
    return LaneTerm::uniform();
  auto producer = tensor.getDefiningOp<linalg::GenericOp>();
  if (!producer)
    return LaneTerm::opaque();
  auto result = cast<OpResult>(tensor);
  if (!producer.getIndexingMapMatchingResult(result).isIdentity())
    return LaneTerm::opaque();
  return along(producer.getBody()->getTerminator()->getOperand(result.getResultNumber()), axis);
}

LaneTerm StrideAnalysis::ofArgument(BlockArgument argument, unsigned axis) {
  auto generic = cast<linalg::GenericOp>(argument.getOwner()->getParentOp());
  OpOperand *operand = generic.getMatchingOpOperand(argument);
  AffineMap map = generic.getMatchingIndexingMap(operand);
  if (generic.isDpsInit(operand) || !map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return LaneTerm::opaque();
  std::optional<unsigned> dimension =
      map.getResultPosition(getAffineDimExpr(axis, map.getContext()));
  return dimension ? along(operand->get(), *dimension) : LaneTerm::uniform();
}

LaneTerm StrideAnalysis::ofOperation(Operation *op, unsigned axis) {
  if (auto index = dyn_cast<linalg::IndexOp>(op))
    return {Holds::Always, index.getDim() == axis ? 1 : 0};
  if (op->getNumRegions() != 0 || !(isMemoryEffectFree(op) || isa<tw::ReadOp>(op)))
    return LaneTerm::opaque();

  SmallVector<LaneTerm> in;
  Holds holds = Holds::Always;
  for (Value operand : op->getOperands()) {
    // A tensor that is indexed by hand is the same tensor for every lane.
    in.push_back(isa<ShapedType>(operand.getType()) ? LaneTerm::uniform() : along(operand, axis));
    holds = std::max(holds, in.back().holds);
  }
  if (holds == Holds::Never)
    return LaneTerm::opaque();
  if (llvm::all_of(in, [](LaneTerm term) { return term.isFlat(); }))
    return {holds, 0};

  LaneTerm term = transfer(op, in, holds);
  if (term.stride)
    term.stride = llvm::SignExtend64(*term.stride, elementBits(op->getResult(0).getType()));
  return term;
}

} // namespace tilewright
