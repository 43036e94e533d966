#include "NVIDIA/Layout/Hazards.h"

#include "Dialect/TT/Ops.h"
#include "Dialect/TTG/Ops.h"
#include "NVIDIA/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;

namespace tilewright::nvidia {

static bool isTensorAccess(Operation *op) {
  return tt::isAccess(op) && isa<RankedTensorType>(op->getOperand(0).getType());
}

/// Finds a load and a write, of one buffer at other addresses, with only a conversion between them.
static Operation *findAccidentalOrder(const Graph &graph) {
  // By buffer and by whether they write: the addresses accessed since the last barrier.
  using Addresses = DenseMap<std::pair<Value, int>, llvm::SmallPtrSet<const Tensor *, 2>>;
  Addresses recent, beforeConversion;
  Operation *found = nullptr;
  graph.function->walk([&](Operation *op) {
    if (op->getName().getStringRef().ends_with(".barrier")) {
      recent.clear();
      beforeConversion.clear();
    } else if (isa<ttg::ConvertLayoutOp>(op)) {
      for (auto &[key, addresses] : recent)
        beforeConversion[key].insert_range(addresses);
      recent.clear();
    } else if (isTensorAccess(op)) {
      Value buffer = bufferOf(op->getOperand(0));
      const Tensor *address = graph.tensorOf(op->getOperand(0));
      int writes = !isa<tt::LoadOp>(op);
      auto earlier = beforeConversion.find({buffer, !writes});
      if (earlier != beforeConversion.end() && !earlier->second.contains(address))
        found = op;
      recent[{buffer, writes}].insert(address);
    }
  });
  return found;
}

Hazards::Hazards(Graph &graph) : graph(graph), unordered(findAccidentalOrder(graph)) {
  DenseSet<Value> written;
  graph.function->walk([&](Operation *op) {
    if (isa<tt::StoreOp, tt::AtomicRMWOp, tt::AtomicCASOp>(op))
      written.insert(bufferOf(op->getOperand(0)));
  });
  DenseMap<std::tuple<Value, const Encoding *, int64_t>, SmallVector<const Node *>> groups;
  for (const Node &node : graph.nodes) {
    Value buffer = isTensorAccess(node.op) ? bufferOf(node.op->getOperand(0)) : nullptr;
    if (!written.contains(buffer))
      continue;
    overwritten.insert(&node);
    auto &group = groups[{buffer, node.stock, node.type.getNumElements()}];
    // Partners of partners agree too, so links may stop at an access that always precedes this one.
    for (const Node *earlier : llvm::reverse(group)) {
      if (insideMutuallyExclusiveRegions(earlier->op, node.op) &&
          !node.op->getParentOfType<LoopLikeOpInterface>())
        continue;
      partners[earlier].push_back(&node);
      partners[&node].push_back(earlier);
      if (earlier->op->getBlock()->findAncestorOpInBlock(*node.op))
        break;
    }
    group.push_back(&node);
  }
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
  bool wasConverted = input.operand->get() != Graph::unconverted(input.operand->get());
  return wasConverted != (produced != graph.atPort(user, input.port, layout));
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
    return "would change the rounding of a multiply-add";

  if (!isOverwritten(node))
    return {};
  const Encoding *layout = assignment.layoutOf(node);
  auto copies = [&](const Encoding *encoding) {
    return graph.encodings.linear(encoding, node.type)->warpCopies();
  };
  auto differs = [&](const Node *partner) { return assignment.layoutOf(*partner) != layout; };
  if (llvm::any_of(partners.lookup(&node), differs) ||
      (node.kind == Node::Kind::Load && copies(layout) > copies(node.stock)))
    return "would let threads race on a buffer that the kernel writes";
  return {};
}

} // namespace tilewright::nvidia
