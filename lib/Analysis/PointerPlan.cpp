#include "Analysis/PointerPlan.h"

#include "Dialect/TT/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright {
namespace {

bool isPointerTensor(Type type) {
  return isa<RankedTensorType>(type) && isa<tt::PointerType>(getElementTypeOrSelf(type));
}

bool isTracked(Type type) {
  auto integer = dyn_cast<IntegerType>(getElementTypeOrSelf(type));
  return tt::isBlockPointer(type) || isPointerTensor(type) ||
         (isa<RankedTensorType>(type) && integer && integer.getWidth() > 1);
}

Lineage unrelated(Value value) { return {value, value, Value(), 0, DenseI32ArrayAttr()}; }

bool isDefinedOutside(Value value, Operation *op) {
  return value.getDefiningOp() != op && !op->isAncestor(value.getParentBlock()->getParentOp());
}

} // namespace

PointerPlan::PointerPlan(Operation *root) { visit(root); }

Lineage PointerPlan::lineage(Value value) const {
  auto found = lineages.find(value);
  return found == lineages.end() ? unrelated(value) : found->second;
}

Carried PointerPlan::carried(Value join) const {
  if (!joins.contains(join))
    return Carried::Itself;
  Lineage known = lineage(join);
  if (known.order)
    return Carried::Descriptor;
  if (known.same != join)
    return Carried::Itself;
  if (known.origin != join)
    return Carried::Shift;
  if (known.base)
    return known.base == join ? Carried::AddressAndOffsets : Carried::Offsets;
  bool isSelect = join.getDefiningOp<arith::SelectOp>();
  return isPointerTensor(join.getType()) && !isSelect ? Carried::Addresses : Carried::Itself;
}

OpOperand *PointerPlan::shiftedOperand(Operation *op) const {
  if (isa<tt::AddPtrOp, arith::AddIOp, arith::SubIOp>(op) && uniform.contains(op->getOperand(1)))
    return &op->getOpOperand(0);
  if (isa<arith::AddIOp>(op) && uniform.contains(op->getOperand(0)))
    return &op->getOpOperand(1);
  return nullptr;
}

void PointerPlan::visit(Region &region) {
  for (Operation &op : region.getOps())
    visit(&op);
}

void PointerPlan::visit(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    visitLoop(op, loop.getInitArgs(), loop.getRegionIterArgs());
    for (auto [result, argument] : llvm::zip(loop.getResults(), loop.getRegionIterArgs()))
      setJoin(result, op, argument);
    return;
  }
  if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    visitLoop(op, loop.getInits(), loop.getBeforeArguments());
    for (auto [result, value] : llvm::zip(loop.getResults(), loop.getConditionOp().getArgs()))
      setJoin(result, op, value);
    return;
  }
  for (Region &region : op->getRegions())
    visit(region);
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    for (auto [i, result] : llvm::enumerate(branch.getResults()))
      setJoin(result, op, {branch.thenYield().getOperand(i), branch.elseYield().getOperand(i)});
    return;
  }
  if (op->getNumResults() != 1)
    return;

  Value result = op->getResult(0);
  auto isUniform = [&](Value value) {
    return !isa<ShapedType>(value.getType()) || uniform.contains(value);
  };
  bool keepsUniform = isa<tt::SplatOp>(op) || tt::rearrangesLanes(op) ||
                      (isa_and_present<arith::ArithDialect>(op->getDialect()) &&
                       op->hasTrait<OpTrait::Elementwise>());
  SplatElementsAttr constant;
  if (isa<RankedTensorType>(result.getType()) &&
      (matchPattern(result, m_Constant(&constant)) ||
       (keepsUniform && llvm::all_of(op->getOperands(), isUniform))))
    uniform.insert(result);

  if (auto select = dyn_cast<arith::SelectOp>(op); select && isUniform(select.getCondition()))
    setJoin(result, op, {select.getTrueValue(), select.getFalseValue()});
  else if (isTracked(result.getType()))
    lineages[result] = derive(result);
}

/// Assumes that the arguments keep all they start with, and gives up what the body disproves.
void PointerPlan::visitLoop(Operation *loop, ValueRange inits, ValueRange arguments) {
  for (auto [argument, init] : llvm::zip(arguments, inits))
    setJoin(argument, loop, init);
  for (bool changed = true; changed;) {
    visit(loop->getRegion(0));
    if (auto whileLoop = dyn_cast<scf::WhileOp>(loop)) {
      for (auto [argument, value] :
           llvm::zip(whileLoop.getAfterArguments(), whileLoop.getConditionOp().getArgs()))
        setJoin(argument, loop, value);
      visit(whileLoop.getAfter());
    }
    changed = false;
    Operation *yield = loop->getRegions().back().front().getTerminator();
    for (auto [argument, next] : llvm::zip(arguments, yield->getOperands())) {
      if (!isTracked(argument.getType()))
        continue;
      Lineage assumed = lineage(argument);
      Lineage proven = merge(argument, loop, {assumed, lineage(next)});
      changed |= proven != assumed;
      lineages[argument] = proven;
    }
  }
}

Lineage PointerPlan::derive(Value result) const {
  Operation *op = result.getDefiningOp();
  Lineage derived = unrelated(result);
  if (OpOperand *shifted = shiftedOperand(op))
    derived.origin = lineage(shifted->get()).origin;

  if (auto make = dyn_cast<tt::MakeTensorPtrOp>(op)) {
    derived.order = make.getOrderAttr();
  } else if (auto advance = dyn_cast<tt::AdvanceOp>(op)) {
    derived.order = lineage(advance.getPtr()).order;
  } else if (isa<ub::PoisonOp>(op) && tt::isBlockPointer(result.getType())) {
    int32_t rank = cast<ShapedType>(tt::getPointeeType(result.getType())).getRank();
    derived.order =
        DenseI32ArrayAttr::get(op->getContext(), llvm::to_vector(llvm::reverse(llvm::seq(rank))));
  } else if (isa<tt::SplatOp>(op) && isPointerTensor(result.getType())) {
    derived.base = op->getOperand(0);
  } else if (isa<tt::AddPtrOp>(op) || tt::rearrangesLanes(op)) {
    Lineage source = lineage(op->getOperand(0));
    derived.base = source.base;
    derived.terms = source.terms;
    if (auto add = dyn_cast<tt::AddPtrOp>(op)) {
      bool isNarrow = getElementTypeOrSelf(add.getOffset()).getIntOrFloatBitWidth() <= 32;
      derived.terms = isNarrow && source.terms == 0 ? 1 : 2;
    }
  }
  return derived;
}

Lineage PointerPlan::merge(Value join, Operation *owner, ArrayRef<Lineage> incoming) const {
  auto common = [&](Value Lineage::*field) {
    Value first = incoming.front().*field;
    bool agree = llvm::all_of(incoming, [&](const Lineage &l) { return l.*field == first; });
    return agree && isDefinedOutside(first, owner) ? first : join;
  };
  Lineage merged = unrelated(join);
  merged.same = common(&Lineage::same);
  merged.origin = common(&Lineage::origin);
  if (llvm::all_of(incoming, [](const Lineage &l) { return bool(l.base); }))
    merged.base = common(&Lineage::base);
  if (llvm::all_of(incoming, [](const Lineage &l) { return bool(l.order); }))
    merged.order = incoming.front().order;
  for (const Lineage &other : incoming)
    merged.terms = std::max(merged.terms, other.terms);
  return merged;
}

void PointerPlan::setJoin(Value join, Operation *owner, ValueRange incoming) {
  if (!isTracked(join.getType()))
    return;
  joins.insert(join);
  Lineage merged =
      merge(join, owner, llvm::map_to_vector(incoming, [&](Value v) { return lineage(v); }));
  lineages[join] = merged;
}

} // namespace tilewright
