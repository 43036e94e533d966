#include "Interop/NewerOperations.h"

#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

#include <optional>

using namespace mlir;

namespace tilewright {

using Replacement = std::optional<SmallVector<Value>>;

/// The strongest ordering and scope stand for all.
static Value atomically(Emitter &b, tt::RMWOp update, Value pointer, Value value, Value mask) {
  return tt::AtomicRMWOp::create(b, value.getType(), update, pointer, value, mask,
                                 tt::MemSemantic::ACQUIRE_RELEASE, tt::MemSyncScope::SYSTEM);
}

/// An atomic `or` with no bits set reads a value of any type and leaves it as it is.
static Value loadAtomically(Emitter &b, Value pointer, Value mask) {
  return atomically(b, tt::RMWOp::OR, pointer, b.zero(tt::getPointeeType(pointer.getType())), mask);
}

static Value anyLane(Emitter &b, Value flags) {
  Type flag = b.getI1Type();
  while (auto tensor = dyn_cast<RankedTensorType>(flags.getType())) {
    Type rest = tensor.getRank() > 1 ? Type(tensor.clone(tensor.getShape().drop_front())) : flag;
    auto reduce = tt::ReduceOp::create(b, TypeRange{rest}, ValueRange{flags}, /*axis=*/0U);
    OpBuilder::InsertionGuard guard(b);
    Block *body = b.createBlock(&reduce.getCombineOp(), {}, {flag, flag}, {b.getLoc(), b.getLoc()});
    tt::ReduceReturnOp::create(b, b.either(body->getArgument(0), body->getArgument(1)));
    flags = reduce->getResult(0);
  }
  return flags;
}

/// Loops until every lane has once held its expected value.
static Value poll(Emitter &b, Value pointer, Value expected) {
  Value all = b.integer(tt::getI1SameShape(expected.getType()), -1);
  b.repeat(all, [&](SmallVector<Value> &state) {
    Value &waiting = state[0];
    Value seen = loadAtomically(b, pointer, waiting);
    waiting = b.both(waiting, b.compare(Emitter::Predicate::ne, seen, expected));
    return anyLane(b, waiting);
  });
  return all;
}

static Replacement expand(Operation *op) {
  Emitter b(op);
  OperandRange in = op->getOperands();
  auto is = [&](StringRef name, unsigned operands, unsigned results) {
    return op->getName().getStringRef() == name && in.size() == operands &&
           op->getNumResults() == results;
  };
  // A launch starts only after the one before it has ended.
  if (is("tt.grid_dependency_wait", 0, 0) || is("tt.grid_dependency_launch_dependents", 0, 0))
    return SmallVector<Value>();
  if (is("tt.approx_divf", 2, 1))
    return {{arith::DivFOp::create(b, in[0], in[1])}};

  // These operations are unregistered, so nothing has verified them.
  if (in.empty() || !tt::isScalarPointer(getElementTypeOrSelf(in[0])))
    return std::nullopt;
  Type element = tt::getPointeeType(getElementTypeOrSelf(in[0]));
  if (element.isIntOrFloat() && (is("tt.atomic_load", 1, 1) || is("tt.atomic_load", 2, 1)))
    return {{loadAtomically(b, in[0], in.size() > 1 ? in[1] : Value())}};
  if (is("tt.atomic_store", 2, 0) || is("tt.atomic_store", 3, 0)) {
    atomically(b, tt::RMWOp::XCHG, in[0], in[1], in.size() > 2 ? in[2] : Value());
    return SmallVector<Value>();
  }
  if (element.isInteger() && is("tt.atomic_poll", 2, 1) &&
      in[1].getType() == tt::getPointeeType(in[0].getType()))
    return {{poll(b, in[0], in[1])}};
  return std::nullopt;
}

bool expandNewerOperations(ModuleOp module) {
  bool changed = false;
  module.walk([&](Operation *op) {
    if (op->isRegistered())
      return;
    op->getContext()->loadDialect<arith::ArithDialect, scf::SCFDialect>();
    if (Replacement values = expand(op)) {
      op->replaceAllUsesWith(*values);
      op->erase();
      changed = true;
    }
  });
  return changed;
}

} // namespace tilewright
