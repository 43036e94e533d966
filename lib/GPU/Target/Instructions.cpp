#include "GPU/Target/Instructions.h"

#include "Dialect/Divisions.h"
#include "Dialect/TT/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright::nvidia {

int64_t bytesOf(Type type) {
  type = getElementTypeOrSelf(type);
  return type.isIntOrFloat() ? llvm::divideCeil(type.getIntOrFloatBitWidth(), 8) : 8;
}

double wordsOf(Type type) { return bytesOf(type) > 4 ? 2 : 1; }

int64_t pointeeBytes(Value pointers) { return bytesOf(tt::getPointeeType(pointers.getType())); }

static bool isWideningProduct(Operation *op) {
  auto isWord = [](Value factor) {
    while (isa_and_present<tt::SplatOp, tt::BroadcastOp>(factor.getDefiningOp()))
      factor = factor.getDefiningOp()->getOperand(0);
    return factor.getDefiningOp<arith::ExtUIOp>() != nullptr;
  };
  return isa_and_present<arith::MulIOp>(op) && llvm::all_of(op->getOperands(), isWord);
}

double instructionsFor(Operation *op) {
  if (op->getNumResults() == 0 || op->getNumRegions() > 0)
    return 1;
  if (op->hasTrait<OpTrait::ConstantLike>() ||
      isa<tt::SplatOp, tt::BroadcastOp, tt::ExpandDimsOp, tt::TransOp, tt::BitcastOp,
          tt::IntToPtrOp, tt::PtrToIntOp, arith::BitcastOp, arith::TruncIOp>(op))
    return 0;
  // The upper half of a product of two words is one instruction, in however many steps it is
  // spelled.
  if (isWideningProduct(op))
    return 1;
  if ((isa<arith::ExtUIOp>(op) && llvm::all_of(op->getUsers(), isWideningProduct)) ||
      (isa<arith::ShRUIOp>(op) && isWideningProduct(op->getOperand(0).getDefiningOp())))
    return 0;
  double words =
      wordsOf((op->getNumOperands() ? op->getOperands().back() : op->getResult(0)).getType());
  if (isDivision(op))
    return (matchPattern(op->getOperand(1), m_Constant()) ? 3 : 10) * words * words;
  if (isa<arith::MulIOp, tt::MulhiUIOp>(op))
    return words * words;
  if (isa<tt::ExternElementwiseOp, tt::PreciseDivFOp, tt::PreciseSqrtOp, arith::RemFOp, math::SinOp,
          math::CosOp, math::LogOp, math::Log2Op, math::ErfOp>(op))
    return 16 * words;
  if (isa<arith::DivFOp, math::ExpOp, math::Exp2Op, math::SqrtOp, math::RsqrtOp>(op))
    return 5 * words;
  return words;
}

} // namespace tilewright::nvidia
