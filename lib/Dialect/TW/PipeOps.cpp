#include "Dialect/TW/PipeOps.h"

#include "Dialect/TT/Ops.h"

#include "mlir/IR/Matchers.h"

#define GET_OP_CLASSES
#include "Dialect/TW/PipeOps.cpp.inc"

using namespace mlir;

namespace tilewright::tw {

std::optional<Slot> Slot::of(Operation *op) {
  if (auto view = dyn_cast<ViewOp>(op); view && view.getPipe())
    return Slot{view.getPipe().getDefiningOp<PipeOp>(), view.getStage(), view.getPhase(),
                view.getReader()};
  if (!isa<AcquireOp, CommitOp, WaitOp, ReleaseOp>(op))
    return std::nullopt;
  Slot slot{op->getOperand(0).getDefiningOp<PipeOp>(), op->getOperand(1), op->getOperand(2), {}};
  if (auto reader = op->getAttrOfType<IntegerAttr>("reader"))
    slot.reader = reader.getInt();
  return slot;
}

int64_t AllocOp::getBytes() {
  return getTensor().getNumElements() * getTensor().getElementTypeBitWidth() / 8;
}

LogicalResult AllocOp::verify() {
  ShapedType type = getTensor();
  if (!type.getElementType().isIntOrFloat() || type.getElementTypeBitWidth() < 8)
    return emitOpError("must hold numbers of at least 8 bits");
  if (type.getRank() == 0 || type.getDimSize(0) < 1 ||
      !llvm::all_of(type.getShape().drop_front(getStaged() ? 1 : 0), llvm::isPowerOf2_64))
    return emitOpError("needs dimensions that are powers of two, apart from a number of slots");
  return success();
}

LogicalResult PipeOp::verify() {
  for (Value field : getFields()) {
    auto buffer = field.getDefiningOp<AllocOp>();
    if (!buffer || !buffer.getStaged() || buffer.getTensor().getDimSize(0) != getCapacity())
      return emitOpError("needs fields that are staged buffers of ") << getCapacity() << " slots";
  }
  return success();
}

static LogicalResult verifyStage(Operation *op, Value stage, int64_t slots) {
  if (APInt known; matchPattern(stage, m_ConstantInt(&known)) && known.uge(slots))
    return op->emitOpError("uses stage ") << known.getSExtValue() << " of " << slots;
  return success();
}

static LogicalResult verifySlot(Operation *op) {
  std::optional<Slot> slot = Slot::of(op);
  if (!slot)
    return success();
  if (!slot->pipe)
    return op->emitOpError("needs the result of a 'tw.pipe'");
  if (slot->reader >= slot->pipe.getReaders().size())
    return op->emitOpError("names a reader that pipe '") << slot->pipe.getLabel() << "' lacks";
  return verifyStage(op, slot->stage, slot->pipe.getCapacity());
}

static LogicalResult verifyReusableSlot(Operation *op, Value pipe) {
  if (failed(verifySlot(op)))
    return failure();
  if (pipe.getDefiningOp<PipeOp>().getOneShot())
    return op->emitOpError("does not apply to a one-shot pipe");
  return success();
}

LogicalResult AcquireOp::verify() { return verifyReusableSlot(*this, getPipe()); }
LogicalResult ReleaseOp::verify() { return verifyReusableSlot(*this, getPipe()); }
LogicalResult WaitOp::verify() { return verifySlot(*this); }

LogicalResult CommitOp::verify() {
  return getClosing() ? verifyReusableSlot(*this, getPipe()) : verifySlot(*this);
}

LogicalResult ViewOp::verify() {
  AllocOp buffer = getAlloc();
  if (!buffer)
    return emitOpError("needs the result of a 'tw.alloc'");
  if (!tt::isScalarPointer(getType()) ||
      tt::getPointeeType(getType()) != buffer.getTensor().getElementType())
    return emitOpError("must point to the buffer's elements");
  if (getStage() && !buffer.getStaged())
    return emitOpError("selects a slot of a buffer that is not staged");
  if (!getPipe())
    return success();
  if (!getStage() || !getPhase())
    return emitOpError("needs a stage and a phase with its pipe");
  if (failed(verifySlot(*this)))
    return failure();
  if (!llvm::is_contained(getPipe().getDefiningOp<PipeOp>().getFields(), getBuffer()))
    return emitOpError("needs a buffer that is a field of its pipe");
  return success();
}

LogicalResult WarpSpecializeOp::verify() {
  if ((*this)->getParentOfType<WarpSpecializeOp>())
    return emitOpError("cannot be used inside a partition");
  if (getPartitions().size() != getWarps().size() + 1 || getWarps().size() != getRegisters().size())
    return emitOpError("needs a number of warps and of registers for each worker");
  if (!llvm::all_of(getWarps(), llvm::isPowerOf2_32))
    return emitOpError("needs numbers of warps that are powers of two");
  for (Region &partition : getPartitions()) {
    auto finish =
        partition.front().empty() ? FinishOp() : dyn_cast<FinishOp>(partition.front().back());
    TypeRange expected =
        partition.getRegionNumber() == 0 ? TypeRange(getResultTypes()) : TypeRange();
    if (!finish || finish.getValues().getTypes() != expected)
      return emitOpError("takes its results from its first partition, and from no other");
  }
  return success();
}

static LogicalResult verifyAccess(Operation *op, ValueRange lanes, bool hasOrigin) {
  if (!op->getOperand(0).getDefiningOp<ViewOp>())
    return op->emitOpError("needs the result of a 'tw.view'");
  if (lanes.size() != 2 && !(hasOrigin && lanes.empty()))
    return op->emitOpError("needs an origin, or offsets and a mask");
  return success();
}

LogicalResult LocalLoadOp::verify() {
  return verifyAccess(*this, getLanes(), getOrigin().has_value());
}

LogicalResult LocalStoreOp::verify() {
  return verifyAccess(*this, getLanes(), getOrigin().has_value());
}

LogicalResult CopyOutOp::verify() { return verifyAccess(*this, {}, /*hasOrigin=*/true); }

LogicalResult CopyInOp::verify() {
  auto view = getView().getDefiningOp<ViewOp>();
  if (!view || !view.getPipe() || view.getReader())
    return emitOpError("needs a writer's view of a slot");
  return success();
}

LogicalResult FailOp::verify() {
  if (getLines().size() != getNumbers().size())
    return emitOpError("needs one number for each line");
  return success();
}

} // namespace tilewright::tw
