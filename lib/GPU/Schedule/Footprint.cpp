#include "GPU/Schedule/Footprint.h"

#include "Analysis/Origins.h"
#include "GPU/Target/Instructions.h"

using namespace mlir;

namespace tilewright::nvidia {

int64_t bytesInBlock(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type ? type.getNumElements() * bytesOf(type) : 0;
}

int64_t leastRegistersFor(tt::DotOp dot) {
  constexpr int64_t kMostColumns = 256, kBesideAccumulator = 32;
  return std::min(dot.getType().getShape().back(), kMostColumns) / 2 + kBesideAccumulator;
}

/// The bytes of the results of `loop`'s dots that meet in `operand`, and so are held at once. In
/// attention's backward pass, such are the scores and their gradients.
static int64_t bytesOfDotsIn(Value operand, scf::ForOp loop) {
  auto isComputed = [&](Operation *op) { return loop->isAncestor(op) && !isa<tt::DotOp>(op); };
  int64_t bytes = 0;
  for (Value source : coneOf(operand, operandsIf(isComputed)))
    if (source.getDefiningOp<tt::DotOp>() && !loop.isDefinedOutsideOfLoop(source))
      bytes += bytesInBlock(source);
  return bytes;
}

Footprint::Footprint(scf::ForOp loop, const SpecializeOptions &options) : gpu(&options.gpu) {
  auto warps = loop->getParentOfType<ModuleOp>()->getAttrOfType<IntegerAttr>(kWarpsAttr);
  threads = 32 * (warps ? warps.getInt() : options.warps);

  int64_t carriedBytes = 0, passingBytes = 0;
  SmallVector<Value> operands, addresses;
  loop.walk([&](tt::DotOp dot) {
    operands.append({dot.getA(), dot.getB()});
    readsInPlace |=
        dot.getType().getDimSize(0) >= gpu->matmulRows && threads >= 32 * Architecture::kWarpGroup;
    // A left operand that the loop computes stays in registers.
    Value right = originsOf(dot.getB(), operandsIf(llvm::IsaPred<tt::TransOp>)).front();
    fixedBytes += loop.isDefinedOutsideOfLoop(dot.getA()) ? bytesInBlock(dot.getA()) : 0;
    if (loop.isDefinedOutsideOfLoop(right) || !right.getDefiningOp<tt::LoadOp>())
      fixedBytes += bytesInBlock(right);
    if (!llvm::is_contained(loop.getYieldedValues(), dot.getResult()))
      passingBytes = std::max(passingBytes, bytesInBlock(dot));
    passingBytes = std::max(passingBytes, bytesOfDotsIn(dot.getA(), loop));
  });
  for (Value carried : loop.getRegionIterArgs())
    if (Type element = getElementTypeOrSelf(carried); element.isIntOrFloat())
      carriedBytes += bytesInBlock(carried);
  blockRegisters = (carriedBytes + passingBytes) / 4 / threads;
  registers =
      std::min(options.tuning.spareRegisters + blockRegisters, Architecture::kMostRegisters);

  DenseSet<Value> sources = backwardSliceOf(operands);
  for (auto load : loop.getOps<tt::LoadOp>())
    if (sources.contains(load) && bytesInBlock(load) > 0) {
      operandLoads.push_back(load);
      addresses.append({load.getPtr(), load.getMask()});
      bytesPerStage += bytesInBlock(load);
    }
  sources = backwardSliceOf(addresses);
  indexLoads = llvm::filter_to_vector(loop.getOps<tt::LoadOp>(),
                                      [&](tt::LoadOp load) { return sources.contains(load); });
}

int64_t Footprint::occupancy(int64_t stages) const {
  // The driver keeps some of each program's memory, and Triton needs as much for itself.
  constexpr int64_t kReserved = Architecture::kReservedSharedBytes;
  return std::min(
      std::max<int64_t>(1, Architecture::kRegistersPerLane * 32 / (registers * threads)),
      (gpu->sharedBytes + kReserved) / (sharedBytes(stages) + 2 * kReserved));
}

} // namespace tilewright::nvidia
