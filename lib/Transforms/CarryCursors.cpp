#include "Analysis/Induction.h"
#include "Analysis/Interval.h"
#include "Dialect/TT/Ops.h"
#include "Dialect/TW/PipeOps.h"
#include "Transforms/Cursors.h"
#include "Transforms/Transforms.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <numeric>

using namespace mlir;

namespace tilewright {
namespace {

using Predicate = Emitter::Predicate;

/// A larger loop is not worth having twice, to save a few instructions.
constexpr unsigned kMaxDuplicatedOps = 128;

/// `counter % capacity`, or `counter // capacity % 2`.
struct Remainder {
  Operation *op;
  Value counter;
  int64_t capacity;
  bool isPhase;

  static std::optional<Remainder> match(Operation *op);

  bool isPosition() const { return op->hasAttr(tw::kPosition); }
  bool isMask() const { return llvm::isPowerOf2_64(capacity); }
};

std::optional<Remainder> Remainder::match(Operation *op) {
  if (!isa<arith::RemSIOp, arith::RemUIOp, arith::AndIOp>(op))
    return std::nullopt;
  Type type = op->getResult(0).getType();
  if (!type.isInteger(32) && !type.isInteger(64))
    return std::nullopt;
  auto divisorOf = [](Operation *division) {
    int64_t divisor = getConstantIntValue(division->getOperand(1)).value_or(0);
    return llvm::isUInt<30>(divisor) ? divisor : 0;
  };
  bool isAnd = isa<arith::AndIOp>(op);
  Operation *quotient = op->getOperand(0).getDefiningOp();
  if (divisorOf(op) == (isAnd ? 1 : 2) &&
      isa_and_nonnull<arith::DivSIOp, arith::DivUIOp>(quotient) && divisorOf(quotient) != 0)
    return Remainder{op, quotient->getOperand(0), divisorOf(quotient), true};
  if (!isAnd && divisorOf(op) != 0)
    return Remainder{op, op->getOperand(0), divisorOf(op), false};
  return std::nullopt;
}

/// Whether an ordinary remainder has a cheaper form in `loop`, if its counter stays in range.
bool isWorthCarrying(const Remainder &remainder, scf::ForOp loop) {
  int64_t step = stepIn(loop, remainder.counter).value_or(0);
  // Triton finds the alignment of a remainder, but not that of a mask or a cursor.
  return step != 0 && !loop.getUnsignedCmp() &&
         (remainder.isPhase || std::gcd(step, remainder.capacity) % 2 != 0);
}

/// Whether `counter` is neither negative nor wrapped in any iteration. Built before the loop.
Value buildStaysInRange(scf::ForOp loop, Value counter) {
  Value first = buildFirstValue(loop, counter);
  Emitter b(loop);
  Value startsWell = isNonNegative(first) ? b.boolean(true) : b.compare(Predicate::sge, first, 0);
  // The induction variable itself stops short of its bound, and so does whatever trails it.
  Operation *op = counter.getDefiningOp();
  if (counter == loop.getInductionVar() ||
      (isa_and_nonnull<arith::DivSIOp>(op) && op->getOperand(0) == loop.getInductionVar()))
    return startsWell;
  int64_t step = stepIn(loop, counter).value_or(0);
  std::optional<int64_t> start = getConstantIntValue(first);
  std::optional<int64_t> lower = getConstantIntValue(loop.getLowerBound());
  if (start && lower && *start <= *lower && step > 0 &&
      step <= getConstantIntValue(loop.getStep()).value_or(1) &&
      elementBits(counter.getType()) >= elementBits(loop.getLowerBound().getType()))
    return startsWell;

  auto widen = [&](Value value) { return b.resize(value, b.getI64Type(), /*isSigned=*/false); };
  // An upper bound on the number of steps, which means nothing if the loop does not run.
  Value span = widen(b.add(b.sub(loop.getUpperBound(), loop.getLowerBound()), -1));
  int64_t stride = std::max<int64_t>(getConstantIntValue(loop.getStep()).value_or(1), 1);
  Value steps = b.createOrFold<arith::DivUIOp>(span, b.i64(stride));
  Value limit = b.integer(first.getType(), llvm::maxIntN(elementBits(first.getType())));
  Value room = widen(step > 0 ? b.sub(limit, first) : first);
  Value allowed = b.createOrFold<arith::DivUIOp>(room, b.i64(std::abs(step)));
  return b.both(startsWell, b.compare(Predicate::ule, steps, allowed));
}

bool isWorthDuplicating(scf::ForOp loop) {
  unsigned size = 0;
  auto isTooMuch = [&](Operation *op) {
    return isa<LoopLikeOpInterface, tt::DotOp, tt::DotScaledOp, tt::CallOp>(op) ||
           isa_and_nonnull<tw::TWDialect>(op->getDialect()) || ++size > kMaxDuplicatedOps;
  };
  return llvm::none_of(loop.getOps(),
                       [&](Operation &op) { return containsOperation(&op, isTooMuch); });
}

/// Runs `loop` if `condition` holds, and otherwise a copy of it.
void keepCopyUnless(scf::ForOp loop, Value condition) {
  Emitter b(loop);
  auto branch = scf::IfOp::create(b, loop.getResultTypes(), condition, /*addThenBlock=*/true,
                                  /*addElseBlock=*/true);
  loop->replaceAllUsesWith(branch);
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, b.clone(*loop)->getResults());
  b.setInsertionPointToStart(branch.thenBlock());
  loop->moveBefore(scf::YieldOp::create(b, loop.getResults()));
}

/// Of the ordinary remainders in `loop`, keeps those whose counters are known to stay in range,
/// if need be by testing that.
void keepProven(scf::ForOp loop, SmallVector<Remainder> &remainders) {
  bool mayTest = isWorthDuplicating(loop);
  Value condition = Emitter(loop).boolean(true);
  SmallPtrSet<Value, 4> tested;
  llvm::erase_if(remainders, [&](const Remainder &remainder) {
    Value inRange = buildStaysInRange(loop, remainder.counter);
    if (std::optional<int64_t> known = getConstantIntValue(inRange))
      return *known == 0;
    if (!mayTest || remainder.isMask())
      return true;
    if (tested.insert(remainder.counter).second)
      condition = Emitter(loop).both(condition, inRange);
    return false;
  });
  if (!tested.empty())
    keepCopyUnless(loop, condition);
}

void replaceWithMask(const Remainder &remainder) {
  Emitter b(remainder.op);
  Value counter = remainder.counter;
  Type type = counter.getType();
  if (remainder.isPhase)
    counter =
        b.createOrFold<arith::ShRUIOp>(counter, b.integer(type, llvm::Log2_64(remainder.capacity)));
  remainder.op->getResult(0).replaceAllUsesWith(
      b.both(counter, b.integer(type, remainder.isPhase ? 1 : remainder.capacity - 1)));
}

void replaceWithCursor(const Remainder &remainder, Cursor cursor) {
  Emitter b(remainder.op);
  Value result = remainder.op->getResult(0);
  for (Operation *user : llvm::make_early_inc_range(result.getUsers()))
    if (auto test = dyn_cast<arith::CmpIOp>(user); remainder.isPhase && test &&
                                                   test.getPredicate() == Predicate::ne &&
                                                   isConstantIntValue(test.getRhs(), 0))
      test.replaceAllUsesWith(cursor.phase);
  result.replaceAllUsesWith(b.resize(remainder.isPhase ? cursor.phase : cursor.stage,
                                     result.getType(), /*isSigned=*/false));
}

/// The innermost loop in which the counter is computed.
Operation *loopOf(Remainder remainder) {
  Operation *parent = remainder.counter.getParentBlock()->getParentOp();
  return isa<LoopLikeOpInterface>(parent) ? parent : parent->getParentOfType<LoopLikeOpInterface>();
}

/// Replaces remainders that are known to be in range. `build` gives the cursors.
void replace(ArrayRef<Remainder> remainders,
             function_ref<Cursor(CursorBuilder &, const Remainder &, CursorBuilder::Ring)> build) {
  CursorBuilder builder;
  for (const Remainder &remainder : remainders) {
    if (remainder.isMask()) {
      replaceWithMask(remainder);
      continue;
    }
    bool hasPhase = remainder.isPosition() || llvm::any_of(remainders, [&](const Remainder &other) {
                      return other.isPhase && other.counter == remainder.counter &&
                             other.capacity == remainder.capacity;
                    });
    replaceWithCursor(remainder, build(builder, remainder, {remainder.capacity, hasPhase}));
  }
  builder.finish();
}

SmallVector<Remainder> findRemainders(Operation *root, function_ref<bool(const Remainder &)> keep) {
  SmallVector<Remainder> found;
  root->walk([&](Operation *op) {
    if (auto remainder = Remainder::match(op); remainder && !op->use_empty() && keep(*remainder))
      found.push_back(*remainder);
  });
  return found;
}

} // namespace

bool carryCursors(Operation *root) {
  SmallVector<Remainder> positions = findRemainders(root, [](const Remainder &remainder) {
    Operation *loop = loopOf(remainder);
    return remainder.isPosition() && loop &&
           (remainder.isMask() || CursorBuilder::canFollow(remainder.counter, loop));
  });
  replace(positions, [](CursorBuilder &builder, const Remainder &remainder, auto ring) {
    return builder.follow(remainder.counter, ring);
  });

  bool changed = !positions.empty(), leftUnused = false;
  for (scf::ForOp loop : findOperations<scf::ForOp>(root)) {
    SmallVector<Remainder> ordinary = findRemainders(loop, [&](const Remainder &remainder) {
      return loopOf(remainder) == loop && isWorthCarrying(remainder, loop);
    });
    if (ordinary.empty())
      continue;
    leftUnused = true;
    keepProven(loop, ordinary);
    changed |= !ordinary.empty();
    replace(ordinary, [&](CursorBuilder &builder, const Remainder &remainder, auto ring) {
      return builder.restart(remainder.counter, loop, ring);
    });
  }
  if (changed || leftUnused)
    eraseUnusedOperations(root);
  return changed;
}

} // namespace tilewright
