#include "Analysis/Bodies.h"
#include "Analysis/Stride.h"
#include "CPU/Fusion/Transforms.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/TilingInterface.h"

using namespace mlir;

namespace tilewright {
namespace {

/// A generic that changes its block only where `counter`, which counts the lanes along `axis`,
/// equals `wanted`.
struct RowUpdate {
  Value counter, wanted;
  unsigned axis;
};

/// Whether `element`, of the body of `op`, is what the lane's destination holds already.
bool isOldElement(linalg::GenericOp op, Value element) {
  auto argument = dyn_cast<BlockArgument>(element);
  if (!argument || argument.getOwner() != op.getBody())
    return false;
  OpOperand *input = op.getMatchingOpOperand(argument);
  return input->get() == op.getOutputs()[0] && op.getMatchingIndexingMap(input).isIdentity();
}

std::optional<RowUpdate> matchRowUpdate(linalg::GenericOp op) {
  auto choice = isElementwise(op)
                    ? op.getBody()->getTerminator()->getOperand(0).getDefiningOp<arith::SelectOp>()
                    : nullptr;
  auto test = choice ? choice.getCondition().getDefiningOp<arith::CmpIOp>() : nullptr;
  if (!test || elementBits(test.getLhs().getType()) < 32 || !isIndexArithmetic(op, test) ||
      !(test.getPredicate() == Emitter::Predicate::eq
            ? isOldElement(op, choice.getFalseValue())
            : test.getPredicate() == Emitter::Predicate::ne &&
                  isOldElement(op, choice.getTrueValue())))
    return std::nullopt;

  StrideAnalysis strides;
  auto countsAlong = [&](Value value, std::optional<unsigned> counted) {
    return llvm::all_of(llvm::seq(op.getNumLoops()), [&](unsigned axis) {
      return strides.along(value, axis) == LaneTerm{LaneTerm::Holds::Always, axis == counted};
    });
  };
  for (unsigned axis : llvm::seq(op.getNumLoops()))
    for (unsigned side : {0, 1}) {
      RowUpdate update{test->getOperand(side), test->getOperand(1 - side), axis};
      if (countsAlong(update.counter, axis) && countsAlong(update.wanted, std::nullopt))
        return update;
    }
  return std::nullopt;
}

void shrink(linalg::GenericOp op, RowUpdate update) {
  Emitter b(op);
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  SmallVector<Value> origin(extents.size(), b.index(0));
  IRMapping copies;
  auto atOrigin = [&](Value value) {
    return valueAtLane(b, value, origin, copies,
                       [&](Value part) { return part.getParentBlock() != op.getBody(); });
  };
  Value wanted = atOrigin(update.wanted), row = b.sub(wanted, atOrigin(update.counter));
  // If no row matches, the select leaves the last one as it is.
  row = arith::MinUIOp::create(b, row, b.integer(row.getType(), extents[update.axis] - 1));

  SmallVector<OpFoldResult> offsets(extents.size(), b.getIndexAttr(0));
  SmallVector<OpFoldResult> ones(extents.size(), b.getIndexAttr(1));
  offsets[update.axis] = b.resize(row, b.getIndexType());
  extents[update.axis] = 1;
  SmallVector<OpFoldResult> sizes = getAsIndexOpFoldResult(b.getContext(), extents);
  Value part = cast<TilingInterface>(*op).getTiledImplementation(b, offsets, sizes)->tiledValues[0];
  replaceOperation(
      op,
      tensor::InsertSliceOp::create(b, part, op.getOutputs()[0], offsets, sizes, ones).getResult());
}

} // namespace

void shrinkUpdates(func::FuncOp kernel) {
  for (linalg::GenericOp op : findOperations<linalg::GenericOp>(kernel))
    if (std::optional<RowUpdate> update = matchRowUpdate(op))
      shrink(op, *update);
}

} // namespace tilewright
