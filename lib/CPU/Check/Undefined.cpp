#include "Analysis/Exchange.h"
#include "Analysis/Origins.h"
#include "Analysis/Provenance.h"
#include "CPU/Check/InsertChecks.h"
#include "CPU/Check/Shadows.h"
#include "Dialect/Generics.h"

using namespace mlir;

namespace tilewright {
namespace {

using Predicate = Emitter::Predicate;

bool mayDivideByZero(Operation *op) {
  return isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp, arith::CeilDivSIOp,
             arith::CeilDivUIOp, arith::FloorDivSIOp>(op) &&
         !matchPattern(op->getOperand(1), m_NonZero());
}

/// Whether some lane of the result of `op` may be undefined, though its operands are not.
bool isSource(Operation *op, uint32_t checks) {
  auto load = dyn_cast<tt::LoadOp>(op);
  return ((checks & check::Division) && mayDivideByZero(op)) ||
         ((checks & check::Bounds) && isa<tt::GatherOp>(op)) ||
         ((checks & check::Masked) && load && load.getMask() && !load.getOther());
}

bool isControlFlow(Operation *op) { return isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op); }

/// In program order, without the regions that work on single lanes.
SmallVector<Operation *> operationsOf(tt::FuncOp kernel) {
  SmallVector<Operation *> operations;
  kernel.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    operations.push_back(op);
    return isa<tt::ReduceOp, tt::ScanOp, tt::MapElementwiseOp>(op) ? WalkResult::skip()
                                                                   : WalkResult::advance();
  });
  return operations;
}

/// The operands that the results of `op`, which is no control flow, are computed from.
SmallVector<Value> inputsOf(Operation *op) {
  if (auto load = dyn_cast<tt::LoadOp>(op); load && load.getMask() && load.getOther())
    return {load.getOther()};
  if (op->getNumResults() != 0 && isMemoryEffectFree(op))
    return op->getOperands();
  return {};
}

/// The values that may depend on an undefined one.
DenseSet<Value> findSuspects(ArrayRef<Operation *> operations, uint32_t checks) {
  DenseSet<Value> suspects;
  auto includesOne = [&](ArrayRef<Value> values) {
    return llvm::any_of(values, [&](Value value) { return suspects.contains(value); });
  };
  for (size_t before = -1; std::exchange(before, suspects.size()) != suspects.size();) {
    for (Operation *op : operations) {
      if (!isControlFlow(op)) {
        if (isSource(op, checks) || includesOne(inputsOf(op)))
          suspects.insert_range(op->getResults());
        continue;
      }
      for (Value join : valuesDefinedBy(op))
        if (includesOne(forwardedFrom(join)))
          suspects.insert(join);
    }
  }
  return suspects;
}

/// In here, a null code stands for zero in every lane.
class Tracker {
public:
  Tracker(tt::FuncOp kernel, Probes &probes, uint32_t checks, const DenseSet<Value> &suspects)
      : probes(probes), checks(checks), b(kernel),
        codes(kernel, [&](Value value) { return suspects.contains(value); }) {}

  LogicalResult run(tt::FuncOp kernel, const DenseSet<Operation *> &ignored) {
    for (Operation *op : operationsOf(kernel)) {
      b.setInsertionPoint(op);
      b.setLoc(op->getLoc());
      if (!ignored.contains(op))
        test(op);
      if (!isControlFlow(op))
        propagate(op);
      if (nextCode > INT32_MAX)
        return op->emitError("the kernel has too many lanes to check");
    }
    codes.connect([&](Emitter &at, Value value) { return codeOrZero(at, value); });
    return success();
  }

private:
  Value codeOrZero(Emitter &at, Value value) {
    return codes.of(value) ? codes.of(value) : at.zero(Shadows::typeFor(value));
  }

  Value either(Value first, Value second) {
    if (!first || !second)
      return first ? first : second;
    return b.createOrFold<arith::MaxUIOp>(first, second);
  }

  Value anyOf(ValueRange values) {
    Value code;
    for (Value value : values)
      code = either(code, codes.of(value));
    return code;
  }

  Value onlyWhere(Value condition, Value code) {
    return code && condition ? b.select(condition, code, b.zero(code.getType())) : code;
  }

  /// A scalar code in every lane of `value`.
  Value spread(Value code, Value value) {
    Type type = Shadows::typeFor(value);
    return code && code.getType() != type ? tt::SplatOp::create(b, type, code) : code;
  }

  template <typename ReturnOp, typename Combiner = arith::MaxUIOp>
  Value withCombiner(Operation *op) {
    OpBuilder::InsertionGuard guard(b);
    Type code = b.getI32Type();
    Block *body = b.createBlock(&op->getRegion(0), {}, {code, code}, {b.getLoc(), b.getLoc()});
    ReturnOp::create(b, b.createOrFold<Combiner>(body->getArgument(0), body->getArgument(1)));
    return op->getResult(0);
  }

  template <typename Combiner = arith::MaxUIOp>
  Value along(Value code, unsigned axis) {
    SmallVector<int64_t> shape(shapeOf(code));
    shape.erase(shape.begin() + axis);
    Type type = b.getI32Type();
    return withCombiner<tt::ReduceReturnOp, Combiner>(tt::ReduceOp::create(
        b, TypeRange(shape.empty() ? type : RankedTensorType::get(shape, type)), code, axis));
  }

  Value overall(Value code) {
    while (code && !shapeOf(code).empty())
      code = along(code, 0);
    return code;
  }

  /// What each line of `operand` along `axis` gives to the whole of that line in `result`.
  template <typename Combiner = arith::MaxUIOp>
  Value ofLines(Value operand, unsigned axis, Value result) {
    if (!codes.of(operand))
      return {};
    Value line = tt::ExpandDimsOp::create(b, along<Combiner>(codes.of(operand), axis), axis);
    return tt::BroadcastOp::create(b, Shadows::typeFor(result), line);
  }

  /// New codes for the lanes of the result of `op` in which `isUndefined` holds.
  Value blame(Operation *op, check::Action action, Value isUndefined) {
    auto first = static_cast<uint32_t>(nextCode);
    probes.addSite({.action = action, .number = first}, op, shapeOf(isUndefined));
    int64_t lanes = ShapedType::getNumElements(shapeOf(isUndefined));
    nextCode += lanes;
    Value own = b.integer(Shadows::typeFor(isUndefined), first);
    if (lanes > 1) {
      Value lane =
          tt::MakeRangeOp::create(b, RankedTensorType::get(lanes, b.getI32Type()), 0, lanes);
      if (lane.getType() != own.getType())
        lane = tt::ReshapeOp::create(b, own.getType(), lane, false, false);
      own = b.add(own, lane);
    }
    return onlyWhere(isUndefined, own);
  }

  Value ofDivision(Operation *op) {
    Value own = blame(op, check::Action::Division, b.compare(Predicate::eq, op->getOperand(1), 0));
    // Of two in a row, the first is to blame: it made the divisor arbitrary.
    Value earlier = anyOf(op->getOperands());
    return earlier ? b.select(b.compare(Predicate::ne, earlier, 0), earlier, own) : own;
  }

  /// The code of one operand of `&`, `|` or `*`, unless the `other` settles the result.
  Value unlessSettled(Operation *op, Value operand, Value other) {
    if (!codes.of(operand))
      return {};
    Value isOpen =
        isa<arith::MulFOp>(op)
            ? arith::CmpFOp::create(b, arith::CmpFPredicate::UNE, other, b.zero(other.getType()))
            : b.compare(Predicate::ne, other, isa<arith::OrIOp>(op) ? -1 : 0);
    if (Value doubt = codes.of(other))
      isOpen = b.either(isOpen, b.compare(Predicate::ne, doubt, 0));
    return onlyWhere(isOpen, codes.of(operand));
  }

  /// The code that all results of `op` get.
  Value ofResults(Operation *op) {
    Value result = op->getResult(0);
    ValueRange in = op->getOperands();
    if (isSource(op, checks))
      return isa<tt::LoadOp>(op) ? blame(op, check::Action::MaskedLoad, b.negate(in[1]))
                                 : ofDivision(op);
    if (std::optional<Exchange> pairs = Exchange::match(op))
      return b.createOrFold<arith::XOrIOp>(
          codes.of(pairs->source), ofLines<arith::XOrIOp>(pairs->source, pairs->axis, result));
    if (isa<arith::SelectOp>(op))
      return either(spread(codes.of(in[0]), result),
                    b.select(in[0], codeOrZero(b, in[1]), codeOrZero(b, in[2])));
    if (isa<arith::AndIOp, arith::OrIOp, arith::MulIOp, arith::MulFOp>(op)) {
      Value left = unlessSettled(op, in[0], in[1]);
      return either(left, unlessSettled(op, in[1], in[0]));
    }
    if (auto load = dyn_cast<tt::LoadOp>(op))
      return onlyWhere(b.negate(load.getMask()), codes.of(load.getOther()));
    if (auto reduce = dyn_cast<tt::ReduceOp>(op))
      return along(anyOf(in), reduce.getAxis());
    if (auto scan = dyn_cast<tt::ScanOp>(op))
      return withCombiner<tt::ScanReturnOp>(tt::ScanOp::create(
          b, TypeRange(Shadows::typeFor(result)), anyOf(in), scan.getAxis(), scan.getReverse()));
    if (isa<tt::DotOp>(op)) {
      unsigned last = shapeOf(result).size() - 1;
      Value rows = ofLines(in[0], last, result), columns = ofLines(in[1], last - 1, result);
      return either(either(rows, columns), codes.of(in[2]));
    }
    if (auto bins = dyn_cast<tt::HistogramOp>(op))
      return spread(
          overall(either(onlyWhere(bins.getMask(), codes.of(in[0])), anyOf(in.drop_front()))),
          result);

    bool isLaneWise = op->hasTrait<OpTrait::Elementwise>() || isa<tt::MapElementwiseOp>(op);
    Value code;
    for (Value operand : in)
      code =
          either(code, spread(isLaneWise ? codes.of(operand) : overall(codes.of(operand)), result));
    return code;
  }

  void propagate(Operation *op) {
    if (!isSource(op, checks) &&
        llvm::none_of(inputsOf(op), [&](Value input) { return codes.of(input); }))
      return;
    auto source = [&](Emitter &at, Value value) { return codeOrZero(at, value); };
    if (movesLanes(op))
      return codes.mirror(op, op->getNumOperands(), source);
    if (auto gather = dyn_cast<tt::GatherOp>(op)) {
      if (codes.of(gather.getSrc()))
        codes.mirror(op, 1, source);
      Value code = anyOf({gather, gather.getIndices()});
      if (isSource(op, checks)) {
        Value indices = b.resize(gather.getIndices(), withElement(gather.getType(), b.getI64Type()),
                                 /*isSigned=*/false);
        int64_t extent = shapeOf(gather.getSrc())[gather.getAxis()];
        code = either(code,
                      blame(op, check::Action::Gather, b.compare(Predicate::uge, indices, extent)));
      }
      return codes.set(gather, code);
    }
    Value code = ofResults(op);
    for (Value result : op->getResults())
      codes.set(result, code);
  }

  void test(Operation *op) {
    check::Action action = check::Action::Branch;
    Value code;
    if (std::optional<MemoryOperands> access = MemoryOperands::of(op)) {
      action = access->action;
      code = anyOf(access->values);
      code = onlyWhere(access->mask, either(code, codes.of(access->pointers)));
      code = either(code, codes.of(access->mask));
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      code = anyOf(op->getOperands().take_front(loop.getNumControlOperands()));
    } else if (isa<scf::IfOp, scf::ConditionOp>(op)) {
      code = codes.of(op->getOperand(0));
    }
    if (code)
      probes.ask(b, "tw_check_defined", probes.addSite({.action = action}, op, {}), overall(code));
  }

  Probes &probes;
  uint32_t checks;
  Emitter b;
  Shadows codes;
  int64_t nextCode = 1;
};

} // namespace

LogicalResult checkUndefined(tt::FuncOp kernel, Probes &probes, uint32_t checks,
                             const DenseSet<Operation *> &ignored) {
  DenseSet<Value> suspects = findSuspects(operationsOf(kernel), checks);
  return Tracker(kernel, probes, checks, suspects).run(kernel, ignored);
}

} // namespace tilewright
