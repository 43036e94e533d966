// The checks are Triton operations and calls, so the rest of the pipeline vectorizes them like the
// kernel's own code. A call may change memory for all that later passes know, so no access moves
// ahead of its check.

#include "CPU/Check/InsertChecks.h"

#include "Analysis/Origins.h"
#include "Analysis/Provenance.h"
#include "Analysis/Views.h"
#include "CPU/Check/Shadows.h"
#include "CPU/Grid/Waits.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Attributes.h"
#include "ToLinalg/TritonToLinalg.h"
#include "Transforms/Transforms.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright {
namespace {

/// Empty if only run time can tell.
std::optional<int32_t> soleOriginOf(Value value) {
  Provenance provenance = Provenance::of(value);
  if (provenance.arguments.empty())
    return check::kUnknownOrigin;
  if (provenance.arguments.size() > 1 || provenance.isOpen)
    return std::nullopt;
  return provenance.arguments.front().getArgNumber();
}

/// Whether a program may learn from `op` what another has done.
bool acquires(Operation *op) {
  if (auto load = dyn_cast<tt::LoadOp>(op))
    return load.getIsVolatile() || (readsAfresh(op) && op->getParentOfType<scf::WhileOp>());
  return isa<tt::AtomicRMWOp, tt::AtomicCASOp>(op) && !op->use_empty();
}

Value bitsOf(Emitter &b, Value scalar) {
  if (tt::holdsPointers(scalar.getType()))
    return tt::PtrToIntOp::create(b, b.getI64Type(), scalar);
  return b.resize(b.bitcast(scalar, b.getIntegerType(elementBits(scalar.getType()))),
                  b.getI64Type(), /*isSigned=*/false);
}

class AccessChecker {
public:
  AccessChecker(tt::FuncOp kernel, Probes &probes, ArrayRef<Operation *> accesses, uint32_t checks)
      : probes(probes), comparesValues(checks & (check::Lanes | check::AllowEqual)),
        origins(kernel, [](Value value) { return !soleOriginOf(value); }) {
    origins.connect([&](Emitter &b, Value value) { return originOf(b, value); });
    int64_t lanes = 0;
    for (Operation *op : accesses) {
      lanes = std::max(lanes, ShapedType::getNumElements(shapeOf(op->getOperand(0))));
      if (acquires(op))
        polled.push_back(Provenance::of(op->getOperand(0)));
    }
    addressesAt = probes.scratch.reserve(lanes * sizeof(uint64_t));
    originsAt = probes.scratch.reserve(lanes * sizeof(int32_t));
    valuesAt = probes.scratch.reserve(comparesValues ? lanes * sizeof(uint64_t) : 0);
  }

  void check(Operation *op) {
    MemoryOperands access = *MemoryOperands::of(op);
    std::optional<int32_t> origin = soleOriginOf(access.pointers);
    bool isStore = access.action == check::Action::Store;
    check::Site site{.action = access.action,
                     .acquires = acquires(op),
                     .releases = access.action == check::Action::Atomic ||
                                 (isStore && isPolled(access.pointers)),
                     .elementBytes = static_cast<uint16_t>(accessedBytes(access.pointers)),
                     .origin = origin.value_or(check::kUnknownOrigin),
                     .number = count++};
    uint32_t number = probes.addSite(site, op, shapeOf(access.pointers));

    Emitter b(op);
    Type type = withElement(access.pointers.getType(), b.getI64Type());
    Value addresses = tt::PtrToIntOp::create(b, type, access.pointers);
    if (access.mask)
      addresses =
          b.select(access.mask, addresses, b.integer(type, static_cast<int64_t>(check::kDeadLane)));
    if (!isa<RankedTensorType>(type))
      return probes.ask(b, "tw_check_scalar", number,
                        {addresses, originOf(b, access.pointers),
                         isStore ? bitsOf(b, access.values[0]) : b.i64(0)});
    auto layOut = [&](int64_t offset, Value lanes) {
      Value address = probes.scratch.address(b, offset);
      Scratch::store(b, address, lanes);
      return address;
    };
    probes.ask(b, "tw_check_block", number,
               {layOut(addressesAt, addresses),
                origin ? b.i64(0) : layOut(originsAt, originOf(b, access.pointers)),
                isStore && comparesValues ? layOut(valuesAt, access.values[0]) : b.i64(0)});
  }

private:
  /// A plain store to what others wait on is how some kernels open a lock or raise a flag.
  bool isPolled(Value pointers) {
    Provenance provenance = Provenance::of(pointers);
    return llvm::any_of(polled,
                        [&](const Provenance &flag) { return flag.mayOverlap(provenance); });
  }

  Value originOf(Emitter &user, Value value) {
    if (std::optional<int32_t> sole = soleOriginOf(value))
      return user.integer(Shadows::typeFor(value), *sole);
    if (Value known = origins.of(value))
      return known;
    Operation *op = value.getDefiningOp();
    if (!op || op->getNumRegions() != 0)
      return user.integer(Shadows::typeFor(value), check::kUnknownOrigin);

    Emitter b(op);
    SmallVector<Value> sources = addressSources(value);
    if (isa<arith::SelectOp>(op)) {
      Value chosen = originOf(b, sources[0]), other = originOf(b, sources[1]);
      origins.set(value, b.select(op->getOperand(0), chosen, other));
    } else if (movesLanes(op) || isa<tt::GatherOp>(op)) {
      origins.mirror(op, sources.size(), [&](Emitter &at, Value v) { return originOf(at, v); });
    } else {
      origins.set(value, originOf(b, sources[0]));
    }
    return origins.of(value);
  }

  Probes &probes;
  bool comparesValues;
  Shadows origins;
  SmallVector<Provenance> polled;
  int64_t addressesAt, originsAt, valuesAt;
  uint32_t count = 0;
};

LogicalResult checkKernel(tt::FuncOp kernel, uint32_t checks) {
  if (!kernel.getBody().hasOneBlock() || !kernel.isPublic())
    return kernel.emitError("a kernel must be flattened before it is checked");
  if (llvm::any_of(kernel.getArgumentTypes(), tt::isBlockPointer))
    return kernel.emitError("a kernel cannot take or return a block pointer");
  // Pipes check their buffers themselves.
  DenseSet<Operation *> toBuffers(llvm::from_range, findOperations(kernel, accessesBuffer));
  if (containsOperation(kernel, llvm::IsaPred<tt::MakeTensorPtrOp>) &&
      (failed(decouplePointers(kernel)) || failed(expandBlockPointers(kernel))))
    return failure();

  // A program that waits is always watched, since the one that it waits for may have stopped.
  SmallVector<Operation *> accesses = findOperations(kernel, [&](Operation *op) {
    uint32_t ofAll =
        check::Bounds | check::Reads | check::Alignment | check::Views | check::Barriers;
    bool isWanted = (checks & ofAll) || acquires(op) ||
                    ((checks & (check::Races | check::Lanes)) && !isa<tt::LoadOp>(op));
    return isWanted && tt::isAccess(op) && !toBuffers.contains(op);
  });

  Probes probes(kernel, checks, accesses.size());
  if (failed(checkUndefined(kernel, probes, checks, toBuffers)))
    return failure();
  AccessChecker checker(kernel, probes, accesses, checks);
  for (Operation *op : accesses)
    checker.check(op);
  checkClaims(kernel, probes, checks);
  for (Operation *op : findOperations(kernel, isThreadBarrier))
    if (Emitter b(op); checks & check::Barriers)
      probes.ask(b, "tw_check_barrier", 0, {});
  probes.finish();
  eraseUnusedOperations(kernel);
  return success();
}

} // namespace

LogicalResult insertChecks(ModuleOp module, uint32_t checks) {
  // Tests written for a GPU compare the bits that different blocks give.
  module->setAttr(tw::kOneOrder, UnitAttr::get(module.getContext()));
  for (auto kernel : llvm::to_vector(module.getOps<tt::FuncOp>()))
    if (failed(checkKernel(kernel, checks)))
      return failure();
  return success();
}

} // namespace tilewright
