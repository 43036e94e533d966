#include "CPU/Polls.h"

#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright {

void insertPolls(func::FuncOp kernel) {
  kernel.walk([](LoopLikeOpInterface loop) {
    bool isOpenEnded = isa<scf::WhileOp>(loop);
    std::optional<APInt> trips = loop.getStaticTripCount();
    if ((trips && trips->ule(kTripsPerPoll)) || loop->getParentOfType<linalg::GenericOp>())
      return;
    auto b = OpBuilder::atBlockBegin(&loop->getRegion(0).front());
    tw::PollOp::create(b, loop.getLoc(), isOpenEnded);
  });
}

} // namespace tilewright
