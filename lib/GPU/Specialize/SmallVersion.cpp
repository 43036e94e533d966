// A version of the kernel for when its sizes and offsets are small.
//
// The scalars that stay the same throughout a program, and from which its addresses are computed,
// are its parameters. One test bounds them all. Under those bounds the lanes' arithmetic provably
// fits in 32 bits and is not negative, which makes division several times cheaper.
//
// Where a launch can prove that the test passes in every program, the kernel is rewritten in place.

#include "Analysis/Origins.h"
#include "Dialect/Divisions.h"
#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"
#include "GPU/Analysis/Contraction.h"
#include "GPU/Analysis/ThreadCost.h"
#include "GPU/Specialize/Guards.h"
#include "GPU/Specialize/Narrow.h"
#include "GPU/Specialize/Versions.h"
#include "GPU/Target/Instructions.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace tilewright::nvidia {

/// Offsets and element counts may reach 2^30. Sizes and strides get less, so that sums still fit.
constexpr unsigned kOffsetBits = 30, kSizeBits = 27;
/// Offsets get as few bits as this where a dividend is a sum of several.
constexpr unsigned kLeastOffsetBits = 28;
/// A reciprocal costs as much as it saves on this many divisions.
constexpr double kDivisionsPerReciprocal = 2;

namespace {

/// The assumption that `low <= value < low + 2^bits`.
struct Bound {
  int64_t low;
  unsigned bits;
};

class SmallVersion {
public:
  SmallVersion(Operation *kernel, const SpecializeOptions &options)
      : kernel(kernel), options(options) {}

  /// Finds the parameters, and returns whether bounding them pays.
  bool plan();
  GuardBuilder::Term testOfLaunch(GuardBuilder &guards) const;
  /// The `tt.addptr`s whose 64-bit offsets only a launch can show to fit in 32. `fit` gains that
  /// test.
  SmallVector<Operation *> wideOffsets(GuardBuilder &guards, GuardBuilder::Term &fit) const;
  void rewriteInPlace();
  void addBehindTest();

private:
  bool isInvariant(Value value);
  void findParameters(unsigned offsetBits);
  IntervalAnalysis assumedRanges() const;
  double savingOfBounds(const ThreadCost &cost) const;
  bool chooseBounds();
  Operation *hoistParameters();
  Value emitTest(Emitter &builder) const;
  void narrow(Block &part, IntervalAnalysis &ranges) const;

  Operation *kernel;
  const SpecializeOptions &options;
  /// For remarks.
  CostChange costs;
  LocationAttr location;
  /// Only while planning: other rewrites may replace them before ours runs.
  SmallVector<Operation *> divisions;
  Block *block = nullptr;
  DenseMap<Value, bool> invariant;
  llvm::MapVector<Value, Bound> parameters;
};

} // namespace

static ConstantIntRanges rangeOf(Value value, Bound bound) {
  unsigned width = value.getType().getIntOrFloatBitWidth();
  return ConstantIntRanges::fromSigned(
      APInt(width, bound.low, true),
      APInt(width, bound.low + (int64_t{1} << bound.bits) - 1, true));
}

/// A guess, which decides only how often the test passes.
static bool looksSigned(const DenseSet<Value> &sources, bool hasProgramId) {
  return llvm::any_of(sources, [&](Value source) {
    Operation *op = source.getDefiningOp();
    APInt constant;
    bool hasConstant = op && op->getNumOperands() == 2 &&
                       matchPattern(op->getOperand(1), m_ConstantInt(&constant));
    if (isa_and_present<arith::SubIOp>(op))
      return !hasConstant || hasProgramId;
    return hasConstant && constant.isNegative() &&
           (isa<arith::MulIOp>(op) || (isa<arith::AddIOp>(op) && hasProgramId));
  });
}

/// Whether `value` is a scalar that can be computed as `block` starts.
bool SmallVersion::isInvariant(Value value) {
  if (auto known = invariant.find(value); known != invariant.end())
    return known->second;
  Operation *op = value.getDefiningOp();
  Operation *owner = op ? op : value.getParentBlock()->getParentOp();
  bool result = value.getType().isSignlessInteger();
  if (result && block->findAncestorOpInBlock(*owner))
    result = op && op->getNumRegions() == 0 && isMemoryEffectFree(op) &&
             (op->getBlock() == block || isSpeculatable(op)) &&
             llvm::all_of(op->getOperands(), [&](Value operand) { return isInvariant(operand); });
  return invariant[value] = result;
}

void SmallVersion::findParameters(unsigned offsetBits) {
  parameters.clear();
  SmallVector<Value> roots;
  DenseSet<Value> divisors;
  for (Operation *division : divisions) {
    llvm::append_range(roots, division->getOperands());
    divisors.insert(scalarBehind(division->getOperand(1)));
  }
  block->walk([&](Operation *op) {
    if (isa<tt::LoadOp, tt::StoreOp, tt::AtomicRMWOp>(op))
      roots.append({op->getOperand(0), tt::maskOf(op)});
  });
  DenseSet<Value> sources = backwardSliceOf(roots);
  DenseSet<Value> dividing = backwardSliceOf(ArrayRef(roots).take_front(2 * divisions.size()));

  auto consider = [&](Value value) {
    // A narrow value that no division needs is as small as it has to be.
    if (!(value.getType().isInteger(64) ? sources : dividing).contains(value) ||
        !isIndexWidth(value.getType()) || matchPattern(value, m_Constant()) ||
        parameters.contains(value) || !isInvariant(value))
      return;
    DenseSet<Value> own = backwardSliceOf(value);
    bool hasProgramId =
        llvm::any_of(own, [](Value v) { return v.getDefiningOp<tt::GetProgramIdOp>(); });
    bool isOnlyCompared = llvm::all_of(value.getUsers(), [](Operation *user) {
      return !isa<tt::SplatOp>(user) ||
             llvm::all_of(user->getUsers(), llvm::IsaPred<arith::CmpIOp>);
    });
    unsigned bits = hasProgramId || isOnlyCompared ? offsetBits : kSizeBits;
    int64_t low = divisors.contains(value)         ? 1
                  : looksSigned(own, hasProgramId) ? -(int64_t{1} << (bits - 1))
                                                   : 0;
    parameters[value] = {low, bits};
  };
  kernel->walk([&](Operation *op) {
    if (isa<tt::SplatOp, scf::ForOp>(op) ||
        (op->getNumResults() == 1 && isIndexWidth(op->getResult(0).getType()) &&
         !isInvariant(op->getResult(0))))
      if (op->getBlock()->getParent()->isAncestor(block->getParent()) ||
          block->findAncestorOpInBlock(*op))
        llvm::for_each(op->getOperands(), consider);
  });
}

IntervalAnalysis SmallVersion::assumedRanges() const {
  IntervalAnalysis ranges;
  for (auto [value, bound] : parameters)
    ranges.assume(value, rangeOf(value, bound));
  for (Block &part : kernel->getRegion(0))
    ranges.analyze(part);
  return ranges;
}

/// Estimates, in instructions of one thread, what the bounds would save.
double SmallVersion::savingOfBounds(const ThreadCost &cost) const {
  IntervalAnalysis ranges = assumedRanges();
  double saving = -4 - static_cast<double>(parameters.size());
  for (Operation *division : divisions) {
    constexpr int64_t kHighest = std::numeric_limits<int32_t>::max();
    if (!ranges.isWithin(division->getOperand(0), -kHighest, kHighest) ||
        !ranges.isWithin(division->getOperand(1), 1, kHighest))
      continue;
    bool isWide = getElementTypeOrSelf(division->getResult(0)).isInteger(64);
    bool isUnsigned = ranges.isWithin(division->getOperand(0), 0, kHighest);
    double share = isWide ? 0.75 : isUnsigned ? 0.5 : 0;
    saving += cost.runsOf(division) * instructionsFor(division) * share;
  }
  return saving;
}

/// Takes the loosest of the bounds that save the most, and returns whether they pay.
bool SmallVersion::chooseBounds() {
  AxisInfo axes(kernel);
  ThreadCost cost = options.costOf(axes);
  findParameters(kOffsetBits);
  if (parameters.empty())
    return false;
  auto best = parameters;
  double saving = savingOfBounds(cost);
  for (unsigned bits = kOffsetBits - 1; bits >= kLeastOffsetBits; --bits) {
    findParameters(bits);
    if (double tighter = savingOfBounds(cost); tighter > saving)
      std::tie(best, saving) = std::tie(parameters, tighter);
  }
  parameters = std::move(best);
  double total = cost.totalOf(kernel);
  costs = CostChange{total, total - saving};
  bool pays = options.force || saving > options.tuning.savingOfSmallIndices * total;
  if (!pays)
    emitRemark(location, "added no version for small indices") << costs << verdict(false);
  return pays;
}

/// Moves the parameters to the start of the block, and returns the first operation after them.
Operation *SmallVersion::hoistParameters() {
  DenseSet<Value> needed = backwardSliceOf(llvm::to_vector(parameters.keys()));
  SmallVector<Operation *> moving;
  block->walk([&](Operation *op) {
    if (op->getNumResults() == 1 && needed.contains(op->getResult(0)))
      moving.push_back(op);
  });
  for (Operation *op : llvm::reverse(moving))
    if (op != &block->front())
      op->moveBefore(&block->front());
  return moving.empty() ? &block->front() : moving.back()->getNextNode();
}

/// Values of one width and bound are tested together: their OR is small only if each is.
Value SmallVersion::emitTest(Emitter &builder) const {
  llvm::MapVector<std::pair<Type, unsigned>, Value> groups;
  for (auto [value, bound] : parameters) {
    Value offset = builder.add(value, -bound.low);
    Value &group = groups[{value.getType(), bound.bits}];
    group = group ? builder.either(group, offset) : offset;
  }
  Value test = builder.boolean(true);
  for (auto [key, group] : groups)
    test = builder.both(builder.compare(arith::CmpIPredicate::ult, group, int64_t{1} << key.second),
                        test);
  return test;
}

GuardBuilder::Term SmallVersion::testOfLaunch(GuardBuilder &guards) const {
  GuardBuilder::Term test = guards.constant(1);
  for (auto [value, bound] : parameters) {
    GuardBuilder::Term bounds = guards.boundsOf(value);
    GuardBuilder::Term end = guards.constant(bound.low + (int64_t{1} << bound.bits));
    test = guards.both(test, guards.less(guards.constant(bound.low - 1), bounds));
    test = guards.both(test, guards.less(bounds, end));
  }
  return test;
}

SmallVector<Operation *> SmallVersion::wideOffsets(GuardBuilder &guards,
                                                   GuardBuilder::Term &fit) const {
  IntervalAnalysis ranges = assumedRanges();
  SmallVector<Operation *> steps;
  kernel->walk([&](tt::AddPtrOp step) {
    auto type = dyn_cast<RankedTensorType>(step.getOffset().getType());
    if (!type || !type.getElementType().isInteger(64) ||
        ranges.isWithin(step.getOffset(), -INT32_MAX, INT32_MAX))
      return;
    GuardBuilder::Term bounds = guards.boundsOf(step.getOffset());
    GuardBuilder::Term test = guards.both(guards.less(guards.constant(INT32_MIN), bounds),
                                          guards.less(bounds, guards.constant(INT32_MAX)));
    if (GuardBuilder::Term all = guards.both(fit, test)) {
      fit = all;
      steps.push_back(step);
    }
  });
  return steps;
}

bool SmallVersion::plan() {
  kernel->walk([&](Operation *op) {
    if (isDivision(op) && isa<RankedTensorType>(op->getResult(0).getType()) &&
        isIndexWidth(getElementTypeOrSelf(op->getResult(0))))
      divisions.push_back(op);
  });
  block = divisions.empty() ? nullptr : blockToVersion(divisions);
  if (!block)
    return false;
  location = divisions.front()->getLoc();
  if (holdsFoldableSelect(kernel)) {
    emitRemark(location, "added no version for small indices, which might change a rounding")
        << verdict(false);
    return false;
  }
  return chooseBounds();
}

void SmallVersion::rewriteInPlace() {
  emitRemark(location, "small indices: for launches that keep within 32 bits")
      << costs << verdict(true);
  IntervalAnalysis ranges = assumedRanges();
  for (Block &part : kernel->getRegion(0))
    narrow(part, ranges);
}

void SmallVersion::addBehindTest() {
  emitRemark(location, "added a version for small indices") << costs << verdict(true);
  Operation *first = hoistParameters();
  Emitter builder(location, first);
  Value test = emitTest(builder);
  IntervalAnalysis ranges;
  Block *fast = addVersion(first, test, [&](OpBuilder &inside, IRMapping &copies) {
    // Equal to the parameter here, and defined here, as all that is derived from it must be.
    for (auto [value, bound] : parameters) {
      ImplicitLocOpBuilder here(value.getLoc(), inside);
      Value zero = arith::ConstantOp::create(here, here.getZeroAttr(value.getType()));
      Value copy = arith::AddIOp::create(here, value, zero);
      ranges.assume(copy, rangeOf(copy, bound));
      copies.map(value, copy);
    }
  });
  ranges.analyze(*fast);
  narrow(*fast, ranges);
  eraseUnusedOperations(*fast);
}

void SmallVersion::narrow(Block &part, IntervalAnalysis &ranges) const {
  // Triton learns about runs of lanes from a division, and would learn nothing from a product.
  AxisInfo axes(kernel);
  ThreadCost cost = options.costOf(axes);
  DenseMap<Value, double> usesOfDivisor;
  SmallVector<Operation *> plain;
  part.walk([&](Operation *op) {
    if (!isDivision(op))
      return;
    Value result = op->getResult(0);
    auto tensor = dyn_cast<RankedTensorType>(result.getType());
    if (tensor && llvm::all_of(llvm::zip(axes.of(result).axes, tensor.getShape()), [](auto along) {
          auto [facts, size] = along;
          return facts.contiguity == 1 && (facts.constancy == 1 || facts.constancy == size);
        })) {
      plain.push_back(op);
      usesOfDivisor[scalarBehind(op->getOperand(1))] += cost.runsOf(op);
    }
  });
  llvm::DenseSet<Operation *> multiplied;
  for (Operation *op : plain)
    if (options.reciprocals &&
        usesOfDivisor[scalarBehind(op->getOperand(1))] > kDivisionsPerReciprocal)
      multiplied.insert(op);
  narrowArithmetic(part, ranges, [&](Operation *op) { return multiplied.contains(op); });
}

void addSmallVersion(Operation *kernel, const SpecializeOptions &options) {
  if (SmallVersion version(kernel, options); version.plan())
    version.addBehindTest();
}

void guardSmallIndices(Operation *kernel, const SpecializeOptions &options, GuardBuilder &guards) {
  SmallVersion version(kernel, options);
  if (!version.plan())
    return;
  GuardBuilder::Term isSmall = version.testOfLaunch(guards), fit = guards.constant(1);
  SmallVector<Operation *> steps = version.wideOffsets(guards, fit);
  GuardBuilder::Term level = guards.make(Step::Add, isSmall, guards.both(isSmall, fit));
  guards.ask(level, [=](unsigned answer) mutable {
    if (answer == 0) {
      version.addBehindTest();
    } else {
      if (answer >= kSmallOffsets && !steps.empty()) {
        emitRemark(steps.front()->getLoc(),
                   "small offsets: for launches in which they fit in 32 bits")
            << verdict(true);
        narrowOffsets(steps);
      }
      version.rewriteInPlace();
      eraseUnusedOperations(kernel);
    }
  });
}

} // namespace tilewright::nvidia
