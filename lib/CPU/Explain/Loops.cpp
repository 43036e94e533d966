// Describes the loops that fusion has made.

#include "Analysis/Bodies.h"
#include "Analysis/Origins.h"
#include "Analysis/Places.h"
#include "CPU/Explain/Remarks.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/Utils.h"

#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace tilewright {

/// Whether `op` only copies a store's values out of scratch memory: see Memory/Overlap.h.
static bool isCopyOut(linalg::GenericOp op) {
  return llvm::any_of(op.getBody()->getOps<tw::ReadOp>(),
                      [](tw::ReadOp read) { return labelOf(read.getLoc()).starts_with("store"); });
}

/// The lines that compute what the loop stores or gives, as opposed to addresses and masks. They
/// are lines of the loop's own file: a helper from another counts where it is called.
static std::set<unsigned> linesOfArithmetic(linalg::GenericOp op) {
  FileLineColLoc own = userLine(op.getLoc());
  SmallVector<Value> results = op.getBody()->getTerminator()->getOperands();
  for (tw::WriteOp write : op.getBody()->getOps<tw::WriteOp>())
    results.push_back(write.getValue());
  auto isComputed = [&](Operation *inner) {
    return inner && inner->getBlock() == op.getBody() && isMemoryEffectFree(inner);
  };
  std::set<unsigned> lines;
  for (Value value : coneOf(results, operandsIf(isComputed))) {
    Operation *inner = value.getDefiningOp();
    if (!own || !isComputed(inner) || laneCost(inner) == 0 ||
        isa<tw::CombineOp, tensor::ExtractOp>(inner))
      continue;
    for (FileLineColLoc line : userLines(inner->getLoc())) {
      if (line.getFilename() == own.getFilename()) {
        lines.insert(line.getLine());
        break;
      }
    }
  }
  return lines;
}

static std::string describeBytes(int64_t bytes) {
  return bytes % 1024 == 0 ? std::to_string(bytes / 1024) + " KiB"
                           : std::to_string(bytes) + " bytes";
}

/// What becomes of the blocks that the loop gives; nothing if it gives only totals.
static std::string describeKept(linalg::GenericOp op) {
  int64_t bytes = 0;
  SetVector<Operation *> users;
  for (OpResult result : op->getResults()) {
    if (result.use_empty() ||
        op.getIndexingMapMatchingResult(result).getNumResults() != op.getNumLoops())
      continue;
    bytes += ShapedType::getNumElements(shapeOf(result)) * elementBytes(result.getType());
    for (Operation *user : result.getUsers()) {
      auto loop = user->getParentOfType<linalg::GenericOp>();
      users.insert(loop ? loop : user);
    }
  }
  if (bytes == 0)
    return "";
  std::set<unsigned> lines;
  bool isCarried = false;
  for (Operation *user : users) {
    FileLineColLoc line = userLine(user->getLoc());
    if (user->hasTrait<OpTrait::IsTerminator>() && isa<LoopLikeOpInterface>(user->getParentOp()))
      isCarried = true;
    else if (line)
      lines.insert(line.getLine());
  }
  SmallVector<std::string> purposes;
  if (!lines.empty())
    purposes.push_back(describeLines(lines));
  if (isCarried)
    purposes.push_back("the next iteration");
  return "; keeps " + describeBytes(bytes) + (purposes.empty() ? "" : " for ") + listOf(purposes);
}

static void explainLoop(linalg::GenericOp op) {
  SmallVector<std::string> steps;
  auto addStep = [&](const std::string &step) {
    if (!step.empty() && !llvm::is_contained(steps, step))
      steps.push_back(step);
  };
  for (tw::ReadOp read : op.getBody()->getOps<tw::ReadOp>())
    addStep(labelOf(read.getLoc()));
  if (std::set<unsigned> lines = linesOfArithmetic(op); !lines.empty())
    addStep("arithmetic of " + describeLines(lines));
  if (auto combine = firstInBody<tw::CombineOp>(op)) {
    bool isScan =
        llvm::count(op.getBody()->getTerminator()->getOperands(), combine.getResult(0)) > 1;
    addStep(isScan ? "the scan" : "the reduction");
  }
  if (auto write = firstInBody<tw::WriteOp>(op))
    addStep(labelOf(write.getLoc()));
  // A store alone, a single lane, or a block that is only filled or copied is not worth a remark.
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  if (steps.empty() || (steps.size() == 1 && op.getNumResults() == 0) ||
      ShapedType::getNumElements(extents) == 1)
    return;
  // A reduction may take several rows in each step.
  if (op.getNumReductionLoops() != 0)
    extents[reductionAxis(op)] *=
        std::max<int64_t>(1, llvm::range_size(op.getOps<tw::CombineOp>()));
  explainTopic(op.getLoc(), "loop",
               describeShape(extents) + " lanes" + (isVectorizable(op) ? "" : ", one at a time") +
                   ": " + (steps.size() > 1 ? "fuses " : "") + listOf(steps) + describeKept(op));
}

/// Prefetches change no access, and the loads that compute their addresses are not in the source.
static void dropPrefetches(func::FuncOp kernel) {
  kernel.walk([](tw::ReadOp read) { read.getLookaheadMutable().clear(); });
  kernel.walk([](tw::WriteOp write) { write.getLookaheadMutable().clear(); });
  kernel.walk<WalkOrder::PostOrder, ReverseIterator>([](linalg::GenericOp op) {
    eraseUnusedOperations(op);
    for (OpOperand *input : op.getDpsInputOperands())
      if (!op.payloadUsesValueFromOperand(input)) {
        Emitter b(op);
        input->set(emptyTensor(b, shapeOf(input->get()), getElementTypeOrSelf(input->get())));
      }
    if (isOpTriviallyDead(op))
      op.erase();
  });
}

/// The next loop, if it copies out the store of `op` whatever the addresses turn out to be.
static linalg::GenericOp findCopyOut(linalg::GenericOp op) {
  for (Operation *next = op->getNextNode(); next; next = next->getNextNode())
    if (auto generic = dyn_cast<linalg::GenericOp>(next))
      return isCopyOut(generic) ? generic : nullptr;
  return nullptr;
}

/// The reasons are found now, while tensors still lead to their producers.
static void markAccesses(linalg::GenericOp op, int64_t &count) {
  Builder b(op);
  for (Operation &inner : *op.getBody()) {
    if (!isa<tw::ReadOp, tw::WriteOp>(inner) || labelOf(inner.getLoc()).empty())
      continue;
    Operation *access = &inner;
    if (linalg::GenericOp copy = isa<tw::WriteOp>(inner) ? findCopyOut(op) : nullptr) {
      access = firstInBody<tw::WriteOp>(copy);
      access->setAttr(kIsStaged, b.getUnitAttr());
    }
    auto write = dyn_cast<tw::WriteOp>(access);
    Value address = write ? write.getAddress() : cast<tw::ReadOp>(access).getAddress();
    SmallVector<Attribute> reasons;
    for (unsigned axis = 0; axis < op.getNumLoops(); ++axis)
      reasons.push_back(b.getStringAttr(whyIrregular(address, axis)));
    access->setAttr(kWhyIrregular, b.getArrayAttr(reasons));
    access->setAttr(kAccessNumber, b.getI64IntegerAttr(count++));
  }
}

void explainLoops(func::FuncOp kernel) {
  // What a row falls back on seldom runs.
  for (tw::LockOp lock : findOperations<tw::LockOp>(kernel))
    for (Operation *user : lock->getUsers())
      if (auto branch = dyn_cast<scf::IfOp>(user))
        branch.getElseRegion().getBlocks().clear();
  dropPrefetches(kernel);
  int64_t accesses = 0;
  kernel.walk([&](Operation *op) {
    if (auto generic = dyn_cast<linalg::GenericOp>(op); generic && !isCopyOut(generic)) {
      explainLoop(generic);
      if (generic.getNumLoops() != 0)
        markAccesses(generic, accesses);
    }
    auto transpose = dyn_cast<linalg::TransposeOp>(op);
    if (transpose && llvm::all_of(op->getUsers(), llvm::IsaPred<linalg::ContractOp>))
      explainTopic(op->getLoc(), "transpose", "the right operand is laid out in groups of rows");
    else if (transpose)
      explainTopic(op->getLoc(), "transpose",
                   "a block of " + describeShape(shapeOf(transpose.getInput())) +
                       " lies across the way that it is read here, so it is turned in registers");
  });
}

} // namespace tilewright
