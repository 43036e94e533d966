#include "Dialect/TT/Ops.h"
#include "Dialect/TTG/Ops.h"
#include "GPU/Pipes/BufferUses.h"
#include "GPU/Pipes/Wgmma.h"
#include "GPU/Target/TritonOps.h"

#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace tilewright::nvidia {

static bool staysUnchanged(LoadedBlock read, Operation *load, Operation *user) {
  Operation *last = load->getBlock()->findAncestorOpInBlock(*user);
  for (Operation *op = load; last && op != last->getNextNode(); op = op->getNextNode())
    if (mayOverwrite(op, read))
      return false;
  return last != nullptr;
}

/// Gives the block that `operand` now reads, if any.
static std::optional<LoadedBlock> redirect(OpOperand &operand, const Buffers &buffers) {
  auto [source, isTransposed] = Source::of(operand.get());
  auto load = dyn_cast_or_null<tw::LocalLoadOp>(source);
  if (!load || !load.getOrigin())
    return std::nullopt;
  tw::ViewOp view = accessedView(load);
  LoadedBlock read{view, load.getOriginAttr(), cast<ShapedType>(load.getType()).getShape()};
  const SharedMemory &memory = buffers.find(view.getAlloc())->second;
  // Only 16-bit operands may have anything but the summed dimension last.
  bool isSummedLast = isTransposed == (operand.getOperandNumber() == 1);
  if (memory.layout().swizzle == 0 || (!isSummedLast && elementBits(load.getType()) != 16) ||
      !staysUnchanged(read, load, operand.getOwner()))
    return std::nullopt;
  Emitter b(operand.getOwner());
  operand.set(memory.block(b, view.getStage(), read.origin, read.sizes, isTransposed));
  return read;
}

/// Triton copies a left operand to shared memory if a loop carries it, even though the result of an
/// earlier mma, in 16 bits, is already in the registers that `wgmma` wants.
static void keepInRegisters(Operation *mma) {
  Operation *copy = mma->getOperand(0).getDefiningOp();
  if (!isNamed(copy, "ttg.local_alloc") || copy->getNumOperands() != 1)
    return;
  auto type = cast<RankedTensorType>(copy->getOperand(0).getType());
  auto layout = dyn_cast_or_null<OpaqueAttr>(type.getEncoding());
  if (elementBits(type) != 16 || !layout || !layout.getAttrData().starts_with("nvidia_mma"))
    return;
  std::string text;
  llvm::raw_string_ostream(text)
      << "dot_op<{opIdx = 0, parent = "
      << cast<RankedTensorType>(mma->getResult(0).getType()).getEncoding() << ", kWidth = 2}>";
  Emitter b(mma);
  auto operand = OpaqueAttr::get(layout.getDialectNamespace(), text, b.getNoneType());
  mma->setOperand(
      0, ttg::ConvertLayoutOp::create(b, type.cloneWithEncoding(operand), copy->getOperand(0)));
}

InPlaceReads readInPlace(Operation *kernel, const Buffers &buffers) {
  SmallVector<Operation *> mmas;
  kernel->walk([&](Operation *op) {
    if (isWgmma(op) && propertyOf(op, "isAsync") == 0)
      mmas.push_back(op);
  });
  InPlaceReads reads;
  for (Operation *mma : mmas) {
    Operation *previous = mma->getPrevNode();
    bool readsCopy = false;
    keepInRegisters(mma);
    for (OpOperand &operand : mma->getOpOperands().take_front(2)) {
      if (std::optional<LoadedBlock> read = redirect(operand, buffers))
        reads[mma].push_back(*read);
      else
        readsCopy |= !isa<RankedTensorType>(operand.get().getType());
    }
    if (!readsCopy && isNamed(previous, "ttng.fence_async_shared"))
      previous->erase();
  }
  // This also drops the loads that Triton repeated in another layout.
  kernel->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->use_empty() && (onlyMoves(op) || isa<tw::LocalLoadOp>(op)))
      op->erase();
  });
  return reads;
}

} // namespace tilewright::nvidia
