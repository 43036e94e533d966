#include "Analysis/Bodies.h"
#include "CPU/Fusion/Transforms.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilewright {

using Predicate = Emitter::Predicate;
using Reductions = llvm::SmallSetVector<linalg::GenericOp, 4>;

/// A block with fewer lanes along its row is unlikely to hold all of it.
static constexpr int64_t kShortestBlock = 256;

/// Whether `op` reduces long rows, and needs nothing that comes after `loop`.
static bool canFollow(linalg::GenericOp op, scf::ForOp loop, DominanceInfo &dominance) {
  auto combine = firstInBody<tw::CombineOp>(op);
  if (!combine || op.getNumResults() != combine.getNumResults() || !isVectorizable(op) ||
      op->getBlock() != loop->getBlock() ||
      op.getStaticLoopRanges()[reductionAxis(op)] < kShortestBlock)
    return false;
  llvm::SetVector<Value> needed(llvm::from_range, op.getInputs());
  getUsedValuesDefinedAbove(op.getRegion(), needed);
  return llvm::all_of(needed, [&](Value value) {
    return value.getDefiningOp() == loop || dominance.properlyDominates(value, loop);
  });
}

/// The reductions that use up the blocks of a small loop, which begin as splats. Else empty.
static Reductions reductionsAfter(scf::ForOp loop, DominanceInfo &dominance) {
  if (loop.getStaticTripCount() || loop.getUnsignedCmp() ||
      llvm::any_of(*loop.getBody(), [](Operation &op) {
        return op.getNumRegions() != 0 && !isa<linalg::GenericOp>(op);
      }))
    return {};
  Reductions found;
  for (auto [init, result] : llvm::zip(loop.getInitArgs(), loop.getResults())) {
    if (!isa<ShapedType>(init.getType()))
      continue;
    if (!splatValue(init))
      return {};
    for (Operation *user : result.getUsers()) {
      auto op = dyn_cast<linalg::GenericOp>(user);
      if (!op || !canFollow(op, loop, dominance))
        return {};
      found.insert(op);
    }
  }
  return found;
}

static void specialize(scf::ForOp loop, const Reductions &reductions) {
  SmallVector<Value> results;
  llvm::copy_if(loop.getResults(), std::back_inserter(results),
                [](Value result) { return !isa<ShapedType>(result.getType()); });
  for (linalg::GenericOp op : reductions)
    llvm::append_range(results, op.getResults());

  Emitter b(loop);
  Value begin = loop.getLowerBound(), end = loop.getUpperBound();
  auto version = [&](bool isSingle) {
    IRMapping copies;
    SmallVector<Value> arguments{begin};
    for (Value init : loop.getInitArgs())
      arguments.push_back(
          isa<ShapedType>(init.getType()) ? splatTensor(b, shapeOf(init), splatValue(init)) : init);
    if (isSingle)
      copies.map(loop.getResults(), cloneBlock(b, *loop.getBody(), arguments));
    else
      cast<scf::ForOp>(b.clone(*loop, copies))
          .getInitArgsMutable()
          .assign(ValueRange(arguments).drop_front());
    for (linalg::GenericOp op : reductions) {
      for (Value output : op.getOutputs())
        copies.map(output, emptyTensor(b, shapeOf(output), getElementTypeOrSelf(output)));
      b.clone(*op, copies);
    }
    return llvm::map_to_vector(results, [&](Value result) { return copies.lookup(result); });
  };
  Value isSingle = b.both(b.compare(Predicate::slt, begin, end),
                          b.compare(Predicate::ule, b.sub(end, begin), loop.getStep()));
  SmallVector<Value> merged = b.branch(
      isSingle, ValueRange(results).getTypes(), [&] { return version(true); },
      [&] { return version(false); });
  for (auto [result, replacement] : llvm::zip(results, merged))
    result.replaceAllUsesWith(replacement);
  for (linalg::GenericOp op : reductions)
    op.erase();
  loop.erase();
}

void specializeSingleTrips(func::FuncOp kernel) {
  for (scf::ForOp loop : findOperations<scf::ForOp>(kernel)) {
    DominanceInfo dominance;
    if (Reductions reductions = reductionsAfter(loop, dominance); !reductions.empty())
      specialize(loop, reductions);
  }
  eraseUnusedOperations(kernel);
}

} // namespace tilewright
