// PTX's instructions on global memory. They become Triton's own, so checked mode sees them.

#include "CPU/Ptx/Machine.h"
#include "Dialect/TT/Ops.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace tilewright::ptx {

/// Takes the modifiers of caches and scopes. Returns whether the access orders others.
static bool takeHints(Instruction &instruction) {
  instruction.takeIf([](StringRef each) {
    return each.starts_with("L1") || each.starts_with("L2") ||
           llvm::is_contained({"global", "weak", "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt",
                               "cta", "cluster", "gpu", "gl", "sys"},
                              each);
  });
  return !instruction.takeOne({"volatile", "relaxed", "acquire", "release", "acq_rel", "sc"})
              .empty();
}

/// Of `[base]` or `[base + 16]`, and then `skipped` bytes on.
static Value pointersOf(Machine &machine, StringRef operand, Type pointee, int64_t skipped = 0) {
  if (!operand.consume_front("[") || !operand.consume_back("]"))
    machine.fail("the PTX operand '" + operand + "' is no address");
  auto [base, offset] = operand.split('+');
  Value address = machine.read(base.trim(), Format::ofBits(64));
  if (!offset.empty())
    address = machine.b.add(address, machine.read(offset.trim(), Format::ofBits(64)));
  Type pointer = tt::PointerType::get(getElementTypeOrSelf(pointee));
  return tt::IntToPtrOp::create(machine.b, machine.shaped(pointer),
                                machine.b.add(address, skipped));
}

static Value update(Machine &machine, tt::RMWOp kind, Value pointers, Value value) {
  return tt::AtomicRMWOp::create(machine.b, value.getType(), kind, pointers, value, machine.live,
                                 tt::MemSemantic::ACQUIRE_RELEASE, tt::MemSyncScope::SYSTEM);
}

static bool runAtomic(Instruction &instruction, Format format) {
  Machine &machine = instruction.machine;
  StringRef name = instruction.takeOne({"add", "min", "max", "and", "or", "xor", "exch", "cas"});
  instruction.take("noftz");
  bool isExtreme = name == "min" || name == "max";
  // Triton's swap has no mask.
  if (name.empty() || (format.isFloat() && name != "add") || (name == "cas" && machine.live))
    return false;
  auto kind = tt::symbolizeRMWOp((format.isFloat()                  ? "f"
                                  : isExtreme && !format.isSigned() ? "u"
                                                                    : "") +
                                 name.str());
  size_t first = instruction.is({"atom"});
  SmallVector<Value> found;
  for (auto [member, value] :
       llvm::enumerate(machine.readAll(instruction.operand(first + 1), format))) {
    Value pointers = pointersOf(machine, instruction.operand(first), value.getType(),
                                static_cast<int64_t>(member * format.bits / 8));
    found.push_back(kind ? update(machine, *kind, pointers, value)
                         : tt::AtomicCASOp::create(machine.b, value.getType(), pointers, value,
                                                   instruction.read(first + 2, format),
                                                   tt::MemSemantic::ACQUIRE_RELEASE,
                                                   tt::MemSyncScope::SYSTEM));
  }
  if (first)
    instruction.write(machine.concatenate(found, format.bits), format.isSigned());
  return true;
}

bool runAccess(Instruction &instruction, Format format) {
  Machine &machine = instruction.machine;
  bool isOrdered = takeHints(instruction);
  if (format.bits < 8 || (format.isFloat() && !format.isOrdinaryFloat()))
    return false;
  if (instruction.is({"atom", "red"}))
    return runAtomic(instruction, format);
  bool isStore = instruction.is({"st"});
  SmallVector<StringRef> members = membersOf(instruction.operand(isStore));
  StringRef count = instruction.takeOne({"v2", "v4", "v8"});
  if (members.size() != (count.empty() ? 1U : count[1] - '0'))
    return false;
  unsigned bits = format.bits * format.count;
  Type type = machine.integers(bits);
  // A load may overwrite the register of its address.
  auto pointers = llvm::map_to_vector(llvm::seq<int64_t>(std::ssize(members)), [&](int64_t member) {
    return pointersOf(machine, instruction.operand(!isStore), type, member * bits / 8);
  });
  for (auto [member, at] : llvm::zip(members, pointers)) {
    if (isStore && isOrdered) {
      update(machine, tt::RMWOp::XCHG, at, machine.readBits(member, format));
    } else if (isStore) {
      tt::StoreOp::create(machine.b, at, machine.readBits(member, format), machine.live);
    } else {
      auto load = tt::LoadOp::create(machine.b, at, machine.live,
                                     machine.live ? machine.b.zero(type) : Value());
      load.setIsVolatile(isOrdered);
      machine.write(member, load, format.isSigned());
    }
  }
  return true;
}

bool runControl(Instruction &instruction) {
  Machine &machine = instruction.machine;
  Emitter &b = machine.b;
  if (instruction.is({"trap"})) {
    Value isSpared = machine.live ? b.negate(machine.live) : b.boolean(false);
    tt::AssertOp::create(b, isSpared, "the PTX instruction 'trap' ran");
    return true;
  }
  if (instruction.is({"fence", "membar"})) {
    takeHints(instruction);
    LLVM::FenceOp::create(b, LLVM::AtomicOrdering::seq_cst);
    return true;
  }
  // A program's lanes run in step, and a launch starts after the one before it has ended.
  if (instruction.is({"bar", "barrier"}) && instruction.take("sync")) {
    instruction.take("aligned");
    takeHints(instruction);
    b.OpBuilder::create(OperationState(b.getLoc(), "gpu.barrier"));
    return true;
  }
  if (!instruction.is({"griddepcontrol", "prefetch", "prefetchu", "nanosleep", "createpolicy"}))
    return false;
  instruction.takeIf([](StringRef) { return true; });
  return true;
}

} // namespace tilewright::ptx
