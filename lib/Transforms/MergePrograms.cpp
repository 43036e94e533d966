#include "Transforms/MergePrograms.h"

#include "Transforms/Utils.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

#include <map>

using namespace mlir;

namespace tilewright {
namespace {

using enum arith::CmpIPredicate;

/// Repeats computations as another program would make them.
struct Neighbour {
  Value id;
  /// What must be repeated. The rest is taken from `copies`, or as it is.
  const DenseSet<Value> *differing;
  IRMapping copies = {};

  Value of(Emitter &b, Value value, function_ref<Value(Value)> shared = nullptr) {
    if (Value copy = copies.lookupOrNull(value))
      return copy;
    if (!differing->contains(value))
      return shared ? shared(value) : value;
    Operation *op = value.getDefiningOp();
    if (isa<tt::GetProgramIdOp>(op))
      return id;
    for (Value input : inputsOf(op))
      copies.map(input, of(b, input, shared));
    b.clone(*op, copies);
    return copies.lookup(value);
  }
};

class Merger {
public:
  explicit Merger(const MergePlan &plan)
      : plan(plan), b(plan.stores.front().first->getLoc(), plan.block->getParentOp()) {}

  SmallVector<scf::ForOp> run();

private:
  /// What has been made so far. A loop's body adds to it, and those additions end with the body.
  struct Scope {
    std::map<std::tuple<void *, int, bool>, Value> stacked;
    IRMapping plain;
    SmallVector<Neighbour, 4> members;
  };
  using Range = std::pair<Value, Value>;

  Value joins(Value other);
  void findMembers();
  Value plainOf(Value value);
  Value ofMember(Value value, int64_t member);
  Value stackedOf(Value value, Stacking stacking);
  Value stack(Value value, Stacking stacking);
  Value spread(Value scalar, RankedTensorType type, int axis);
  Value alongRows(Value column, ArrayRef<int64_t> shape, int axis);
  Value stretched(Value tensor, ArrayRef<int64_t> shape);
  RankedTensorType typeOf(Value value, Stacking stacking) const;
  bool isInBody(Value value) const { return body && body == value.getParentBlock(); }
  void mergeParts(LoopSplit::Parts parts);
  void runApart(scf::ForOp loop, ArrayRef<Range> ranges);
  void rebuild(scf::ForOp loop, Value lower, Value upper, Value step,
               function_ref<std::pair<Value, Value>(Value)> enter);

  const MergePlan &plan;
  Emitter b;
  /// This program, and how many members it has. Beyond those, rows repeat the last member.
  Value id, count;
  /// For each row: its place among the members, and the member whose values it has.
  Value placeOfRow, memberOfRow;
  Scope outer, inner;
  DenseSet<Operation *> loopsApart;
  /// While a loop is rebuilt: its old body and the new loop; if it runs apart, whose turn it is.
  Block *body = nullptr;
  Operation *rebuilt = nullptr;
  Value turn;
  std::optional<Neighbour> current;
};

/// Whether program `other` reaches the block with the keys that this one has. It computes only
/// what that program computes itself, under the same conditions.
Value Merger::joins(Value other) {
  SmallVector<Block *> path{plan.block};
  while (!isa<tt::FuncOp>(path.back()->getParentOp()))
    path.push_back(path.back()->getParentOp()->getBlock());
  Neighbour neighbour{other, &plan.unequal};
  std::function<Value(size_t)> from = [&](size_t depth) {
    Value agrees = b.boolean(true);
    for (Value key : plan.keys)
      if (key.getParentBlock() == path[depth])
        agrees = b.both(b.compare(eq, neighbour.of(b, key), key), agrees);
    if (depth == 0)
      return agrees;
    Value condition = path[depth - 1]->getParentOp()->getOperand(0);
    agrees = b.both(b.compare(eq, neighbour.of(b, condition), condition), agrees);
    return b.branch(
        agrees, agrees.getType(), [&] { return SmallVector<Value>{from(depth - 1)}; },
        [&] { return SmallVector<Value>{b.boolean(false)}; })[0];
  };
  return from(path.size() - 1);
}

/// Puts the rest of the block under a test of whether this program is the first of its run.
void Merger::findMembers() {
  Operation *rest = &plan.block->front();
  for (Value key : plan.keys)
    if (Operation *op = key.getDefiningOp();
        op->getBlock() == plan.block && !op->isBeforeInBlock(rest))
      rest = op->getNextNode();
  b.setInsertionPoint(rest);
  id = tt::GetProgramIdOp::create(b, plan.gridAxis);
  Value programs = tt::GetNumProgramsOp::create(b, plan.gridAxis);
  // Runs do not reach across a multiple of `members`, so a program need look back only one step.
  auto isLinked = [&](Value link, Value other) {
    Value place = b.both(link, b.integer(id.getType(), plan.members - 1));
    Value isInside = b.both(b.compare(ne, place, 0), b.compare(slt, link, programs));
    return b.branch(
        isInside, isInside.getType(), [&] { return SmallVector<Value>{joins(other)}; },
        [&] { return SmallVector<Value>{b.boolean(false)}; })[0];
  };
  auto lead = scf::IfOp::create(b, b.negate(isLinked(id, b.add(id, -1))));
  Block *inside = lead.thenBlock();
  inside->getOperations().splice(inside->begin(), plan.block->getOperations(), rest->getIterator(),
                                 std::prev(plan.block->end()));

  b.setInsertionPointToStart(inside);
  count = b.repeat(b.zero(id.getType()), [&](SmallVector<Value> &state) {
             state[0] = b.add(state[0], 1);
             Value next = b.add(id, state[0]);
             return isLinked(next, next);
           })->getResult(0);
  Value last = b.add(count, -1);
  for (int64_t member = 0; member < plan.members; ++member) {
    Value place = arith::MinSIOp::create(b, last, b.integer(id.getType(), member));
    outer.members.push_back({member ? b.add(id, place) : id, &plan.varying});
  }
  auto column = RankedTensorType::get({plan.rows * plan.members}, id.getType());
  placeOfRow = arith::DivUIOp::create(
      b, tt::MakeRangeOp::create(b, column, 0, column.getDimSize(0)), b.integer(column, plan.rows));
  memberOfRow = arith::MinSIOp::create(b, placeOfRow, tt::SplatOp::create(b, column, last));
}

/// A value that all members share, or in a loop that runs apart, that of the member in turn.
Value Merger::plainOf(Value value) {
  if (current && plan.varying.contains(value))
    return current->of(b, value, [&](Value shared) { return plainOf(shared); });
  if (!isInBody(value))
    return value;
  if (!inner.plain.contains(value)) {
    for (Value input : inputsOf(value.getDefiningOp()))
      inner.plain.map(input, plainOf(input));
    b.clone(*value.getDefiningOp(), inner.plain);
  }
  return inner.plain.lookup(value);
}

Value Merger::ofMember(Value value, int64_t member) {
  Neighbour &neighbour = (rebuilt ? inner : outer).members[member];
  return neighbour.of(b, value, [&](Value shared) { return plainOf(shared); });
}

RankedTensorType Merger::typeOf(Value value, Stacking stacking) const {
  auto type = cast<RankedTensorType>(value.getType());
  SmallVector<int64_t> shape(type.getShape());
  if (stacking.isNewAxis)
    shape.insert(shape.begin() + stacking.axis, 1);
  shape[stacking.axis] = plan.rows * plan.members;
  return type.clone(shape);
}

Value Merger::stretched(Value tensor, ArrayRef<int64_t> shape) {
  RankedTensorType type = cast<RankedTensorType>(tensor.getType()).clone(shape);
  return type == tensor.getType() ? tensor : tt::BroadcastOp::create(b, type, tensor);
}

/// A tensor of `shape` that has the values of `column` along `axis`.
Value Merger::alongRows(Value column, ArrayRef<int64_t> shape, int axis) {
  for (int added = 0; added < std::ssize(shape); ++added)
    if (added != axis)
      column = tt::ExpandDimsOp::create(b, column, added);
  return stretched(column, shape);
}

/// A stacked tensor in which each member's rows hold its `scalar`.
Value Merger::spread(Value scalar, RankedTensorType type, int axis) {
  if (current || !plan.varying.contains(scalar))
    return tt::SplatOp::create(b, type.clone(scalar.getType()), plainOf(scalar));
  Type columnType = withElement(placeOfRow.getType(), scalar.getType());
  Value column;
  for (int64_t member = 0; member < plan.members; ++member) {
    Value own = tt::SplatOp::create(b, columnType, ofMember(scalar, member));
    column = member ? b.select(b.compare(slt, placeOfRow, member), column, own) : own;
  }
  return alongRows(column, type.getShape(), axis);
}

Value Merger::stackedOf(Value value, Stacking stacking) {
  if (stacking.isPlain())
    return plainOf(value);
  auto &made = (isInBody(value) ? inner : outer).stacked;
  std::tuple key{value.getAsOpaquePointer(), stacking.axis, stacking.isNewAxis};
  if (auto found = made.find(key); found != made.end())
    return found->second;
  if (!body || isInBody(value))
    return made[key] = stack(value, stacking);
  // What the loop takes from outside is stacked ahead of it.
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(rebuilt);
  llvm::SaveAndRestore noBody(body, {});
  llvm::SaveAndRestore noLoop(rebuilt, {});
  llvm::SaveAndRestore noMember(current, {});
  return made[key] = stack(value, stacking);
}

Value Merger::stack(Value value, Stacking stacking) {
  RankedTensorType type = typeOf(value, stacking);
  int64_t size =
      stacking.isNewAxis ? 1 : cast<TensorType>(value.getType()).getDimSize(stacking.axis);
  if (size == 1 && !plan.varying.contains(value)) {
    Value once = plainOf(value);
    return stretched(stacking.isNewAxis ? tt::ExpandDimsOp::create(b, once, stacking.axis) : once,
                     type.getShape());
  }
  Operation *op = value.getDefiningOp();
  if (SplatElementsAttr constant; matchPattern(value, m_Constant(&constant)))
    return arith::ConstantOp::create(b, constant.resizeSplat(type));
  if (auto range = dyn_cast<tt::MakeRangeOp>(op)) {
    Value row = tt::MakeRangeOp::create(b, type, 0, type.getDimSize(0));
    return b.add(arith::RemUIOp::create(b, row, b.integer(type, plan.rows)),
                 range.getStartAttr().getInt());
  }
  SmallVector<Value> operands;
  FailureOr<SmallVector<Stacking>> forms = plan.operandsFor(op, stacking);
  for (auto [operand, form] : llvm::zip(op->getOperands(), forms.value_or(SmallVector<Stacking>())))
    operands.push_back(isa<TensorType>(operand.getType()) ? stackedOf(operand, form)
                                                          : spread(operand, type, stacking.axis));
  if (isa<tt::SplatOp, tt::ExpandDimsOp>(op) && operands[0].getType() == type)
    return operands[0];

  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  // A hint speaks of one member's block.
  for (StringRef hint : {"tt.contiguity", "tt.divisibility", "tt.constancy"})
    copy->removeAttr(hint);
  auto &made = (isInBody(value) ? inner : outer).stacked;
  for (auto [old, result] : llvm::zip(op->getResults(), copy->getResults())) {
    result.setType(typeOf(old, stacking));
    made[{old.getAsOpaquePointer(), stacking.axis, stacking.isNewAxis}] = result;
  }
  // The other members' addresses mean nothing in this one's turn.
  if (auto load = dyn_cast<tt::LoadOp>(copy); load && current) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(load);
    Value mask = alongRows(turn, type.getShape(), stacking.axis);
    load.getMaskMutable().assign(load.getMask() ? b.both(load.getMask(), mask) : mask);
  }
  return copy->getResult(cast<OpResult>(value).getResultNumber());
}

/// Makes the merged form of `loop`. `enter` starts its body, and gives the old counter's value and,
/// if the loop runs apart, whether a member begins its turns.
void Merger::rebuild(scf::ForOp loop, Value lower, Value upper, Value step,
                     function_ref<std::pair<Value, Value>(Value)> enter) {
  SmallVector<std::pair<unsigned, Stacking>> carried;
  SmallVector<Value> firsts;
  for (auto [number, old] : llvm::enumerate(loop.getRegionIterArgs())) {
    SmallVector<Stacking, 1> forms = plan.needs.lookup(old);
    if (!plan.varying.contains(old))
      forms.emplace_back();
    for (Stacking form : forms) {
      carried.emplace_back(number, form);
      firsts.push_back(stackedOf(loop.getInitArgs()[number], form));
    }
  }
  auto merged = scf::ForOp::create(b, lower, upper, step, firsts,
                                   [](OpBuilder &, Location, Value, ValueRange) {});
  merged->setLoc(loop.getLoc());
  merged->setDiscardableAttrs(loop->getDiscardableAttrDictionary());
  body = loop.getBody();
  rebuilt = merged;
  inner = {{}, {}, outer.members};
  b.setInsertionPointToStart(merged.getBody());
  auto [counter, isFirstTurn] = enter(merged.getInductionVar());
  inner.plain.map(loop.getInductionVar(), counter);
  for (auto [slot, now, first] : llvm::zip(carried, merged.getRegionIterArgs(), firsts)) {
    Value old = loop.getRegionIterArg(slot.first);
    if (slot.second.isPlain())
      inner.plain.map(old, isFirstTurn ? b.select(isFirstTurn, first, now) : now);
    else
      inner.stacked[{old.getAsOpaquePointer(), slot.second.axis, slot.second.isNewAxis}] = now;
  }

  // In the original's order, which says how early a load is issued and how long a value lives.
  for (Operation &op : loop.getBody()->without_terminator())
    for (Value result : op.getResults())
      for (Stacking form : plan.needs.lookup(result))
        stackedOf(result, form);
  SmallVector<Value> nexts;
  for (auto [slot, now] : llvm::zip(carried, merged.getRegionIterArgs())) {
    auto [number, form] = slot;
    Value next = stackedOf(loop.getYieldedValues()[number], form);
    if (current && !form.isPlain())
      next = b.select(alongRows(turn, cast<TensorType>(now.getType()).getShape(), form.axis), next,
                      now);
    nexts.push_back(next);
  }
  scf::YieldOp::create(b, nexts);
  body = nullptr;
  rebuilt = nullptr;
  current.reset();
  b.setInsertionPointAfter(merged);

  // What members share takes the old result's place, and so is the name of its stacked forms too.
  SmallVector<Value> names(loop.getResults());
  for (auto [slot, result] : llvm::zip(carried, merged.getResults()))
    if (Value &name = names[slot.first]; slot.second.isPlain() && !plan.varying.contains(name))
      std::exchange(name, result).replaceAllUsesWith(result);
  for (auto [slot, result] : llvm::zip(carried, merged.getResults()))
    if (auto [number, form] = slot; !form.isPlain())
      outer.stacked[{names[number].getAsOpaquePointer(), form.axis, form.isNewAxis}] = result;
}

/// One loop takes the iterations of all members in turn.
void Merger::runApart(scf::ForOp loop, ArrayRef<Range> ranges) {
  Value step = loop.getStep(), zero = b.zero(step.getType()), total = zero;
  SmallVector<Value> starts;
  for (auto [member, range] : llvm::enumerate(ranges)) {
    auto [lower, upper] = range;
    Value runs = b.both(b.compare(slt, lower, upper), b.compare(sgt, count, member));
    Value trips = b.add(b.createOrFold<arith::DivUIOp>(b.add(b.sub(upper, lower), -1), step), 1);
    starts.push_back(total);
    total = b.add(total, b.select(runs, trips, zero));
  }
  rebuild(loop, zero, total, b.integer(step.getType(), 1), [&](Value trip) {
    Value member = b.zero(id.getType()), start = zero, lower = ranges[0].first;
    for (int64_t later = 1; later < plan.members; ++later) {
      Value isReached = b.compare(sge, trip, starts[later]);
      member = b.select(isReached, b.integer(id.getType(), later), member);
      start = b.select(isReached, starts[later], start);
      lower = b.select(isReached, ranges[later].first, lower);
    }
    loopsApart.insert(rebuilt);
    current = Neighbour{b.add(id, member), &plan.varying};
    turn = b.compare(eq, memberOfRow, tt::SplatOp::create(b, memberOfRow.getType(), member));
    return std::pair{b.add(lower, b.mul(b.sub(trip, start), step)), b.compare(eq, trip, start)};
  });
}

/// The main loop keeps the iterations that all members have in theirs.
void Merger::mergeParts(LoopSplit::Parts parts) {
  auto [head, main, tail] = parts;
  b.setInsertionPointAfter(tail ? tail : main);
  Value step = main.getStep(), first = ofMember(main.getLowerBound(), 0);
  Value last = ofMember(main.getUpperBound(), 0), isCommon = b.boolean(true);
  for (int64_t member = 1; member < plan.members; ++member) {
    Value lower = ofMember(main.getLowerBound(), member);
    Value offset = b.createOrFold<arith::RemSIOp>(b.sub(lower, first), step);
    isCommon = b.both(isCommon, b.compare(eq, offset, 0));
    first = b.createOrFold<arith::MaxSIOp>(first, lower);
    last = b.createOrFold<arith::MinSIOp>(last, ofMember(main.getUpperBound(), member));
  }
  isCommon = b.both(isCommon, b.compare(slt, first, last));

  SmallVector<Range> heads, tails;
  for (int64_t member = 0; tail && member < plan.members; ++member) {
    Value lower = ofMember((head ? head : main).getLowerBound(), member);
    heads.emplace_back(lower, b.select(isCommon, first, lower));
    tails.emplace_back(b.select(isCommon, last, lower), ofMember(tail.getUpperBound(), member));
  }
  if (head)
    runApart(head, heads);
  rebuild(main, first, tail ? b.select(isCommon, last, first) : last, step,
          [](Value counter) { return std::pair{counter, Value()}; });
  if (tail)
    runApart(tail, tails);
}

SmallVector<scf::ForOp> Merger::run() {
  findMembers();
  for (LoopSplit::Parts parts : plan.loops)
    mergeParts(parts);

  // All operands come before any store, since they may be loaded.
  b.setInsertionPoint(plan.stores.front().first->getBlock()->getTerminator());
  Value isMember = b.compare(eq, placeOfRow, memberOfRow);
  SmallVector<std::array<Value, 3>> operands;
  for (auto [store, form] : plan.stores) {
    Value mask = alongRows(isMember, typeOf(store.getPtr(), form).getShape(), form.axis);
    operands.push_back({stackedOf(store.getPtr(), form), stackedOf(store.getValue(), form),
                        store.getMask() ? b.both(stackedOf(store.getMask(), form), mask) : mask});
  }
  for (auto [stored, made] : llvm::zip(plan.stores, operands)) {
    tt::StoreOp store = stored.first;
    store->moveBefore(store->getBlock()->getTerminator());
    store.getPtrMutable().assign(made[0]);
    store.getValueMutable().assign(made[1]);
    store.getMaskMutable().assign(made[2]);
  }

  // These would keep the old loops alive.
  auto kernel = id.getDefiningOp()->getParentOfType<tt::FuncOp>();
  for (Operation *assumption : findOperations(kernel, isAssumption))
    if (plan.block->findAncestorOpInBlock(*assumption) &&
        (plan.varying.contains(assumption->getOperand(0)) ||
         assumption->getParentOfType<scf::ForOp>()))
      assumption->erase();
  eraseUnusedOperations(kernel);
  return findOperations<scf::ForOp>(kernel, [&](Operation *op) { return loopsApart.contains(op); });
}

} // namespace

SmallVector<scf::ForOp> mergePrograms(const MergePlan &plan) { return Merger(plan).run(); }

} // namespace tilewright
