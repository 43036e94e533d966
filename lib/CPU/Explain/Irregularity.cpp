// Follows a value that has no stride back to the operation that is to blame.

#include "Analysis/Bodies.h"
#include "Analysis/Places.h"
#include "Analysis/Stride.h"
#include "CPU/Explain/Remarks.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilewright {

std::string spell(Operation *op) {
  return llvm::TypeSwitch<Operation *, std::string>(op)
      .Case<arith::RemSIOp, arith::RemUIOp>([](auto) { return "`%`"; })
      .Case<arith::DivSIOp, arith::DivUIOp>([](auto) { return "`//`"; })
      .Case<arith::ShRSIOp, arith::ShRUIOp>([](auto) { return "`>>`"; })
      .Case<arith::MinSIOp, arith::MinUIOp>([](auto) { return "`minimum`"; })
      .Case<arith::MaxSIOp, arith::MaxUIOp>([](auto) { return "`maximum`"; })
      .Case<arith::FPToSIOp, arith::FPToUIOp>([](auto) { return "a conversion from a float"; })
      .Case([](arith::ShLIOp) { return "`<<`"; })
      .Case([](arith::AndIOp) { return "`&`"; })
      .Case([](arith::OrIOp) { return "`|`"; })
      .Case([](arith::XOrIOp) { return "`^`"; })
      .Case([](arith::CmpIOp) { return "a comparison"; })
      .Default([](Operation *other) { return "`" + other->getName().getStringRef().str() + "`"; });
}

namespace {

std::string lineOf(Operation *op) {
  FileLineColLoc line = userLine(op->getLoc());
  return line ? " (line " + std::to_string(line.getLine()) + ")" : "";
}

class Tracer {
public:
  std::string ofScalar(Value value, unsigned axis) {
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      auto generic = cast<linalg::GenericOp>(argument.getOwner()->getParentOp());
      OpOperand *operand = generic.getMatchingOpOperand(argument);
      AffineMap map = generic.getMatchingIndexingMap(operand);
      return ofTensor(operand->get(),
                      map.getResultPosition(getAffineDimExpr(axis, map.getContext())));
    }
    Operation *op = value.getDefiningOp();
    if (std::string label = labelOf(op->getLoc()); !isMemoryEffectFree(op))
      return "values from " + (label.empty() ? "memory" : label) + lineOf(op);
    if (isa<tw::CombineOp>(op))
      return "a reduction or scan" + lineOf(op);
    if (auto extract = dyn_cast<tensor::ExtractOp>(op))
      return ofTensor(extract.getTensor(), std::nullopt);
    if (!isa<arith::FPToSIOp, arith::FPToUIOp>(op))
      for (Value operand : op->getOperands())
        if (!isa<ShapedType>(operand.getType()) && lanes.along(operand, axis).isOpaque())
          return ofScalar(operand, axis);
    return blame(op, axis);
  }

  StrideAnalysis lanes;

private:
  std::string ofTensor(Value tensor, std::optional<unsigned> axis) {
    Operation *op = tensor.getDefiningOp();
    if (!op || isa<LoopLikeOpInterface>(op))
      return "a block that a loop carries";
    if (auto transpose = dyn_cast<linalg::TransposeOp>(op))
      return ofTensor(transpose.getInput(), std::nullopt);
    if (auto producer = dyn_cast<linalg::GenericOp>(op); producer && producer.getNumLoops() != 0) {
      Value element =
          producer.getBody()->getTerminator()->getOperand(cast<OpResult>(tensor).getResultNumber());
      unsigned along = axis.value_or(innermostAxis(producer.getStaticLoopRanges()));
      if (lanes.along(element, along).isOpaque())
        return ofScalar(element, along);
    }
    return "a block that is computed beforehand" + lineOf(op);
  }

  /// The operands of `op` have strides.
  std::string blame(Operation *op, unsigned axis) {
    if (isa<arith::MulIOp>(op))
      return "a product of two values that change from lane to lane" + lineOf(op);
    std::optional<Division> division = Division::match(op);
    if (!division)
      return spell(op) + lineOf(op);
    if (!lanes.along(op->getOperand(1), axis).isFlat())
      return spell(op) + " by a value that changes from lane to lane" + lineOf(op);
    if (!division->divisor || !lanes.along(op->getOperand(0), axis).stride)
      return spell(op) + " of a value whose stride is not a constant" + lineOf(op);
    return spell(op) + lineOf(op) + ", whose period of " + std::to_string(*division->divisor) +
           " leaves runs too short for vectors";
  }
};

} // namespace

std::string whyIrregular(Value value, unsigned axis) {
  Tracer tracer;
  if (!tracer.lanes.along(value, axis).isOpaque())
    return "depends on a block that is computed beforehand";
  return "depends on " + tracer.ofScalar(value, axis);
}

} // namespace tilewright
