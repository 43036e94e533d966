#include "Dialect/Emitter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tilewright {

Type withElement(Type type, Type element) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.clone(element) : element;
}

unsigned elementBits(Type type) {
  Type element = getElementTypeOrSelf(type);
  return element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
}

Value Emitter::integer(Type type, int64_t value) {
  APInt bits = APInt(64, value, /*isSigned=*/true).sextOrTrunc(elementBits(type));
  if (auto shaped = dyn_cast<ShapedType>(type))
    return arith::ConstantOp::create(*this, DenseElementsAttr::get(shaped, bits));
  return arith::ConstantOp::create(*this, getIntegerAttr(type, bits));
}

Value Emitter::resize(Value value, Type type, bool isSigned) {
  Type from = value.getType();
  if (from == type)
    return value;
  if (getElementTypeOrSelf(from).isIndex() || getElementTypeOrSelf(type).isIndex())
    return isSigned ? createOrFold<arith::IndexCastOp>(type, value)
                    : createOrFold<arith::IndexCastUIOp>(type, value);
  if (elementBits(from) > elementBits(type))
    return createOrFold<arith::TruncIOp>(type, value);
  return isSigned ? createOrFold<arith::ExtSIOp>(type, value)
                  : createOrFold<arith::ExtUIOp>(type, value);
}

Value Emitter::bitcast(Value value, Type type) {
  return value.getType() == type ? value : createOrFold<arith::BitcastOp>(type, value);
}

SmallVector<Value> Emitter::branch(Value condition, TypeRange types, Side then, Side otherwise) {
  if (APInt known; matchPattern(condition, m_ConstantInt(&known))) {
    Side taken = known.isZero() ? otherwise : then;
    return taken ? taken() : SmallVector<Value>();
  }
  auto op = scf::IfOp::create(*this, types, condition, /*addThenBlock=*/true,
                              /*addElseBlock=*/static_cast<bool>(otherwise));
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.thenBlock());
  scf::YieldOp::create(*this, then());
  if (otherwise) {
    setInsertionPointToStart(op.elseBlock());
    scf::YieldOp::create(*this, otherwise());
  }
  return op.getResults();
}

SmallVector<Value> Emitter::loop(Value begin, Value end, int64_t step, ValueRange state,
                                 Step body) {
  auto op = scf::ForOp::create(*this, begin, end, integer(begin.getType(), step), state,
                               [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.getBody());
  scf::YieldOp::create(*this, body(op.getInductionVar(), op.getRegionIterArgs()));
  return op.getResults();
}

Operation *Emitter::repeat(ValueRange state, Round body) {
  auto op = scf::WhileOp::create(*this, state.getTypes(), state, nullptr, nullptr);
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.getBeforeBody());
  SmallVector<Value> next(op.getBeforeArguments());
  Value goesOn = body(next);
  scf::ConditionOp::create(*this, goesOn, next);
  setInsertionPointToStart(op.getAfterBody());
  scf::YieldOp::create(*this, op.getAfterArguments());
  return op;
}

} // namespace tilewright
