#include "CPU/Vectorize/Strip.h"

#include "Analysis/Bodies.h"
#include "Analysis/Origins.h"
#include "CPU/Vectorize/Memory.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tilewright {

static constexpr int64_t kMostVectorsOfShortRow = 4;
/// For a constant divisor below this, dividing in vectors is faster than finding the runs.
static constexpr int64_t kShortestPeriod = 32;
/// With fewer lanes, picking costs more than runs and a gather at their ends do.
static constexpr int64_t kFewestLanesToPermute = 16;

/// Skips the casts and remainders that change no number below `lanes`.
static Value skipIdentities(Value index, int64_t lanes) {
  while (Operation *op = index.getDefiningOp()) {
    APInt modulus;
    bool isCast = isa<arith::IndexCastOp, arith::IndexCastUIOp>(op) &&
                  elementBits(index.getType()) >= 32 && elementBits(op->getOperandTypes()[0]) >= 32;
    bool isRemainder = isa<arith::RemUIOp>(op) &&
                       matchPattern(op->getOperand(1), m_ConstantInt(&modulus)) &&
                       modulus.uge(lanes);
    if (!isCast && !isRemainder)
      break;
    index = op->getOperand(0);
  }
  return index;
}

/// How `index` comes from the lane, if by one `^` or by some `>>` with constants.
static std::optional<Strip::Shuffled> shuffleOf(Value index, int64_t lanes) {
  Strip::Shuffled found;
  APInt constant;
  index = skipIdentities(index, lanes);
  if (auto flip = index.getDefiningOp<arith::XOrIOp>();
      flip && matchPattern(flip.getRhs(), m_ConstantInt(&constant)) && constant.ult(lanes)) {
    found.bits = constant.getSExtValue();
    index = skipIdentities(flip.getLhs(), lanes);
  }
  while (auto shift = index.getDefiningOp<arith::ShRUIOp>()) {
    if (found.bits != 0 || !matchPattern(shift.getRhs(), m_ConstantInt(&constant)) ||
        constant.uge(32 - found.shift))
      return std::nullopt;
    found.shift += constant.getSExtValue();
    index = skipIdentities(shift.getLhs(), lanes);
  }
  if (!index.getDefiningOp<linalg::IndexOp>() || !llvm::isPowerOf2_64(lanes) ||
      (found.bits == 0 && found.shift == 0))
    return std::nullopt;
  return found;
}

Strip::Strip(linalg::GenericOp op, const Target &target) : op(op), target(target) {
  if (SmallVector<int64_t> extents = op.getStaticLoopRanges(); !extents.empty()) {
    axis = innermostAxis(extents);
    lanes = extents[axis];
  }
  if (isVectorizable(op))
    width = std::min<int64_t>(lanes & -lanes, target.lanes());

  Emitter b(op);
  MemoryEmitter memory(b, target);
  Value zero = b.index(0);
  for (auto index : llvm::make_early_inc_range(body().getOps<linalg::IndexOp>()))
    if (index.getDim() != axis)
      index.replaceAllUsesWith(zero);

  auto read = [&](Value element, Value address) {
    auto access = tw::ReadOp::create(b, element.getType(), address, b.boolean(true),
                                     b.zero(element.getType()));
    element.replaceAllUsesWith(access);
    bufferAccesses.insert(access);
    return access;
  };
  body().walk([&](memref::LoadOp load) {
    b.setInsertionPoint(load);
    ValueRange indices = load.getIndices();
    Value address = memory.addressOf(load.getMemRef(), indices);
    std::optional<Shuffled> shuffled;
    if (!indices.empty() && load.getMemRefType().isLastDimUnitStride())
      shuffled = shuffleOf(indices.back(), lanes);
    tw::ReadOp access = read(load, address);
    // The last index is the last term of the address.
    if (shuffled && (shuffled->address = address.getDefiningOp()->getOperand(0)) &&
        StrideAnalysis().along(shuffled->address, axis).isUniform())
      shuffledReads[access] = *shuffled;
  });

  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    if (op.isDpsInit(&operand) && width > 1 && !map.isFunctionOfDim(axis)) {
      b.setInsertionPoint(op);
      totals.push_back(memory.addressOf(operand.get()));
      alongLanes = firstInBody<tw::CombineOp>(op);
      continue;
    }
    b.setInsertionPointToStart(&body());
    Value address = memory.addressOf(
        operand.get(), llvm::map_to_vector(map.getResults(), [&](AffineExpr index) -> Value {
          return index.isFunctionOfDim(axis) ? linalg::IndexOp::create(b, axis) : zero;
        }));
    read(op.getMatchingBlockArgument(&operand), address);
    if (op.isDpsInit(&operand)) {
      b.setInsertionPoint(body().getTerminator());
      bufferAccesses.insert(tw::WriteOp::create(b, op.getMatchingYieldValue(&operand)->get(),
                                                address, b.boolean(true)));
    }
  }
  eraseUnusedOperations(op);
  isScan = alongLanes && !alongLanes.getResult(0).hasOneUse();

  hasExactRuns = !alongLanes && shuffledReads.empty() && lanes > width;

  for (tw::WriteOp write : body().getOps<tw::WriteOp>()) {
    track(write.getAddress());
    for (Value conjunct : conjunctsOf(write.getMask()))
      track(conjunct);
  }
  for (tw::ReadOp access : body().getOps<tw::ReadOp>()) {
    // A clamp would cut each row into three runs, two of them tiny.
    if (triesPermute(access) &&
        termOf(access.getAddress()).stride == elementBytes(access.getType()))
      trackUpToClamps(access.getAddress());
    else
      track(access.getAddress());
    for (Value conjunct : conjunctsOf(access.getMask())) {
      // Where loads can be masked, a padded border or part of a short row is not worth a run.
      if (memory.canMask(access.getType()) && !termOf(conjunct).isUniform() &&
          (lanes <= kMostVectorsOfShortRow * width || isComparisonOfRemainder(conjunct)))
        trackDivisions(conjunct);
      else
        track(conjunct);
    }
    track(access);
    if (access.getLookahead())
      track(access.getLookahead());
  }
}

bool Strip::triesPermute(tw::ReadOp read) {
  if (!target.permute || elementBits(read.getType()) > 32 || width != target.lanes())
    return false;
  LaneTerm term = termOf(read.getAddress());
  bool isUnspaced = term.isFlat() || term.stride == elementBytes(read.getType());
  bool besideRuns =
      term.holds == LaneTerm::Holds::InRuns && isUnspaced && width >= kFewestLanesToPermute;
  return (term.isOpaque() || besideRuns) && !bufferAccesses.contains(read) &&
         isIndexArithmetic(op, read.getAddress());
}

/// The operations that `value`, which is not opaque, gets its stride from.
SmallVector<Operation *> Strip::varyingSources(Value value) {
  auto varyingOperands = [&](Value moving) {
    return llvm::filter_to_vector(moving.getDefiningOp()->getOperands(),
                                  [&](Value operand) { return !termOf(operand).isFlat(); });
  };
  return llvm::map_to_vector(coneOf(value, varyingOperands),
                             [](Value moving) { return moving.getDefiningOp(); });
}

bool Strip::isComparisonOfRemainder(Value mask) {
  return mask.getDefiningOp<arith::CmpIOp>() && contains(mask) && !termOf(mask).isOpaque() &&
         llvm::any_of(varyingSources(mask), Division::match);
}

bool Strip::hasClampedRemainder(Value value) {
  return !termOf(value).isFlat() && llvm::any_of(varyingSources(value), [&](Operation *source) {
    return isa<arith::MinSIOp, arith::MaxSIOp>(source) &&
           llvm::any_of(varyingSources(source->getResult(0)), Division::match);
  });
}

void Strip::trackUpToClamps(Value value) {
  if (!hasClampedRemainder(value))
    return track(value);
  if (searched.insert(value).second)
    for (Value operand : value.getDefiningOp()->getOperands())
      trackUpToClamps(operand);
}

void Strip::track(Value value) {
  if (!contains(value) || !value.getDefiningOp())
    return;
  if (termOf(value).isOpaque())
    return trackDivisions(value);
  if (!tracked.insert(value).second)
    return;
  Operation *source = value.getDefiningOp();
  isPeriodic |= Division::match(source) && !termOf(source->getOperand(0)).isFlat();
  for (Value operand : source->getOperands())
    track(operand);
}

/// Even for an address that is gathered, runs save its divisions and the arithmetic on their
/// quotients.
void Strip::trackDivisions(Value value) {
  Operation *source = value.getDefiningOp();
  if (!source || !contains(value) ||
      !isa<arith::ArithDialect, math::MathDialect>(source->getDialect()) ||
      !searched.insert(value).second)
    return;
  std::optional<Division> division = Division::match(source);
  if (division && division->divisor.value_or(kShortestPeriod) >= kShortestPeriod &&
      !termOf(value).isOpaque())
    return track(value);
  for (Value operand : source->getOperands())
    trackDivisions(operand);
  if (llvm::all_of(source->getOperands(),
                   [&](Value in) { return isTracked(in) && termOf(in).isFlat(); }))
    track(value);
}

bool Strip::isTracked(Value value) {
  return termOf(value).holds == LaneTerm::Holds::Always || tracked.contains(value) ||
         !contains(value);
}

} // namespace tilewright
