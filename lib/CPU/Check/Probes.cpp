#include "CPU/Check/Probes.h"

#include "Analysis/Places.h"
#include "CPU/ToLLVM/LowerToLlvm.h"
#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace tilewright {

std::optional<MemoryOperands> MemoryOperands::of(Operation *op) {
  using check::Action;
  if (auto load = dyn_cast<tt::LoadOp>(op))
    return {{Action::Load, load.getPtr(), load.getMask()}};
  if (auto store = dyn_cast<tt::StoreOp>(op))
    return {{Action::Store, store.getPtr(), store.getMask(), {store.getValue()}}};
  if (auto update = dyn_cast<tt::AtomicRMWOp>(op))
    return {{Action::Atomic, update.getPtr(), update.getMask(), {update.getVal()}}};
  if (auto swap = dyn_cast<tt::AtomicCASOp>(op))
    return {{Action::Atomic, swap.getPtr(), {}, {swap.getCmp(), swap.getVal()}}};
  return std::nullopt;
}

int64_t accessedBytes(Value pointers) {
  Type pointee = getElementTypeOrSelf(tt::getPointeeType(pointers.getType()));
  return isa<tt::PointerType>(pointee) ? sizeof(uint64_t) : elementBytes(pointee);
}

template <typename T>
static void appendBytes(std::string &to, const T &value) {
  to.append(reinterpret_cast<const char *>(&value), sizeof value);
}

Probes::Probes(tt::FuncOp kernel, uint32_t checks, uint32_t accesses)
    : scratch(kernel), kernel(kernel), header{checks, 0, accesses} {
  Emitter b(kernel);
  b.setInsertionPointAfter(*kernel.getOps<tw::AddressOfOp>().begin());
  (void)kernel.insertArgument(kernel.getNumArguments(), b.getI64Type(), {}, kernel.getLoc());
  checker = kernel.getArguments().back();
  int64_t bytes = sizeof(check::Program) + accesses * sizeof(uint32_t);
  program = scratch.address(b, scratch.reserve(bytes));
  start = b.i64(0).getDefiningOp();
}

uint32_t Probes::addSite(check::Site site, Operation *op, ArrayRef<int64_t> shape) {
  pool.resize(llvm::alignTo(pool.size(), sizeof(uint32_t)));
  site.rank = shape.size();
  site.shape = pool.size();
  for (int64_t extent : shape)
    appendBytes(pool, static_cast<uint32_t>(extent));

  SmallVector<FileLineColLoc> lines = userLines(op->getLoc());
  site.place = pool.size();
  pool += (lines.empty() ? kernel.getName().str() : fileAndLine(lines.front())) + '\0';
  site.callers = pool.size();
  for (size_t caller = 1; caller < lines.size(); ++caller)
    pool += "\n" + fileAndLine(lines[caller]) + ": called from here";
  pool += '\0';

  sites.push_back(site);
  return header.count++;
}

void Probes::ask(Emitter &b, StringRef function, uint32_t site, ValueRange arguments) {
  SmallVector<Value> all{program, b.integer(b.getI32Type(), site)};
  llvm::append_range(all, arguments);
  Value answer = callRuntime(b, function, all, b.getI32Type());
  // The checker keeps the message that the user gets.
  tt::AssertOp::create(b, b.compare(Emitter::Predicate::ne, answer, 0), "a check failed");
}

void Probes::finish() {
  std::string table;
  appendBytes(table, header);
  uint32_t poolOffset = sizeof header + sites.size() * sizeof(check::Site);
  for (check::Site site : sites) {
    for (uint32_t *offset : {&site.shape, &site.place, &site.callers})
      *offset += poolOffset;
    appendBytes(table, site);
  }
  table += pool;

  Emitter b(kernel);
  auto global = LLVM::GlobalOp::create(b, LLVM::LLVMArrayType::get(b.getI8Type(), table.size()),
                                       /*isConstant=*/true, LLVM::Linkage::Private,
                                       (kernel.getName() + ".sites").str(), b.getStringAttr(table),
                                       alignof(check::Site));
  b.setInsertionPoint(start);
  SmallVector<Value> arguments{program, checker, LLVM::AddressOfOp::create(b, global)};
  for (int axis = 0; axis < 3; ++axis)
    arguments.push_back(tt::GetProgramIdOp::create(b, axis));
  for (int axis = 0; axis < 3; ++axis)
    arguments.push_back(tt::GetNumProgramsOp::create(b, axis));
  callRuntime(b, "tw_check_begin", arguments);
  start->erase();
}

} // namespace tilewright
