#include "GPU/Tune/Probe.h"

#include "Dialect/Emitter.h"
#include "GPU/Analysis/MemoryAccess.h"
#include "GPU/Target/Instructions.h"
#include "GPU/Target/TritonOps.h"
#include "Transforms/Utils.h"

#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;

namespace tilewright::nvidia {

constexpr int64_t kWeightOfLoop = 4;

namespace {

class Probe {
public:
  Probe(const std::map<unsigned, Allocation> &allocations, uint64_t report)
      : allocations(allocations), report(report) {}

  void note(Emitter &b, unsigned slot, int64_t value, Value mask = {}) const;
  void fenceAccess(Operation *access) const;
  void fenceDescriptor(Operation *maker) const;

private:
  Value pointersTo(Emitter &b, unsigned slot, Type type) const;
  SmallVector<Allocation> fencesOf(Value pointers) const;

  const std::map<unsigned, Allocation> &allocations;
  uint64_t report;
};

} // namespace

static Value addressesOf(Emitter &b, Value pointers) {
  return tt::PtrToIntOp::create(b, withElement(pointers.getType(), b.getI64Type()), pointers);
}

/// Whether no fence holds both of these addresses.
static Value strays(Emitter &b, Value first, Value last, ArrayRef<Allocation> fences) {
  Value isInside = b.integer(tt::getI1SameShape(first.getType()), 0);
  for (Allocation fence : fences) {
    if (fence.begin == fence.end)
      continue;
    // From `<`, Triton would conclude that runs of lanes agree: it takes their steps for bytes.
    auto holds = [&](Value address) {
      return b.compare(arith::CmpIPredicate::ule,
                       b.add(address, -static_cast<int64_t>(fence.begin)),
                       static_cast<int64_t>(fence.end - fence.begin - 1));
    };
    isInside = b.either(isInside, first == last ? holds(first) : b.both(holds(first), holds(last)));
  }
  return b.negate(isInside);
}

Value Probe::pointersTo(Emitter &b, unsigned slot, Type type) const {
  auto address = static_cast<int64_t>(report + slot * sizeof(int64_t));
  Value pointer = tt::IntToPtrOp::create(b, getElementTypeOrSelf(type), b.i64(address));
  return isa<TensorType>(type) ? Value(tt::SplatOp::create(b, type, pointer)) : pointer;
}

void Probe::note(Emitter &b, unsigned slot, int64_t value, Value mask) const {
  Type type = mask ? withElement(mask.getType(), b.getI64Type()) : b.getI64Type();
  Value pointers = pointersTo(b, slot, withElement(type, tt::PointerType::get(b.getI64Type())));
  tt::StoreOp::create(b, pointers, b.integer(type, value), mask);
}

/// None unless `pointers` may come from a copy.
SmallVector<Allocation> Probe::fencesOf(Value pointers) const {
  SmallVector<Allocation> fences;
  for (BlockArgument argument : Provenance::of(pointers).arguments)
    if (auto known = allocations.find(argument.getArgNumber()); known != allocations.end())
      fences.push_back(known->second);
  if (llvm::none_of(fences, [](Allocation each) { return each.isCopy; }))
    fences.clear();
  return fences;
}

void Probe::fenceAccess(Operation *access) const {
  Value pointers = access->getOperand(0), mask = tt::maskOf(access);
  SmallVector<Allocation> fences = fencesOf(pointers);
  if (fences.empty())
    return;
  Emitter b(access);
  Value addresses = addressesOf(b, pointers), isStray = strays(b, addresses, addresses, fences);
  note(b, HasStrayed, 1, mask ? b.both(isStray, mask) : isStray);
  Value harmless =
      pointersTo(b, isa<tt::LoadOp>(access) ? ForReads : ForWrites, pointers.getType());
  access->setOperand(0, b.select(isStray, harmless, pointers));
}

/// Its operands are a pointer, the sizes and the strides. A stray one shrinks to one element.
void Probe::fenceDescriptor(Operation *maker) const {
  Value base = maker->getOperand(0);
  SmallVector<Allocation> fences = fencesOf(base);
  if (fences.empty())
    return;
  Emitter b(maker);
  unsigned rank = maker->getNumOperands() / 2;
  Value first = addressesOf(b, base), last = first;
  for (unsigned axis : llvm::seq(rank)) {
    Value steps = b.add(b.resize(maker->getOperand(1 + axis), b.getI64Type()), -1);
    last = b.add(last, b.mul(b.mul(steps, maker->getOperand(1 + rank + axis)), pointeeBytes(base)));
  }
  Value isStray = strays(b, first, last, fences);
  note(b, HasStrayed, 1, isStray);
  maker->setOperand(0, b.select(isStray, pointersTo(b, ForWrites, base.getType()), base));
  for (OpOperand &size : maker->getOpOperands().slice(1, rank))
    size.set(b.select(isStray, b.integer(size.get().getType(), 1), size.get()));
}

static int64_t weightOf(Operation *load) {
  auto block = load->getNumResults() ? dyn_cast<TensorType>(load->getResult(0).getType()) : nullptr;
  return (block ? block.getNumElements() : 1) *
         (load->getParentOfType<LoopLikeOpInterface>() ? kWeightOfLoop : 1);
}

void probeAccesses(tt::FuncOp kernel, const std::map<unsigned, Allocation> &allocations,
                   uint64_t report) {
  Probe probe(allocations, report);
  int64_t total = 0;
  for (auto [index, access] : llvm::enumerate(memoryAccessesIn(kernel))) {
    if (!access.writes) {
      Emitter b(access.op);
      probe.note(b, FirstWeight + index, weightOf(access.op));
      total += weightOf(access.op);
    }
    if (tt::isAccess(access.op))
      probe.fenceAccess(access.op);
  }
  for (Operation *op : findOperations(kernel))
    if (isNamed(op, "tt.make_tensor_descriptor"))
      probe.fenceDescriptor(op);
  Emitter b(&kernel.front().front());
  probe.note(b, TotalWeight, total);
}

} // namespace tilewright::nvidia
