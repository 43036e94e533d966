#include "GPU/Pipes/SharedMemory.h"

#include "GPU/Target/TritonOps.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace tilewright::nvidia {

/// The rows after which a swizzle repeats, and the bytes of the widest.
static constexpr int64_t kSwizzleRows = 8, kMaxSwizzle = 128;

/// Of the box that one TMA instruction copies.
static constexpr int64_t kMostBoxAxes = 5, kLongestBoxAxis = 256;

static constexpr unsigned kSharedAddressSpace = 3;

SharedLayout SharedLayout::of(tw::AllocOp buffer) {
  ShapedType type = buffer.getTensor();
  SharedLayout layout{buffer.getStaged() ? type.getDimSize(0) : 1,
                      llvm::to_vector(type.getShape().drop_front(buffer.getStaged() ? 1 : 0)),
                      type.getElementType()};
  if (layout.shape.empty())
    layout.shape = {1};
  int64_t rowBytes = layout.shape.back() * elementBytes(type);
  ArrayRef<int64_t> outer = ArrayRef(layout.shape).drop_back();
  bool isOneBox = outer.size() < kMostBoxAxes &&
                  llvm::all_of(outer, [](int64_t size) { return size <= kLongestBoxAxis; });
  if ((outer.size() == 1 || isOneBox) && layout.rows() >= kSwizzleRows && rowBytes >= 32 &&
      elementBytes(type) <= 4)
    layout.swizzle = std::min(rowBytes, kMaxSwizzle);
  return layout;
}

int64_t SharedLayout::slotBytes() const {
  return ShapedType::getNumElements(shape) * elementBytes(element);
}

bool SharedLayout::hasBlock(ArrayRef<int64_t> origin, ArrayRef<int64_t> sizes) const {
  if (sizes == ArrayRef(shape))
    return true;
  return swizzle != 0 && shape.size() == 2 && origin[0] % sizes[0] == 0 &&
         origin[1] % sizes[1] == 0 && sizes[0] >= kSwizzleRows &&
         sizes[1] * elementBytes(element) >= swizzle;
}

Value SharedLayout::permute(Emitter &b, Value offsets) const {
  if (swizzle == 0)
    return offsets;
  auto constant = [&](int64_t value) { return b.integer(offsets.getType(), value); };
  // The digit of `value` that counts `unit`s up to `count`.
  auto digit = [&](Value value, int64_t unit, int64_t count) {
    return b.both(b.createOrFold<arith::ShRUIOp>(value, constant(llvm::Log2_64(unit))),
                  constant(count - 1));
  };
  int64_t rows = this->rows(), rowBytes = slotBytes() / rows;
  Value row = b.add(b.mul(digit(offsets, swizzle, rowBytes / swizzle), rows),
                    digit(offsets, rowBytes, rows));
  Value moved = b.add(b.mul(row, swizzle), b.both(offsets, constant(-slotBytes() | (swizzle - 1))));
  return arith::XOrIOp::create(b, moved, b.mul(digit(moved, kMaxSwizzle, swizzle / 16), 16));
}

static SmallVector<int64_t> withSlots(const SharedLayout &layout) {
  SmallVector<int64_t> sizes{layout.slots};
  llvm::append_range(sizes, layout.shape);
  return sizes;
}

SharedMemory::SharedMemory(Emitter &b, SharedLayout layout) : arrangement(std::move(layout)) {
  SmallVector<int64_t> sizes = withSlots(arrangement);
  auto alignment = static_cast<int32_t>(std::max<int64_t>(arrangement.swizzle * kSwizzleRows, 16));
  allocation = createForeign(b, "ttg.local_alloc", {}, describe(sizes, sizes),
                             {{"alignment", b.getI32IntegerAttr(alignment)}})
                   ->getResult(0);
}

void SharedMemory::deallocate(Emitter &b) const {
  createForeign(b, "ttg.local_dealloc", allocation);
}

Type SharedMemory::describe(ArrayRef<int64_t> sizes, ArrayRef<int64_t> whole,
                            bool isTransposed) const {
  std::string text;
  llvm::raw_string_ostream out(text);
  llvm::interleave(sizes, out << "memdesc<", "x");
  out << "x" << arrangement.element << ", ";
  if (arrangement.swizzle != 0) {
    out << "#ttg.nvmma_shared<{swizzlingByteWidth = " << arrangement.swizzle
        << ", transposed = " << (isTransposed ? "true" : "false")
        << ", elementBitWidth = " << elementBits(arrangement.element);
    if (arrangement.shape.size() > 2)
      out << ", rank = " << arrangement.shape.size();
    out << "}>";
  } else {
    out << "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [";
    llvm::interleaveComma(llvm::reverse(llvm::seq(arrangement.shape.size())), out);
    out << "]}>";
  }
  out << ", #ttg.shared_memory, mutable";
  if (sizes != whole)
    llvm::interleave(whole, out << ", ", "x");
  return OpaqueType::get(StringAttr::get(arrangement.element.getContext(), "ttg"), text + ">");
}

Value SharedMemory::slot(Emitter &b, Value stage) const {
  return createForeign(b, "ttg.memdesc_index", {allocation, stage ? stage : b.zero(b.getI32Type())},
                       describe(arrangement.shape, arrangement.shape))
      ->getResult(0);
}

Value SharedMemory::block(Emitter &b, Value stage, ArrayRef<int64_t> origin,
                          ArrayRef<int64_t> sizes, bool isTransposed) const {
  ArrayRef<int64_t> whole = arrangement.shape;
  Value part = slot(b, stage);
  if (sizes != whole)
    part = createForeign(b, "ttg.memdesc_subslice", part, describe(sizes, whole),
                         {{"offsets", b.getDenseI32ArrayAttr(llvm::to_vector_of<int32_t>(origin))}})
               ->getResult(0);
  if (!isTransposed)
    return part;
  return createForeign(b, "ttg.memdesc_trans", part,
                       describe({sizes[1], sizes[0]}, {whole[1], whole[0]}, isTransposed),
                       {{"order", b.getDenseI32ArrayAttr({1, 0})}})
      ->getResult(0);
}

// No operation of Triton's gives an address. But a descriptor is lowered to a pointer and an offset
// for each dimension, and this cast cancels the one that the lowering adds.
Value SharedMemory::address(Emitter &b, Value stage) const {
  SmallVector<Type> members(arrangement.shape.size() + 2, b.getI32Type());
  members[0] = LLVM::LLVMPointerType::get(b.getContext(), kSharedAddressSpace);
  Value lowered = UnrealizedConversionCastOp::create(
                      b, LLVM::LLVMStructType::getLiteral(b.getContext(), members), allocation)
                      .getResult(0);
  Value base = LLVM::PtrToIntOp::create(
      b, b.getI32Type(), LLVM::ExtractValueOp::create(b, lowered, ArrayRef<int64_t>{0}));
  return stage ? b.add(base, b.mul(stage, arrangement.slotBytes())) : base;
}

} // namespace tilewright::nvidia
