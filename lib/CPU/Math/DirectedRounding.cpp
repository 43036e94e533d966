// The processor can round every way, but LLVM assumes that the mode never changes and moves
// arithmetic freely across a change. So the change and its one operation get a function of their
// own, in which volatile accesses pin the operation between setting the mode and restoring it.

#include "CPU/Math/Functions.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tilewright {
namespace {

Value emit(MathEmitter &b, StringRef operation, ValueRange x, Type result) {
  return b.OpBuilder::create(b.getLoc(), b.getStringAttr("llvm." + operation), x, result)
      ->getResult(0);
}

void defineRounded(MathEmitter &b, StringRef name, StringRef operation, LLVM::LLVMFunctionType type,
                   llvm::RoundingMode mode) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(b.module.getBody());
  auto function = LLVM::LLVMFuncOp::create(b, name, type, LLVM::Linkage::Internal);
  function.setNoInline(true);
  b.setInsertionPointToStart(function.addEntryBlock(b));

  auto constant = [&](int value) -> Value {
    return LLVM::ConstantOp::create(b, b.getI32Type(), value);
  };
  auto setMode = [&](llvm::RoundingMode to) {
    LLVM::CallIntrinsicOp::create(b, b.getStringAttr("llvm.set.rounding"),
                                  constant(static_cast<int>(to)));
  };
  Value slot =
      LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(), b.getI64Type(), constant(1));
  auto pin = [&](Value value) -> Value {
    LLVM::StoreOp::create(b, value, slot, /*alignment=*/0, /*isVolatile=*/true);
    return LLVM::LoadOp::create(b, value.getType(), slot, /*alignment=*/0, /*isVolatile=*/true);
  };

  setMode(mode);
  SmallVector<Value> operands = llvm::map_to_vector(function.getArguments(), pin);
  Value result = pin(emit(b, operation, operands, type.getReturnType()));
  setMode(llvm::RoundingMode::NearestTiesToEven);
  LLVM::ReturnOp::create(b, result);
}

} // namespace

Lanes applyRounded(StringRef operation, ArrayRef<Lanes> arguments, Type result,
                   llvm::RoundingMode mode) {
  Lanes first = arguments.front();
  MathEmitter &b = first.emitter();
  if (mode == llvm::RoundingMode::NearestTiesToEven) {
    SmallVector<Value> operands(arguments.begin(), arguments.end());
    return {b, emit(b, operation, operands, first.typeWith(result))};
  }

  std::string name = llvm::formatv("tilewright.rounded.{0}.{1}.{2}.{3}", llvm::spell(mode),
                                   operation, first.element(), result);
  if (!b.module.lookupSymbol(name)) {
    SmallVector<Type> inputs(arguments.size(), first.element());
    defineRounded(b, name, operation, LLVM::LLVMFunctionType::get(result, inputs), mode);
  }
  Lanes rounded = callPerLane(name, arguments, result);
  // Converting an unsigned zero subtracts equal numbers, which rounds downward to -0.
  return operation == "uitofp" ? abs(rounded) : rounded;
}

} // namespace tilewright
