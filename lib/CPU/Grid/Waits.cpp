#include "CPU/Grid/Waits.h"

#include "Analysis/Origins.h"
#include "CPU/Memory/Scratch.h"
#include "Dialect/TW/Ops.h"
#include "Dialect/TW/PipeOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilewright {
namespace {

/// What decides whether, and how often, the regions of `op` run.
SmallVector<Value> controlsOf(Operation *op) {
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return {loop.getConditionOp().getCondition()};
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return {loop.getLowerBound(), loop.getUpperBound(), loop.getStep()};
  return op->getOperands();
}

/// The values that `value` is computed or copied from.
SmallVector<Value> dependenciesOf(Value value) {
  Operation *op =
      isa<OpResult>(value) ? value.getDefiningOp() : value.getParentBlock()->getParentOp();
  // What one iteration of a `while` passes to the next does not depend on its condition.
  if (isa<scf::WhileOp>(op) && isa<BlockArgument>(value))
    return forwardedFrom(value);
  SetVector<Value> sources(llvm::from_range, controlsOf(op));
  if (isa<scf::WhileOp, scf::ForOp, scf::IfOp>(op))
    sources.insert_range(forwardedFrom(value));
  else
    getUsedValuesDefinedAbove(op->getRegions(), sources);
  return SmallVector<Value>(sources.getArrayRef());
}

/// The backward slice of `roots` within `loop`, through all of its iterations.
SetVector<Value> sliceWithin(scf::WhileOp loop, ValueRange roots) {
  auto inside = [&](ValueRange values) {
    return llvm::filter_to_vector(values, [&](Value value) {
      return loop->isAncestor(value.getParentRegion()->getParentOp());
    });
  };
  return coneOf(inside(roots), [&](Value value) { return inside(dependenciesOf(value)); });
}

bool isCarriedBy(scf::WhileOp loop, Value value) {
  return isa<BlockArgument>(value) && value.getParentBlock() == loop.getBeforeBody();
}

bool isReadFromMemory(Value value) {
  Operation *op = value.getDefiningOp();
  return op && !isa<scf::SCFDialect>(op->getDialect()) &&
         op->walk([](Operation *inner) {
             return WalkResult(failure(tt::isAccess(inner)));
           }).wasInterrupted();
}

/// A combiner runs to its end, whatever it holds.
bool isInCombiner(Operation *op) {
  do
    op = op->getParentOp();
  while (isa<scf::ForOp, scf::IfOp, scf::WhileOp, tw::WarpSpecializeOp>(op));
  return !isa<tt::FuncOp>(op);
}

/// The arguments of the kernel, or other first pointers, that the address of `access` comes from.
SmallVector<Value> buffersOf(Operation *access) {
  return originsOf(access->getOperand(0), [](Value value) {
    if (isa<BlockArgument>(value) && isa<tt::FuncOp>(value.getParentBlock()->getParentOp()))
      return SmallVector<Value>();
    return llvm::filter_to_vector(dependenciesOf(value),
                                  [](Value source) { return tt::holdsPointers(source.getType()); });
  });
}

bool synchronizes(Operation *op) { return readsAfresh(op) || isThreadBarrier(op); }

/// A plain load counts only if its buffer is `written`, if the loop synchronizes, or if nothing
/// else could end the loop. So a binary search is not taken for a wait.
bool mayWaitIn(scf::WhileOp loop, const SetVector<Value> &written) {
  SetVector<Value> slice = sliceWithin(loop, controlsOf(loop));
  auto mayChange = [&](Value value) {
    auto load = value.getDefiningOp<tt::LoadOp>();
    return load &&
           llvm::any_of(buffersOf(load), [&](Value buffer) { return written.contains(buffer); });
  };
  auto evolves = [&](Value value) {
    return isCarriedBy(loop, value) && sliceWithin(loop, dependenciesOf(value)).contains(value);
  };
  return !isInCombiner(loop) && llvm::any_of(slice, isReadFromMemory) &&
         (loop.walk([](Operation *op) { return WalkResult(failure(synchronizes(op))); })
              .wasInterrupted() ||
          llvm::any_of(slice, mayChange) || llvm::none_of(slice, evolves));
}

/// A write that depends only on the controlling values repeats with them, so any effect that it has
/// shows in the loops that read it. Any other write may be the one that lets a program go on, and
/// counts as progress.
void findControlling(scf::WhileOp loop, SetVector<Value> &controlling,
                     SetVector<Operation *> &advances) {
  SmallVector<Value> roots = controlsOf(loop);
  SmallVector<Operation *> writes;
  loop.walk([&](Operation *op) {
    if (!tt::isAccess(op) || isa<tt::LoadOp>(op) || isInCombiner(op))
      return;
    writes.push_back(op);
    for (Operation *outer = op->getParentOp(); outer != loop; outer = outer->getParentOp())
      llvm::append_range(roots, controlsOf(outer));
  });
  auto isInput = [&](Value value) { return isCarriedBy(loop, value) || isReadFromMemory(value); };
  SetVector<Value> slice = sliceWithin(loop, roots);
  controlling.insert_range(llvm::make_filter_range(slice, isInput));
  for (Operation *write : writes)
    if (llvm::any_of(sliceWithin(loop, write->getOperands()),
                     [&](Value value) { return isInput(value) && !slice.contains(value); }))
      advances.insert(write);
}

void observe(Emitter &b, Scratch &scratch, Value value) {
  b.setLoc(value.getLoc());
  b.setInsertionPointAfterValue(value);
  Type element = getElementTypeOrSelf(value);
  if (!element.isIntOrFloat() && !tt::isScalarPointer(element))
    return (void)tw::AdvanceOp::create(b);
  Value address = scratch.address(b, scratch.reserve(value.getType()));
  Scratch::store(b, address, value);
  tw::ObserveOp::create(b, address, b.i64(Scratch::bytesFor(value.getType())));
}

} // namespace

bool readsAfresh(Operation *op) {
  auto load = dyn_cast<tt::LoadOp>(op);
  return isa<tt::AtomicRMWOp, tt::AtomicCASOp>(op) ||
         (load && (load.getIsVolatile() || load.getCache() == tt::CacheModifier::CV ||
                   load.getCache() == tt::CacheModifier::CG));
}

bool isThreadBarrier(Operation *op) {
  return llvm::is_contained({"gpu.barrier", "ttg.barrier"}, op->getName().getStringRef());
}

void markWaits(tt::FuncOp kernel) {
  if (!kernel.walk([](scf::WhileOp) { return WalkResult::interrupt(); }).wasInterrupted())
    return;
  SetVector<Value> written;
  kernel.walk([&](Operation *op) {
    if (tt::isAccess(op) && !isa<tt::LoadOp>(op))
      written.insert_range(buffersOf(op));
  });
  SetVector<Operation *> loops, advances;
  kernel.walk([&](scf::WhileOp loop) {
    if (mayWaitIn(loop, written))
      loops.insert(loop);
  });
  if (loops.empty())
    return;
  SetVector<Value> controlling;
  for (Operation *loop : loops) {
    findControlling(cast<scf::WhileOp>(loop), controlling, advances);
    // Taking a lock in each trip of a waiting loop is no progress in itself.
    if (!loops.contains(loop->getParentOfType<LoopLikeOpInterface>()))
      advances.insert(loop);
  }
  // One partition may work through its pipes while another spins.
  kernel.walk([&](Operation *op) {
    if (tw::Slot::of(op))
      advances.insert(op);
  });

  Scratch scratch(kernel);
  Emitter b(kernel);
  for (Value value : controlling)
    observe(b, scratch, value);
  for (Operation *op : advances) {
    b.setInsertionPointAfter(op);
    tw::AdvanceOp::create(b, op->getLoc());
  }
  for (Operation *loop : loops) {
    b.setInsertionPoint(cast<scf::WhileOp>(loop).getYieldOp());
    tw::SpinOp::create(b, loop->getLoc());
  }
}

} // namespace tilewright
