#include "CPU/Vectorize/Memory.h"

#include "CPU/Vectorize/Shuffles.h"
#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilewright {

/// Nothing promises that a kernel's pointers are aligned, even to their element.
static constexpr unsigned kAlignment = 1;

static func::FuncOp enclosingKernel(OpBuilder &b) {
  return b.getBlock()->getParent()->getParentOfType<func::FuncOp>();
}

Value MemoryEmitter::advance(Value pointer, Value bytes) {
  return LLVM::GEPOp::create(b, pointer.getType(), b.getI8Type(), pointer, bytes);
}

Value MemoryEmitter::addressOf(Value buffer, ValueRange indices) {
  auto type = cast<MemRefType>(buffer.getType());
  Value address = tw::AddressOfOp::create(b, b.getI64Type(), buffer);
  for (auto [index, stride] : llvm::zip(indices, type.getStridesAndOffset().first))
    address = b.add(address, b.mul(b.resize(index, b.getI64Type()), stride * elementBytes(type)));
  return address;
}

Value MemoryEmitter::pointer(Value address, Value offset) {
  auto type = LLVM::LLVMPointerType::get(b.getContext());
  Value base = LLVM::IntToPtrOp::create(b, type, address);
  return offset ? advance(base, offset) : base;
}

Type MemoryEmitter::storageType(Type type) {
  Type element = getElementTypeOrSelf(type);
  if (!element.isF32() && !element.isF64())
    element = b.getIntegerType(8 * elementBytes(type));
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(element) : element;
}

Value MemoryEmitter::encode(Value value) {
  Type stored = storageType(value.getType());
  return isa<FloatType>(getElementTypeOrSelf(value)) ? b.bitcast(value, stored)
                                                     : b.resize(value, stored, /*isSigned=*/false);
}

Value MemoryEmitter::decode(Value stored, Type type) {
  return isa<FloatType>(getElementTypeOrSelf(type)) ? b.bitcast(stored, type)
                                                    : b.resize(stored, type);
}

Value MemoryEmitter::load(Type type, Value pointer) {
  return decode(LLVM::LoadOp::create(b, storageType(type), pointer, kAlignment), type);
}

void MemoryEmitter::store(Value value, Value pointer) {
  LLVM::StoreOp::create(b, encode(value), pointer, kAlignment);
}

void MemoryEmitter::stream(Value vector, Value pointer, int64_t alignment) {
  int64_t bytes = elementBytes(vector.getType()), lanes = alignment / bytes;
  Value stored = encode(vector);
  for (int64_t first = 0; first < widthOf(vector); first += lanes)
    LLVM::StoreOp::create(
        b, shuffle(b, stored, stored, lanes, [&](int64_t lane) { return first + lane; }),
        advance(pointer, b.i64(first * bytes)), alignment,
        /*isVolatile=*/false, /*isNonTemporal=*/true);
}

bool MemoryEmitter::canMask(Type element) const {
  return target.narrowestMaskedBits != 0 && 8 * elementBytes(element) >= target.narrowestMaskedBits;
}

Value MemoryEmitter::maskedLoad(Value pointer, Value mask, Value other) {
  Value stored =
      LLVM::MaskedLoadOp::create(b, storageType(other.getType()), pointer, mask, encode(other),
                                 b.getI32IntegerAttr(kAlignment), nullptr);
  return decode(stored, other.getType());
}

void MemoryEmitter::maskedStore(Value value, Value pointer, Value mask) {
  LLVM::MaskedStoreOp::create(b, encode(value), pointer, mask, kAlignment);
}

Value MemoryEmitter::permute(Value vector, Value indices) {
  auto type = cast<VectorType>(vector.getType());
  VectorType bits = type.clone(b.getIntegerType(elementBits(type)));
  VectorType words = type.clone(b.getI32Type());
  Value source = b.resize(b.bitcast(vector, bits), words, /*isSigned=*/false);
  Value picked = target.permute(b, source, b.resize(indices, words));
  return b.bitcast(b.resize(picked, bits), type);
}

bool MemoryEmitter::canGather(Type element) const {
  return target.hasMaskedGather && elementBits(element) >= 32;
}

Value MemoryEmitter::pointers(Value addresses) {
  auto type = VectorType::get(widthOf(addresses), LLVM::LLVMPointerType::get(b.getContext()));
  return LLVM::IntToPtrOp::create(b, type, addresses);
}

SmallVector<Value> MemoryEmitter::lanePointers(Value addresses, Value mask,
                                               function_ref<Value()> spare) {
  int64_t width = widthOf(addresses);
  if (mask)
    addresses = b.select(mask, addresses, splat(b, spare(), width));
  return llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
    return pointer(b.createOrFold<vector::ExtractOp>(addresses, lane));
  });
}

Value MemoryEmitter::gather(Value addresses, Value mask, Value other) {
  auto type = cast<VectorType>(other.getType());
  Type stored = storageType(type);
  // LLVM uses a gather instruction only from four lanes up, and branches otherwise.
  if (canGather(type) && widthOf(other) >= 4)
    return decode(
        LLVM::masked_gather::create(b, stored, pointers(addresses),
                                    mask ? mask : splat(b, b.boolean(true), widthOf(other)),
                                    encode(other), kAlignment),
        type);
  auto zeros = [&] { return filledWith(b.getI64IntegerAttr(0)); };
  Value lanes = loadLanes(type, lanePointers(addresses, mask, zeros));
  if (!mask || matchPattern(other, m_Zero()) || matchPattern(other, m_PosZeroFloat()))
    return lanes;
  return b.select(mask, lanes, other);
}

void MemoryEmitter::scatter(Value values, Value addresses, Value mask) {
  Value stored = encode(values);
  if (canGather(values.getType()) && widthOf(values) >= 4) {
    LLVM::masked_scatter::create(b, stored, pointers(addresses),
                                 mask ? mask : splat(b, b.boolean(true), widthOf(values)),
                                 kAlignment);
    return;
  }
  storeLanes(values, lanePointers(addresses, mask, [&] { return sink(); }));
}

Value MemoryEmitter::loadLanes(Type vector, ValueRange pointers) {
  Type stored = storageType(vector);
  Value lanes = b.zero(stored);
  for (auto [lane, from] : llvm::enumerate(pointers))
    lanes = vector::InsertOp::create(b, load(getElementTypeOrSelf(stored), from), lanes,
                                     static_cast<int64_t>(lane));
  return decode(lanes, vector);
}

void MemoryEmitter::storeLanes(Value vector, ValueRange pointers) {
  Value stored = encode(vector);
  for (auto [lane, to] : llvm::enumerate(pointers))
    store(vector::ExtractOp::create(b, stored, static_cast<int64_t>(lane)), to);
}

/// A word on the stack that takes the stores of dead lanes.
Value MemoryEmitter::sink() {
  Block &entry = enclosingKernel(b).front();
  auto words = entry.getOps<LLVM::AllocaOp>();
  Value word = words.empty() ? Value() : *words.begin();
  if (!word) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(&entry);
    word = LLVM::AllocaOp::create(b, LLVM::LLVMPointerType::get(b.getContext()), b.getI64Type(),
                                  b.i64(1));
  }
  return LLVM::PtrToIntOp::create(b, b.getI64Type(), word);
}

Value MemoryEmitter::filledWith(TypedAttr value) {
  APInt bits = isa<FloatAttr>(value) ? cast<FloatAttr>(value).getValue().bitcastToAPInt()
                                     : cast<IntegerAttr>(value).getValue();
  APInt word = APInt::getSplat(64, bits.zext(8 * elementBytes(value.getType())));
  std::string name = "tw.filler." + llvm::toString(word, 16, /*Signed=*/false);

  auto module = enclosingKernel(b)->getParentOfType<ModuleOp>();
  auto filler = module.lookupSymbol<LLVM::GlobalOp>(name);
  if (!filler) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(module.getBody());
    int64_t words = kFillerReach / 8;
    filler = LLVM::GlobalOp::create(
        b, LLVM::LLVMArrayType::get(b.getI64Type(), words), /*isConstant=*/true,
        LLVM::Linkage::Private, name,
        DenseElementsAttr::get(RankedTensorType::get(words, b.getI64Type()), word),
        Target::kCacheLineBytes);
  }
  return LLVM::PtrToIntOp::create(b, b.getI64Type(), LLVM::AddressOfOp::create(b, filler));
}

} // namespace tilewright
