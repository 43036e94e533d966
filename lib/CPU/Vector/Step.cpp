#include "CPU/Vector/Step.h"

#include "CPU/Vector/Shuffles.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilewright {

using Holds = LaneTerm::Holds;
using Predicate = Emitter::Predicate;

struct Step::Transfer {
  /// What a store writes, or what a load gives in dead lanes.
  Value data;
  bool isLoad;
};

Values Step::emit(ValueRange accumulators) {
  Values next;
  if (strip.alongLanes)
    next = combineAlongLanes(strip.alongLanes, accumulators);
  // An output may share its buffer with an input, so everything is read first.
  for (tw::WriteOp op : strip.body().getOps<tw::WriteOp>())
    vectorOf(op.getValue());
  for (tw::WriteOp op : strip.body().getOps<tw::WriteOp>())
    write(op);
  return next;
}

Values Step::combineAlongLanes(tw::CombineOp op, ValueRange accumulators) {
  Combiner combiner(b, op);
  Values values = vectorsOf(op.getValues());
  Value isFirst = combiner.identity() ? b.boolean(false) : b.compare(Predicate::eq, lane, 0);
  if (!strip.isScan)
    return combiner.applyUnlessFirst(isFirst, accumulators, values);

  // Only the last combination waits for the step before.
  Values partial = combiner.scan(values);
  for (auto [scalar, vector] :
       llvm::zip(op.getResults(), combiner.applyUnlessFirst(isFirst, accumulators, partial)))
    vectors[scalar] = vector;
  return combiner.applyUnlessFirst(
      isFirst, accumulators, llvm::map_to_vector(partial, [&](Value v) {
        return shuffle(b, v, v, width, [&](int64_t) { return width - 1; });
      }));
}

std::optional<Ramp> Step::rampOf(Value value) {
  if (kind == Kind::Boundary && strip.contains(value) && strip.termOf(value).holds != Holds::Always)
    return std::nullopt;
  return run.rampOf(value);
}

Values Step::vectorsOf(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) { return vectorOf(value); });
}

Value Step::vectorOf(Value value) {
  if (Value known = vectors.lookup(value))
    return known;
  if (std::optional<Ramp> ramp = rampOf(value)) {
    Value vector = splat(b, run.at(*ramp, lane), width);
    if (ramp->stride)
      vector = b.add(vector, b.mul(iota(b, value.getType(), width), splat(b, ramp->stride, width)));
    return vectors[value] = vector;
  }

  Operation *op = value.getDefiningOp();
  Values results;
  if (auto load = dyn_cast<tw::ReadOp>(op)) {
    results = {read(load)};
  } else if (auto combine = dyn_cast<tw::CombineOp>(op)) {
    Value isFirst = b.compare(Predicate::eq, rampOf(combine.getPosition())->origin, 0);
    Values accumulators = vectorsOf(combine.getAccumulators());
    results = Combiner(b, combine)
                  .applyUnlessFirst(isFirst, accumulators, vectorsOf(combine.getValues()));
  } else {
    results = cloneOnVectors(b, *op, vectorsOf(op->getOperands()), width)->getResults();
  }
  for (auto [scalar, vector] : llvm::zip(op->getResults(), results))
    vectors[scalar] = vector;
  return vectors.lookup(value);
}

Value Step::isLive(Emitter &b, Strip &strip, const Run &run, Value mask) {
  Value live = b.boolean(true);
  for (Value conjunct : strip.conjuncts(mask))
    if (std::optional<Ramp> ramp = run.rampOf(conjunct))
      live = b.both(live, ramp->origin);
  return live;
}

/// The part of `mask` that `isLive` leaves out, or all of it at a boundary. Null if there is none.
Value Step::varyingMask(Value mask) {
  Value all;
  for (Value conjunct : strip.conjuncts(mask))
    if (kind == Kind::Boundary || !run.rampOf(conjunct))
      all = all ? b.both(all, vectorOf(conjunct)) : vectorOf(conjunct);
  return all;
}

Value Step::read(tw::ReadOp op) {
  Value other = vectorOf(op.getOther());
  if (kind == Kind::Dead)
    return other;
  Value mask = varyingMask(op.getMask());
  Value live = kind == Kind::Boundary ? b.boolean(true) : isLive(b, strip, run, op.getMask());
  b.setLoc(op.getLoc());
  if (matchPattern(live, m_One()))
    return access({other, true}, op.getAddress(), mask, {}, {})[0];
  if (mask)
    return access({other, true}, op.getAddress(), b.both(mask, splat(b, live, width)), {}, {})[0];

  // A dead run reads memory that holds `other`, so that live and dead runs share their code.
  TypedAttr constant;
  bool isConstant = matchPattern(op.getOther(), m_Constant(&constant));
  Value filler = memory.filledWith(isConstant ? constant : b.getI64IntegerAttr(0));
  Value loaded = access({other, true}, op.getAddress(), {}, live, filler)[0];
  return isConstant ? loaded : b.select(live, loaded, other);
}

void Step::write(tw::WriteOp op) {
  // The loop skips the runs in which a store is dead.
  Value mask = varyingMask(op.getMask());
  b.setLoc(op.getLoc());
  access({vectorOf(op.getValue()), false}, op.getAddress(), mask, {}, {});
}

/// Where `live` is given and false, the access goes to `filler`.
Values Step::access(const Transfer &transfer, Value address, Value mask, Value live, Value filler) {
  Type type = transfer.data.getType();
  int64_t bytes = elementBytes(type);
  SmallVector<Type> results(transfer.isLoad ? 1 : 0, type);

  auto scattered = [&]() -> Values {
    // What is computed here may be in a branch, out of reach for later users.
    llvm::SaveAndRestore visible(vectors);
    Value addresses = vectorOf(address);
    if (live)
      addresses = b.select(live, addresses, splat(b, filler, width));
    if (transfer.isLoad)
      return {memory.gather(addresses, mask, transfer.data)};
    memory.scatter(transfer.data, addresses, mask);
    return {};
  };
  std::optional<Ramp> ramp = run.rampOf(address);
  std::optional<int64_t> stride = strip.termOf(address).stride;
  if (!ramp || !ramp->stride || (stride && stride != bytes && stride != -bytes))
    return scattered();

  bool isReversed = stride == -bytes;
  auto inOrder = [&](Value v) {
    return isReversed ? shuffle(b, v, v, width, [&](int64_t at) { return width - 1 - at; }) : v;
  };
  auto adjacent = [&](Value lanes) -> Values {
    Value origin = ramp->origin, step = b.i64(isReversed ? -bytes : bytes);
    if (live) {
      origin = b.select(live, origin, filler);
      step = b.select(live, step, b.i64(0));
    }
    Value at =
        memory.pointer(b.add(origin, isReversed ? (1 - width) * bytes : 0), b.mul(lane, step));
    if (transfer.isLoad)
      return {inOrder(lanes ? memory.maskedLoad(at, inOrder(lanes), inOrder(transfer.data))
                            : memory.load(type, at))};
    if (lanes)
      memory.maskedStore(inOrder(transfer.data), at, inOrder(lanes));
    else
      memory.store(inOrder(transfer.data), at);
    return {};
  };

  Value isAdjacent = stride ? b.boolean(true) : b.compare(Predicate::eq, ramp->stride, bytes);
  if (!rampOf(address))
    isAdjacent = b.both(isAdjacent, run.isValid());
  if (!mask || memory.canMask(type))
    return b.branch(isAdjacent, results, [&] { return adjacent(mask); }, scattered);
  if (kind == Kind::Boundary)
    return scattered();
  Value isFull = vector::ReductionOp::create(b, vector::CombiningKind::AND, mask);
  return b.branch(b.both(isAdjacent, isFull), results, [&] { return adjacent({}); }, scattered);
}

} // namespace tilewright
