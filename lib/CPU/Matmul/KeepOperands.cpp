// Carries out a `KeepPlan`: the steps that make a tile run only if its key is not found.

#include "CPU/Explain/Remarks.h"
#include "CPU/Grid/Transforms.h"
#include "CPU/Matmul/KeepPlan.h"
#include "CPU/Matmul/Matmul.h"
#include "Dialect/Emitter.h"
#include "Dialect/Generics.h"
#include "Dialect/Programs.h"
#include "KernelAbi.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tilewright {
namespace {

SmallVector<Value> wordsOf(Emitter &b, ArrayRef<Value> key) {
  SmallVector<Value> words;
  for (Value scalar : key) {
    unsigned bits = elementBits(scalar.getType());
    if (isa<FloatType>(scalar.getType()))
      scalar = b.bitcast(scalar, b.getIntegerType(bits));
    words.push_back(b.resize(scalar, b.getI32Type()));
    if (bits > 32)
      words.push_back(b.resize(arith::ShRUIOp::create(b, scalar, b.integer(scalar.getType(), 32)),
                               b.getI32Type()));
  }
  return words;
}

void keep(KeptOperand kept, int32_t number, scf::ForOp programs) {
  explain(kept.load.getLoc(), "", "a thread keeps its tiles for other programs that need them");
  RankedTensorType type = kept.allocation.getType();
  Emitter b(programs);
  Value pool = memref::AllocOp::create(
      b, MemRefType::get(runtime::kTileDirectoryBytes + (kept.slots + 1) * kept.slotBytes,
                         b.getI8Type()));
  b.setInsertionPointAfter(programs);
  memref::DeallocOp::create(b, pool);

  Operation *last = kept.steps.back();
  b.setLoc(last->getLoc());
  b.setInsertionPoint(last);
  auto recall = tw::RecallOp::create(b, MemRefType::get(type.getShape(), type.getElementType()),
                                     b.getI1Type(), b.getI1Type(), pool, number, kept.slots,
                                     kept.slotBytes, wordsOf(b, kept.key));
  Value tile = bufferization::ToTensorOp::create(b, type, recall.getTile(), /*restrict=*/false,
                                                 /*writable=*/true);
  if (Operation *user = *kept.allocation->user_begin(); user != last)
    user->moveBefore(last);
  replaceOperation(kept.allocation, tile);

  b.setInsertionPointAfter(last);
  auto refill = scf::IfOp::create(b, last->getResultTypes(), recall.getIsStale(),
                                  /*withElseRegion=*/true);
  last->replaceAllUsesWith(refill);
  for (Operation *step : kept.steps)
    step->moveBefore(refill.thenBlock(), refill.thenBlock()->end());
  b.setInsertionPointToEnd(refill.thenBlock());
  scf::YieldOp::create(b, last->getResults());
  b.setInsertionPointToEnd(refill.elseBlock());
  scf::YieldOp::create(b, cast<linalg::LinalgOp>(last).getDpsInits());
}

} // namespace

void keepOperands(func::FuncOp kernel, const Target &target) {
  auto programs =
      kernel.isExternal() ? nullptr : dyn_cast<scf::ForOp>(programOf(kernel).getParentOp());
  if (!programs)
    return;
  KeepPlan plan = KeepPlan::make(programs, target.tuning);
  for (auto [number, kept] : llvm::enumerate(plan.operands))
    keep(kept, static_cast<int32_t>(number), programs);
  if (plan.runsAlongY)
    runProgramsAlongY(programs);
}

} // namespace tilewright
