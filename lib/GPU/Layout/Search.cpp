#include "GPU/Layout/Search.h"

#include "GPU/Analysis/ThreadCost.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace tilewright::nvidia {

using Kind = Node::Kind;

// Shares of a kernel's cost. The model errs by more than these, so they lean its choice toward what
// is known to work: fewer conversions, and the layouts that the kernel has, which come first.
constexpr double kLeastSaving = 0.005;
constexpr double kPerConversion = 0.01;
/// Against a change that spares no conversion: the first, which leaves stock, and each later one.
constexpr double kFirstMargin = 0.03, kLaterMargin = 0.01;
/// How much more a kernel may cost if its loops turn out to run once.
constexpr double kShortLoopLoss = 1.02;
/// Bounds the proposals for one region, and with that the time for a kernel of many conversions.
constexpr size_t kMostNeighbours = 8;

static double savingOf(const CostModel &model, const Work &before, const Work &after) {
  return 1 - model.costOf(after) / std::max(1.0, model.costOf(before));
}

/// Whether a change of layout seems harmless only because a stride was guessed to be long.
static bool hidesLoss(const Transactions &before, const Transactions &after) {
  return after.sectors <= before.sectors && after.sectorsIfDense > 1.5 * before.sectorsIfDense;
}

/// Gives the proposal that undoes this one.
Proposal Search::apply(const Proposal &proposal) {
  Proposal before;
  for (auto [node, layout] : proposal) {
    if (assignment.layoutOf(*node) == layout)
      continue;
    before.try_emplace(node, assignment.layoutOf(*node));
    assignment.set(*node, layout);
  }
  return before;
}

/// Returns to its former layout each access that is better off paying for a conversion.
void Search::exemptAccesses(Proposal &proposal, const Proposal &before) {
  for (auto [node, old] : before) {
    const Encoding *&layout = proposal[node];
    if (!node->isAccess() ||
        model.costOf(model.ofNode(*node, layout, 1)) <= model.costOf(model.ofNode(*node, old, 1)))
      continue;
    double joined = model.costOf(assignment.estimate().likely);
    assignment.set(*node, old);
    if (model.costOf(assignment.estimate().likely) < joined)
      layout = old;
    assignment.set(*node, layout);
  }
}

StringRef Search::veto(Rules rules, const Proposal &before, const Estimate &old) {
  for (auto [node, former] : before) {
    if (StringRef objection = hazards.objection(*node, assignment); !objection.empty())
      return objection;
    const Encoding *layout = assignment.layoutOf(*node);
    if (node->isAccess() && former && layout &&
        hidesLoss(model.transactionsOf(*node, former), model.transactionsOf(*node, layout)))
      return "would lose coalescing if a stride is short";
    if (rules == Rules::CostAlone || !layout)
      continue;
    if (node->crossesLanes())
      return "would cross a reduction or scan";
    if (node->isAccess() && former &&
        model.transactionsOf(*node, layout).sectors > model.transactionsOf(*node, former).sectors)
      return node->kind == Kind::Write ? "would amplify a scatter" : "would lose coalescing";
  }
  if (rules == Rules::KeepAccessesAndConversions &&
      assignment.estimate().conversions > old.conversions)
    return "would add a conversion";
  return {};
}

bool Search::savesEnoughToMoveAccesses(const Proposal &before, const Estimate &old) {
  const Estimate &now = assignment.estimate();
  double margin = -1;
  for (auto [node, former] : before) {
    const Encoding *layout = assignment.layoutOf(*node);
    if (!node->isAccess() || !model.isTile(node->type) || former != node->stock || !layout)
      continue;
    Transactions was = model.transactionsOf(*node, former),
                 is = model.transactionsOf(*node, layout);
    if (node->kind == Kind::Write) {
      margin = std::max(margin, is.width < was.width ? model.tuning.narrowStoreMargin : margin);
      continue;
    }
    bool spreads = is.sectors > was.sectors;
    // Triton itself would have taken a wider vector over the same sectors.
    if ((is.width > was.width && !spreads) ||
        !model.ofConversion(*node->results.front(), former, layout))
      continue;
    margin = std::max(margin, now.tileConversions < old.tileConversions ? model.tuning.loadMargin
                              : spreads ? model.tuning.loadMarginUncoalesced
                                        : model.tuning.loadMarginAlone);
  }
  return savingOf(model, old.likely, now.likely) >= margin ||
         savingOf(model, old.least, now.least) >= model.tuning.loadMarginInShortLoops;
}

void Search::decide(StringRef phase, Rules rules, MutableArrayRef<Choice> choices) {
  struct Outcome {
    Choice *choice = nullptr;
    Estimate estimate;
    StringRef refusal;
  };
  const Estimate old = assignment.estimate();
  auto merit = [&](const Outcome &outcome) {
    int removed = std::clamp(old.tileConversions - outcome.estimate.tileConversions, -4, 4);
    return savingOf(model, old.likely, outcome.estimate.likely) + kPerConversion * removed -
           (removed > 0   ? 0
            : commits > 0 ? kLaterMargin
                          : kFirstMargin);
  };
  Outcome best, refused;
  for (Choice &choice : choices) {
    Proposal before = apply(choice.proposal);
    if (before.empty())
      continue;
    if (rules == Rules::CostAlone)
      exemptAccesses(choice.proposal, before);
    Outcome outcome{&choice, assignment.estimate(), veto(rules, before, old)};
    if (outcome.refusal.empty() && merit(outcome) < kLeastSaving)
      outcome.refusal = "would save too little";
    if (outcome.refusal.empty() && !savesEnoughToMoveAccesses(before, old))
      outcome.refusal = "would save too little to move an access";
    apply(before);

    if (outcome.refusal.empty() &&
        model.costOf(outcome.estimate.least) > model.costOf(old.least) * kShortLoopLoss)
      outcome.refusal = "would lose if loops are short";
    Outcome &rival = outcome.refusal.empty() ? best : refused;
    double margin = rival.choice && rival.choice->isNewLayout ? 0 : kLeastSaving;
    if (!rival.choice || merit(outcome) > merit(rival) + margin)
      rival = outcome;
  }

  const Outcome &shown = best.choice ? best : refused;
  if (!shown.choice)
    return;
  const Node *subject = shown.choice->subject;
  const Encoding *layout = shown.choice->proposal.lookup(subject);
  std::string proposal = layout ? layout->describe() : "repeating the load";
  std::string outcome = best.choice ? "" : (" " + shown.refusal).str();
  CostChange cost{model.costOf(old.likely), model.costOf(shown.estimate.likely)};
  std::string figures = llvm::formatv("{0}, conversions {1} -> {2})", cost.text(), old.conversions,
                                      shown.estimate.conversions);
  emitRemark(subject->op->getLoc(),
             phase + ": " + proposal + (best.choice ? " is chosen" : outcome) + " (" + figures)
      << Field{"topic", "layout"} << verdict(best.choice != nullptr) << cost.field()
      << Field{"text", (proposal + outcome + " (" + phase + "; " + figures).str()};
  if (best.choice) {
    apply(best.choice->proposal);
    ++commits;
  }
}

void Search::decideAmongNeighbours(StringRef phase, Rules rules, Reach reach) {
  for (ArrayRef<const Node *> region : regionsOf(graph, assignment, reach)) {
    SmallVector<Choice> choices;
    DenseSet<const Encoding *> tried;
    for (const Node *node : region)
      for (const Encoding *layout : neighbouringLayouts(graph, assignment, *node))
        if (choices.size() < kMostNeighbours && tried.insert(layout).second)
          choices.push_back({node, spread(graph, assignment, node, layout, reach)});
    decide(phase, rules, choices);
  }
}

void Search::settleConflicts() {
  decideAmongNeighbours("conflicts", Rules::KeepAccesses,
                        {.conversions = false, .accesses = false, .reductions = false});
}

void Search::solveComponents() {
  for (bool conversions : {true, false})
    decideAmongNeighbours("components", Rules::KeepAccessesAndConversions,
                          {.conversions = conversions});
}

void Search::carryBackward() {
  // Writes that may share their producers move together.
  for (ArrayRef<const Node *> nodes : nodesByShape()) {
    llvm::MapVector<const Encoding *, SmallVector<const Node *>> writes;
    for (const Node *node : nodes)
      if (node->kind == Kind::Write)
        writes[assignment.layoutOf(*node)].push_back(node);
    for (auto &[layout, seeds] : writes) {
      Choice choice{seeds.front(), spread(graph, assignment, seeds, layout,
                                          {.forward = false, .accesses = false})};
      decide("backward", Rules::KeepAccesses, choice);
    }
  }
}

void Search::rematerializeWriteBacks() {
  for (const Node &node : graph.nodes) {
    if (node.isPinned)
      continue;
    SmallVector<Choice> choices;
    if (node.kind == Kind::Write || node.kind == Kind::SharedStore) {
      for (const Encoding *layout : neighbouringLayouts(graph, assignment, node))
        if (layout->rootKind() == Encoding::Kind::Mma)
          choices.push_back({&node, spread(graph, assignment, &node, layout, {.forward = false})});
    } else if (node.kind == Kind::Load && node.type.getNumElements() <= 32 * warps &&
               !neighbouringLayouts(graph, assignment, node).empty()) {
      choices.push_back({&node, {}});
      choices.back().proposal.try_emplace(&node, nullptr);
    }
    decide("write-backs", Rules::KeepAccesses, choices);
  }
}

/// Every node that has a layout to choose, largest shapes first.
std::vector<SmallVector<const Node *>> Search::nodesByShape() const {
  llvm::MapVector<ArrayRef<int64_t>, SmallVector<const Node *>> groups;
  for (const Node &node : graph.nodes)
    if (!node.isPinned && !node.isIndex && assignment.layoutOf(node))
      groups[node.type.getShape()].push_back(&node);
  auto sorted = llvm::to_vector(llvm::make_second_range(groups));
  llvm::sort(sorted, [](ArrayRef<const Node *> a, ArrayRef<const Node *> b) {
    return isLarger(a.front(), b.front());
  });
  return {sorted.begin(), sorted.end()};
}

void Search::decideAmongBlocked(ArrayRef<const Node *> nodes, Reach reach) {
  ArrayRef<int64_t> shape = nodes.front()->type.getShape();
  auto seeds = llvm::filter_to_vector(nodes, [&](const Node *node) {
    return node->type.getShape() == shape && assignment.layoutOf(*node);
  });
  if (llvm::none_of(seeds,
                    [](const Node *node) { return node->isAccess() || node->crossesLanes(); }))
    return;
  llvm::SetVector<const Encoding *> layouts;
  for (const Node *seed : seeds)
    if (layouts.size() < kMostNeighbours)
      layouts.insert(assignment.layoutOf(*seed));

  size_t present = layouts.size();
  layouts.insert_range(blockedLayouts(graph.encodings, shape, warps));

  SmallVector<Choice> choices;
  for (auto [number, layout] : llvm::enumerate(layouts))
    if (Proposal proposal = spread(graph, assignment, seeds, layout, reach); !proposal.empty())
      choices.push_back({proposal.front().first, std::move(proposal), number >= present});
  decide("joint", Rules::CostAlone, choices);
}

void Search::chooseJointly() {
  // Nodes of one shape move together first, since they may share index arithmetic. Smaller shapes
  // then try to leave the larger ones alone.
  Reach reach;
  for (ArrayRef<const Node *> nodes : nodesByShape()) {
    decideAmongBlocked(nodes, reach);
    reach.reductions = false;
  }
  if (auto islands = regionsOf(graph, assignment, {.conversions = false}); islands.size() > 1)
    for (ArrayRef<const Node *> island : islands)
      decideAmongBlocked(island, {.conversions = false});
}

bool Search::force(unsigned number) {
  auto groups = nodesByShape();
  if (groups.empty())
    return false;
  ArrayRef<const Node *> seeds = groups.front();
  auto layouts = blockedLayouts(graph.encodings, seeds.front()->type.getShape(), warps);
  if (number >= layouts.size())
    return false;
  Estimate old = assignment.estimate();
  Proposal before = apply(spread(graph, assignment, seeds, layouts[number], {}));
  if (!veto(Rules::CostAlone, before, old).empty()) {
    apply(before);
    return false;
  }
  emitRemark(seeds.front()->op->getLoc())
      << "forced: " << layouts[number]->describe() << " (work " << old.likely.describe() << " -> "
      << assignment.estimate().likely.describe() << ')';
  return true;
}

} // namespace tilewright::nvidia
