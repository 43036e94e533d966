#include "GPU/Specialize/GuardBuilder.h"

#include "Analysis/Induction.h"
#include "Analysis/Origins.h"
#include "Dialect/Divisions.h"
#include "Dialect/TT/Ops.h"
#include "GPU/Target/Instructions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilewright::nvidia {

using Term = GuardBuilder::Term;

/// Leaves room for the answers.
constexpr size_t kMostTerms = kMostSteps - kMostAnswers;
constexpr int32_t kTruthBits = 2;

Term GuardBuilder::add(Step step) {
  if (auto known = numbers.find(step); known != numbers.end())
    return known->second;
  if (steps.size() >= kMostTerms)
    return {};
  steps.push_back(step);
  return numbers[step] = static_cast<int64_t>(steps.size()) - 1;
}

Term GuardBuilder::make(Step::Kind kind, Term a, Term b, Term c, int32_t bits) {
  return a && b && c ? add({kind, bits, *a, *b, *c}) : Term();
}

Term GuardBuilder::programs() {
  Term plane = make(Step::Multiply, add({Step::Grid, 32, 0}), add({Step::Grid, 32, 1}));
  return make(Step::Multiply, plane, add({Step::Grid, 32, 2}));
}

static std::optional<int32_t> bitsOf(Value value) {
  Type element = getElementTypeOrSelf(value);
  if (auto pointer = dyn_cast<tt::PointerType>(element))
    return isa<TensorType>(pointer.getPointeeType()) ? std::nullopt : std::optional(64);
  if (!element.isSignlessInteger() || element.getIntOrFloatBitWidth() > 64)
    return std::nullopt;
  return std::max<int32_t>(kTruthBits, static_cast<int32_t>(element.getIntOrFloatBitWidth()));
}

Term GuardBuilder::termOf(Value value, bool isFirstProgram) {
  // While it is being derived a value is unknown, which ends cycles through loops.
  auto [entry, isNew] = terms.try_emplace({value, isFirstProgram});
  std::optional<int32_t> bits = bitsOf(value);
  if (!isNew || !bits)
    return entry->second;
  Term term = derive(value, *bits, isFirstProgram);
  return terms[{value, isFirstProgram}] = term;
}

/// A loop's counter, or a value to which each iteration adds.
Term GuardBuilder::deriveCarried(BlockArgument carried, int32_t bits, bool isFirstProgram) {
  auto of = [&](Value value) { return termOf(value, isFirstProgram); };
  auto loop = dyn_cast<scf::ForOp>(carried.getOwner()->getParentOp());
  if (!loop || loop.getUnsignedCmp() || bits == kTruthBits)
    return {};
  Term first = of(loop.getLowerBound()), stride = of(loop.getStep());
  if (carried == loop.getInductionVar())
    return make(Step::Counter, first, of(loop.getUpperBound()), stride, bits);

  Value added = incrementOf(loop, carried);
  if (!added)
    return {};
  Term increment = of(added);
  if (tt::holdsPointers(carried.getType()))
    increment = make(Step::Multiply, increment, constant(pointeeBytes(carried)));
  Term covered = make(Step::Subtract, of(loop.getInductionVar()), first);
  Term done = make(Step::Divide, make(Step::Maximum, covered, constant(0)), stride);
  return make(Step::Add, of(loop.getTiedLoopInit(carried)->get()),
              make(Step::Multiply, done, increment), 0, bits);
}

static std::optional<Step::Kind> kindOf(Operation *op, bool isTruth) {
  llvm::TypeSwitch<Operation *, std::optional<Step::Kind>> kind(op);
  if (isTruth)
    return kind.Case([](arith::AndIOp) { return Step::Minimum; })
        .Case([](arith::OrIOp) { return Step::Maximum; })
        .Default(std::nullopt);
  return kind.Case([](arith::AddIOp) { return Step::Add; })
      .Case([](arith::SubIOp) { return Step::Subtract; })
      .Case([](arith::MulIOp) { return Step::Multiply; })
      .Case<arith::DivSIOp, arith::DivUIOp>([](auto) { return Step::Divide; })
      .Case<arith::RemSIOp, arith::RemUIOp>([](auto) { return Step::Remainder; })
      .Case([](arith::MinSIOp) { return Step::Minimum; })
      .Case([](arith::MaxSIOp) { return Step::Maximum; })
      .Case<arith::ExtSIOp, arith::TruncIOp>([](auto) { return Step::Resize; })
      .Case([](arith::ExtUIOp) { return Step::ZeroExtend; })
      .Default(std::nullopt);
}

Term GuardBuilder::derive(Value value, int32_t bits, bool isFirstProgram) {
  auto of = [&](Value operand) { return termOf(operand, isFirstProgram); };
  bool isTruth = getElementTypeOrSelf(value).isInteger(1);
  if (!isTruth && bits == kTruthBits)
    return {};
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    if (!isa<tt::FuncOp>(argument.getOwner()->getParentOp()))
      return deriveCarried(argument, bits, isFirstProgram);
    if (!argument.getOwner()->isEntryBlock() || isa<TensorType>(value.getType()) || isTruth)
      return {};
    bool isPointer = isa<tt::PointerType>(value.getType());
    return add({isPointer ? Step::Address : Step::Integer, bits, argument.getArgNumber()});
  }

  Operation *op = value.getDefiningOp();
  if (APInt number; matchPattern(value, m_ConstantInt(&number)))
    return constant(isTruth ? number.getBoolValue() : number.getSExtValue());
  if (auto lanes = dyn_cast<tt::MakeRangeOp>(op))
    return make(Step::Either, constant(lanes.getStartAttr().getInt()),
                constant(lanes.getEndAttr().getInt() - 1));
  if (auto count = dyn_cast<tt::GetNumProgramsOp>(op))
    return add({Step::Grid, 32, static_cast<int64_t>(count.getAxis())});
  if (auto id = dyn_cast<tt::GetProgramIdOp>(op)) {
    Term count = add({Step::Grid, 32, static_cast<int64_t>(id.getAxis())});
    return isFirstProgram ? constant(0) : make(Step::Counter, constant(0), count, constant(1));
  }
  if (isa<tt::SplatOp>(op) || tt::rearrangesLanes(op))
    return of(op->getOperand(0));
  if (auto offset = dyn_cast<tt::AddPtrOp>(op)) {
    if (getElementTypeOrSelf(offset.getOffset()).isInteger(1))
      return {};
    Term base = of(offset.getPtr()), elements = of(offset.getOffset());
    return make(Step::Add, base, make(Step::Multiply, elements, constant(pointeeBytes(value))));
  }
  if (isa<arith::SelectOp, scf::IfOp>(op)) {
    SmallVector<Value> sides = forwardedFrom(value);
    Term condition = of(op->getOperand(0)), yes = of(sides[0]), no = of(sides[1]);
    return condition ? make(Step::Select, condition, yes, no) : make(Step::Either, yes, no);
  }

  // As a number a truth value is 0 or 1 here, but 0 or -1 in the IR.
  if (op->getNumOperands() == 0 || (getElementTypeOrSelf(op->getOperand(0)).isInteger(1) &&
                                    !isa<arith::AndIOp, arith::OrIOp, arith::ExtUIOp>(op)))
    return {};
  if (auto test = dyn_cast<arith::CmpIOp>(op)) {
    using enum arith::CmpIPredicate;
    Term a = of(test.getLhs()), b = of(test.getRhs());
    arith::CmpIPredicate predicate = test.getPredicate();
    Term strict = llvm::is_contained({slt, sge}, predicate)   ? less(a, b)
                  : llvm::is_contained({sgt, sle}, predicate) ? less(b, a)
                  : llvm::is_contained({eq, ne}, predicate)   ? apart(a, b)
                                                              : Term();
    bool isNegated = llvm::is_contained({sge, sle, eq}, predicate);
    return isNegated ? make(Step::Subtract, constant(1), strict) : strict;
  }
  if (Operation *quotient = quotientOfRemainder(value))
    return make(Step::Remainder, of(quotient->getOperand(0)), of(quotient->getOperand(1)), 0, bits);
  std::optional<Step::Kind> kind = kindOf(op, isTruth);
  if (!kind)
    return {};
  Term first = of(op->getOperand(0));
  return make(*kind, first, op->getNumOperands() > 1 ? of(op->getOperand(1)) : 0, 0, bits);
}

void GuardBuilder::ask(Term answer, Rewrite rewrite) {
  if (answerCount == kMostAnswers)
    answer.reset();
  answerCount += answer.has_value();
  asked.emplace_back(answer, std::move(rewrite));
}

void GuardBuilder::learn(Term answer, Rewrite note) {
  ask(answer, std::move(note));
  std::rotate(asked.begin(), asked.end() - 1, asked.end());
}

std::vector<Step> GuardBuilder::program() const {
  std::vector<Step> all = steps;
  for (Term answer : llvm::make_first_range(asked))
    if (answer)
      all.push_back({Step::Answer, 64, *answer});

  // A launch pays for each step, so those that no answer needs are left out.
  std::vector<bool> isNeeded(all.size());
  for (size_t number = all.size(); number-- > 0;) {
    const Step &step = all[number];
    isNeeded[number] = isNeeded[number] || step.kind == Step::Answer;
    if (isNeeded[number] && step.readsSteps())
      isNeeded[step.a] = isNeeded[step.b] = isNeeded[step.c] = true;
  }
  std::vector<Step> kept;
  std::vector<int64_t> renumbered;
  for (auto [number, step] : llvm::enumerate(all)) {
    renumbered.push_back(static_cast<int64_t>(kept.size()));
    if (!isNeeded[number])
      continue;
    kept.push_back(step);
    if (step.readsSteps())
      for (int64_t *operand : {&kept.back().a, &kept.back().b, &kept.back().c})
        *operand = renumbered[*operand];
  }
  return kept;
}

void GuardBuilder::apply(uint64_t answers) const {
  for (const auto &[answer, rewrite] : asked) {
    rewrite(answer ? answers & kHighestAnswer : 0);
    answers >>= answer ? kAnswerBits : 0;
  }
}

} // namespace tilewright::nvidia
