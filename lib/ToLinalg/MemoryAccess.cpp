#include "Dialect/TT/Ops.h"
#include "Dialect/TW/Ops.h"
#include "ToLinalg/Conversions.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright {

using Ordering = LLVM::AtomicOrdering;

static Ordering orderingOf(tt::MemSemantic semantic) {
  switch (semantic) {
  case tt::MemSemantic::RELAXED:
    return Ordering::monotonic;
  case tt::MemSemantic::ACQUIRE:
    return Ordering::acquire;
  case tt::MemSemantic::RELEASE:
    return Ordering::release;
  case tt::MemSemantic::ACQUIRE_RELEASE:
    break;
  }
  return Ordering::acq_rel;
}

static LLVM::AtomicBinOp integerOperationOf(tt::RMWOp operation) {
  switch (operation) {
  case tt::RMWOp::AND:
    return LLVM::AtomicBinOp::_and;
  case tt::RMWOp::OR:
    return LLVM::AtomicBinOp::_or;
  case tt::RMWOp::XOR:
    return LLVM::AtomicBinOp::_xor;
  case tt::RMWOp::ADD:
    return LLVM::AtomicBinOp::add;
  case tt::RMWOp::MAX:
    return LLVM::AtomicBinOp::max;
  case tt::RMWOp::MIN:
    return LLVM::AtomicBinOp::min;
  case tt::RMWOp::UMAX:
    return LLVM::AtomicBinOp::umax;
  case tt::RMWOp::UMIN:
    return LLVM::AtomicBinOp::umin;
  default:
    return LLVM::AtomicBinOp::xchg;
  }
}

namespace {

/// Volatile and atomic access to one element. Memory holds it as an integer of whole bytes, since
/// LLVM lacks some of Triton's floats.
class Cell {
public:
  Cell(Emitter &b, Value address, Type element)
      : b(b), element(element), bits(b.getIntegerType(8 * elementBytes(element))),
        pointer(LLVM::IntToPtrOp::create(b, LLVM::LLVMPointerType::get(b.getContext()), address)) {}

  Value readVolatile() { return decode(readBits()); }

  Value update(tt::RMWOp operation, Value value, Ordering ordering) {
    if (operation == tt::RMWOp::FADD && (element.isF32() || element.isF64()))
      return LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::fadd, pointer, value, ordering);
    if (operation == tt::RMWOp::FADD)
      return addFloat(value, ordering);
    return decode(LLVM::AtomicRMWOp::create(b, integerOperationOf(operation), pointer,
                                            encode(value), ordering));
  }

  Value compareAndSwap(Value expected, Value value, Ordering ordering) {
    return decode(swapBits(encode(expected), encode(value), ordering));
  }

private:
  Value encode(Value value) {
    return isa<FloatType>(element) ? b.bitcast(value, bits) : b.resize(value, bits, false);
  }
  Value decode(Value stored) {
    return isa<FloatType>(element) ? b.bitcast(stored, element) : b.resize(stored, element);
  }
  Value readBits() {
    return LLVM::LoadOp::create(b, bits, pointer, /*alignment=*/1, /*isVolatile=*/true);
  }
  Value swapBits(Value expected, Value value, Ordering ordering) {
    bool acquires = ordering == Ordering::acquire || ordering == Ordering::acq_rel;
    Value outcome = LLVM::AtomicCmpXchgOp::create(
        b, pointer, expected, value, ordering, acquires ? Ordering::acquire : Ordering::monotonic);
    return LLVM::ExtractValueOp::create(b, outcome, ArrayRef<int64_t>{0});
  }

  Value addFloat(Value value, Ordering ordering) {
    auto retry = scf::WhileOp::create(b, bits, readBits(), nullptr, nullptr);
    {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToStart(retry.getBeforeBody());
      Value expected = retry.getBeforeArguments()[0];
      Value sum = arith::AddFOp::create(b, decode(expected), value);
      Value found = swapBits(expected, encode(sum), ordering);
      scf::ConditionOp::create(b, b.compare(Emitter::Predicate::ne, found, expected), found);
      b.setInsertionPointToStart(retry.getAfterBody());
      scf::YieldOp::create(b, retry.getAfterArguments());
    }
    return decode(retry.getResult(0));
  }

  Emitter &b;
  Type element, bits;
  Value pointer;
};

} // namespace

/// Gives `access` where `mask` holds, and `other` elsewhere.
static SmallVector<Value> ifLive(Emitter &b, Value mask, Value other,
                                 function_ref<Value()> access) {
  return b.branch(
      mask, other.getType(), [&] { return SmallVector<Value>{access()}; },
      [&] { return SmallVector<Value>{other}; });
}

Converted convertMemoryAccess(Emitter &b, Operation *op) {
  if (!tt::isAccess(op))
    return std::nullopt;
  Value address = op->getOperand(0);
  ArrayRef<int64_t> shape = shapeOf(address);
  Type element = getElementTypeOrSelf(isa<tt::StoreOp>(op) ? op->getOperand(1) : op->getResult(0));
  auto maskOr = [&](Value mask) { return mask ? mask : b.boolean(true); };

  if (auto load = dyn_cast<tt::LoadOp>(op)) {
    // Triton leaves masked lanes undefined. GPUs give zero, and kernels have come to rely on it.
    Value other = load.getOther() ? load.getOther() : b.zero(element);
    return mapLanes(b, shape, {address, maskOr(load.getMask()), other}, [&](ValueRange in) {
      if (load.getIsVolatile())
        return ifLive(b, in[1], in[2], [&] { return Cell(b, in[0], element).readVolatile(); });
      return SmallVector<Value>{tw::ReadOp::create(b, element, in[0], in[1], in[2])};
    });
  }
  if (auto store = dyn_cast<tt::StoreOp>(op))
    return mapLanes(b, shape, {store.getValue(), address, maskOr(store.getMask())},
                    [&](ValueRange in) {
                      tw::WriteOp::create(b, in[0], in[1], in[2]);
                      return SmallVector<Value>();
                    });
  if (auto update = dyn_cast<tt::AtomicRMWOp>(op))
    return mapLanes(b, shape, {address, update.getVal(), maskOr(update.getMask())},
                    [&](ValueRange in) {
                      return ifLive(b, in[2], b.zero(element), [&] {
                        return Cell(b, in[0], element)
                            .update(update.getAtomicRmwOp(), in[1], orderingOf(update.getSem()));
                      });
                    });
  auto swap = cast<tt::AtomicCASOp>(op);
  return mapLanes(b, shape, {address, swap.getCmp(), swap.getVal()}, [&](ValueRange in) {
    return SmallVector<Value>{
        Cell(b, in[0], element).compareAndSwap(in[1], in[2], orderingOf(swap.getSem()))};
  });
}

} // namespace tilewright
