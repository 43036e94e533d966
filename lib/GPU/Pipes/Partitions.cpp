#include "GPU/Pipes/Partitions.h"

#include "Analysis/Origins.h"
#include "Dialect/TW/PipeOps.h"
#include "GPU/Analysis/Overclaims.h"
#include "GPU/Target/TritonOps.h"
#include "Transforms/PipeMarkers.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilewright::nvidia {

// The first partition lies between these two markers. The operands of the first are the arguments
// of every worker.
static constexpr StringLiteral kFork = "tw.fork", kJoin = "tw.join";

static SmallVector<Operation *> declarationsOf(tt::FuncOp function) {
  return llvm::filter_to_vector(llvm::make_pointer_range(function.front()),
                                llvm::IsaPred<tw::AllocOp, tw::PipeOp>);
}

/// A worker repeats arithmetic, so that tensors get its layouts and alignments stay known.
static bool isRepeated(Operation *op) {
  return op && op->getNumRegions() == 0 && isMemoryEffectFree(op);
}

static FailureOr<SetVector<Value>> findArguments(tw::WarpSpecializeOp op) {
  SetVector<Value> needed, arguments;
  getUsedValuesDefinedAbove(op.getPartitions().drop_front(), needed);
  for (Value value : coneOf(needed.getArrayRef(), operandsIf(isRepeated))) {
    Operation *source = value.getDefiningOp();
    if (isRepeated(source))
      continue;
    if (isa<RankedTensorType>(value.getType()))
      return op.emitError("a worker cannot take a tensor that was loaded or accumulated, which "
                          "lies in other warps' registers: pass it in a buffer")
                     .attachNote(value.getLoc())
                 << "the tensor comes from here",
             failure();
    if (!isa_and_nonnull<tw::AllocOp, tw::PipeOp>(source))
      arguments.insert(value);
  }
  return arguments;
}

static void repeat(OpBuilder &b, Value value, IRMapping &mapping) {
  if (mapping.contains(value))
    return;
  for (Value operand : value.getDefiningOp()->getOperands())
    repeat(b, operand, mapping);
  b.clone(*value.getDefiningOp(), mapping);
}

static OwningOpRef<ModuleOp> outline(tt::FuncOp kernel, Region &worker, ValueRange arguments,
                                     int32_t warps, const AxisInfo &proven) {
  ImplicitLocOpBuilder b(worker.getLoc(), kernel.getContext());
  OwningOpRef<ModuleOp> module = ModuleOp::create(b.getLoc());
  (*module)->setAttr(kWorkerWarps, b.getI32IntegerAttr(warps));
  b.setInsertionPointToStart(module->getBody());
  auto function = tt::FuncOp::create(b, "worker", b.getFunctionType(arguments.getTypes(), {}));
  function.setSymVisibility("public");
  b.setInsertionPointToStart(function.addEntryBlock());

  IRMapping mapping;
  for (auto [outer, inner] : llvm::zip_equal(arguments, function.getArguments())) {
    mapping.map(outer, inner);
    if (auto argument = dyn_cast<BlockArgument>(outer);
        argument && argument.getOwner() == &kernel.front())
      function.setArgAttrs(inner.getArgNumber(), kernel.getArgAttrDict(argument.getArgNumber()));
    else if (int64_t divisor = proven.of(outer).axes.front().divisibility; divisor > 1)
      function.setArgAttr(inner.getArgNumber(), "tt.divisibility",
                          b.getI32IntegerAttr(std::min(divisor, kWidestAccessBytes)));
  }
  for (Operation *declaration : declarationsOf(kernel))
    b.clone(*declaration, mapping);
  visitUsedValuesDefinedAbove(worker, [&](OpOperand *use) { repeat(b, use->get(), mapping); });
  for (Operation &op : worker.front().without_terminator())
    b.clone(op, mapping);
  tt::ReturnOp::create(b, ValueRange());
  convertToMarkers(function);
  return module;
}

static tt::FuncOp kernelOf(ModuleOp module) {
  auto functions = module.getOps<tt::FuncOp>();
  if (llvm::hasSingleElement(functions) && (*functions.begin()).getBody().hasOneBlock())
    return *functions.begin();
  emitError(module.getLoc(), "expected one kernel that uses tilewright.tle");
  return nullptr;
}

LogicalResult splitWorkers(ModuleOp module) {
  tt::FuncOp kernel = kernelOf(module);
  if (!kernel)
    return failure();
  SmallVector<tw::WarpSpecializeOp> forks;
  kernel.walk([&](tw::WarpSpecializeOp op) { forks.push_back(op); });
  int64_t workers = 0;
  for (tw::WarpSpecializeOp op : forks) {
    FailureOr<SetVector<Value>> arguments = findArguments(op);
    if (failed(arguments))
      return failure();
    Emitter b(op);
    NamedAttrList attributes(op->getAttrDictionary());
    attributes.set("first", b.getI64IntegerAttr(workers));
    AxisInfo proven = prove(kernel, {});
    for (auto [worker, warps] : llvm::zip_equal(op.getPartitions().drop_front(), op.getWarps()))
      module.push_back(outline(kernel, worker, arguments->getArrayRef(), warps, proven).release());
    workers += std::ssize(op.getWarps());

    Block &first = op.getPartitions().front().front();
    Operation *finish = first.getTerminator();
    if (!op.getWarps().empty())
      createMarker(b, kFork, attributes.getDictionary(b.getContext()), arguments->getArrayRef());
    op->getBlock()->getOperations().splice(op->getIterator(), first.getOperations(), first.begin(),
                                           finish->getIterator());
    if (!op.getWarps().empty())
      createMarker(b, kJoin, b.getDictionaryAttr({}), {});
    op->replaceAllUsesWith(finish->getOperands());
    op.erase();
  }
  convertToMarkers(kernel);
  return success();
}

/// Triton may have moved arithmetic across either marker, so the results are whatever is used
/// later.
static tw::WarpSpecializeOp enclose(Operation *fork, DictionaryAttr attributes) {
  auto first = std::make_unique<Block>();
  while (markedName(fork->getNextNode()) != kJoin)
    fork->getNextNode()->moveBefore(first.get(), first->end());
  fork->getNextNode()->erase();
  auto isLater = [&](OpOperand &use) { return !first->findAncestorOpInBlock(*use.getOwner()); };
  SmallVector<Value> results;
  for (Operation &op : *first)
    for (Value result : op.getResults())
      if (llvm::any_of(result.getUses(), isLater))
        results.push_back(result);

  Emitter b(fork);
  auto warps = attributes.getAs<DenseI32ArrayAttr>("warps");
  auto op = tw::WarpSpecializeOp::create(b, ValueRange(results).getTypes(), warps,
                                         attributes.getAs<DenseI32ArrayAttr>("registers"),
                                         warps.size() + 1);
  for (auto [inner, outer] : llvm::zip_equal(results, op.getResults()))
    inner.replaceUsesWithIf(outer, isLater);
  b.setInsertionPointToEnd(first.get());
  tw::FinishOp::create(b, results);
  op.getPartitions().front().push_back(first.release());
  return op;
}

static LogicalResult adopt(Region &partition, tt::FuncOp worker, tt::FuncOp kernel,
                           ValueRange arguments) {
  if (worker.getArgumentTypes() != arguments.getTypes())
    return partition.getParentOp()->emitError(
        "a worker gathers or scatters through a tensor descriptor, which it must then make itself");
  for (auto [copy, original] : llvm::zip_equal(declarationsOf(worker), declarationsOf(kernel))) {
    copy->replaceAllUsesWith(original);
    copy->erase();
  }
  Block &body = worker.front();
  for (auto [inner, outer] : llvm::zip_equal(body.getArguments(), arguments))
    inner.replaceAllUsesWith(outer);
  body.eraseArguments(0, body.getNumArguments());
  Emitter b(body.getTerminator());
  tw::FinishOp::create(b, ValueRange())->getNextNode()->erase();
  partition.takeBody(worker.getBody());
  return success();
}

LogicalResult joinWorkers(ModuleOp module) {
  tt::FuncOp kernel = kernelOf(module);
  auto nested = llvm::to_vector(module.getOps<ModuleOp>());
  auto workers = llvm::map_to_vector(nested, kernelOf);
  auto isRead = [](tt::FuncOp op) { return op && succeeded(convertFromMarkers(op)); };
  if (!isRead(kernel) || !llvm::all_of(workers, isRead))
    return failure();
  SmallVector<Operation *> forks;
  kernel.walk([&](Operation *op) {
    if (markedName(op) == kFork)
      forks.push_back(op);
  });
  for (Operation *fork : forks) {
    DictionaryAttr attributes = markedAttributes(fork);
    if (!attributes)
      return failure();
    tw::WarpSpecializeOp op = enclose(fork, attributes);
    size_t next = attributes.getAs<IntegerAttr>("first").getInt();
    for (Region &partition : op.getPartitions().drop_front()) {
      if (next >= workers.size() || workers[next]->getRegion(0).empty())
        return op.emitError("the module of a worker is missing");
      if (failed(adopt(partition, workers[next++], kernel, markedOperands(fork))))
        return failure();
    }
    fork->erase();
  }
  for (ModuleOp worker : nested)
    worker.erase();
  return success();
}

static void replaceFinish(Region &partition, StringRef name) {
  Operation *finish = partition.front().getTerminator();
  Emitter b(finish);
  createForeign(b, name, finish->getOperands());
  finish->erase();
}

static void lower(tw::WarpSpecializeOp op, unsigned triton) {
  MutableArrayRef<Region> workers = op.getPartitions().drop_front();
  SetVector<Value> captures;
  getUsedValuesDefinedAbove(workers, captures);
  OperationState holder(op.getLoc(), "ttg.warp_specialize.partitions");
  for (Region &worker : workers) {
    for (Value capture : captures)
      replaceAllUsesInRegionWith(capture, worker.addArgument(capture.getType(), capture.getLoc()),
                                 worker);
    replaceFinish(worker, "ttg.warp_return");
    holder.addRegion()->takeBody(worker);
  }
  replaceFinish(op.getPartitions().front(), "ttg.warp_yield");

  OperationState state(
      op.getLoc(), "ttg.warp_specialize", {}, op.getResultTypes(),
      {{"partitionNumWarps", op.getWarpsAttr()}, {"requestedRegisters", op.getRegistersAttr()}});
  (triton < 7 ? state : holder).addOperands(captures.getArrayRef());
  state.addRegion()->takeBody(op.getPartitions().front());
  state.addRegion()->emplaceBlock().push_back(Operation::create(holder));
  op->replaceAllUsesWith(OpBuilder(op).create(state));
  op.erase();
}

void lowerWarpSpecialization(tt::FuncOp kernel, unsigned triton) {
  kernel.walk([&](tw::WarpSpecializeOp op) { lower(op, triton); });
}

} // namespace tilewright::nvidia
