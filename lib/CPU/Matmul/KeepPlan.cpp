#include "CPU/Matmul/KeepPlan.h"

#include "Analysis/Bodies.h"
#include "Analysis/Origins.h"
#include "CPU/Matmul/Matmul.h"
#include "CPU/Prefetch/Forecast.h"
#include "Dialect/Generics.h"
#include "Dialect/Programs.h"
#include "Dialect/TW/Attributes.h"
#include "KernelAbi.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilewright {
namespace {

/// A smaller tile is made again in about the time that a lookup takes.
constexpr int64_t kSmallestKeptTile = 2048;
constexpr size_t kMostPools = 8;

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

/// A destination may be a carried block, whose old elements are not read.
SmallVector<Value> valuesReadBy(Operation *op) {
  llvm::SetVector<Value> values;
  auto generic = dyn_cast<linalg::GenericOp>(op);
  for (OpOperand &operand : op->getOpOperands())
    if (!generic || generic.payloadUsesValueFromOperand(&operand))
      values.insert(operand.get());
  getUsedValuesDefinedAbove(op->getRegions(), values);
  return llvm::to_vector(values);
}

/// The scalars that `tile` is computed from, apart from those that all programs share. Empty if it
/// also depends on a block that control flow has passed on.
std::optional<SmallVector<Value>> keyOf(Value tile, scf::ForOp programs) {
  SmallVector<Value> key;
  bool isPassedOn = false;
  coneOf(tile, [&](Value value) -> SmallVector<Value> {
    if (programs.isDefinedOutsideOfLoop(value) || matchPattern(value, m_Constant()))
      return {};
    Operation *source = value.getDefiningOp();
    if (value.getType().isIntOrIndexOrFloat())
      key.push_back(value);
    else if (isa_and_nonnull<linalg::GenericOp, linalg::TransposeOp, bufferization::AllocTensorOp,
                             tensor::CollapseShapeOp, tensor::ExpandShapeOp,
                             tensor::ExtractSliceOp>(source))
      return valuesReadBy(source);
    else
      isPassedOn = true;
    return {};
  });
  return isPassedOn ? std::nullopt : std::optional(key);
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

/// Whether the matmul will read the tile of `op` in place, as quickly as a copy.
bool isDenseInPlace(Operation *op) {
  return op->hasAttr(tw::kBorrowed) && isDenseLoad(cast<linalg::GenericOp>(op));
}

std::optional<KeptOperand> planToKeep(Operation *op, scf::ForOp programs, const Tuning &tuning) {
  KeptOperand kept;
  kept.allocation = ownAllocationOf(op);
  SmallVector<OpOperand *> operands;
  if (!kept.allocation || isDenseInPlace(op) || !collectOperands(op->getResult(0), operands))
    return std::nullopt;
  RankedTensorType tile = kept.allocation.getType();
  kept.slotBytes = static_cast<int64_t>(
      llvm::alignTo(tile.getNumElements() * elementBytes(tile), Target::kCacheLineBytes));
  if (kept.slotBytes < kSmallestKeptTile || 2 * kept.slotBytes > tuning.keptOperandBytes ||
      followsStore(op))
    return std::nullopt;
  kept.slots = std::min<int64_t>(tuning.keptOperandBytes / kept.slotBytes, runtime::kMostKeptTiles);
  kept.steps = stepsEndingIn(op);
  for (Operation *step : kept.steps)
    step->walk([&](tw::ReadOp read) { kept.load = read; });
  std::optional<SmallVector<Value>> key = keyOf(op->getResult(0), programs);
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
      return backwardSliceOf(kept.key, isNoOtherId).contains(ids[axis]);
    };
    if (dependsOn(0) != dependsOn(1))
      (dependsOn(0) ? alongY : alongX) += costOf(kept, tuning);
  }
  return alongY > alongX;
}

/// Whether the order of programs shows in more than stores that race.
bool showsOrder(scf::ForOp programs) {
  return containsOperation(programs, [](Operation *op) {
    return isStoreOrSynchronization(op) && !isa<tw::WriteOp>(op);
  });
}

} // namespace

KeepPlan KeepPlan::make(scf::ForOp programs, const Tuning &tuning) {
  KeepPlan plan;
  // A program that may wait has scratch memory of its own.
  if (containsOperation(programs, llvm::IsaPred<tw::SpinOp, tw::RecallOp>))
    return plan;
  for (Operation *op : findOperations<linalg::LinalgOp>(programs))
    if (auto kept =
            plan.operands.size() < kMostPools ? planToKeep(op, programs, tuning) : std::nullopt)
      plan.operands.push_back(*kept);
  plan.runsAlongY = !showsOrder(programs) && gainsAlongY(plan.operands, programs, tuning);
  return plan;
}

} // namespace tilewright
