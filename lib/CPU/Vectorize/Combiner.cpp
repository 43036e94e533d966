#include "CPU/Vectorize/Combiner.h"

#include "CPU/Vectorize/Shuffles.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilewright {

Operation *cloneOnVectors(Emitter &b, Operation &op, ValueRange operands, int64_t width) {
  Operation *clone = b.clone(op);
  clone->setOperands(operands);
  for (Value result : clone->getResults())
    result.setType(VectorType::get(width, result.getType()));
  return clone;
}

/// An argmax breaks ties by position, and its accumulator has that of an earlier lane.
bool Combiner::isLeftEarlier(Operation &inner) {
  auto comparison = dyn_cast<arith::CmpIOp>(inner);
  auto left = comparison ? dyn_cast<BlockArgument>(comparison.getLhs()) : nullptr;
  Block *body = op.getBody();
  if (!left || left.getOwner() != body || left.getArgNumber() >= op.getNumResults() ||
      comparison.getPredicate() != Emitter::Predicate::slt)
    return false;
  unsigned slot = left.getArgNumber();
  Value right = body->getArgument(op.getNumResults() + slot);
  auto choice = body->back().getOperand(slot).getDefiningOp<arith::SelectOp>();
  auto position = op.getValues()[slot].getDefiningOp<arith::IndexCastOp>();
  return comparison.getRhs() == right && choice && choice.getTrueValue() == left &&
         choice.getFalseValue() == right && position && elementBits(position.getType()) >= 32 &&
         position.getIn().getDefiningOp<linalg::IndexOp>();
}

Values Combiner::apply(ValueRange left, ValueRange right) {
  int64_t width = widthOf(left[0]);
  IRMapping vectors;
  vectors.map(op.getBody()->getArguments().take_front(left.size()), left);
  vectors.map(op.getBody()->getArguments().take_back(right.size()), right);
  auto lookup = [&](ValueRange scalars) {
    return llvm::map_to_vector(scalars, [&](Value scalar) {
      return vectors.contains(scalar) ? vectors.lookup(scalar) : splat(b, scalar, width);
    });
  };
  for (Operation &inner : op.getBody()->without_terminator()) {
    if (isa<arith::ConstantOp>(inner))
      vectors.map(inner.getResult(0), splat(b, b.clone(inner)->getResult(0), width));
    else if (isInOrder && isLeftEarlier(inner))
      vectors.map(inner.getResult(0), splat(b, b.boolean(true), width));
    else
      vectors.map(inner.getResults(),
                  cloneOnVectors(b, inner, lookup(inner.getOperands()), width)->getResults());
  }
  return lookup(op.getBody()->back().getOperands());
}

Values Combiner::applyUnlessFirst(Value isFirst, ValueRange left, ValueRange right) {
  Values combined = apply(left, right);
  for (auto [result, alone] : llvm::zip(combined, right))
    result = b.select(isFirst, alone, result);
  return combined;
}

Values Combiner::narrow(Values vectors, int64_t width) {
  for (int64_t half = widthOf(vectors[0]) / 2; half >= width; half /= 2) {
    auto halves = [&](int64_t start) {
      return llvm::map_to_vector(vectors, [&](Value vector) {
        return shuffle(b, vector, vector, half, [&](int64_t lane) { return start + lane; });
      });
    };
    Values low = halves(0);
    vectors = apply(low, halves(half));
  }
  return vectors;
}

// The region is `x > y || (x == y && i < j) ? (x, i) : (y, j)`, or the same with `x < y`.
Operation *Combiner::orderOfSearch() {
  Block *body = op.getBody();
  if (op.getNumResults() != 2)
    return nullptr;
  Value x = body->getArgument(0), y = body->getArgument(2);
  auto winner = body->back().getOperand(0).getDefiningOp<arith::SelectOp>();
  auto place = body->back().getOperand(1).getDefiningOp<arith::SelectOp>();
  auto either = winner ? winner.getCondition().getDefiningOp<arith::OrIOp>() : nullptr;
  auto tie = either ? either.getRhs().getDefiningOp<arith::AndIOp>() : nullptr;
  if (!tie || !place || place.getCondition() != either || winner.getTrueValue() != x ||
      winner.getFalseValue() != y || !tie.getRhs().getDefiningOp() ||
      !isLeftEarlier(*tie.getRhs().getDefiningOp()))
    return nullptr;
  auto predicateOf = [&](Value test) -> StringRef {
    Operation *comparison = test.getDefiningOp();
    if (!comparison || !llvm::equal(comparison->getOperands(), ValueRange{x, y}))
      return "";
    return llvm::TypeSwitch<Operation *, StringRef>(comparison)
        .Case<arith::CmpFOp, arith::CmpIOp>([](auto c) { return stringifyEnum(c.getPredicate()); })
        .Default(StringRef());
  };
  bool isSearch =
      llvm::is_contained({"oeq", "eq"}, predicateOf(tie.getLhs())) &&
      llvm::is_contained({"ogt", "olt", "sgt", "slt", "ugt", "ult"}, predicateOf(either.getLhs()));
  return isSearch ? either.getLhs().getDefiningOp() : nullptr;
}

// Sklansky's scheme: the upper half of each group takes in the last lane of the lower half. All
// shuffles but the last stay within 128 bits, where they are quick.
Values Combiner::scan(Values vectors) {
  int64_t width = widthOf(vectors[0]);
  for (int64_t half = 1; half < width; half *= 2) {
    Values before = llvm::map_to_vector(vectors, [&](Value vector) {
      return shuffle(b, vector, vector, width,
                     [&](int64_t lane) { return (lane & -(2 * half)) + half - 1; });
    });
    for (auto [vector, combined] : llvm::zip(vectors, apply(before, vectors)))
      vector = shuffle(b, vector, combined, width,
                       [&](int64_t lane) { return (lane & half) != 0 ? width + lane : lane; });
  }
  return vectors;
}

TypedAttr Combiner::identity() {
  Block *body = op.getBody();
  Operation *step = body->back().getOperand(0).getDefiningOp();
  if (op.getNumResults() != 1 || !step || step->getNumOperands() != 2 ||
      !llvm::all_of(body->getArguments(),
                    [&](Value v) { return llvm::is_contained(step->getOperands(), v); }))
    return {};
  Type type = op.getResult(0).getType();
  if (isa<FloatType>(type) && elementBits(type) < 16)
    return {};
  if (isa<arith::AddFOp>(step))
    return b.emptySum(type);
  return arith::getNeutralElement(step).value_or(TypedAttr());
}

} // namespace tilewright
