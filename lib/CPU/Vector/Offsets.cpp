#include "CPU/Vector/Offsets.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace tilewright {

using Motion = SplitAddress::Motion;

/// Takes ramps and factors to be positive, as they nearly always are.
static bool seemsToAscend(Value value, function_ref<Motion(Value)> motionOf) {
  llvm::SmallSetVector<Value, 8> cone;
  cone.insert(value);
  for (size_t next = 0; next < cone.size(); ++next) {
    if (motionOf(cone[next]) != Motion::Unknown)
      continue;
    Operation *source = cone[next].getDefiningOp();
    bool keepsOrder =
        isa<arith::AddIOp, arith::MulIOp, arith::MinSIOp, arith::MaxSIOp, arith::ExtSIOp>(source) ||
        (isa<arith::SubIOp, arith::DivSIOp, arith::DivUIOp, arith::ShRSIOp>(source) &&
         motionOf(source->getOperand(1)) == Motion::Flat);
    if (!keepsOrder)
      return false;
    cone.insert_range(source->getOperands());
  }
  return true;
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
