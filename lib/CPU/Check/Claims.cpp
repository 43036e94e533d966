// What a kernel tells a GPU's compiler, and what a GPU's copy engine demands. The CPU needs
// neither.

#include "CPU/Check/InsertChecks.h"
#include "Dialect/Generics.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <numeric>

using namespace mlir;

namespace tilewright {

constexpr int64_t kDescriptorAlignment = 16;

/// The largest power of two that every axis of the hint has, or 1.
static int64_t leastHinted(Operation *op, StringRef name) {
  Attribute hint = op->getDiscardableAttr(name);
  uint64_t common = 0;
  if (auto one = dyn_cast_or_null<IntegerAttr>(hint))
    common = one.getValue().getZExtValue();
  if (auto each = dyn_cast_or_null<DenseIntElementsAttr>(hint))
    for (const APInt &figure : each)
      common = std::gcd(common, figure.getZExtValue());
  return common == 0 || common > INT32_MAX ? 1 : static_cast<int64_t>(common);
}

void checkClaims(tt::FuncOp kernel, Probes &probes, uint32_t checks) {
  int64_t lanes = 0;
  SmallVector<std::tuple<Operation *, check::Action, int64_t>> hints;
  for (Operation *op : findOperations(kernel)) {
    if (op->getParentOfType<tt::ReduceOp>() || op->getParentOfType<tt::ScanOp>() ||
        op->getParentOfType<tt::MapElementwiseOp>())
      continue;
    if (isa<LLVM::AssumeOp>(op) && (checks & check::Hints)) {
      Emitter b(op);
      probes.ask(b, "tw_check_assumption",
                 probes.addSite({.action = check::Action::Assumption}, op, {}),
                 b.resize(op->getOperand(0), b.getI32Type(), /*isSigned=*/false));
    }
    Type type = op->getNumResults() == 1 ? op->getResult(0).getType() : Type();
    if (!type || !(tt::holdsPointers(type) || getElementTypeOrSelf(type).isSignlessInteger()) ||
        tt::isBlockPointer(type))
      continue;
    auto note = [&](check::Action action, int64_t figure) {
      if (figure <= 1)
        return;
      hints.emplace_back(op, action, figure);
      lanes = std::max(lanes, ShapedType::getNumElements(shapeOf(op->getResult(0))));
    };
    if (checks & check::Hints)
      note(check::Action::Multiple, leastHinted(op, "tt.divisibility"));
    for (auto [name, action] : {std::pair("tt.contiguity", check::Action::Contiguity),
                                std::pair("tt.constancy", check::Action::Constancy)})
      if (auto each = op->getAttrOfType<DenseIntElementsAttr>(name);
          each && !each.empty() && (checks & check::Runs))
        note(action, llvm::to_vector(each).back().getSExtValue());
  }

  int64_t offset = probes.scratch.reserve(lanes * int64_t{sizeof(int64_t)});
  for (auto [op, action, figure] : hints) {
    Value value = op->getResult(0);
    Emitter b(op);
    b.setInsertionPointAfter(op);
    Type wide = withElement(value.getType(), b.getI64Type());
    bool isPointer = tt::holdsPointers(value.getType());
    check::Site site{.action = action,
                     .elementBytes = static_cast<uint16_t>(isPointer ? accessedBytes(value) : 1),
                     .number = static_cast<uint32_t>(figure)};
    Value address = probes.scratch.address(b, offset);
    Scratch::store(b, address,
                   isPointer ? tt::PtrToIntOp::create(b, wide, value) : b.resize(value, wide));
    probes.ask(b, "tw_check_hint", probes.addSite(site, op, shapeOf(value)), address);
  }
}

void checkDescriptors(ModuleOp module) {
  module.walk([](Operation *op) {
    Emitter b(op);
    auto demand = [&](Value value, int64_t unit, StringRef subject) {
      Value bytes = b.mul(b.resize(value, b.getI64Type()), unit);
      Value rest = b.both(bytes, b.i64(kDescriptorAlignment - 1));
      tt::AssertOp::create(
          b, b.compare(Emitter::Predicate::eq, rest, 0),
          ("misaligned tensor descriptor: " + subject + " must be a multiple of 16 bytes").str());
    };
    StringRef name = op->getName().getStringRef();
    // The operands are the base, the sizes and the strides.
    if (name == "tt.make_tensor_descriptor" && op->getNumOperands() >= 3 &&
        tt::isScalarPointer(op->getOperand(0).getType())) {
      Value base = op->getOperand(0);
      demand(tt::PtrToIntOp::create(b, b.getI64Type(), base), 1, "its base");
      for (Value stride : op->getOperands().take_back(op->getNumOperands() / 2).drop_back())
        demand(stride, accessedBytes(base), "each stride but the last");
    }
    if ((name == "tt.descriptor_load" && op->getNumResults() == 1) ||
        (name == "tt.descriptor_store" && op->getNumOperands() > 2)) {
      Value block = op->getNumResults() ? op->getResult(0) : op->getOperand(1);
      if (Value last = op->getOperands().back(); last.getType().isInteger(32))
        demand(last, elementBytes(block.getType()), "the last offset of an access");
    }
  });
}

} // namespace tilewright
