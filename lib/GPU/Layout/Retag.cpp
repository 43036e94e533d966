#include "GPU/Layout/Retag.h"

#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"
#include "Dialect/TTG/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace tilewright::nvidia {

static RankedTensorType withEncoding(Value tensor, const Encoding *encoding) {
  return cast<RankedTensorType>(tensor.getType()).cloneWithEncoding(encoding->attribute);
}

/// A conversion waits for its operand and for every warp, so it should come as late as it can.
static void sinkToFirstUser(Operation *conversion) {
  Operation *first = nullptr;
  for (Operation *user : conversion->getUsers()) {
    Operation *sibling = conversion->getBlock()->findAncestorOpInBlock(*user);
    if (!sibling)
      sibling = conversion->getBlock()->getTerminator();
    if (!first || sibling->isBeforeInBlock(first))
      first = sibling;
  }
  if (first)
    conversion->moveBefore(first);
}

namespace {

class Retagger {
public:
  Retagger(const Graph &graph, const Assignment &assignment)
      : graph(graph), assignment(assignment), builder(graph.function->getContext()) {}

  void run() {
    for (const Tensor &tensor : graph.tensors)
      if (const Encoding *encoding = assignment.encodingOf(tensor))
        Value(tensor.value).setType(withEncoding(tensor.value, encoding));
    for (const Node &node : graph.nodes)
      if (const Encoding *layout = assignment.layoutOf(node))
        for (const Input &input : node.inputs)
          input.operand->set(supply(input.operand->get(), graph.atPort(node, input.port, layout)));

    graph.function->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
      if (isOpTriviallyDead(op)) {
        conversions.remove(op);
        op->erase();
      }
    });
    for (Operation *conversion : conversions)
      sinkToFirstUser(conversion);
  }

private:
  /// What `current` holds, in `encoding`. It is `current` itself if nothing about it has changed.
  Value supply(Value current, const Encoding *encoding) {
    Value source = Graph::unconverted(current);
    bool isRecomputed = !assignment.encodingOf(*graph.tensorOf(source));
    if (!isRecomputed && graph.encodings.of(source) == encoding)
      return source;
    if (auto old = current.getDefiningOp<ttg::ConvertLayoutOp>();
        old && !isRecomputed && graph.encodings.of(current) == encoding && old.getSrc() == source)
      return current;
    if (Value known = supplied.lookup({source, encoding}))
      return known;
    Value made = isRecomputed ? recompute(source, encoding) : convert(source, encoding);
    supplied[{source, encoding}] = made;
    return made;
  }

  Value convert(Value source, const Encoding *encoding) {
    builder.setInsertionPointAfterValue(source);
    conversions.insert(ttg::ConvertLayoutOp::create(builder, source.getLoc(),
                                                    withEncoding(source, encoding), source));
    return conversions.back()->getResult(0);
  }

  /// The copy stands beside the original, so a repeated load sees the same memory.
  Value recompute(Value original, const Encoding *encoding) {
    Operation *op = original.getDefiningOp();
    const Node &node = *graph.tensorOf(original)->producer;
    SmallVector<Value> operands(op->getOperands());
    for (const Input &input : node.inputs) {
      Value &operand = operands[input.operand->getOperandNumber()];
      operand = supply(operand, graph.atPort(node, input.port, encoding));
    }
    if (graph.encodings.of(original) == encoding && llvm::equal(operands, op->getOperands()))
      return original;

    builder.setInsertionPoint(op);
    Operation *copy = builder.clone(*op);
    RankedTensorType type = withEncoding(original, encoding);
    copy->setOperands(operands);
    copy->getResult(0).setType(type);
    if (auto constant = dyn_cast<arith::ConstantOp>(copy))
      constant.setValueAttr(cast<DenseElementsAttr>(constant.getValue()).resizeSplat(type));
    return copy->getResult(0);
  }

  const Graph &graph;
  const Assignment &assignment;
  OpBuilder builder;
  DenseMap<std::pair<Value, const Encoding *>, Value> supplied;
  llvm::SetVector<Operation *> conversions;
};

} // namespace

void retag(const Graph &graph, const Assignment &assignment) {
  Retagger(graph, assignment).run();
  IRRewriter rewriter(graph.function->getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, graph.function);
}

void convertAround(Operation *op, const Encoding *layout, Encodings &encodings) {
  Emitter b(op);
  for (OpOperand &operand : op->getOpOperands())
    operand.set(
        ttg::ConvertLayoutOp::create(b, withEncoding(operand.get(), layout), operand.get()));
  if (isa<tt::HistogramOp>(op) || !isa<TensorType>(op->getResult(0).getType()))
    return;
  if (auto reduce = dyn_cast<tt::ReduceOp>(op))
    layout = encodings.slice(layout, reduce.getAxis());
  b.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    auto back = ttg::ConvertLayoutOp::create(b, result.getType(), result);
    result.replaceAllUsesExcept(back, back);
    result.setType(withEncoding(result, layout));
  }
}

} // namespace tilewright::nvidia
