// A strided load becomes
//
//   %view  = the live box, as a strided memref that starts at its first element
//   %block = memref.alloc, filled with `other`
//   linalg.copy %view to the box of %block
//
// The copy is needed because a later store would change a tensor that was a view of user memory.

#include "Analysis/Bodies.h"
#include "Analysis/Stride.h"
#include "Analysis/StridedAccess.h"
#include "Dialect/TW/Ops.h"
#include "ToLinalg/Portable/Steps.h"
#include "Transforms/GenericFuser.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilewright {
namespace {

using Predicate = Emitter::Predicate;

/// The `tw.read` or `tw.write` that ends the body of a converted load or store.
struct LaneAccess {
  Value address, mask;
  /// What a store writes, or what a load gives in masked lanes.
  Value data;
  bool isLoad;

  static std::optional<LaneAccess> match(linalg::GenericOp generic) {
    Operation *last = generic.getBody()->getTerminator()->getPrevNode();
    if (auto read = dyn_cast_if_present<tw::ReadOp>(last))
      return LaneAccess{read.getAddress(), read.getMask(), read.getOther(), true};
    if (auto write = dyn_cast_if_present<tw::WriteOp>(last))
      return LaneAccess{write.getAddress(), write.getMask(), write.getValue(), false};
    return std::nullopt;
  }
};

/// Replaces the load or store `access` by one that computes its integer operands itself, lane by
/// lane, as far back as they are free of side effects. Selects of pointers thus become scalar.
linalg::GenericOp inlineIndexArithmetic(linalg::GenericOp access) {
  auto isInlined = [](linalg::GenericOp op, auto &) {
    return isElementwise(op) && getElementTypeOrSelf(op.getResult(0)).isIntOrIndex() &&
           isMemoryEffectFree(op);
  };
  GenericFuser fuser(access, access.getStaticLoopRanges(), isInlined, /*throughExtracts=*/false);
  IRMapping data;
  if (auto element = dyn_cast<BlockArgument>(LaneAccess::match(access)->data);
      element && element.getOwner() == access.getBody())
    data.map(element, fuser.read(access.getOperand(element.getArgNumber()), fuser.lane));
  for (Value output : access.getOutputs())
    fuser.addOutput(output);
  linalg::GenericOp inlined = fuser.finish(fuser.inlineBody(access, fuser.lane, data));
  replaceOperation(access, inlined.getResults());
  return inlined;
}

/// Builds, ahead of a generic, the start and strides of the values that `StridedAccess` names.
class LinearForms {
public:
  LinearForms(Emitter &b, linalg::GenericOp generic)
      : b(b), generic(generic), origin(generic.getNumLoops(), b.index(0)) {}

  /// `value` in the first lane.
  Value start(Value value) {
    return valueAtLane(b, value, origin, starts,
                       [&](Value part) { return part.getParentBlock() != generic.getBody(); });
  }

  /// What a step along `axis` adds to `value`, in its own width.
  Value stride(Value value, unsigned axis) {
    if (Value known = strides.lookup({value, axis}))
      return known;
    Value step = buildStride(value, axis);
    return strides[{value, axis}] = step;
  }

private:
  Value buildStride(Value value, unsigned axis) {
    if (value.getParentBlock() != generic.getBody() || analysis.along(value, axis).isUniform())
      return b.integer(value.getType(), 0);
    Operation *op = value.getDefiningOp();
    auto of = [&](unsigned operand) { return stride(op->getOperand(operand), axis); };
    auto at = [&](unsigned operand) { return start(op->getOperand(operand)); };
    if (isa<linalg::IndexOp>(op))
      return b.index(1);
    if (isa<arith::SelectOp>(op)) {
      Value condition = at(0), chosen = of(1);
      return b.select(condition, chosen, of(2));
    }
    Value first = of(0);
    if (op->getNumOperands() == 1)
      return b.resize(first, value.getType());
    if (isa<arith::ShLIOp>(op))
      return b.createOrFold<arith::ShLIOp>(first, at(1));
    Value second = of(1);
    if (!isa<arith::MulIOp>(op))
      return isa<arith::AddIOp>(op) ? b.add(first, second) : b.sub(first, second);
    return isZeroInteger(first) ? b.mul(at(0), second) : b.mul(first, at(1));
  }

  Emitter &b;
  linalg::GenericOp generic;
  StrideAnalysis analysis;
  SmallVector<Value> origin;
  IRMapping starts;
  DenseMap<std::pair<Value, unsigned>, Value> strides;
};

class StridedCopy {
public:
  StridedCopy(linalg::GenericOp generic, LaneAccess lane, const StridedAccess &access)
      : b(generic), generic(generic), lane(lane), access(access), forms(b, generic),
        shape(generic.getStaticLoopRanges()), element(lane.data.getType()) {}

  void rewrite(const Buffers &buffers) {
    Value applies = b.boolean(true);
    for (StridedAccess::Unwrapped unwrapped : access.unwrapped)
      applies = b.both(applies, staysInRange(unwrapped));
    for (unsigned axis : llvm::seq<unsigned>(shape.size()))
      applies = b.both(applies, addStride(forms.stride(lane.address, axis)));
    findBox();
    Value first = forms.start(lane.address);

    SmallVector<Value> results = b.branch(
        applies, generic.getResultTypes(),
        [&] { return lane.isLoad ? load(view(buffers, first)) : store(view(buffers, first)); },
        [&] { return SmallVector<Value>(b.clone(*generic)->getResults()); });
    replaceOperation(generic, results);
  }

private:
  Value minimum(Value x, Value y) { return b.createOrFold<arith::MinSIOp>(x, y); }
  Value maximum(Value x, Value y) { return b.createOrFold<arith::MaxSIOp>(x, y); }

  Value staysInRange(StridedAccess::Unwrapped unwrapped) {
    auto [value, isSigned] = unwrapped;
    unsigned width = elementBits(value.getType());
    Value down = b.i64(0), up = down, start = forms.start(value);
    for (auto [axis, extent] : llvm::enumerate(shape)) {
      Value span = b.mul(b.resize(forms.stride(value, axis), b.getI64Type()), extent - 1);
      down = b.add(down, minimum(span, b.i64(0)));
      up = b.add(up, maximum(span, b.i64(0)));
    }
    // Lanes that only fill the zero bits of `pid * BLOCK` carry nothing.
    std::optional<int64_t> reach = getConstantIntValue(up);
    if (reach && isZeroInteger(down) &&
        llvm::isUIntN(std::min(knownTrailingZeros(start), width - 1), *reach))
      return b.boolean(true);

    Predicate atMost = isSigned || width < 64 ? Predicate::sle : Predicate::ule;
    Value least = b.i64(isSigned ? llvm::minIntN(width) : 0);
    Value most = b.i64(isSigned ? llvm::maxIntN(width) : int64_t(llvm::maxUIntN(width)));
    start = b.resize(start, b.getI64Type(), isSigned);
    Value below =
        isZeroInteger(down) ? b.boolean(true) : b.compare(atMost, b.sub(least, down), start);
    Value above = isZeroInteger(up) ? b.boolean(true) : b.compare(atMost, start, b.sub(most, up));
    return b.both(below, above);
  }

  /// Records a stride, and gives whether a memref can have it: LLVM's lowering of `memref.load`
  /// promises that no offset is negative.
  Value addStride(Value bytes) {
    int64_t size = elementBytes(element);
    Value isWhole = b.boolean(true), elements;
    auto product = bytes.getDefiningOp<arith::MulIOp>();
    if (product && isConstantIntValue(product.getRhs(), size)) {
      elements = product.getLhs();
    } else {
      elements = b.createOrFold<arith::DivSIOp>(bytes, b.i64(size));
      isWhole = b.compare(Predicate::eq, b.mul(elements, size), bytes);
    }
    strides.push_back(b.resize(elements, b.getIndexType()));
    return b.both(isWhole, b.compare(Predicate::sge, elements, 0));
  }

  /// How many lanes from the first on satisfy `predicate`, which their stride leads away from.
  Value countLeading(const StridedAccess::Bound &bound, Predicate predicate) {
    Value start = forms.start(bound.lane), limit = forms.start(bound.limit);
    Value gap = bound.stride > 0 ? b.sub(limit, start) : b.sub(start, limit);
    // Where the first lane is live, this is exact as an unsigned number.
    gap = b.resize(gap, b.getI64Type(), /*isSigned=*/false);
    if (llvm::is_contained({Predicate::slt, Predicate::sgt, Predicate::ult, Predicate::ugt},
                           predicate))
      gap = b.add(gap, -1);
    Value last = b.createOrFold<arith::DivUIOp>(gap, b.i64(std::abs(bound.stride)));
    last = b.createOrFold<arith::MinUIOp>(last, b.i64(shape[bound.axis] - 1));
    Value count = b.resize(b.add(last, 1), b.getIndexType());
    Value isLive = b.compare(predicate, start, limit);
    return b.select(isLive, count, b.index(0));
  }

  void findBox() {
    begins.assign(shape.size(), b.index(0));
    auto ends = llvm::map_to_vector(shape, [&](int64_t extent) { return b.index(extent); });
    for (const StridedAccess::Bound &bound : access.bounds) {
      bool isLess = llvm::is_contained(
          {Predicate::slt, Predicate::sle, Predicate::ult, Predicate::ule}, bound.predicate);
      bool cutsEnd = isLess == (bound.stride > 0);
      Value count =
          countLeading(bound, cutsEnd ? bound.predicate : arith::invertPredicate(bound.predicate));
      Value &edge = (cutsEnd ? ends : begins)[bound.axis];
      if (isConstantIntValue(edge, cutsEnd ? shape[bound.axis] : 0))
        edge = count;
      else
        edge = cutsEnd ? minimum(edge, count) : maximum(edge, count);
    }
    for (Value condition : access.conditions) {
      Value holds = forms.start(condition);
      ends[0] = b.select(holds, ends[0], b.index(0));
    }
    for (auto [begin, end, extent] : llvm::zip(begins, ends, shape)) {
      sizes.push_back(isZeroInteger(begin) ? end : b.sub(maximum(end, begin), begin));
      begin = minimum(begin, b.index(extent - 1)); // Even an empty slice must start inside.
    }
  }

  bool isWholeBlock() const { return areConstantIntValues(getAsOpFoldResult(sizes), shape); }
  SmallVector<OpFoldResult> unitSteps() { return {shape.size(), b.getIndexAttr(1)}; }

  /// The live box, in an array that starts at the first lane's address. `rebaseViews` follows.
  Value view(const Buffers &buffers, Value first) {
    Value offset = b.index(0), span = b.index(1);
    for (auto [begin, size, stride] : llvm::zip(begins, sizes, strides)) {
      offset = b.add(offset, b.mul(begin, stride));
      span = b.add(span, b.mul(b.add(size, -1), stride));
    }
    Value array = buffers.view(b, first, element, b.add(offset, maximum(span, b.index(0))));
    return memref::ReinterpretCastOp::create(b, array, getAsOpFoldResult(offset),
                                             getAsOpFoldResult(sizes), getAsOpFoldResult(strides));
  }

  /// The tensor that a lane's data is an element of, or the data itself if all lanes share it.
  Value data() {
    auto argument = dyn_cast<BlockArgument>(lane.data);
    if (argument && argument.getOwner() == generic.getBody())
      return generic.getOperand(argument.getArgNumber());
    return forms.start(lane.data);
  }

  void assign(Value memory, Value source) {
    auto tensor = dyn_cast<RankedTensorType>(source.getType());
    if (!tensor) {
      linalg::FillOp::create(b, source, memory);
      return;
    }
    source = bufferization::ToBufferOp::create(
        b, bufferization::getMemRefTypeWithFullyDynamicLayout(tensor), source, /*read_only=*/true);
    linalg::CopyOp::create(b, source, memory);
  }

  SmallVector<Value> load(Value memory) {
    Value block = memref::AllocOp::create(b, MemRefType::get(shape, element)), box = block;
    if (!isWholeBlock()) {
      assign(block, data());
      box = memref::SubViewOp::create(b, block, getAsOpFoldResult(begins), getAsOpFoldResult(sizes),
                                      unitSteps());
    }
    linalg::CopyOp::create(b, memory, box);
    return {bufferization::ToTensorOp::create(b, generic.getResultTypes()[0], block,
                                              /*restrict=*/true, /*writable=*/true)};
  }

  SmallVector<Value> store(Value memory) {
    Value source = data();
    if (isa<TensorType>(source.getType()) && !isWholeBlock())
      source = tensor::ExtractSliceOp::create(b, source, getAsOpFoldResult(begins),
                                              getAsOpFoldResult(sizes), unitSteps());
    assign(memory, source);
    return {};
  }

  Emitter b;
  linalg::GenericOp generic;
  LaneAccess lane;
  const StridedAccess &access;
  LinearForms forms;
  SmallVector<int64_t> shape;
  Type element;
  SmallVector<Value> begins, sizes, strides;
};

} // namespace

void copyStridedAccesses(func::FuncOp kernel, const Buffers &buffers) {
  for (linalg::GenericOp generic : findOperations<linalg::GenericOp>(kernel)) {
    if (!LaneAccess::match(generic))
      continue;
    generic = inlineIndexArithmetic(generic);
    LaneAccess lane = *LaneAccess::match(generic);
    if (auto strided = StridedAccess::match(generic, lane.address, lane.mask))
      StridedCopy(generic, lane, *strided).rewrite(buffers);
  }
}

} // namespace tilewright
