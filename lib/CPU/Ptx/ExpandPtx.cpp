// Puts the lanes of inline assembly into registers as Triton does, and runs its statements.

#include "CPU/Ptx/ExpandPtx.h"

#include "CPU/Ptx/Machine.h"
#include "Dialect/Generics.h"
#include "Dialect/TT/Ops.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright {
namespace ptx {

constexpr unsigned kMostRegisters = 4096, kLargestPack = 64;

static bool runInstruction(Instruction &instruction) {
  Machine &machine = instruction.machine;
  if (runControl(instruction))
    return true;
  std::optional<Format> format = instruction.takeFormat();
  if (!format || format->stride() * format->count > 64)
    return false;
  if (instruction.is({"cvt"}))
    return runConversion(instruction, *format);
  if (instruction.is({"ld", "ldu", "st", "atom", "red"}))
    return runAccess(instruction, *format);
  if (format->isFloat() && !format->isOrdinaryFloat())
    return false;
  // A generic address of global memory is that address.
  if (instruction.is({"mov"}) || (instruction.is({"cvta"}) && instruction.take("global"))) {
    instruction.take("to");
    instruction.write(machine.readBits(instruction.operand(1), *format));
    return true;
  }
  if (instruction.is({"setp", "set", "selp", "slct", "testp"}))
    return runComparison(instruction, *format);
  if (format->isFloat())
    return runFloatArithmetic(instruction, *format);
  if (instruction.is(
          {"add", "sub", "mul", "mad", "div", "rem", "neg", "abs", "min", "max", "sad", "dp4a"}))
    return format->bits >= 8 && runIntegerArithmetic(instruction, *format);
  return runBitOperation(instruction, *format);
}

/// `.reg .b32 a, b<2>` declares `a`, `b0` and `b1`.
static bool declareRegisters(Instruction &directive) {
  Machine &machine = directive.machine;
  std::optional<Format> format = directive.takeFormat();
  if (!format || format->stride() * format->count > 64)
    return false;
  unsigned bits = format->bits == 1 ? 1 : std::max(8U, format->stride() * format->count);
  Value zero = machine.b.integer(machine.integers(bits), 0);
  for (StringRef operand : directive.statement.operands) {
    auto [name, range] = operand.split('<');
    unsigned count = 0;
    if (range.empty())
      machine.declare(name, zero);
    else if (range.rtrim('>').getAsInteger(10, count) || count > kMostRegisters)
      return false;
    for (unsigned number = 0; number < count; ++number)
      machine.declare(name.str() + std::to_string(number), zero);
  }
  return true;
}

/// Lanes that branch forward stand still until their label.
static void runStatements(Machine &machine, ArrayRef<Statement> statements) {
  Emitter &b = machine.b;
  Value running;
  llvm::StringMap<Value> waiting;
  for (const Statement &statement : statements) {
    if (statement.kind == Statement::OpenScope) {
      machine.openScope();
    } else if (statement.kind == Statement::CloseScope) {
      machine.closeScope();
    } else if (statement.kind == Statement::Label) {
      if (Value arriving = waiting.lookup(statement.name); waiting.erase(statement.name))
        running = waiting.empty() ? Value() : b.either(running, arriving);
    } else {
      Value guard =
          statement.guard.empty() ? Value() : machine.read(statement.guard, {Format::Predicate, 1});
      machine.live = guard && running ? b.both(running, guard) : guard ? guard : running;
      Instruction instruction(machine, statement);
      if (instruction.is({"bra"})) {
        Value all = b.integer(machine.integers(1), 1), leaving = machine.live ? machine.live : all;
        Value &atLabel = waiting[instruction.operand(0)];
        atLabel = atLabel ? b.either(atLabel, leaving) : leaving;
        running = b.both(running ? running : all, b.negate(leaving));
      } else if (!(instruction.is({".reg"}) ? declareRegisters(instruction)
                                            : runInstruction(instruction)) ||
                 !instruction.isUnderstood()) {
        machine.error =
            "the PTX instruction '" + statement.spelling() + "' is not supported on the CPU";
      }
    }
    if (!machine.error.empty())
      return;
  }
  machine.live = {};
  if (!waiting.empty())
    machine.fail("the PTX instruction 'bra' is not supported on the CPU, unless it leads forward");
}

/// Member `k` of each pack of `count` neighbours. A block that is smaller than a pack is repeated.
static SmallVector<Value> unpack(Emitter &b, Value value, int64_t count) {
  int64_t lanes = ShapedType::getNumElements(shapeOf(value));
  if (count == 1 || !isa<RankedTensorType>(value.getType()))
    return SmallVector<Value>(count, value);
  auto type = cast<RankedTensorType>(value.getType());
  if (lanes == 1)
    return SmallVector<Value>(count, tt::ReshapeOp::create(b, type.clone({1}), value));
  Type half = type.clone({lanes / 2});
  auto halves = tt::SplitOp::create(b, half, half,
                                    tt::ReshapeOp::create(b, type.clone({lanes / 2, 2}), value));
  SmallVector<Value> members;
  for (auto [even, odd] : llvm::zip(unpack(b, halves.getOutLHS(), count / 2),
                                    unpack(b, halves.getOutRHS(), count / 2)))
    members.append({even, odd});
  return members;
}

/// The inverse, as a flat tensor.
static Value repack(Emitter &b, ArrayRef<Value> members) {
  if (members.size() == 1)
    return members.front();
  SmallVector<Value> halves[2];
  for (auto [number, member] : llvm::enumerate(members))
    halves[number % 2].push_back(member);
  Value even = repack(b, halves[0]), odd = repack(b, halves[1]);
  auto type = cast<RankedTensorType>(even.getType());
  Value pairs = tt::JoinOp::create(b, type.clone({type.getNumElements(), 2}), even, odd);
  return tt::ReshapeOp::create(b, type.clone({2 * type.getNumElements()}), pairs);
}

static unsigned laneBits(Type type) { return tt::holdsPointers(type) ? 64 : elementBits(type); }

/// Members of fewer than 32 bits share a register.
static unsigned membersToRegister(Type type, unsigned pack) {
  return std::clamp(32 / laneBits(type), 1U, pack);
}

/// 0 for a class of registers that PTX has not.
static unsigned registerBits(StringRef constraint) {
  constraint = constraint.ltrim("=&+");
  size_t at = constraint.size() == 1 ? StringRef("bchrfnld").find(constraint[0]) : StringRef::npos;
  return at == StringRef::npos ? 0 : std::array{1, 8, 16, 32, 32, 32, 64, 64}[at];
}

static void fillRegisters(Machine &machine, tt::ElementwiseInlineAsmOp op) {
  Emitter &b = machine.b;
  unsigned pack = op.getPackedElement();
  SmallVector<Value> inputs;
  for (Value operand : op.getArgs()) {
    if (tt::holdsPointers(operand.getType()))
      operand = tt::PtrToIntOp::create(b, withElement(operand.getType(), b.getI64Type()), operand);
    SmallVector<Value> members = unpack(b, operand, pack);
    unsigned share = membersToRegister(operand.getType(), pack);
    for (unsigned first = 0; first < pack; first += share)
      inputs.push_back(
          machine.concatenate(ArrayRef(members).slice(first, share), laneBits(operand.getType())));
  }
  size_t outputs = 0;
  for (Type type : op.getResultTypes())
    outputs += pack / membersToRegister(type, pack);
  SmallVector<StringRef> constraints;
  for (StringRef constraint : llvm::split(op.getConstraints(), ','))
    if (!constraint.trim().starts_with("~"))
      constraints.push_back(constraint.trim());
  if (constraints.size() != outputs + inputs.size())
    return machine.fail("this assembly needs " + Twine(outputs + inputs.size()) +
                        " constraints, but has " + Twine(constraints.size()));
  for (auto [number, constraint] : llvm::enumerate(constraints)) {
    // An input may name the output whose register it starts.
    size_t own = number;
    bool isTied = number >= outputs && !constraint.getAsInteger(10, own) && own < outputs;
    unsigned bits = registerBits(isTied ? constraints[own] : constraint);
    if (bits == 0)
      return machine.fail("assembly with the constraint '" + constraint +
                          "' is no PTX, and cannot run on the CPU");
    Type type = machine.integers(bits);
    Value held = number < outputs ? b.integer(type, 0)
                                  : b.resize(inputs[number - outputs], type, /*isSigned=*/false);
    for (size_t name : {number, own})
      machine.declare("$" + std::to_string(name), held);
  }
}

static SmallVector<Value> readResults(Machine &machine, tt::ElementwiseInlineAsmOp op) {
  Emitter &b = machine.b;
  unsigned pack = op.getPackedElement(), number = 0;
  return llvm::map_to_vector(op.getResultTypes(), [&](Type type) -> Value {
    unsigned bits = laneBits(type), share = membersToRegister(type, pack);
    SmallVector<Value> members;
    for (unsigned first = 0; first < pack; first += share) {
      Value held = machine.readBits("$" + std::to_string(number++), Format::ofBits(bits * share));
      for (unsigned member = 0; member < share; ++member)
        members.push_back(machine.field(held, member * bits, bits));
    }
    Value whole = members.front();
    if (auto tensor = dyn_cast<RankedTensorType>(type); tensor && pack > 1)
      whole =
          tt::ReshapeOp::create(b, tensor.clone(b.getIntegerType(bits)),
                                repack(b, ArrayRef(members).take_front(tensor.getNumElements())));
    return tt::holdsPointers(type) ? tt::IntToPtrOp::create(b, type, whole)
                                   : b.bitcast(whole, type);
  });
}

static LogicalResult expandAssembly(tt::ElementwiseInlineAsmOp op) {
  unsigned pack = op.getPackedElement();
  if (op.getNumResults() == 0 || !llvm::isPowerOf2_32(pack) || pack > kLargestPack)
    return emitError(op.getLoc(), "assembly needs a result, and a pack of 1, 2, 4 and so on to ")
           << kLargestPack;
  Type like = op->getResult(0).getType();
  if (auto tensor = dyn_cast<RankedTensorType>(like); tensor && pack > 1)
    like = tensor.clone({std::max<int64_t>(1, tensor.getNumElements() / pack)});
  Emitter b(op);
  Machine machine(b, like);
  std::string text = withoutComments(op.getAsmString());
  fillRegisters(machine, op);
  if (machine.error.empty())
    runStatements(machine, parse(text));
  if (!machine.error.empty())
    return emitError(op.getLoc(), machine.error);
  replaceOperation(op, readResults(machine, op));
  return success();
}

} // namespace ptx

LogicalResult expandPtx(ModuleOp module) {
  auto found = findOperations<tt::ElementwiseInlineAsmOp>(module);
  for (tt::ElementwiseInlineAsmOp op : found)
    if (failed(ptx::expandAssembly(op)))
      return failure();
  if (!found.empty())
    eraseUnusedOperations(module);
  return success();
}

} // namespace tilewright
