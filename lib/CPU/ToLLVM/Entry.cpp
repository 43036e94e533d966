#include "CPU/ToLLVM/Steps.h"
#include "Dialect/Emitter.h"
#include "KernelAbi.h"
#include "ToLinalg/TritonToLinalg.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace tilewright {

static Value loadElement(Emitter &b, Value array, int32_t index, Type element) {
  Value at = LLVM::GEPOp::create(b, array.getType(), element, array, ArrayRef<LLVM::GEPArg>{index});
  return LLVM::LoadOp::create(b, element, at);
}

static Value loadArgument(Emitter &b, Value slots, int32_t index, Type type) {
  Value slot = loadElement(b, slots, index, b.getI64Type());
  return b.bitcast(b.resize(slot, b.getIntegerType(elementBits(type))), type);
}

/// The ids of the program numbered `flat`.
static SmallVector<Value> programAt(Emitter &b, Value flat, ValueRange grid) {
  SmallVector<Value> ids;
  for (Value size : grid) {
    Value divisor = b.resize(size, flat.getType());
    ids.push_back(b.resize(arith::RemUIOp::create(b, flat, divisor), size.getType()));
    flat = arith::DivUIOp::create(b, flat, divisor);
  }
  return ids;
}

static SmallVector<Value> nextProgram(Emitter &b, ValueRange ids, ValueRange grid) {
  SmallVector<Value> next;
  Value carry = b.boolean(true);
  for (auto [id, size] : llvm::zip_equal(ids, grid)) {
    Value raised = b.add(id, b.resize(carry, id.getType(), /*isSigned=*/false));
    carry = b.compare(Emitter::Predicate::eq, raised, size);
    next.push_back(b.select(carry, b.zero(id.getType()), raised));
  }
  return next;
}

void wrapInProgramLoop(func::FuncOp kernel, int64_t scratchBytes) {
  Emitter b(kernel);
  Type pointer = LLVM::LLVMPointerType::get(b.getContext()), i64 = b.getI64Type();
  LLVM::GlobalOp::create(b, i64, /*isConstant=*/true, LLVM::Linkage::External,
                         (kernel.getName() + runtime::kScratchSuffix).str(),
                         b.getI64IntegerAttr(scratchBytes));

  Region program;
  program.takeBody(kernel.getBody());
  Block &body = program.front();
  kernel.setType(b.getFunctionType({pointer, pointer, i64, i64, pointer, pointer}, b.getI32Type()));
  b.setInsertionPointToStart(kernel.addEntryBlock());
  Value slots = kernel.getArgument(0), sizes = kernel.getArgument(1);
  Value begin = kernel.getArgument(2), end = kernel.getArgument(3), scratch = kernel.getArgument(4);

  for (BlockArgument argument : body.getArguments().drop_back(kGridArguments + 1))
    argument.replaceAllUsesWith(
        loadArgument(b, slots, static_cast<int32_t>(argument.getArgNumber()), argument.getType()));
  SmallVector<Value> grid = llvm::map_to_vector(
      llvm::seq(3), [&](int32_t axis) { return loadElement(b, sizes, axis, b.getI32Type()); });
  Value arena = LLVM::PtrToIntOp::create(b, i64, scratch);

  b.loop(begin, end, 1, programAt(b, begin, grid), [&](Value, ValueRange ids) {
    SmallVector<Value> added = ids;
    llvm::append_range(added, grid);
    added.push_back(arena);
    for (auto [argument, value] : llvm::zip(body.getArguments().take_back(added.size()), added))
      argument.replaceAllUsesWith(value);
    body.getTerminator()->erase();
    b.getBlock()->getOperations().splice(b.getInsertionPoint(), body.getOperations());
    return nextProgram(b, ids, grid);
  });
  // Streaming stores are the only ones that may outlast a thread's report that it is done.
  bool streams = false;
  kernel.walk([&](LLVM::StoreOp store) { streams |= store.getNontemporal(); });
  if (streams)
    LLVM::FenceOp::create(b, LLVM::AtomicOrdering::seq_cst);
  func::ReturnOp::create(b, b.zero(b.getI32Type()));

  // Inside the loop, the stack would grow with every program.
  kernel.walk([&](LLVM::AllocaOp slot) {
    slot->moveBefore(&kernel.front().front());
    Emitter at(slot);
    slot.getArraySizeMutable().assign(at.clone(*slot.getArraySize().getDefiningOp())->getResult(0));
  });
}

} // namespace tilewright
