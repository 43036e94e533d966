#include "Analysis/Views.h"

#include "Analysis/Provenance.h"
#include "Dialect/TT/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright {

static bool movesPointers(Operation *op) {
  return isa_and_nonnull<tt::AddPtrOp, tt::SplatOp, tt::BitcastOp>(op) || tt::rearrangesLanes(op);
}

static bool mayPointToBuffer(Value value) {
  return tt::holdsPointers(value.getType()) &&
         llvm::any_of(basesOf(value), [](Value base) { return base.getDefiningOp<tw::ViewOp>(); });
}

bool accessesBuffer(Operation *op) {
  return tt::isAccess(op) && mayPointToBuffer(op->getOperand(0));
}

bool leaksBuffer(Operation *op) {
  if (movesPointers(op) || isa<arith::SelectOp, tw::FinishOp>(op) ||
      isa_and_nonnull<scf::SCFDialect>(op->getDialect()))
    return false;
  return llvm::any_of(op->getOperands().drop_front(accessesBuffer(op) ? 1 : 0), mayPointToBuffer);
}

tw::ViewOp viewOf(Value pointers) {
  SmallVector<Value> bases = basesOf(pointers);
  return bases.size() == 1 ? bases.front().getDefiningOp<tw::ViewOp>() : nullptr;
}

namespace {

/// Lanes that are known exactly. A pointer counts elements from its view.
struct Progression {
  int64_t start = 0;
  SmallVector<int64_t> strides;

  bool isUniform() const { return llvm::count(strides, 0) == std::ssize(strides); }
};

} // namespace

static std::optional<Progression> evaluate(Value value);

static std::optional<Progression> evaluateArithmetic(Operation *op) {
  std::optional<Progression> left = evaluate(op->getOperand(0));
  std::optional<Progression> right = left ? evaluate(op->getOperand(1)) : std::nullopt;
  if (!right)
    return std::nullopt;
  if (!isa<arith::MulIOp>(op)) {
    left->start += right->start;
    for (auto [stride, other] : llvm::zip_equal(left->strides, right->strides))
      stride += other;
    return left;
  }
  if (left->isUniform())
    std::swap(left, right);
  if (!right->isUniform())
    return std::nullopt;
  left->start *= right->start;
  for (int64_t &stride : left->strides)
    stride *= right->start;
  return left;
}

static std::optional<Progression> evaluate(Value value) {
  Operation *op = value.getDefiningOp();
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  SmallVector<int64_t> uniform(tensor ? tensor.getRank() : 0, 0);
  // Narrower integers might wrap inside a buffer.
  if (auto integer = dyn_cast<IntegerType>(getElementTypeOrSelf(value));
      !op || (integer && integer.getWidth() < 32))
    return std::nullopt;
  if (isa<tw::ViewOp>(op))
    return Progression();
  if (APInt known; matchPattern(value, m_ConstantInt(&known)))
    return Progression{known.getSExtValue(), uniform};
  if (auto range = dyn_cast<tt::MakeRangeOp>(op))
    return Progression{range.getStartAttr().getInt(), {tensor.getNumElements() > 1 ? 1 : 0}};
  if (isa<arith::AddIOp, arith::MulIOp, tt::AddPtrOp>(op))
    return evaluateArithmetic(op);
  if (!isa<tt::SplatOp, tt::BroadcastOp, tt::ExpandDimsOp>(op))
    return std::nullopt;
  std::optional<Progression> lanes = evaluate(op->getOperand(0));
  if (lanes && isa<tt::SplatOp>(op))
    lanes->strides = uniform;
  if (auto expand = dyn_cast<tt::ExpandDimsOp>(op); lanes && expand)
    lanes->strides.insert(lanes->strides.begin() + expand.getAxis(), 0);
  return lanes;
}

std::optional<SmallVector<int64_t>> blockOrigin(Value pointers) {
  ArrayRef<int64_t> whole = viewOf(pointers).getShape();
  auto block = dyn_cast<RankedTensorType>(pointers.getType());
  std::optional<Progression> lanes = evaluate(pointers);
  if (!block || !lanes || lanes->start < 0 || lanes->strides.size() != whole.size())
    return std::nullopt;
  SmallVector<int64_t> strides = computeSuffixProduct(whole);
  SmallVector<int64_t> origin = delinearize(lanes->start, strides);
  for (auto [axis, size] : llvm::enumerate(block.getShape()))
    if (origin[axis] + size > whole[axis] || (size > 1 && lanes->strides[axis] != strides[axis]))
      return std::nullopt;
  return origin;
}

} // namespace tilewright
