#include "GPU/Analysis/AxisInfo.h"

#include "Dialect/TT/Ops.h"
#include "Dialect/TTG/Ops.h"
#include "GPU/Target/Instructions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright::nvidia {

/// Stands for no limit. Only poison has it as its contiguity.
constexpr int64_t kAny = int64_t{1} << 30;

bool isConjunction(Operation *op) {
  return isa_and_present<arith::AndIOp, tt::BroadcastOp, tt::ExpandDimsOp>(op) &&
         op->getDiscardableAttrs().empty();
}

static SmallVector<int64_t, 4> sizesOf(Value value) {
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  if (!tensor || tensor.getRank() == 0)
    return {1};
  return SmallVector<int64_t, 4>(tensor.getShape());
}

static int64_t divisorOf(int64_t number) {
  return int64_t{1} << llvm::countr_zero<uint64_t>(number | kAny);
}

static ValueFacts uniform(Value value, int64_t divisibility, std::optional<int64_t> constant) {
  ValueFacts result{{}, constant};
  for (int64_t size : sizesOf(value))
    result.axes.push_back({1, constant ? divisorOf(*constant) : divisibility, size});
  return result;
}

static int64_t product(int64_t a, int64_t b) { return std::min(a * b, kAny); }

/// The distance between neighbours in a run of `value`.
static int64_t unitOf(Value value) {
  return tt::holdsPointers(value.getType()) ? pointeeBytes(value) : 1;
}

/// `facts`, with runs that are cut to at most `length`. More values then start a run.
static AxisFacts shortened(AxisFacts facts, int64_t length, int64_t unit = 1) {
  if (length >= facts.contiguity)
    return facts;
  return {length, std::min(facts.divisibility, product(length, unit)), facts.constancy};
}

/// What divides every element, and not only those that start a run.
static int64_t divisorOfAll(AxisFacts facts) { return shortened(facts, 1).divisibility; }

AxisFacts AxisInfo::either(AxisFacts a, AxisFacts b, Value value) const {
  int64_t length = std::min(a.contiguity, b.contiguity);
  auto start = [&](AxisFacts side) {
    return side.contiguity == kAny ? kAny : shortened(side, length, unitOf(value)).divisibility;
  };
  return {length, std::min(start(a), start(b)), std::min(a.constancy, b.constancy)};
}

/// The length of the runs of `counter` that no multiple of `bound` cuts.
static int64_t uncutRun(AxisFacts counter, AxisFacts bound, int64_t size) {
  if (bound.constancy < size)
    return 1;
  return std::min({counter.contiguity, counter.divisibility, divisorOfAll(bound)});
}

static int64_t comparisonConstancy(arith::CmpIOp op, AxisFacts a, AxisFacts b, int64_t size) {
  using enum arith::CmpIPredicate;
  if (llvm::is_contained({slt, ult, sge, uge}, op.getPredicate()))
    return uncutRun(a, b, size);
  if (llvm::is_contained({sgt, ugt, sle, ule}, op.getPredicate()))
    return uncutRun(b, a, size);
  return 1;
}

AxisFacts AxisInfo::binary(Operation *op, AxisFacts a, AxisFacts b, std::optional<int64_t> constant,
                           int64_t size) const {
  int64_t constancy = std::min(a.constancy, b.constancy);
  // Triton keeps the divisibility of a run that the operation cuts short.
  auto start = [&](AxisFacts side, int64_t length, int64_t unit = 1) {
    return (isProof ? shortened(side, length, unit) : side).divisibility;
  };
  if (isa<arith::AddIOp, arith::SubIOp, tt::AddPtrOp>(op)) {
    int64_t unit = unitOf(op->getResult(0)), length = std::min(a.contiguity, b.constancy);
    if (!isa<arith::SubIOp>(op))
      length = std::max(length, std::min(a.constancy, b.contiguity));
    return {length, std::min(start(a, length, unit), product(start(b, length), unit)), constancy};
  }
  if ((isa<arith::MulIOp, arith::DivSIOp, arith::DivUIOp>(op) && constant == 1) ||
      (isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(op) && constant == 0))
    return a;
  if (isa<arith::MulIOp>(op))
    return {1, product(divisorOfAll(a), divisorOfAll(b)), constancy};

  // Below zero, a multiple of the divisor ends a run of equal quotients instead of starting one.
  bool mayBeNegative =
      isProof && isa<arith::DivSIOp, arith::RemSIOp>(op) && !assumed.naturalDivisions.contains(op);
  int64_t run = mayBeNegative || (!isProof && a.contiguity < size) ? 1 : uncutRun(a, b, size);
  if (isa<arith::DivSIOp, arith::DivUIOp>(op)) {
    int64_t by = constant && *constant > -kAny ? std::abs(*constant) : 0;
    bool isShift = llvm::isPowerOf2_64(by) && (*constant > 0 || isa<arith::DivSIOp>(op));
    return {1, isShift ? std::max<int64_t>(1, divisorOfAll(a) / by) : 1, std::max(constancy, run)};
  }
  if (isa<arith::RemSIOp, arith::RemUIOp>(op))
    return {run, b.constancy > 1 ? std::min(start(a, run), start(b, 1)) : 1, constancy};

  int64_t power = constant && *constant > 0 && *constant <= 30 ? int64_t{1} << *constant : 0;
  if (isa<arith::ShLIOp>(op))
    return {1, power ? product(divisorOfAll(a), power) : start(a, 1), constancy};
  if (isa<arith::ShRSIOp, arith::ShRUIOp>(op))
    return {1, power ? std::max<int64_t>(1, divisorOfAll(a) / power) : 1, constancy};
  if (isa<arith::MaxSIOp, arith::MaxUIOp, arith::MinSIOp, arith::MinUIOp>(op))
    return either(a, b, op->getResult(0));
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    constancy = std::max(constancy, comparisonConstancy(comparison, a, b, size));
  return {1, 1, constancy};
}

/// `tl.multiple_of` and its kin replace what the analysis found.
static void applyHints(DictionaryAttr hints, ValueFacts &facts) {
  auto apply = [&](StringRef name, int64_t AxisFacts::*field) {
    Attribute hint = hints.get(name);
    auto set = [&](AxisFacts &axis, const APInt &value) {
      uint64_t figure = value.getLimitedValue(kAny / 2);
      axis.*field = figure ? static_cast<int64_t>(llvm::bit_ceil(figure)) : kAny / 2;
    };
    if (auto one = dyn_cast_or_null<IntegerAttr>(hint))
      set(facts.axes.front(), one.getValue());
    if (auto each = dyn_cast_or_null<DenseIntElementsAttr>(hint))
      for (auto [axis, value] : llvm::zip(facts.axes, each))
        set(axis, value);
  };
  if (!hints || hints.empty())
    return;
  apply("tt.contiguity", &AxisFacts::contiguity);
  apply("tt.divisibility", &AxisFacts::divisibility);
  apply("tt.constancy", &AxisFacts::constancy);
}

AxisInfo::AxisInfo(Operation *function, Assumptions given, Rules rules)
    : assumed(std::move(given)), isProof(rules == Rules::Proven) {
  auto kernel = cast<tt::FuncOp>(function);
  for (BlockArgument argument : kernel.getArguments()) {
    ValueFacts declared = of(argument);
    // These are no hints: Triton has tested them of the launch.
    applyHints(kernel.getArgAttrDict(argument.getArgNumber()), declared);
    if (int64_t divisor = assumed.divisors.lookup(argument))
      declared.axes.front().divisibility = divisor;
    facts[argument] = declared;
  }
  visit(kernel.getBody());
}

ValueFacts AxisInfo::of(Value value) const {
  auto known = facts.find(value);
  if (known != facts.end())
    return known->second;
  return {SmallVector<AxisFacts, 2>(sizesOf(value).size()), std::nullopt};
}

int64_t AxisInfo::maskConstancy(Value mask, unsigned axis) const {
  if (!mask || assumed.trueComparisons.contains(mask) || sizesOf(mask)[axis] == 1)
    return kAny;
  Operation *op = mask.getDefiningOp();
  if (assumed.trueComparisons.empty() || !isConjunction(op))
    return of(mask).axes[axis].constancy;
  if (auto expand = dyn_cast<tt::ExpandDimsOp>(op))
    axis -= axis > expand.getAxis();
  int64_t constancy = kAny;
  for (Value operand : op->getOperands())
    constancy = std::min(constancy, maskConstancy(operand, axis));
  return constancy;
}

int64_t AxisInfo::vectorWidth(Operation *access, unsigned axis) const {
  Value pointers = access->getOperand(0);
  AxisFacts along = of(pointers).axes[axis];
  int64_t aligned = std::min(along.divisibility, kWidestAccessBytes) / pointeeBytes(pointers);
  return std::min({std::max<int64_t>(1, aligned), along.contiguity, sizesOf(pointers)[axis],
                   maskConstancy(tt::maskOf(access), axis)});
}

/// Newer Tritons follow a reshape, in which any axis may take over the runs of any other.
ValueFacts AxisInfo::reshape(Operation *op) const {
  ValueFacts source = of(op->getOperand(0)), out{{}, source.constant};
  SmallVector<int64_t, 4> sizes = sizesOf(op->getResult(0));
  int64_t unit = unitOf(op->getResult(0));
  AxisFacts inner = source.axes.back();
  if (!isProof)
    for (AxisFacts axis : source.axes)
      inner = {std::max(inner.contiguity, axis.contiguity),
               std::max(inner.divisibility, axis.divisibility),
               std::max(inner.constancy, axis.constancy)};
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    bool follows = !isProof || (axis + 1 == sizes.size() && !op->hasAttr("allow_reorder"));
    AxisFacts along = shortened(inner, follows ? size : 1, unit);
    along.constancy = follows ? std::min(inner.constancy, size) : 1;
    out.axes.push_back(along);
  }
  return out;
}

ValueFacts AxisInfo::elementwise(Operation *op) const {
  Value result = op->getResult(0);
  auto operands = llvm::map_to_vector<3>(op->getOperands(), [&](Value operand) {
    ValueFacts given = of(operand);
    return isa<RankedTensorType>(operand.getType())
               ? given
               : uniform(result, given.axes[0].divisibility, given.constant);
  });
  bool isSelect = isa<arith::SelectOp>(op);
  if (isSelect && operands[0].constant)
    return operands[*operands[0].constant ? 1 : 2];

  ValueFacts out;
  for (auto [axis, size] : llvm::enumerate(sizesOf(result))) {
    AxisFacts &along = out.axes.emplace_back(AxisFacts{1, 1, size});
    for (const ValueFacts &operand : operands)
      along.constancy = std::min(along.constancy, operand.axes[axis].constancy);
    if (auto load = dyn_cast<tt::LoadOp>(op)) {
      along.constancy =
          std::min(operands[0].axes[axis].constancy, maskConstancy(load.getMask(), axis));
      if (isProof && load.getOther())
        along.constancy = std::min(along.constancy, operands.back().axes[axis].constancy);
    } else if (isSelect) {
      AxisFacts chosen = either(operands[1].axes[axis], operands[2].axes[axis], result);
      AxisFacts cut = shortened(chosen, operands[0].axes[axis].constancy, unitOf(result));
      along = {cut.contiguity, (isProof ? cut : chosen).divisibility, along.constancy};
    } else if (operands.size() == 2) {
      along =
          binary(op, operands[0].axes[axis], operands[1].axes[axis], operands[1].constant, size);
    }
  }
  return out;
}

ValueFacts AxisInfo::transfer(Operation *op) const {
  Value result = op->getResult(0);
  SmallVector<int64_t, 4> sizes = sizesOf(result);
  if (APInt constant; matchPattern(result, m_ConstantInt(&constant)))
    return uniform(result, 1, constant.trySExtValue());
  if (SplatElementsAttr splat; matchPattern(result, m_Constant(&splat)))
    return uniform(result, 1, std::nullopt);
  if (isa<ub::PoisonOp>(op))
    return {SmallVector<AxisFacts, 2>(sizes.size(), {kAny, kAny, kAny}), std::nullopt};
  if (auto range = dyn_cast<tt::MakeRangeOp>(op))
    return {{{sizes[0], divisorOf(range.getStart()), 1}}, std::nullopt};
  if (op->getNumOperands() == 0)
    return of(result);

  Value source = op->getOperand(0);
  ValueFacts first = of(source);
  if (isa<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp, tt::BitcastOp, ttg::ConvertLayoutOp>(
          op)) {
    if (!isProof)
      return first;
    // Runs wrap in a narrow type, and have gaps when read with another element size.
    Type element = getElementTypeOrSelf(result);
    int64_t length = unitOf(source) != unitOf(result) ? 1
                     : element.isInteger()
                         ? int64_t{1} << std::min(element.getIntOrFloatBitWidth() - 1, 30U)
                         : kAny;
    for (AxisFacts &axis : first.axes)
      axis = shortened(axis, length, unitOf(source));
    return {first.axes, std::nullopt};
  }
  if (isa<tt::SplatOp>(op))
    return uniform(result, first.axes[0].divisibility, first.constant);
  if (auto expand = dyn_cast<tt::ExpandDimsOp>(op); expand && sizes.size() > 1) {
    auto ofAll = [&](AxisFacts axis) { return shortened(axis, 1, unitOf(result)).divisibility; };
    int64_t divisor = std::ranges::min(llvm::map_to_vector(first.axes, ofAll));
    first.axes.insert(first.axes.begin() + expand.getAxis(), {1, divisor, 1});
    return first;
  }
  if (isa<tt::BroadcastOp>(op)) {
    for (auto [axis, from, to] : llvm::zip(first.axes, sizesOf(source), sizes))
      if (from == 1)
        axis = {1, axis.divisibility, to};
    return first;
  }
  if (auto transpose = dyn_cast<tt::TransOp>(op))
    return {llvm::map_to_vector<2>(transpose.getOrder(), [&](int32_t a) { return first.axes[a]; }),
            first.constant};
  if (isa<tt::ReshapeOp>(op))
    return reshape(op);
  // Lanes with equal operands may still differ in what assembly or a library reads by itself.
  bool isForeign = isa<tt::ElementwiseInlineAsmOp, tt::ExternElementwiseOp>(op);
  bool isLaneWise = op->hasTrait<OpTrait::Elementwise>() && (!isForeign || isMemoryEffectFree(op));
  bool isLoad = isa<tt::LoadOp>(op) && sizesOf(source) == sizes;
  return isLaneWise || isLoad ? elementwise(op) : of(result);
}

void AxisInfo::assign(ValueRange targets, ValueRange sources) {
  for (auto [target, source] : llvm::zip(targets, sources)) {
    ValueFacts copy = of(source);
    facts[target] = std::move(copy);
  }
}

bool AxisInfo::merge(ValueRange targets, ValueRange sources) {
  bool changed = false;
  for (auto [target, source] : llvm::zip(targets, sources)) {
    ValueFacts merged = of(source), before = facts.contains(target) ? of(target) : merged;
    for (auto [axis, earlier] : llvm::zip(merged.axes, before.axes))
      axis = either(axis, earlier, target);
    if (merged.constant != before.constant)
      merged.constant.reset();
    changed |= merged != before;
    facts[target] = std::move(merged);
  }
  return changed;
}

void AxisInfo::visit(Region &region) {
  for (Operation &op : region.getOps())
    visit(&op);
}

void AxisInfo::visit(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    int64_t divisor = std::min(of(loop.getLowerBound()).axes[0].divisibility,
                               of(loop.getStep()).axes[0].divisibility);
    facts[loop.getInductionVar()] = {{{1, divisor, 1}}, std::nullopt};
    assign(loop.getRegionIterArgs(), loop.getInitArgs());
    do
      visit(loop.getRegion());
    while (merge(loop.getRegionIterArgs(), loop.getYieldedValues()));
    assign(loop.getResults(), loop.getRegionIterArgs());
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    assign(loop.getBeforeArguments(), loop.getInits());
    do {
      visit(loop.getBefore());
      assign(loop.getAfterArguments(), loop.getConditionOp().getArgs());
      visit(loop.getAfter());
    } while (merge(loop.getBeforeArguments(), loop.getYieldedValues()));
    assign(loop.getResults(), loop.getAfterArguments());
  } else if (auto jump = dyn_cast<BranchOpInterface>(op)) {
    // The front end jumps only forward, around an early return.
    for (auto [number, block] : llvm::enumerate(op->getSuccessors()))
      merge(block->getArguments(), jump.getSuccessorOperands(number).getForwardedOperands());
  } else {
    for (Region &region : op->getRegions())
      visit(region);
    if (auto branch = dyn_cast<scf::IfOp>(op); branch && branch.getNumResults() > 0) {
      assign(branch.getResults(), branch.thenYield().getOperands());
      merge(branch.getResults(), branch.elseYield().getOperands());
    } else if (op->getNumResults() == 1) {
      facts.erase(op->getResult(0));
      ValueFacts result = transfer(op);
      facts[op->getResult(0)] = std::move(result);
    }
  }
  if (!isProof && op->getNumResults() == 1)
    applyHints(op->getRawDictionaryAttrs(), facts[op->getResult(0)]);
}

} // namespace tilewright::nvidia
