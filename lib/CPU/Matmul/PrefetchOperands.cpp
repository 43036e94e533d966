#include "CPU/Matmul/Matmul.h"
#include "CPU/Vectorize/Memory.h"
#include "Dialect/TW/Ops.h"

using namespace mlir;

namespace tilewright {

OperandPrefetcher::OperandPrefetcher(linalg::LinalgOp matmul, const Target &target)
    : target(target) {
  StrideAnalysis strides;
  // Earlier loads belong to an earlier matmul, which is a loop by now if it needed tiling.
  for (Operation *op = matmul->getPrevNode(); op && !isMatmul(op) && !isa<scf::ForOp>(op);
       op = op->getPrevNode())
    if (auto load = dyn_cast<linalg::GenericOp>(op))
      for (tw::ReadOp read : load.getOps<tw::ReadOp>())
        if (auto rows = Rows::of(load, read.getAddress(), read.getType(), strides);
            rows && rows->axis && !rows->spacing.isFlat() && rows->areShort(target.tuning))
          tiles.push_back({load, read.getAddress(), *rows});
}

int64_t OperandPrefetcher::mostRows() const {
  int64_t most = 0;
  for (Tile tile : tiles)
    most = std::max(most, tile.load.getStaticLoopRanges()[*tile.rows.axis]);
  return most;
}

void OperandPrefetcher::emitShare(Emitter &b, Value share, Value shares) const {
  for (Tile tile : tiles) {
    // In fixed point, so that the division leaves the loops.
    constexpr int64_t kOne = int64_t{1} << 32;
    Value all = b.index(tile.load.getStaticLoopRanges()[*tile.rows.axis] * kOne);
    Value each = b.add(b.createOrFold<arith::DivUIOp>(all, shares), 1);
    auto firstRow = [&](Value number) {
      return b.createOrFold<arith::DivUIOp>(b.mul(number, each), b.index(kOne));
    };
    Value begin = firstRow(share), end = firstRow(b.add(share, 1));
    b.loop(begin, end, 1, {}, [&](Value row, ValueRange) {
      SmallVector<Value> lane(tile.load.getNumLoops(), b.index(0));
      lane[*tile.rows.axis] = row;
      if (auto move =
              Forecast{lane, lane, 1, /*readsTensors=*/false}.of(b, tile.load, tile.address)) {
        MemoryEmitter memory(b, target);
        Value first = memory.pointer(move->to);
        memory.prefetchRow(first, b.i64(0), tile.rows.bytes);
      }
      return SmallVector<Value>();
    });
  }
}

} // namespace tilewright
