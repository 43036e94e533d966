// Many of LLVM's passes take time in the square of a function's loops and branches. A kernel that
// `tl.static_range` has made long is therefore cut into parts, each of which is worth a call.

#include "Analysis/Places.h"
#include "CPU/ToLLVM/LowerToLlvm.h"
#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilewright {
namespace {

/// Lengths count loops, assertions and the sides of branches.
constexpr int64_t kLongestFunction = 1000, kLongestPart = 200, kShortestPart = 16;

struct Contents {
  int64_t length = 0;
  bool needsEntry = false;

  explicit Contents(Operation *root) {
    root->walk([&](Operation *op) {
      length += isa<tw::AssertOp>(op) ? 1 : op->getNumRegions();
      // A poll's counter and a stack slot must outlive a call, and waits are rare.
      needsEntry |= isa<LLVM::AllocaOp>(op) || (isa_and_present<tw::TWDialect>(op->getDialect()) &&
                                                !isa<tw::AssertOp, tw::PrintOp>(op));
    });
  }
};

using Sequence = SmallVector<Operation *>;

void findSequences(Block &block, SmallVectorImpl<Sequence> &found) {
  Sequence sequence;
  int64_t length = 0;
  auto finish = [&] {
    if (length >= kShortestPart)
      found.push_back(sequence);
    sequence.clear();
    length = 0;
  };
  for (Operation &op : block.without_terminator()) {
    Contents contents(&op);
    if (contents.needsEntry || contents.length > kLongestFunction) {
      finish();
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          findSequences(inner, found);
      continue;
    }
    sequence.push_back(&op);
    length += contents.length;
    if (length >= kLongestPart)
      finish();
  }
  finish();
}

void outline(ArrayRef<Operation *> sequence, func::FuncOp entry, const Twine &name) {
  // LLVM insists on a line for a call between two functions that have line tables.
  Location loc = FileLineColLoc::get(entry.getContext(), "<unknown>", 1, 1);
  if (FileLineColLoc line = userLine(entry.getLoc()))
    loc = line;
  // The part begins inside `entry`, so that the values that it captures are defined above it.
  Emitter b(loc, sequence.front());
  auto part = func::FuncOp::create(b, name.str(), b.getFunctionType({}, {}));
  part.setPrivate();
  part->setAttr("passthrough", b.getStrArrayAttr({"noinline"}));
  part->setAttr("llvm.linkage", b.getAttr<LLVM::LinkageAttr>(LLVM::Linkage::Internal));
  Region &body = part.getBody();
  Block *block = part.addEntryBlock();
  Operation *next = sequence.back()->getNextNode();
  for (Operation *op : sequence)
    op->moveBefore(block, block->end());

  // Constants are copied in both directions, so that they still fold.
  auto isOutside = [&](OpOperand &use) { return !part->isAncestor(use.getOwner()); };
  SmallVector<Value> results;
  b.setInsertionPoint(next);
  for (Operation *op : sequence)
    for (Value result : op->getResults()) {
      if (llvm::none_of(result.getUses(), isOutside))
        continue;
      if (matchPattern(result, m_Constant()))
        result.replaceUsesWithIf(b.clone(*op)->getResult(0), isOutside);
      else
        results.push_back(result);
    }

  SetVector<Value> captured;
  getUsedValuesDefinedAbove(body, captured);
  part->moveBefore(entry);
  SmallVector<Value> arguments;
  b.setInsertionPointToStart(block);
  for (Value value : captured) {
    Value inside = matchPattern(value, m_Constant())
                       ? Value(b.clone(*value.getDefiningOp())->getResult(0))
                       : block->addArgument(arguments.emplace_back(value).getType(), loc);
    replaceAllUsesInRegionWith(value, inside, body);
  }
  arguments.push_back(entry.getArguments().back());
  block->addArgument(arguments.back().getType(), loc);
  b.setInsertionPointToEnd(block);
  SmallVector<Value> returned{b.zero(b.getI32Type())};
  llvm::append_range(returned, results);
  func::ReturnOp::create(b, returned);
  part.setType(b.getFunctionType(block->getArgumentTypes(), ValueRange(returned).getTypes()));

  b.setInsertionPoint(next);
  auto call = func::CallOp::create(b, part, arguments);
  // The runtime keeps only the first message of a launch, which is the part's own.
  tw::AssertOp::create(b, b.compare(Emitter::Predicate::eq, call.getResult(0), 0), "a part failed");
  for (auto [inside, outside] : llvm::zip_equal(results, call.getResults().drop_front()))
    inside.replaceUsesWithIf(outside, isOutside);
}

} // namespace

void outlineParts(func::FuncOp entry) {
  SmallVector<Sequence> sequences;
  if (Contents(entry).length > kLongestFunction)
    findSequences(entry.front(), sequences);
  for (auto [number, sequence] : llvm::enumerate(sequences))
    outline(sequence, entry, entry.getName() + ".part" + Twine(number));
}

} // namespace tilewright
