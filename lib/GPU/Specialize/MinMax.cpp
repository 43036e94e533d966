// Inductor spells each minimum and maximum of indices as a sum of two products. LLVM keeps that at
// five instructions, and no analysis of bounds sees that one of the products is zero.

#include "GPU/Specialize/MinMax.h"

#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"
#include "GPU/Analysis/AxisInfo.h"
#include "GPU/Analysis/Contraction.h"
#include "Transforms/Utils.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright::nvidia {

namespace {

/// `value * (low < high)`, or with `<=`.
struct Summand {
  /// Null for 1.
  Value value;
  Value low, high;
  bool isStrict;
};

} // namespace

static Value unextended(Value value) {
  while (auto extension = value.getDefiningOp<arith::ExtSIOp>())
    value = extension.getIn();
  return value;
}

static std::optional<Summand> summandOf(Value value, Value factor) {
  auto extension = factor.getDefiningOp<arith::ExtUIOp>();
  auto test = extension ? extension.getIn().getDefiningOp<arith::CmpIOp>() : nullptr;
  if (!test)
    return std::nullopt;
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate predicate = test.getPredicate();
  if (predicate == slt || predicate == sle)
    return Summand{value, test.getLhs(), test.getRhs(), predicate == slt};
  if (predicate == sgt || predicate == sge)
    return Summand{value, test.getRhs(), test.getLhs(), predicate == sgt};
  return std::nullopt;
}

static std::optional<Summand> summandOf(Value value) {
  auto product = unextended(value).getDefiningOp<arith::MulIOp>();
  if (!product)
    return summandOf(nullptr, unextended(value));
  std::optional<Summand> found = summandOf(product.getLhs(), product.getRhs());
  return found ? found : summandOf(product.getRhs(), product.getLhs());
}

/// `a` may be a summand's null.
static bool areEqual(Value a, Value b) {
  if (!a)
    return matchPattern(b, m_One());
  a = unextended(a);
  b = unextended(b);
  auto first = a.getDefiningOp<tt::SplatOp>(), second = b.getDefiningOp<tt::SplatOp>();
  APInt constant, other;
  return a == b || (first && second && areEqual(first.getSrc(), second.getSrc())) ||
         (matchPattern(a, m_ConstantInt(&constant)) && matchPattern(b, m_ConstantInt(&other)) &&
          APSInt::isSameValue(APSInt(constant, false), APSInt(other, false)));
}

namespace {

struct Extreme {
  arith::AddIOp sum;
  bool isMinimum;
};

} // namespace

static std::optional<Extreme> extremeOf(arith::AddIOp sum) {
  std::optional<Summand> a = summandOf(sum.getLhs()), b = summandOf(sum.getRhs());
  if (!a || !b || a->low.getType() != sum.getType() || a->isStrict == b->isStrict ||
      !areEqual(a->low, b->high) || !areEqual(a->high, b->low) ||
      !sum->getDiscardableAttrs().empty())
    return std::nullopt;
  if (areEqual(a->value, a->low) && areEqual(b->value, b->low))
    return Extreme{sum, true};
  if (areEqual(a->value, a->high) && areEqual(b->value, b->high))
    return Extreme{sum, false};
  return std::nullopt;
}

static void formMinMax(tt::FuncOp function) {
  SmallVector<Extreme> extremes;
  function.walk([&](arith::AddIOp sum) {
    if (std::optional<Extreme> found = extremeOf(sum))
      extremes.push_back(*found);
  });
  if (extremes.empty() || holdsFoldableSelect(function))
    return;
  // Triton takes a minimum of runs for a run, which would carry its unsound guesses further.
  AxisInfo claimed(function);
  llvm::erase_if(extremes, [&](Extreme extreme) {
    Summand summand = *summandOf(extreme.sum.getLhs());
    return llvm::any_of(llvm::zip(claimed.of(summand.low).axes, claimed.of(summand.high).axes),
                        [](auto along) {
                          return std::min(get<0>(along).contiguity, get<1>(along).contiguity) > 1;
                        });
  });
  if (extremes.empty())
    return;
  emitRemark(extremes.front().sum.getLoc(), "sums that are a minimum or a maximum: ")
      << extremes.size();
  for (auto [sum, isMinimum] : extremes) {
    Summand summand = *summandOf(sum.getLhs()); // anew, since an operand may have been replaced
    Emitter b(sum);
    replaceOperation(sum, isMinimum ? Value(arith::MinSIOp::create(b, summand.low, summand.high))
                                    : arith::MaxSIOp::create(b, summand.low, summand.high));
  }
  eraseUnusedOperations(function);
}

void formMinMax(ModuleOp module) {
  for (auto function : module.getOps<tt::FuncOp>())
    formMinMax(function);
}

} // namespace tilewright::nvidia
