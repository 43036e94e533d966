#include "Analysis/Bodies.h"
#include "Analysis/Stride.h"
#include "CPU/Fusion/Bounds.h"
#include "CPU/Memory/Transforms.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tilewright {

/// Whether each lane reads just the element that it then writes, and no other lane does.
static Value isUpdateInPlace(Emitter &b, linalg::GenericOp op, tw::ReadOp read, tw::WriteOp write,
                             BoundsEmitter &bounds) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  int64_t bytes = elementBytes(read.getType());
  unsigned axis = innermostAxis(extents);
  StrideAnalysis analysis;
  auto isContiguous = [&](Value address) {
    LaneTerm term = analysis.along(address, axis);
    return term.holds <= LaneTerm::Holds::UnlessWrapped && term.stride == bytes;
  };
  if (ShapedType::getNumElements(extents) != extents[axis] || !isContiguous(read.getAddress()) ||
      !isContiguous(write.getAddress()) || bytes != elementBytes(write.getValue().getType()))
    return b.boolean(false);
  return b.compare(Emitter::Predicate::eq, bounds.of(read.getAddress())->low,
                   bounds.of(write.getAddress())->low);
}

namespace {

struct Overlap {
  /// Some store may change what a later lane loads.
  Value isHarmful;
  /// Stores and loads touch different memory.
  Value isAbsent;
};

} // namespace

static Overlap testOverlap(Emitter &b, linalg::GenericOp op, tw::WriteOp write) {
  BoundsEmitter bounds(b, op);
  auto written = bounds.of(write.getAddress());
  if (!written)
    return {b.boolean(true), b.boolean(false)};
  auto endsBefore = [&](Value last, Type element, Value first) {
    return b.compare(Emitter::Predicate::sle, b.add(last, elementBytes(element)), first);
  };
  Value allApart = b.boolean(true), allSafe = allApart;
  for (tw::ReadOp read : op.getBody()->getOps<tw::ReadOp>()) {
    auto loaded = bounds.of(read.getAddress());
    if (!loaded)
      return {b.boolean(true), b.boolean(false)};
    Value apart = b.either(endsBefore(loaded->high, read.getType(), written->low),
                           endsBefore(written->high, write.getValue().getType(), loaded->low));
    allApart = b.both(allApart, apart);
    allSafe = b.both(allSafe, b.either(apart, isUpdateInPlace(b, op, read, write, bounds)));
  }
  return {b.negate(b.both(allSafe, bounds.hold())), b.both(allApart, bounds.hold())};
}

/// The address of the current lane in the row-major block at `scratch`.
static Value scratchAddress(tw::WriteOp write, Value scratch, ArrayRef<int64_t> extents) {
  Emitter b(write);
  Value flat = laneNumber(b, extents);
  Value offset = b.mul(flat, elementBytes(write.getValue().getType()));
  return b.add(scratch, b.resize(offset, b.getI64Type()));
}

static void guardOverlapOf(linalg::GenericOp op) {
  auto write = firstInBody<tw::WriteOp>(op);
  if (!write || !firstInBody<tw::ReadOp>(op))
    return;
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  if (ShapedType::getNumElements(extents) == 1)
    return;
  Type element = write.getValue().getType();

  Emitter b(op);
  Overlap overlap = testOverlap(b, op, write);
  Value buffer = memref::AllocOp::create(b, MemRefType::get(extents, element));
  Value scratch = tw::AddressOfOp::create(b, b.getI64Type(), buffer);

  b.setInsertionPointAfter(op);
  b.branch(overlap.isHarmful, {}, [&] {
    auto copyOut = firstInBody<tw::WriteOp>(cast<linalg::GenericOp>(b.clone(*op)));
    copyOut.getStreamsMutable().clear();
    Emitter inner(copyOut);
    copyOut.getValueMutable().assign(tw::ReadOp::create(inner, element,
                                                        scratchAddress(copyOut, scratch, extents),
                                                        inner.boolean(true), inner.zero(element)));
    eraseUnusedOperations(copyOut->getParentOp());
    return SmallVector<Value>();
  });
  memref::DeallocOp::create(b, buffer);

  Value redirected = scratchAddress(write, scratch, extents);
  b.setInsertionPoint(op);
  if (write.getStreams())
    write.getStreamsMutable().assign(b.both(write.getStreams(), overlap.isAbsent));
  // The usual address comes first: if the sides of a select differ, that one gives the stride.
  b.setInsertionPoint(write);
  write.getAddressMutable().assign(
      b.select(b.negate(overlap.isHarmful), write.getAddress(), redirected));
}

void guardOverlap(func::FuncOp kernel) { kernel.walk(guardOverlapOf); }

} // namespace tilewright
