// The types and layouts in which a matmul takes its operands.

#include "Analysis/Bodies.h"
#include "CPU/Matmul/Matmul.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Attributes.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilewright {

/// How many elements of `type` are one group of `dot`.
static int64_t groupSize(const DotInstruction &dot, Type type) {
  return dot.groupBits() / elementBits(type);
}

bool isTransposed(linalg::LinalgOp matmul, unsigned operand) {
  size_t batchRank = shapeOf(matmul.getDpsInits()[0]).size() - 2;
  return matmul.getIndexingMapsArray()[operand].getDimPosition(batchRank + operand) ==
         matmul.getNumLoops() - 1;
}

bool fillsRegisters(linalg::LinalgOp matmul, const DotInstruction &dot, const Target &target) {
  Value accumulator = matmul.getDpsInits()[0];
  ArrayRef<int64_t> sums = shapeOf(accumulator).take_back(2);
  int64_t group = groupSize(dot, dot.operandType(matmul.getContext()));
  return elementBits(accumulator.getType()) == 32 && sums[0] % dot.rows == 0 &&
         sums[1] % target.lanes() == 0 && shapeOf(matmul->getOperand(0)).back() % group == 0;
}

const DotInstruction *packedFor(linalg::LinalgOp matmul, const Target &target) {
  Value lhs = matmul->getOperand(0);
  if (!isa<linalg::ContractOp>(matmul) || shapeOf(lhs).empty())
    return nullptr;
  return target.dotFor(getElementTypeOrSelf(lhs), shapeOf(lhs).back());
}

/// The tensor that `operand` was extended from, if all of its values fit in `narrow`; or null.
static Value narrowSource(Value operand, Type narrow) {
  linalg::GenericOp producer = elementwiseProducer(operand);
  if (!producer || producer.getNumDpsInputs() != 1 ||
      !producer.getIndexingMapsArray().front().isIdentity())
    return {};
  Operation *extension = producer.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  if (!isa_and_nonnull<arith::ExtFOp, arith::ExtSIOp>(extension) ||
      extension->getOperand(0) != producer.getBody()->getArgument(0))
    return {};
  Type type = extension->getOperand(0).getType();
  bool fits = type == narrow || (type.isInteger(8) && narrow.isInteger());
  return fits ? producer.getOperand(0) : Value();
}

/// Gives `matmul` the operands that `dot` takes, if that loses nothing and fills whole registers.
static LogicalResult narrow(linalg::LinalgOp matmul, const DotInstruction &dot,
                            const Target &target) {
  Type element = dot.operandType(matmul.getContext());
  SmallVector<Value> operands = llvm::map_to_vector(
      matmul.getDpsInputs(), [&](Value operand) { return narrowSource(operand, element); });
  if (llvm::is_contained(operands, Value()) || !fillsRegisters(matmul, dot, target))
    return failure();

  Emitter b(matmul);
  for (Value &operand : operands)
    if (getElementTypeOrSelf(operand) != element)
      operand = mapLanes(b, shapeOf(operand), {operand}, [&](ValueRange in) {
        return SmallVector<Value>{b.resize(in[0], element)};
      })[0];
  replaceOperation(matmul, createMatmul(b, operands, matmul.getDpsInits()[0]));
  return success();
}

void narrowMatmuls(func::FuncOp kernel, const Target &target) {
  for (linalg::LinalgOp matmul : matmulsOf(kernel))
    for (const DotInstruction &dot : target.dots)
      if (succeeded(narrow(matmul, dot, target)))
        break;
}

/// `tensor` with `axis` cut into groups, whose elements lie along a new axis after it.
static Value splitIntoGroups(Emitter &b, Value tensor, int64_t axis, int64_t group) {
  SmallVector<int64_t> shape(shapeOf(tensor));
  auto axes = llvm::map_to_vector(llvm::seq<int64_t>(std::ssize(shape)), [&](int64_t old) {
    return ReassociationIndices{old + (old > axis ? 1 : 0)};
  });
  axes[axis].push_back(axis + 1);
  shape[axis] /= group;
  shape.insert(shape.begin() + axis + 1, group);
  return tensor::ExpandShapeOp::create(b, cast<ShapedType>(tensor.getType()).clone(shape), tensor,
                                       axes);
}

Value untransposed(Value operand) {
  size_t rank = shapeOf(operand).size();
  auto transposed = operand.getDefiningOp<linalg::TransposeOp>();
  return transposed && llvm::equal(transposed.getPermutation(), swapping(rank, rank - 2, rank - 1))
             ? transposed.getInput()
             : Value();
}

/// Turns KxX into (K/g)xXxg, or XxK if `isKLast`. A transposition that made `operand` merges with
/// ours.
static Value groupsFirst(Emitter &b, Value operand, bool isKLast, int64_t group) {
  int64_t rank = std::ssize(shapeOf(operand));
  if (Value source = untransposed(operand)) {
    operand = source;
    isKLast = !isKLast;
  }
  if (isKLast)
    return transposeOf(b, splitIntoGroups(b, operand, rank - 1, group),
                       swapping(rank + 1, rank - 2, rank - 1));
  return transposeOf(b, splitIntoGroups(b, operand, rank - 2, group),
                     swapping(rank + 1, rank - 1, rank));
}

/// Whether the microkernel should take the right operand as NxK. Each sum then fills a register,
/// whose lanes must be added in the end. For few rows that costs less than a transposition does,
/// unless a loop transposes only once.
static bool sumsAlongK(linalg::LinalgOp matmul, int64_t group, const Target &target) {
  if (matmul->getParentOfType<ModuleOp>()->hasAttr(tw::kOneOrder))
    return false;
  Value source = untransposed(matmul->getOperand(1));
  ArrayRef<int64_t> sums = shapeOf(matmul->getResult(0)).take_back(2);
  int64_t lanes = target.vectorBits / elementBits(matmul->getResult(0).getType());
  return source && source.getParentBlock() == matmul->getBlock() && lanes >= 4 &&
         sums[0] <= target.tuning.mostRowsAlongK && sums[1] % RegisterBlock::kColumnsAlongK == 0 &&
         shapeOf(source).back() % (2 * lanes * group) == 0;
}

static void pack(linalg::LinalgOp matmul, const DotInstruction *dot, const Target &target) {
  Emitter b(matmul);
  Value lhs = matmul->getOperand(0), rhs = matmul->getOperand(1);
  int64_t rank = std::ssize(shapeOf(lhs)), group = dot ? groupSize(*dot, lhs.getType()) : 1;
  bool isRightTransposed = sumsAlongK(matmul, group, target);
  // The elements of the left operand are broadcast one by one, so their order hardly matters.
  bool takesAnyLeft =
      !isRightTransposed && !target.multipliesByLane && !(dot && dot->isRightUnsigned);
  bool isLeftTransposed = (dot && dot->rows > 1) || (takesAnyLeft && untransposed(lhs));

  SmallVector<AffineMap> maps = matmul.getIndexingMapsArray();
  auto exchange = AffineMap::getPermutationMap(swapping(rank, rank - 2, rank - 1), b.getContext());
  if (isLeftTransposed)
    maps[0] = exchange.compose(maps[0]);
  if (isRightTransposed)
    maps[1] = exchange.compose(maps[1]);
  if (!dot) {
    matmul->setOperand(0, isLeftTransposed ? untransposed(lhs) : lhs);
    matmul->setOperand(1, isRightTransposed ? untransposed(rhs) : rhs);
    return matmul->setAttr("indexing_maps", b.getAffineMapArrayAttr(maps));
  }

  SmallVector<Value> operands{isLeftTransposed ? groupsFirst(b, lhs, /*isKLast=*/true, group)
                                               : splitIntoGroups(b, lhs, rank - 1, group),
                              isRightTransposed
                                  ? splitIntoGroups(b, untransposed(rhs), rank - 1, group)
                                  : groupsFirst(b, rhs, /*isKLast=*/false, group)};
  for (auto [operand, map] : llvm::enumerate(maps)) {
    map = map.shiftDims(1);
    if (operand < operands.size())
      map = map.insertResult(b.getAffineDimExpr(0), map.getNumResults());
  }
  Value accumulator = matmul.getDpsInits()[0];
  auto packed = linalg::ContractOp::create(b, accumulator.getType(), operands, accumulator,
                                           b.getAffineMapArrayAttr(maps));
  replaceOperation(matmul, packed.getResults());
}

void packMatmuls(func::FuncOp kernel, const Target &target) {
  for (linalg::LinalgOp matmul : matmulsOf(kernel)) {
    if (isa<linalg::ContractOp>(matmul) || isTransposed(matmul, 0) || isTransposed(matmul, 1))
      continue;
    const auto *dot = llvm::find_if(target.dots, [&](const DotInstruction &each) {
      return each.operandType(kernel.getContext()) == getElementTypeOrSelf(matmul->getOperand(0)) &&
             fillsRegisters(matmul, each, target);
    });
    pack(matmul, dot == target.dots.end() ? nullptr : dot, target);
  }
  eraseUnusedOperations(kernel);
}

static void padRows(linalg::LinalgOp matmul) {
  auto rhs = dyn_cast<OpResult>(matmul->getOperand(1));
  auto producer = rhs ? dyn_cast<linalg::LinalgOp>(rhs.getOwner()) : nullptr;
  if (!producer)
    return;
  OpOperand *destination = producer.getDpsInitOperand(rhs.getResultNumber());
  auto type = cast<RankedTensorType>(rhs.getType());
  size_t columns = shapeOf(matmul->getResult(0)).size() - 1;
  int64_t bytes =
      elementBytes(type) * (isa<linalg::ContractOp>(matmul) ? type.getShape().back() : 1);
  bool isOnlyMultiplied = llvm::all_of(rhs.getUses(), [](OpOperand &use) {
    return isMatmul(use.getOwner()) && use.getOperandNumber() < 2;
  });
  if (!destination->get().getDefiningOp<bufferization::AllocTensorOp>() || !isOnlyMultiplied ||
      type.getDimSize(columns) * bytes < 4 * Target::kCacheLineBytes)
    return;
  Emitter b(producer);
  SmallVector<int64_t> shape(type.getShape());
  shape[columns] += Target::kCacheLineBytes / bytes;
  Value padded = bufferization::AllocTensorOp::create(b, type.clone(shape), ValueRange());
  destination->set(tensor::ExtractSliceOp::create(
      b, type, padded, SmallVector<OpFoldResult>(shape.size(), b.getIndexAttr(0)),
      getAsIndexOpFoldResult(b.getContext(), type.getShape()),
      SmallVector<OpFoldResult>(shape.size(), b.getIndexAttr(1))));
}

void padMatmuls(func::FuncOp kernel) { llvm::for_each(matmulsOf(kernel), padRows); }

} // namespace tilewright
