#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"
#include "Dialect/TW/PipeOps.h"
#include "Transforms/PipeMarkers.h"
#include "Transforms/Transforms.h"
#include "Transforms/Utils.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilewright {

/// Moves `partition` to a new function, and calls that.
static tt::CallOp outlinePartition(Emitter &b, Region &partition, SymbolTable &functions) {
  SetVector<Value> captures;
  getUsedValuesDefinedAbove(partition, captures);
  for (Value capture : captures)
    replaceAllUsesInRegionWith(capture, partition.addArgument(capture.getType(), capture.getLoc()),
                               partition);
  Operation *finish = partition.front().getTerminator();
  Emitter inside(finish), nowhere(b.getLoc(), b.getContext());
  auto function = tt::FuncOp::create(
      nowhere, "partition",
      b.getFunctionType(partition.getArgumentTypes(), finish->getOperandTypes()));
  tt::ReturnOp::create(inside, finish->getOperands());
  finish->erase();
  function.setPrivate();
  function.getBody().takeBody(partition);
  return tt::CallOp::create(b, function.getResultTypes(), functions.insert(function).getValue(),
                            captures.getArrayRef(), nullptr, nullptr);
}

void exportPipes(ModuleOp module) {
  SymbolTable functions(module);
  for (auto op : findOperations<tw::WarpSpecializeOp>(module)) {
    Emitter b(op);
    createMarker(b, op.getOperationName(), op->getAttrDictionary(), {});
    for (Region &partition : op.getPartitions())
      if (tt::CallOp call = outlinePartition(b, partition, functions);
          partition.getRegionNumber() == 0)
        op->replaceAllUsesWith(call);
    op.erase();
  }
  convertToMarkers(module);
}

} // namespace tilewright
