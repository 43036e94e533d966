#include "CPU/Fusion/Plan.h"

#include "Analysis/Bodies.h"
#include "Analysis/Origins.h"
#include "Analysis/Stride.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <numeric>

using namespace mlir;

namespace tilewright {
namespace {

/// A second loop recomputes a value that costs at most this much, and loads a costlier one.
constexpr unsigned kCostWorthDuplicating = 5;
/// The same for each row of a broadcast, and for each iteration of a loop.
constexpr unsigned kCostWorthRepeating = 1;
constexpr int64_t kMostRowsPerStep = 8;
constexpr int64_t kShortestRow = 16;
/// Short rows are mostly overhead, and share much when taken together, so they may cost more.
constexpr int64_t kLongestShortRow = 128;
constexpr unsigned kCostWorthUnrolling = 48;

/// What the users of a generic ask of it.
struct Demand {
  /// The loops that would compute it.
  llvm::SmallSetVector<Operation *, 2> loops;
  /// Some loop would compute an element many times, or out of order.
  bool isRepeated = false;
  /// Loads must be finished before the loop starts.
  bool forbidsLoads = false;

  void merge(const Demand &other) {
    loops.insert_range(other.loops);
    isRepeated |= other.isRepeated;
    forbidsLoads |= other.forbidsLoads;
  }
};

bool isInGeneric(Operation *op) {
  return isa<linalg::GenericOp>(op) || op->getParentOfType<linalg::GenericOp>();
}

class Planner {
public:
  explicit Planner(const Tuning &tuning) : tuning(tuning) {}

  FusionPlan run(func::FuncOp kernel) {
    kernel.walk<WalkOrder::PreOrder>([&](Block *block) {
      if (isa<linalg::LinalgOp>(block->getParentOp()))
        return WalkResult::skip();
      unsigned writes = 0;
      for (Operation &op : *block) {
        writesBefore[&op] = writes;
        writes += mayWriteMemory(&op) ? 1 : 0;
      }
      return WalkResult::advance();
    });
    auto generics = findOperations<linalg::GenericOp>(kernel);
    for (linalg::GenericOp op : llvm::reverse(generics))
      visit(op);
    for (FusionPlan::Loop &loop : plan.loops)
      if (loop.guests.empty() && isCheapReductionOfRows(loop.root))
        loop.rowsPerStep =
            std::gcd(kMostRowsPerStep, loop.root.getStaticLoopRanges()[reductionAxis(loop.root)]);
    return std::move(plan);
  }

private:
  void visit(linalg::GenericOp op) {
    Demand demand = demands.lookup(op);
    bool needsTensor = !isElementwise(op) || !llvm::all_of(op->getUsers(), isInGeneric);
    if (isElementwise(op) && shouldInline(op, demand, needsTensor)) {
      plan.inlined.insert(op);
      passDown(op, demand);
      if (!needsTensor)
        return;
    }

    Operation *loop = needsTensor ? findSibling(op, demand) : findHost(op, demand);
    if (loop) {
      plan.loops[loopNumbers[loop]].guests.push_back(op);
    } else {
      loop = op;
      loopNumbers[loop] = plan.loops.size();
      plan.loops.push_back({op, {}});
    }
    Demand own;
    own.loops.insert(loop);
    own.forbidsLoads = !isVectorizable(op);
    passDown(op, own);
  }

  bool shouldInline(linalg::GenericOp op, const Demand &demand, bool needsTensor) {
    if (firstInBody<tw::ReadOp>(op) &&
        (needsTensor || demand.isRepeated || demand.forbidsLoads ||
         llvm::any_of(demand.loops, [&](Operation *loop) { return isWriteBetween(op, loop); })))
      return false;
    if (isRegular(op))
      return true;
    if (needsTensor)
      return false;
    // A scalar loop is slow, so it should do as little as it can.
    bool feedsScalarLoop = llvm::any_of(demand.loops, [](Operation *loop) {
      return !isVectorizable(cast<linalg::GenericOp>(loop));
    });
    if (demand.isRepeated || feedsScalarLoop)
      return !costsMoreThan(op, kCostWorthRepeating);
    return demand.loops.size() <= 1 || !costsMoreThan(op, kCostWorthDuplicating);
  }

  /// A reduction that reads `op` lane for lane, before anything else does, can store it too.
  Operation *findHost(linalg::GenericOp op, const Demand &demand) {
    for (OpOperand &use : op->getUses()) {
      auto host = dyn_cast<linalg::GenericOp>(use.getOwner());
      if (!host || !firstInBody<tw::CombineOp>(host) || !isVectorizable(host) ||
          !host.getMatchingIndexingMap(&use).isIdentity() || isWriteBetween(op, host))
        continue;
      // Through a broadcast, the host could read elements that it has not stored yet.
      bool readsInOrder = !demand.isRepeated && host.getNumDpsInputs() == 1;
      if (readsInOrder && llvm::all_of(demand.loops, [&](Operation *loop) {
            return loop == host || host->isBeforeInBlock(loop);
          }))
        return host;
    }
    return nullptr;
  }

  /// The blocks that a region yields usually share loads and arithmetic, so one loop makes them
  /// all.
  Operation *findSibling(linalg::GenericOp op, const Demand &demand) {
    Operation *yield = op->getBlock()->getTerminator();
    if (!isElementwise(op) || plan.inlined.contains(op) ||
        !llvm::is_contained(op->getUsers(), yield))
      return nullptr;
    for (Value block : yield->getOperands()) {
      linalg::GenericOp host = elementwiseProducer(block);
      if (!loopNumbers.contains(host) || isWriteBetween(op, host) ||
          shapeOf(block) != shapeOf(op.getResult(0)))
        continue;
      auto canWait = [&](Operation *user) {
        return !op->getBlock()->findAncestorOpInBlock(*user)->isBeforeInBlock(host);
      };
      if (llvm::all_of(demand.loops, canWait) && llvm::all_of(op->getUsers(), [&](Operation *user) {
            return isInGeneric(user) || canWait(user);
          }))
        return host;
    }
    return nullptr;
  }

  void passDown(linalg::GenericOp op, const Demand &demand) {
    auto ask = [&](Value tensor, bool isRepeated, bool forbidsLoads) {
      Operation *producer = tensor.getDefiningOp();
      if (!producer)
        return;
      Demand &asked = demands[producer];
      asked.merge(demand);
      asked.isRepeated |= isRepeated || producer->getBlock() != op->getBlock();
      asked.forbidsLoads |= forbidsLoads;
    };
    SmallVector<int64_t> extents = op.getStaticLoopRanges();
    // Where a store goes must be known before any of it happens.
    auto write = firstInBody<tw::WriteOp>(op);
    for (OpOperand *input : op.getDpsInputOperands()) {
      Value element = op.getMatchingBlockArgument(input);
      if (!element.use_empty())
        ask(input->get(),
            ShapedType::getNumElements(shapeOf(input->get())) < ShapedType::getNumElements(extents),
            write && element != write.getValue());
    }
    op.getBody()->walk([&](tensor::ExtractOp extract) { ask(extract.getTensor(), true, false); });
  }

  bool isCheapReductionOfRows(linalg::GenericOp op) {
    auto combine = firstInBody<tw::CombineOp>(op);
    if (!combine || combine.getNumResults() != op.getNumResults() || !isVectorizable(op))
      return false;
    SmallVector<int64_t> extents = op.getStaticLoopRanges();
    unsigned rows = reductionAxis(op), columns = innermostAxis(extents);
    if (rows == columns || extents[columns] < kShortestRow)
      return false;
    return !costsMoreThan(op, kCostWorthDuplicating) ||
           (extents[columns] <= kLongestShortRow &&
            !costsMoreThan(op, kCostWorthUnrolling, /*onlyInlined=*/true));
  }

  bool isWriteBetween(Operation *first, Operation *last) {
    return first->getBlock() != last->getBlock() || writesBefore[first] != writesBefore[last];
  }

  bool isRegular(linalg::GenericOp op) {
    Value result = op.getResult(0);
    return llvm::any_of(llvm::enumerate(shapeOf(result)), [&](auto axis) {
      return axis.value() > 1 && !strides.along(result, axis.index()).isOpaque();
    });
  }

  unsigned ownCost(linalg::GenericOp op) {
    auto read = firstInBody<tw::ReadOp>(op);
    if (!read)
      return laneCost(op);
    LaneTerm address = strides.along(read.getAddress(), innermostAxis(shapeOf(op.getResult(0))));
    return address.isOpaque() ? tuning.gatherCost : 1;
  }

  /// Whether `op` and the irregular producers behind it cost more than `limit` in each lane. With
  /// `onlyInlined`, only those count that the plan computes in its loop.
  bool costsMoreThan(linalg::GenericOp op, unsigned limit, bool onlyInlined = false) {
    auto counts = [&](Value source) {
      linalg::GenericOp producer = elementwiseProducer(source);
      return producer && !isRegular(producer) && (!onlyInlined || plan.inlined.contains(producer));
    };
    unsigned cost = 0;
    coneOf(op.getResult(0), [&](Value tensor) -> SmallVector<Value> {
      auto member = tensor.getDefiningOp<linalg::GenericOp>();
      if ((cost += ownCost(member)) > limit)
        return {};
      return llvm::filter_to_vector(sourceTensors(member), counts);
    });
    return cost > limit;
  }

  const Tuning &tuning;
  FusionPlan plan;
  StrideAnalysis strides;
  DenseMap<Operation *, Demand> demands;
  DenseMap<Operation *, unsigned> writesBefore;
  DenseMap<Operation *, size_t> loopNumbers;
};

} // namespace

FusionPlan FusionPlan::make(func::FuncOp kernel, const Tuning &tuning) {
  return Planner(tuning).run(kernel);
}

} // namespace tilewright
