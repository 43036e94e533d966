#include "GPU/Specialize/Narrow.h"

#include "Dialect/Divisions.h"
#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"
#include "GPU/Target/Instructions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright::nvidia {

constexpr int64_t kLowest = std::numeric_limits<int32_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int32_t>::max();
constexpr int64_t kLargestDivisor = int64_t{1} << 30;

Value scalarBehind(Value tensor) {
  while (isa_and_present<tt::BroadcastOp, tt::ExpandDimsOp, arith::ExtSIOp, arith::ExtUIOp>(
      tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  auto splat = tensor.getDefiningOp<tt::SplatOp>();
  return splat ? splat.getSrc() : nullptr;
}

namespace {

class Narrower {
public:
  Narrower(IntervalAnalysis &ranges, function_ref<bool(Operation *)> byReciprocal, Operation *first)
      : ranges(ranges), byReciprocal(byReciprocal), builder(first) {}

  void visit(Operation *op);

private:
  static bool isWide(Value value) { return getElementTypeOrSelf(value).isInteger(64); }

  Type narrowType(Value value) { return withElement(value.getType(), builder.getI32Type()); }
  bool canNarrow(Operation *op);
  Value narrow(Value value);
  Value highProduct(Value a, Value b);
  Value reciprocalOf(Value divisor);
  Value divide(Operation *division, Value dividend, Value divisor);
  void replace(Operation *op, Value replacement);
  void joinOffsets(tt::AddPtrOp outer);

  IntervalAnalysis &ranges;
  function_ref<bool(Operation *)> byReciprocal;
  Emitter builder;
  DenseMap<Value, Value> narrowed, reciprocals;
};

} // namespace

bool Narrower::canNarrow(Operation *op) {
  bool isUnsigned = isa<arith::DivUIOp, arith::RemUIOp>(op);
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    isUnsigned = comparison.getPredicate() >= arith::CmpIPredicate::ult;
  else if (!isDivision(op) &&
           !isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::MinSIOp, arith::MaxSIOp,
                arith::AndIOp, arith::SelectOp, tt::SplatOp, tt::BroadcastOp, tt::ExpandDimsOp>(op))
    return false;
  // The lowest value is left out, because dividing it by -1 overflows.
  auto fits = [&](Value value) {
    return !isWide(value) || ranges.isWithin(value, isUnsigned ? 0 : kLowest + 1, kHighest);
  };
  // An attribute, such as a hint, may not hold of the narrow operation.
  return isWide(op->getOperands().back()) && llvm::all_of(op->getOperands(), fits) &&
         fits(op->getResult(0)) && op->getDiscardableAttrs().empty();
}

/// The 32-bit form of a value that fits.
Value Narrower::narrow(Value value) {
  if (!isWide(value))
    return value;
  if (Value known = narrowed.lookup(value))
    return known;
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointAfterValue(value);
  Operation *op = value.getDefiningOp();
  Value result;
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    result = builder.integer(narrowType(value), constant.getSExtValue());
  else if (isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(op) &&
           op->getDiscardableAttrs().empty() &&
           getElementTypeOrSelf(op->getOperand(0)).isInteger(32))
    result = op->getOperand(0);
  else
    result = arith::TruncIOp::create(builder, narrowType(value), value);
  return narrowed[value] = result;
}

/// Not `tt.mulhiui`, for which Triton links libdevice and so takes half as long again to compile.
Value Narrower::highProduct(Value a, Value b) {
  Type wide = withElement(a.getType(), builder.getI64Type());
  Value product = builder.mul(arith::ExtUIOp::create(builder, wide, a),
                              arith::ExtUIOp::create(builder, wide, b));
  Value high = arith::ShRUIOp::create(builder, product, builder.integer(wide, 32));
  return arith::TruncIOp::create(builder, a.getType(), high);
}

/// For 1 <= d <= 2^30, a `z` with 2^32 / d - 2 < z <= 2^32 / d.
///
/// A float quotient, scaled to err low, has a relative error `e` below 2^-19 + d / 2^32 once it is
/// truncated. A step of Newton's method leaves 2^32 / d * e^2 < 0.3, and its truncation under 1.
Value Narrower::reciprocalOf(Value divisor) {
  if (Value known = reciprocals.lookup(divisor))
    return known;
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointAfterValue(divisor);
  Value d = builder.resize(divisor, builder.getI32Type());
  Value scale = arith::ConstantOp::create(builder, builder.getF32FloatAttr(0x1p32F - 0x1p12F));
  Value quotient =
      arith::DivFOp::create(builder, scale, arith::UIToFPOp::create(builder, scale.getType(), d));
  Value z = arith::FPToUIOp::create(builder, d.getType(), quotient);
  Value error = builder.mul(builder.mul(d, -1), z);
  return reciprocals[divisor] = builder.add(z, highProduct(z, error));
}

/// `division` on 32-bit operands that are not negative.
Value Narrower::divide(Operation *division, Value dividend, Value divisor) {
  bool isRemainder = isa<arith::RemSIOp, arith::RemUIOp>(division);
  Value scalar = scalarBehind(division->getOperand(1));
  if (!scalar || scalar.getType().getIntOrFloatBitWidth() < 32 || !byReciprocal(division) ||
      !ranges.isWithin(scalar, 1, kLargestDivisor))
    return isRemainder ? Value(arith::RemUIOp::create(builder, dividend, divisor))
                       : arith::DivUIOp::create(builder, dividend, divisor);

  // The dividend is below 2^31, so the estimate is the quotient or one less.
  Value reciprocal = tt::SplatOp::create(builder, dividend.getType(), reciprocalOf(scalar));
  Value estimate = highProduct(dividend, reciprocal);
  Value rest = builder.sub(dividend, builder.mul(estimate, divisor));
  Value isShort = builder.compare(arith::CmpIPredicate::uge, rest, divisor);
  return isRemainder ? builder.select(isShort, builder.sub(rest, divisor), rest)
                     : builder.select(isShort, builder.add(estimate, 1), estimate);
}

void Narrower::replace(Operation *op, Value replacement) {
  Value old = op->getResult(0);
  if (isWide(old)) {
    Value thin = replacement;
    replacement = ranges.isWithin(old, 0, kHighest)
                      ? Value(arith::ExtUIOp::create(builder, old.getType(), thin))
                      : arith::ExtSIOp::create(builder, old.getType(), thin);
    narrowed[replacement] = thin;
  }
  ranges.assume(replacement, ranges.of(old));
  old.replaceAllUsesWith(replacement);
}

/// `(p + a) + b` as `p + (a + b)`, which is the same in 64 bits and scales the offsets only once.
void Narrower::joinOffsets(tt::AddPtrOp outer) {
  auto inner = outer.getPtr().getDefiningOp<tt::AddPtrOp>();
  if (!inner || !inner->hasOneUse() || inner->getBlock() != outer->getBlock() ||
      !isWide(inner.getOffset()) || !isWide(outer.getOffset()) ||
      !inner->getDiscardableAttrs().empty())
    return;
  outer->setOperands({inner.getPtr(), builder.add(inner.getOffset(), outer.getOffset())});
}

void Narrower::visit(Operation *op) {
  if (op->getNumResults() != 1 || op->getNumOperands() == 0)
    return;
  builder.setInsertionPoint(op);
  builder.setLoc(op->getLoc());
  if (auto step = dyn_cast<tt::AddPtrOp>(op))
    return joinOffsets(step);
  if (isDivision(op) && isIndexWidth(getElementTypeOrSelf(op->getResult(0))) &&
      op->getDiscardableAttrs().empty() && ranges.isWithin(op->getOperand(0), 0, kHighest) &&
      ranges.isWithin(op->getOperand(1), 1, kHighest))
    return replace(op, divide(op, narrow(op->getOperand(0)), narrow(op->getOperand(1))));
  if (!canNarrow(op))
    return;

  auto operands =
      llvm::map_to_vector(op->getOperands(), [&](Value operand) { return narrow(operand); });
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  if (isWide(copy->getResult(0)))
    copy->getResult(0).setType(narrowType(copy->getResult(0)));
  replace(op, copy->getResult(0));
}

void narrowArithmetic(Block &block, IntervalAnalysis &ranges,
                      function_ref<bool(Operation *)> byReciprocal) {
  SmallVector<Operation *> ops;
  block.walk<WalkOrder::PreOrder>([&](Operation *op) { ops.push_back(op); });
  Narrower narrower(ranges, byReciprocal, &block.front());
  for (Operation *op : ops)
    narrower.visit(op);
}

static Value lowHalfOf(Value value, DenseMap<Value, Value> &halves) {
  if (Value known = halves.lookup(value))
    return known;
  Type type = withElement(value.getType(), IntegerType::get(value.getContext(), 32));
  Emitter builder(value.getLoc(), value.getContext());
  builder.setInsertionPointAfterValue(value);
  Operation *op = value.getDefiningOp();
  if (!isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp, tt::SplatOp, tt::BroadcastOp,
                       tt::ExpandDimsOp>(op) ||
      !op->getDiscardableAttrs().empty()) {
    bool isHinted = op && !op->getDiscardableAttrs().empty(); // folding would lose the hint
    return halves[value] = isHinted ? Value(arith::TruncIOp::create(builder, type, value))
                                    : builder.resize(value, type);
  }
  Operation *copy = builder.clone(*op);
  for (OpOperand &operand : copy->getOpOperands())
    operand.set(lowHalfOf(operand.get(), halves));
  copy->getResult(0).setType(type);
  if (auto flags = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(copy))
    copy->setAttr(flags.getIntegerOverflowAttrName(),
                  arith::IntegerOverflowFlagsAttr::get(op->getContext(), {}));
  return halves[value] = copy->getResult(0);
}

void narrowOffsets(ArrayRef<Operation *> steps) {
  DenseMap<Value, Value> halves;
  for (Operation *step : steps)
    step->setOperand(1, lowHalfOf(step->getOperand(1), halves));
}

} // namespace tilewright::nvidia
