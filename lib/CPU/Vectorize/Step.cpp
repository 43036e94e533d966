#include "CPU/Vectorize/Step.h"

#include "Analysis/Bodies.h"
#include "CPU/Vectorize/Shuffles.h"
#include "Dialect/Generics.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilewright {

using Holds = LaneTerm::Holds;
using Predicate = Emitter::Predicate;

static constexpr int64_t kLongestRowOfFewLines = 1024; // bytes
static_assert(kLongestRowOfFewLines <= MemoryEmitter::kFillerReach);

Values Step::emit(ValueRange accumulators) {
  Values next;
  if (strip.alongLanes)
    next = combineAlongLanes(strip.alongLanes, accumulators);
  // An output may share its buffer with an input, so everything is read first.
  for (tw::WriteOp op : strip.body().getOps<tw::WriteOp>())
    vectorOf(op.getValue());
  for (tw::WriteOp op : strip.body().getOps<tw::WriteOp>())
    write(op, run.firstLane());
  return next;
}

void Step::skipLanesBefore(Value first) {
  Type word = b.getI32Type();
  newLanes = b.compare(Predicate::sge, iota(b, word, width),
                       splat(b, b.resize(b.sub(first, lane), word), width));
}

Value Step::amongNewLanes(Value mask) {
  if (!mask || !newLanes)
    return mask ? mask : newLanes;
  return b.both(mask, newLanes);
}

Values Step::storeInputs(Strip &strip, const Run &run) {
  Values inputs;
  for (tw::WriteOp op : strip.body().getOps<tw::WriteOp>()) {
    llvm::append_range(inputs, ValueRange{op.getValue(), op.getAddress()});
    llvm::append_range(inputs, conjunctsOf(op.getMask()));
  }
  llvm::erase_if(inputs, [&](Value input) { return run.rampOf(input); });
  return inputs;
}

Values Step::load() { return vectorsOf(storeInputs(strip, run)); }

void Step::store(ValueRange loaded, Value phase) {
  for (auto [scalar, vector] : llvm::zip_equal(storeInputs(strip, run), loaded))
    vectors[scalar] = vector;
  for (tw::WriteOp op : strip.body().getOps<tw::WriteOp>())
    write(op, phase);
}

Values Step::combineAlongLanes(tw::CombineOp op, ValueRange accumulators) {
  Combiner combiner(b, op, /*isInOrder=*/!strip.isScan);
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

/// Recomputes the first lane of index arithmetic on scalars, which is much faster than extracting
/// it from the vector.
Value Step::firstLaneOf(Value value) {
  IRMapping scalars;
  return valueAtLane(b, value, {}, scalars, [&](Value part) {
    std::optional<Ramp> ramp = rampOf(part);
    if (ramp)
      scalars.map(part, run.at(*ramp, lane));
    return ramp.has_value();
  });
}

Value Step::isLive(Emitter &b, const Run &run, Value mask) {
  Value live = b.boolean(true);
  for (Value conjunct : conjunctsOf(mask))
    if (std::optional<Ramp> ramp = run.rampOf(conjunct))
      live = b.both(live, ramp->origin);
  return live;
}

/// The part of `mask` that `isLive` leaves out, or all of it at a boundary. Null if there is none.
Value Step::varyingMask(Value mask) {
  Value all;
  for (Value conjunct : conjunctsOf(mask))
    if (kind == Kind::Boundary || !run.rampOf(conjunct))
      all = all ? b.both(all, vectorOf(conjunct)) : vectorOf(conjunct);
  return all;
}

Access Step::accessTo(Operation *op, Value address, Type element, Value mask) {
  AccessForm &form = kind == Kind::Boundary ? strip.forms[op].second : strip.forms[op].first;
  Access access{
      .lane = lane, .width = width, .form = form, .ramp = run.rampOf(address), .mask = mask};
  access.isShortRow = strip.lanes * elementBytes(element) <= kLongestRowOfFewLines;
  access.stride = strip.termOf(address).stride;
  access.rampHolds = rampOf(address) ? b.boolean(true) : run.isValid();
  // Unless a quotient ended the run, a mask did, so the mask of this step is not all true.
  if (kind == Kind::Boundary)
    access.fullness = strip.isPeriodic ? Access::Fullness::Likely : Access::Fullness::Unlikely;
  access.addresses = [this, address] {
    // What is computed here may be in a branch, out of reach for later users.
    llvm::SaveAndRestore visible(vectors);
    return vectorOf(address);
  };
  return access;
}

std::function<Access::Offsets()> Step::offsetsOf(tw::ReadOp op, bool isMasked) {
  using Variation = SplitAddress::Variation;
  if (!strip.triesPermute(op) || width != strip.width)
    return {};
  auto split = SplitAddress::of(op.getAddress(), elementBytes(op.getType()), [&](Value value) {
    std::optional<Ramp> ramp = rampOf(value);
    return !ramp ? Variation::Unknown : ramp->stride ? Variation::Ramp : Variation::Flat;
  });
  if (!split)
    return {};
  bool isFirstLowest = split->ascends && kind == Kind::InRun && !isMasked;
  return [this, split = *split, isFirstLowest] {
    llvm::SaveAndRestore visible(vectors);
    auto sum = [&](ValueRange parts, Value (Step::*valueOf)(Value)) {
      Value total = (this->*valueOf)(parts.front());
      for (Value part : parts.drop_front())
        total = b.add(total, (this->*valueOf)(part));
      return total;
    };
    return Access::Offsets{sum(split.bases, &Step::firstLaneOf),
                           sum(split.offsets, &Step::vectorOf),
                           isFirstLowest ? sum(split.offsets, &Step::firstLaneOf) : Value()};
  };
}

Value Step::distanceOf(Value lookahead) {
  std::optional<Ramp> ramp = lookahead && kind == Kind::InRun ? rampOf(lookahead) : std::nullopt;
  return ramp ? ramp->origin : Value();
}

/// For a step of one vector, which begins at a multiple of its width.
Value Step::readShuffled(Strip::Shuffled read, Type element) {
  Value first = b.createOrFold<arith::XOrIOp>(lane, b.i64(read.bits & -width));
  first = b.createOrFold<arith::ShRUIOp>(first, b.i64(read.shift));
  Value vector = memory.load(
      VectorType::get(std::max<int64_t>(width >> read.shift, 1), element),
      memory.pointer(rampOf(read.address)->origin, b.mul(first, elementBytes(element))));
  return shuffle(b, vector, vector, width,
                 [&](int64_t at) { return (at ^ read.bits) % width >> read.shift; });
}

Value Step::read(tw::ReadOp op) {
  if (strip.shuffledReads.contains(op) && width == strip.width)
    return readShuffled(strip.shuffledReads[op], op.getType());
  Value other = vectorOf(op.getOther());
  if (kind == Kind::Dead)
    return other;
  Value mask = varyingMask(op.getMask());
  // In a lane that an earlier step has done, the address or mask may come from a value that has
  // since been updated in place.
  if (strip.termOf(op.getAddress()).isOpaque() || strip.termOf(op.getMask()).isOpaque())
    mask = amongNewLanes(mask);
  Access access = accessTo(op, op.getAddress(), op.getType(), mask);
  access.offsets = offsetsOf(op, mask != nullptr);
  b.setLoc(op.getLoc());
  if (kind == Kind::Boundary)
    return emitLoad(b, memory, access, other);
  access.lookahead = distanceOf(op.getLookahead());

  Value live = isLive(b, run, op.getMask());
  if (matchPattern(live, m_One()))
    return emitLoad(b, memory, access, other);

  // A dead run reads memory that holds `other`, so that live and dead runs share their code.
  TypedAttr constant;
  bool isConstant = matchPattern(op.getOther(), m_Constant(&constant));
  access.live = live;
  access.filler = memory.filledWith(isConstant ? constant : b.getI64IntegerAttr(0));
  Value loaded = emitLoad(b, memory, access, other);
  return isConstant ? loaded : b.select(live, loaded, other);
}

// The loop skips the runs in which a store is dead.
void Step::write(tw::WriteOp op, Value phase) {
  Value value = vectorOf(op.getValue());
  Access access = accessTo(op, op.getAddress(), op.getValue().getType(), varyingMask(op.getMask()));
  access.phase = phase;
  access.lookahead = distanceOf(op.getLookahead());
  if (newLanes && strip.bufferAccesses.contains(op))
    value = b.select(newLanes, value, emitLoad(b, memory, access, value));
  else
    access.mask = amongNewLanes(access.mask);
  // The steps around a short run store normally, and mixing normal and streaming stores in one
  // cache line is very slow.
  if (kind == Kind::InRun && op.getStreams()) {
    int64_t enough =
        std::min(strip.lanes, tuning.streamedRunBytes / elementBytes(op.getValue().getType()));
    access.streams = b.both(op.getStreams(), b.compare(Predicate::sge, run.length(), enough));
  }
  b.setLoc(op.getLoc());
  emitStore(b, memory, access, value);
}

} // namespace tilewright
