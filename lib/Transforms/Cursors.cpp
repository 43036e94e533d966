#include "Transforms/Cursors.h"

#include "Analysis/Induction.h"
#include "Analysis/Interval.h"
#include "Analysis/Origins.h"
#include "Transforms/Utils.h"

#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

namespace tilewright {
namespace {

using Ring = CursorBuilder::Ring;
using Predicate = Emitter::Predicate;

/// The innermost loop in which `value` moves steadily, unless it only carries `value` as it is.
scf::ForOp steppingLoop(Value value) {
  Operation *parent = value.getParentBlock()->getParentOp();
  auto loop =
      isa<scf::ForOp>(parent) ? cast<scf::ForOp>(parent) : parent->getParentOfType<scf::ForOp>();
  return loop && !Join::of(value) && stepIn(loop, value).value_or(0) != 0 ? loop : nullptr;
}

/// Whether `value` is best had from the cursor of its first operand.
bool isIncrement(Value value) {
  if (!constantIncrement(value))
    return false;
  Value base = value.getDefiningOp()->getOperand(0);
  return Join::of(base) || isIncrement(base) || !steppingLoop(value);
}

SmallVector<Value> partsOf(Cursor cursor) {
  return cursor.phase ? SmallVector<Value>{cursor.stage, cursor.phase}
                      : SmallVector<Value>{cursor.stage};
}

Cursor makeCursor(MLIRContext *context, Ring ring, function_ref<Value(Type)> makePart) {
  Value stage = makePart(IntegerType::get(context, 32));
  return {stage, ring.hasPhase ? makePart(IntegerType::get(context, 1)) : Value()};
}

Cursor addArguments(Block *block, Ring ring) {
  Location loc = block->getParentOp()->getLoc();
  return makeCursor(loc.getContext(), ring,
                    [&](Type type) { return block->addArgument(type, loc); });
}

void appendOperands(Operation *op, Cursor cursor) {
  op->insertOperands(op->getNumOperands(), partsOf(cursor));
}

} // namespace

Value buildFirstValue(scf::ForOp loop, Value value) {
  if (loop.isDefinedOutsideOfLoop(value))
    return value;
  if (value == loop.getInductionVar())
    return loop.getLowerBound();
  if (auto counter = dyn_cast<BlockArgument>(value))
    return loop.getTiedLoopInit(counter)->get();
  Operation *copy = value.getDefiningOp()->clone();
  for (OpOperand &operand : copy->getOpOperands())
    operand.set(buildFirstValue(loop, operand.get()));
  OpBuilder b(loop);
  b.insert(copy);
  SmallVector<Value> folded;
  if (failed(b.tryFold(copy, folded)) || folded.empty())
    return copy->getResult(0);
  copy->erase();
  return folded.front();
}

bool CursorBuilder::canFollow(Value value, Operation *loop) {
  SetVector<Value> reached;
  reached.insert(value);
  for (size_t next = 0; next < reached.size(); ++next) {
    Value member = reached[next];
    bool isInside = loop->isAncestor(member.getParentBlock()->getParentOp());
    if (!isInside && member == value)
      return false;
    if (!isInside || member.getDefiningOp<arith::ConstantOp>())
      continue;
    if (std::optional<Join> join = Join::of(member))
      for (OpOperand *input : join->inputs)
        reached.insert(input->get());
    else if (isIncrement(member))
      reached.insert(member.getDefiningOp()->getOperand(0));
    else if (steppingLoop(member) != loop)
      return false;
  }
  return true;
}

Cursor &CursorBuilder::memo(Value value, Ring ring) {
  return cursors[{value.getAsOpaquePointer(), ring.capacity, ring.hasPhase}];
}

Cursor CursorBuilder::advance(Emitter &b, Cursor cursor, int64_t steps, Ring ring) {
  int64_t rest = llvm::mod(steps, ring.capacity);
  bool flips = llvm::divideFloorSigned(steps, ring.capacity) % 2 != 0;
  Value next = b.add(cursor.stage, rest), wraps = b.boolean(false);
  if (rest != 0) {
    wraps = b.compare(rest == 1 ? Predicate::eq : Predicate::sge, next, ring.capacity);
    next = b.select(wraps, rest == 1 ? b.zero(next.getType()) : b.add(next, -ring.capacity), next);
  }
  if (!cursor.phase)
    return {next, {}};
  return {next, b.createOrFold<arith::XOrIOp>(cursor.phase, flips ? b.negate(wraps) : wraps)};
}

Cursor CursorBuilder::divide(Emitter &b, Value value, Ring ring) {
  Value capacity = b.integer(value.getType(), ring.capacity);
  Value rest = b.resize(b.createOrFold<arith::RemSIOp>(value, capacity), b.getI32Type());
  Value borrows = isNonNegative(value) ? b.boolean(false) : b.compare(Predicate::slt, rest, 0);
  Value stage = b.select(borrows, b.add(rest, ring.capacity), rest);
  if (!ring.hasPhase)
    return {stage, {}};
  Value parity = b.resize(b.createOrFold<arith::DivSIOp>(value, capacity), b.getI1Type());
  return {stage, b.createOrFold<arith::XOrIOp>(parity, borrows)};
}

Cursor CursorBuilder::addResults(Operation *op, Ring ring) {
  Emitter b(op);
  b.setInsertionPointAfter(op);
  return makeCursor(op->getContext(), ring, [&](Type type) {
    Value standIn = UnrealizedConversionCastOp::create(b, type, ValueRange()).getResult(0);
    return promised[op].emplace_back(standIn);
  });
}

Cursor CursorBuilder::step(Value value, scf::ForOp loop, Ring ring,
                           function_ref<Cursor(Emitter &, Value)> start) {
  Value first = buildFirstValue(loop, value);
  Emitter b(loop);
  Cursor initial = start(b, first);
  Cursor carried = addArguments(loop.getBody(), ring);
  addResults(loop, ring);
  appendOperands(loop, initial);
  Operation *yield = loop.getBody()->getTerminator();
  b.setInsertionPoint(yield);
  appendOperands(yield, advance(b, carried, stepIn(loop, value).value_or(0), ring));
  return memo(value, ring) = carried;
}

Cursor CursorBuilder::restart(Value value, scf::ForOp loop, Ring ring) {
  if (Cursor known = memo(value, ring); known.stage)
    return known;
  return step(value, loop, ring, [&](Emitter &b, Value first) { return divide(b, first, ring); });
}

void CursorBuilder::shadow(Value value, Ring ring) {
  Join join = Join::of(value).value_or(Join());
  Cursor carried;
  if (join.result)
    carried = memo(join.result, ring) = addResults(join.op, ring);
  if (join.argument)
    carried = memo(join.argument, ring) = addArguments(join.argument.getParentBlock(), ring);
  // Following an input may lead back here, or add more state: so claim the operands first.
  SmallVector<std::tuple<Operation *, unsigned, Value>> claimed;
  for (OpOperand *input : join.inputs)
    claimed.emplace_back(input->getOwner(), input->getOwner()->getNumOperands(), input->get());
  for (auto [owner, index, source] : claimed)
    appendOperands(owner, carried);
  for (auto [owner, index, source] : claimed)
    for (Value part : partsOf(follow(source, ring)))
      owner->setOperand(index++, part);
}

Cursor CursorBuilder::follow(Value value, Ring ring) {
  if (Cursor known = memo(value, ring); known.stage)
    return known;
  if (Join::of(value)) {
    shadow(value, ring);
    return memo(value, ring);
  }
  Emitter b(value.getLoc(), value.getContext());
  if (isIncrement(value)) {
    Cursor base = follow(value.getDefiningOp()->getOperand(0), ring);
    if (Cursor known = memo(value, ring); known.stage)
      return known;
    // After the stand-ins of `base`, and before any use of `value`.
    b.setInsertionPointAfterValue(value);
    return memo(value, ring) = advance(b, base, constantIncrement(value).value_or(0), ring);
  }
  if (scf::ForOp loop = steppingLoop(value))
    return step(value, loop, ring, [&](Emitter &, Value first) { return follow(first, ring); });
  b.setInsertionPointAfterValue(value);
  return memo(value, ring) = divide(b, value, ring);
}

void CursorBuilder::finish() {
  for (auto &[op, standIns] : promised) {
    OperationState state(op->getLoc(), op->getName(), op->getOperands(), op->getResultTypes(),
                         op->getAttrs());
    state.addTypes(ValueRange(standIns).getTypes());
    for (Region &region : op->getRegions())
      state.addRegion()->takeBody(region);
    ResultRange results = OpBuilder(op).create(state)->getResults();
    replaceOperation(op, results.drop_back(standIns.size()));
    for (auto [standIn, result] : llvm::zip_equal(standIns, results.take_back(standIns.size()))) {
      standIn.replaceAllUsesWith(result);
      standIn.getDefiningOp()->erase();
    }
  }
  promised.clear();
  cursors.clear();
}

} // namespace tilewright
