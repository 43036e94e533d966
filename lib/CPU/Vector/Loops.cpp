// The loops of a strip:
//
//     while lane < lanes:
//         find the run that begins at lane
//         if it holds a whole vector: loop over its wide vectors, then over its single ones
//         else:                       one boundary step, with masks and gathers
//
// The code is the same size for any number of lanes. A strip that is one run by construction needs
// only the innermost loop.

#include "CPU/Vector/Loops.h"

#include "Analysis/Bodies.h"
#include "CPU/Vector/Shuffles.h"
#include "CPU/Vector/Step.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilewright {
namespace {

using Predicate = Emitter::Predicate;

/// A wide step works on several vectors at once, so that their latencies overlap. It is kept to
/// about this many instructions.
constexpr unsigned kWideStepCost = 100;
constexpr int64_t kMostVectorsPerStep = 4;
/// Dead runs get loops of their own where this much work is saved on each vector.
constexpr unsigned kCostWorthSkipping = 8;

class LoopEmitter {
public:
  LoopEmitter(Emitter &b, Strip &strip, const Target &target)
      : b(b), strip(strip), target(target), whole(b, strip) {
    for (Operation &op : strip.body())
      if (llvm::any_of(op.getResults(), [&](Value result) { return !strip.isTracked(result); }))
        cost += laneCost(&op);
    wide = strip.width * vectorsPerStep();
  }

  void emit() {
    Values state = initialAccumulators(strip.width);
    llvm::append_range(state, initialAccumulators(wide));
    if (isOneRun())
      state = ifStoreIsLive(whole, state, [&] {
        return loopOver(whole, Step::Kind::InRun, b.i64(0), b.i64(strip.lanes), wide, state);
      });
    else
      state = loopOverRuns(state);
    if (strip.alongLanes && !strip.isScan)
      storeTotals(state);
  }

private:
  bool isOneRun() {
    return matchPattern(whole.isValid(), m_One()) && llvm::all_of(strip.body(), [&](Operation &op) {
             return llvm::all_of(op.getResults(), [&](Value result) {
               return !strip.isTracked(result) || whole.rampOf(result);
             });
           });
  }

  int64_t vectorsPerStep() {
    if (strip.alongLanes && (strip.isScan || !Combiner(b, strip.alongLanes).identity()))
      return 1;
    auto isScattered = [&](Value address, Value element) {
      LaneTerm term = strip.termOf(address);
      return !term.isFlat() && term.stride != elementBytes(element.getType());
    };
    for (tw::ReadOp read : strip.body().getOps<tw::ReadOp>())
      if (isScattered(read.getAddress(), read))
        return 1;
    for (tw::WriteOp write : strip.body().getOps<tw::WriteOp>())
      if (isScattered(write.getAddress(), write.getValue()))
        return 1;
    int64_t vectors = std::min(kMostVectorsPerStep, (strip.lanes & -strip.lanes) / strip.width);
    while (vectors > 1 && cost * vectors > kWideStepCost)
      vectors /= 2;
    return vectors;
  }

  Values initialAccumulators(int64_t width) {
    if (!strip.alongLanes)
      return {};
    TypedAttr identity = Combiner(b, strip.alongLanes).identity();
    return llvm::map_to_vector(strip.alongLanes.getResultTypes(), [&](Type type) {
      return splat(b, identity ? arith::ConstantOp::create(b, identity) : b.zero(type), width);
    });
  }

  /// The state holds the accumulators of single steps, and then those of wide ones.
  MutableArrayRef<Value> accumulatorsFor(int64_t width, Values &state) {
    size_t count = state.size() / 2;
    return MutableArrayRef(state).slice(width == strip.width ? 0 : count, count);
  }

  Values step(const Run &run, Step::Kind kind, Value lane, int64_t width, Values state) {
    MutableArrayRef<Value> accumulators = accumulatorsFor(width, state);
    llvm::copy(Step(b, target, strip, run, kind, lane, width).emit(ArrayRef<Value>(accumulators)),
               accumulators.begin());
    return state;
  }

  Values loopOver(const Run &run, Step::Kind kind, Value begin, Value end, int64_t width,
                  ValueRange state) {
    return b.loop(begin, end, width, state, [&](Value lane, ValueRange carried) {
      return step(run, kind, lane, width, carried);
    });
  }

  /// Only a strip that does nothing else has a masked store.
  Values ifStoreIsLive(const Run &run, const Values &state, Emitter::Side work) {
    Value live = b.boolean(true);
    for (tw::WriteOp write : strip.body().getOps<tw::WriteOp>())
      live = b.both(live, Step::isLive(b, strip, run, write.getMask()));
    return b.branch(live, ValueRange(state).getTypes(), work, [&] { return state; });
  }

  Value areLoadsDead(const Run &run) {
    auto writes = strip.body().getOps<tw::WriteOp>();
    bool skipsDeadRuns = !writes.empty() && !strip.conjuncts((*writes.begin()).getMask()).empty();
    if (skipsDeadRuns || cost < kCostWorthSkipping || strip.lanes < 8 * wide)
      return b.boolean(false);
    Value anyLive = b.boolean(strip.body().getOps<tw::ReadOp>().empty());
    for (tw::ReadOp read : strip.body().getOps<tw::ReadOp>())
      if (!run.rampOf(read))
        anyLive = b.either(anyLive, Step::isLive(b, strip, run, read.getMask()));
    return b.negate(anyLive);
  }

  Values loopOverRun(const Run &run, Value begin, Value length, const Values &state) {
    auto loops = [&](Step::Kind kind) {
      Values next = state;
      Value lane = begin;
      for (int64_t width :
           llvm::SmallSetVector<int64_t, 2>(llvm::from_range, ArrayRef{wide, strip.width})) {
        Value end = b.add(begin, b.both(length, b.i64(-width)));
        next = loopOver(run, kind, lane, end, width, next);
        lane = end;
      }
      return next;
    };
    return ifStoreIsLive(run, state, [&] {
      return b.branch(
          areLoadsDead(run), ValueRange(state).getTypes(), [&] { return loops(Step::Kind::Dead); },
          [&] { return loops(Step::Kind::InRun); });
    });
  }

  Values loopOverRuns(Values state) {
    state.push_back(b.i64(0));
    auto loop = scf::WhileOp::create(b, ValueRange(state).getTypes(), state, nullptr, nullptr);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(loop.getBeforeBody());
    Value lane = loop.getBeforeArguments().back();
    Values carried(loop.getBeforeArguments().drop_back());

    Run run(whole, lane);
    Value length = b.both(run.length(), b.i64(-strip.width));
    Values next = b.branch(
        b.both(run.isValid(), b.compare(Predicate::ne, length, 0)), loop.getResultTypes(),
        [&] {
          Values results = loopOverRun(run, lane, length, carried);
          results.push_back(b.add(lane, length));
          return results;
        },
        [&] {
          Values results = step(whole, Step::Kind::Boundary, lane, strip.width, carried);
          results.push_back(b.add(lane, strip.width));
          return results;
        });
    scf::ConditionOp::create(b, b.compare(Predicate::slt, next.back(), strip.lanes), next);
    b.setInsertionPointToStart(loop.getAfterBody());
    scf::YieldOp::create(b, loop.getAfterArguments());
    return loop.getResults().drop_back();
  }

  void storeTotals(Values state) {
    Combiner combiner(b, strip.alongLanes);
    Values totals = combiner.narrow(Values(accumulatorsFor(wide, state)), strip.width);
    if (wide != strip.width && !isOneRun())
      totals = combiner.apply(totals, ArrayRef<Value>(accumulatorsFor(strip.width, state)));
    for (auto [total, address] : llvm::zip(combiner.narrow(totals, 1), strip.totals))
      tw::WriteOp::create(b, vector::ExtractOp::create(b, total, 0), address, b.boolean(true));
  }

  Emitter &b;
  Strip &strip;
  const Target &target;
  Run whole;
  /// Of one vector's arithmetic.
  unsigned cost = 0;
  /// Lanes per wide step.
  int64_t wide;
};

void emitScalarLoop(Emitter &b, Strip &strip) {
  b.loop(b.index(0), b.index(strip.lanes), 1, {}, [&](Value lane, ValueRange) {
    IRMapping mapping;
    auto mapped = [&](ValueRange values) {
      return llvm::map_to_vector(values, [&](Value v) { return mapping.lookupOrDefault(v); });
    };
    for (Operation &op : strip.body().without_terminator()) {
      if (isa<linalg::IndexOp>(op)) {
        mapping.map(op.getResult(0), lane);
      } else if (auto combine = dyn_cast<tw::CombineOp>(op)) {
        Value isFirst = b.compare(Predicate::eq, mapping.lookupOrDefault(combine.getPosition()), 0);
        auto alone = [&] { return mapped(combine.getValues()); };
        mapping.map(op.getResults(), b.branch(isFirst, op.getResultTypes(), alone, [&] {
          mapping.map(combine.getBody()->getArguments(), mapped(op.getOperands().drop_front()));
          for (Operation &inner : combine.getBody()->without_terminator())
            b.clone(inner, mapping);
          return mapped(combine.getBody()->back().getOperands());
        }));
      } else {
        b.clone(op, mapping);
      }
    }
    return Values();
  });
}

} // namespace

void vectorizeStrip(linalg::GenericOp op, const Target &target) {
  Strip strip(op, target);
  Emitter b(op);
  if (strip.width == 1)
    emitScalarLoop(b, strip);
  else
    LoopEmitter(b, strip, target).emit();
  op.erase();
}

} // namespace tilewright
