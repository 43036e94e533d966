#include "CPU/Vectorize/Access.h"

#include "Analysis/Origins.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilewright {

using Variation = SplitAddress::Variation;

/// Assumes that strides and factors are positive, as they nearly always are.
static bool seemsToAscend(Value value, function_ref<Variation(Value)> variationOf) {
  auto isKnown = [&](Value part) { return variationOf(part) != Variation::Unknown; };
  auto keepsOrder = [&](Operation *op) {
    if (isKnown(op->getResult(0)))
      return false;
    return isa<arith::AddIOp, arith::MulIOp, arith::MinSIOp, arith::MaxSIOp, arith::ExtSIOp>(op) ||
           (isa<arith::SubIOp, arith::DivSIOp, arith::DivUIOp, arith::ShRSIOp>(op) &&
            variationOf(op->getOperand(1)) == Variation::Flat);
  };
  return llvm::all_of(originsOf(value, operandsIf(keepsOrder)), isKnown);
}

std::optional<SplitAddress> SplitAddress::of(Value address, int64_t bytes,
                                             function_ref<Variation(Value)> variationOf) {
  SplitAddress split;
  // The pointer is on the left of each addition.
  while (variationOf(address) != Variation::Flat) {
    auto sum = address.getDefiningOp<arith::AddIOp>();
    if (!sum)
      return std::nullopt;
    address = sum.getLhs();
    Value part = sum.getRhs();
    if (variationOf(part) == Variation::Flat) {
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
    split.ascends &= seemsToAscend(part, variationOf);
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
