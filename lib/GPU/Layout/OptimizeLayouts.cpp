#include "GPU/Layout/OptimizeLayouts.h"

#include "Dialect/TT/Ops.h"
#include "GPU/Analysis/ThreadCost.h"
#include "GPU/Layout/Ordering.h"
#include "GPU/Layout/Retag.h"
#include "GPU/Layout/Search.h"
#include "GPU/Target/TritonOps.h"

using namespace mlir;

namespace tilewright::nvidia {

static int64_t integerAttribute(ModuleOp module, StringRef name, int64_t fallback) {
  auto attribute = module->getAttrOfType<IntegerAttr>(name);
  return attribute ? attribute.getInt() : fallback;
}

static StringRef whyUnsupported(ModuleOp module) {
  auto target = module->getAttrOfType<StringAttr>("ttg.target");
  int64_t warps = warpsOfModule(module);
  if (!target || !target.strref().starts_with("cuda:") || warps <= 0 || warps > 64 ||
      !llvm::isPowerOf2_64(warps) || integerAttribute(module, "ttg.threads-per-warp", 32) != 32)
    return "this is not TTGIR for an NVIDIA GPU";
  if (integerAttribute(module, "ttg.num-ctas", 1) != 1)
    return "the kernel runs on a cluster";
  return {};
}

static bool hasOddTensor(tt::FuncOp function) {
  auto isOdd = [](Type type) {
    constexpr int64_t kMostElements = 1 << 24;
    auto tensor = dyn_cast<TensorType>(type);
    return tensor && !(tensor.hasStaticShape() && tensor.getRank() > 0 &&
                       llvm::isPowerOf2_64(tensor.getNumElements()) &&
                       tensor.getNumElements() <= kMostElements &&
                       isa_and_present<OpaqueAttr>(cast<RankedTensorType>(tensor).getEncoding()));
  };
  auto visit = [&](Operation *op) {
    bool odd =
        llvm::any_of(op->getOperandTypes(), isOdd) || llvm::any_of(op->getResultTypes(), isOdd);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        odd |= llvm::any_of(block.getArgumentTypes(), isOdd);
    return odd ? WalkResult::interrupt() : WalkResult::advance();
  };
  return function->walk(visit).wasInterrupted();
}

static void runPhases(Search &search, const LayoutOptions &options) {
  if (options.backward)
    search.carryBackward();
  if (options.components)
    search.solveComponents();
  if (options.joint)
    search.chooseJointly();
  if (options.conflicts)
    search.settleConflicts();
  if (options.writeBacks)
    search.rematerializeWriteBacks();
}

static InFlightDiagnostic remarkOnLayouts(Operation *op, const std::string &text) {
  return emitRemark(op->getLoc(), "layouts " + text)
         << Field{"topic", "layouts"} << Field{"text", text};
}

static bool optimize(tt::FuncOp function, Encodings &encodings, unsigned warps,
                     const LayoutOptions &options) {
  if (hasOddTensor(function)) {
    remarkOnLayouts(function, "kept: a tensor has a shape or encoding that we do not know");
    return false;
  }
  Graph graph(function, encodings);
  Hazards hazards(graph);
  unsigned capability = 0;
  auto target = function->getParentOp()->getAttrOfType<StringAttr>("ttg.target");
  target.strref().split(':').second.getAsInteger(10, capability);
  CostModel model(graph, warps, Architecture::of(capability).tuning, options.triton);
  Assignment assignment(graph, model);
  const Estimate before = assignment.estimate();
  Search search(graph, model, assignment, hazards, warps);
  bool changed = false;
  if (options.force >= 0) {
    changed = search.force(options.force);
  } else {
    runPhases(search, options);
    changed = search.hasCommitted();
  }

  const Estimate &after = assignment.estimate();
  CostChange cost{model.costOf(before.likely), model.costOf(after.likely)};
  remarkOnLayouts(function,
                  llvm::formatv("{0} ({1}, conversions {2} -> {3})", changed ? "changed" : "kept",
                                cost.text(), before.conversions, after.conversions))
      << cost.field();
  if (changed)
    retag(graph, assignment);
  return changed;
}

void optimizeLayouts(ModuleOp module, const LayoutOptions &options) {
  StringRef reason = whyUnsupported(module);
  if (!reason.empty())
    remarkOnLayouts(module, "kept: " + reason.str());
  Encodings encodings(module.getContext());
  // A function that is not the kernel may be called by a partition with other warps.
  for (auto function : module.getOps<tt::FuncOp>()) {
    if (!function.isPublic() || function.isExternal())
      continue;
    bool wasWidened = function->hasAttr(kWidenedAttr);
    Ordering ordering(function, encodings);
    bool isLaidOut = options.choose && reason.empty() &&
                     optimize(function, encodings, warpsOfModule(module), options);
    if (unsigned added = isLaidOut || wasWidened ? ordering.restore() : 0)
      emitRemark(function.getLoc(), "barriers that keep accesses in order: ") << added;
  }
}

} // namespace tilewright::nvidia
