// Generics that upstream has a name for, and generics that upstream would not keep in order.

#include "Dialect/Generics.h"

#include "Analysis/Bodies.h"
#include "Dialect/TW/Ops.h"
#include "ToLinalg/Portable/Steps.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilewright {
namespace {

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

/// Upstream prints a `linalg.reduce` whose body is one operation as just that operation's name, and
/// cannot parse this back if it had regions or two results. Clean-up may leave any one alone.
bool canBePrintedAsReduce(tw::CombineOp combiner) {
  return !containsOperation(combiner, llvm::IsaPred<LoopLikeOpInterface, arith::MulUIExtendedOp>);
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
  unsigned axis = reductionAxis(generic);
  SmallVector<Value> inputs = generic.getInputs(), inits = generic.getOutputs();
  if (TypedAttr identity = findIdentity(combiner)) {
    inits[0] = fill(b, arith::ConstantOp::create(b, identity), inits[0]);
  } else {
    for (auto [input, init] : llvm::zip(inputs, inits))
      init = slice(b, input, axis, 0, cast<RankedTensorType>(init.getType()));
    if (shapeOf(inputs[0])[axis] == 1)
      return inits;
    for (Value &input : inputs)
      input = slice(b, input, axis, 1);
  }
  auto body = [&](OpBuilder &inner, Location loc, ValueRange elements) {
    // Linalg puts the accumulators last, and Triton first.
    SmallVector<Value> arguments = elements.take_back(inits.size());
    llvm::append_range(arguments, elements.take_front(inits.size()));
    linalg::YieldOp::create(inner, loc, cloneBlock(inner, *combiner.getBody(), arguments));
  };
  return linalg::ReduceOp::create(b, inputs, inits, ArrayRef<int64_t>{axis}, body).getResults();
}

/// Runs the body of `generic` in the lane `at`, and gives `outputs` with that lane written.
SmallVector<Value> runLane(Emitter &b, linalg::GenericOp generic, ValueRange at,
                           SmallVector<Value> outputs) {
  auto position = [&](unsigned operand) {
    return indicesAt(b, generic.getIndexingMapsArray()[operand], at);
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

} // namespace

void useNamedOperations(func::FuncOp kernel) {
  kernel.walk([](linalg::GenericOp generic) {
    if (!isMemoryEffectFree(generic) || generic.getNumResults() == 0)
      return;
    Emitter b(generic);
    if (auto combiner = firstInBody<tw::CombineOp>(generic)) {
      // A scan has further results.
      if (generic.getNumResults() == combiner.getNumResults() && canBePrintedAsReduce(combiner))
        replaceOperation(generic, reduce(b, generic, combiner));
    } else if (Value scalar = splatValue(generic.getResult(0));
               scalar && generic.getNumResults() == 1) {
      replaceOperation(generic, fill(b, scalar, generic.getOutputs()[0]));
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
    if (!isMemoryEffectFree(generic) || firstInBody<tw::CombineOp>(generic))
      replaceOperation(generic, runLanes(b, generic, {}, generic.getOutputs()));
  });
}

} // namespace tilewright
