// Loads whose lanes hold few different values.
//
// A block-scaled matmul loads `scales + columns // group`, which is one number, and Triton gives
// each thread a load for every column of its share of the result. Paged attention loads
// `table + positions // 16`, which is two numbers for 32 positions, and Triton spends a stage of
// its pipeline on them, so that the keys are no longer copied ahead. Scalar loads cost neither.

#include "Analysis/Induction.h"
#include "Analysis/Origins.h"
#include "Dialect/Emitter.h"
#include "GPU/Analysis/Overclaims.h"
#include "GPU/Schedule/Schedule.h"
#include "GPU/Specialize/Alignment.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright::nvidia {

/// The tensors from whose lanes the same lane of `tensor` is computed.
static SmallVector<Value> laneSourcesOf(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (auto carried = dyn_cast<BlockArgument>(tensor)) {
    auto loop = dyn_cast<scf::ForOp>(carried.getOwner()->getParentOp());
    Value step = loop && tt::holdsPointers(tensor.getType()) ? incrementOf(loop, carried) : nullptr;
    auto splat = step ? step.getDefiningOp<tt::SplatOp>() : nullptr;
    if (step && loop.isDefinedOutsideOfLoop(splat ? splat.getSrc() : step))
      return {loop.getTiedLoopInit(carried)->get(), step};
  } else if (isa<tt::BroadcastOp, tt::ExpandDimsOp, tt::AddPtrOp>(op) ||
             (isa<arith::ArithDialect>(op->getDialect()) && !isa<arith::SelectOp>(op) &&
              op->getNumResults() == 1)) {
    return op->getOperands();
  }
  return {};
}

static bool hasScalarLanes(Value tensor) {
  return llvm::all_of(originsOf(tensor, laneSourcesOf), [](Value origin) {
    APInt constant;
    return isa_and_present<tt::SplatOp, tt::MakeRangeOp>(origin.getDefiningOp()) ||
           matchPattern(origin, m_ConstantInt(&constant));
  });
}

static Value laneOf(Emitter &b, Value tensor, int64_t index, IRMapping &made) {
  if (made.contains(tensor))
    return made.lookup(tensor);
  Operation *op = tensor.getDefiningOp();
  Type element = getElementTypeOrSelf(tensor);
  auto sources = llvm::map_to_vector(laneSourcesOf(tensor),
                                     [&](Value source) { return laneOf(b, source, index, made); });
  Value lane;
  if (!op) {
    auto loop = cast<scf::ForOp>(tensor.getParentBlock()->getParentOp());
    auto wide = [&](Value value) { return b.resize(value, b.getI64Type()); };
    Value trip = b.createOrFold<arith::DivSIOp>(
        b.sub(wide(loop.getInductionVar()), wide(loop.getLowerBound())), wide(loop.getStep()));
    lane = tt::AddPtrOp::create(b, element, sources[0], b.mul(trip, wide(sources[1])));
  } else if (auto range = dyn_cast<tt::MakeRangeOp>(op)) {
    lane = b.integer(element,
                     range.getStartAttr().getInt() + index % range.getType().getNumElements());
  } else if (APInt constant; matchPattern(tensor, m_ConstantInt(&constant))) {
    lane = b.integer(element, constant.getSExtValue());
  } else if (isa<tt::SplatOp>(op)) {
    lane = op->getOperand(0);
  } else if (tt::rearrangesLanes(op)) {
    lane = sources[0];
  } else {
    Operation *copy = b.clone(*op);
    copy->setOperands(sources);
    copy->setDiscardableAttrs(b.getDictionaryAttr({}));
    (lane = copy->getResult(0)).setType(element);
  }
  made.map(tensor, lane);
  return lane;
}

/// Makes one scalar load for each of `runs` equal parts of `load`.
static void scalarize(tt::LoadOp load, int64_t runs) {
  remarkOnSchedule(load.getLoc(), true)
      << "operands: scalar loads take the place of this one: " << runs;
  Emitter b(load);
  auto type = cast<RankedTensorType>(load.getType());
  int64_t lanes = type.getNumElements();
  auto flat = RankedTensorType::get({lanes}, b.getI32Type());
  Value place = tt::MakeRangeOp::create(b, flat, 0, lanes), result;
  for (int64_t first = 0; first < lanes; first += lanes / runs) {
    IRMapping made;
    auto scalar = tt::LoadOp::create(b, laneOf(b, load.getPtr(), first, made));
    Value run = tt::SplatOp::create(b, flat.clone(scalar.getType()), scalar);
    result =
        first ? b.select(b.compare(arith::CmpIPredicate::slt, place, first), result, run) : run;
  }
  for (auto [axis, size] : llvm::enumerate(type.getShape()))
    if (size != lanes)
      result = tt::ExpandDimsOp::create(b, result, axis);
  load.replaceAllUsesWith(result);
  load.erase();
}

static SmallVector<tt::LoadOp> candidatesIn(Operation *kernel) {
  SmallVector<tt::LoadOp> loads;
  for (scf::ForOp loop : dotLoopsOf(kernel))
    for (auto load : loop.getOps<tt::LoadOp>())
      if (auto type = dyn_cast<RankedTensorType>(load.getPtr().getType());
          type && type.getNumElements() > 1 &&
          type.getNumElements() == *llvm::max_element(type.getShape()) && !load.getMask() &&
          !load.getIsVolatile() && hasScalarLanes(load.getPtr()))
        loads.push_back(load);
  return loads;
}

/// Into how many equal parts, each with one address, `load` falls.
static int64_t runsOf(tt::LoadOp load, const Assumptions &known) {
  ValueFacts facts = prove(load->getParentOfType<tt::FuncOp>(), known).of(load.getPtr());
  int64_t runs = 1;
  for (auto [axis, size] : llvm::zip(facts.axes, cast<TensorType>(load.getType()).getShape()))
    runs *= llvm::divideCeilSigned(size, axis.constancy);
  return runs;
}

void scalarizeUniformLoads(tt::FuncOp kernel, const SpecializeOptions &options) {
  for (tt::LoadOp load : candidatesIn(kernel))
    if (int64_t runs = runsOf(load, {}); runs <= options.tuning.mostScalarLoads)
      scalarize(load, runs);
}

void guardUniformLoads(Operation *kernel, const SpecializeOptions &options, GuardBuilder &guards) {
  for (tt::LoadOp load : candidatesIn(kernel)) {
    int64_t lanes = cast<TensorType>(load.getType()).getNumElements();
    auto sizes = unalignedArguments(kernel, AxisInfo(kernel), lanes);
    DenseSet<Value> sources = backwardSliceOf({load.getPtr()});
    llvm::erase_if(sizes,
                   [&](Value size) { return !sources.contains(size) || options.isOpaque(size); });
    Assumptions needed = multiplesOf(lanes, sizes);
    for (Value tensor : coneOf(load.getPtr(), laneSourcesOf))
      if (isa_and_present<arith::DivSIOp, arith::RemSIOp>(tensor.getDefiningOp()))
        needed.naturalDivisions.insert(tensor.getDefiningOp());
    if (runsOf(load, needed) > 1 || runsOf(load, {}) == 1)
      continue;

    GuardBuilder::Term holds = guards.constant(1);
    for (Value size : sizes) {
      needed.divisors.erase(size);
      if (runsOf(load, needed) == 1)
        continue;
      needed.divisors[size] = lanes;
      holds = guards.both(holds, guards.less(guards.constant(llvm::Log2_64(lanes) - 1),
                                             guards.make(Step::Twos, guards.boundsOf(size))));
    }
    for (Operation *division : needed.naturalDivisions)
      holds = guards.both(holds, guards.isNatural(division));
    guards.ask(holds, [load](unsigned answer) {
      if (answer)
        scalarize(load, 1);
    });
  }
}

} // namespace tilewright::nvidia
