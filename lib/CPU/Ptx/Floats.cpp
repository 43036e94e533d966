// PTX's arithmetic on floats. An approximation is the accurate function here. No operation may be
// contracted with another, which is what authors write `mul.rn` for.

#include "CPU/Ptx/Machine.h"
#include "Dialect/TT/Ops.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringSwitch.h"

#include <cmath>

using namespace mlir;

namespace tilewright::ptx {

using enum arith::CmpFPredicate;

Value flushSubnormal(Machine &machine, Value x) {
  Emitter &b = machine.b;
  auto type = cast<FloatType>(getElementTypeOrSelf(x));
  double least = APFloat::getSmallestNormalized(type.getFloatSemantics()).convertToDouble();
  Value bits = machine.bitsOf(x);
  Value sign = b.both(bits, b.integer(bits.getType(), int64_t{-1} << (type.getWidth() - 1)));
  Value isTiny =
      arith::CmpFOp::create(b, OLT, math::AbsFOp::create(b, x), machine.real(type, least));
  return b.select(isTiny, b.bitcast(sign, x.getType()), x);
}

Value saturate(Machine &machine, Value x) {
  Emitter &b = machine.b;
  Value zero = machine.real(x.getType(), 0), one = machine.real(x.getType(), 1);
  Value capped = b.select(arith::CmpFOp::create(b, OGT, x, one), one, x);
  return b.select(arith::CmpFOp::create(b, OGT, x, zero), capped, zero);
}

Value rectify(Machine &machine, Value x) {
  Value zero = machine.real(x.getType(), 0);
  return machine.b.select(arith::CmpFOp::create(machine.b, OLE, x, zero), zero, x);
}

Value callLibdevice(Machine &machine, const Twine &name, ValueRange arguments, Type result) {
  return tt::ExternElementwiseOp::create(machine.b, result ? result : arguments.front().getType(),
                                         arguments, "", "", ("__nv_" + name).str(), /*pure=*/true);
}

StringRef roundingSuffix(StringRef rounding) {
  return rounding == "rz" ? "_rz" : rounding == "rm" ? "_rd" : rounding == "rp" ? "_ru" : "_rn";
}

static Value extreme(Machine &machine, bool isMaximum, bool keepsNan, bool xorsSigns,
                     ValueRange x) {
  Emitter &b = machine.b;
  auto magnitude = [&](Value each) { return xorsSigns ? math::AbsFOp::create(b, each) : each; };
  Value first = magnitude(x[0]), second = magnitude(x[1]);
  Value result = isMaximum ? arith::MaxNumFOp::create(b, first, second).getResult()
                           : arith::MinNumFOp::create(b, first, second).getResult();
  if (xorsSigns) {
    Value signs = arith::XOrIOp::create(b, machine.bitsOf(x[0]), machine.bitsOf(x[1]));
    result = callLibdevice(machine, "copysignf", {result, b.bitcast(signs, result.getType())});
  }
  if (keepsNan)
    result = b.select(arith::CmpFOp::create(b, UNO, x[0], x[1]),
                      machine.real(result.getType(), NAN), result);
  return result;
}

/// Of short floats, in f64, where their product is exact. An inexact sum gets an odd last bit, so
/// that rounding it again finds no false tie.
static Value multiplyAddToOdd(Machine &machine, ValueRange x) {
  Emitter &b = machine.b;
  auto minus = [&](Value a, Value c) -> Value { return arith::SubFOp::create(b, a, c); };
  Value product = arith::MulFOp::create(b, x[0], x[1]),
        sum = arith::AddFOp::create(b, product, x[2]);
  Value added = minus(sum, product);
  Value error = arith::AddFOp::create(b, minus(product, minus(sum, added)), minus(x[2], added));
  Value bits = machine.bitsOf(sum), one = b.integer(bits.getType(), 1);
  Value signs = arith::XOrIOp::create(b, bits, machine.bitsOf(error));
  Value truncated = b.select(b.compare(Emitter::Predicate::slt, signs, 0), b.sub(bits, one), bits);
  Value isInexact = arith::CmpFOp::create(b, ONE, error, machine.real(sum.getType(), 0));
  return b.select(isInexact, b.bitcast(b.either(truncated, one), sum.getType()), sum);
}

/// On f32 or f64. Null for a name that is not among these.
static Value computeFloat(Machine &machine, StringRef name, StringRef rounding, ValueRange x) {
  Emitter &b = machine.b;
  bool isSingle = elementBits(x[0].getType()) == 32;
  StringRef suffix = roundingSuffix(rounding), single = isSingle ? "f" : "";
  if (llvm::is_contained({"add", "sub", "mul", "div", "rcp", "sqrt"}, name)) {
    Value result = callLibdevice(machine, (isSingle ? "f" : "d") + name + suffix, x);
    if (name != "div" || rounding != "approx")
      return result;
    // This multiplies by a reciprocal, which is flushed to zero.
    Value limit = machine.real(result.getType(), 0x1p126);
    Value isHuge = arith::CmpFOp::create(b, OGT, math::AbsFOp::create(b, x[1]), limit);
    Value zero = callLibdevice(machine, "copysignf", {machine.real(result.getType(), 0), x[1]});
    return b.select(isHuge, arith::MulFOp::create(b, x[0], zero), result);
  }
  if (name == "fma" || name == "mad")
    return callLibdevice(machine, "fma" + single + suffix, x);
  if (name == "copysign")
    return callLibdevice(machine, name + single, {x[1], x[0]});
  if (name == "neg")
    return arith::NegFOp::create(b, x[0]);
  StringRef function = llvm::StringSwitch<StringRef>(name)
                           .Cases({"sin", "cos", "tanh", "rsqrt"}, name)
                           .Case("ex2", "exp2")
                           .Case("lg2", "log2")
                           .Case("abs", "fabs")
                           .Default("");
  return function.empty() ? Value() : callLibdevice(machine, function + single, x);
}

bool runFloatArithmetic(Instruction &instruction, Format format) {
  Machine &machine = instruction.machine;
  Emitter &b = machine.b;
  StringRef name = instruction.statement.name;
  bool isShort = format.bits == 16, isExtreme = instruction.is({"min", "max"});
  bool isFused = instruction.is({"fma", "mad"});
  StringRef rounding = isShort ? instruction.takeOne({"rn", "approx"})
                               : instruction.takeOne({"rn", "rz", "rm", "rp", "approx", "full"});
  bool flushes = instruction.take("ftz"), saturates = instruction.take("sat");
  bool rectifies = isFused && instruction.take("relu");
  bool keepsNan = isExtreme && instruction.take("NaN");
  bool xorsSigns =
      isExtreme && format.bits < 64 && instruction.take("xorsign") && instruction.take("abs");
  size_t count = isFused                                                                 ? 3
                 : isExtreme || instruction.is({"add", "sub", "mul", "div", "copysign"}) ? 2
                                                                                         : 1;
  // A short float's sum or product rounds the same from f32.
  Type type = machine.typeOf(format);
  Type wide = !isShort ? type : machine.shaped(isFused ? b.getF64Type() : b.getF32Type());
  return instruction.mapMembers(format, count, [&](ValueRange sources) -> Value {
    SmallVector<Value> x = llvm::map_to_vector(sources, [&](Value source) -> Value {
      source = flushes ? flushSubnormal(machine, source) : source;
      return isShort ? arith::ExtFOp::create(b, wide, source) : source;
    });
    Value result = isExtreme            ? extreme(machine, name == "max", keepsNan, xorsSigns, x)
                   : isShort && isFused ? multiplyAddToOdd(machine, x)
                                        : computeFloat(machine, name, rounding, x);
    if (!result)
      return {};
    result = isShort ? arith::TruncFOp::create(b, type, result) : result;
    result = flushes ? flushSubnormal(machine, result) : result;
    return saturates ? saturate(machine, result) : rectifies ? rectify(machine, result) : result;
  });
}

} // namespace tilewright::ptx
