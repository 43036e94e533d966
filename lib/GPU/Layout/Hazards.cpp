#include "GPU/Layout/Hazards.h"

#include "GPU/Analysis/Contraction.h"
#include "GPU/Analysis/Overclaims.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tilewright::nvidia {

constexpr StringLiteral kChangesRounding = "would change the rounding of a multiply-add";

Hazards::Hazards(Graph &graph)
    : graph(graph), claimed(graph.function), proven(prove(graph.function, {})) {
  for (const Node &node : graph.nodes) {
    if (isConstancyOverclaimed(node.op, claimed, proven))
      frozen[&node] = "might let Triton take lanes that differ for equal";
    else if (contractsByLayout(node.op))
      frozen[&node] = kChangesRounding;
    // An index is computed anew in the layout of each user.
    for (const Input &input : node.inputs)
      if (const Node *source = input.source->producer; source->isIndex && frozen.contains(source))
        frozen.try_emplace(&node, frozen.lookup(source));
  }
}

/// Whether `layout` gives `access` wider vectors than it had, and than we can prove right.
bool Hazards::exceedsProof(const Node &access, const Encoding *layout) const {
  if (!layout)
    return isWidthOverclaimed(access.op, claimed, proven);
  return llvm::any_of(llvm::seq<unsigned>(access.type.getRank()), [&](unsigned axis) {
    auto widthIn = [&](const Encoding *encoding) {
      const LinearLayout *linear = graph.encodings.linear(encoding, access.type);
      int64_t run = linear ? linear->runLength(axisBits(access.type.getShape(), axis)) : 1;
      return std::min(run, claimed.vectorWidth(access.op, axis));
    };
    return widthIn(layout) > std::max(widthIn(access.stock), proven.vectorWidth(access.op, axis));
  });
}

/// Whether a conversion hides a product from LLVM, as one that only renames registers does not.
/// Empty if threads hold copies, among which Triton may find what they need.
static std::optional<bool> hidesProduct(Encodings &encodings, const Encoding *from,
                                        const Encoding *to, RankedTensorType type) {
  if (from == to)
    return false;
  const LinearLayout *source = encodings.linear(from, type), *target = encodings.linear(to, type);
  if (!source || !target || llvm::is_contained(source->lanes, 0U) || source->warpCopies() > 1)
    return std::nullopt;
  return movementBetween(*source, *target) != Movement::WithinThread;
}

/// A multiplication fuses with an addition, and then rounds once, unless a conversion parts them.
bool Hazards::changesFusion(const Node &user, const Input &input,
                            const Assignment &assignment) const {
  const Encoding *produced = assignment.encodingOf(*input.source);
  const Encoding *layout = assignment.layoutOf(user);
  bool passesOn =
      user.results.size() == 1 && user.results.front()->isProduct && !isa<arith::MulFOp>(user.op);
  if (!input.source->isProduct || !produced || !layout ||
      !(passesOn || isa<arith::AddFOp, arith::SubFOp>(user.op)))
    return false;
  Value used = input.operand->get();
  std::pair before(graph.encodings.of(Graph::unconverted(used)), graph.encodings.of(used));
  std::pair after(produced, graph.atPort(user, input.port, layout));
  auto hides = [&](auto route) {
    return hidesProduct(graph.encodings, route.first, route.second, input.source->type());
  };
  return before != after && (!hides(before) || hides(before) != hides(after));
}

StringRef Hazards::objection(const Node &node, const Assignment &assignment) const {
  auto changes = [&](const Node &user, const Input &input) {
    return changesFusion(user, input, assignment);
  };
  bool fusion = llvm::any_of(node.inputs, [&](const Input &input) { return changes(node, input); });
  for (const Tensor *result : node.results)
    if (result->isProduct)
      for (auto [user, position] : result->users)
        fusion |= changes(*user, user->inputs[position]);
  if (fusion)
    return kChangesRounding;

  const Encoding *layout = assignment.layoutOf(node);
  if (node.isAccess() && exceedsProof(node, layout))
    return "would make an access wider than we can prove right";
  bool isAsItCame = layout == (node.isIndex && !node.isConverted ? nullptr : node.stock);
  return isAsItCame ? StringRef() : frozen.lookup(&node);
}

} // namespace tilewright::nvidia
