#include "Dialect/Divisions.h"
#include "Dialect/TW/Ops.h"
#include "ToLinalg/Portable/Steps.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilewright {
namespace {

using Predicate = Emitter::Predicate;
using Values = SmallVector<Value>;
/// Nothing keeps the operation.
using Replacement = std::optional<Values>;

Values combine(Emitter &b, tw::CombineOp op) {
  auto step = [&] { return cloneBlock(b, *op.getBody(), op.getOperands().drop_front()); };
  return b.branch(
      b.compare(Predicate::eq, op.getPosition(), 0), op.getResultTypes(),
      [&] { return Values(op.getValues()); }, step);
}

Replacement convert(Emitter &b, tw::ConvertOp op) {
  unsigned from = elementBits(op.getSource().getType()), to = elementBits(op.getType());
  if (from < 16 || to < 16 || from == to || (to < from && op.getTowardZero()))
    return std::nullopt;
  if (to > from)
    return {{arith::ExtFOp::create(b, op.getType(), op.getSource())}};
  return {{arith::TruncFOp::create(b, op.getType(), op.getSource())}};
}

/// libdevice has C's names, and so for the most part has the `math` dialect.
Replacement callMath(Emitter &b, tw::MathOp op) {
  StringRef name = op.getSymbol();
  Type type = op.getType();
  if (!name.consume_front("__nv_") || !(type.isF64() || (type.isF32() && name.consume_back("f"))) ||
      llvm::any_of(op.getOperandTypes(), [&](Type other) { return other != type; }))
    return std::nullopt;
  name = name == "fabs" ? "absf" : name == "pow" ? "powf" : name == "rint" ? "roundeven" : name;
  auto known = RegisteredOperationName::lookup(("math." + name).str(), b.getContext());
  bool takesAsMany =
      known && (op.getNumOperands() == 1   ? known->hasTrait<OpTrait::OneOperand>()
                : op.getNumOperands() == 2 ? known->hasTrait<OpTrait::NOperands<2>::Impl>()
                                           : name == "fma" && op.getNumOperands() == 3);
  if (!takesAsMany || !known->hasTrait<OpTrait::SameOperandsAndResultType>())
    return std::nullopt;
  return Values(b.OpBuilder::create(b.getLoc(), known->getIdentifier(), op.getOperands(), type)
                    ->getResults());
}

void print(Emitter &b, tw::PrintOp op) {
  using Mark = vector::PrintPunctuation;
  auto text = [&](StringRef words) { vector::PrintOp::create(b, words); };
  auto tuple = [&](StringRef opening, ValueRange values) {
    for (auto [number, value] : llvm::enumerate(values)) {
      text(number == 0 ? opening : ", ");
      vector::PrintOp::create(b, value, Mark::NoPunctuation);
    }
    if (!values.empty())
      text(")");
  };
  tuple("pid (", op.getProgram());
  tuple(" idx (", op.getLane());
  text(op.getPrefix());
  Value value = op.getValue();
  // Upstream prints an index without a sign.
  if (value && value.getType().isInteger())
    value = b.resize(value, op.getIsSigned() ? Type(b.getI64Type()) : b.getIndexType(),
                     op.getIsSigned());
  vector::PrintOp::create(b, value, Mark::NewLine);
}

arith::AtomicRMWKind kindOf(LLVM::AtomicBinOp operation) {
  using From = LLVM::AtomicBinOp;
  using To = arith::AtomicRMWKind;
  constexpr std::pair<From, To> kKinds[] = {
      {From::_and, To::andi}, {From::_or, To::ori},   {From::_xor, To::xori},
      {From::add, To::addi},  {From::fadd, To::addf}, {From::max, To::maxs},
      {From::min, To::mins},  {From::umax, To::maxu}, {From::umin, To::minu}};
  for (auto [from, to] : kKinds)
    if (from == operation)
      return to;
  return To::assign;
}

/// The conversion makes each of its LLVM pointers from an address. Upstream lowers the atomics of
/// `memref` with `acq_rel`, the strongest order that Triton has.
Value cellAt(Emitter &b, Value pointer, Type element, const Buffers &buffers) {
  return buffers.view(b, pointer.getDefiningOp<LLVM::IntToPtrOp>().getArg(), element);
}

/// Gives the old value, which is all that the conversion extracts from `op`.
Values compareAndSwap(Emitter &b, LLVM::AtomicCmpXchgOp op, const Buffers &buffers) {
  Value cell = cellAt(b, op.getPtr(), op.getVal().getType(), buffers);
  auto update = memref::GenericAtomicRMWOp::create(b, cell, ValueRange());
  b.setInsertionPointToStart(&update.getRegion().front());
  Value matches = b.compare(Predicate::eq, update.getCurrentValue(), op.getCmp());
  memref::AtomicYieldOp::create(b, b.select(matches, op.getVal(), update.getCurrentValue()));
  return {update.getResult()};
}

Replacement replace(Operation *op, const Buffers &buffers) {
  Emitter b(op);
  return TypeSwitch<Operation *, Replacement>(op)
      .Case([&](tw::ReadOp read) {
        return b.branch(
            read.getMask(), read.getType(),
            [&] {
              return Values{memref::LoadOp::create(
                  b, buffers.view(b, read.getAddress(), read.getType()), ValueRange())};
            },
            [&] { return Values{read.getOther()}; });
      })
      .Case([&](tw::WriteOp write) {
        return b.branch(write.getMask(), {}, [&] {
          Value cell = buffers.view(b, write.getAddress(), write.getValue().getType());
          memref::StoreOp::create(b, write.getValue(), cell, ValueRange());
          return Values();
        });
      })
      .Case([&](LLVM::AtomicRMWOp update) {
        Value cell = cellAt(b, update.getPtr(), update.getType(), buffers);
        return Values{memref::AtomicRMWOp::create(b, kindOf(update.getBinOp()), update.getVal(),
                                                  cell, ValueRange())};
      })
      .Case([&](LLVM::AtomicCmpXchgOp swap) { return compareAndSwap(b, swap, buffers); })
      .Case([&](LLVM::ExtractValueOp old) { return Values{old->getOperand(0)}; })
      .Case([&](tw::CombineOp combiner) { return combine(b, combiner); })
      .Case([&](tw::ConvertOp conversion) { return convert(b, conversion); })
      .Case([&](tw::MathOp call) { return callMath(b, call); })
      .Case([&](tw::AssertOp check) {
        cf::AssertOp::create(b, check.getCondition(), check.getMessage());
        return Values();
      })
      .Case([&](tw::PrintOp line) {
        print(b, line);
        return Values();
      })
      .Default(std::nullopt);
}

} // namespace

void replaceScalarOperations(func::FuncOp kernel, const Buffers &buffers) {
  kernel.walk([&](Operation *op) {
    // Masked-off lanes divide too.
    if (isDivision(op) && getConstantIntValue(op->getOperand(1)).value_or(0) <= 0) {
      guardDivisor(op);
    } else if (Replacement values = replace(op, buffers)) {
      replaceOperation(op, *values);
    }
  });
}

} // namespace tilewright
