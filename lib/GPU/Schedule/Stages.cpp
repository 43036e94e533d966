// Triton copies the operands of a `dot` to shared memory `num_stages - 1` iterations ahead. Authors
// often ask for fewer stages than the GPU has room for, to be safe on smaller ones. And where an
// operand's address is itself loaded, Triton divides the stages between the two loads.

#include "GPU/Analysis/MemoryAccess.h"
#include "GPU/Schedule/Footprint.h"
#include "GPU/Schedule/Schedule.h"

using namespace mlir;

namespace tilewright::nvidia {

namespace {

struct StagePlan {
  scf::ForOp loop;
  Footprint footprint;
  /// The stages that the operands have now.
  int64_t given;

  StagePlan(scf::ForOp loop, const SpecializeOptions &options)
      : loop(loop), footprint(loop, options), given(std::max(options.stages, 1U)) {
    if (!footprint.indexLoads.empty() && given > 2)
      given = 1 + (given - 1) / 2;
  }

  /// The most stages, up to `wanted`, with which a multiprocessor holds `programs`.
  int64_t deepest(int64_t wanted, int64_t programs) const {
    while (wanted > given && footprint.occupancy(wanted) < std::max<int64_t>(1, programs))
      --wanted;
    return wanted;
  }

  void apply(int64_t stages) const {
    Builder b(loop);
    loop->setAttr("tt.num_stages", b.getI32IntegerAttr(stages));
    // Triton then copies only these ahead, and makes the loads of their addresses just before.
    if (!footprint.indexLoads.empty())
      for (tt::LoadOp load : footprint.operandLoads)
        load->setAttr("tt.latency", b.getI32IntegerAttr(stages - 1));
    remarkOnSchedule(loop->getLoc(), true)
        << "stages: " << stages << " in place of " << given << ", in about "
        << (footprint.sharedBytes(stages) >> 10) << " KB of shared memory";
  }
};

} // namespace

/// For the loops whose loads may be issued earlier than the kernel's author expected.
static SmallVector<StagePlan, 2> stagePlansOf(Operation *kernel, const SpecializeOptions &options) {
  SmallVector<StagePlan, 2> plans;
  SmallVector<MemoryAccess> accesses = memoryAccessesIn(kernel);
  AxisInfo axes(kernel);
  for (scf::ForOp loop : dotLoopsOf(kernel)) {
    bool onlyLoads = llvm::none_of(accesses, [&](const MemoryAccess &access) {
      return loop->isAncestor(access.op) && (access.synchronizes || !isa<tt::LoadOp>(access.op));
    });
    StagePlan plan(loop, options);
    // Narrower loads would wait for their iteration in registers.
    bool canBeCopied = llvm::all_of(plan.footprint.operandLoads, [&](tt::LoadOp load) {
      return options.costOf(axes).canBeCopied(load, axes);
    });
    if (onlyLoads && canBeCopied && !loop->hasAttr("tt.num_stages") &&
        !plan.footprint.operandLoads.empty() && !mayFollowWrite(loop) &&
        plan.given < options.tuning.stages)
      plans.push_back(plan);
  }
  return plans;
}

void chooseStages(tt::FuncOp kernel, const SpecializeOptions &options) {
  for (const StagePlan &plan : stagePlansOf(kernel, options))
    if (int64_t stages = plan.deepest(options.tuning.stages, plan.footprint.occupancy(plan.given));
        stages > plan.given)
      plan.apply(stages);
    else
      remarkOnSchedule(plan.loop->getLoc(), false)
          << "stages: no more, since fewer programs would then fit";
}

void guardStages(Operation *kernel, const SpecializeOptions &options, GuardBuilder &guards) {
  for (const StagePlan &plan : stagePlansOf(kernel, options)) {
    int64_t stages = plan.deepest(options.tuning.stages, 1);
    if (stages == plan.deepest(stages, plan.footprint.occupancy(plan.given)))
      continue;
    GuardBuilder::Term room = guards.make(Step::Multiply, guards.multiprocessors(),
                                          guards.constant(plan.footprint.occupancy(stages)));
    // Other rewrites may have replaced the loop's loads by then.
    guards.ask(guards.atMost(guards.programs(), room), [=, loop = plan.loop](unsigned answer) {
      if (answer)
        StagePlan(loop, options).apply(stages);
    });
  }
}

} // namespace tilewright::nvidia
