// Generics that upstream has a name for, and generics that upstream would not keep in order.

#include "Dialect/Generics.h"

#include "Dialect/TW/Ops.h"
#include "ToLinalg/Portable/Steps.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilewright {
namespace {

tw::CombineOp findCombiner(linalg::GenericOp generic) {
  auto combiners = generic.getBody()->getOps<tw::CombineOp>();
  return combiners.empty() ? tw::CombineOp() : *combiners.begin();
}

Value fill(Emitter &b, Value scalar, Value output) {
  return linalg::FillOp::create(b, scalar, output).getResult(0);
}

/// Null unless the combiner is one operation that has an identity.
TypedAttr findIdentity(tw::CombineOp combiner) {
  Block &body = *combiner.getBody();
  Operation *op = &body.front();
  if (body.getNumArguments() != 2 || op->getNextNode() != body.getTerminator() ||
      !llvm::equal(op->getResults(), body.getTerminator()->getOperands()) ||
      !llvm::all_of(body.getArguments(), [&](Value argument) {
        return llvm::is_contained(op->getOperands(), argument);
      }))
    return {};
  // Upstream's +0 would change a sum of -0.
  if (isa<arith::AddFOp>(op))
    return FloatAttr::get(op->getResult(0).getType(), -0.0);
  return arith::getNeutralElement(op).value_or(TypedAttr());
}

/// The lanes of `tensor` from `begin` on along `axis`. With `type`, just the one there.
Value slice(Emitter &b, Value tensor, unsigned axis, int64_t begin, RankedTensorType type = {}) {
  SmallVector<int64_t> sizes(shapeOf(tensor)), offsets(sizes.size(), 0), steps(sizes.size(), 1);
  offsets[axis] = begin;
  sizes[axis] = type ? 1 : sizes[axis] - begin;
  auto mixed = [&](ArrayRef<int64_t> list) { return getAsIndexOpFoldResult(b.getContext(), list); };
  return tensor::ExtractSliceOp::create(b, type, tensor, mixed(offsets), mixed(sizes),
                                        mixed(steps));
}

SmallVector<Value> reduce(Emitter &b, linalg::GenericOp generic, tw::CombineOp combiner) {
  SmallVector<unsigned> axes;
  generic.getReductionDims(axes);
  SmallVector<Value> inputs = generic.getInputs(), inits = generic.getOutputs();
  if (TypedAttr identity = findIdentity(combiner)) {
    inits[0] = fill(b, arith::ConstantOp::create(b, identity), inits[0]);
  } else {
    for (auto [input, init] : llvm::zip(inputs, inits))
      init = slice(b, input, axes[0], 0, cast<RankedTensorType>(init.getType()));
    if (shapeOf(inputs[0])[axes[0]] == 1)
      return inits;
    for (Value &input : inputs)
      input = slice(b, input, axes[0], 1);
  }
  auto body = [&](OpBuilder &inner, Location loc, ValueRange elements) {
    ValueRange arguments = combiner.getBody()->getArguments();
    IRMapping mapping;
    mapping.map(arguments.take_front(inits.size()), elements.take_back(inits.size()));
    mapping.map(arguments.take_back(inits.size()), elements.take_front(inits.size()));
    for (Operation &op : combiner.getBody()->without_terminator())
      inner.clone(op, mapping);
    linalg::YieldOp::create(
        inner, loc,
        llvm::map_to_vector(combiner.getBody()->getTerminator()->getOperands(),
                            [&](Value value) { return mapping.lookupOrDefault(value); }));
  };
  return linalg::ReduceOp::create(b, inputs, inits, ArrayRef<int64_t>{axes[0]}, body).getResults();
}

/// Runs the body of `generic` in the lane `at`, and gives `outputs` with that lane written.
SmallVector<Value> runLane(Emitter &b, linalg::GenericOp generic, ValueRange at,
                           SmallVector<Value> outputs) {
  auto position = [&](unsigned operand) {
    return llvm::map_to_vector(generic.getIndexingMapsArray()[operand].getResults(),
                               [&](AffineExpr index) {
                                 auto loop = dyn_cast<AffineDimExpr>(index);
                                 return loop ? at[loop.getPosition()]
                                             : b.index(cast<AffineConstantExpr>(index).getValue());
                               });
  };
  SmallVector<Value> tensors = generic.getInputs();
  llvm::append_range(tensors, outputs);
  IRMapping mapping;
  for (auto [operand, argument] : llvm::enumerate(generic.getBody()->getArguments()))
    if (!argument.use_empty())
      mapping.map(argument,
                  Value(tensor::ExtractOp::create(b, tensors[operand], position(operand))));
  for (Operation &op : generic.getBody()->without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(op))
      mapping.map(index.getResult(), at[index.getDim()]);
    else
      b.clone(op, mapping);
  }
  for (auto [number, output] : llvm::enumerate(outputs)) {
    Value element = mapping.lookupOrDefault(generic.getBody()->getTerminator()->getOperand(number));
    output =
        tensor::InsertOp::create(b, element, output, position(generic.getNumDpsInputs() + number));
  }
  return outputs;
}

SmallVector<Value> runLanes(Emitter &b, linalg::GenericOp generic, ArrayRef<Value> outer,
                            ValueRange outputs) {
  if (outer.size() == generic.getNumLoops())
    return runLane(b, generic, outer, outputs);
  Value begin = b.index(0), end = b.index(generic.getStaticLoopRanges()[outer.size()]);
  return b.loop(begin, end, 1, outputs, [&](Value index, ValueRange carried) {
    SmallVector<Value> at(outer);
    at.push_back(index);
    return runLanes(b, generic, at, carried);
  });
}

void replace(Operation *op, ValueRange values) {
  op->replaceAllUsesWith(values);
  op->erase();
}

} // namespace

void useNamedOperations(func::FuncOp kernel) {
  kernel.walk([](linalg::GenericOp generic) {
    if (!isMemoryEffectFree(generic) || generic.getNumResults() == 0)
      return;
    Emitter b(generic);
    if (tw::CombineOp combiner = findCombiner(generic)) {
      // A scan has further results.
      if (generic.getNumResults() == combiner.getNumResults())
        replace(generic, reduce(b, generic, combiner));
    } else if (Value scalar = splatValue(generic.getResult(0));
               scalar && generic.getNumResults() == 1) {
      replace(generic, fill(b, scalar, generic.getOutputs()[0]));
    }
  });
}

void sequenceLanes(func::FuncOp kernel) {
  kernel.walk([](linalg::GenericOp generic) {
    Emitter b(generic);
    // CSE merges empty tensors, and bufferization then gives two results of a loop one buffer.
    if (generic.getNumResults() > 1)
      for (OpOperand &output : generic.getOutputsMutable())
        output.set(bufferization::AllocTensorOp::create(
            b, cast<RankedTensorType>(output.get().getType()), ValueRange()));
    if (!isMemoryEffectFree(generic) || findCombiner(generic))
      replace(generic, runLanes(b, generic, {}, generic.getOutputs()));
  });
}

} // namespace tilewright
