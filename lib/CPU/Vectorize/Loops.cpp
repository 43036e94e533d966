// The loops of a strip:
//
//     while lane < lanes:
//         find the run that begins at lane
//         if it holds a whole vector: loop over its wide vectors, then over its single ones
//         else:                       boundary steps, with masks and gathers
//
// Where doing a lane twice is harmless, a run's last vector overlaps the one before, so that it
// ends with the run. In a reduction, what is left over goes to a boundary step.
//
// The code is the same size for any number of lanes. A strip that is one run by construction needs
// only the innermost loop.

#include "CPU/Vectorize/Vectorize.h"

#include "Analysis/Bodies.h"
#include "CPU/Vectorize/Shuffles.h"
#include "CPU/Vectorize/Step.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilewright {
namespace {

using Predicate = Emitter::Predicate;

/// A float sum starts afresh after this many steps, and adds up the subtotals. Otherwise a large
/// total would swallow thousands of small terms, where a GPU's tree of sums loses only dozens.
constexpr int64_t kLongestSum = 64;
/// Dead runs get loops of their own where this much work is saved on each vector.
constexpr unsigned kCostWorthSkipping = 8;
constexpr unsigned kMostCostToPeel = 24;
constexpr int64_t kVectorsPerGroup = 8, kFewestGroups = 8;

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
    if (isLongSearch())
      return storeTotals(searchByGroups());
    Values state = initialAccumulators(strip.width);
    llvm::append_range(state, initialAccumulators(wide));
    if (isOneRun())
      state = ifStoreIsLive(whole, state, [&] {
        // A first step that starts the accumulators would be a test in every other.
        bool isPeeled = strip.alongLanes && !strip.isScan && cost <= kMostCostToPeel &&
                        !Combiner(b, strip.alongLanes).identity();
        return loopOver(whole, Step::Kind::InRun, b.i64(isPeeled ? wide : 0), b.i64(strip.lanes),
                        wide,
                        isPeeled ? step(whole, Step::Kind::InRun, b.i64(0), wide, state) : state);
      });
    else
      state = loopOverRuns(state);
    if (strip.alongLanes && !strip.isScan)
      storeTotals(totalsOf(state));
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
    // Without an identity, the first step starts the accumulators, so all steps must be alike.
    if (strip.alongLanes &&
        (strip.isScan || (!Combiner(b, strip.alongLanes).identity() && !isOneRun())))
      return 1;
    auto isScattered = [&](Value address, Value element) {
      LaneTerm term = strip.termOf(address);
      return !strip.isTracked(address) ||
             (!term.isFlat() && term.stride != elementBytes(element.getType()));
    };
    int64_t loads = 0;
    for (tw::ReadOp read : strip.body().getOps<tw::ReadOp>()) {
      if (isScattered(read.getAddress(), read))
        return 1;
      loads += strip.termOf(read).isFlat() ? 0 : 1;
    }
    for (tw::WriteOp write : strip.body().getOps<tw::WriteOp>())
      if (isScattered(write.getAddress(), write.getValue()))
        return 1;
    const Tuning &most = target.tuning;
    int64_t vectors = std::min(most.stepVectors, (strip.lanes & -strip.lanes) / strip.width);
    int64_t totals = strip.alongLanes ? strip.alongLanes.getNumResults() : 0;
    while (vectors > 1 &&
           (cost * vectors > most.stepInstructions || loads * vectors > most.stepLoads ||
            totals * vectors > target.vectorRegisters / 4))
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
    auto steps = [&](Value from, Value to, ValueRange initial) {
      return b.loop(from, to, width, initial, [&](Value lane, ValueRange carried) {
        return step(run, kind, lane, width, carried);
      });
    };
    int64_t stretch = kLongestSum * width;
    if (width != wide || strip.lanes <= stretch || !isFloatSum())
      return steps(begin, end, state);
    return b.loop(begin, end, stretch, state, [&](Value from, ValueRange carried) {
      Values next = carried;
      llvm::copy(initialAccumulators(width), accumulatorsFor(width, next).begin());
      next = steps(from, b.createOrFold<arith::MinSIOp>(b.add(from, stretch), end), next);
      Values before = carried;
      Value &total = accumulatorsFor(width, next).front();
      total = Combiner(b, strip.alongLanes).apply(accumulatorsFor(width, before).front(), total)[0];
      return next;
    });
  }

  bool isFloatSum() {
    if (!strip.alongLanes || strip.isScan)
      return false;
    auto identity = dyn_cast_if_present<FloatAttr>(Combiner(b, strip.alongLanes).identity());
    return identity && identity.getValue().isZero();
  }

  /// A masked store is the only effect of its strip, so a run in which it is dead can be skipped.
  Value isStoreLive(const Run &run) {
    Value live = b.boolean(true);
    for (tw::WriteOp write : strip.body().getOps<tw::WriteOp>())
      live = b.both(live, Step::isLive(b, run, write.getMask()));
    return live;
  }

  Values ifStoreIsLive(const Run &run, const Values &state, Emitter::Side work) {
    return b.branch(isStoreLive(run), ValueRange(state).getTypes(), work, [&] { return state; });
  }

  Value areLoadsDead(const Run &run) {
    auto writes = strip.body().getOps<tw::WriteOp>();
    bool skipsDeadRuns = !writes.empty() && !conjunctsOf((*writes.begin()).getMask()).empty();
    if (skipsDeadRuns || cost < kCostWorthSkipping || strip.lanes < 8 * wide)
      return b.boolean(false);
    Value anyLive = b.boolean(strip.body().getOps<tw::ReadOp>().empty());
    for (tw::ReadOp read : strip.body().getOps<tw::ReadOp>())
      if (!run.rampOf(read))
        anyLive = b.either(anyLive, Step::isLive(b, run, read.getMask()));
    return b.negate(anyLive);
  }

  /// Emits steps from `begin` to `end`, the last of which overlaps the one before. The strip may
  /// update memory in place, so each step stores only after the next one has loaded.
  void loopToExactEnd(const Run &run, Step::Kind kind, Value begin, Value end) {
    auto at = [&](Value lane) { return Step(b, target, strip, run, kind, lane, strip.width); };
    auto storeIf = [&](Value condition, Value lane, ValueRange loaded, Value phase) {
      b.branch(condition, {}, [&] {
        at(lane).store(loaded, phase);
        return Values();
      });
    };
    Values nothing = llvm::map_to_vector(Step::storeInputs(strip, run), [&](Value input) {
      return splat(b, b.zero(input.getType()), strip.width);
    });
    Value last = b.add(end, -strip.width);
    Values pending = b.loop(begin, end, strip.width, nothing, [&](Value lane, ValueRange before) {
      Values loaded = at(b.createOrFold<arith::MinSIOp>(lane, last)).load();
      storeIf(b.compare(Predicate::ne, lane, begin), b.add(lane, -strip.width), before, begin);
      return loaded;
    });
    storeIf(b.compare(Predicate::ne, begin, end), last, pending, last);
  }

  Values loopOverRun(const Run &run, Value begin, Value length, const Values &state) {
    Value end = b.add(begin, length);
    auto loops = [&](Step::Kind kind) {
      Values next = state;
      Value middle = begin;
      if (wide != strip.width) {
        // A partial last vector overlaps a whole one, so both are left to the loop of single
        // vectors.
        Value isRagged = b.compare(Predicate::ne, b.both(length, b.i64(strip.width - 1)), 0);
        Value spare = b.select(isRagged, b.i64(strip.hasExactRuns ? strip.width : 0), b.i64(0));
        middle = b.add(begin, b.both(b.sub(length, spare), b.i64(-wide)));
        next = loopOver(run, kind, begin, middle, wide, next);
      }
      if (!strip.hasExactRuns)
        return loopOver(run, kind, middle, end, strip.width, next);
      loopToExactEnd(run, kind, middle, end);
      return next;
    };
    return ifStoreIsLive(run, state, [&] {
      return b.branch(
          areLoadsDead(run), ValueRange(state).getTypes(), [&] { return loops(Step::Kind::Dead); },
          [&] { return loops(Step::Kind::InRun); });
    });
  }

  Values boundaryStep(Value lane, ValueRange state) {
    if (!strip.hasExactRuns)
      return step(whole, Step::Kind::Boundary, lane, strip.width, state);
    Value first = b.createOrFold<arith::MinSIOp>(lane, b.i64(strip.lanes - strip.width));
    Step step(b, target, strip, whole, Step::Kind::Boundary, first, strip.width);
    step.skipLanesBefore(lane);
    return step.emit({});
  }

  /// Finding a run is wasted work if the run is shorter than a vector. So a periodic strip backs
  /// off: each such miss in a row adds one boundary step before it looks again. If a miss has
  /// followed a long run before, every long run is followed by one boundary step without looking.
  struct Backoff {
    Value misses, stepsAfterRun;
  };

  Value boundarySteps(Value fits, Backoff &backoff) {
    Value none = b.i64(0), one = b.i64(1);
    if (!strip.isPeriodic)
      return b.select(fits, none, one);
    Value steps =
        b.select(fits, backoff.stepsAfterRun, b.createOrFold<arith::MaxSIOp>(backoff.misses, one));
    Value isGap = b.both(b.negate(fits), b.compare(Predicate::eq, backoff.misses, 0));
    backoff = {b.select(fits, none, b.add(backoff.misses, 1)),
               b.select(isGap, one, backoff.stepsAfterRun)};
    return steps;
  }

  Values loopOverRuns(Values state) {
    size_t accumulators = state.size();
    state.append({b.i64(0), b.i64(1), b.i64(0)});
    Operation *loop = b.repeat(state, [&](Values &next) {
      Backoff backoff{next[accumulators + 1], next[accumulators + 2]};
      Value lane = next[accumulators];
      next.truncate(accumulators);
      lane = advance(lane, backoff, next);
      next.append({lane, backoff.misses, backoff.stepsAfterRun});
      return b.compare(Predicate::slt, lane, strip.lanes);
    });
    return loop->getResults().take_front(accumulators);
  }

  /// Does the run that begins at `lane`, and the boundary steps after it. Gives the next lane.
  Value advance(Value lane, Backoff &backoff, Values &state) {
    Run run(whole, lane);
    Value length = strip.hasExactRuns ? run.length() : b.both(run.length(), b.i64(-strip.width));
    Value isLong = b.compare(Predicate::sge, length, strip.width);
    if (strip.hasExactRuns)
      isLong = b.either(isLong, b.negate(isStoreLive(run)));
    Value fits = b.both(run.isValid(), isLong);
    state = b.branch(
        fits, ValueRange(state).getTypes(), [&] { return loopOverRun(run, lane, length, state); },
        [&] { return state; });

    lane = b.select(fits, b.add(lane, length), lane);
    Value end = b.createOrFold<arith::MinSIOp>(
        b.add(lane, b.mul(boundarySteps(fits, backoff), strip.width)), b.i64(strip.lanes));
    state = b.loop(lane, end, strip.width, state,
                   [&](Value at, ValueRange sums) { return boundaryStep(at, sums); });
    return end;
  }

  /// A search has wide steps only if its strip is one run, of adjacent elements.
  bool isLongSearch() {
    int64_t group = kVectorsPerGroup * strip.width;
    return strip.alongLanes && wide > strip.width && cost <= kMostCostToPeel &&
           strip.lanes % group == 0 && strip.lanes >= kFewestGroups * group &&
           strip.body().getOps<tw::WriteOp>().empty() &&
           Combiner(b, strip.alongLanes).orderOfSearch();
  }

  /// Combines the reduction's operands in `count` vectors from `lane` on, neighbours first.
  Values combineVectors(Value lane, int64_t count, function_ref<Values(Values, Values)> combine) {
    if (count == 1)
      return Step(b, target, strip, whole, Step::Kind::InRun, lane, strip.width)
          .vectorsOf(strip.alongLanes.getValues());
    Values earlier = combineVectors(lane, count / 2, combine);
    return combine(earlier,
                   combineVectors(b.add(lane, count / 2 * strip.width), count / 2, combine));
  }

  /// An argmax takes three instructions for a vector, and a maximum one. So this finds the first
  /// group of vectors that holds the winner by maxima, and searches only that.
  Values searchByGroups() {
    Combiner combiner(b, strip.alongLanes, /*isInOrder=*/true);
    auto inOrder = [&](const Values &x, const Values &y) { return combiner.apply(x, y); };
    auto byValue = [&](const Values &x, const Values &y) {
      Operation *wins = cloneOnVectors(b, *combiner.orderOfSearch(), {x[0], y[0]}, strip.width);
      return Values{b.select(wins->getResult(0), x[0], y[0])};
    };
    auto groupAt = [&](Value lane) {
      return Values{combineVectors(lane, kVectorsPerGroup, byValue)[0],
                    splat(b, b.resize(lane, strip.alongLanes.getType(1)), strip.width)};
    };
    int64_t group = kVectorsPerGroup * strip.width;
    Values best =
        b.loop(b.i64(group), b.i64(strip.lanes), group, groupAt(b.i64(0)),
               [&](Value lane, ValueRange before) { return inOrder(before, groupAt(lane)); });
    Value first = vector::ExtractOp::create(b, Combiner(b, strip.alongLanes).narrow(best, 1)[1], 0);
    return combineVectors(b.resize(first, b.getI64Type()), kVectorsPerGroup, inOrder);
  }

  Values totalsOf(Values state) {
    Combiner combiner(b, strip.alongLanes);
    Values totals = combiner.narrow(Values(accumulatorsFor(wide, state)), strip.width);
    if (wide != strip.width && !isOneRun())
      totals = combiner.apply(totals, ArrayRef<Value>(accumulatorsFor(strip.width, state)));
    return totals;
  }

  void storeTotals(const Values &vectors) {
    for (auto [total, address] :
         llvm::zip(Combiner(b, strip.alongLanes).narrow(vectors, 1), strip.totals))
      tw::WriteOp::create(b, vector::ExtractOp::create(b, total, 0), address, b.boolean(true));
  }

  Emitter &b;
  Strip &strip;
  const Target &target;
  Run whole;
  /// The cost of the arithmetic on one vector.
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

void emitStrip(Emitter &b, Strip &strip, const Target &target) {
  if (strip.width == 1)
    emitScalarLoop(b, strip);
  else
    LoopEmitter(b, strip, target).emit();
}

} // namespace tilewright
