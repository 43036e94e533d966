#include "GPU/Layout/Graph.h"

#include "Dialect/TT/Ops.h"
#include "Dialect/TTG/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

#include <map>

using namespace mlir;

namespace tilewright::nvidia {

using Kind = Node::Kind;

constexpr double kLikelyTrips = 8;
constexpr double kMostTrips = 256;

static bool isTensor(Value value) { return isa<RankedTensorType>(value.getType()); }

static bool pointsToGlobalMemory(Value pointers) {
  auto pointer = dyn_cast<tt::PointerType>(getElementTypeOrSelf(pointers));
  return isTensor(pointers) && pointer && pointer.getAddressSpace() == 1;
}

/// Whether `op` means the same in any layout that its tensors share.
static bool isLayoutBlind(Operation *op) {
  if (SplatElementsAttr splat; isa<arith::ConstantOp>(op))
    return matchPattern(op, m_Constant(&splat));
  if (auto assembly = dyn_cast<tt::ElementwiseInlineAsmOp>(op))
    return assembly.getPure() && assembly.getPackedElement() == 1;
  return isa<tt::MakeRangeOp, tt::SplatOp, tt::BroadcastOp, tt::ExpandDimsOp, tt::AssertOp>(op) ||
         (op->hasTrait<OpTrait::Elementwise>() && isMemoryEffectFree(op));
}

static Kind classify(Operation *op) {
  auto isForeignPointer = [](Value value) {
    return tt::holdsPointers(value.getType()) && isTensor(value) && !pointsToGlobalMemory(value);
  };
  if (llvm::any_of(op->getOperands(), isForeignPointer) ||
      llvm::any_of(op->getResults(), isForeignPointer))
    return Kind::Anchor;
  if (auto load = dyn_cast<tt::LoadOp>(op); load && isTensor(load.getPtr()))
    return load.getIsVolatile() ? Kind::Anchor : Kind::Load;
  // The result of an atomic tells in which order the lanes came.
  if (isa<tt::StoreOp, tt::AtomicRMWOp>(op) && isTensor(op->getOperand(0)))
    return op->use_empty() ? Kind::Write : Kind::Anchor;
  if (isa<tt::ReduceOp>(op))
    return Kind::Reduce;
  if (isa<tt::ScanOp>(op))
    return Kind::Scan;
  if (op->getName().getStringRef() == "ttg.local_store")
    return Kind::SharedStore;
  return isLayoutBlind(op) || isa<tt::TransOp>(op) ? Kind::Arithmetic : Kind::Anchor;
}

static Frequency inside(Operation *loop, Frequency outside) {
  auto counted = dyn_cast<scf::ForOp>(loop);
  std::optional<APInt> trips = counted ? counted.getStaticTripCount() : std::nullopt;
  if (!trips)
    return {outside.likely * kLikelyTrips, outside.least};
  double count = std::min(trips->roundToDouble(), kMostTrips);
  return {outside.likely * count, outside.least * count};
}

class GraphBuilder {
public:
  explicit GraphBuilder(Graph &graph) : graph(graph) {}

  void run() {
    visit(graph.function->getRegion(0), {}, /*isOpaque=*/false);
    for (Node &node : graph.nodes) {
      for (auto [position, input] : llvm::enumerate(node.inputs)) {
        input.source = graph.tensorOf(input.operand->get());
        input.source->users.emplace_back(&node, position);
      }
    }
    pinLoadsBesideTensorCores();
  }

private:
  /// Such a kernel is short of registers, and Triton has scheduled its loads. We model neither.
  void pinLoadsBesideTensorCores() {
    auto isMma = [](const Node &node) { return node.stock->rootKind() == Encoding::Kind::Mma; };
    if (llvm::none_of(graph.nodes, isMma))
      return;
    for (Node &node : graph.nodes)
      node.isPinned |=
          node.kind == Kind::Load && llvm::count(node.type.getShape(), 1) + 1 < node.type.getRank();
  }

  Node &addNode(Kind kind, Operation *op, Value own, Frequency frequency) {
    Node &node = graph.nodes.emplace_back(
        Node{kind, op, cast<RankedTensorType>(own.getType()), graph.encodings.of(own), frequency});
    node.id = graph.nodes.size() - 1;
    // What is in a tensor core's layout may be in flight, so it must not be converted.
    node.isPinned = kind == Kind::Anchor || node.stock->rootKind() != Encoding::Kind::Blocked ||
                    !graph.encodings.linear(node.stock, node.type);
    return node;
  }

  Tensor &addResult(Node &node, Value value, Port port, Frequency frequency) {
    Tensor &tensor = graph.tensors.emplace_back(Tensor{value, &node, port, frequency});
    tensor.id = graph.tensors.size() - 1;
    node.results.push_back(&tensor);
    node.isConverted |= llvm::any_of(value.getUsers(), llvm::IsaPred<ttg::ConvertLayoutOp>);
    graph.byValue[value] = &tensor;
    return tensor;
  }

  void addCarried(Operation *op, ArrayRef<OpOperand *> sources,
                  ArrayRef<std::pair<Value, Frequency>> targets) {
    auto [first, frequency] = targets.front();
    if (!isTensor(first))
      return;
    Node &node = addNode(Kind::Carried, op, first, frequency);
    for (OpOperand *source : sources)
      node.inputs.push_back({source, Port::Same});
    for (auto [target, where] : targets)
      addResult(node, target, Port::Same, where);
  }

  void addAnchors(ValueRange values, Operation *op, Frequency frequency) {
    for (Value value : llvm::make_filter_range(values, isTensor))
      if (!graph.byValue.contains(value))
        addResult(addNode(Kind::Anchor, op, value, frequency), value, Port::Same, frequency);
  }

  void visit(Region &region, Frequency frequency, bool isOpaque);
  bool visitControlFlow(Operation *op, Frequency frequency);
  void addOperation(Kind kind, Operation *op, Frequency frequency);
  bool isIndex(Operation *op) const;
  bool isOddTranspose(Operation *op) const;
  Tensor *&twinOf(Operation *op);

  Graph &graph;
  std::map<SmallVector<const void *, 8>, Tensor *> indexExpressions;
};

/// Inside an operation that we do not know, even the number of warps may differ.
void GraphBuilder::visit(Region &region, Frequency frequency, bool isOpaque) {
  for (Block &block : region) {
    addAnchors(block.getArguments(), region.getParentOp(), frequency);
    for (Operation &op : block) {
      if (isa<ttg::ConvertLayoutOp>(op) || (!isOpaque && visitControlFlow(&op, frequency)))
        continue;
      Kind kind = isOpaque || isOddTranspose(&op) ? Kind::Anchor : classify(&op);
      if (kind != Kind::Anchor) {
        addOperation(kind, &op, frequency);
      } else {
        for (OpOperand &operand : op.getOpOperands())
          if (isTensor(operand.get()))
            addNode(kind, &op, operand.get(), frequency).inputs.push_back({&operand, Port::Same});
        addAnchors(op.getResults(), &op, frequency);
      }
      for (Region &nested : op.getRegions())
        visit(nested, frequency, /*isOpaque=*/true);
    }
  }
}

bool GraphBuilder::visitControlFlow(Operation *op, Frequency frequency) {
  if (isa<scf::YieldOp, scf::ConditionOp>(op))
    return true;
  if (!isa<scf::ForOp, scf::WhileOp, scf::IfOp>(op))
    return false;
  Frequency body = isa<scf::IfOp>(op) ? frequency : inside(op, frequency);
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    for (auto [init, next, argument, result] :
         llvm::zip(loop.getInitArgsMutable(), *loop.getYieldedValuesMutable(),
                   loop.getRegionIterArgs(), loop.getResults()))
      addCarried(op, {&init, &next}, {{argument, body}, {result, frequency}});
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    for (auto [init, next, argument] : llvm::zip(
             loop.getInitsMutable(), *loop.getYieldedValuesMutable(), loop.getBeforeArguments()))
      addCarried(op, {&init, &next}, {{argument, body}});
    for (auto [passed, argument, result] : llvm::zip(loop.getConditionOp().getArgsMutable(),
                                                     loop.getAfterArguments(), loop.getResults()))
      addCarried(op, {&passed}, {{argument, body}, {result, frequency}});
  } else {
    auto branch = cast<scf::IfOp>(op);
    for (auto [position, result] : llvm::enumerate(branch.getResults()))
      addCarried(op,
                 {&branch.thenYield()->getOpOperand(position),
                  &branch.elseYield()->getOpOperand(position)},
                 {{result, frequency}});
  }
  for (Region &region : op->getRegions())
    visit(region, body, /*isOpaque=*/false);
  return true;
}

/// A transposition whose result is not spelled as we would derive it.
bool GraphBuilder::isOddTranspose(Operation *op) const {
  auto transpose = dyn_cast<tt::TransOp>(op);
  Encodings &encodings = graph.encodings;
  return transpose && encodings.transposed(encodings.of(transpose.getSrc()),
                                           transpose.getOrder()) != encodings.of(transpose);
}

bool GraphBuilder::isIndex(Operation *op) const {
  if (op->getNumResults() != 1 || isa<tt::TransOp>(op))
    return false;
  return llvm::all_of(op->getOperands(), [&](Value operand) {
    Tensor *source = isTensor(operand) ? graph.tensorOf(operand) : nullptr;
    return !isTensor(operand) || (source && source->producer->isIndex);
  });
}

/// Triton has repeated index expressions for each of its layouts.
Tensor *&GraphBuilder::twinOf(Operation *op) {
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  Attribute attributes = op->getAttrDictionary();
  if (SplatElementsAttr splat; matchPattern(op, m_Constant(&splat)))
    attributes = splat.getSplatValue<Attribute>();
  SmallVector<const void *, 8> key{op->getName().getAsOpaquePointer(), op->getBlock(),
                                   attributes.getAsOpaquePointer(),
                                   type.dropEncoding().getAsOpaquePointer()};
  for (Value operand : op->getOperands())
    key.push_back(isTensor(operand) ? graph.tensorOf(operand) : operand.getAsOpaquePointer());
  return indexExpressions[key];
}

void GraphBuilder::addOperation(Kind kind, Operation *op, Frequency frequency) {
  auto operands = llvm::filter_to_vector(op->getOperands(), isTensor);
  auto results = llvm::filter_to_vector(ValueRange(op->getResults()), isTensor);
  if (operands.empty() && results.empty()) {
    graph.scalars.emplace_back(op, frequency);
    return;
  }

  bool isConverted = llvm::any_of(op->getUsers(), llvm::IsaPred<ttg::ConvertLayoutOp>);
  bool isProduct = isa<arith::MulFOp>(op);
  if (isa<tt::BroadcastOp, tt::ExpandDimsOp, tt::TransOp, arith::NegFOp>(op))
    if (Tensor *source = graph.tensorOf(operands.front()))
      isProduct = source->isProduct;
  // Whether a product is converted decides whether it is fused, so that must stay in view.
  bool index = kind == Kind::Arithmetic && isIndex(op) && !(isProduct && isConverted);
  Tensor **twin = index && !isConverted ? &twinOf(op) : nullptr;
  if (twin && *twin) {
    graph.byValue[results.front()] = *twin;
    return;
  }

  bool ownsOperand = results.empty() || isa<tt::ReduceOp, tt::TransOp>(op);
  Node &node = addNode(kind, op, ownsOperand ? operands.front() : results.front(), frequency);
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isTensor(operand.get()))
      continue;
    bool isAddress =
        node.isAccess() && (operand.getOperandNumber() == 0 || operand.get() == tt::maskOf(op));
    node.inputs.push_back(
        {&operand, isa<tt::ExpandDimsOp>(op) ? Port::Sliced : Port::Same, nullptr, isAddress});
    node.followsConversion |= index && graph.tensorOf(operand.get())->producer->followsConversion;
  }
  Port port = isa<tt::ReduceOp>(op)  ? Port::Sliced
              : isa<tt::TransOp>(op) ? Port::Transposed
                                     : Port::Same;
  for (Value result : results)
    addResult(node, result, port, frequency).isProduct = isProduct;
  node.isIndex = index;
  node.followsConversion |= index && isConverted;
  if (twin)
    *twin = node.results.front();
}

Graph::Graph(Operation *function, Encodings &encodings) : function(function), encodings(encodings) {
  GraphBuilder(*this).run();
}

Value Graph::unconverted(Value value) {
  while (auto conversion = value.getDefiningOp<ttg::ConvertLayoutOp>())
    value = conversion.getSrc();
  return value;
}

static unsigned slicedAxis(Operation *op) {
  auto reduce = dyn_cast<tt::ReduceOp>(op);
  return reduce ? reduce.getAxis() : cast<tt::ExpandDimsOp>(op).getAxis();
}

const Encoding *Graph::atPort(const Node &node, Port port, const Encoding *layout) const {
  if (port == Port::Same)
    return layout;
  if (port == Port::Sliced)
    return encodings.slice(layout, slicedAxis(node.op));
  return encodings.transposed(layout, cast<tt::TransOp>(node.op).getOrder());
}

const Encoding *Graph::layoutFor(const Node &node, Port port, const Encoding *encoding) const {
  if (port == Port::Same)
    return encoding;
  if (port == Port::Sliced) {
    bool fits =
        encoding->kind == Encoding::Kind::Slice && encoding->slicedAxis == slicedAxis(node.op);
    return fits ? encoding->parent : nullptr;
  }
  ArrayRef<int32_t> order = cast<tt::TransOp>(node.op).getOrder();
  SmallVector<int32_t> inverse(order.size());
  for (auto [position, axis] : llvm::enumerate(order))
    inverse[axis] = static_cast<int32_t>(position);
  return encodings.transposed(encoding, inverse);
}

} // namespace tilewright::nvidia
