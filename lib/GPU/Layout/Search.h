#pragma once

#include "GPU/Layout/Hazards.h"
#include "GPU/Layout/Proposals.h"

namespace tilewright::nvidia {

/// Improves an assignment. Each phase makes proposals of its own kind; all are simulated, vetoed
/// and committed whole in the same way, and each decision is a remark.
class Search {
public:
  Search(Graph &graph, CostModel &model, Assignment &assignment, const Hazards &hazards,
         unsigned warps)
      : graph(graph), model(model), assignment(assignment), hazards(hazards), warps(warps) {}

  /// Arithmetic between several layouts takes the cheapest of them.
  void settleConflicts();

  /// What a store or an atomic writes is computed in the layout in which it is written.
  void carryBackward();

  /// All that conversions connect takes one of its layouts, adding no conversion.
  void solveComponents();

  /// A tensor core's result is written in its own layout, and small loads are repeated.
  void rematerializeWriteBacks();

  /// Loads, stores and reductions choose with the rest, among layouts old and new.
  void chooseJointly();

  /// Commits candidate `number` of `chooseJointly` for the largest shape, whatever it costs.
  /// False if there is no such candidate or it is unsafe.
  bool force(unsigned number);

  bool hasCommitted() const { return commits > 0; }

private:
  /// The vetoes that a phase obeys, beyond those of `Hazards`.
  enum class Rules : uint8_t { CostAlone, KeepAccesses, KeepAccessesAndConversions };

  struct Choice {
    const Node *subject;
    Proposal proposal;
    bool isNewLayout = false;
  };

  void decide(llvm::StringRef phase, Rules rules, llvm::MutableArrayRef<Choice> choices);
  void decideAmongNeighbours(llvm::StringRef phase, Rules rules, Reach reach);
  void decideAmongBlocked(llvm::ArrayRef<const Node *> nodes, Reach reach);
  Proposal apply(const Proposal &proposal);
  void exemptAccesses(Proposal &proposal, const Proposal &before);
  llvm::StringRef veto(Rules rules, const Proposal &before, const Estimate &old);
  bool savesEnoughToMoveAccesses(const Proposal &before, const Estimate &old);
  std::vector<llvm::SmallVector<const Node *>> nodesByShape() const;

  Graph &graph;
  CostModel &model;
  Assignment &assignment;
  const Hazards &hazards;
  unsigned warps;
  unsigned commits = 0;
};

} // namespace tilewright::nvidia
