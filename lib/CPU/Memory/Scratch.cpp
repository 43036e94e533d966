#include "CPU/Memory/Scratch.h"

#include "CPU/Target/Target.h"
#include "Dialect/TW/Ops.h"

using namespace mlir;

namespace tilewright {

/// How a value of `type` lies in memory.
static Type storedType(Type type) {
  Type element = getElementTypeOrSelf(type);
  if (element.isIntOrFloat() && !element.isInteger(1))
    return type;
  return withElement(type, IntegerType::get(type.getContext(), element.isInteger(1) ? 8 : 64));
}

/// Pointers to the elements of a row-major `type` at `address`.
static Value pointersTo(Emitter &b, Value address, Type type) {
  Type pointer = tt::PointerType::get(getElementTypeOrSelf(type));
  Value first = tt::IntToPtrOp::create(b, pointer, address);
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return first;
  RankedTensorType lanes = tensor.clone(b.getI32Type());
  Value offsets = b.integer(lanes, 0);
  for (auto [axis, size] : llvm::enumerate(tensor.getShape())) {
    Value index = tt::MakeRangeOp::create(b, lanes.clone({size}), 0, size);
    for (unsigned other = 0; other < tensor.getRank(); ++other)
      if (other != axis)
        index = tt::ExpandDimsOp::create(b, index, other);
    offsets = b.add(b.mul(offsets, size), tt::BroadcastOp::create(b, lanes, index));
  }
  Value firsts = tt::SplatOp::create(b, tensor.clone(pointer), first);
  return tt::AddPtrOp::create(b, firsts.getType(), firsts, offsets);
}

Scratch::Scratch(tt::FuncOp kernel) {
  Emitter b(&kernel.front().front());
  allocation = memref::AllocOp::create(b, MemRefType::get(0, b.getI8Type()));
  base = tw::AddressOfOp::create(b, b.getI64Type(), allocation);
  b.setInsertionPoint(kernel.front().getTerminator());
  memref::DeallocOp::create(b, allocation);
}

int64_t Scratch::reserve(int64_t bytes) {
  int64_t alignment = bytes < Target::kCacheLineBytes ? 8 : Target::kCacheLineBytes;
  auto offset = static_cast<int64_t>(llvm::alignTo(allocation.getType().getDimSize(0), alignment));
  allocation.getResult().setType(
      MemRefType::get(offset + bytes, allocation.getType().getElementType()));
  return offset;
}

int64_t Scratch::bytesFor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return elementBytes(storedType(type)) * (tensor ? tensor.getNumElements() : 1);
}

Value Scratch::load(Emitter &b, Value address, Type type) {
  Value value = tt::LoadOp::create(b, pointersTo(b, address, storedType(type)));
  return tt::holdsPointers(type) ? tt::IntToPtrOp::create(b, type, value) : b.resize(value, type);
}

void Scratch::store(Emitter &b, Value address, Value value) {
  Type type = storedType(value.getType());
  value = tt::holdsPointers(value.getType()) ? tt::PtrToIntOp::create(b, type, value)
                                             : b.resize(value, type, /*isSigned=*/false);
  tt::StoreOp::create(b, pointersTo(b, address, type), value, Value());
}

} // namespace tilewright
