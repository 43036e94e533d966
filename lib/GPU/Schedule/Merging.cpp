// When a GPU gains from merged programs.
//
// That depends on the launch. A batch of long prompts gains much, but in a decode step no two
// programs share keys, and each would drag 64 rows along. So a guard decides. Both kinds of launch
// must then give a row the same bits, or its result would depend on the rest of its batch. The
// tensor cores add in the same order for any block, and other sums are given a fixed order.

#include "Dialect/Emitter.h"
#include "GPU/Analysis/Contraction.h"
#include "GPU/Analysis/MemoryAccess.h"
#include "GPU/Schedule/Footprint.h"
#include "GPU/Schedule/Schedule.h"
#include "GPU/Target/Instructions.h"
#include "Transforms/MergePrograms.h"
#include "Transforms/Transforms.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright::nvidia {

/// From the guard to the pass: the axis to merge along, or -1 if only other launches are merged.
constexpr StringLiteral kMergeAttr = "tw.merge";

/// Code grows with each member.
constexpr int64_t kMostMembers = 4;

static Operation *combinerOf(tt::ReduceOp reduce) {
  Block &body = *reduce.getBody();
  return llvm::hasNItems(body, 2) && reduce.getNumResults() == 1 ? &body.front() : nullptr;
}

static bool isFloatSum(tt::ReduceOp reduce) {
  return isa_and_present<arith::AddFOp, arith::MulFOp>(combinerOf(reduce));
}

/// Adds in pairs, which no layout can reorder. A thread of a tensor core's result holds the
/// columns that differ in bit 0 or from bit 3 up, so those pairs come first.
static void fixOrder(tt::ReduceOp sum) {
  Emitter b(sum);
  auto type = cast<RankedTensorType>(sum.getOperand(0).getType());
  int64_t axis = sum.getAxis(), bits = llvm::Log2_64(type.getDimSize(axis));
  // A product would fuse with the first addition only where one thread has both its terms.
  if (auto product = sum.getOperand(0).getDefiningOp<arith::MulFOp>();
      product && type.getElementType().isF32())
    product->setAttr(kRoundedAttr, b.getUnitAttr());
  if (bits < 2)
    return;
  SmallVector<int64_t> shape(type.getShape());
  shape.insert(shape.erase(shape.begin() + axis), bits, 2);
  Value partial = tt::ReshapeOp::create(b, type.clone(shape), sum.getOperand(0));
  for (int64_t left = bits; left > 0; --left) {
    auto step = cast<tt::ReduceOp>(b.clone(*sum));
    step.setAxis(left == bits ? axis + bits - 1 : axis);
    step->setOperands(partial);
    shape.erase(shape.begin() + step.getAxis());
    partial = step->getResult(0);
    partial.setType(shape.empty() ? type.getElementType() : Type(type.clone(shape)));
  }
  replaceOperation(sum, partial);
}

namespace {

/// A plan, made on a copy of the kernel.
struct Trial {
  OwningOpRef<ModuleOp> module;
  tt::FuncOp copy;
  MergePlan plan;
  /// Empty if the plan is one that a GPU should follow.
  StringRef objection;

  Trial(tt::FuncOp kernel, int axis, const SpecializeOptions &options)
      : module(ModuleOp::create(kernel.getLoc())), copy(kernel.clone()) {
    module->push_back(copy);
    separateReturns(copy);
    objection = !hasIndependentPrograms(kernel) ? "its programs may interact"
                : failed(structureBranches(*module))
                    ? "its branches are not nested"
                    : plan.make(copy, axis, options.gpu.matmulRows,
                                [&](Operation *op) { return mayLoseMask(op, options); });
    if (objection.empty())
      objection = objectionOf(options);
  }

  StringRef objectionOf(const SpecializeOptions &options) {
    for (LoopSplit::Parts parts : plan.loops) {
      int64_t bytes = 0;
      for (Value carried : parts.main.getRegionIterArgs())
        bytes += plan.varying.contains(carried) && !tt::holdsPointers(carried.getType())
                     ? bytesInBlock(carried) * plan.members
                     : 0;
      if (bytes > options.tuning.mostCarriedRegisters * 4 * 32 * Architecture::kWarpGroup)
        return "the merged block would not fit in registers";
      // On larger blocks, Triton sums 8-bit floats in fewer bits.
      for (auto dot : parts.main.getOps<tt::DotOp>())
        if (Type element = dot.getA().getType().getElementType();
            (!element.isF16() && !element.isBF16() && !element.isInteger(8)) ||
            elementBits(dot.getType()) != 32)
          return "only dots of 16-bit floats and 8-bit integers into 32 bits are merged";
    }
    if (containsOperation(copy, addsBroadcastProduct))
      return "that might change the rounding of a multiply-add";
    bool commute = llvm::all_of(findOperations<tt::ReduceOp>(copy), [](tt::ReduceOp reduce) {
      Operation *combiner = combinerOf(reduce);
      return combiner && combiner->hasTrait<OpTrait::IsCommutative>();
    });
    return commute ? "" : "a reduction depends on its order";
  }
};

} // namespace

/// The axes of the grid that the kernel reads, if it has blocks that are worth merging.
static SmallVector<int> axesToTry(Operation *kernel, const SpecializeOptions &options) {
  SmallVector<scf::ForOp> loops = dotLoopsOf(kernel);
  auto isSmall = [&](tt::DotOp dot) {
    int64_t rows = dot.getType().getDimSize(0);
    return rows < options.gpu.matmulRows && rows * kMostMembers >= options.gpu.matmulRows;
  };
  if (loops.empty() || llvm::none_of(findOperations<tt::DotOp>(loops.front()), isSmall))
    return {};
  auto axes = llvm::map_to_vector(findOperations<tt::GetProgramIdOp>(kernel),
                                  [](tt::GetProgramIdOp id) { return id.getAxisAsInt(); });
  llvm::sort(axes);
  return {axes.begin(), llvm::unique(axes)};
}

/// Whether a launch has long runs of neighbours to merge, and enough to fill the GPU with them.
static GuardBuilder::Term paysIn(const MergePlan &plan, const Tuning &tuning,
                                 GuardBuilder &guards) {
  // A search is taken to give as many different results as the largest number that it starts from.
  GuardBuilder::Term runs = guards.constant(1);
  for (Value key : plan.keys)
    if (auto search = key.getDefiningOp<LoopLikeOpInterface>())
      for (Value start : search->getOperands())
        if (GuardBuilder::Term bound = guards.boundsOf(start);
            bound && !plan.unequal.contains(start))
          runs = guards.make(Step::Maximum, runs, bound);
  // Members that run apart at the ends of a loop need a long middle to make up for it.
  bool runsApart = llvm::any_of(plan.loops, [](LoopSplit::Parts parts) { return parts.tail; });
  int64_t least = runsApart ? tuning.leastRunWithTails : plan.members;
  auto reaches = [&](GuardBuilder::Term count, GuardBuilder::Term unit, int64_t times) {
    return guards.atMost(guards.make(Step::Multiply, unit, guards.constant(times)), count);
  };
  return guards.both(reaches(guards.programsAlong(plan.gridAxis), runs, least),
                     reaches(guards.programs(), guards.multiprocessors(), plan.members * 2));
}

bool guardMerging(Operation *kernel, const SpecializeOptions &options, GuardBuilder &guards) {
  for (int axis : axesToTry(kernel, options)) {
    // The guard's terms are about the copy, which must live as long as they do.
    auto trial = std::make_shared<Trial>(cast<tt::FuncOp>(kernel), axis, options);
    if (!trial->objection.empty())
      continue;
    GuardBuilder::Term pays =
        options.force ? guards.constant(1) : paysIn(trial->plan, options.tuning, guards);
    guards.ask(pays, [=](unsigned answer) {
      kernel->setAttr(kMergeAttr,
                      Builder(kernel).getI32IntegerAttr(answer ? trial->plan.gridAxis : -1));
    });
    return true;
  }
  return false;
}

/// Left alone, ptxas sizes a thread for the loops that run apart, and fewer programs fit.
static void limitRegisters(tt::FuncOp kernel, const SpecializeOptions &options) {
  int64_t needed = std::numeric_limits<int64_t>::max();
  for (scf::ForOp loop : dotLoopsOf(kernel))
    needed = std::min(needed, Footprint(loop, options).registers);
  int64_t ofEach = Architecture::kRegistersPerLane / Architecture::kWarpGroup;
  int64_t limit = ofEach / (ofEach / needed) / 8 * 8;
  if (limit < Architecture::kMostRegisters)
    kernel->getParentOp()->setAttr("ttg.maxnreg", Builder(kernel).getI32IntegerAttr(limit));
}

/// Gives the reason if it leaves `kernel` as it is.
static StringRef merge(Trial &trial, tt::FuncOp kernel, const SpecializeOptions &options) {
  for (tt::LoadOp probe : trial.plan.probes)
    for (const MemoryAccess &access : memoryAccessesIn(trial.copy))
      if (access.conflictsWith(*MemoryAccess::of(probe), kernel->hasAttr(kDisjointAttr)))
        return "what tells its programs apart is loaded from memory that it may write";
  SmallVector<scf::ForOp> loopsApart = mergePrograms(trial.plan);
  if (containsOperation(trial.copy, [&](Operation *op) {
        auto loop = op->getParentOfType<scf::ForOp>();
        return isa<tt::DotOp>(op) && loop && !llvm::is_contained(dotLoopsOf(trial.copy), loop);
      }))
    return "each iteration would have to repeat a search";
  if (!mayChangeLayouts(trial.copy))
    return "Triton might make an access wider than we can prove right";
  kernel.getBody().takeBody(trial.copy.getBody());
  Builder b(kernel);
  kernel->setAttr(kWidenedAttr, b.getUnitAttr());
  kernel->getParentOp()->setAttr(kWarpsAttr, b.getI32IntegerAttr(Architecture::kWarpGroup));
  // These are short, and a pipeline would only take time to compile.
  for (scf::ForOp loop : loopsApart)
    loop->setAttr("tt.num_stages", b.getI32IntegerAttr(1));
  if (!loopsApart.empty())
    limitRegisters(kernel, options);
  return "";
}

void mergeSmallPrograms(tt::FuncOp kernel, const SpecializeOptions &options) {
  auto chosen = dyn_cast_if_present<IntegerAttr>(kernel->removeAttr(kMergeAttr));
  bool isMerged = false, mayBeMerged = false;
  llvm::MapVector<StringRef, std::string> refusals;
  for (int axis : axesToTry(kernel, options)) {
    Trial trial(kernel, axis, options);
    StringRef reason = trial.objection;
    mayBeMerged |= reason.empty();
    if (reason.empty())
      reason = (chosen ? axis == chosen.getInt() : options.force) ? merge(trial, kernel, options)
               : chosen ? "this launch has too few neighbours"
                        : "only a launch under @triton.jit can tell whether that pays";
    if ((isMerged = reason.empty())) {
      remarkOnSchedule(dotLoopsOf(kernel).front().getLoc(), true)
          << "merge: for launches with many neighbours along axis " << axis
          << ", they run as one program of " << options.gpu.matmulRows << " rows";
      break;
    }
    refusals[reason] += (refusals[reason].empty() ? "" : " or ") + std::to_string(axis);
  }
  for (const auto &[reason, axes] : refusals)
    if (!isMerged)
      remarkOnSchedule(dotLoopsOf(kernel).front().getLoc(), false)
          << "merge: not along axis " << axes << ", since " << reason;
  if (chosen || mayBeMerged)
    for (tt::ReduceOp reduce : findOperations<tt::ReduceOp>(kernel))
      if (isFloatSum(reduce))
        fixOrder(reduce);
  roundMarkedProducts(kernel);
}

} // namespace tilewright::nvidia
