// PTX's arithmetic on integers, and its operations on bits.

#include "CPU/Ptx/Machine.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tilewright::ptx {

namespace {

/// Short names. A shift by the width or more gives what it does on a GPU.
struct Words {
  Machine &machine;
  Emitter &b = machine.b;

  Value like(Value x, int64_t value) const { return b.integer(x.getType(), value); }
  Value low(Value x, int64_t mask) const { return b.both(x, like(x, mask)); }
  Value left(Value x, Value by) const { return arith::ShLIOp::create(b, x, by); }
  Value right(Value x, Value by, bool isSigned = false) const {
    return isSigned ? arith::ShRSIOp::create(b, x, by).getResult()
                    : arith::ShRUIOp::create(b, x, by).getResult();
  }
  Value atMost(Value x, int64_t most) const {
    return b.createOrFold<arith::MinUIOp>(x, like(x, most));
  }
  Value resized(Value x, unsigned bits, bool isSigned = false) const {
    return b.resize(x, machine.integers(bits), isSigned);
  }
  /// `count` ones at the bottom.
  Value ones(Value count) const { return b.negate(left(like(count, -1), count)); }

  template <typename SignedOp, typename UnsignedOp>
  Value either(bool isSigned, ValueRange x) const {
    return isSigned ? b.createOrFold<SignedOp>(x[0], x[1]) : b.createOrFold<UnsignedOp>(x[0], x[1]);
  }
};

} // namespace

static bool runProduct(Instruction &instruction, Format format) {
  Words words{instruction.machine};
  Emitter &b = words.b;
  StringRef part = instruction.takeOne({"lo", "hi", "wide"});
  if (part.empty() || format.count > 1 || (part == "wide" && format.bits == 64))
    return false;
  bool isSigned = format.isSigned();
  Value x = instruction.read(1, format), y = instruction.read(2, format), product;
  if (part == "lo") {
    product = b.mul(x, y);
  } else if (format.bits == 64) {
    product = callLibdevice(words.machine, isSigned ? "mul64hi" : "umul64hi", {x, y});
  } else {
    product = b.mul(words.resized(x, 2 * format.bits, isSigned),
                    words.resized(y, 2 * format.bits, isSigned));
    product = part == "hi" ? words.machine.field(product, format.bits, format.bits) : product;
  }
  if (instruction.is({"mad"}))
    product = b.add(product, instruction.read(3, Format::ofBits(elementBits(product.getType()))));
  instruction.write(product, isSigned);
  return true;
}

static bool runByteDot(Instruction &instruction, Format first) {
  Words words{instruction.machine};
  std::optional<Format> second = instruction.takeFormat();
  if (!second || first.bits != 32 || second->bits != 32)
    return false;
  Value x = instruction.read(1, first), y = instruction.read(2, *second);
  Value sum = instruction.read(3, first);
  for (unsigned bit = 0; bit < 32; bit += 8)
    sum = words.b.add(
        sum, words.b.mul(words.resized(words.machine.field(x, bit, 8), 32, first.isSigned()),
                         words.resized(words.machine.field(y, bit, 8), 32, second->isSigned())));
  instruction.write(sum);
  return true;
}

bool runIntegerArithmetic(Instruction &instruction, Format format) {
  if (instruction.is({"mul", "mad"}))
    return runProduct(instruction, format);
  if (instruction.is({"dp4a"}))
    return runByteDot(instruction, format);
  Words words{instruction.machine};
  Emitter &b = words.b;
  StringRef name = instruction.statement.name;
  bool isSigned = format.isSigned(), isSum = instruction.is({"add", "sub"});
  bool saturates = isSum && isSigned && format.bits == 32 && instruction.take("sat");
  size_t count = instruction.is({"neg", "abs"}) ? 1 : name == "sad" ? 3 : 2;
  return instruction.mapMembers(format, count, [&](ValueRange x) -> Value {
    auto least = [&](ValueRange of) {
      return words.either<arith::MinSIOp, arith::MinUIOp>(isSigned, of);
    };
    auto most = [&](ValueRange of) {
      return words.either<arith::MaxSIOp, arith::MaxUIOp>(isSigned, of);
    };
    if (isSum) {
      unsigned bits = saturates ? 64 : format.bits;
      Value first = words.resized(x[0], bits, true), second = words.resized(x[1], bits, true);
      Value sum = name == "add" ? b.add(first, second) : b.sub(first, second);
      if (saturates)
        sum = most({least({sum, words.like(sum, INT32_MAX)}), words.like(sum, INT32_MIN)});
      return words.resized(sum, format.bits);
    }
    if (name == "neg" || name == "abs") {
      Value negated = b.sub(words.like(x[0], 0), x[0]);
      return name == "neg" ? negated : most({x[0], negated});
    }
    if (name == "div")
      return words.either<arith::DivSIOp, arith::DivUIOp>(isSigned, x);
    if (name == "rem")
      return words.either<arith::RemSIOp, arith::RemUIOp>(isSigned, x);
    if (name == "sad")
      return b.add(b.sub(most(x), least(x)), x[2]);
    return name == "min" ? least(x) : name == "max" ? most(x) : Value();
  });
}

/// Each nibble of the selector picks one of eight bytes, or copies of that byte's sign.
static Value permuteBytes(Words words, Value x, Value y, Value selector) {
  Emitter &b = words.b;
  Value bytes = words.machine.concatenate({x, y}, 32);
  SmallVector<Value> picked;
  for (unsigned bit = 0; bit < 16; bit += 4) {
    Value nibble = words.machine.field(selector, bit, 4);
    Value byte =
        words.resized(words.right(bytes, b.mul(words.resized(words.low(nibble, 7), 64), 8)), 8);
    picked.push_back(b.select(b.compare(Emitter::Predicate::uge, nibble, 8),
                              words.right(byte, words.like(byte, 7), /*isSigned=*/true), byte));
  }
  return words.machine.concatenate(picked, 8);
}

/// Bit `4x + 2y + z` of the table is the result for those three bits.
static Value lookUp(Words words, ValueRange x, uint64_t table) {
  Value result = words.like(x[0], 0);
  for (unsigned row = 0; row < 8; ++row) {
    Value term = words.like(x[0], table >> row & 1 ? -1 : 0);
    for (auto [number, input] : llvm::enumerate(x))
      term = words.b.both(row & 4 >> number ? input : words.b.negate(input), term);
    result = words.b.either(term, result);
  }
  return result;
}

static Value extractField(Words words, Format format, Value x, Value first, Value count) {
  Emitter &b = words.b;
  Value mask = words.ones(count), field = b.both(words.right(x, first, format.isSigned()), mask);
  if (!format.isSigned())
    return field;
  Value last = words.atMost(b.add(b.add(first, count), -1), format.bits - 1);
  Value isNegative =
      b.both(b.compare(Emitter::Predicate::ne, count, 0), words.resized(words.right(x, last), 1));
  return b.select(isNegative, b.either(field, b.negate(mask)), field);
}

/// Null if the instruction is none of these.
static Value computeBits(Instruction &instruction, Format format) {
  Words words{instruction.machine};
  Emitter &b = words.b;
  StringRef name = instruction.statement.name;
  auto in = [&](size_t number) { return instruction.read(number, format); };
  auto amount = [&](size_t number) { return instruction.read(number, Format::ofBits(32)); };
  auto position = [&](size_t number) {
    Value byte =
        format.bits == 64 ? words.atMost(amount(number), 255) : words.low(amount(number), 255);
    return words.resized(byte, format.bits);
  };
  if (name == "and" || name == "or")
    return name == "and" ? b.both(in(1), in(2)) : b.either(in(1), in(2));
  if (name == "xor" || name == "not")
    return name == "xor" ? b.createOrFold<arith::XOrIOp>(in(1), in(2)) : b.negate(in(1));
  if (format.bits < 16)
    return {};
  if (name == "cnot")
    return words.resized(b.compare(Emitter::Predicate::eq, in(1), 0), format.bits);
  if (name == "shl" || name == "shr") {
    Value by = words.resized(words.atMost(amount(2), format.bits), format.bits);
    return name == "shl" ? words.left(in(1), by) : words.right(in(1), by, format.isSigned());
  }
  if (format.bits < 32)
    return {};
  StringRef wide = format.bits == 64 ? "ll" : "";
  if (name == "popc" || name == "clz" || name == "brev")
    return callLibdevice(words.machine, name + wide, in(1),
                         words.machine.integers(name == "brev" ? format.bits : 32));
  if (name == "bfind") {
    Value x = in(1);
    if (format.isSigned())
      x = b.select(b.compare(Emitter::Predicate::slt, x, 0), b.negate(x), x);
    Value zeros = callLibdevice(words.machine, "clz" + wide, x, words.machine.integers(32));
    Value found =
        instruction.take("shiftamt") ? zeros : b.sub(words.like(zeros, format.bits - 1), zeros);
    return b.select(b.compare(Emitter::Predicate::eq, x, 0), words.like(found, -1), found);
  }
  if (name == "bfe")
    return extractField(words, format, in(1), position(2), position(3));
  if (name == "bfi") {
    Value mask = words.left(words.ones(position(4)), position(3));
    return b.either(b.both(words.left(in(1), position(3)), mask), b.both(in(2), b.negate(mask)));
  }
  if (format.bits != 32)
    return {};
  if (name == "prmt")
    return permuteBytes(words, in(1), in(2), in(3));
  if (name == "lop3") {
    std::optional<uint64_t> table = evaluate(instruction.operand(4));
    if (!table)
      words.machine.fail("the PTX operand '" + instruction.operand(4) +
                         "' is not supported on the CPU");
    return lookUp(words, {in(1), in(2), in(3)}, table.value_or(0));
  }
  if (name != "shf")
    return {};
  bool isLeft = instruction.takeOne({"l", "r"}) == "l";
  Value by = instruction.takeOne({"clamp", "wrap"}) == "clamp" ? words.atMost(amount(3), 32)
                                                               : words.low(amount(3), 31);
  Value both = words.machine.concatenate({in(1), in(2)}, 32);
  by = words.resized(by, 64);
  return words.machine.field(isLeft ? words.left(both, by) : words.right(both, by), isLeft ? 32 : 0,
                             32);
}

bool runBitOperation(Instruction &instruction, Format format) {
  Value result = format.count == 1 ? computeBits(instruction, format) : Value();
  if (result)
    instruction.write(result, format.isSigned());
  return result != nullptr;
}

} // namespace tilewright::ptx
