// With one live row, a matmul uses each element of its right operand once. Copying that operand
// for the microkernel would cost more than the sums. So a loop around matmuls gets a second version
// that takes one row at a time, in plain products and sums that fuse with the operand's load.

#include "Analysis/Bodies.h"
#include "CPU/Explain/Remarks.h"
#include "CPU/Fusion/Slice.h"
#include "CPU/Matmul/Matmul.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"
#include "ToLinalg/Conversions.h"

using namespace mlir;

namespace tilewright {

/// Authors give larger blocks to larger batches, and a second version takes time to compile.
static constexpr int64_t kTallestThinBlock = 32;
static constexpr auto kMayFuse = arith::FastMathFlags::contract;

/// The right operand as NxK, if that is how it lies in memory; or null.
static Value operandAlongK(linalg::LinalgOp matmul) { return untransposed(matmul->getOperand(1)); }

/// Whether `tensor` is loaded, and at most converted.
static bool isPlainLoad(Value tensor) {
  linalg::GenericOp producer = tensor ? elementwiseProducer(tensor) : nullptr;
  return producer && (firstInBody<tw::ReadOp>(producer) ||
                      (producer.getNumDpsInputs() == 1 && isPlainLoad(producer.getOperand(0))));
}

static Value addBlocks(Emitter &b, Value x, LaneOperand y) {
  return mapLanes(b, shapeOf(x), {x, y}, [&](ValueRange in) {
    return SmallVector<Value>{isa<FloatType>(in[0].getType())
                                  ? arith::AddFOp::create(b, in[0], in[1], kMayFuse)
                                  : b.add(in[0], in[1])};
  })[0];
}

/// The 1xN `accumulator` plus the sums of `products` along `axis`.
static Value addSums(Emitter &b, Value accumulator, Value products, unsigned axis) {
  return addBlocks(b, accumulator,
                   {sumAlong(b, products, axis), AffineMap::get(2, 0, b.getAffineDimExpr(1))});
}

/// Each element of `matrix`, whose axis `k` is K, times that of the 1xK `row`.
static Value productsOf(Emitter &b, Value row, Value matrix, unsigned k, Type element) {
  row = convertElements(b, row, element);
  matrix = convertElements(b, matrix, element);
  auto alongK =
      AffineMap::get(2, 0, {b.getAffineConstantExpr(0), b.getAffineDimExpr(k)}, b.getContext());
  return mapLanes(b, shapeOf(matrix), {{row, alongK}, matrix}, [&](ValueRange in) {
    return SmallVector<Value>{isa<FloatType>(element)
                                  ? arith::MulFOp::create(b, in[0], in[1], kMayFuse)
                                  : b.mul(in[0], in[1])};
  })[0];
}

/// Makes `loop` carry the NxK `products` in place of their sums, which it takes once at its end.
static void carryProducts(scf::ForOp loop, BlockArgument carried, Value products) {
  Emitter b(loop);
  OpOperand *init = loop.getTiedLoopInit(carried), *next = loop.getTiedLoopYieldedValue(carried);
  Value start = init->get(), result = loop.getTiedLoopResult(carried);
  init->set(splatTensor(b, shapeOf(products),
                        arith::ConstantOp::create(b, b.emptySum(getElementTypeOrSelf(start)))));
  carried.setType(products.getType());
  result.setType(products.getType());
  b.setInsertionPoint(next->getOwner());
  next->set(addBlocks(b, carried, products));
  b.setInsertionPointAfter(loop);
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
  Value total = addSums(b, start, result, 1);
  for (OpOperand *use : uses)
    use->set(total);
}

static void expand(linalg::MatmulOp matmul, scf::ForOp loop) {
  Emitter b(matmul);
  Value alongK = operandAlongK(matmul), accumulator = matmul.getOutputs()[0];
  Value products = productsOf(b, matmul->getOperand(0), alongK ? alongK : matmul->getOperand(1),
                              alongK ? 1 : 0, getElementTypeOrSelf(accumulator));
  auto carried = dyn_cast<BlockArgument>(accumulator);
  if (!alongK || !carried || carried.getOwner() != loop.getBody() || !carried.hasOneUse() ||
      !matmul->hasOneUse() || loop.getTiedLoopYieldedValue(carried)->get() != matmul.getResult(0))
    return replaceOperation(matmul, addSums(b, accumulator, products, alongK ? 1 : 0));
  carryProducts(loop, carried, products);
  matmul.erase();
}

/// `whole`, with its row `index` replaced by `row`.
static Value withRow(Emitter &b, Value whole, Value row, Value index) {
  size_t rank = shapeOf(whole).size();
  AffineMap anyRow = b.getMultiDimIdentityMap(rank).replace(b.getAffineDimExpr(0),
                                                            b.getAffineConstantExpr(0), rank, 0);
  return mapLanes(b, shapeOf(whole), {whole, {row, anyRow}}, [&](ValueRange in) {
    Value isRow = b.compare(Emitter::Predicate::eq, linalg::IndexOp::create(b, 0), index);
    return SmallVector<Value>{b.select(isRow, in[1], in[0])};
  })[0];
}

static SmallVector<Value> emitRowByRow(Emitter &b, const Slice &slice, ValueRange results,
                                       Value liveRows) {
  auto zeros = llvm::map_to_vector(results, [&](Value result) {
    return splatTensor(b, shapeOf(result), b.zero(getElementTypeOrSelf(result)));
  });
  return b.loop(b.index(0), liveRows, 1, zeros, [&](Value index, ValueRange carried) {
    auto [rows, loop] = slice.emit(b, index, 1);
    SmallVector<Value> all;
    for (auto [whole, row] : llvm::zip_equal(carried, rows))
      all.push_back(withRow(b, whole, row, index));
    for (linalg::MatmulOp matmul : llvm::to_vector(loop.getOps<linalg::MatmulOp>()))
      expand(matmul, loop);
    return all;
  });
}

static void specializeThinLoop(scf::ForOp loop, const Tuning &tuning) {
  SmallVector<linalg::MatmulOp> matmuls(loop.getOps<linalg::MatmulOp>());
  if (matmuls.empty())
    return;
  int64_t height = shapeOf(matmuls.front().getResult(0))[0];
  SmallVector<Value> results;
  SmallVector<Slice::Part> roots;
  for (Value result : loop.getResults()) {
    if (result.use_empty())
      continue;
    if (shapeOf(result).empty() || shapeOf(result)[0] != height)
      return;
    results.push_back(result);
    roots.emplace_back(result, 0);
  }
  std::optional<Slice> slice = Slice::of(roots, loop);
  auto isCutIntoRows = [&](linalg::MatmulOp matmul) {
    auto has = [&](int axis) {
      return llvm::is_contained(slice->parts(), Slice::Part(matmul.getResult(0), axis));
    };
    return has(0) && !has(1) && !has(Slice::kWhole);
  };
  if (height > kTallestThinBlock || !slice || !llvm::all_of(matmuls, isCutIntoRows))
    return;
  Value liveRows = emitLiveRows(results, loop);
  if (!liveRows)
    return;

  // A few passes over plain rows cost less than one transposition.
  auto isCheap = [](linalg::MatmulOp matmul) { return isPlainLoad(operandAlongK(matmul)); };
  int64_t most = llvm::all_of(matmuls, isCheap) ? tuning.mostThinRows : 1;
  for (linalg::MatmulOp matmul : matmuls)
    explain(matmul.getLoc(), "",
            "streams its right operand if no more than " + Twine(most) +
                (most == 1 ? " row is stored" : " rows are stored"));
  Emitter b(loop);
  SmallVector<Value> merged = b.branch(
      b.compare(Emitter::Predicate::sle, liveRows, most), ValueRange(results).getTypes(),
      [&] { return emitRowByRow(b, *slice, results, liveRows); },
      [&] {
        IRMapping copies;
        b.clone(*loop, copies);
        return llvm::map_to_vector(results, [&](Value result) { return copies.lookup(result); });
      });
  for (auto [result, replacement] : llvm::zip_equal(results, merged))
    result.replaceAllUsesWith(replacement);
  loop.erase();
}

void specializeThinMatmuls(func::FuncOp kernel, const Target &target) {
  for (scf::ForOp loop : findOperations<scf::ForOp>(kernel))
    specializeThinLoop(loop, target.tuning);
  eraseUnusedOperations(kernel);
}

} // namespace tilewright
