#pragma once

#include "GPU/Specialize/GuardProgram.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

#include <functional>
#include <map>

namespace tilewright::nvidia {

/// Collects the guards of one TTIR kernel, each with the rewrite that its answer permits. That
/// changes nothing, so the same kernel always has the same guards.
class GuardBuilder {
public:
  /// A step, or nothing for what no launch can tell. Nothing spreads to all that is made from it.
  /// An operand that a step does not use is step 0.
  using Term = std::optional<int64_t>;
  using Rewrite = std::function<void(unsigned answer)>;

  GuardBuilder() { constant(0); }

  /// Bounds an integer or a pointer, and every lane of a tensor of them.
  Term boundsOf(mlir::Value value) { return termOf(value, false); }
  /// The same in program 0 alone, for estimates that need the distance between two values.
  Term inFirstProgram(mlir::Value value) { return termOf(value, true); }

  Term storageOf(mlir::BlockArgument pointer) {
    return add({Step::Storage, 64, pointer.getArgNumber()});
  }

  Term constant(int64_t value) { return add({Step::Constant, 64, value}); }
  Term programs();
  Term programsAlong(int axis) { return add({Step::Grid, 32, axis}); }
  Term multiprocessors() { return add({Step::Multiprocessors, 32}); }
  Term make(Step::Kind kind, Term a, Term b = 0, Term c = 0, int32_t bits = 64);
  Term less(Term a, Term b) { return make(Step::Less, a, b); }
  Term atMost(Term a, Term b) { return make(Step::Subtract, constant(1), less(b, a)); }
  Term both(Term a, Term b) { return make(Step::Minimum, a, b); }
  Term apart(Term a, Term b) { return make(Step::Maximum, less(a, b), less(b, a)); }
  /// Whether a signed division has no negative operand.
  Term isNatural(mlir::Operation *division) {
    return both(less(constant(-1), boundsOf(division->getOperand(0))),
                less(constant(0), boundsOf(division->getOperand(1))));
  }

  /// If no launch can tell, `rewrite` gets 0.
  void ask(Term answer, Rewrite rewrite);
  /// The same for an answer that is only noted, before any rewrite runs.
  void learn(Term answer, Rewrite note);
  bool hasGuards() const { return answerCount > 0; }

  /// Empty if there is nothing to ask.
  std::vector<Step> program() const;

  /// Runs the rewrites in the order of asking.
  void apply(uint64_t answers) const;

private:
  Term add(Step step);
  Term termOf(mlir::Value value, bool isFirstProgram);
  Term derive(mlir::Value value, int32_t bits, bool isFirstProgram);
  Term deriveCarried(mlir::BlockArgument carried, int32_t bits, bool isFirstProgram);

  std::vector<Step> steps;
  std::map<Step, int64_t> numbers;
  llvm::DenseMap<std::pair<mlir::Value, int>, Term> terms;
  std::vector<std::pair<Term, Rewrite>> asked;
  unsigned answerCount = 0;
};

} // namespace tilewright::nvidia
