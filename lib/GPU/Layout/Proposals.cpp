#include "GPU/Layout/Proposals.h"

#include "Dialect/TT/Ops.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace tilewright::nvidia {

namespace {

/// One tensor between a node and its neighbour.
struct Link {
  Port here;
  const Node *neighbour;
  Port there;
};

} // namespace

static void forEachLink(const Node &node, bool forward, function_ref<void(Link)> visit) {
  for (const Input &input : node.inputs)
    visit({input.port, input.source->producer, input.source->port});
  if (!forward)
    return;
  for (const Tensor *result : node.results)
    for (auto [user, position] : result->users)
      visit({result->port, user, user->inputs[position].port});
}

static bool isChoice(const Assignment &assignment, const Node &node, Reach reach) {
  return !node.isPinned && !node.isIndex && assignment.layoutOf(node) &&
         (reach.accesses || !node.isAccess()) && (reach.reductions || !node.crossesLanes());
}

static bool isInReach(const Graph &graph, const Assignment &assignment, const Node &node, Link link,
                      Reach reach) {
  const Node &neighbour = *link.neighbour;
  return isChoice(assignment, neighbour, reach) &&
         (reach.conversions ||
          graph.atPort(node, link.here, assignment.layoutOf(node)) ==
              graph.atPort(neighbour, link.there, assignment.layoutOf(neighbour)));
}

bool canBeScanned(const LinearLayout &layout) {
  return !llvm::is_contained(layout.registers, 0U) &&
         (layout.lanes.front() != 0 || rankOf(layout.lanes) == 0);
}

static bool canTake(const Graph &graph, const Node &node, const Encoding *layout) {
  const LinearLayout *linear = layout ? graph.encodings.linear(layout, node.type) : nullptr;
  if (!linear)
    return false;
  bool isBlocked = layout->kind == Encoding::Kind::Blocked;
  if (node.kind == Node::Kind::Scan)
    return isBlocked && canBeScanned(*linear);
  // Triton 3.6 repeats an atomic for each copy that a thread holds of an element.
  if (isa<tt::AtomicRMWOp, tt::AtomicCASOp>(node.op) && llvm::is_contained(linear->registers, 0U))
    return false;
  if (!node.results.empty() && node.results.front()->port == Port::Transposed)
    return isBlocked;
  return layout->rootKind() == Encoding::Kind::Blocked ||
         (layout->rootKind() == Encoding::Kind::Mma && !node.crossesLanes());
}

Proposal spread(const Graph &graph, const Assignment &assignment, ArrayRef<const Node *> seeds,
                const Encoding *layout, Reach reach) {
  Proposal proposal;
  for (const Node *seed : seeds)
    if (canTake(graph, *seed, layout))
      proposal.try_emplace(seed, layout);
  for (size_t next = 0; next < proposal.size(); ++next) {
    auto [node, own] = proposal.begin()[next];
    forEachLink(*node, reach.forward && own, [&](Link link) {
      const Node &neighbour = *link.neighbour;
      if (neighbour.isIndex) {
        if (neighbour.followsConversion)
          proposal.try_emplace(&neighbour, nullptr);
        return;
      }
      if (proposal.contains(&neighbour) || !isInReach(graph, assignment, *node, link, reach))
        return;
      const Encoding *theirs =
          graph.layoutFor(neighbour, link.there, graph.atPort(*node, link.here, own));
      if (canTake(graph, neighbour, theirs))
        proposal.try_emplace(&neighbour, theirs);
    });
  }
  return proposal;
}

bool isLarger(const Node *a, const Node *b) {
  return std::tuple(a->type.getNumElements(), a->type.getRank(), b->id) >
         std::tuple(b->type.getNumElements(), b->type.getRank(), a->id);
}

std::vector<SmallVector<const Node *>> regionsOf(const Graph &graph, const Assignment &assignment,
                                                 Reach reach) {
  std::vector<SmallVector<const Node *>> regions;
  std::vector<bool> isTaken(graph.nodes.size());
  for (const Node &first : graph.nodes) {
    if (isTaken[first.id] || !isChoice(assignment, first, reach))
      continue;
    isTaken[first.id] = true;
    SmallVector<const Node *> &region = regions.emplace_back(1, &first);
    for (size_t next = 0; next < region.size(); ++next) {
      const Node &node = *region[next];
      forEachLink(node, /*forward=*/true, [&](Link link) {
        if (isTaken[link.neighbour->id] || !isInReach(graph, assignment, node, link, reach))
          return;
        isTaken[link.neighbour->id] = true;
        region.push_back(link.neighbour);
      });
    }
    llvm::sort(region, isLarger);
  }
  return regions;
}

SmallVector<const Encoding *> neighbouringLayouts(const Graph &graph, const Assignment &assignment,
                                                  const Node &node) {
  llvm::SmallSetVector<const Encoding *, 4> layouts;
  forEachLink(node, /*forward=*/true, [&](Link link) {
    const Encoding *theirs = assignment.layoutOf(*link.neighbour);
    const Encoding *ours =
        theirs ? graph.layoutFor(node, link.here, graph.atPort(*link.neighbour, link.there, theirs))
               : nullptr;
    if (ours != assignment.layoutOf(node) && canTake(graph, node, ours))
      layouts.insert(ours);
  });
  return SmallVector<const Encoding *>(layouts.getArrayRef());
}

/// Shares `count` among the axes in `order`, each up to its `room`. The last takes what is left.
static Blocked::PerAxis share(int64_t count, ArrayRef<int64_t> order, Blocked::PerAxis &room,
                              int64_t mostForFirst) {
  Blocked::PerAxis shares(order.size(), 1);
  for (int64_t limit : {mostForFirst, count})
    for (int64_t axis : order) {
      int64_t taken = std::min({count, room[axis], axis == order.front() ? limit : count});
      shares[axis] *= taken;
      room[axis] /= taken;
      count /= taken;
    }
  shares[order.back()] *= count;
  return shares;
}

SmallVector<const Encoding *> blockedLayouts(Encodings &encodings, ArrayRef<int64_t> shape,
                                             unsigned warps) {
  constexpr int64_t kLanes = 32, kWidest = 16;
  auto rank = static_cast<int64_t>(shape.size());
  int64_t perThread = std::max<int64_t>(1, ShapedType::getNumElements(shape) / (kLanes * warps));
  llvm::SetVector<const Encoding *> layouts;
  for (int64_t fastest : llvm::reverse(llvm::seq(rank))) {
    if (shape[fastest] == 1 && !layouts.empty())
      continue;
    Blocked fields;
    fields.order = llvm::to_vector<4>(llvm::reverse(llvm::seq(rank)));
    llvm::erase(fields.order, fastest);
    fields.order.insert(fields.order.begin(), fastest);
    for (int64_t width = 1; width <= std::min({kWidest, perThread, shape[fastest]}); width *= 2) {
      for (auto [lanesAlong, warpsAlong] :
           {std::pair<int64_t, int64_t>{kLanes, warps}, {kLanes, 1}, {16, 1}, {8, 1}}) {
        Blocked::PerAxis room(shape);
        fields.sizePerThread = share(width, fields.order, room, width);
        fields.threadsPerWarp = share(kLanes, fields.order, room, lanesAlong);
        fields.warpsPerCTA = share(warps, fields.order, room, warpsAlong);
        layouts.insert(encodings.blocked(fields));
      }
    }
  }
  return SmallVector<const Encoding *>(layouts.getArrayRef());
}

} // namespace tilewright::nvidia
