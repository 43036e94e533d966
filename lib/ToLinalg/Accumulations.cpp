#include "Dialect/TT/Ops.h"
#include "Dialect/TW/Ops.h"
#include "ToLinalg/Conversions.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilewright {

/// A generic that combines `sources` along `axis` with the region `combiner`, which it consumes.
/// Its results are the totals, followed by all partial totals if `isScan`.
static linalg::GenericOp accumulate(Emitter &b, ValueRange sources, unsigned axis, Region &combiner,
                                    bool isScan) {
  ArrayRef<int64_t> shape = shapeOf(sources[0]);
  AffineMap withoutAxis = b.getMultiDimIdentityMap(shape.size()).dropResult(axis);
  SmallVector<Type> types =
      llvm::map_to_vector(sources, [](Value source) { return getElementTypeOrSelf(source); });
  SmallVector<LaneOperand> outputs;
  for (Type type : types)
    outputs.emplace_back(emptyTensor(b, withoutAxis.compose(shape), type), withoutAxis);
  if (isScan)
    for (Type type : types)
      outputs.emplace_back(emptyTensor(b, shape, type));

  auto body = std::make_unique<Block>();
  for (int copy = 0; copy < (isScan ? 3 : 2); ++copy)
    body->addArguments(types, SmallVector<Location>(types.size(), b.getLoc()));
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(body.get());
    ValueRange elements = body->getArguments();
    auto combine = tw::CombineOp::create(b, types, linalg::IndexOp::create(b, axis),
                                         elements.slice(types.size(), types.size()),
                                         elements.take_front(types.size()));
    SmallVector<Value> yielded = combine.getResults();
    if (isScan)
      llvm::append_range(yielded, combine.getResults());
    linalg::YieldOp::create(b, yielded);

    combine.getRegion().takeBody(combiner);
    Operation *terminator = &combine.getBody()->back();
    b.setInsertionPoint(terminator);
    tw::YieldOp::create(b, terminator->getOperands());
    terminator->erase();
  }
  return createGeneric(b, shape, SmallVector<LaneOperand>(sources), outputs, std::move(body));
}

static SmallVector<Value> reduce(Emitter &b, ValueRange sources, unsigned axis, Region &combiner) {
  auto totals = accumulate(b, sources, axis, combiner, false);
  return llvm::map_to_vector(totals.getResults(), [&](Value total) -> Value {
    return shapeOf(total).empty() ? tensor::ExtractOp::create(b, total, ValueRange()) : total;
  });
}

template <typename OpT>
static Value reduceWith(Emitter &b, Value tensor, unsigned axis, auto... flags) {
  Region combiner;
  Block &block = combiner.emplaceBlock();
  Type element = getElementTypeOrSelf(tensor);
  block.addArguments({element, element}, {b.getLoc(), b.getLoc()});
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToEnd(&block);
    tw::YieldOp::create(
        b, OpT::create(b, block.getArgument(0), block.getArgument(1), flags...).getResult());
  }
  return reduce(b, tensor, axis, combiner)[0];
}

Value sumAlong(Emitter &b, Value tensor, unsigned axis) {
  return isa<FloatType>(getElementTypeOrSelf(tensor))
             ? reduceWith<arith::AddFOp>(b, tensor, axis, arith::FastMathFlags::contract)
             : reduceWith<arith::AddIOp>(b, tensor, axis);
}

Value allLanes(Emitter &b, Value condition) {
  while (!shapeOf(condition).empty())
    condition = reduceWith<arith::AndIOp>(b, condition, 0);
  return condition;
}

static SmallVector<Value> flip(Emitter &b, ValueRange tensors, unsigned axis) {
  return llvm::map_to_vector(tensors, [&](Value tensor) {
    ArrayRef<int64_t> shape = shapeOf(tensor);
    return mapLanes(b, shape, {}, [&](ValueRange) {
      SmallVector<Value> at = laneIndices(b, shape.size());
      at[axis] = b.sub(b.index(shape[axis] - 1), at[axis]);
      return SmallVector<Value>{tensor::ExtractOp::create(b, tensor, at)};
    })[0];
  });
}

static SmallVector<Value> scan(Emitter &b, tt::ScanOp op) {
  auto inScanOrder = [&](ValueRange tensors) {
    return op.getReverse() ? flip(b, tensors, op.getAxis()) : SmallVector<Value>(tensors);
  };
  auto totals = accumulate(b, inScanOrder(op.getOperands()), op.getAxis(), op.getCombineOp(), true);
  return inScanOrder(totals.getResults().take_back(op.getNumResults()));
}

static Value histogram(Emitter &b, tt::HistogramOp op) {
  Type count = getElementTypeOrSelf(op->getResult(0));
  ArrayRef<int64_t> bins = shapeOf(op.getResult()), lanes = shapeOf(op.getSrc());
  Value mask = op.getMask() ? Value(op.getMask()) : b.boolean(true);
  // A lane that is masked off or has no bin adds zero to the first.
  SmallVector<Value> votes = mapLanes(b, lanes, {op.getSrc(), mask}, [&](ValueRange in) {
    Type wide = b.getIntegerType(std::max(32U, elementBits(in[0].getType())));
    Value bin = b.resize(in[0], wide, /*isSigned=*/false);
    Value counts = b.both(b.compare(Emitter::Predicate::ult, bin, bins[0]), in[1]);
    return SmallVector<Value>{b.select(counts, bin, b.zero(wide)), b.resize(counts, count, false)};
  });
  Value zeros = splatTensor(b, bins, b.zero(count));
  return b.loop(b.index(0), b.index(lanes[0]), 1, zeros, [&](Value lane, ValueRange totals) {
    Value bin = b.resize(tensor::ExtractOp::create(b, votes[0], lane), b.getIndexType());
    Value vote = tensor::ExtractOp::create(b, votes[1], lane);
    Value total = b.add(tensor::ExtractOp::create(b, totals[0], bin), vote);
    return SmallVector<Value>{tensor::InsertOp::create(b, total, totals[0], bin)};
  })[0];
}

Value convertElements(Emitter &b, Value tensor, Type type) {
  Type from = getElementTypeOrSelf(tensor);
  if (from == type)
    return tensor;
  return mapLanes(b, shapeOf(tensor), {tensor}, [&](ValueRange in) {
    return SmallVector<Value>{convertScalarToDtype(b, b.getLoc(), in[0], type, false)};
  })[0];
}

/// Products are summed in at least 32 bits, whatever precision the kernel would have settled for.
static Value multiply(Emitter &b, tt::DotOp op) {
  Type result = getElementTypeOrSelf(op->getResult(0));
  Type sum = result;
  if (elementBits(result) < 32)
    sum = isa<FloatType>(result) ? Type(b.getF32Type()) : b.getI32Type();
  SmallVector<Value> operands{convertElements(b, op.getA(), sum),
                              convertElements(b, op.getB(), sum)};
  Value accumulator = convertElements(b, op.getC(), sum);
  return convertElements(b, createMatmul(b, operands, accumulator), result);
}

Converted convertAccumulation(Emitter &b, Operation *op) {
  if (auto reduceOp = dyn_cast<tt::ReduceOp>(op))
    return reduce(b, op->getOperands(), reduceOp.getAxis(), reduceOp.getCombineOp());
  if (auto scanOp = dyn_cast<tt::ScanOp>(op))
    return scan(b, scanOp);
  if (auto histogramOp = dyn_cast<tt::HistogramOp>(op))
    return {{histogram(b, histogramOp)}};
  if (auto dot = dyn_cast<tt::DotOp>(op))
    return {{multiply(b, dot)}};
  return std::nullopt;
}

} // namespace tilewright
