// Triton's sort, topk and flip give each bit of a lane's number an axis of its own, so that a GPU
// can exchange lanes by reducing. Taken as loops, that is a dozen nested loops of two trips for
// every step. On one axis, an axis of the cube is a bit of the index, and a step is one plain loop.

#include "Analysis/Exchange.h"
#include "Dialect/TT/Ops.h"
#include "Transforms/Transforms.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tilewright {
namespace {

RankedTensorType typeOf(Value tensor) { return cast<RankedTensorType>(tensor.getType()); }

/// Whether a lane's number splits into bit fields, one for each axis.
bool hasBitFields(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.getElementType().isIntOrFloat() &&
         llvm::all_of(tensor.getShape(), llvm::isPowerOf2_64);
}

bool isHypercube(Type type) {
  return hasBitFields(type) && cast<ShapedType>(type).getNumElements() >= 8 &&
         llvm::all_of(cast<ShapedType>(type).getShape(), [](int64_t n) { return n <= 2; });
}

bool isLaneWise(Operation *op) {
  return (isa<tt::BitcastOp>(op) || OpTrait::hasElementwiseMappableTraits(op)) &&
         op->getNumResults() == 1 && llvm::all_of(op->getOperandTypes(), hasBitFields);
}

/// Whether `tensor` is a few steps of arithmetic on ranges and constants.
bool isIndexPattern(Value tensor, unsigned depth = 6) {
  Operation *op = tensor.getDefiningOp();
  if (!op || depth == 0)
    return false;
  if (isa<tt::MakeRangeOp, tt::SplatOp, arith::ConstantOp>(op))
    return true;
  return (isa<tt::ReshapeOp, tt::ExpandDimsOp, tt::BroadcastOp>(op) || isLaneWise(op)) &&
         llvm::all_of(op->getOperands(), [&](Value v) { return isIndexPattern(v, depth - 1); });
}

class Flattener {
public:
  explicit Flattener(Operation *op) : op(op), b(op->getLoc(), op) {}

  void run() {
    if (auto reduce = dyn_cast<tt::ReduceOp>(op))
      return flattenReduction(reduce);
    if (op->getNumResults() != 1 || !hasBitFields(op->getResultTypes()[0]))
      return;
    Value result = op->getResult(0);
    Value flat = exchange();
    if (!flat && isHypercube(result.getType()) && isLaneWise(op))
      flat = cloneOn(op, [&](Value operand) { return flatten(operand); });
    if (flat)
      result.replaceAllUsesWith(reshape(flat, typeOf(result).getShape()));
  }

private:
  Value reshape(Value tensor, ArrayRef<int64_t> shape) {
    while (isa_and_present<tt::ReshapeOp, tt::ExpandDimsOp>(tensor.getDefiningOp()))
      tensor = tensor.getDefiningOp()->getOperand(0);
    if (typeOf(tensor).getShape() == shape)
      return tensor;
    return tt::ReshapeOp::create(b, typeOf(tensor).clone(shape), tensor);
  }

  Value flatten(Value tensor) {
    if (tensor.getDefiningOp<tt::BroadcastOp>())
      return pick(tensor, laneNumbers(tensor));
    return reshape(tensor, typeOf(tensor).getNumElements());
  }

  Value laneNumbers(Value tensor) {
    int64_t count = typeOf(tensor).getNumElements();
    return tt::MakeRangeOp::create(b, RankedTensorType::get(count, b.getI32Type()), 0, count);
  }

  template <typename Op>
  Value with(Value lanes, int64_t number) {
    auto splat = DenseElementsAttr::get(typeOf(lanes), static_cast<int32_t>(number));
    return b.createOrFold<Op>(lanes, arith::ConstantOp::create(b, splat));
  }

  Value cloneOn(Operation *laneWise, function_ref<Value(Value)> convert) {
    SmallVector<Value> operands = llvm::map_to_vector(laneWise->getOperands(), convert);
    Type type = typeOf(operands[0]).clone(getElementTypeOrSelf(laneWise->getResult(0)));
    return clone(b, laneWise, type, operands)->getResult(0);
  }

  /// The numbers of the source's lanes that the broadcast's `lanes` copy.
  Value sourceLanes(tt::BroadcastOp broadcast, Value lanes) {
    ArrayRef<int64_t> source = typeOf(broadcast.getSrc()).getShape();
    // The bits that stay, grouped by how far they move down.
    llvm::MapVector<unsigned, int64_t> fields;
    for (auto [extent, from, to] :
         llvm::zip(source, computeStrides(typeOf(broadcast).getShape()), computeStrides(source)))
      if (extent > 1)
        fields[llvm::Log2_64(from / to)] |= (extent - 1) * to;
    Value packed = with<arith::AndIOp>(lanes, 0);
    for (auto [shift, mask] : fields)
      packed = b.createOrFold<arith::OrIOp>(
          with<arith::AndIOp>(with<arith::ShRUIOp>(lanes, shift), mask), packed);
    return packed;
  }

  /// The elements of `tensor` that have the row-major numbers `lanes`. What is free to compute from
  /// a number is computed, and the rest is gathered.
  Value pick(Value tensor, Value lanes) {
    Operation *producer = tensor.getDefiningOp();
    RankedTensorType type = typeOf(lanes).clone(typeOf(tensor).getElementType());
    if (SplatElementsAttr splat; matchPattern(tensor, m_Constant(&splat)))
      return arith::ConstantOp::create(b, splat.resizeSplat(type));
    if (auto splat = tensor.getDefiningOp<tt::SplatOp>())
      return tt::SplatOp::create(b, type, splat.getSrc());
    if (auto range = tensor.getDefiningOp<tt::MakeRangeOp>())
      return with<arith::AddIOp>(lanes, range.getStart());
    if (auto broadcast = tensor.getDefiningOp<tt::BroadcastOp>())
      return pick(broadcast.getSrc(), sourceLanes(broadcast, lanes));
    if (isa_and_present<tt::ReshapeOp, tt::ExpandDimsOp>(producer))
      return pick(producer->getOperand(0), lanes);
    if (producer && isLaneWise(producer) &&
        (isa<tt::BitcastOp>(producer) || isIndexPattern(tensor)))
      return cloneOn(producer, [&](Value operand) { return pick(operand, lanes); });
    return tt::GatherOp::create(b, type, flatten(tensor), lanes, 0);
  }

  /// If `op` gives each lane its neighbour along an axis, the same on one axis.
  Value exchange() {
    std::optional<Exchange> found = Exchange::match(op);
    if (!found)
      return {};
    int64_t stride = computeStrides(typeOf(found->source).getShape())[found->axis];
    return pick(found->source, with<arith::XOrIOp>(laneNumbers(found->source), stride));
  }

  /// Merges the axes before the reduced one, and those after it. Exchanges are matched later, so
  /// their reductions must stay as they are.
  void flattenReduction(tt::ReduceOp reduce) {
    if (!llvm::all_of(op->getOperandTypes(), isHypercube) ||
        !reduce.getCombineOp().getOps<arith::XOrIOp>().empty())
      return;
    RankedTensorType type = typeOf(op->getOperand(0));
    int64_t inner = computeStrides(type.getShape())[reduce.getAxis()];
    int64_t extent = type.getDimSize(reduce.getAxis());
    int64_t outer = type.getNumElements() / inner / extent;
    SmallVector<Value> operands = llvm::map_to_vector(
        op->getOperands(), [&](Value x) { return reshape(x, {outer, extent, inner}); });
    auto merged = cast<tt::ReduceOp>(b.clone(*op));
    merged->setOperands(operands);
    merged.setAxis(1);
    for (auto [before, after] : llvm::zip(op->getResults(), merged->getResults())) {
      after.setType(typeOf(after).clone({outer, inner}));
      before.replaceAllUsesWith(reshape(after, typeOf(before).getShape()));
    }
  }

  Operation *op;
  ImplicitLocOpBuilder b;
};

} // namespace

void flattenHypercubes(Operation *root) {
  for (Operation *op : findOperations(root))
    Flattener(op).run();
  eraseUnusedOperations(root);
}

} // namespace tilewright
