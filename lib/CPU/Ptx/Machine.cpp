#include "CPU/Ptx/Machine.h"

#include "CPU/ToLLVM/LowerToLlvm.h"
#include "Dialect/TT/Ops.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace tilewright::ptx {

std::optional<Format> Format::named(StringRef name) {
  if (name == "pred")
    return Format{Predicate, 1};
  unsigned count = name.consume_back("x2") ? 2 : 1;
  if (unsigned bits = llvm::StringSwitch<unsigned>(name)
                          .Case("e2m1", 4)
                          .Cases({"e2m3", "e3m2"}, 6)
                          .Cases({"e4m3", "e5m2", "ue8m0"}, 8)
                          .Cases({"f16", "bf16"}, 16)
                          .Cases({"f32", "tf32"}, 32)
                          .Case("f64", 64)
                          .Default(0))
    return Format{Float, bits, count, name};
  unsigned bits = 0;
  if (name.empty() || !StringRef("bsu").contains(name.front()) ||
      name.drop_front().getAsInteger(10, bits) || !llvm::is_contained({8U, 16U, 32U, 64U}, bits))
    return std::nullopt;
  return Format{name[0] == 'b' ? Bits : name[0] == 's' ? Signed : Unsigned, bits, count, name};
}

Type Machine::typeOf(Format format) const {
  if (!format.isOrdinaryFloat())
    return integers(format.stride() < 8 && format.isFloat() ? 8 : format.stride());
  return shaped(format.bits == 64      ? b.getF64Type()
                : format.bits == 32    ? b.getF32Type()
                : format.name == "f16" ? b.getF16Type()
                                       : b.getBF16Type());
}

Value Machine::spread(Value scalar) {
  Type type = shaped(scalar.getType());
  return type == scalar.getType() ? scalar : tt::SplatOp::create(b, type, scalar);
}

Value Machine::real(Type type, double value) {
  return spread(arith::ConstantOp::create(b, b.getFloatAttr(getElementTypeOrSelf(type), value)));
}

Value Machine::field(Value bits, unsigned first, unsigned count) {
  Value shifted = b.createOrFold<arith::ShRUIOp>(bits, b.integer(bits.getType(), first));
  if (count > 1 && count < 8)
    shifted = b.both(shifted, b.integer(bits.getType(), (1 << count) - 1));
  return b.resize(shifted, integers(count == 1 ? 1 : std::max(count, 8U)), /*isSigned=*/false);
}

Value Machine::concatenate(ValueRange members, unsigned stride) {
  if (members.size() == 1)
    return bitsOf(members.front());
  Type type = integers(std::max<uint64_t>(8, llvm::PowerOf2Ceil(stride * members.size())));
  Value all = b.integer(type, 0);
  for (auto [number, member] : llvm::enumerate(members)) {
    Value wide = b.resize(bitsOf(member), type, /*isSigned=*/false);
    auto shift = static_cast<int64_t>(number * stride);
    all = b.either(b.createOrFold<arith::ShLIOp>(wide, b.integer(type, shift)), all);
  }
  return all;
}

void Machine::closeScope() {
  if (scopes.size() == 1)
    return fail("a brace of the PTX closes nothing");
  scopes.pop_back();
}

void Machine::fail(const Twine &message) {
  if (error.empty())
    error = message.str();
}

Value *Machine::find(StringRef name) {
  for (auto &scope : llvm::reverse(scopes))
    if (auto found = scope.find(name); found != scope.end())
      return &found->second;
  return nullptr;
}

/// Null if `text` is no number.
Value Machine::readNumber(StringRef text, Format format) {
  bool isNegated = text.consume_front("-");
  Type type = integers(format.bits == 1 ? 1 : std::max(8U, format.stride() * format.count));
  uint64_t bits = 0;
  double value = 0;
  bool isSingle = text.starts_with_insensitive("0f"), isDouble = text.starts_with_insensitive("0d");
  if ((isSingle || isDouble) && !text.drop_front(2).getAsInteger(16, bits)) {
    if (format.bits == (isSingle ? 32 : 64) || !format.isOrdinaryFloat())
      return b.integer(type, static_cast<int64_t>(bits ^ uint64_t{isNegated} << (format.bits - 1)));
    value = isSingle ? llvm::bit_cast<float>(static_cast<uint32_t>(bits))
                     : llvm::bit_cast<double>(bits);
  } else if (!text.rtrim('U').getAsInteger(0, bits)) {
    if (!format.isOrdinaryFloat() || format.count > 1)
      return b.integer(type, static_cast<int64_t>(isNegated ? -bits : bits));
    value = static_cast<double>(bits);
  } else if (text.empty() || !format.isOrdinaryFloat() || llvm::isAlpha(text.front()) ||
             text.getAsDouble(value)) {
    return {};
  }
  return bitsOf(real(typeOf(format), isNegated ? -value : value));
}

/// Null for one that says where a thread is. A program has no threads here.
Value Machine::readSpecial(StringRef name) {
  auto [family, axis] = name.split('.');
  if ((family == "%ctaid" || family == "%nctaid") && llvm::is_contained({"x", "y", "z"}, axis))
    return family == "%ctaid" ? tt::GetProgramIdOp::create(b, axis[0] - 'x').getResult()
                              : tt::GetNumProgramsOp::create(b, axis[0] - 'x').getResult();
  if (name == "%smid" || name == "%nsmid")
    return b.integer(b.getI32Type(), name == "%nsmid");
  if (llvm::is_contained({"%globaltimer", "%clock", "%clock64"}, name))
    return callRuntime(b, "tw_runtime_nanoseconds", {}, b.getI64Type());
  return {};
}

Value Machine::readBits(StringRef operand, Format format) {
  unsigned bits = format.stride() * format.count;
  Type type = integers(bits == 1 ? 1 : std::max(8U, bits));
  if (SmallVector<StringRef> members = membersOf(operand); members.size() > 1) {
    unsigned stride = bits / members.size();
    if (stride >= 8 && llvm::isPowerOf2_64(members.size()))
      return concatenate(
          llvm::map_to_vector(
              members, [&](StringRef member) { return readBits(member, Format::ofBits(stride)); }),
          stride);
  } else if (!members.empty()) {
    operand = members.front();
  }
  if (format.kind == Format::Predicate && operand.consume_front("!"))
    return b.negate(readBits(operand.ltrim(), format));
  if (Value *known = find(operand))
    return b.resize(*known, type, /*isSigned=*/false);
  if (Value number = readNumber(operand, format))
    return b.resize(number, type, /*isSigned=*/false);
  if (std::optional<uint64_t> number =
          format.isFloat() || bits == 1 ? std::nullopt : evaluate(operand))
    return b.resize(b.integer(integers(64), static_cast<int64_t>(*number)), type,
                    /*isSigned=*/false);
  if (Value special = readSpecial(operand))
    return b.resize(spread(special), type, /*isSigned=*/false);
  fail("the PTX operand '" + operand + "' is not supported on the CPU");
  return b.integer(type, 0);
}

SmallVector<Value, 2> Machine::readAll(StringRef operand, Format format) {
  Value bits = readBits(operand, format);
  return llvm::map_to_vector<2>(llvm::seq(format.count), [&](unsigned member) {
    return b.bitcast(field(bits, member * format.stride(), format.stride()), typeOf(format));
  });
}

void Machine::write(StringRef operand, Value value, bool isSigned) {
  Value bits = bitsOf(value);
  SmallVector<StringRef> members = membersOf(operand);
  if (unsigned stride = elementBits(bits.getType()) / std::max<size_t>(1, members.size());
      members.size() > 1 && stride >= 8 && llvm::isPowerOf2_64(members.size())) {
    for (auto [number, member] : llvm::enumerate(members))
      write(member, field(bits, number * stride, stride));
    return;
  }
  operand = members.size() == 1 ? members.front() : operand;
  if (Value *target = find(operand)) {
    bits = b.resize(bits, target->getType(), isSigned);
    *target = live ? b.select(live, bits, *target) : bits;
  } else if (operand != "_") {
    fail("the PTX writes to '" + operand + "', which is no register");
  }
}

StringRef Instruction::takeOne(std::initializer_list<StringRef> choices) {
  auto *found =
      llvm::find_if(left, [&](StringRef each) { return llvm::is_contained(choices, each); });
  if (found == left.end())
    return {};
  StringRef taken = *found;
  left.erase(found);
  return taken;
}

std::optional<Format> Instruction::takeFormat() {
  auto *found = llvm::find_if(left, [](StringRef each) { return Format::named(each).has_value(); });
  return found == left.end() ? std::nullopt : Format::named(takeOne({*found}));
}

StringRef Instruction::operand(size_t number) {
  if (number < operandCount())
    return statement.operands[number];
  machine.fail("the PTX instruction '" + statement.spelling() + "' lacks an operand");
  return "0";
}

bool Instruction::mapMembers(Format format, size_t count, function_ref<Value(ValueRange)> compute) {
  if (operandCount() > count + 1)
    return false;
  SmallVector<SmallVector<Value, 2>> sources;
  for (size_t number = 1; number <= count; ++number)
    sources.push_back(machine.readAll(operand(number), format));
  SmallVector<Value> results;
  for (unsigned member = 0; member < format.count; ++member)
    results.push_back(
        compute(llvm::map_to_vector(sources, [&](const auto &source) { return source[member]; })));
  if (results.front())
    write(machine.concatenate(results, format.stride()), format.isSigned());
  return results.front() != nullptr;
}

} // namespace tilewright::ptx
