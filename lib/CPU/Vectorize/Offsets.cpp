#include "CPU/Vectorize/Offsets.h"

#include "Analysis/Origins.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilewright {

using Motion = SplitAddress::Motion;

/// Takes ramps and factors to be positive, as they nearly always are.
static bool seemsToAscend(Value value, function_ref<Motion(Value)> motionOf) {
  auto isKnown = [&](Value part) { return motionOf(part) != Motion::Unknown; };
  auto keepsOrder = [&](Operation *op) {
    if (isKnown(op->getResult(0)))
      return false;
    return isa<arith::AddIOp, arith::MulIOp, arith::MinSIOp, arith::MaxSIOp, arith::ExtSIOp>(op) ||
           (isa<arith::SubIOp, arith::DivSIOp, arith::DivUIOp, arith::ShRSIOp>(op) &&
            motionOf(op->getOperand(1)) == Motion::Flat);
  };
  return llvm::all_of(originsOf(value, operandsIf(keepsOrder)), isKnown);
}

std::optional<SplitAddress> SplitAddress::of(Value address, int64_t bytes,
                                             function_ref<Motion(Value)> motionOf) {
  SplitAddress split;
  // The pointer is on the left of each addition.
  while (motionOf(address) != Motion::Flat) {
    auto sum = address.getDefiningOp<arith::AddIOp>();
    if (!sum)
      return std::nullopt;
    address = sum.getLhs();
    Value part = sum.getRhs();
    if (motionOf(part) == Motion::Flat) {
      split.bases.push_back(part);
      continue;
    }
    if (bytes != 1) {
      auto scaled = part.getDefiningOp<arith::MulIOp>();
      if (!scaled || getConstantIntValue(scaled.getRhs()) != bytes)
        return std::nullopt;
      part = scaled.getLhs();
    }
    split.offsets.push_back(part);
    split.ascends &= seemsToAscend(part, motionOf);
  }
  split.bases.push_back(address);
  if (split.offsets.empty())
    return std::nullopt;
  if (auto wide = split.offsets[0].getDefiningOp<arith::ExtSIOp>();
      wide && split.offsets.size() == 1 && wide.getIn().getType().isInteger(32))
    split.offsets[0] = wide.getIn();
  return split;
}

} // namespace tilewright
