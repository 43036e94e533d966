#include "CPU/Check/Shadows.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright {

Type Shadows::typeFor(Value value) {
  return withElement(value.getType(), IntegerType::get(value.getContext(), 32));
}

Shadows::Shadows(Operation *root, function_ref<bool(Value)> needsOne) {
  auto slotsOf = [&](ValueRange values) {
    return llvm::filter_to_vector(llvm::seq<unsigned>(values.size()),
                                  [&](unsigned slot) { return needsOne(values[slot]); });
  };
  // All is decided first, since `needsOne` knows only the values that there are now.
  SmallVector<std::tuple<Operation *, SmallVector<unsigned>, SmallVector<unsigned>>> plan;
  root->walk([&](Operation *op) {
    if (!isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op))
      return;
    SmallVector<unsigned> results(slotsOf(op->getResults())), entries;
    if (auto loop = dyn_cast<scf::WhileOp>(op))
      entries = slotsOf(loop.getBeforeArguments());
    else if (isa<scf::ForOp>(op))
      entries = results;
    if (!entries.empty() || !results.empty())
      plan.emplace_back(op, entries, results);
  });
  for (auto &[op, entries, results] : plan)
    widen(op, entries, results);
}

void Shadows::widen(Block &block, unsigned first, ArrayRef<unsigned> slots) {
  for (unsigned slot : slots) {
    Value argument = block.getArgument(first + slot);
    set(argument, block.addArgument(typeFor(argument), argument.getLoc()));
  }
}

void Shadows::pass(Operation *user, unsigned first, ArrayRef<unsigned> slots) {
  for (unsigned slot : slots) {
    passages.push_back({user, first + slot, user->getNumOperands()});
    user->insertOperands(user->getNumOperands(),
                         Emitter(user).zero(typeFor(user->getOperand(first + slot))));
  }
}

void Shadows::widen(Operation *op, ArrayRef<unsigned> entries, ArrayRef<unsigned> results) {
  SmallVector<Type> types(op->getResultTypes());
  for (unsigned slot : results)
    types.push_back(typeFor(op->getResult(slot)));
  Operation *wider = Emitter(op).insert(Operation::create(
      op->getLoc(), op->getName(), types, op->getOperands(), op->getRawDictionaryAttrs(),
      op->getPropertiesStorage(), {}, op->getNumRegions()));
  for (auto [region, newRegion] : llvm::zip(op->getRegions(), wider->getRegions()))
    newRegion.takeBody(region);
  for (auto [added, slot] : llvm::enumerate(results))
    set(wider->getResult(slot), wider->getResult(op->getNumResults() + added));
  replaceOperation(op, wider->getResults().take_front(op->getNumResults()));

  if (auto counted = dyn_cast<scf::ForOp>(wider)) {
    pass(counted, counted.getNumControlOperands(), entries);
    widen(*counted.getBody(), counted.getNumInductionVars(), entries);
    pass(counted.getBody()->getTerminator(), 0, entries);
  } else if (auto loop = dyn_cast<scf::WhileOp>(wider)) {
    pass(loop, 0, entries);
    widen(*loop.getBeforeBody(), 0, entries);
    pass(loop.getConditionOp(), 1, results);
    widen(*loop.getAfterBody(), 0, results);
    pass(loop.getYieldOp(), 0, entries);
  } else {
    for (Region &side : wider->getRegions())
      pass(side.front().getTerminator(), 0, results);
  }
}

void Shadows::connect(Source source) {
  for (auto [user, from, to] : passages) {
    Emitter b(user);
    user->setOperand(to, source(b, user->getOperand(from)));
  }
}

void Shadows::mirror(Operation *op, unsigned moved, Source source) {
  Emitter b(op);
  SmallVector<Value> operands = op->getOperands();
  for (Value &operand : MutableArrayRef(operands).take_front(moved))
    operand = source(b, operand);
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  copy->setDiscardableAttrs(b.getDictionaryAttr({})); // a value's hints are false of its shadow
  for (auto [result, shadow] : llvm::zip(op->getResults(), copy->getResults())) {
    shadow.setType(typeFor(result));
    set(result, shadow);
  }
}

} // namespace tilewright
