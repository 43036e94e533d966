#include "Dialect/TT/Ops.h"
#include "Dialect/TW/Ops.h"
#include "ToLinalg/Conversions.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace tilewright {

static Value printable(Emitter &b, Value value, bool isHex) {
  if (isHex)
    return b.bitcast(value, b.getIntegerType(elementBits(value.getType())));
  if (isa<IntegerType>(value.getType()) || value.getType().isF64())
    return value;
  return arith::ExtFOp::create(b, b.getF64Type(), value);
}

static void print(Emitter &b, tt::PrintOp op, ValueRange program) {
  if (op.getNumOperands() == 0)
    tw::PrintOp::create(b, op.getPrefix(), program, ValueRange(), Value(), false, false);
  for (auto [number, operand] : llvm::enumerate(op->getOperands())) {
    std::string prefix = op.getPrefix().str();
    if (op.getNumOperands() > 1)
      prefix += "(operand " + std::to_string(number) + ") ";
    ArrayRef<int64_t> shape = shapeOf(operand);
    bool isSigned = op.getIsSigned()[number] != 0;
    mapLanes(b, shape, {operand}, [&](ValueRange in) {
      tw::PrintOp::create(b, prefix, program, laneIndices(b, shape.size()),
                          printable(b, in[0], op.getHex()), op.getHex(), isSigned);
      return SmallVector<Value>();
    });
  }
}

Converted convertDebugging(Emitter &b, Operation *op, ValueRange program) {
  if (auto printOp = dyn_cast<tt::PrintOp>(op)) {
    print(b, printOp, program);
    return SmallVector<Value>();
  }
  // torch.compile asserts on every loaded index, so this must run in vectors.
  if (auto check = dyn_cast<tt::AssertOp>(op)) {
    tw::AssertOp::create(b, allLanes(b, check.getCondition()), check.getMessageAttr());
    return SmallVector<Value>();
  }
  // Each operation finishes for all lanes before the next begins, so barriers hold already. A
  // mistaken assumption would be undefined behaviour.
  StringRef name = op->getName().getStringRef();
  if (isa<LLVM::AssumeOp>(op) || name == "gpu.barrier" || name == "ttg.barrier")
    return SmallVector<Value>();
  return std::nullopt;
}

} // namespace tilewright
