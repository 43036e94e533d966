#include "ToLinalg/Portable/Buffers.h"

#include "Analysis/Origins.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilewright {

/// The values that `address` is an offset from, one step back. None if that is unknown.
static SmallVector<Value> sourcesOf(Value address) {
  if (auto argument = dyn_cast<BlockArgument>(address)) {
    if (auto generic = dyn_cast<linalg::GenericOp>(argument.getOwner()->getParentOp()))
      return {generic.getOperand(argument.getArgNumber())};
    return forwardedFrom(address);
  }
  Operation *op = address.getDefiningOp();
  if (isa<arith::AddIOp, tensor::ExtractOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
    return {op->getOperand(0)};
  if (auto fill = dyn_cast<linalg::FillOp>(op))
    return {fill.value()};
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return {
        generic.getBody()->getTerminator()->getOperand(cast<OpResult>(address).getResultNumber())};
  return forwardedFrom(address);
}

/// `address - base`, without mention of `base` if `address` is plainly a sum that starts with it.
static Value distance(Emitter &b, Value base, Value address) {
  if (address == base)
    return b.i64(0);
  if (auto sum = address.getDefiningOp<arith::AddIOp>())
    return b.add(distance(b, base, sum.getLhs()), sum.getRhs());
  return b.sub(address, base);
}

Buffers::Buffers(func::FuncOp kernel, ArrayRef<unsigned> pointers) {
  Block &entry = kernel.front();
  Emitter b(&entry.front());
  Type bytes = MemRefType::get({ShapedType::kDynamic}, b.getI8Type());
  auto addBuffer = [&](BlockArgument argument) {
    argument.setType(bytes);
    auto start = memref::ExtractAlignedPointerAsIndexOp::create(b, argument);
    Value base = arith::IndexCastOp::create(b, b.getI64Type(), start);
    argument.replaceAllUsesExcept(base, start);
    buffers[base] = argument;
    return base;
  };
  for (unsigned pointer : pointers)
    addBuffer(entry.getArgument(pointer));
  fallbackBase = addBuffer(entry.addArgument(bytes, kernel.getLoc()));
  kernel.setType(b.getFunctionType(entry.getArgumentTypes(), kernel.getResultTypes()));
}

Value Buffers::findBase(Value address) const {
  SmallVector<Value> origins = originsOf(address, sourcesOf);
  return origins.size() == 1 && buffers.contains(origins[0]) ? origins[0] : fallbackBase;
}

Value Buffers::view(Emitter &b, Value address, Type element, Value count) const {
  Value base = findBase(address);
  Value shift = b.resize(distance(b, base, address), b.getIndexType());
  SmallVector<Value> sizes(count ? 1 : 0, count);
  auto type = MemRefType::get(SmallVector<int64_t>(sizes.size(), ShapedType::kDynamic), element);
  return memref::ViewOp::create(b, type, buffers.at(base), shift, sizes);
}

} // namespace tilewright
