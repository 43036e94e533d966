#include "CPU/Explain/Explain.h"

#include "Analysis/Bodies.h"
#include "Analysis/Places.h"
#include "Analysis/Provenance.h"
#include "Analysis/Views.h"
#include "CPU/Explain/Notes.h"
#include "CPU/Fusion/Transforms.h"
#include "CPU/Matmul/Matmul.h"
#include "CPU/Memory/Transforms.h"
#include "CPU/Pipeline.h"
#include "Dialect/Generics.h"
#include "Dialect/TT/Ops.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/Utils.h"

#include "mlir/IR/Iterators.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace tilewright {

void Notes::add(Location location, const Twine &topic, const Twine &text) {
  std::string remark = (topic + ": " + text).str();
  FileLineColLoc line = userLine(location);
  if (emitted.emplace(line.getAsOpaquePointer(), remark).second)
    emitRemark(line ? Location(line) : location, remark);
}

StringRef labelOf(Location location) {
  auto labelled = dyn_cast<FusedLocWith<StringAttr>>(location);
  return labelled ? labelled.getMetadata().strref() : "";
}

std::string lineOf(Operation *op) {
  FileLineColLoc line = userLine(op->getLoc());
  return line ? " (line " + std::to_string(line.getLine()) + ")" : "";
}

std::string describeLines(const std::set<unsigned> &lines) {
  std::string text;
  for (unsigned line : lines) {
    if (!lines.contains(line - 1))
      text += (text.empty() ? "" : ", ") + std::to_string(line);
    else if (!lines.contains(line + 1))
      text += "-" + std::to_string(line);
  }
  return (lines.size() == 1 ? "line " : "lines ") + text;
}

std::string describeShape(ArrayRef<int64_t> shape) {
  auto spelled = llvm::map_range(shape, [](int64_t extent) { return std::to_string(extent); });
  return shape.empty() ? "1" : llvm::join(spelled, "x");
}

std::string listOf(ArrayRef<std::string> items) {
  if (items.size() < 2)
    return llvm::join(items, "");
  return llvm::join(items.drop_back(), ", ") + " and " + items.back();
}

static std::string describeTarget(Operation *access) {
  if (accessesBuffer(access))
    return " `buffer`";
  std::string names;
  for (BlockArgument argument : Provenance::of(access->getOperand(0)).arguments) {
    auto name = argument.getLoc()->findInstanceOf<NameLoc>();
    names += names.empty() ? " `" : " or `";
    names += (name ? name.getName().str() : "arg" + std::to_string(argument.getArgNumber())) + "`";
  }
  return names;
}

/// The label rides in the location, which every pass hands on and none looks at. Gives the
/// locations of the atomic and volatile accesses of blocks.
static SmallVector<Location> labelAccesses(ModuleOp module, Notes &notes) {
  SmallVector<Location> laneByLane;
  module.walk([&](Operation *op) {
    if (!isa<tt::LoadOp, tt::StoreOp, tt::AtomicRMWOp, tt::AtomicCASOp>(op))
      return;
    auto load = dyn_cast<tt::LoadOp>(op);
    bool isAtomic = !load && !isa<tt::StoreOp>(op);
    std::string label = (isAtomic ? "atomic" : load ? "load" : "store") + describeTarget(op);
    op->setLoc(
        FusedLoc::get({op->getLoc()}, StringAttr::get(op->getContext(), label), op->getContext()));
    if (tt::isScalarPointer(op->getOperand(0).getType()))
      notes.add(op->getLoc(), label, "scalar: one element");
    else if (isAtomic || (load && load.getIsVolatile()))
      laneByLane.push_back(op->getLoc());
  });
  return laneByLane;
}

static void explainLaneByLane(ModuleOp fused, ArrayRef<Location> accesses, Notes &notes) {
  DenseSet<Location> shared;
  fused.walk([&](Operation *op) {
    if (isSharedSwap(op))
      shared.insert(op->getLoc());
  });
  for (Location access : accesses) {
    StringRef label = labelOf(access);
    notes.add(access, label,
              Twine("lane by lane: vectors cannot be ") +
                  (label.starts_with("atomic") ? "atomic" : "volatile") +
                  (shared.contains(access) ? ", but adjacent lanes share a compare-and-swap" : ""));
  }
}

/// They change no access, and what they load in order to look ahead is not the kernel's doing.
static void dropPrefetches(func::FuncOp kernel) {
  kernel.walk([](tw::ReadOp read) { read.getLookaheadMutable().clear(); });
  kernel.walk([](tw::WriteOp write) { write.getLookaheadMutable().clear(); });
  kernel.walk<WalkOrder::PostOrder, ReverseIterator>([](linalg::GenericOp op) {
    eraseUnusedOperations(op);
    for (OpOperand *input : op.getDpsInputOperands())
      if (!op.payloadUsesValueFromOperand(input)) {
        Emitter b(op);
        input->set(emptyTensor(b, shapeOf(input->get()), getElementTypeOrSelf(input->get())));
      }
    if (isOpTriviallyDead(op))
      op.erase();
  });
}

/// Tiling may leave a smaller block for the last rows.
static void explainProducts(func::FuncOp kernel, Notes &notes) {
  DenseSet<Location> seen;
  kernel.walk([&](linalg::LinalgOp op) {
    if (isMatmul(op) && seen.insert(op.getLoc()).second)
      notes.add(op.getLoc(), "dot",
                "sums blocks of " + describeShape(shapeOf(op.getDpsInits()[0]).take_back(2)) +
                    " in registers");
  });
}

LogicalResult explainForCpu(ModuleOp module, const Target &target) {
  OwningOpRef<ModuleOp> copy = module.clone();
  auto run = [&](function_ref<void(OpPassManager &)> add) {
    PassManager passes(module.getContext());
    add(passes);
    return passes.run(*copy);
  };
  Notes notes;
  if (failed(run(addFlattening)))
    return failure();
  SmallVector<Location> laneByLane = labelAccesses(*copy, notes);

  if (failed(run([&](OpPassManager &passes) { addFusion(passes, target); })))
    return failure();
  explainLaneByLane(*copy, laneByLane, notes);
  for (auto kernel : copy->getOps<func::FuncOp>()) {
    dropPrefetches(kernel);
    explainLoops(kernel, notes);
    markAccesses(kernel);
  }

  if (failed(run([&](OpPassManager &passes) { addTiling(passes, target); })))
    return failure();
  module.getContext()->loadDialect<memref::MemRefDialect>();
  for (auto kernel : copy->getOps<func::FuncOp>()) {
    if (failed(bufferizeIntoArena(kernel)))
      return failure();
    explainProducts(kernel, notes);
    explainAccesses(kernel, target, notes);
  }
  return success();
}

} // namespace tilewright
