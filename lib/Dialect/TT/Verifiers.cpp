// What passes may assume of shapes, axes and regions.

#include "Dialect/TT/Ops.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <algorithm>

using namespace mlir;

namespace tilewright::tt {

static SmallVector<int64_t> shapeOf(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? llvm::to_vector(tensor.getShape()) : SmallVector<int64_t>();
}

static LogicalResult verifyResultShape(Operation *op, ArrayRef<int64_t> expected) {
  for (Type type : op->getResultTypes())
    if (ArrayRef(shapeOf(type)) != expected)
      return op->emitOpError("needs a result of shape [") << expected << "]";
  return success();
}

static LogicalResult verifyAxis(Operation *op, int64_t axis, size_t rank) {
  if (axis < 0 || axis >= static_cast<int64_t>(rank))
    return op->emitOpError("has no axis ") << axis;
  return success();
}

static SmallVector<Type> elementTypes(TypeRange types, unsigned repeat = 1) {
  SmallVector<Type> elements;
  for (Type type : types)
    elements.append(repeat, getElementTypeOrSelf(type));
  return elements;
}

template <typename Terminator>
static LogicalResult verifyRegion(Operation *op, TypeRange arguments, TypeRange results) {
  Region &region = op->getRegion(0);
  if (TypeRange(region.getArgumentTypes()) != arguments)
    return op->emitOpError("needs a region that takes (") << arguments << ")";
  for (Block &block : region) {
    if (!block.empty() && block.back().getNumSuccessors() != 0)
      continue;
    if (block.empty() || !isa<Terminator>(block.back()) ||
        TypeRange(block.back().getOperandTypes()) != results)
      return op->emitOpError("needs a region that returns (") << results << ")";
  }
  return success();
}

template <typename Terminator>
static LogicalResult verifyCombiner(Operation *op, int64_t axis) {
  SmallVector<Type> elements = elementTypes(op->getOperandTypes());
  if (elements != elementTypes(op->getResultTypes()))
    return op->emitOpError("needs results with the element types of its operands");
  if (failed(verifyAxis(op, axis, shapeOf(op->getOperand(0).getType()).size())))
    return failure();
  SmallVector<Type> arguments = elements;
  arguments.append(elements);
  return verifyRegion<Terminator>(op, arguments, elements);
}

static LogicalResult verifyBoundaryCheck(Operation *op, Type pointer, ArrayRef<int32_t> axes) {
  for (int32_t axis : axes)
    if (failed(verifyAxis(op, axis, shapeOf(getPointeeType(pointer)).size())))
      return failure();
  return success();
}

static LogicalResult verifyBlockOffsets(Operation *op, ValueRange offsets) {
  if (offsets.size() != shapeOf(getPointeeType(op->getResult(0).getType())).size())
    return op->emitOpError("needs one offset for each axis of the block");
  return success();
}

static LogicalResult verifyProduct(Operation *op, ArrayRef<int64_t> a, ArrayRef<int64_t> b) {
  size_t rank = a.size();
  if (rank < 2 || rank > 3 || b.size() != rank || a.drop_back(2) != b.drop_back(2) ||
      a[rank - 1] != b[rank - 2])
    return op->emitOpError("cannot multiply shapes [") << a << "] and [" << b << "]";
  SmallVector<int64_t> product(a);
  product.back() = b.back();
  return verifyResultShape(op, product);
}

LogicalResult CallOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto callee = symbols.lookupNearestSymbolFrom<FuncOp>(*this, getCalleeAttr());
  if (!callee)
    return emitOpError("calls the unknown function ") << getCalleeAttr();
  if (callee.getFunctionType() !=
      FunctionType::get(getContext(), getOperandTypes(), getResultTypes()))
    return emitOpError("does not match its callee's type ") << callee.getFunctionType();
  return success();
}

LogicalResult ReturnOp::verify() {
  if (getOperandTypes() != getParentOp().getResultTypes())
    return emitOpError("does not match the function's result types");
  return success();
}

LogicalResult MakeTensorPtrOp::verify() { return verifyBlockOffsets(*this, getOffsets()); }

LogicalResult AdvanceOp::verify() { return verifyBlockOffsets(*this, getOffsets()); }

LogicalResult LoadOp::verify() {
  if (getOther() && !getMask())
    return emitOpError("has `other` but no mask");
  return verifyBoundaryCheck(*this, getPtr().getType(), getBoundaryCheck());
}

LogicalResult StoreOp::verify() {
  return verifyBoundaryCheck(*this, getPtr().getType(), getBoundaryCheck());
}

LogicalResult BitcastOp::verify() {
  // Pointers count as width 0: they cast only to each other.
  auto width = [](Type type) {
    type = getElementTypeOrSelf(type);
    return type.isIntOrFloat() ? type.getIntOrFloatBitWidth() : 0;
  };
  if (width(getSrc().getType()) != width(getType()))
    return emitOpError("needs two pointers, or two numbers of one width");
  return success();
}

LogicalResult MakeRangeOp::verify() {
  int64_t size = getEndAttr().getInt() - getStartAttr().getInt();
  if (size <= 0)
    return emitOpError("needs `start` below `end`");
  return verifyResultShape(*this, {size});
}

LogicalResult UnsplatOp::verify() {
  if (getSrc().getType().getNumElements() != 1)
    return emitOpError("needs a tensor of one element");
  return success();
}

LogicalResult BroadcastOp::verify() {
  auto stretches = [](int64_t from, int64_t to) { return from == 1 || from == to; };
  if (!llvm::all_of_zip(getSrc().getType().getShape(), getType().getShape(), stretches))
    return emitOpError("can only stretch axes of size 1");
  return success();
}

LogicalResult ExpandDimsOp::verify() {
  SmallVector<int64_t> shape = shapeOf(getSrc().getType());
  if (failed(verifyAxis(*this, getAxisAttr().getInt(), shape.size() + 1)))
    return failure();
  shape.insert(shape.begin() + getAxis(), 1);
  return verifyResultShape(*this, shape);
}

LogicalResult ReshapeOp::verify() {
  if (getSrc().getType().getNumElements() != getType().getNumElements())
    return emitOpError("must keep the number of elements");
  return success();
}

LogicalResult TransOp::verify() {
  SmallVector<int64_t> order(getOrder());
  SmallVector<int64_t> shape = shapeOf(getSrc().getType());
  auto axes = llvm::to_vector(llvm::seq<int64_t>(shape.size()));
  if (!std::ranges::is_permutation(order, axes))
    return emitOpError("needs an order that permutes the axes");
  return verifyResultShape(*this, applyPermutation(shape, order));
}

LogicalResult CatOp::verify() {
  SmallVector<int64_t> shape = shapeOf(getLhs().getType());
  if (failed(verifyAxis(*this, 0, shape.size())))
    return failure();
  shape.front() *= 2;
  return verifyResultShape(*this, shape);
}

LogicalResult JoinOp::verify() {
  SmallVector<int64_t> shape = shapeOf(getLhs().getType());
  shape.push_back(2);
  return verifyResultShape(*this, shape);
}

LogicalResult SplitOp::verify() {
  ArrayRef<int64_t> shape = getSrc().getType().getShape();
  if (shape.empty() || shape.back() != 2)
    return emitOpError("needs a last axis of size 2");
  return verifyResultShape(*this, shape.drop_back());
}

LogicalResult GatherOp::verify() {
  SmallVector<int64_t> shape = shapeOf(getSrc().getType());
  if (getType().getRank() != getSrc().getType().getRank())
    return emitOpError("needs indices of the source's rank");
  if (failed(verifyAxis(*this, getAxisAttr().getInt(), shape.size())))
    return failure();
  shape[getAxis()] = getType().getDimSize(getAxis());
  return verifyResultShape(*this, shape);
}

LogicalResult ReduceOp::verifyRegions() {
  if (failed(verifyCombiner<ReduceReturnOp>(*this, getAxisAttr().getInt())))
    return failure();
  SmallVector<int64_t> shape = shapeOf(getSrcs().front().getType());
  shape.erase(shape.begin() + getAxis());
  return verifyResultShape(*this, shape);
}

LogicalResult ScanOp::verifyRegions() {
  return verifyCombiner<ScanReturnOp>(*this, getAxisAttr().getInt());
}

LogicalResult MapElementwiseOp::verifyRegions() {
  if (cast<RankedTensorType>(getSrcs().front().getType()).getNumElements() % getPack() != 0)
    return emitOpError("needs a `pack` that divides the number of elements");
  return verifyRegion<MapElementwiseReturnOp>(*this, elementTypes(getOperandTypes(), getPack()),
                                              elementTypes(getResultTypes(), getPack()));
}

LogicalResult HistogramOp::verify() {
  if (getSrc().getType().getRank() != 1 || getType().getRank() != 1)
    return emitOpError("needs tensors of rank 1");
  return success();
}

LogicalResult DotOp::verify() {
  if (getA().getType().getElementTypeBitWidth() != getB().getType().getElementTypeBitWidth())
    return emitOpError("needs operands of one element width");
  return verifyProduct(*this, getA().getType().getShape(), getB().getType().getShape());
}

LogicalResult DotScaledOp::verify() {
  // A byte holds two 4-bit elements, neighbours along one of the last two axes.
  auto unpacked = [](Value operand, ScaleDotElemType format, bool alongLastAxis) {
    SmallVector<int64_t> shape = shapeOf(operand.getType());
    if (format == ScaleDotElemType::E2M1 && shape.size() >= 2)
      shape[shape.size() - (alongLastAxis ? 1 : 2)] *= 2;
    return shape;
  };
  return verifyProduct(*this, unpacked(getA(), getAElemType(), getLhsKPack()),
                       unpacked(getB(), getBElemType(), !getRhsKPack()));
}

LogicalResult PrintOp::verify() {
  if (getIsSigned().size() != getArgs().size())
    return emitOpError("needs one `isSigned` flag for each argument");
  return success();
}

} // namespace tilewright::tt
