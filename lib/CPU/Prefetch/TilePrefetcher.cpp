#include "CPU/Prefetch/TilePrefetcher.h"

#include "CPU/Prefetch/Forecast.h"
#include "CPU/Prefetch/Lines.h"
#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace tilewright {

/// A kept tile is prefetched in rows of this size.
static constexpr int64_t kKeptRowBytes = 4 * Target::kCacheLineBytes;

SmallVector<Operation *> TilePrefetcher::add(Operation *op) {
  Emitter b(user);
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return addLoads(generic, b.boolean(true));
  auto branch = dyn_cast<scf::IfOp>(op);
  if (!branch || branch->getNumResults() == 0)
    return {};
  auto recall = branch.getCondition().getDefiningOp<tw::RecallOp>();
  if (!recall) {
    // The other side is the version for interior tiles, which loads the same.
    auto general = dyn_cast<linalg::GenericOp>(branch.elseBlock()->front());
    return general ? add(general) : SmallVector<Operation *>();
  }

  // The next tile will probably fare as this one did, and have the next slot.
  SmallVector<Operation *> loads;
  for (auto generic : branch.thenBlock()->getOps<linalg::GenericOp>())
    loads.append(addLoads(generic, recall.getIsStale()));
  auto bytes = static_cast<int64_t>(recall.getSlotBytes());
  Value next = b.add(tw::AddressOfOp::create(b, b.getI64Type(), recall.getTile()), bytes);
  tiles.push_back(
      {next, b.i64(kKeptRowBytes), bytes / kKeptRowBytes, kKeptRowBytes, recall.getIsKept()});
  return loads;
}

/// Rows are taken to be evenly spaced, which is only a guess if `%` or `//` gives their addresses.
SmallVector<Operation *> TilePrefetcher::addLoads(linalg::GenericOp op, Value isNeeded) {
  Emitter b(user);
  StrideAnalysis strides;
  SmallVector<Operation *> loads;
  for (tw::ReadOp read : op.getOps<tw::ReadOp>()) {
    auto rows = Rows::of(op, read.getAddress(), read.getType(), strides);
    if (!rows || !rows->areShort(target.tuning) || (rows->axis && rows->spacing.isUniform()))
      continue;
    auto moveOfRow = [&](int64_t row) {
      SmallVector<Value> lane(op.getNumLoops(), b.index(0));
      if (rows->axis)
        lane[*rows->axis] = b.index(row);
      return Forecast{lane, lane, trips, /*readsBlocks=*/false}.of(b, op, read.getAddress());
    };
    std::optional<Forecast::Move> first = moveOfRow(0), second = moveOfRow(1);
    if (!first || !second)
      continue;
    Tile tile{first->to, b.sub(second->to, first->to),
              rows->axis ? op.getStaticLoopRanges()[*rows->axis] : 1, rows->bytes, isNeeded};
    // Several rows of packed weights come from one row of words.
    auto require = [&](Value x, Value y) {
      tile.isNeeded = b.both(tile.isNeeded, b.compare(Emitter::Predicate::ne, x, y));
    };
    if (rows->axis)
      require(first->to, second->to);
    if (!loads.empty())
      require(tile.address, tiles.back().address);
    tiles.push_back(tile);
    loads.push_back(read);
  }
  return loads;
}

int64_t TilePrefetcher::mostRows() const {
  int64_t most = 0;
  for (Tile tile : tiles)
    most = std::max(most, tile.rows);
  return most;
}

void TilePrefetcher::emitShare(Emitter &b, Value share, Value shares) const {
  std::optional<int64_t> count = getConstantIntValue(shares);
  for (Tile tile : tiles) {
    auto prefetch = [&](Value row, ValueRange) {
      Value first = LLVM::IntToPtrOp::create(b, b.getType<LLVM::LLVMPointerType>(), tile.address);
      Value offset = b.mul(b.resize(row, b.getI64Type()), tile.pitch);
      prefetchRow(b, first, offset, tile.rowBytes);
      return SmallVector<Value>();
    };
    if (count && tile.rows % *count == 0) {
      int64_t each = tile.rows / *count;
      b.branch(tile.isNeeded, {}, [&] {
        Value begin = b.mul(share, each);
        return b.loop(begin, b.add(begin, each), 1, {}, prefetch);
      });
      continue;
    }
    // In fixed point, so that the division leaves the loops.
    constexpr int64_t kOne = int64_t{1} << 32;
    Value each = b.add(b.createOrFold<arith::DivUIOp>(b.index(tile.rows * kOne), shares), 1);
    each = b.select(tile.isNeeded, each, b.index(0));
    auto firstRow = [&](Value number) {
      return b.createOrFold<arith::DivUIOp>(b.mul(number, each), b.index(kOne));
    };
    Value begin = firstRow(share);
    b.loop(begin, firstRow(b.add(share, 1)), 1, {}, prefetch);
  }
}

} // namespace tilewright
