#include "GPU/Layout/Assignment.h"

namespace tilewright::nvidia {

Assignment::Assignment(Graph &graph, CostModel &model)
    : graph(graph), model(model), demands(graph.tensors.size()) {
  for (const Node &node : graph.nodes)
    layouts.push_back(node.isIndex && !node.isConverted ? nullptr : node.stock);
  for (auto [op, frequency] : graph.scalars)
    add(frequency, model.ofScalar(op), +1);
  for (const Node &node : graph.nodes) {
    add(node.frequency, model.floorOf(node), +1);
    if (const Encoding *layout = layoutOf(node))
      chargeNode(node, layout, 1, +1);
  }
}

const Encoding *Assignment::encodingOf(const Tensor &tensor) const {
  const Encoding *layout = layoutOf(*tensor.producer);
  return layout ? graph.atPort(*tensor.producer, tensor.port, layout) : nullptr;
}

void Assignment::add(Frequency frequency, const Work &work, int sign) {
  total.likely.add(work, sign * frequency.likely);
  total.least.add(work, sign * frequency.least);
}

void Assignment::chargeNode(const Node &node, const Encoding *layout, unsigned stride, int sign) {
  add(node.frequency, model.ofNode(node, layout, stride), sign);
  if (node.isAccess())
    stride = model.transactionsOf(node, layout).width;
  for (const Input &input : node.inputs) {
    bool isStrided = node.isAccess() ? input.isAddress : input.port == Port::Same;
    demand(*input.source, graph.atPort(node, input.port, layout), isStrided ? stride : 1, sign);
  }
}

/// What it takes to meet `demand`: a copy of the producer, or a conversion, or nothing.
void Assignment::chargeDemand(const Tensor &tensor, Demand demand, int sign) {
  const Encoding *produced = encodingOf(tensor);
  if (!produced)
    return chargeNode(*tensor.producer, demand.encoding, demand.stride, sign);
  if (produced == demand.encoding)
    return;
  if (std::optional<Work> work = model.ofConversion(tensor, produced, demand.encoding)) {
    add(tensor.frequency, *work, sign);
    total.conversions += sign;
    total.tileConversions += model.isTile(tensor.type()) ? sign : 0;
  }
}

void Assignment::demand(const Tensor &tensor, const Encoding *encoding, unsigned stride, int sign) {
  // One conversion serves every stride.
  if (!tensor.producer->isIndex || tensor.producer->isConverted)
    stride = 1;
  auto &list = demands[tensor.id];
  auto *entry = llvm::find_if(
      list, [&](Demand other) { return other.encoding == encoding && other.stride == stride; });
  Demand changed{encoding, stride, 1};
  if (entry == list.end())
    list.push_back(changed);
  else if ((entry->users += sign) == 0)
    list.erase(entry);
  else
    return;
  chargeDemand(tensor, changed, sign);
}

void Assignment::set(const Node &node, const Encoding *layout) {
  const Encoding *old = layoutOf(node);
  if (old == layout)
    return;
  auto chargeResults = [&](int sign) {
    for (const Tensor *result : node.results)
      for (Demand wanted : demands[result->id])
        chargeDemand(*result, wanted, sign);
  };
  // In this order, because a carried value may be its own input.
  if (old)
    chargeNode(node, old, 1, -1);
  chargeResults(-1);
  layouts[node.id] = layout;
  chargeResults(+1);
  if (layout)
    chargeNode(node, layout, 1, +1);
}

} // namespace tilewright::nvidia
