#include "ToLinalg/AtomicRef.h"

using namespace mlir;

namespace tilewright {

static LLVM::AtomicBinOp integerOperationOf(tt::RMWOp operation) {
  using From = tt::RMWOp;
  using To = LLVM::AtomicBinOp;
  constexpr std::pair<From, To> kOperations[] = {
      {From::AND, To::_and}, {From::OR, To::_or},  {From::XOR, To::_xor},  {From::ADD, To::add},
      {From::MAX, To::max},  {From::MIN, To::min}, {From::UMAX, To::umax}, {From::UMIN, To::umin}};
  for (auto [from, to] : kOperations)
    if (from == operation)
      return to;
  return To::xchg;
}

static int64_t bytesOf(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return elementBytes(type) * (vector ? vector.getNumElements() : 1);
}

AtomicRef::AtomicRef(Emitter &b, Value address, Type type)
    : b(b), type(type), bits(b.getIntegerType(8 * bytesOf(type))),
      pointer(LLVM::IntToPtrOp::create(b, b.getType<LLVM::LLVMPointerType>(), address)) {}

Value AtomicRef::update(tt::RMWOp operation, Value value, Ordering ordering, bool isVolatile) {
  if (operation == tt::RMWOp::FADD && (type.isF32() || type.isF64()))
    return LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::fadd, pointer, value, ordering,
                                     /*syncscope=*/StringRef(), /*alignment=*/0, isVolatile);
  if (operation == tt::RMWOp::FADD)
    return addBySwapping(value, ordering);
  return decode(LLVM::AtomicRMWOp::create(b, integerOperationOf(operation), pointer, encode(value),
                                          ordering));
}

Value AtomicRef::compareAndSwap(Value expected, Value value, Ordering ordering) {
  return decode(swapBits(encode(expected), encode(value), ordering));
}

static Value reinterpret(Emitter &b, Value value, Type type) {
  if (isa<VectorType>(value.getType()) || isa<VectorType>(type))
    return LLVM::BitcastOp::create(b, type, value);
  return b.bitcast(value, type);
}

Value AtomicRef::encode(Value value) {
  return type.isInteger() ? b.resize(value, bits, /*isSigned=*/false) : reinterpret(b, value, bits);
}

Value AtomicRef::decode(Value stored) {
  return type.isInteger() ? b.resize(stored, type) : reinterpret(b, stored, type);
}

Value AtomicRef::readBits() {
  return LLVM::LoadOp::create(b, bits, pointer, /*alignment=*/1, /*isVolatile=*/true);
}

Value AtomicRef::swapBits(Value expected, Value value, Ordering ordering) {
  bool acquires = ordering == Ordering::acquire || ordering == Ordering::acq_rel;
  Value outcome = LLVM::AtomicCmpXchgOp::create(b, pointer, expected, value, ordering,
                                                acquires ? Ordering::acquire : Ordering::monotonic,
                                                /*syncscope=*/StringRef(), bytesOf(type));
  return LLVM::ExtractValueOp::create(b, outcome, ArrayRef<int64_t>{0});
}

// The first read of a vector may be torn, which the swap then notices.
Value AtomicRef::addBySwapping(Value value, Ordering ordering) {
  Operation *retries = b.repeat(readBits(), [&](SmallVector<Value> &found) {
    Value expected = found[0];
    Value sum = arith::AddFOp::create(b, decode(expected), value);
    found[0] = swapBits(expected, encode(sum), ordering);
    return b.compare(Emitter::Predicate::ne, found[0], expected);
  });
  return decode(retries->getResult(0));
}

} // namespace tilewright
