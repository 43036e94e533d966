// Each operation with a join to take apart gets a successor with a wider signature, and its body
// moves there. The old values keep their uses until the end, since the plan speaks of them.

#include "Analysis/DescriptorBoundary.h"
#include "Dialect/TT/Ops.h"
#include "Transforms/PointerParts.h"
#include "Transforms/Transforms.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright {
namespace {

class Decoupler : OpBuilder::Listener {
public:
  explicit Decoupler(Operation *root)
      : plan(root), builder(root->getContext(), this), parts(plan, builder) {}

  void rewrite(Operation *op) {
    if (!changes(op->getResults()) &&
        !(isa<scf::WhileOp>(op) && changes(op->getRegion(0).getArguments()))) {
      for (Region &region : op->getRegions())
        for (Block &block : region)
          rewrite(block);
      return;
    }
    builder.setInsertionPoint(op);
    if (auto select = dyn_cast<arith::SelectOp>(op))
      rewriteSelect(select);
    else
      rewriteRegions(op);
    retired.push_back(op);
  }

  /// Switches every use to the new values, and erases whatever only served the old ones.
  void finish() {
    for (auto [before, after] : replacements)
      before.replaceAllUsesWith(after);
    for (Operation *op : retired)
      erase(op);
    while (!maybeDead.empty())
      if (Operation *op = maybeDead.pop_back_val();
          op->getNumRegions() == 0 && isMemoryEffectFree(op) && isOpTriviallyDead(op))
        erase(op);
  }

private:
  void notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) override {
    maybeDead.insert(op);
  }

  void releaseOperands(Operation *op) {
    for (Value operand : op->getOperands())
      if (Operation *producer = operand.getDefiningOp())
        maybeDead.insert(producer);
  }

  void erase(Operation *op) {
    releaseOperands(op);
    maybeDead.remove(op);
    op->erase();
  }

  bool changes(ValueRange joins) const {
    return llvm::any_of(joins, [&](Value join) { return plan.carried(join) != Carried::Itself; });
  }

  SmallVector<Type> types(ValueRange joins) const {
    SmallVector<Type> all;
    for (Value join : joins)
      llvm::append_range(all, parts.types(join));
    return all;
  }

  /// The operands of `op`, with the last ones split for `joins`.
  SmallVector<Value> splitOperands(Operation *op, ValueRange joins) {
    builder.setInsertionPoint(op);
    releaseOperands(op);
    SmallVector<Value> all = op->getOperands().drop_back(joins.size());
    for (auto [join, value] : llvm::zip(joins, op->getOperands().take_back(joins.size())))
      llvm::append_range(all, parts.split(join, value));
    return all;
  }

  void assemble(ValueRange joins, ValueRange carried) {
    for (Value join : joins) {
      size_t count = parts.types(join).size();
      replacements.emplace_back(join, parts.assemble(join, carried.take_front(count)));
      carried = carried.drop_front(count);
    }
  }

  void rewrite(Block &block) {
    for (Operation &op : llvm::make_early_inc_range(block))
      rewrite(&op);
  }

  void rewriteSelect(arith::SelectOp select) {
    Value condition = parts.scalar(select.getCondition());
    SmallVector<Value> chosen = parts.split(select, select.getTrueValue());
    SmallVector<Value> others = parts.split(select, select.getFalseValue());
    for (auto [part, other] : llvm::zip(chosen, others))
      if (part != other)
        part = arith::SelectOp::create(builder, select.getLoc(), condition, part, other);
    assemble(select.getResult(), chosen);
  }

  void rewriteRegions(Operation *op) {
    // The joins that the operands start, and that a loop's last region yields to.
    ValueRange entry;
    if (auto loop = dyn_cast<LoopLikeOpInterface>(op))
      entry = ArrayRef<BlockArgument>(loop.getRegionIterArgs());

    Operation *successor = builder.insert(Operation::create(
        op->getLoc(), op->getName(), types(op->getResults()), splitOperands(op, entry),
        op->getRawDictionaryAttrs(), op->getPropertiesStorage(), {}, op->getNumRegions()));
    markBoundary(successor, entry);
    for (auto [region, newRegion] : llvm::zip(op->getRegions(), successor->getRegions())) {
      ValueRange arguments = region.getArguments();
      SmallVector<Type> newTypes = types(arguments);
      Block *body =
          builder.createBlock(&newRegion, {}, newTypes, SmallVector(newTypes.size(), op->getLoc()));
      assemble(arguments, body->getArguments());
      body->getOperations().splice(body->end(), region.front().getOperations());
      rewrite(*body);

      Operation *terminator = body->getTerminator();
      bool leaves = isa<scf::IfOp>(op) || isa<scf::ConditionOp>(terminator);
      terminator->setOperands(splitOperands(terminator, leaves ? op->getResults() : entry));
    }
    builder.setInsertionPoint(op);
    assemble(op->getResults(), successor->getResults());
  }

  /// Moves the slots that `loop` lists already to their new places, and adds the new ones.
  void markBoundary(Operation *loop, ValueRange joins) {
    auto listed = loop->getAttrOfType<DenseI32ArrayAttr>(kDescriptorBoundary);
    SmallVector<int32_t> slots;
    int32_t next = 0;
    for (auto [slot, join] : llvm::enumerate(joins)) {
      auto count = static_cast<int32_t>(parts.types(join).size());
      bool isNew = tt::holdsPointers(join.getType()) && changes(join);
      if (isNew || (listed && llvm::is_contained(listed.asArrayRef(), static_cast<int32_t>(slot))))
        llvm::append_range(slots, llvm::seq(next, next + count));
      next += count;
    }
    if (!slots.empty())
      loop->setAttr(kDescriptorBoundary, builder.getDenseI32ArrayAttr(slots));
  }

  PointerPlan plan;
  OpBuilder builder;
  PointerParts parts;
  SmallVector<std::pair<Value, Value>> replacements;
  SmallVector<Operation *> retired;
  llvm::SetVector<Operation *> maybeDead;
};

} // namespace

LogicalResult decouplePointers(Operation *root) {
  if (failed(verifyDescriptorBoundaries(root)))
    return failure();
  Decoupler decoupler(root);
  decoupler.rewrite(root);
  decoupler.finish();
  return success();
}

} // namespace tilewright
