// The formats are those of the OCP Microscaling specification. f32 holds every product of an
// element and its scale, short of overflow, so scaling before the sum loses nothing.

#include "Dialect/TT/Ops.h"
#include "ToLinalg/Conversions.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <numeric>

using namespace mlir;

namespace tilewright {
namespace {

RankedTensorType typeOf(Value tensor) { return cast<RankedTensorType>(tensor.getType()); }

/// One side of the matmul.
struct DotOperand {
  Value elements;
  /// Null, or one scale for each run of elements along K. On either side, K is its last axis.
  Value scales;
  tt::ScaleDotElemType format;
  /// The axis of `elements` that the matmul sums over.
  int64_t kAxis;
  /// The axis along which a byte holds two 4-bit elements.
  int64_t packedAxis;

  int64_t otherAxis() const { return 2 * typeOf(elements).getRank() - 3 - kAxis; }
  bool isPacked() const { return format == tt::ScaleDotElemType::E2M1; }
  int64_t size(int64_t axis) const {
    return typeOf(elements).getDimSize(axis) * (isPacked() && axis == packedAxis ? 2 : 1);
  }
};

std::array<DotOperand, 2> operandsOf(tt::DotScaledOp op) {
  int64_t columns = typeOf(op.getA()).getRank() - 1;
  int64_t rows = columns - 1;
  return {
      {{op.getA(), op.getAScale(), op.getAElemType(), columns, op.getLhsKPack() ? columns : rows},
       {op.getB(), op.getBScale(), op.getBElemType(), rows, op.getRhsKPack() ? rows : columns}}};
}

LogicalResult check(Location loc, const DotOperand &operand) {
  Type element = typeOf(operand.elements).getElementType();
  if (operand.isPacked() ? !element.isInteger(8) : !isa<FloatType>(element))
    return emitError(loc) << "dot_scaled cannot read " << stringifyEnum(operand.format)
                          << " elements from " << element;
  if (!operand.scales)
    return success();
  RankedTensorType scales = typeOf(operand.scales);
  if (!scales.getElementType().isInteger(8) && !isa<FloatType>(scales.getElementType()))
    return emitError(loc) << "the scales of dot_scaled must be bytes or floats";
  SmallVector<int64_t> lines(typeOf(operand.elements).getShape().drop_back(2));
  lines.push_back(operand.size(operand.otherAxis()));
  if (scales.getShape().drop_back() != ArrayRef(lines) ||
      operand.size(operand.kAxis) % scales.getShape().back() != 0)
    return emitError(loc) << "the scales of dot_scaled, " << scales << ", do not fit its operand";
  return success();
}

class Decoder {
public:
  explicit Decoder(ImplicitLocOpBuilder &builder) : b(builder) {}

  Value decode(const DotOperand &operand) {
    Value elements =
        operand.isPacked() ? unpack(operand.elements, operand.packedAxis) : widen(operand.elements);
    if (!operand.scales)
      return elements;
    Value scales = typeOf(operand.scales).getElementType().isInteger() ? decodeE8M0(operand.scales)
                                                                       : widen(operand.scales);
    if (operand.kAxis < operand.otherAxis())
      scales = swapLastAxes(scales);
    return arith::MulFOp::create(b, elements,
                                 repeat(scales, operand.kAxis, operand.size(operand.kAxis)));
  }

private:
  Value widen(Value x) {
    Type type = typeOf(x).clone(b.getF32Type());
    return x.getType() == type ? x : tt::FpToFpOp::create(b, type, x, nullptr);
  }

  Value extendToI32(Value bytes) {
    return arith::ExtUIOp::create(b, typeOf(bytes).clone(b.getI32Type()), bytes);
  }

  Value asFloat(Value bits) {
    return tt::BitcastOp::create(b, typeOf(bits).clone(b.getF32Type()), bits);
  }

  Value constant(Value model, int32_t value) {
    return arith::ConstantOp::create(b, DenseElementsAttr::get(typeOf(model), value));
  }

  template <typename Op>
  Value with(Value x, int32_t value) {
    return Op::create(b, x, constant(x, value));
  }

  Value equals(Value x, int32_t value) {
    return arith::CmpIOp::create(b, arith::CmpIPredicate::eq, x, constant(x, value));
  }

  /// 2^(code - 127), where 255 is NaN.
  Value decodeE8M0(Value bytes) {
    constexpr int32_t kTopOfFraction = 1 << 22;
    Value code = extendToI32(bytes);
    Value bits = with<arith::ShLIOp>(code, 23);
    // That bit turns f32's zero into the subnormal 2^-127, and its infinity into NaN.
    Value extreme = arith::OrIOp::create(b, equals(code, 0), equals(code, 255));
    Value marked = with<arith::OrIOp>(bits, kTopOfFraction);
    return asFloat(arith::SelectOp::create(b, extreme, marked, bits));
  }

  /// The low four bits: a sign, and one of 0, 0.5, 1, 1.5, 2, 3, 4 and 6.
  Value decodeE2M1(Value code) {
    constexpr int32_t kHalf = 0x3f000000;
    Value magnitude = with<arith::AndIOp>(code, 7);
    Value isSubnormal = equals(with<arith::AndIOp>(code, 6), 0);
    Value subnormal = with<arith::MulIOp>(magnitude, kHalf);
    Value normal = with<arith::AddIOp>(with<arith::ShLIOp>(magnitude, 22), kHalf);
    Value bits = arith::SelectOp::create(b, isSubnormal, subnormal, normal);
    Value sign = with<arith::ShLIOp>(with<arith::AndIOp>(code, 8), 28);
    return asFloat(arith::OrIOp::create(b, bits, sign));
  }

  /// Decodes both halves of each byte, the low one first along `axis`.
  Value unpack(Value bytes, int64_t axis) {
    Value code = extendToI32(bytes);
    Value low = decodeE2M1(code);
    Value high = decodeE2M1(with<arith::ShRUIOp>(code, 4));
    SmallVector<int64_t> shape(typeOf(low).getShape());
    shape.push_back(2);
    Value pairs = tt::JoinOp::create(b, typeOf(low).clone(shape), low, high);
    return mergeAxes(axis == typeOf(low).getRank() - 1 ? pairs : swapLastAxes(pairs), axis);
  }

  /// Repeats each element in place until `axis` has `size` of them.
  Value repeat(Value x, int64_t axis, int64_t size) {
    Value expanded = tt::ExpandDimsOp::create(b, x, static_cast<uint32_t>(axis + 1));
    SmallVector<int64_t> shape(typeOf(expanded).getShape());
    shape[axis + 1] = size / shape[axis];
    return mergeAxes(tt::BroadcastOp::create(b, typeOf(x).clone(shape), expanded), axis);
  }

  /// Makes one axis of `axis` and the next.
  Value mergeAxes(Value x, int64_t axis) {
    SmallVector<int64_t> shape(typeOf(x).getShape());
    shape[axis] *= shape[axis + 1];
    shape.erase(shape.begin() + axis + 1);
    return tt::ReshapeOp::create(b, typeOf(x).clone(shape), x);
  }

  Value swapLastAxes(Value x) {
    SmallVector<int64_t> shape(typeOf(x).getShape());
    SmallVector<int32_t> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::swap(shape.end()[-1], shape.end()[-2]);
    std::swap(order.end()[-1], order.end()[-2]);
    return tt::TransOp::create(b, typeOf(x).clone(shape), x, order);
  }

  ImplicitLocOpBuilder &b;
};

} // namespace

LogicalResult expandScaledDots(Operation *root) {
  SmallVector<tt::DotScaledOp> dots;
  root->walk([&](tt::DotScaledOp op) { dots.push_back(op); });
  for (tt::DotScaledOp op : dots)
    for (const DotOperand &operand : operandsOf(op))
      if (failed(check(op.getLoc(), operand)))
        return failure();

  for (tt::DotScaledOp op : dots) {
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    auto [lhs, rhs] = operandsOf(op);
    Value a = Decoder(builder).decode(lhs);
    Value b = Decoder(builder).decode(rhs);
    replaceOperation(op, tt::DotOp::create(builder, op.getType(), a, b, op.getC()).getResult());
  }
  return success();
}

} // namespace tilewright
