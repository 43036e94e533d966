// PTX's `setp`, `set`, `selp`, `slct` and `testp`.

#include "CPU/Ptx/Machine.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringSwitch.h"

#include <cmath>

using namespace mlir;

namespace tilewright::ptx {

constexpr Format kPredicate{Format::Predicate, 1};

/// MLIR spells these as PTX does, but for a letter in front.
static Value compareAs(Machine &machine, StringRef test, Format format, Value x, Value y) {
  if (format.isFloat()) {
    std::string spelled = test == "num"            ? "ord"
                          : test == "nan"          ? "uno"
                          : test.consume_back("u") ? "u" + test.str()
                                                   : "o" + test.str();
    auto predicate = arith::symbolizeCmpFPredicate(spelled);
    return predicate ? arith::CmpFOp::create(machine.b, *predicate, x, y) : Value();
  }
  auto predicate =
      arith::symbolizeCmpIPredicate(llvm::StringSwitch<std::string>(test)
                                        .Cases({"eq", "ne"}, test.str())
                                        .Case("lo", "ult")
                                        .Case("ls", "ule")
                                        .Case("hi", "ugt")
                                        .Case("hs", "uge")
                                        .Default((format.isSigned() ? "s" : "u") + test.str()));
  return predicate ? machine.b.compare(*predicate, x, y) : Value();
}

/// With `result`, this is `set`, which writes numbers of that format in place of predicates.
static bool runTest(Instruction &instruction, Format format, std::optional<Format> result) {
  Machine &machine = instruction.machine;
  Emitter &b = machine.b;
  StringRef test = instruction.takeOne({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs",
                                        "equ", "neu", "ltu", "leu", "gtu", "geu", "num", "nan"});
  StringRef logic = instruction.takeOne({"and", "or", "xor"});
  bool flushes = format.isFloat() && instruction.take("ftz");
  SmallVector<Value> answers;
  for (auto [x, y] : llvm::zip(machine.readAll(instruction.operand(1), format),
                               machine.readAll(instruction.operand(2), format)))
    answers.push_back(compareAs(machine, test, format, flushes ? flushSubnormal(machine, x) : x,
                                flushes ? flushSubnormal(machine, y) : y));
  if (!answers.front())
    return false;
  if (!result && format.count == 1)
    answers.push_back(b.negate(answers.front()));
  for (Value &answer : logic.empty() ? MutableArrayRef<Value>() : answers) {
    Value other = instruction.read(3, kPredicate);
    answer = logic == "and"  ? b.both(answer, other)
             : logic == "or" ? b.either(answer, other)
                             : b.createOrFold<arith::XOrIOp>(answer, other);
  }
  if (!result) {
    for (auto [target, answer] :
         llvm::zip(llvm::to_vector(llvm::split(instruction.operand(0), '|')), answers))
      machine.write(target.trim(), answer);
    return true;
  }
  unsigned bits = result->bits * result->count / format.count;
  Type type = result->isFloat() ? machine.typeOf(*result) : machine.integers(bits);
  for (Value &answer : answers)
    answer = result->isFloat() ? b.select(answer, machine.real(type, 1), machine.real(type, 0))
                               : b.resize(answer, type, /*isSigned=*/true);
  instruction.write(machine.concatenate(answers, bits));
  return true;
}

static Value classify(Machine &machine, StringRef kind, Value x) {
  using enum arith::CmpFPredicate;
  Emitter &b = machine.b;
  Value magnitude = math::AbsFOp::create(b, x), infinity = machine.real(x.getType(), INFINITY);
  auto compare = [&](arith::CmpFPredicate predicate, Value y) -> Value {
    return arith::CmpFOp::create(b, predicate, magnitude, y);
  };
  Value isSubnormal = compare(ONE, flushSubnormal(machine, magnitude));
  if (kind == "normal" || kind == "subnormal")
    return kind == "normal" ? b.both(compare(OLT, infinity), b.negate(isSubnormal)) : isSubnormal;
  return compare(kind == "finite"     ? OLT
                 : kind == "infinite" ? OEQ
                 : kind == "number"   ? ORD
                                      : UNO,
                 infinity);
}

bool runComparison(Instruction &instruction, Format format) {
  Machine &machine = instruction.machine;
  auto choose = [&](Value condition) {
    instruction.write(machine.b.select(condition, machine.readBits(instruction.operand(1), format),
                                       machine.readBits(instruction.operand(2), format)));
    return true;
  };
  if (instruction.is({"setp"}))
    return runTest(instruction, format, std::nullopt);
  if (instruction.is({"selp"}))
    return choose(instruction.read(3, kPredicate));
  if (instruction.is({"testp"})) {
    StringRef kind =
        instruction.takeOne({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
    if (kind.empty() || !format.isFloat())
      return false;
    instruction.write(classify(machine, kind, instruction.read(1, format)));
    return true;
  }
  std::optional<Format> source = instruction.takeFormat();
  if (!source || (source->isFloat() && !source->isOrdinaryFloat()))
    return false;
  if (instruction.is({"set"}))
    return runTest(instruction, *source, format);
  Value sign = instruction.read(3, *source);
  sign = source->isFloat() && instruction.take("ftz") ? flushSubnormal(machine, sign) : sign;
  return choose(compareAs(machine, "ge", *source, sign, machine.b.zero(sign.getType())));
}

} // namespace tilewright::ptx
