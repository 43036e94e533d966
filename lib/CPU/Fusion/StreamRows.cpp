// A GPU kernel walks along many rows of a matrix at once, a short piece of each in every trip. A
// processor reads memory fastest in a few long streams, so the loop is run for a few rows at a
// time.

#include "Analysis/Bodies.h"
#include "Analysis/Induction.h"
#include "Analysis/Stride.h"
#include "CPU/Explain/Remarks.h"
#include "CPU/Fusion/Slice.h"
#include "CPU/Fusion/Transforms.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilewright {

/// What all rows share is computed again for each group of them, so it may cost no more than this.
static constexpr unsigned kMostSharedCost = 16;

/// `result` if it has one number for each row. Else its reduction to such numbers, if nothing else
/// uses it; or null.
static Value totalsOf(OpResult result) {
  if (shapeOf(result).size() == 1)
    return result;
  auto op = result.hasOneUse() ? dyn_cast<linalg::GenericOp>(*result.user_begin()) : nullptr;
  if (!op || op.getNumLoops() != 2 || op.getNumDpsInputs() != 1 || op.getNumResults() != 1 ||
      !firstInBody<tw::CombineOp>(op) || !isVectorizable(op) || reductionAxis(op) != 1 ||
      !op.getIndexingMapsArray().front().isIdentity())
    return {};
  llvm::SetVector<Value> captures;
  getUsedValuesDefinedAbove(op.getRegion(), captures);
  DominanceInfo dominance;
  auto isAtHand = [&](Value value) {
    return dominance.properlyDominates(value, result.getOwner());
  };
  return llvm::all_of(captures, isAtHand) ? op.getResult(0) : Value();
}

/// The read of a tile whose rows go on in each trip where they ended in the last; or null.
static tw::ReadOp walkAlongRows(Slice::Part part, scf::ForOp loop) {
  linalg::GenericOp load = elementwiseProducer(part.first);
  tw::ReadOp read = load ? firstInBody<tw::ReadOp>(load) : nullptr;
  if (!read || part.second != 0 || load.getNumLoops() != 2)
    return {};
  int64_t bytes = elementBytes(read.getType());
  bool walks = StrideAnalysis().along(read.getAddress(), 1).stride == bytes &&
               guessLaneStep(loop, read.getAddress()) == shapeOf(part.first)[1] * bytes;
  return walks ? read : tw::ReadOp();
}

/// The load that gains from `slice`. Null if there is none, or if too much would be repeated.
static tw::ReadOp streamedLoadOf(const Slice &slice, scf::ForOp loop) {
  tw::ReadOp streamed;
  unsigned sharedCost = 0;
  for (auto [value, axis] : slice.parts()) {
    Operation *op = value.getDefiningOp();
    if (!op || !loop->isProperAncestor(op) || !isa<linalg::LinalgOp>(op))
      continue;
    auto isLong = [](int64_t extent) { return extent > 1; };
    if (!isa<linalg::GenericOp>(op) ||
        (axis == Slice::kWhole && llvm::count_if(shapeOf(value), isLong) > 1))
      return {};
    if (axis == Slice::kWhole && isa<FloatType>(getElementTypeOrSelf(value)))
      sharedCost += laneCost(op);
    streamed = streamed ? streamed : walkAlongRows({value, axis}, loop);
  }
  return sharedCost <= kMostSharedCost ? streamed : tw::ReadOp();
}

static void streamRowsOf(scf::ForOp loop, int64_t group) {
  SmallVector<Slice::Part> totals;
  for (OpResult result : loop.getResults())
    if (!result.use_empty())
      totals.emplace_back(totalsOf(result), 0);
  if (totals.empty() || !totals.front().first)
    return;
  ArrayRef<int64_t> shape = shapeOf(totals.front().first);
  auto hasShape = [&](Slice::Part part) { return part.first && shapeOf(part.first) == shape; };
  if (!llvm::all_of(totals, hasShape) || shape[0] <= group || shape[0] % group != 0)
    return;
  std::optional<Slice> slice = Slice::of(totals, loop);
  tw::ReadOp load = slice ? streamedLoadOf(*slice, loop) : nullptr;
  if (!load)
    return;

  explain(load.getLoc(), "", "its loop runs for " + Twine(group) + " rows at a time");
  Emitter b(loop);
  auto zeros = llvm::map_to_vector(totals, [&](Slice::Part part) {
    return splatTensor(b, shape, b.zero(getElementTypeOrSelf(part.first)));
  });
  auto computeGroup = [&](Value first, ValueRange carried) {
    SmallVector<Value> all = carried, parts = slice->emit(b, first, group).roots;
    for (auto [whole, part] : llvm::zip_equal(all, parts))
      for (int64_t row = 0; row < group; ++row)
        whole = tensor::InsertOp::create(b, tensor::ExtractOp::create(b, part, b.index(row)), whole,
                                         b.add(first, row));
    return all;
  };
  SmallVector<Value> results = b.loop(b.index(0), b.index(shape[0]), group, zeros, computeGroup);
  for (auto [part, result] : llvm::zip_equal(totals, results))
    part.first.replaceAllUsesWith(result);
}

void streamRows(func::FuncOp kernel, const Target &target) {
  for (scf::ForOp loop : findOperations<scf::ForOp>(kernel))
    streamRowsOf(loop, target.tuning.streamedRows);
  eraseUnusedOperations(kernel);
}

} // namespace tilewright
