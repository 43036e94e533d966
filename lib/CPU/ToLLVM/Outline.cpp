// Many of LLVM's passes take time in the square of a function's loops and branches. A kernel that
// `tl.static_range` has made long is therefore cut into parts, each of which is worth a call.

#include "Analysis/Places.h"
#include "CPU/ToLLVM/Steps.h"
#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilewright {
namespace {

/// In regions, each of which is a loop or one side of a branch.
constexpr int64_t kLongestFunction = 1000, kLongestPart = 200, kShortestPart = 16;

struct Contents {
  int64_t regions = 0;
  bool needsEntry = false;

  explicit Contents(Operation *root) {
    root->walk([&](Operation *op) {
      regions += op->getNumRegions();
      needsEntry |= isa_and_present<tw::TWDialect>(op->getDialect()) || isa<LLVM::AllocaOp>(op);
    });
  }
};

using Stretch = SmallVector<Operation *>;

void findStretches(Block &block, SmallVectorImpl<Stretch> &found) {
  Stretch stretch;
  int64_t regions = 0;
  auto finish = [&] {
    if (regions >= kShortestPart)
      found.push_back(stretch);
    stretch.clear();
    regions = 0;
  };
  for (Operation &op : block.without_terminator()) {
    Contents contents(&op);
    if (contents.needsEntry || contents.regions > kLongestFunction) {
      finish();
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          findStretches(inner, found);
      continue;
    }
    stretch.push_back(&op);
    regions += contents.regions;
    if (regions >= kLongestPart)
      finish();
  }
  finish();
}

func::FuncOp outline(ArrayRef<Operation *> stretch, func::FuncOp entry, const Twine &name) {
  OpBuilder b(entry);
  // LLVM insists on a line for a call between two functions that have line tables.
  Location loc = FileLineColLoc::get(entry.getContext(), "<unknown>", 1, 1);
  if (FileLineColLoc line = userLine(entry.getLoc()))
    loc = line;
  auto part = func::FuncOp::create(b, loc, name.str(), b.getFunctionType({}, {}));
  part.setPrivate();
  Region &body = part.getBody();
  Block *block = part.addEntryBlock();
  Operation *next = stretch.back()->getNextNode();
  for (Operation *op : stretch)
    op->moveBefore(block, block->end());

  // Constants are copied in both directions, so that they still fold.
  auto isOutside = [&](OpOperand &use) { return !part->isAncestor(use.getOwner()); };
  SmallVector<Value> results;
  b.setInsertionPoint(next);
  for (Operation *op : stretch)
    for (Value result : op->getResults()) {
      if (llvm::none_of(result.getUses(), isOutside))
        continue;
      if (op->hasTrait<OpTrait::ConstantLike>())
        result.replaceUsesWithIf(b.clone(*op)->getResult(0), isOutside);
      else
        results.push_back(result);
    }

  SetVector<Value> captured;
  body.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (!body.isAncestor(operand.getParentRegion()))
        captured.insert(operand);
  });
  SmallVector<Value> arguments;
  b.setInsertionPointToStart(block);
  for (Value value : captured) {
    Operation *source = value.getDefiningOp();
    if (source && source->hasTrait<OpTrait::ConstantLike>()) {
      replaceAllUsesInRegionWith(value, b.clone(*source)->getResult(0), body);
    } else {
      arguments.push_back(value);
      replaceAllUsesInRegionWith(value, block->addArgument(value.getType(), loc), body);
    }
  }
  b.setInsertionPointToEnd(block);
  func::ReturnOp::create(b, loc, results);
  part.setType(b.getFunctionType(block->getArgumentTypes(), ValueRange(results).getTypes()));

  b.setInsertionPoint(next);
  auto call = func::CallOp::create(b, loc, part, arguments);
  for (auto [inside, outside] : llvm::zip_equal(results, call.getResults()))
    inside.replaceUsesWithIf(outside, isOutside);
  return part;
}

} // namespace

SmallVector<func::FuncOp> outlineParts(func::FuncOp entry) {
  SmallVector<Stretch> stretches;
  if (Contents(entry).regions > kLongestFunction)
    findStretches(entry.front(), stretches);
  SmallVector<func::FuncOp> parts;
  for (const Stretch &stretch : stretches)
    parts.push_back(outline(stretch, entry, entry.getName() + ".part" + Twine(parts.size())));
  return parts;
}

} // namespace tilewright
