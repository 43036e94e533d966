#include "CPU/Grid/Transforms.h"

#include "Dialect/Emitter.h"
#include "Dialect/Programs.h"
#include "ToLinalg/TritonToLinalg.h"

#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;

namespace tilewright {

/// The ids of the program numbered `flat`.
static SmallVector<Value> programAt(Emitter &b, Value flat, ValueRange grid) {
  SmallVector<Value> ids;
  for (Value size : grid) {
    Value divisor = b.resize(size, flat.getType());
    ids.push_back(b.resize(arith::RemUIOp::create(b, flat, divisor), size.getType()));
    flat = arith::DivUIOp::create(b, flat, divisor);
  }
  return ids;
}

/// Counting with carries spares each program three divisions.
static SmallVector<Value> nextProgram(Emitter &b, ValueRange ids, ValueRange grid) {
  SmallVector<Value> next;
  Value carry = b.boolean(true);
  for (auto [id, size] : llvm::zip_equal(ids, grid)) {
    Value raised = b.add(id, b.resize(carry, id.getType(), /*isSigned=*/false));
    carry = b.compare(Emitter::Predicate::eq, raised, size);
    next.push_back(b.select(carry, b.zero(id.getType()), raised));
  }
  return next;
}

LogicalResult loopOverPrograms(func::FuncOp kernel) {
  // A kernel that is already vectorized has its scratch memory last.
  auto arguments = kernel.getBody().getArguments();
  if (!arguments.empty() && isa<MemRefType>(arguments.back().getType()))
    arguments = arguments.drop_back();
  SmallVector<Value> grid(arguments.take_back(kGridArguments));
  // `end` shows that this pass has run. The loop would not, since one without effects is erased.
  if (grid.size() > 3 && grid.end()[-4].getType().isInteger(64))
    return success();
  if (grid.size() != kGridArguments || !kernel.getBody().hasOneBlock() ||
      llvm::any_of(grid, [](Value argument) { return !argument.getType().isInteger(32); }))
    return kernel.emitError("a kernel must be converted to linalg before it loops over programs");

  Block &entry = kernel.front();
  Operation *program = &entry.front();
  Emitter b(kernel.getLoc(), program);
  ValueRange ids = ValueRange(grid).take_front(3), sizes = ValueRange(grid).take_back(3);
  unsigned position = arguments.size() - kGridArguments;
  Value begin = entry.insertArgument(position, b.getI64Type(), b.getLoc());
  Value end = entry.insertArgument(position + 1, b.getI64Type(), b.getLoc());
  SmallVector<Value> first = programAt(b, begin, sizes);
  auto loop = scf::ForOp::create(b, begin, end, b.i64(1), first);
  loop->setAttr(kProgramsAttribute, b.getUnitAttr());
  for (auto [id, carried] : llvm::zip_equal(ids, loop.getRegionIterArgs()))
    id.replaceAllUsesWith(carried);
  entry.eraseArguments(position + 2, ids.size());

  loop.getBody()->getOperations().splice(loop.getBody()->end(), entry.getOperations(),
                                         program->getIterator(), entry.back().getIterator());
  b.setInsertionPointToEnd(loop.getBody());
  scf::YieldOp::create(b, nextProgram(b, loop.getRegionIterArgs(), sizes));
  // A launch has nowhere to put what a kernel returns.
  entry.back().setOperands({});
  kernel.setType(b.getFunctionType(entry.getArgumentTypes(), {}));
  kernel.removeArgAttrsAttr();
  kernel.removeResAttrsAttr();
  return success();
}

void runProgramsAlongY(scf::ForOp programs) {
  auto kernel = programs->getParentOfType<func::FuncOp>();
  SmallVector<Value> sizes(kernel.getArguments().take_back(3));
  std::swap(sizes[0], sizes[1]);
  Emitter b(&programs.getBody()->front());
  SmallVector<Value> ids = programAt(b, programs.getInductionVar(), sizes);
  std::swap(ids[0], ids[1]);
  for (auto [carried, id] : llvm::zip_equal(programs.getRegionIterArgs(), ids))
    carried.replaceAllUsesWith(id);
}

void hoistInvariants(func::FuncOp kernel) {
  kernel.walk([](LoopLikeOpInterface loop) {
    if (!isProgramLoop(loop))
      moveLoopInvariantCode(loop);
  });
}

} // namespace tilewright
