// Triton copies a load ahead only if it feeds a `dot` in pieces of four bytes or more. Any other
// load stalls its iteration for a trip to memory, and the rows that it indexes make a second trip
// after it. A small block of integers can wait for its iteration in registers:
//
//     for k in range(n):             next = load(p, 0 < n)
//         s = load(p + k)            for k in range(n):
//         ...                            s, next = next, load(p + k + 1, k + 1 < n)
//                                        ...
//
// Scalars and scales stay where they are: loading those ahead lost as often as it gained.

#include "Analysis/Origins.h"
#include "Dialect/Divisions.h"
#include "GPU/Analysis/Overclaims.h"
#include "GPU/Layout/Encoding.h"
#include "GPU/Schedule/Schedule.h"
#include "GPU/Target/Instructions.h"
#include "Transforms/Utils.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace tilewright::nvidia {

/// Whether the start of an iteration can compute the next one's operands of `load`.
static bool isForeseeable(tt::LoadOp load, scf::ForOp loop) {
  auto isInside = [&](Operation *op) { return loop->isProperAncestor(op); };
  SetVector<Value> cone = coneOf(load->getOperands(), operandsIf(isInside));
  SmallVector<Value> carried;
  for (auto [now, next] : llvm::zip_equal(loop.getRegionIterArgs(), loop.getYieldedValues()))
    if (cone.contains(now))
      carried.push_back(next);
  cone.insert_range(coneOf(carried, operandsIf(isInside)));
  return llvm::all_of(cone, [&](Value value) {
    Operation *op = value.getDefiningOp();
    // After the last iteration, a divisor that changes might be zero.
    return !op || !isInside(op) ||
           (isAddressing(op) &&
            (!isDivision(op) || loop.isDefinedOutsideOfLoop(op->getOperand(1))));
  });
}

namespace {

/// Repeats operations of a loop's body for another iteration, which may not exist.
struct Iteration {
  scf::ForOp loop;
  Emitter &b;
  Value counter, exists;
  function_ref<Value(unsigned)> carried;
  bool isFirst = false;
  IRMapping copies = {};

  Value of(Value value) {
    if (loop.isDefinedOutsideOfLoop(value) || copies.contains(value))
      return copies.lookupOrDefault(value);
    if (auto argument = dyn_cast<BlockArgument>(value))
      return argument.getArgNumber() == 0 ? counter : carried(argument.getArgNumber() - 1);
    Operation *op = value.getDefiningOp();
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value each) { return of(each); });
    // A loop that does not run may have a divisor of zero, which LLVM would then rule out.
    if (isFirst && isDivision(op) && !matchPattern(operands[1], m_Constant()))
      operands[1] = b.select(exists, operands[1], b.integer(operands[1].getType(), 1));
    Operation *copy = b.clone(*op, copies);
    copy->setOperands(operands);
    return copies.lookup(value);
  }

  Value load(tt::LoadOp original) {
    Value mask = tt::SplatOp::create(b, withElement(original.getType(), b.getI1Type()), exists);
    if (original.getMask())
      mask = b.both(mask, of(original.getMask()));
    auto copy = of(original).getDefiningOp<tt::LoadOp>();
    copy.getMaskMutable().assign(mask);
    return copy;
  }
};

struct Additions : OpBuilder::Listener, SmallVector<Operation *> {
  void notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) override { push_back(op); }
};

} // namespace

/// Whether Triton would know more of the new operations than we can prove.
static bool isOverclaimed(tt::FuncOp kernel, ArrayRef<Operation *> added) {
  AxisInfo claimed(kernel), proven = prove(kernel, {});
  return llvm::any_of(added, [&](Operation *op) {
    return isWidthOverclaimed(op, claimed, proven) || isConstancyOverclaimed(op, claimed, proven);
  });
}

/// Gives the loop that takes the place of `loop`, or null.
static scf::ForOp prefetch(tt::LoadOp load, scf::ForOp loop) {
  constexpr auto kLess = Emitter::Predicate::slt;
  Additions added;
  Emitter b(load.getLoc(), loop, &added);
  Value lower = loop.getLowerBound(), upper = loop.getUpperBound();
  auto initial = [&](unsigned number) { return loop.getInitArgs()[number]; };
  Value first = Iteration{loop, b, lower, b.compare(kLess, lower, upper), initial, true}.load(load);

  b.setInsertionPointToStart(loop.getBody());
  auto current = [&](unsigned number) -> Value { return loop.getRegionIterArg(number); };
  Iteration now{loop, b, loop.getInductionVar(), nullptr, current};
  auto yielded = [&](unsigned number) { return now.of(loop.getYieldedValues()[number]); };
  Value counter = b.add(loop.getInductionVar(), loop.getStep());
  Value next = Iteration{loop, b, counter, b.compare(kLess, counter, upper), yielded}.load(load);

  if (isOverclaimed(loop->getParentOfType<tt::FuncOp>(), added)) {
    for (Operation *op : llvm::reverse(added))
      op->erase();
    return nullptr;
  }
  IRRewriter rewriter(loop);
  auto longer = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(
      rewriter, first, /*replaceInitOperandUsesInLoop=*/false,
      [&](OpBuilder &, Location, ArrayRef<BlockArgument>) { return SmallVector<Value>{next}; }));
  replaceOperation(load, longer.getRegionIterArgs().back());
  return longer;
}

/// Nothing unless it gives a block of integers from global memory, in a layout that we know.
static std::optional<double> registersOfIndices(tt::LoadOp load, Encodings &encodings) {
  auto type = dyn_cast<RankedTensorType>(load.getType());
  if (!type || !type.getElementType().isInteger() ||
      cast<tt::PointerType>(getElementTypeOrSelf(load.getPtr())).getAddressSpace() != 1)
    return std::nullopt;
  const LinearLayout *layout = encodings.linear(encodings.of(load), type);
  double words = std::max(1.0, wordsOf(type.getElementType()));
  return layout ? std::optional(words * layout->valuesPerThread()) : std::nullopt;
}

void prefetchIndices(tt::FuncOp kernel, const SpecializeOptions &options) {
  Encodings encodings(kernel.getContext());
  bool isChanged = false;
  for (scf::ForOp loop : readingDotLoopsOf(kernel)) {
    double room = options.tuning.mostPrefetchedRegisters;
    for (auto load : llvm::to_vector(loop.getOps<tt::LoadOp>())) {
      double needed = registersOfIndices(load, encodings).value_or(room + 1);
      if (needed > room || loop.getUnsignedCmp() || !isForeseeable(load, loop))
        continue;
      Location location = load.getLoc();
      if (scf::ForOp longer = prefetch(load, loop)) {
        remarkOnSchedule(location, true) << "prefetch: this is loaded an iteration ahead";
        loop = longer;
        room -= needed;
        isChanged = true;
      }
    }
  }
  if (isChanged)
    eraseUnusedOperations(kernel);
}

} // namespace tilewright::nvidia
