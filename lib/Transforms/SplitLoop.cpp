#include "Transforms/SplitLoop.h"

#include "Analysis/Induction.h"
#include "Analysis/Interval.h"
#include "Analysis/Origins.h"
#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilewright {

using enum arith::CmpIPredicate;

// Within these limits, no bound overflows its 64 bits.
constexpr unsigned kWidestBound = 40, kWidestFactor = 16, kWidestRate = 24, kMostBounds = 96;

SmallVector<Value> inputsOf(Operation *op) {
  SetVector<Value> inputs(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return SmallVector<Value>(inputs.getArrayRef());
}

static std::optional<int64_t> smallFactor(Value value) {
  std::optional<int64_t> factor = getConstantIntValue(value);
  return factor && llvm::isIntN(kWidestFactor, *factor) ? factor : std::nullopt;
}

static Value fitsIn(Emitter &b, Value low, Value high, unsigned bits) {
  bits = std::min(bits, kWidestBound);
  return b.both(b.compare(sge, low, llvm::minIntN(bits)),
                b.compare(sle, high, llvm::maxIntN(bits)));
}

/// `max(x, 0) / divisor`
static Value naturalQuotient(Emitter &b, Value x, int64_t divisor) {
  return b.createOrFold<arith::DivUIOp>(b.createOrFold<arith::MaxSIOp>(x, b.i64(0)),
                                        b.i64(divisor));
}

bool LoopSplit::isCounted(scf::ForOp loop) {
  return !loop.getUnsignedCmp() && isIndexWidth(loop.getInductionVar().getType()) &&
         smallFactor(loop.getStep()).value_or(0) > 0;
}

/// `value` as the prologue computes it; null if it changes in the loop.
Value LoopSplit::hoisted(Value value) {
  if (loop.isDefinedOutsideOfLoop(value) || copies.contains(value))
    return copies.lookupOrDefault(value);
  Operation *op = value.getDefiningOp();
  if (!op || !isPure(op) ||
      !llvm::all_of(inputsOf(op), [&](Value input) { return hoisted(input); }))
    return nullptr;
  b.clone(*op, copies);
  return copies.lookup(value);
}

std::optional<LoopSplit::Bounds> LoopSplit::boundsOf(Value value) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  if (!isIndexWidth(getElementTypeOrSelf(value)) || known.size() > kMostBounds)
    return std::nullopt;
  std::optional<Bounds> bounds = derive(value);
  if (!bounds) {
    ConstantIntRanges range = IntervalAnalysis().of(value);
    if (range.smin().isSignedIntN(kWidestFactor) && range.smax().isSignedIntN(kWidestFactor))
      bounds = {b.i64(range.smin().getSExtValue()), b.i64(range.smax().getSExtValue()),
                b.boolean(true)};
  }
  if (bounds && !llvm::isIntN(kWidestRate, bounds->rate))
    bounds.reset();
  return known[value] = bounds;
}

/// Sums and products may wrap on the way. Other operations need the true value of an operand.
std::optional<LoopSplit::Bounds> LoopSplit::unwrapped(Value value) {
  std::optional<Bounds> bounds = boundsOf(value);
  if (!bounds)
    return std::nullopt;
  Value growth = b.mul(trips, bounds->rate);
  Value low = bounds->rate < 0 ? b.add(bounds->low, growth) : bounds->low;
  Value high = bounds->rate > 0 ? b.add(bounds->high, growth) : bounds->high;
  bounds->isExact = b.both(bounds->isExact, fitsIn(b, low, high, elementBits(value.getType())));
  return bounds;
}

std::optional<LoopSplit::Bounds> LoopSplit::derive(Value value) {
  if (Value scalar = isa<TensorType>(value.getType()) ? nullptr : hoisted(value)) {
    Value wide = b.resize(scalar, b.getI64Type());
    return Bounds{wide, wide, wide == scalar ? fitsIn(b, wide, wide, 64) : b.boolean(true)};
  }
  if (auto counter = dyn_cast<BlockArgument>(value)) {
    if (counter.getOwner() != loop.getBody())
      return std::nullopt;
    std::optional<int64_t> rate = stepIn(loop, counter);
    std::optional<Bounds> first =
        boundsOf(value == loop.getInductionVar() ? loop.getLowerBound()
                                                 : loop.getTiedLoopInit(counter)->get());
    if (!rate || !first)
      return std::nullopt;
    first->rate = *rate;
    return first;
  }

  Operation *op = value.getDefiningOp();
  if (isa<tt::SplatOp>(op) || tt::rearrangesLanes(op))
    return boundsOf(op->getOperand(0));
  if (isa<arith::ExtSIOp>(op))
    return unwrapped(op->getOperand(0));
  if (isa<arith::AddIOp, arith::SubIOp>(op)) {
    std::optional<Bounds> x = boundsOf(op->getOperand(0)), y = boundsOf(op->getOperand(1));
    if (!x || !y)
      return std::nullopt;
    Value exact = b.both(x->isExact, y->isExact);
    return isa<arith::AddIOp>(op)
               ? Bounds{b.add(x->low, y->low), b.add(x->high, y->high), exact, x->rate + y->rate}
               : Bounds{b.sub(x->low, y->high), b.sub(x->high, y->low), exact, x->rate - y->rate};
  }
  if (!isa<arith::MulIOp, arith::DivSIOp>(op))
    return std::nullopt;
  int64_t constant = smallFactor(op->getOperand(1)).value_or(0);
  std::optional<Bounds> x = constant > 0 ? unwrapped(op->getOperand(0)) : std::nullopt;
  if (x && isa<arith::MulIOp>(op))
    return Bounds{b.mul(x->low, constant), b.mul(x->high, constant), x->isExact,
                  x->rate * constant};
  if (!x || x->rate != 0)
    return std::nullopt;
  return Bounds{b.createOrFold<arith::DivSIOp>(x->low, b.i64(constant)),
                b.createOrFold<arith::DivSIOp>(x->high, b.i64(constant)), x->isExact};
}

bool LoopSplit::settleComparison(arith::CmpIOp comparison, bool wanted, bool isSelect) {
  arith::CmpIPredicate predicate = comparison.getPredicate();
  predicate = wanted ? predicate : arith::invertPredicate(predicate);
  if (!llvm::is_contained({slt, sle, sgt, sge}, predicate) ||
      settled.lookup_or(comparison, wanted) != wanted)
    return false;
  std::optional<Bounds> less = unwrapped(comparison.getLhs()),
                        more = unwrapped(comparison.getRhs());
  // What does not change in the loop may never hold, and the main loop would then never run.
  if (!less || !more || less->rate == more->rate)
    return false;
  if (predicate == sgt || predicate == sge)
    std::swap(less, more);

  // It holds in every lane of iteration t if `margin + rate * t` is not negative.
  Value margin = b.add(b.sub(more->low, less->high), predicate == slt || predicate == sgt ? -1 : 0);
  int64_t rate = more->rate - less->rate;
  if (rate < 0)
    end = b.createOrFold<arith::MinSIOp>(end, naturalQuotient(b, b.add(margin, -rate), -rate));
  else
    begin = b.createOrFold<arith::MaxSIOp>(
        begin, naturalQuotient(b, b.sub(b.i64(rate - 1), margin), rate));
  needsHead |= rate > 0 && isSelect;
  isExact = b.both(isExact, b.both(less->isExact, more->isExact));
  settled[comparison] = wanted;
  return true;
}

/// The masks that must all be `wanted` in every lane for `op`'s result to be. A negation flips it.
static ValueRange partsOfMask(Operation *op, bool &wanted) {
  if (tt::rearrangesLanes(op) || isa_and_present<tt::SplatOp>(op) ||
      (wanted ? isa_and_present<arith::AndIOp>(op) : isa_and_present<arith::OrIOp>(op)))
    return op->getOperands();
  if (!isa_and_present<arith::XOrIOp>(op) || !matchPattern(op->getOperand(1), m_One()))
    return {};
  wanted = !wanted;
  return op->getOperands().take_front();
}

bool LoopSplit::settle(Value mask, bool wanted, bool isSelect) {
  if (auto comparison = mask.getDefiningOp<arith::CmpIOp>())
    return settleComparison(comparison, wanted, isSelect);
  bool any = false;
  for (Value part : partsOfMask(mask.getDefiningOp(), wanted))
    any |= settle(part, wanted, isSelect);
  return any;
}

/// The condition under which `select` gives data, and not the constant that fills the other lanes.
static std::optional<bool> conditionOfData(arith::SelectOp select) {
  auto fillerOf = [](Value side) {
    APFloat number(0.0);
    return matchPattern(side, m_ConstantFloat(&number)) ? 1 + number.isNonZero() : 0;
  };
  int ifTrue = fillerOf(select.getTrueValue()), ifFalse = fillerOf(select.getFalseValue());
  // LLVM moves arithmetic with a constant into the select, where it may fuse.
  auto hasConstant = [&](Operation *user) {
    return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp>(user) &&
           llvm::any_of(user->getOperands(), fillerOf);
  };
  if (ifTrue == ifFalse || llvm::any_of(select->getUsers(), hasConstant))
    return std::nullopt;
  // Many functions end in a product, which would fuse with a sum once the select is gone. Only a
  // plain one can be marked.
  Value data = ifTrue < ifFalse ? select.getTrueValue() : select.getFalseValue();
  auto passesOn = [](Operation *op) {
    return tt::rearrangesLanes(op) || isa<arith::NegFOp, tt::SplatOp>(op);
  };
  Operation *origin = originsOf(data, operandsIf(passesOn)).front().getDefiningOp();
  bool canBeMarked = data.getDefiningOp<arith::MulFOp>() && elementBits(data.getType()) == 32;
  if (origin && !canBeMarked &&
      !isa<arith::ConstantOp, arith::AddFOp, arith::SubFOp, arith::SelectOp, arith::ExtFOp,
           arith::TruncFOp, math::ExpOp, math::Exp2Op, tt::DotOp, tt::LoadOp>(origin))
    return std::nullopt;
  return ifTrue < ifFalse;
}

/// Whether `op` makes numbers of a mask for a reduction, as when a kernel asks if any lane is on.
static bool countsLanes(Operation *op) {
  return isa<arith::ExtUIOp>(op) && elementBits(op->getOperand(0).getType()) == 1 &&
         llvm::all_of(op->getUsers(), llvm::IsaPred<tt::ReduceOp>);
}

LoopSplit::LoopSplit(scf::ForOp loop, function_ref<bool(Operation *)> mayUnmask)
    : loop(loop), b(loop.getLoc(), loop.getContext()) {
  b.setInsertionPointToEnd(&prologue);
  int64_t step = smallFactor(loop.getStep()).value_or(1);
  Value lower = b.resize(loop.getLowerBound(), b.getI64Type());
  Value upper = b.resize(loop.getUpperBound(), b.getI64Type());
  end = trips = naturalQuotient(b, b.add(b.sub(upper, lower), step - 1), step);
  begin = b.i64(0);
  isExact = b.both(fitsIn(b, lower, lower, 31), fitsIn(b, upper, upper, 31));
  loop.getBody()->walk([&](Operation *op) {
    auto select = dyn_cast<arith::SelectOp>(op);
    Value mask = select || countsLanes(op) ? op->getOperand(0) : tt::maskOf(op);
    std::optional<bool> wanted = select ? conditionOfData(select) : true;
    if (mask && wanted && mayUnmask(op) && settle(mask, *wanted, select != nullptr))
      users.push_back(op);
  });
}

/// What is left of `mask` in the main loop; null if it is `wanted` in every lane.
Value LoopSplit::remainderOf(Value mask, bool wanted) {
  if (auto found = settled.find(mask); found != settled.end() && found->second == wanted)
    return nullptr;
  Operation *op = mask.getDefiningOp();
  ValueRange parts = partsOfMask(op, wanted);
  SmallVector<Value> left;
  for (Value part : parts)
    if (Value rest = remainderOf(part, wanted))
      left.push_back(rest);
  if (llvm::equal(left, parts))
    return mask;
  if (left.size() < parts.size())
    return left.empty() ? nullptr : left.front();
  Operation *copy = OpBuilder(op).clone(*op);
  copy->setOperands(0, left.size(), left);
  return copy->getResult(0);
}

static void replaceByData(arith::SelectOp select, bool condition) {
  Value data = condition ? select.getTrueValue() : select.getFalseValue();
  if (auto product = data.getDefiningOp<arith::MulFOp>()) {
    Operation *copy = OpBuilder(product).clone(*product);
    copy->setAttr(kRoundedAttr, UnitAttr::get(copy->getContext()));
    data = copy->getResult(0);
  }
  select.replaceAllUsesWith(data);
}

LoopSplit::Parts LoopSplit::apply(bool withHead) {
  withHead |= needsHead;
  Value runs = b.both(isExact, b.compare(slt, begin, end));
  if (!withHead)
    runs = b.both(runs, b.compare(eq, begin, 0));
  // Spelled as a multiple of the step, so that Triton knows as much of each counter as before.
  auto counterAt = [&](Value trip) {
    Value count = b.resize(b.select(runs, trip, b.i64(0)), loop.getStep().getType());
    return b.add(loop.getLowerBound(), b.mul(count, loop.getStep()));
  };
  Value first = withHead ? counterAt(begin) : loop.getLowerBound(), last = counterAt(end);
  loop->getBlock()->getOperations().splice(loop->getIterator(), prologue.getOperations());

  Parts parts{nullptr, loop, nullptr};
  b.setInsertionPointAfter(loop);
  parts.tail = cast<scf::ForOp>(b.clone(*loop));
  loop->replaceAllUsesWith(parts.tail);
  parts.tail.setLowerBound(last);
  parts.tail.getInitArgsMutable().assign(loop.getResults());
  if (withHead) {
    b.setInsertionPoint(loop);
    parts.head = cast<scf::ForOp>(b.clone(*loop));
    parts.head.setUpperBound(first);
    loop.getInitArgsMutable().assign(parts.head.getResults());
  }
  loop.setLowerBound(first);
  loop.setUpperBound(last);

  // Users first, since a select that goes changes the operands of later ones.
  for (Operation *user : llvm::reverse(users))
    unmask(user);
  for (auto branch : llvm::make_early_inc_range(loop.getOps<scf::IfOp>()))
    unswitch(branch, parts);
  eraseUnusedOperations(loop);
  return parts;
}

/// Triton copies no load ahead that stands in a branch. If a branch around a `dot` now goes the
/// same way in each iteration, the main loop takes that side, or else leaves all to the tail.
void LoopSplit::unswitch(scf::IfOp branch, Parts parts) {
  auto sides =
      llvm::filter_to_vector(llvm::make_pointer_range(branch->getRegions()),
                             [](Region *side) { return !side->getOps<tt::DotOp>().empty(); });
  b.setInsertionPoint(loop);
  Value condition = sides.size() == 1 ? hoisted(branch.getCondition()) : nullptr;
  if (!condition)
    return;
  Value isTaken = sides[0] == &branch.getThenRegion() ? condition : b.negate(condition);
  loop.setUpperBound(b.select(isTaken, loop.getUpperBound(), loop.getLowerBound()));
  parts.tail.setLowerBound(loop.getUpperBound());
  b.setInsertionPoint(branch);
  replaceOperation(branch, cloneBlock(b, sides[0]->front(), {}));
}

void LoopSplit::unmask(Operation *user) {
  if (auto select = dyn_cast<arith::SelectOp>(user)) {
    bool wanted = conditionOfData(select).value_or(true);
    if (Value rest = remainderOf(select.getCondition(), wanted))
      return select.getConditionMutable().assign(rest);
    return replaceByData(select, wanted);
  }
  if (!tt::isAccess(user)) {
    Value mask = user->getOperand(0), rest = remainderOf(mask, true);
    return user->setOperand(0, rest ? rest : Emitter(user).integer(mask.getType(), 1));
  }
  Value rest = remainderOf(tt::maskOf(user), true);
  llvm::TypeSwitch<Operation *>(user).Case<tt::LoadOp, tt::StoreOp, tt::AtomicRMWOp>(
      [&](auto access) {
        if (rest)
          return access.getMaskMutable().assign(rest);
        if (auto load = dyn_cast<tt::LoadOp>(user))
          load.getOtherMutable().clear();
        access.getMaskMutable().clear();
      });
}

} // namespace tilewright
