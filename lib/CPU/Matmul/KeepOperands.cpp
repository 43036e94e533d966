// The programs in one column of a matmul's grid all load, convert and pack the same tiles of the
// right operand. A thread does that once, and keeps the result.
//
// Which programs share a tile is often a matter of run time, as with grouped orders or experts. So
// a tile is looked up by its key: the scalars that its computation reads. Equal keys give equal
// tiles unless memory has changed in between. A program that has not yet stored or synchronized
// has no right to see such a change, since nothing orders it after the program that made it.

#include "Analysis/Bodies.h"
#include "Analysis/Origins.h"
#include "CPU/Explain/Remarks.h"
#include "CPU/Grid/Transforms.h"
#include "CPU/Matmul/Matmul.h"
#include "CPU/Prefetch/Forecast.h"
#include "Dialect/Generics.h"
#include "Dialect/Programs.h"
#include "Dialect/TW/Attributes.h"
#include "Dialect/TW/Ops.h"
#include "KernelAbi.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilewright {
namespace {

/// A smaller tile is made again in about the time that a lookup takes.
constexpr int64_t kSmallestKeptTile = 2048;
constexpr size_t kMostPools = 8;

struct KeptOperand {
  /// What is skipped if the tile is found, in program order. The last one makes the tile.
  SmallVector<Operation *> steps;
  /// The memory of the tile.
  bufferization::AllocTensorOp allocation;
  llvm::SetVector<Value> key;
  tw::ReadOp load;
};

/// The allocation that `op` writes its only result to, if that serves nothing else.
bufferization::AllocTensorOp ownAllocationOf(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (generic ? !isElementwise(generic) : !isa<linalg::TransposeOp>(op))
    return {};
  Value destination = cast<linalg::LinalgOp>(op).getDpsInits()[0];
  if (auto padded = destination.getDefiningOp<tensor::ExtractSliceOp>())
    destination = padded.getSource();
  return destination.hasOneUse() ? destination.getDefiningOp<bufferization::AllocTensorOp>()
                                 : nullptr;
}

/// `last`, and the operations that work for it alone. They will run later than they do now, so none
/// may pass an update in place.
SmallVector<Operation *> stepsEndingIn(Operation *last) {
  llvm::SetVector<Operation *> steps;
  steps.insert(last);
  for (Operation *op = last->getPrevNode(); op; op = op->getPrevNode()) {
    bool isStep = ownAllocationOf(op) || isa<tensor::ExpandShapeOp>(op);
    if (!isStep && op->getNumRegions() != 0)
      break;
    if (isStep && !op->use_empty() && llvm::all_of(op->getUsers(), [&](Operation *user) {
          return steps.contains(op->getBlock()->findAncestorOpInBlock(*user));
        }))
      steps.insert(op);
  }
  return llvm::to_vector(llvm::reverse(steps));
}

/// The scalars that `tile` is computed from, apart from those that all programs share. Empty if it
/// also depends on a block that control flow has passed on.
std::optional<llvm::SetVector<Value>> keyOf(Value tile, scf::ForOp programs) {
  llvm::SetVector<Value> cone, key;
  cone.insert(tile);
  for (size_t next = 0; next < cone.size(); ++next) {
    Value value = cone[next];
    Operation *source = value.getDefiningOp();
    if (programs.isDefinedOutsideOfLoop(value) || matchPattern(value, m_Constant()))
      continue;
    if (value.getType().isIntOrIndexOrFloat()) {
      key.insert(value);
      continue;
    }
    if (!isa_and_nonnull<linalg::GenericOp, linalg::TransposeOp, bufferization::AllocTensorOp,
                         tensor::CollapseShapeOp, tensor::ExpandShapeOp, tensor::ExtractSliceOp>(
            source))
      return std::nullopt;
    // A destination may be a carried block, whose old elements are not read.
    auto generic = dyn_cast<linalg::GenericOp>(source);
    for (OpOperand &operand : source->getOpOperands())
      if (!generic || generic.payloadUsesValueFromOperand(&operand))
        cone.insert(operand.get());
    getUsedValuesDefinedAbove(source->getRegions(), cone);
  }
  return key;
}

bool isStoreOrSynchronization(Operation *op) {
  return op->getNumRegions() == 0 && !isa<tw::PollOp, bufferization::AllocTensorOp>(op) &&
         mayWriteMemory(op);
}

bool storesOrSynchronizes(Operation &root) {
  return containsOperation(&root, isStoreOrSynchronization);
}

/// Whether a program may have stored or synchronized by the time that it comes to `op`.
bool followsStore(Operation *op) {
  for (; !isProgramLoop(op); op = op->getParentOp()) {
    Operation *parent = op->getParentOp();
    if (isa<LoopLikeOpInterface>(parent) && !isProgramLoop(parent)
            ? storesOrSynchronizes(*parent)
            : std::any_of(op->getBlock()->begin(), op->getIterator(), storesOrSynchronizes))
      return true;
  }
  return false;
}

int64_t bytesOf(ShapedType tile) {
  return static_cast<int64_t>(
      llvm::alignTo(tile.getNumElements() * elementBytes(tile), Target::kCacheLineBytes));
}

int64_t slotsFor(ShapedType tile, const Tuning &tuning) {
  return std::min<int64_t>(tuning.keptOperandBytes / bytesOf(tile), runtime::kMostKeptTiles);
}

/// Whether the matmul will read the tile of `op` in place, as quickly as a copy.
bool isDenseInPlace(Operation *op) {
  return op->hasAttr(tw::kBorrowed) && isDenseLoad(cast<linalg::GenericOp>(op));
}

std::optional<KeptOperand> planToKeep(Operation *op, scf::ForOp programs, const Tuning &tuning) {
  KeptOperand kept;
  kept.allocation = ownAllocationOf(op);
  SmallVector<OpOperand *> operands;
  if (!kept.allocation || isDenseInPlace(op) || !collectOperands(op->getResult(0), operands) ||
      bytesOf(kept.allocation.getType()) < kSmallestKeptTile ||
      slotsFor(kept.allocation.getType(), tuning) < 2 || followsStore(op))
    return std::nullopt;
  kept.steps = stepsEndingIn(op);
  for (Operation *step : kept.steps)
    step->walk([&](tw::ReadOp read) { kept.load = read; });
  std::optional<llvm::SetVector<Value>> key = keyOf(op->getResult(0), programs);
  if (!kept.load || !key || 2 * std::ssize(*key) > runtime::kLongestTileKey)
    return std::nullopt;
  kept.key = *key;
  return kept;
}

/// About how much work finding the tile saves.
int64_t costOf(const KeptOperand &kept, const Tuning &tuning) {
  constexpr int64_t kTranspositionCost = 2;
  StrideAnalysis strides;
  int64_t cost = 0;
  for (Operation *step : kept.steps) {
    int64_t each = isa<linalg::TransposeOp>(step) ? kTranspositionCost : 0;
    if (auto generic = dyn_cast<linalg::GenericOp>(step)) {
      for (Operation &inner : *generic.getBody())
        if (auto read = dyn_cast<tw::ReadOp>(inner)) {
          std::optional<Rows> rows = Rows::of(generic, read.getAddress(), read.getType(), strides);
          each += rows && !rows->areBroken ? 1 : tuning.gatherCost;
        } else if (llvm::any_of(inner.getResultTypes(), llvm::IsaPred<FloatType>)) {
          each += laneCost(&inner);
        }
    }
    cost += each * ShapedType::getNumElements(shapeOf(step->getResult(0)));
  }
  return cost;
}

/// A tile is found best if the programs that share it follow each other. So the tiles that are the
/// same for all y compete with those that are the same for all x.
bool gainsAlongY(ArrayRef<KeptOperand> plans, scf::ForOp programs, const Tuning &tuning) {
  auto ids = programs.getRegionIterArgs();
  int64_t alongX = 0, alongY = 0;
  for (const KeptOperand &kept : plans) {
    // The next value of an id is computed from the ids before it.
    auto dependsOn = [&](unsigned axis) {
      auto isNoOtherId = [&](Value value) {
        return value == ids[axis] || !llvm::is_contained(ids, value);
      };
      return backwardSliceOf(kept.key.getArrayRef(), isNoOtherId).contains(ids[axis]);
    };
    if (dependsOn(0) != dependsOn(1))
      (dependsOn(0) ? alongY : alongX) += costOf(kept, tuning);
  }
  return alongY > alongX;
}

/// Whether the order of programs shows in more than stores that race.
bool showsOrder(func::FuncOp kernel) {
  return containsOperation(
      kernel, [](Operation *op) { return isStoreOrSynchronization(op) && !isa<tw::WriteOp>(op); });
}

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

void keep(KeptOperand kept, int32_t number, scf::ForOp programs, const Tuning &tuning) {
  explain(kept.load.getLoc(), "", "a thread keeps its tiles for other programs that need them");
  RankedTensorType type = kept.allocation.getType();
  int64_t slots = slotsFor(type, tuning);
  Emitter b(programs);
  Value pool = memref::AllocOp::create(
      b,
      MemRefType::get(runtime::kTileDirectoryBytes + (slots + 1) * bytesOf(type), b.getI8Type()));
  b.setInsertionPointAfter(programs);
  memref::DeallocOp::create(b, pool);

  Operation *last = kept.steps.back();
  b.setLoc(last->getLoc());
  b.setInsertionPoint(last);
  auto recall = tw::RecallOp::create(b, MemRefType::get(type.getShape(), type.getElementType()),
                                     b.getI1Type(), b.getI1Type(), pool, number, slots,
                                     bytesOf(type), wordsOf(b, kept.key.getArrayRef()));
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
  // A program that may wait has scratch memory of its own.
  if (!programs || containsOperation(kernel, llvm::IsaPred<tw::SpinOp, tw::RecallOp>))
    return;
  SmallVector<KeptOperand> plans;
  for (Operation *op : findOperations<linalg::LinalgOp>(programs))
    if (auto plan =
            plans.size() < kMostPools ? planToKeep(op, programs, target.tuning) : std::nullopt)
      plans.push_back(*plan);
  bool runsAlongY = !showsOrder(kernel) && gainsAlongY(plans, programs, target.tuning);
  for (auto [number, plan] : llvm::enumerate(plans))
    keep(plan, static_cast<int32_t>(number), programs, target.tuning);
  if (runsAlongY)
    runProgramsAlongY(programs);
}

} // namespace tilewright
