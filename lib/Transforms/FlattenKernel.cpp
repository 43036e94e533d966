// Callees are flattened before their callers. A function with early returns is then a single
// block, which can be copied anywhere, even into the body of a loop.

#include "Dialect/TT/Ops.h"
#include "Transforms/Transforms.h"
#include "Transforms/Utils.h"

#include "mlir/Conversion/ControlFlowToSCF/ControlFlowToSCF.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilewright {
namespace {

/// Lists the functions that a kernel reaches, callees first.
class CallOrder {
public:
  explicit CallOrder(ModuleOp module) : symbols(module) {}

  LogicalResult visit(tt::FuncOp function) {
    if (finished.contains(function))
      return success();
    active.insert(function);
    WalkResult result = function.walk([&](tt::CallOp call) -> WalkResult {
      tt::FuncOp target = callee(call);
      if (!target || target.getBody().empty())
        return call.emitError("cannot inline '") << call.getCallee() << "', which has no body";
      if (active.contains(target))
        return call.emitError("cannot inline the recursive call of '") << call.getCallee() << "'";
      return visit(target);
    });
    active.erase(function);
    finished.insert(function);
    return failure(result.wasInterrupted());
  }

  tt::FuncOp callee(tt::CallOp call) const { return symbols.lookup<tt::FuncOp>(call.getCallee()); }
  ArrayRef<tt::FuncOp> functions() const { return finished.getArrayRef(); }

private:
  SymbolTable symbols;
  DenseSet<tt::FuncOp> active;
  llvm::SetVector<tt::FuncOp> finished;
};

void inlineCall(RewriterBase &rewriter, tt::CallOp call, Block &body) {
  IRMapping mapping;
  mapping.map(body.getArguments(), call->getOperands());
  rewriter.setInsertionPoint(call);
  for (Operation &op : body.without_terminator())
    rewriter.clone(op, mapping)->walk([&](Operation *copy) {
      copy->setLoc(CallSiteLoc::get(copy->getLoc(), call.getLoc()));
    });
  rewriter.replaceOp(call, llvm::map_to_vector(body.getTerminator()->getOperands(),
                                               [&](Value value) { return mapping.lookup(value); }));
}

/// Moves the cases of `op` from `first` on to the insertion point, as a chain of `scf.if`.
SmallVector<Value> buildIfChain(RewriterBase &rewriter, scf::IndexSwitchOp op, unsigned first) {
  Location loc = op.getLoc();
  Value label = arith::ConstantIndexOp::create(rewriter, loc, op.getCases()[first]);
  Value taken = arith::CmpIOp::create(rewriter, loc, arith::CmpIPredicate::eq, op.getArg(), label);
  auto branch = scf::IfOp::create(rewriter, loc, op.getResultTypes(), taken, /*addThenBlock=*/false,
                                  /*addElseBlock=*/false);
  branch.getThenRegion().takeBody(op.getCaseRegions()[first]);
  if (first + 1 == op.getNumCases()) {
    branch.getElseRegion().takeBody(op.getDefaultRegion());
  } else {
    OpBuilder::InsertionGuard guard(rewriter);
    rewriter.createBlock(&branch.getElseRegion());
    scf::YieldOp::create(rewriter, loc, buildIfChain(rewriter, op, first + 1));
  }
  return branch.getResults();
}

/// Replaces `op` by the contents of `block`, one of its own.
void unwrap(RewriterBase &rewriter, Operation *op, Block &block) {
  Operation *yield = block.getTerminator();
  rewriter.inlineBlockBefore(&block, op);
  rewriter.replaceOp(op, yield->getOperands());
  rewriter.eraseOp(yield);
}

LogicalResult liftBranches(RewriterBase &rewriter, Region &region) {
  if (region.empty() || region.hasOneBlock())
    return success();
  (void)eraseUnreachableBlocks(rewriter, region);
  ControlFlowToSCFTransformation lifting;
  DominanceInfo dominance;
  if (failed(transformCFGToSCF(region, lifting, dominance)))
    return failure();
  if (!region.hasOneBlock())
    return region.getParentOp()->emitError("has branches that cannot be made structured");
  return success();
}

LogicalResult structureControlFlow(RewriterBase &rewriter, tt::FuncOp function) {
  WalkResult lifted = function->walk([&](Operation *op) -> WalkResult {
    return success(llvm::all_of(op->getRegions(), [&](Region &region) {
      return succeeded(liftBranches(rewriter, region));
    }));
  });
  if (lifted.wasInterrupted())
    return failure();
  function->walk([&](Operation *op) {
    rewriter.setInsertionPoint(op);
    if (auto scope = dyn_cast<scf::ExecuteRegionOp>(op))
      unwrap(rewriter, op, scope.getRegion().front());
    else if (auto cases = dyn_cast<scf::IndexSwitchOp>(op); cases && cases.getNumCases() == 0)
      unwrap(rewriter, op, cases.getDefaultBlock());
    else if (cases)
      rewriter.replaceOp(op, buildIfChain(rewriter, cases, 0));
  });
  return success();
}

/// A path that returns early yields poison. Triton's rewrite of tensor descriptors into their
/// fields does not know poison, and leaves a cast.
void splitPoisonedDescriptors(RewriterBase &rewriter, tt::FuncOp function) {
  auto isSplit = [](Operation *user) {
    return isa<UnrealizedConversionCastOp>(user) && user->getNumOperands() == 1;
  };
  for (ub::PoisonOp descriptor : findOperations<ub::PoisonOp>(function)) {
    if (descriptor->use_empty() || !llvm::all_of(descriptor->getUsers(), isSplit))
      continue;
    rewriter.setInsertionPoint(descriptor);
    while (!descriptor->use_empty()) {
      Operation *cast = *descriptor->user_begin();
      rewriter.replaceOp(cast,
                         llvm::map_to_vector(cast->getResultTypes(), [&](Type field) -> Value {
                           return ub::PoisonOp::create(rewriter, cast->getLoc(), field);
                         }));
    }
    rewriter.eraseOp(descriptor);
  }
}

} // namespace

LogicalResult structureBranches(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  return success(llvm::all_of(module.getOps<tt::FuncOp>(), [&](tt::FuncOp function) {
    return succeeded(structureControlFlow(rewriter, function));
  }));
}

LogicalResult flattenKernel(ModuleOp module) {
  CallOrder order(module);
  for (auto function : module.getOps<tt::FuncOp>())
    if (SymbolTable::getSymbolVisibility(function) == SymbolTable::Visibility::Public &&
        failed(order.visit(function)))
      return failure();

  IRRewriter rewriter(module.getContext());
  for (tt::FuncOp function : order.functions()) {
    splitPoisonedDescriptors(rewriter, function);
    if (failed(structureControlFlow(rewriter, function)))
      return failure();
    function.walk(
        [&](tt::CallOp call) { inlineCall(rewriter, call, order.callee(call).getBody().front()); });
  }
  for (auto function : llvm::make_early_inc_range(module.getOps<tt::FuncOp>()))
    if (SymbolTable::getSymbolVisibility(function) != SymbolTable::Visibility::Public)
      function.erase();
  return success();
}

} // namespace tilewright
