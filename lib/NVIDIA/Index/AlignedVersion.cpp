// Triton knows of an integer argument only whether 16 divides it. With a row of 4100 halves it
// loads them one by one, and cannot copy them asynchronously, though each row starts on 8 bytes.

#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"
#include "NVIDIA/AxisInfo.h"
#include "NVIDIA/Index/SpecializeIndices.h"
#include "NVIDIA/Index/Versions.h"
#include "NVIDIA/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright::nvidia {

/// The least that an asynchronous copy moves.
constexpr int64_t kLeastCopyBytes = 4;
/// What the version assumes. More would fit fewer sizes, and less would need more instructions.
constexpr int64_t kAssumedBytes = 8;

static int64_t accessBytes(tt::LoadOp load, const AxisInfo &axes) {
  int64_t width = 1;
  for (unsigned axis = 0; axis < cast<RankedTensorType>(load.getType()).getRank(); ++axis)
    width = std::max(width, axes.vectorWidth(load.getPtr(), load.getMask(), axis));
  return width * bytesOf(load.getType());
}

/// The loads in loops that feed a `dot`, and are too narrow to be copied ahead.
static SmallVector<Operation *> narrowOperandLoads(Operation *kernel, const AxisInfo &axes) {
  SmallVector<Value> operands;
  kernel->walk([&](tt::DotOp dot) { operands.append({dot.getA(), dot.getB()}); });
  DenseSet<Value> sources = sourcesOf(operands);
  SmallVector<Operation *> loads;
  kernel->walk([&](tt::LoadOp load) {
    if (sources.contains(load) && isa<RankedTensorType>(load.getPtr().getType()) &&
        load->getParentOfType<scf::ForOp>() && accessBytes(load, axes) < kLeastCopyBytes)
      loads.push_back(load);
  });
  return loads;
}

/// Hints such as `tl.multiple_of(i % n, 128)` are often false, and harmless only as long as no
/// vector crosses `n`. So whatever they are computed from must be aligned too.
static DenseSet<Value> sourcesOfHints(Operation *kernel, const AxisInfo &before,
                                      const AxisInfo &after) {
  SmallVector<Value> hinted;
  kernel->walk([&](Operation *op) {
    if (!isa<tt::LoadOp, tt::StoreOp, tt::AtomicRMWOp>(op))
      return;
    Value pointers = op->getOperand(0);
    auto type = dyn_cast<RankedTensorType>(pointers.getType());
    if (!type || llvm::none_of(llvm::seq(type.getRank()), [&](unsigned axis) {
          return after.vectorWidth(pointers, maskOf(op), axis) >
                 before.vectorWidth(pointers, maskOf(op), axis);
        }))
      return;
    for (Value source : sourcesOf(pointers))
      if (Operation *definition = source.getDefiningOp();
          definition && definition->hasAttr("tt.contiguity"))
        llvm::append_range(hinted, definition->getOperands().take_back());
  });
  return sourcesOf(hinted);
}

bool addAlignedVersion(Operation *kernel) {
  AxisInfo declared(kernel);
  SmallVector<Operation *> loads = narrowOperandLoads(kernel, declared);
  if (loads.empty())
    return false;
  int64_t divisor = kAssumedBytes / bytesOf(loads.front()->getResult(0).getType());
  DenseMap<Value, int64_t> assumed;
  SmallVector<Value> candidates;
  for (Value argument : kernel->getRegion(0).getArguments()) {
    if ((argument.getType().isInteger(32) || argument.getType().isInteger(64)) &&
        declared.of(argument).axes[0].divisibility < divisor) {
      candidates.push_back(argument);
      assumed[argument] = divisor;
    }
  }
  auto gains = [](Operation *load, const AxisInfo &axes) {
    return accessBytes(cast<tt::LoadOp>(load), axes) >= kLeastCopyBytes;
  };
  AxisInfo best(kernel, assumed);
  llvm::erase_if(loads, [&](Operation *load) { return !gains(load, best); });
  Block *block = loads.empty() ? nullptr : blockToVersion(loads);
  if (!block)
    return false;

  // Assume no more than the loads need, so that the test passes as often as it can.
  DenseSet<Value> mustStay = sourcesOfHints(kernel, declared, best);
  for (Value argument : candidates) {
    if (mustStay.contains(argument))
      continue;
    assumed.erase(argument);
    AxisInfo without(kernel, assumed);
    if (!llvm::all_of(loads, [&](Operation *load) { return gains(load, without); }))
      assumed[argument] = divisor;
  }
  llvm::erase_if(candidates, [&](Value argument) { return !assumed.contains(argument); });

  Operation *first = &block->front();
  Emitter builder(loads.front()->getLoc(), first);
  Value isAligned = builder.boolean(true);
  for (Value argument : candidates) {
    Value rest = builder.both(argument, builder.integer(argument.getType(), divisor - 1));
    isAligned = builder.both(builder.compare(arith::CmpIPredicate::eq, rest, 0), isAligned);
  }
  emitRemark(builder.getLoc()) << "added a version for when " << divisor << " divides "
                               << candidates.size() << " of the arguments";
  eraseDeadCode(addVersion(first, isAligned, [&](OpBuilder &inside, IRMapping &copies) {
    // The same value, spelled so that Triton sees its factor.
    builder.setInsertionPointToEnd(inside.getBlock());
    for (Value argument : candidates) {
      Value shift = builder.integer(argument.getType(), llvm::Log2_64(divisor));
      Value quotient = arith::ShRSIOp::create(builder, argument, shift);
      copies.map(argument, builder.mul(quotient, divisor));
    }
  }));
  return true;
}

} // namespace tilewright::nvidia
