#include "GPU/Analysis/MemoryAccess.h"

#include "Dialect/TT/Ops.h"
#include "GPU/Target/TritonOps.h"
#include "Transforms/PipeMarkers.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"

using namespace mlir;

namespace tilewright::nvidia {

static bool reachesGlobalMemory(Value value) {
  auto opaque = dyn_cast<OpaqueType>(value.getType());
  return tt::holdsPointers(value.getType()) ||
         (opaque && opaque.getTypeData().starts_with("tensordesc"));
}

std::optional<MemoryAccess> MemoryAccess::of(Operation *op) {
  if (tt::isAccess(op)) {
    auto load = dyn_cast<tt::LoadOp>(op);
    // A tensor of atomics whose results nobody reads is a sum, and no signal.
    bool isSum = isa<TensorType>(op->getOperand(0).getType()) && op->use_empty();
    return MemoryAccess{op, Provenance::of(op->getOperand(0)), !load,
                        load ? load.getIsVolatile() : !isa<tt::StoreOp>(op) && !isSum};
  }
  if (op->getNumRegions() > 0 || op->hasTrait<OpTrait::IsTerminator>() || isMemoryEffectFree(op) ||
      isa<tt::PrintOp, tt::AssertOp>(op) || !markedName(op).empty())
    return std::nullopt;
  if (isa<tt::CallOp, tt::ElementwiseInlineAsmOp, tt::ExternElementwiseOp>(op))
    return MemoryAccess{op, {{}, /*isOpen=*/true}, true, true};

  // Triton's GPU operations are opaque to us, but their names tell the direction.
  auto address = llvm::find_if(op->getOperands(), reachesGlobalMemory);
  StringRef name = op->getName().getStringRef();
  if (address == op->operand_end() || name.contains("tensormap") || name.ends_with("descriptor"))
    return std::nullopt;
  bool reads =
      name.ends_with("global_to_local") || name.ends_with("load") || name.ends_with("gather");
  Operation *maker = (*address).getDefiningOp();
  bool isMadeHere = isNamed(maker, "tt.make_tensor_descriptor") && maker->getNumOperands() > 0;
  return MemoryAccess{op, Provenance::of(isMadeHere ? maker->getOperand(0) : *address), !reads,
                      false};
}

bool MemoryAccess::conflictsWith(const MemoryAccess &other, bool areArgumentsDisjoint) const {
  return (writes || other.writes) && (!areArgumentsDisjoint || buffers.isOpen ||
                                      other.buffers.isOpen || buffers.mayOverlap(other.buffers));
}

SmallVector<MemoryAccess> memoryAccessesIn(Operation *root) {
  SmallVector<MemoryAccess> accesses;
  root->walk([&](Operation *op) {
    if (std::optional<MemoryAccess> access = MemoryAccess::of(op))
      accesses.push_back(std::move(*access));
  });
  return accesses;
}

} // namespace tilewright::nvidia
