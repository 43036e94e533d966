// In attention, each step needs the one before: scores, softmax, output. Once the output lags by an
// iteration, the tensor cores can work on it during the next softmax:
//
//     for n in range(blocks):         p = softmax(dot(q, K[0]))
//         s = dot(q, K[n])            for n in range(1, blocks):
//         p = softmax(s)                  s = dot(q, K[n])
//         o = dot(p, V[n], o * c)         o = dot(p, V[n - 1], o)
//                                         p = softmax(s)
//                                         o = o * c
//                                     o = dot(p, V[blocks - 1], o)
//
// Each operation still gets the same operands, so results keep their bits.

#include "GPU/Schedule/DelayedDot.h"

#include "Analysis/Origins.h"
#include "Analysis/Views.h"
#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"
#include "Transforms/SplitLoop.h"
#include "Transforms/Utils.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilewright::nvidia {
namespace {

class Rotation {
public:
  explicit Rotation(scf::ForOp loop) : loop(loop), b(loop) {}

  bool match() {
    auto dots = findOperations<tt::DotOp>(loop);
    if (dots.size() != 2 || dots[0]->getBlock() != loop.getBody() ||
        dots[1]->getBlock() != loop.getBody() || loop.getUnsignedCmp() || !dots[1]->hasOneUse() ||
        !isa<scf::YieldOp>(*dots[1]->user_begin()))
      return false;
    firstDot = dots[0];
    number = dots[1]->use_begin()->getOperandNumber();
    firstUser = loop.getBody()->getTerminator();
    for (Operation *user : loop.getRegionIterArg(number).getUsers())
      if (user = loop.getBody()->findAncestorOpInBlock(*user); user->isBeforeInBlock(firstUser))
        firstUser = user;

    // The wait, the pointers, the load, the `dot` and the release follow one another.
    release = dyn_cast<tw::ReleaseOp>(dots[1]->getNextNode());
    Operation *wait = dots[1];
    while (wait && !isa<tw::WaitOp>(wait))
      wait = wait->getPrevNode();
    if (!release || !wait || wait->getOperand(0) != release.getPipe() ||
        !firstDot->isBeforeInBlock(firstUser) || !firstUser->isBeforeInBlock(wait))
      return false;
    for (Operation *op = wait; op != release; op = op->getNextNode())
      late.insert(op);
    for (Operation *op : late) {
      auto isLate = [&](Operation *other) { return late.contains(other); };
      if (op != dots[1] && !llvm::all_of(op->getUsers(), isLate))
        return false;
      for (Value input : inputsOf(op))
        if (!loop.isDefinedOutsideOfLoop(input) && !isLate(input.getDefiningOp()))
          pending.insert(input);
    }
    return true;
  }

  void apply() {
    SmallVector<Value> first = loop.getInitArgs();
    Value runs = b.compare(Emitter::Predicate::slt, loop.getLowerBound(), loop.getUpperBound());
    auto rotated = [&] {
      SmallVector<Value> state = iterate(loop.getLowerBound(), first, /*isFirst=*/true);
      auto rest = scf::ForOp::create(b, b.add(loop.getLowerBound(), loop.getStep()),
                                     loop.getUpperBound(), loop.getStep(), state,
                                     [](OpBuilder &, Location, Value, ValueRange) {});
      b.setInsertionPointToEnd(rest.getBody());
      scf::YieldOp::create(b, iterate(rest.getInductionVar(), rest.getRegionIterArgs(), false));
      b.setInsertionPointAfter(rest);
      IRMapping earlier;
      SmallVector<Value> results = rest.getResults().take_front(first.size() - 1);
      results.insert(results.begin() + number, accumulate(rest.getResults(), earlier));
      b.clone(*release, earlier);
      return results;
    };
    replaceOperation(loop, b.branch(runs, loop.getResultTypes(), rotated, [&] { return first; }));
  }

private:
  Value accumulate(ValueRange state, IRMapping &earlier) {
    earlier.map(pending, state.take_back(pending.size()));
    for (Operation *op : late)
      b.clone(*op, earlier);
    return earlier.lookup(late.back()->getResult(0));
  }

  /// But for the first iteration, the state lacks the sum, and ends with what is `pending`.
  SmallVector<Value> iterate(Value counter, ValueRange state, bool isFirst) {
    IRMapping copies, earlier;
    SmallVector<Value> carried(loop.getRegionIterArgs());
    if (!isFirst)
      carried.erase(carried.begin() + number);
    copies.map(carried, state);
    copies.map(loop.getInductionVar(), counter);
    for (Operation &op : loop.getBody()->without_terminator()) {
      if (&op == firstUser && !isFirst)
        b.clone(*release, earlier);
      if (!late.contains(&op) && &op != release)
        b.clone(op, copies);
      if (&op == firstDot && !isFirst)
        copies.map(loop.getRegionIterArg(number), accumulate(state, earlier));
    }
    SmallVector<Value> next = loop.getYieldedValues();
    next.erase(next.begin() + number);
    llvm::append_range(next, pending);
    return llvm::map_to_vector(next, [&](Value value) { return copies.lookupOrDefault(value); });
  }

  scf::ForOp loop;
  Emitter b;
  /// The second `dot`, with what it needs from its pipe, and the values that these take from their
  /// own iteration.
  SetVector<Operation *> late;
  SetVector<Value> pending;
  tw::ReleaseOp release;
  /// The place of the sum among the carried values, and the first operation that needs it.
  unsigned number = 0;
  Operation *firstDot = nullptr, *firstUser = nullptr;
};

} // namespace

bool delayLastDot(scf::ForOp loop) {
  Rotation rotation(loop);
  if (!rotation.match())
    return false;
  rotation.apply();
  return true;
}

} // namespace tilewright::nvidia
