#include "Analysis/Places.h"
#include "CPU/ToLLVM/LowerToLlvm.h"
#include "Dialect/TW/Ops.h"
#include "Dialect/TW/PipeOps.h"
#include "KernelAbi.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;

namespace tilewright {
namespace {

class RuntimeLowering {
public:
  explicit RuntimeLowering(func::FuncOp function)
      : b(function), function(function), launch(function.getArguments().back()),
        pointer(LLVM::LLVMPointerType::get(function.getContext())) {}

  template <typename OpT>
  void lowerAll() {
    SmallVector<OpT> found;
    function.walk([&](OpT op) { found.push_back(op); });
    // Splitting a block takes time for each operation after the cut, so the last cut comes first.
    for (OpT op : llvm::reverse(found)) {
      b.setLoc(op.getLoc());
      b.setInsertionPoint(op);
      lower(op);
    }
  }

private:
  void lower(tw::AssertOp op) {
    Block *before = op->getBlock();
    Block *after = before->splitBlock(op);
    Block *failing = b.createBlock(after);
    std::string message = atLineOf(op, "assertion failed: " + op.getMessage());
    callRuntime(b, "tw_runtime_fail", {launch, string(message)});
    returnFailure();
    b.setInsertionPointToEnd(before);
    cf::CondBranchOp::create(b, op.getCondition(), after, failing);
    op.erase();
  }

  void lower(tw::FailOp op) {
    std::string lines;
    for (StringRef line : op.getLines().getAsValueRange<StringAttr>())
      lines += line.str() + '\0';
    callRuntime(b, "tw_runtime_fail_with", {launch, string(lines), array(op.getNumbers())});
    returnFailure();
    // The rest of the block, which is at least its branch, is never reached.
    while (op->getNextNode())
      op->getBlock()->back().erase();
    op.erase();
  }

  /// Each poll has its own counter. With a shared one, some poll might never get its turn.
  void lower(tw::PollOp op) {
    Type word = b.getI32Type();
    b.setInsertionPointToStart(&function.front());
    Value counter = LLVM::AllocaOp::create(b, pointer, word, b.i64(1));
    LLVM::StoreOp::create(b, b.zero(word), counter);

    Block *before = op->getBlock();
    Block *after = before->splitBlock(op);
    Block *asking = b.createBlock(after);
    endIf(callRuntime(b, "tw_runtime_poll", launch, word), after);

    b.setInsertionPointToEnd(before);
    Value trips = b.add(LLVM::LoadOp::create(b, word, counter), 1);
    LLVM::StoreOp::create(b, trips, counter);
    Value phase = b.both(trips, b.integer(word, op.getPeriod() - 1));
    cf::CondBranchOp::create(b, b.compare(Emitter::Predicate::eq, phase, 0), asking, after)
        .setBranchWeights(ArrayRef<int32_t>{1, 1 << 20});
    op.erase();
  }

  void lower(tw::SpinOp op) {
    Block *before = op->getBlock();
    Block *after = before->splitBlock(op);
    b.setInsertionPointToEnd(before);
    Value message = string(
        atLineOf(op, "deadlock: this loop waits for memory that nothing has changed for {} s") +
        '\0' + "The rest of the grid cannot start: {} programs may wait at once." + '\0' +
        "If another thread or process is to end the wait, raise TILEWRIGHT_WAIT_SECONDS." + '\0');
    endIf(callRuntime(b, "tw_runtime_spin", {launch, message}, b.getI32Type()), after);
    op.erase();
  }

  /// Buffers are addresses by now.
  void lower(tw::RecallOp op) {
    Value pool = op->getOperand(0), directory = LLVM::IntToPtrOp::create(b, pointer, pool);
    Value answer = callRuntime(b, "tw_runtime_recall",
                               {launch, i32(op.getNumber()), directory, i32(op.getSlots()),
                                array(op.getKey()), i32(op.getKey().size())},
                               b.getI32Type());
    Value slot = b.resize(arith::ShRUIOp::create(b, answer, i32(1)), b.getI64Type());
    Value tile = b.add(b.add(pool, runtime::kTileDirectoryBytes),
                       b.mul(slot, static_cast<int64_t>(op.getSlotBytes())));
    op->replaceAllUsesWith(ValueRange{tile,
                                      b.compare(Emitter::Predicate::eq, b.both(answer, i32(1)), 0),
                                      b.compare(Emitter::Predicate::ne, slot, 0)});
    op.erase();
  }

  void lower(tw::ObserveOp op) { replaceWithCall(op, "tw_runtime_observe", launch); }
  void lower(tw::AdvanceOp op) { replaceWithCall(op, "tw_runtime_advance", launch); }
  void lower(tw::LockOp op) {
    Value later = op.getLater() ? op.getLater() : op.getFirst();
    Value isLive = b.resize(op.getIsLive(), b.getI32Type(), /*isSigned=*/false);
    Value answer = callRuntime(
        b, "tw_runtime_lock",
        {launch, i32(op.getBuffer()), op.getFirst(), op.getLast(), isLive, later}, b.getI32Type());
    op.replaceAllUsesWith(b.compare(Emitter::Predicate::ne, answer, 0));
    op.erase();
  }
  void lower(tw::UnlockOp op) { replaceWithCall(op, "tw_runtime_unlock"); }

  void replaceWithCall(Operation *op, StringRef name, ValueRange leading = {}) {
    SmallVector<Value> arguments = leading;
    llvm::append_range(arguments, op->getOperands());
    callRuntime(b, name, arguments);
    op->erase();
  }

  void returnFailure() {
    SmallVector<Value> results{b.integer(b.getI32Type(), 1)};
    for (Type type : function.getResultTypes().drop_front())
      results.push_back(ub::PoisonOp::create(b, type));
    func::ReturnOp::create(b, results);
  }

  /// Terminates the current block: the program ends if the runtime's `answer` is nonzero.
  void endIf(Value answer, Block *otherwise) {
    Block *asking = b.getBlock(), *ending = b.createBlock(otherwise);
    returnFailure();
    b.setInsertionPointToEnd(asking);
    cf::CondBranchOp::create(b, b.compare(Emitter::Predicate::ne, answer, 0), ending, otherwise);
  }

  void lower(tw::PrintOp op) {
    auto [kind, bits] = describe(op);
    unsigned width = op.getValue() ? elementBits(op.getValue().getType()) : 0;
    callRuntime(b, "tw_runtime_print",
                {string(op.getPrefix()), array(op.getProgram()), array(op.getLane()),
                 i32(op.getLane().size()), i32(kind), i32(width), bits});
    op.erase();
  }

  std::pair<runtime::PrintKind, Value> describe(tw::PrintOp op) {
    Value value = op.getValue();
    if (!value)
      return {runtime::PrintKind::Nothing, b.i64(0)};
    if (value.getType().isF64())
      return {runtime::PrintKind::Float, b.bitcast(value, b.getI64Type())};
    bool isSigned = op.getIsSigned() && !op.getHex() && elementBits(value.getType()) > 1;
    Value bits = b.resize(value, b.getI64Type(), isSigned);
    if (op.getHex())
      return {runtime::PrintKind::Hex, bits};
    return {isSigned ? runtime::PrintKind::Signed : runtime::PrintKind::Unsigned, bits};
  }

  Value i32(auto number) { return b.integer(b.getI32Type(), static_cast<int64_t>(number)); }

  Value array(ValueRange integers) {
    Value start;
    {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToStart(&function.front());
      start = LLVM::AllocaOp::create(b, pointer, b.getI32Type(),
                                     b.i64(static_cast<int64_t>(integers.size())));
    }
    for (auto [index, integer] : llvm::enumerate(integers))
      LLVM::StoreOp::create(
          b, b.resize(integer, b.getI32Type()),
          LLVM::GEPOp::create(b, pointer, b.getI32Type(), start,
                              ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(index)}));
    return start;
  }

  Value string(StringRef text) {
    std::string name = (function.getName() + ".text." + Twine(strings++)).str();
    return LLVM::createGlobalString(b.getLoc(), b, name, text.str() + '\0', LLVM::Linkage::Private);
  }

  Emitter b;
  func::FuncOp function;
  Value launch;
  Type pointer;
  unsigned strings = 0;
};

} // namespace

void lowerRuntimeOperations(func::FuncOp function) {
  RuntimeLowering lowering(function);
  lowering.lowerAll<tw::AssertOp>();
  lowering.lowerAll<tw::PollOp>();
  lowering.lowerAll<tw::SpinOp>();
  lowering.lowerAll<tw::RecallOp>();
  lowering.lowerAll<tw::ObserveOp>();
  lowering.lowerAll<tw::AdvanceOp>();
  lowering.lowerAll<tw::LockOp>();
  lowering.lowerAll<tw::UnlockOp>();
  lowering.lowerAll<tw::FailOp>();
  lowering.lowerAll<tw::PrintOp>();
}

Value callRuntime(Emitter &b, StringRef name, ValueRange arguments, Type result) {
  auto module = b.getBlock()->getParent()->getParentOfType<ModuleOp>();
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!function)
    function = *LLVM::lookupOrCreateFn(b, module, name, llvm::to_vector(arguments.getTypes()),
                                       result ? result : b.getType<LLVM::LLVMVoidType>());
  return LLVM::CallOp::create(b, function, arguments).getResult();
}

} // namespace tilewright
