#include "NVIDIA/AxisInfo.h"

#include "Dialect/TT/Ops.h"
#include "Dialect/TTG/Ops.h"
#include "NVIDIA/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright::nvidia {

constexpr int64_t kAnyDivisor = int64_t{1} << 30;

static SmallVector<int64_t, 4> sizesOf(Value value) {
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  if (!tensor || tensor.getRank() == 0)
    return {1};
  return SmallVector<int64_t, 4>(tensor.getShape());
}

static ValueFacts uniform(Value value, int64_t divisibility, std::optional<int64_t> constant) {
  if (constant)
    divisibility = int64_t{1} << llvm::countr_zero<uint64_t>(*constant | kAnyDivisor);
  ValueFacts result{{}, constant};
  for (int64_t size : sizesOf(value))
    result.axes.push_back({1, divisibility, size});
  return result;
}

/// What divides every element, and not only those that start a run.
static int64_t divisorOfAll(AxisFacts facts) {
  return facts.contiguity > 1 ? 1 : facts.divisibility;
}

static int64_t product(int64_t a, int64_t b) { return std::min(a * b, kAnyDivisor); }

static AxisFacts either(AxisFacts a, AxisFacts b) {
  int64_t contiguity = std::min(a.contiguity, b.contiguity);
  int64_t divisibility = std::min(a.divisibility, b.divisibility);
  return {contiguity,
          a.contiguity == b.contiguity ? divisibility : std::min(divisibility, contiguity),
          std::min(a.constancy, b.constancy)};
}

/// The length of the runs of `counter` that no multiple of `bound` cuts.
static int64_t uncutRun(AxisFacts counter, AxisFacts bound, int64_t size) {
  if (bound.constancy != size)
    return 1;
  return std::min({counter.contiguity, counter.divisibility, bound.divisibility});
}

static int64_t comparisonConstancy(arith::CmpIOp op, AxisFacts a, AxisFacts b, int64_t size) {
  using enum arith::CmpIPredicate;
  if (llvm::is_contained({slt, ult, sge, uge}, op.getPredicate()))
    return uncutRun(a, b, size);
  if (llvm::is_contained({sgt, ugt, sle, ule}, op.getPredicate()))
    return uncutRun(b, a, size);
  return 1;
}

static AxisFacts binary(Operation *op, AxisFacts a, AxisFacts b, std::optional<int64_t> constant,
                        int64_t size) {
  int64_t constancy = std::min(a.constancy, b.constancy);
  int64_t divisibility = std::min(a.divisibility, b.divisibility);
  int64_t shifted = std::min(a.contiguity, b.constancy);
  int64_t power = constant && *constant >= 0 && *constant <= 30 ? int64_t{1} << *constant : 0;
  int64_t wholeRun = a.contiguity == size ? uncutRun(a, b, size) : 1;

  if (isa<tt::AddPtrOp>(op)) {
    int64_t bytes = pointeeBytes(op->getResult(0));
    divisibility = std::min(a.divisibility, product(b.divisibility, bytes));
  }
  if (isa<arith::AddIOp, tt::AddPtrOp>(op))
    return {std::max(shifted, std::min(a.constancy, b.contiguity)), divisibility, constancy};
  if (isa<arith::SubIOp>(op))
    return {shifted, divisibility, constancy};
  if (isa<arith::MulIOp, arith::DivSIOp, arith::DivUIOp>(op) && constant == 1)
    return a;
  if (isa<arith::MulIOp>(op))
    return {1, product(divisorOfAll(a), divisorOfAll(b)), constancy};
  if (isa<arith::DivSIOp, arith::DivUIOp>(op)) {
    bool isShift = constant && *constant > 0 && llvm::isPowerOf2_64(*constant);
    return {1, isShift ? std::max<int64_t>(1, divisorOfAll(a) / *constant) : 1,
            std::max(constancy, wholeRun)};
  }
  if (isa<arith::RemSIOp, arith::RemUIOp>(op))
    return {wholeRun, b.constancy > 1 ? divisibility : 1, constancy};
  if (isa<arith::ShLIOp>(op))
    return {1, product(divisorOfAll(a), std::max<int64_t>(1, power)), constancy};
  if (isa<arith::ShRSIOp, arith::ShRUIOp>(op))
    return {1, power ? std::max<int64_t>(1, divisorOfAll(a) / power) : 1, constancy};
  if (isa<arith::MaxSIOp, arith::MaxUIOp, arith::MinSIOp, arith::MinUIOp>(op))
    return either(a, b);
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    constancy = std::max(constancy, comparisonConstancy(comparison, a, b, size));
  return {1, 1, constancy};
}

/// `tl.multiple_of` and its kin replace what the analysis found.
static void applyHints(DictionaryAttr hints, ValueFacts &facts) {
  auto apply = [&](StringRef name, int64_t AxisFacts::*field) {
    Attribute hint = hints.get(name);
    auto set = [&](AxisFacts &axis, const APInt &value) {
      axis.*field = int64_t{1} << std::min(value.countr_zero(), 30U);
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

AxisInfo::AxisInfo(Operation *function, const DenseMap<Value, int64_t> &assumedDivisors) {
  auto kernel = cast<tt::FuncOp>(function);
  for (BlockArgument argument : kernel.getArguments()) {
    ValueFacts declared = of(argument);
    applyHints(kernel.getArgAttrDict(argument.getArgNumber()), declared);
    if (int64_t divisor = assumedDivisors.lookup(argument))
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

int64_t AxisInfo::vectorWidth(Value pointers, Value mask, unsigned axis) const {
  AxisFacts along = of(pointers).axes[axis];
  int64_t bytes = pointeeBytes(pointers);
  int64_t aligned = std::max<int64_t>(1, std::min(along.divisibility, kWidestAccessBytes) / bytes);
  return std::min({aligned, along.contiguity, mask ? of(mask).axes[axis].constancy : aligned});
}

ValueFacts AxisInfo::transfer(Operation *op) const {
  Value result = op->getResult(0);
  SmallVector<int64_t, 4> sizes = sizesOf(result);
  if (APInt constant; matchPattern(result, m_ConstantInt(&constant)))
    return uniform(result, 1, constant.trySExtValue());
  if (SplatElementsAttr splat; matchPattern(result, m_Constant(&splat)))
    return uniform(result, 1, std::nullopt);
  if (auto range = dyn_cast<tt::MakeRangeOp>(op))
    return {
        {{sizes[0], int64_t{1} << llvm::countr_zero<uint64_t>(range.getStart() | kAnyDivisor), 1}},
        std::nullopt};

  ValueFacts out{SmallVector<AxisFacts, 2>(sizes.size()), std::nullopt};
  if (op->getNumOperands() == 0)
    return out;
  ValueFacts first = of(op->getOperand(0));
  if (isa<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp, tt::BitcastOp, ttg::ConvertLayoutOp>(op))
    return first;
  if (isa<tt::SplatOp>(op))
    return uniform(result, first.axes[0].divisibility, first.constant);
  if (auto expand = dyn_cast<tt::ExpandDimsOp>(op); expand && sizes.size() > 1) {
    int64_t divisor = std::ranges::min(llvm::map_to_vector(first.axes, divisorOfAll));
    first.axes.insert(first.axes.begin() + expand.getAxis(), {1, divisor, 1});
    return first;
  }
  if (isa<tt::BroadcastOp>(op)) {
    for (auto [axis, from, to] : llvm::zip(first.axes, sizesOf(op->getOperand(0)), sizes))
      if (from == 1)
        axis = {1, axis.divisibility, to};
    return first;
  }
  if (auto transpose = dyn_cast<tt::TransOp>(op)) {
    for (auto [axis, source] : llvm::zip(out.axes, transpose.getOrder()))
      axis = first.axes[source];
    return out;
  }
  if (!op->hasTrait<OpTrait::Elementwise>() && !isa<tt::LoadOp>(op))
    return out;

  auto operands = llvm::map_to_vector<3>(op->getOperands(), [&](Value operand) {
    return isa<RankedTensorType>(operand.getType()) ? of(operand)
           : sizes.size() == 1 && sizes[0] == 1     ? of(operand)
                                                    : uniform(result, 1, std::nullopt);
  });
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    AxisFacts &along = out.axes[axis];
    along.constancy = size;
    for (const ValueFacts &operand : operands)
      along.constancy = std::min(along.constancy, operand.axes[axis].constancy);
    if (isa<arith::SelectOp>(op)) {
      AxisFacts chosen = either(operands[1].axes[axis], operands[2].axes[axis]);
      along = {std::min(chosen.contiguity, operands[0].axes[axis].constancy), chosen.divisibility,
               along.constancy};
    } else if (operands.size() == 2 && !isa<tt::LoadOp>(op)) {
      along = binary(op, first.axes[axis], operands[1].axes[axis], operands[1].constant, size);
    }
  }
  return out;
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
    ValueFacts before = of(target), merged = of(source);
    for (auto [axis, earlier] : llvm::zip(merged.axes, before.axes))
      axis = either(axis, earlier);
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
  } else {
    for (Region &region : op->getRegions())
      visit(region);
    if (auto branch = dyn_cast<scf::IfOp>(op); branch && branch.getNumResults() > 0) {
      assign(branch.getResults(), branch.thenYield().getOperands());
      merge(branch.getResults(), branch.elseYield().getOperands());
    } else if (op->getNumResults() == 1) {
      ValueFacts result = transfer(op);
      applyHints(op->getRawDictionaryAttrs(), result);
      facts[op->getResult(0)] = std::move(result);
    }
  }
}

} // namespace tilewright::nvidia
