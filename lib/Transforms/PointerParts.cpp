#include "Transforms/PointerParts.h"

#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright {
namespace {

size_t blockRank(Value block) {
  return cast<ShapedType>(tt::getPointeeType(block.getType())).getRank();
}

Value buildScalar(OpBuilder &builder, Value uniform, DenseMap<Value, Value> &built) {
  if (!isa<ShapedType>(uniform.getType()))
    return uniform;
  if (Value known = built.lookup(uniform))
    return known;
  Operation *op = uniform.getDefiningOp();
  if (SplatElementsAttr constant; matchPattern(uniform, m_Constant(&constant)))
    return arith::ConstantOp::create(builder, op->getLoc(), constant.getSplatValue<TypedAttr>());
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return buildScalar(builder, operand, built); });
  if (isa<tt::SplatOp>(op) || tt::rearrangesLanes(op))
    return operands[0];
  return built[uniform] = clone(builder, op, getElementTypeOrSelf(uniform), operands)->getResult(0);
}

} // namespace

SmallVector<Type> PointerParts::types(Value join) const {
  Type type = join.getType(), i32 = builder.getI32Type(), i64 = builder.getI64Type();
  Type offsets = withElement(type, plan.lineage(join).terms < 2 ? i32 : i64);
  switch (plan.carried(join)) {
  case Carried::Itself:
    return {type};
  case Carried::Shift:
    // Integers wrap in their own width, and pointer additions do not wrap.
    return {getElementTypeOrSelf(type).isInteger() ? getElementTypeOrSelf(type) : i64};
  case Carried::Offsets:
    return {offsets};
  case Carried::AddressAndOffsets:
    return {i64, offsets};
  case Carried::Addresses:
    return {withElement(type, i64)};
  case Carried::Descriptor:
    SmallVector<Type> parts(1 + (2 * blockRank(join)), i64);
    parts.append(blockRank(join), i32);
    return parts;
  }
  llvm_unreachable("every kind is handled");
}

SmallVector<Value> PointerParts::split(Value join, Value value) {
  Type element = getElementTypeOrSelf(types(join).back());
  switch (plan.carried(join)) {
  case Carried::Itself:
    return {value};
  case Carried::Shift:
    return {shift(value, element)};
  case Carried::Offsets:
    return {offsets(value, element)};
  case Carried::AddressAndOffsets:
    return {address(basePointer(value)), offsets(value, element)};
  case Carried::Addresses:
    return {address(value)};
  case Carried::Descriptor:
    return descriptor(value);
  }
  llvm_unreachable("every kind is handled");
}

Value PointerParts::assemble(Value join, ValueRange parts) {
  Location loc = join.getLoc();
  Type type = join.getType();
  Lineage lineage = plan.lineage(join);
  carriedParts[join] = parts;
  switch (plan.carried(join)) {
  case Carried::Itself:
    return parts[0];
  case Carried::Shift:
    if (getElementTypeOrSelf(type).isInteger())
      return add(lineage.origin, splat(parts[0], join));
    return tt::AddPtrOp::create(builder, loc, type, lineage.origin, splat(parts[0], join));
  case Carried::Offsets:
  case Carried::AddressAndOffsets:
    return tt::AddPtrOp::create(builder, loc, type, splat(basePointer(join), join), parts.back());
  case Carried::Addresses:
    return tt::IntToPtrOp::create(builder, loc, type, parts[0]);
  case Carried::Descriptor:
    size_t rank = blockRank(join);
    Value base = tt::IntToPtrOp::create(builder, loc, tt::getBlockBaseType(type), parts[0]);
    return tt::MakeTensorPtrOp::create(builder, loc, type, base, parts.slice(1, rank),
                                       parts.slice(1 + rank, rank), parts.take_back(rank),
                                       lineage.order);
  }
  llvm_unreachable("every kind is handled");
}

Value PointerParts::scalar(Value value) {
  DenseMap<Value, Value> built;
  return buildScalar(builder, value, built);
}

/// How far `value` is from its origin.
Value PointerParts::shift(Value value, Type type) {
  Lineage lineage = plan.lineage(value);
  value = lineage.same;
  if (value == lineage.origin)
    return zero(value.getLoc(), type);
  if (plan.carried(value) == Carried::Shift)
    return carriedParts.at(value)[0];

  Operation *op = value.getDefiningOp();
  OpOperand *shifted = plan.shiftedOperand(op);
  Value before = shift(shifted->get(), type);
  Value step = resize(scalar(op->getOperand(1 - shifted->getOperandNumber())), type);
  if (isa<arith::SubIOp>(op))
    return arith::SubIOp::create(builder, op->getLoc(), before, step);
  return add(before, step);
}

/// How far each of `pointers` is from their base.
Value PointerParts::offsets(Value pointers, Type element) {
  Lineage lineage = plan.lineage(pointers);
  pointers = lineage.same;
  Carried carried = plan.carried(pointers);
  if (carried == Carried::Shift) {
    Value start = offsets(lineage.origin, element);
    return add(start, splat(resize(carriedParts.at(pointers)[0], element), pointers));
  }
  if (carried != Carried::Itself)
    return resize(carriedParts.at(pointers).back(), element);

  Operation *op = pointers.getDefiningOp();
  Type type = withElement(pointers.getType(), element);
  if (isa<tt::SplatOp>(op))
    return zero(op->getLoc(), type);
  Value before = offsets(op->getOperand(0), element);
  if (auto step = dyn_cast<tt::AddPtrOp>(op))
    return add(before, resize(step.getOffset(), element));
  return clone(builder, op, type, before)->getResult(0);
}

Value PointerParts::basePointer(Value pointers) {
  Value base = plan.lineage(pointers).base;
  if (!isa<ShapedType>(base.getType()))
    return base;
  return tt::IntToPtrOp::create(builder, base.getLoc(), getElementTypeOrSelf(base),
                                carriedParts.at(base)[0]);
}

SmallVector<Value> PointerParts::descriptor(Value block) {
  if (plan.carried(block) == Carried::Descriptor)
    return carriedParts.at(block);
  size_t rank = blockRank(block);
  if (auto advance = block.getDefiningOp<tt::AdvanceOp>()) {
    SmallVector<Value> parts = descriptor(advance.getPtr());
    for (auto [offset, step] :
         llvm::zip(MutableArrayRef(parts).take_back(rank), advance.getOffsets()))
      offset = add(offset, step);
    return parts;
  }
  if (auto make = block.getDefiningOp<tt::MakeTensorPtrOp>()) {
    SmallVector<Value> parts = make->getOperands();
    parts[0] = address(make.getBase());
    return parts;
  }
  // Poison, which lifted branches yield on paths that never use the value.
  SmallVector<Value> parts(1 + (2 * rank), zero(block.getLoc(), builder.getI64Type()));
  parts.append(rank, zero(block.getLoc(), builder.getI32Type()));
  return parts;
}

Value PointerParts::resize(Value integers, Type element) {
  return Emitter(integers.getLoc(), builder)
      .resize(integers, withElement(integers.getType(), element));
}

Value PointerParts::splat(Value scalar, Value like) {
  return tt::SplatOp::create(builder, like.getLoc(), withElement(like.getType(), scalar.getType()),
                             scalar);
}

Value PointerParts::zero(Location loc, Type type) {
  return arith::ConstantOp::create(builder, loc, builder.getZeroAttr(type));
}

Value PointerParts::add(Value lhs, Value rhs) {
  if (matchPattern(lhs, m_Zero()))
    return rhs;
  return arith::AddIOp::create(builder, rhs.getLoc(), lhs, rhs);
}

Value PointerParts::address(Value pointers) {
  if (auto cast = pointers.getDefiningOp<tt::IntToPtrOp>())
    return cast.getSrc();
  return tt::PtrToIntOp::create(builder, pointers.getLoc(),
                                withElement(pointers.getType(), builder.getI64Type()), pointers);
}

} // namespace tilewright
