// PTX's `cvt`.

#include "CPU/Ptx/Machine.h"
#include "Dialect/TT/Ops.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;

namespace tilewright::ptx {

namespace {

/// A float of eight bits or fewer, such as `e2m1`. A *code* is its bit pattern.
struct SmallFloat {
  explicit SmallFloat(Format format)
      : bits(static_cast<int>(format.bits)), fraction(format.name[3] - '0'),
        bias((1 << (format.name[1] - '1')) - 1) {}

  /// Only the formats of eight bits have a NaN, and `e5m2` has infinity too.
  int largestCode() const { return (1 << (bits - 1)) - (bits < 8 ? 1 : fraction == 3 ? 2 : 5); }
  double unit() const { return std::ldexp(1.0, 1 - bias - fraction); }
  int rebias() const { return (127 - bias) << 23; }

  int bits, fraction, bias;
};

class Converter {
public:
  Converter(Instruction &instruction, Format to, Format from)
      : machine(instruction.machine), b(machine.b), to(to), from(from),
        rounding(instruction.takeOne({"rn", "rz", "rm", "rp", "rna", "rni", "rzi", "rmi", "rpi"})),
        flushes(instruction.take("ftz")), saturates(instruction.take("sat")),
        rectifies(instruction.take("relu")), staysFinite(instruction.take("satfinite")) {}

  /// One member. Null if we lack this conversion.
  Value convert(Value x);

private:
  Value like(Value x, int64_t value) { return b.integer(x.getType(), value); }
  Value shifted(Value x, int by) {
    return by < 0 ? b.createOrFold<arith::ShRUIOp>(x, like(x, -by))
                  : b.createOrFold<arith::ShLIOp>(x, like(x, by));
  }
  Value isNan(Value x) { return arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, x, x); }
  Type singles() { return machine.shaped(b.getF32Type()); }

  Value widen(Value x);
  Value decode(Value code);
  Value encode(Value x);
  Value encodeExponent(Value x);
  Value toTensorFloat(Value x);
  Value narrow(Value x);
  Value roundToWhole(Value x);
  Value clampInteger(Value x, bool isSigned);
  Value fromInteger(Value x);

  Machine &machine;
  Emitter &b;
  Format to, from;
  StringRef rounding;
  bool flushes, saturates, rectifies, staysFinite;
};

} // namespace

Value Converter::decode(Value code) {
  code = b.resize(code, machine.integers(32), /*isSigned=*/false);
  if (from.name == "ue8m0") {
    Value bits = b.select(b.compare(Emitter::Predicate::eq, code, 0), like(code, 1 << 22),
                          shifted(code, 23));
    return b.bitcast(
        b.select(b.compare(Emitter::Predicate::eq, code, 255), like(code, INT32_MAX), bits),
        singles());
  }
  SmallFloat format(from);
  int signBit = 1 << (format.bits - 1);
  Value magnitude = b.both(code, like(code, signBit - 1));
  Value subnormal = arith::MulFOp::create(b, arith::SIToFPOp::create(b, singles(), magnitude),
                                          machine.real(singles(), format.unit()));
  Value aligned = shifted(magnitude, 23 - format.fraction);
  Value bits = b.select(b.compare(Emitter::Predicate::ult, magnitude, 1 << format.fraction),
                        machine.bitsOf(subnormal), b.add(aligned, format.rebias()));
  bits = b.select(b.compare(Emitter::Predicate::ugt, magnitude, format.largestCode()),
                  b.either(aligned, like(code, 0x7f800000)), bits);
  Value sign = shifted(b.both(code, like(code, signBit)), 32 - format.bits);
  return b.bitcast(b.either(bits, sign), singles());
}

/// To nearest even, and never beyond the largest number.
Value Converter::encode(Value x) {
  SmallFloat format(to);
  Value bits = machine.bitsOf(x), magnitude = b.both(bits, like(bits, INT32_MAX));
  int dropped = 23 - format.fraction;
  Value normal = b.add(magnitude, -format.rebias());
  Value odd = b.both(shifted(normal, -dropped), like(bits, 1));
  normal = shifted(b.add(b.add(normal, odd), (1 << (dropped - 1)) - 1), -dropped);
  // Beside this number, an f32's last place is the format's smallest step.
  Value anchor = machine.real(singles(), format.unit() * 0x1p23);
  Value sum = arith::AddFOp::create(b, b.bitcast(magnitude, singles()), anchor);
  Value code = b.select(b.compare(Emitter::Predicate::ult, magnitude, format.rebias() + (1 << 23)),
                        b.sub(machine.bitsOf(sum), machine.bitsOf(anchor)), normal);
  code = b.createOrFold<arith::MinUIOp>(code, like(bits, format.largestCode()));
  code = b.either(code, shifted(shifted(bits, -31), format.bits - 1));
  return b.resize(b.select(isNan(x), like(bits, (1 << (format.bits - 1)) - 1), code),
                  machine.integers(8));
}

/// A power of two, from 2^-127, which has the code 0.
Value Converter::encodeExponent(Value x) {
  Value magnitude = b.both(machine.bitsOf(x), b.integer(machine.integers(32), INT32_MAX));
  Value code = shifted(b.add(magnitude, rounding == "rp" ? (1 << 23) - 1 : 0), -23);
  code = b.select(b.compare(Emitter::Predicate::ule, magnitude, 1 << 22), like(code, 0), code);
  code = b.createOrFold<arith::MinUIOp>(code, like(code, staysFinite ? 254 : 255));
  return b.resize(b.select(isNan(x), like(code, 255), code), machine.integers(8));
}

Value Converter::toTensorFloat(Value x) {
  constexpr int kDropped = 13, kHalf = 1 << (kDropped - 1), kLargest = 0x7f7fe000;
  Value bits = machine.bitsOf(x), magnitude = b.both(bits, like(bits, INT32_MAX));
  if (rounding == "rn")
    magnitude = b.add(magnitude, b.both(shifted(bits, -kDropped), like(bits, 1)));
  magnitude = b.add(magnitude, rounding == "rna" ? kHalf : rounding == "rn" ? kHalf - 1 : 0);
  magnitude = b.both(magnitude, like(bits, -2 * kHalf));
  if (staysFinite)
    magnitude = b.createOrFold<arith::MinUIOp>(magnitude, like(bits, kLargest));
  return b.select(isNan(x), like(bits, 0x7fffe000),
                  b.either(magnitude, b.both(bits, like(bits, INT32_MIN))));
}

/// To f32, or to f64 if it is that already. Both are exact.
Value Converter::widen(Value x) {
  if (from.bits < 16)
    return decode(x);
  if (from.bits == 16)
    return arith::ExtFOp::create(b, singles(), x);
  return flushes && from.bits == 32 ? flushSubnormal(machine, x) : x;
}

Value Converter::narrow(Value x) {
  Type type = machine.typeOf(to);
  unsigned bits = elementBits(x.getType());
  if (to.bits >= bits)
    return to.bits == bits ? x : arith::ExtFOp::create(b, type, x);
  if (to.bits == 32)
    return callLibdevice(machine, "double2float" + roundingSuffix(rounding), x, type);
  if (staysFinite) {
    const auto &semantics = cast<FloatType>(getElementTypeOrSelf(type)).getFloatSemantics();
    double largest = APFloat::getLargest(semantics).convertToDouble();
    x = tt::ClampFOp::create(b, x, machine.real(x.getType(), -largest),
                             machine.real(x.getType(), largest), tt::PropagateNan::ALL);
  }
  if (rounding == "rm" || rounding == "rp")
    return {};
  auto mode = rounding == "rz" ? tt::RoundingMode::RTZ : tt::RoundingMode::RTNE;
  return tt::FpToFpOp::create(b, type, x, tt::RoundingModeAttr::get(b.getContext(), mode));
}

Value Converter::roundToWhole(Value x) {
  if (!rounding.ends_with("i"))
    return x;
  StringRef name = rounding == "rni"   ? "rint"
                   : rounding == "rzi" ? "trunc"
                   : rounding == "rmi" ? "floor"
                                       : "ceil";
  return callLibdevice(machine, name + (elementBits(x.getType()) == 32 ? "f" : ""), x);
}

/// To the range of `to`.
Value Converter::clampInteger(Value x, bool isSigned) {
  unsigned bits = elementBits(x.getType()), digits = to.bits - to.isSigned();
  if (isSigned && (to.bits < bits || !to.isSigned()))
    x = b.createOrFold<arith::MaxSIOp>(x, like(x, to.isSigned() ? llvm::minIntN(to.bits) : 0));
  if (digits >= bits - isSigned)
    return x;
  Value most = like(x, static_cast<int64_t>(llvm::maxUIntN(digits)));
  return isSigned ? b.createOrFold<arith::MinSIOp>(x, most)
                  : b.createOrFold<arith::MinUIOp>(x, most);
}

Value Converter::fromInteger(Value x) {
  Type type = machine.typeOf(to);
  if (!to.isFloat())
    return b.resize(saturates ? clampInteger(x, from.isSigned()) : x, type, from.isSigned());
  if (!to.isOrdinaryFloat() || (to.bits == 16 && rounding != "rn"))
    return {};
  x = b.resize(x, machine.integers(std::max(32U, from.bits)), from.isSigned());
  if (rounding == "rn")
    x = from.isSigned() ? arith::SIToFPOp::create(b, type, x).getResult()
                        : arith::UIToFPOp::create(b, type, x).getResult();
  else
    x = callLibdevice(machine,
                      Twine(from.isSigned() ? "" : "u") + (from.bits == 64 ? "ll2" : "int2") +
                          (to.bits == 64 ? "double" : "float") + roundingSuffix(rounding),
                      x, type);
  return saturates ? saturate(machine, x) : x;
}

Value Converter::convert(Value x) {
  if (!from.isFloat())
    return fromInteger(x);
  x = roundToWhole(widen(x));
  x = rectifies ? rectify(machine, x) : x;
  if (!to.isFloat()) {
    Type type = machine.integers(std::max(to.bits, 32U));
    x = to.isSigned() ? arith::FPToSIOp::create(b, type, x).getResult()
                      : arith::FPToUIOp::create(b, type, x).getResult();
    return b.resize(clampInteger(x, to.isSigned()), machine.typeOf(to));
  }
  if (!to.isOrdinaryFloat()) {
    if (from.bits == 64)
      return {};
    if (to.name == "tf32" || to.name == "ue8m0")
      return to.name == "tf32" ? toTensorFloat(x) : encodeExponent(x);
    return rounding == "rn" && staysFinite ? encode(x) : Value();
  }
  Value isInvalid = isNan(x);
  if (x = narrow(x); !x)
    return {};
  if (to.bits == 16)
    x = b.bitcast(
        b.select(isInvalid, b.integer(machine.integers(16), INT16_MAX), machine.bitsOf(x)),
        x.getType());
  x = flushes && to.bits == 32 ? flushSubnormal(machine, x) : x;
  return saturates ? saturate(machine, x) : x;
}

bool runConversion(Instruction &instruction, Format to) {
  Machine &machine = instruction.machine;
  std::optional<Format> from = instruction.takeFormat();
  if (!from || from->name == "tf32" || from->kind == Format::Predicate ||
      to.kind == Format::Predicate || instruction.operandCount() != 1 + to.count / from->count ||
      from->count > to.count)
    return false;
  // Of two sources, the first goes to the upper half.
  SmallVector<Value> members;
  for (size_t number = instruction.operandCount() - 1; number > 0; --number)
    members.append(machine.readAll(instruction.operand(number), *from));
  Converter converter(instruction, to, *from);
  for (Value &member : members)
    if (member = converter.convert(member); !member)
      return false;
  instruction.write(machine.concatenate(members, to.stride()), to.isSigned());
  return true;
}

} // namespace tilewright::ptx
