#include "CPU/ToLLVM/LowerToLlvm.h"
#include "Dialect/TW/Ops.h"
#include "KernelAbi.h"
#include "ToLinalg/AtomicRef.h"
#include "Transforms/Utils.h"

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

void adoptEntrySignature(func::FuncOp kernel, int64_t scratchBytes) {
  Emitter b(kernel);
  Type pointer = LLVM::LLVMPointerType::get(b.getContext()), i64 = b.getI64Type();
  LLVM::GlobalOp::create(b, i64, /*isConstant=*/true, LLVM::Linkage::External,
                         (kernel.getName() + runtime::kScratchSuffix).str(),
                         b.getI64IntegerAttr(scratchBytes));

  Block &body = kernel.front();
  SmallVector<Value> old(body.getArguments());
  kernel.setType(b.getFunctionType({pointer, pointer, i64, i64, pointer, pointer}, b.getI32Type()));
  SmallVector<Value> given =
      llvm::map_to_vector(kernel.getArgumentTypes(),
                          [&](Type type) -> Value { return body.addArgument(type, b.getLoc()); });

  // After the kernel's own arguments come the range of programs, the grid and scratch memory.
  constexpr unsigned kAddedArguments = 6;
  b.setInsertionPointToStart(&body);
  SmallVector<Value> values;
  for (auto [index, argument] : llvm::enumerate(ArrayRef(old).drop_back(kAddedArguments)))
    values.push_back(loadArgument(b, given[0], static_cast<int32_t>(index), argument.getType()));
  values.append({given[2], given[3]});
  for (int32_t axis : llvm::seq(3))
    values.push_back(loadElement(b, given[1], axis, b.getI32Type()));
  values.push_back(LLVM::PtrToIntOp::create(b, i64, given[4]));
  for (auto [argument, value] : llvm::zip_equal(old, values))
    argument.replaceAllUsesWith(value);
  body.eraseArguments(0, old.size());
  if (containsOperation(kernel, isAtomic) && !containsOperation(kernel, llvm::IsaPred<tw::LockOp>))
    callRuntime(b, "tw_runtime_begin_lock_free", given.back());

  b.setInsertionPoint(body.getTerminator());
  // Without a fence, streaming stores might become visible only after the thread says it is done.
  bool streams = false;
  kernel.walk([&](LLVM::StoreOp store) { streams |= store.getNontemporal(); });
  if (streams)
    LLVM::FenceOp::create(b, LLVM::AtomicOrdering::seq_cst);
  body.getTerminator()->setOperands(b.zero(b.getI32Type()));
}

} // namespace tilewright
