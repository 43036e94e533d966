#include "Analysis/Bodies.h"
#include "CPU/Fusion/Plan.h"
#include "CPU/Fusion/Transforms.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Attributes.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

#include <map>

using namespace mlir;

namespace tilewright {
namespace {

using Position = SmallVector<Value, 4>;

/// Builds the one generic that stands for a loop of the plan.
class LoopBuilder {
public:
  LoopBuilder(const FusionPlan &plan, const FusionPlan::Loop &loop)
      : plan(plan), loop(loop), root(loop.root), b(root), extents(root.getStaticLoopRanges()) {}

  /// The result has the root's results, and then one for each guest.
  linalg::GenericOp build() {
    b.setInsertionPointToStart(body.get());
    zero = b.index(0);
    if (loop.rowsPerStep > 1)
      extents[reductionAxis(root)] /= loop.rowsPerStep;
    for (auto [axis, extent] : llvm::enumerate(extents))
      lane.push_back(extent == 1 ? zero : linalg::IndexOp::create(b, axis));

    SmallVector<LaneOperand> outputs;
    SmallVector<Value> yielded;
    for (OpOperand &init : root.getDpsInitsMutable()) {
      outputs.emplace_back(init.get(), root.getMatchingIndexingMap(&init));
      yielded.push_back(body->addArgument(getElementTypeOrSelf(init.get()), b.getLoc()));
    }
    for (int64_t row = 0; row < loop.rowsPerStep; ++row) {
      Position at = lane;
      if (loop.rowsPerStep > 1) {
        Value &index = at[reductionAxis(root)];
        index = b.add(b.mul(index, loop.rowsPerStep), row);
      }
      IRMapping totals;
      totals.map(root.getRegionOutputArgs(), yielded);
      yielded = inlineBody(root, at, totals);
    }
    for (linalg::GenericOp guest : loop.guests) {
      outputs.emplace_back(guest.getOutputs()[0]);
      yielded.push_back(elementOf(guest.getResult(0), lane));
      body->addArgument(yielded.back().getType(), b.getLoc());
    }
    linalg::YieldOp::create(b, yielded);

    b.setInsertionPoint(root);
    return createGeneric(b, extents, inputs, outputs, std::move(body));
  }

private:
  Value elementOf(Value tensor, const Position &at) {
    SmallVector<const void *> key{tensor.getAsOpaquePointer()};
    for (Value index : at)
      key.push_back(index.getAsOpaquePointer());
    if (auto found = elements.find(key); found != elements.end())
      return found->second;
    auto producer = tensor.getDefiningOp<linalg::GenericOp>();
    bool isInlined = plan.inlined.contains(producer) || llvm::is_contained(loop.guests, producer);
    return elements[key] = isInlined ? inlineBody(producer, at, {})[0] : readStored(tensor, at);
  }

  SmallVector<Value> inlineBody(linalg::GenericOp op, const Position &at, IRMapping mapping) {
    for (OpOperand *input : op.getDpsInputOperands()) {
      if (!op.payloadUsesValueFromOperand(input))
        continue;
      Position read;
      for (AffineExpr index : op.getMatchingIndexingMap(input).getResults())
        read.push_back(isa<AffineDimExpr>(index) ? at[cast<AffineDimExpr>(index).getPosition()]
                                                 : zero);
      mapping.map(op.getMatchingBlockArgument(input), elementOf(input->get(), read));
    }
    auto mapped = [&](ValueRange values) {
      return llvm::map_to_vector<4>(values, [&](Value v) { return mapping.lookupOrDefault(v); });
    };
    for (Operation &inner : op.getBody()->without_terminator()) {
      if (auto index = dyn_cast<linalg::IndexOp>(inner))
        mapping.map(index.getResult(), at[index.getDim()]);
      else if (auto extract = dyn_cast<tensor::ExtractOp>(inner))
        mapping.map(extract.getResult(),
                    elementOf(extract.getTensor(), mapped(extract.getIndices())));
      else
        b.clone(inner, mapping);
    }
    return mapped(op.getBody()->getTerminator()->getOperands());
  }

  /// An input of the generic if an indexing map can say where to read, or else an extraction.
  Value readStored(Value tensor, const Position &at) {
    SmallVector<AffineExpr> indices;
    for (auto [index, extent] : llvm::zip_equal(at, shapeOf(tensor))) {
      auto axis = index.getDefiningOp<linalg::IndexOp>();
      if (extent != 1 && (!axis || extents[axis.getDim()] != extent))
        return tensor::ExtractOp::create(b, tensor, at);
      indices.push_back(extent == 1 ? b.getAffineConstantExpr(0)
                                    : b.getAffineDimExpr(axis.getDim()));
    }
    inputs.emplace_back(tensor, AffineMap::get(extents.size(), 0, indices, b.getContext()));
    return body->insertArgument(inputs.size() - 1, getElementTypeOrSelf(tensor), b.getLoc());
  }

  const FusionPlan &plan;
  const FusionPlan::Loop &loop;
  linalg::GenericOp root;
  Emitter b;
  SmallVector<int64_t> extents;
  std::unique_ptr<Block> body = std::make_unique<Block>();
  SmallVector<LaneOperand> inputs;
  Value zero;
  Position lane;
  std::map<SmallVector<const void *>, Value> elements;
};

} // namespace

void fuseGenerics(func::FuncOp kernel, const Target &target) {
  int64_t loads = 0;
  kernel.walk([&](linalg::GenericOp op) {
    for (tw::ReadOp read : op.getOps<tw::ReadOp>())
      read->setAttr(tw::kLoadId, Builder(op).getI64IntegerAttr(loads++));
  });
  FusionPlan plan = FusionPlan::make(kernel, target.tuning);
  // Users come first in the plan, so each loop is built while its producers are still the old ones.
  for (const FusionPlan::Loop &loop : plan.loops) {
    ValueRange results = LoopBuilder(plan, loop).build().getResults();
    for (linalg::GenericOp guest : llvm::reverse(loop.guests)) {
      guest.getResult(0).replaceAllUsesWith(results.back());
      results = results.drop_back();
    }
    loop.root->replaceAllUsesWith(results);
    loop.root->erase();
  }
  eraseUnusedOperations(kernel);
}

} // namespace tilewright
