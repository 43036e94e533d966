#include "ToLinalg/Portable/Buffers.h"

#include "Analysis/Provenance.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tilewright {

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

Value Buffers::view(Emitter &b, Value address, Type element, Value count) const {
  Value base = baseOfAddress(address);
  if (!base || !buffers.contains(base))
    base = fallbackBase;
  Value shift = b.resize(distance(b, base, address), b.getIndexType());
  SmallVector<Value> sizes(count ? 1 : 0, count);
  auto type = MemRefType::get(SmallVector<int64_t>(sizes.size(), ShapedType::kDynamic), element);
  return memref::ViewOp::create(b, type, buffers.at(base), shift, sizes);
}

} // namespace tilewright
