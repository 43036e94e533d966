#include "GPU/Schedule/PipePlan.h"

#include "Analysis/Origins.h"
#include "GPU/Analysis/MemoryAccess.h"
#include "GPU/Analysis/Overclaims.h"
#include "GPU/Schedule/Schedule.h"
#include "Transforms/MergePlan.h"
#include "Transforms/Utils.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright::nvidia {

RankedTensorType PipePlan::Field::slotType() const {
  auto type = dyn_cast<RankedTensorType>(load->getResult(0).getType());
  if (!type)
    return RankedTensorType::get({1}, load->getResult(0).getType());
  return isTransposed ? type.clone({type.getDimSize(1), type.getDimSize(0)}) : type;
}

bool PipePlan::isInSpan(Operation *op) const {
  Operation *top = first->getBlock()->findAncestorOpInBlock(*op);
  return top && !top->isBeforeInBlock(first) && !last->isBeforeInBlock(top);
}

SmallVector<Value> PipePlan::results() const {
  SmallVector<Value> found;
  for (Operation *op = first; op != last->getNextNode(); op = op->getNextNode())
    llvm::copy_if(op->getResults(), std::back_inserter(found), [&](Value result) {
      return !llvm::all_of(result.getUsers(), [&](Operation *user) { return isInSpan(user); });
    });
  return found;
}

StringRef PipePlan::findSpan(tt::FuncOp kernel, ArrayRef<scf::ForOp> dotLoops) {
  Block *block = dotLoops.front()->getBlock();
  auto isOutside = [&](scf::ForOp loop) { return !block->findAncestorOpInBlock(*loop); };
  while (llvm::any_of(dotLoops, isOutside) ||
         block->getParent()->getParentOfType<LoopLikeOpInterface>())
    block = block->getParentOp()->getBlock();
  first = block->findAncestorOpInBlock(*dotLoops.front());
  last = block->findAncestorOpInBlock(*dotLoops.back());
  if (!last || last->isBeforeInBlock(first) || llvm::any_of(dotLoops, mayFollowWrite))
    return "the kernel may write memory before this loop has ended";
  if (llvm::any_of(dotLoops, [](scf::ForOp loop) { return loop->getParentOfType<scf::WhileOp>(); }))
    return "this loop is inside a while loop";
  bool hasEffects = containsOperation(kernel, [&](Operation *op) {
    return isInSpan(op) && op->getNumRegions() == 0 && !isMemoryEffectFree(op) &&
           !isa<tt::LoadOp>(op) && !isAssumption(op);
  });
  return hasEffects ? "its loops do more than load through pointers and compute" : "";
}

/// The uses of `value` and of its transpositions, each with whether it sees the value transposed.
static SmallVector<std::pair<OpOperand *, bool>> usesOf(Value value, bool isTransposed = false) {
  SmallVector<std::pair<OpOperand *, bool>> uses;
  for (OpOperand &use : value.getUses())
    if (auto swap = dyn_cast<tt::TransOp>(use.getOwner());
        swap && swap.getOrder() == ArrayRef{1, 0})
      uses.append(usesOf(swap, !isTransposed));
    else
      uses.emplace_back(&use, isTransposed);
  return uses;
}

static tt::LoadOp loadBehind(Value operand) {
  return originsOf(operand, operandsIf(llvm::IsaPred<tt::TransOp>))
      .front()
      .getDefiningOp<tt::LoadOp>();
}

/// How an asynchronous copy would bring the block of `load`, if it can in pieces of `leastBytes`.
static std::optional<PipePlan::Field> fieldOf(tt::LoadOp load, int64_t leastBytes,
                                              const AxisInfo &proven) {
  auto type = dyn_cast<RankedTensorType>(load.getPtr().getType());
  Value other = load.getOther();
  if (!getElementTypeOrSelf(load.getType()).isIntOrFloat() ||
      (other && !matchPattern(other, m_Zero()) && !matchPattern(other, m_PosZeroFloat())))
    return std::nullopt;
  if (load.getType().isIntOrFloat() && elementBytes(load.getType()) >= leastBytes)
    return PipePlan::Field{load, false};
  if (!type || type.getRank() > 2)
    return std::nullopt;
  // Only a slot that is large enough for the tensor cores' layout can be seen transposed.
  bool isTransposed = type.getRank() == 2 && type.getDimSize(1) >= 8 &&
                      type.getDimSize(0) * elementBytes(load.getType()) >= 32 &&
                      elementBytes(load.getType()) <= 4 &&
                      proven.vectorWidth(load, 0) > proven.vectorWidth(load, 1);
  int64_t share = std::max<int64_t>(1, type.getNumElements() / (32 * Architecture::kWarpGroup));
  int64_t lanes = std::min(share, proven.vectorWidth(load, type.getRank() - 1 - isTransposed));
  if (lanes * elementBits(load.getType()) < leastBytes * 8)
    return std::nullopt;
  return PipePlan::Field{load, isTransposed};
}

/// Whether every user is a `dot` whose tensor cores can read the block where it was copied to.
static bool isReadInPlace(PipePlan::Field field) {
  return field.slotType().getShape().back() * elementBytes(field.slotType()) >= 32 &&
         llvm::all_of(usesOf(field.load), [&](std::pair<OpOperand *, bool> each) {
           unsigned number = each.first->getOperandNumber();
           bool isSummedLast = (field.isTransposed != each.second) == (number == 1);
           return isa<tt::DotOp>(each.first->getOwner()) && number < 2 &&
                  (isSummedLast || elementBits(field.slotType()) == 16);
         });
}

static bool suitsWgmma(tt::DotOp dot, const SpecializeOptions &options) {
  Type element = dot.getA().getType().getElementType();
  RankedTensorType result = dot.getType();
  return result.getRank() == 2 && result.getDimSize(0) >= options.gpu.matmulRows &&
         elementBits(result) == 32 && dot.getB().getType().getElementType() == element &&
         (isa<Float16Type, BFloat16Type, Float8E4M3FNType, Float8E5M2Type>(element) ||
          element.isInteger(8));
}

StringRef PipePlan::addLoop(scf::ForOp loop, const AxisInfo &proven,
                            const SpecializeOptions &options) {
  size_t count = bodies.size();
  for (tt::DotOp dot : findOperations<tt::DotOp>(loop)) {
    if (!suitsWgmma(dot, options))
      return "only dots of 64 rows or more, of 8-bit or 16-bit operands, gain from them";
    Transfer transfer{{}, dot, dot};
    for (OpOperand &operand : dot->getOpOperands().take_front(2)) {
      tt::LoadOp load = loadBehind(operand.get());
      if (load && piped.contains(load))
        continue;
      auto field = load ? fieldOf(load, kWidestAccessBytes, proven) : std::nullopt;
      bool isOfLoop = load && load->getBlock() == dot->getBlock();
      auto isUsedInSpan = [&](auto use) { return isInSpan(use.first->getOwner()); };
      if (field && isReadInPlace(*field) && llvm::all_of(usesOf(load), isUsedInSpan) &&
          (isOfLoop || !isInSpan(load))) {
        (isOfLoop ? transfer.fields : static_cast<SmallVectorImpl<Field> &>(invariants))
            .push_back(*field);
        piped.insert(load);
      } else if (load ? loop->isAncestor(load)
                      : operand.getOperandNumber() == 1 &&
                            !loop.isDefinedOutsideOfLoop(operand.get())) {
        return "an operand of a dot does not come straight from a load of 16-byte vectors";
      }
    }
    for (Field field : transfer.fields)
      for (auto [use, _] : usesOf(field.load))
        if (use->getOwner()->getBlock() != dot->getBlock())
          return "an operand is used inside a branch and outside it";
        else if (transfer.last->isBeforeInBlock(use->getOwner()))
          transfer.last = use->getOwner();
    if (!transfer.fields.empty())
      bodies[dot->getBlock()].transfers.push_back(transfer);
  }
  return bodies.size() == count ? "no operand of a dot is loaded in this loop" : "";
}

/// Puts a load that no `dot` reads, such as that of a scale, in the last slot before its first use.
static bool addSideLoad(tt::LoadOp load, MutableArrayRef<PipePlan::Transfer> transfers,
                        const AxisInfo &proven) {
  auto field = fieldOf(load, Architecture::kLeastCopyBytes, proven);
  if (!field)
    return false;
  Operation *user = load->getBlock()->getTerminator();
  for (Operation *each : load->getUsers())
    if (Operation *top = load->getBlock()->findAncestorOpInBlock(*each); top->isBeforeInBlock(user))
      user = top;
  PipePlan::Transfer *chosen = transfers.begin();
  for (PipePlan::Transfer &transfer : transfers)
    chosen = transfer.first->isBeforeInBlock(user) ? &transfer : chosen;
  chosen->fields.push_back(*field);
  if (user->isBeforeInBlock(chosen->first))
    chosen->first = user;
  return true;
}

void PipePlan::need(Slice &slice, Operation *op) {
  if (!slice.operations.insert(op).second)
    return;
  if (Operation *parent = op->getParentOp(); isInSpan(parent))
    need(slice, parent);
  SmallVector<Value> inputs;
  if (isInSpan(op) && isa<scf::ForOp, scf::IfOp>(op))
    inputs = op->getOperands().take_front(3); // the bounds, or the condition
  else
    inputs = inputsOf(op);
  for (Value input : inputs)
    need(slice, input);
}

void PipePlan::need(Slice &slice, Value value) {
  if (!slice.values.insert(value).second)
    return;
  Operation *op = value.getDefiningOp();
  Operation *owner = op ? op : value.getParentBlock()->getParentOp();
  // The producer has other registers, so it computes again the tensors that come before the span.
  bool isRepeated = &slice == &producer && isa<RankedTensorType>(value.getType());
  if ((!isInSpan(owner) && !isRepeated) || (&slice == &consumer && piped.contains(owner)))
    return;
  if (isInSpan(owner) && isa<scf::ForOp, scf::IfOp>(owner))
    if (std::optional<Join> join = Join::of(value)) {
      for (Value same : {join->argument, join->result})
        if (same)
          slice.values.insert(same);
      for (OpOperand *input : join->inputs)
        need(slice, input->get());
    }
  need(slice, owner);
}

StringRef PipePlan::objectionToProducer() const {
  auto isConsumersWork = [&](Operation *op) {
    return piped.contains(op) ||
           (!isa<scf::ForOp, scf::IfOp>(op) && containsOperation(op, llvm::IsaPred<tt::DotOp>));
  };
  auto reducesBlock = [](Operation *op) {
    return isa<tt::ReduceOp>(op) && cast<ShapedType>(op->getOperand(0).getType()).getRank() > 1;
  };
  auto cannotBeRepeated = [&](Operation *op) {
    return !isInSpan(op) && !isa<tt::LoadOp>(op) &&
           (!isMemoryEffectFree(op) || isa<LoopLikeOpInterface>(op));
  };
  if (llvm::any_of(producer.operations, isConsumersWork))
    return "an address or a branch depends on what the loop computes";
  if (llvm::any_of(producer.operations, reducesBlock))
    return "an address or a branch depends on a whole block";
  if (llvm::any_of(producer.operations, cannotBeRepeated))
    return "its addresses come from another loop or branch";
  return "";
}

static SmallVector<Type> signatureOf(const PipePlan::Body &body) {
  SmallVector<Type> types;
  for (const PipePlan::Transfer &transfer : body.transfers) {
    for (PipePlan::Field field : transfer.fields)
      types.push_back(field.slotType());
    types.emplace_back();
  }
  return types;
}

StringRef PipePlan::make(tt::FuncOp kernel, const SpecializeOptions &options) {
  SmallVector<scf::ForOp> dotLoops = dotLoopsOf(kernel);
  if (!hasIndependentPrograms(kernel))
    return "its programs may interact";
  if (!mayChangeLayouts(kernel))
    return "Triton might make an access wider than we can prove right";
  StringRef objection = findSpan(kernel, dotLoops);
  AxisInfo proven = prove(kernel, {});
  for (scf::ForOp loop : dotLoops)
    objection = objection.empty() ? addLoop(loop, proven, options) : objection;
  if (!objection.empty())
    return objection;

  auto produce = [&](ArrayRef<Field> fields) {
    for (Field field : fields)
      for (Value operand : field.load->getOperands())
        need(producer, operand);
  };
  produce(invariants);
  for (auto &[block, plan] : bodies) {
    // A cursor moves at the end of a body, so one inside another would share its slot.
    for (Operation *around = block->getParentOp(); around; around = around->getParentOp())
      if (bodies.contains(around->getBlock()))
        return "its dots are both in a branch and beside it";
    need(producer, block->getParentOp());
    for (const Transfer &transfer : plan.transfers)
      produce(transfer.fields);
    // The last load first, since an earlier one may give its address.
    auto loads = llvm::to_vector(block->getOps<tt::LoadOp>());
    for (auto load : llvm::reverse(loads)) {
      if (piped.contains(load) || producer.values.contains(load))
        continue;
      if (addSideLoad(load, plan.transfers, proven)) {
        piped.insert(load);
        produce(Field{load, false});
      } else if (isa<RankedTensorType>(load.getType())) {
        return "a load in this loop cannot be copied ahead";
      }
    }
    auto *ring = llvm::find_if(rings, [&, &own = plan](Block *other) {
      return signatureOf(bodies.find(other)->second) == signatureOf(own);
    });
    plan.ring = ring - rings.begin();
    if (ring == rings.end())
      rings.push_back(block);
  }
  if (objection = objectionToProducer(); !objection.empty())
    return objection;
  for (Value result : results())
    need(consumer, result);
  for (auto &[block, plan] : bodies)
    for (const Transfer &transfer : plan.transfers) {
      need(consumer, transfer.first);
      need(consumer, transfer.last);
    }
  return "";
}

} // namespace tilewright::nvidia
