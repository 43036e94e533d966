#include "Analysis/Places.h"
#include "CPU/ToLLVM/RuntimeCalls.h"
#include "CPU/ToLLVM/Steps.h"
#include "Dialect/TW/Ops.h"
#include "Dialect/TW/PipeOps.h"
#include "KernelAbi.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace tilewright {
namespace {

class DebuggingLowering {
public:
  explicit DebuggingLowering(func::FuncOp entry)
      : b(entry), entry(entry), pointer(LLVM::LLVMPointerType::get(entry.getContext())) {}

  template <typename OpT>
  void lowerAll() {
    SmallVector<OpT> found;
    entry.walk([&](OpT op) { found.push_back(op); });
    for (OpT op : found)
      lower(op);
  }

private:
  void lower(tw::AssertOp op) {
    b.setLoc(op.getLoc());
    Block *before = op->getBlock();
    Block *after = before->splitBlock(op);
    Block *failing = b.createBlock(after);
    std::string message = atLineOf(op, "assertion failed: " + op.getMessage());
    callRuntime(b, "tw_runtime_fail", {entry.getArguments().back(), string(message)});
    func::ReturnOp::create(b, b.integer(b.getI32Type(), 1));
    b.setInsertionPointToEnd(before);
    cf::CondBranchOp::create(b, op.getCondition(), after, failing);
    op.erase();
  }

  void lower(tw::FailOp op) {
    b.setLoc(op.getLoc());
    b.setInsertionPoint(op);
    std::string lines;
    for (StringRef line : op.getLines().getAsValueRange<StringAttr>())
      lines += line.str() + '\0';
    callRuntime(b, "tw_runtime_fail_with",
                {entry.getArguments().back(), string(lines), array(op.getNumbers())});
    func::ReturnOp::create(b, b.integer(b.getI32Type(), 1));
    // The rest of the block, which is at least its branch, is never reached.
    for (Block *block = op->getBlock(); !isa<func::ReturnOp>(block->back());)
      block->back().erase();
  }

  /// Each poll counts its own trips, so that none is always passed over.
  void lower(tw::PollOp op) {
    b.setLoc(op.getLoc());
    Type word = b.getI32Type();
    b.setInsertionPointToStart(&entry.front());
    Value counter = LLVM::AllocaOp::create(b, pointer, word, b.i64(1));
    LLVM::StoreOp::create(b, b.zero(word), counter);

    Block *before = op->getBlock();
    Block *after = before->splitBlock(op);
    Block *asking = b.createBlock(after);
    endIf(callRuntime(b, "tw_runtime_poll", entry.getArguments().back(), word), after);

    b.setInsertionPointToEnd(before);
    Value trips = b.add(LLVM::LoadOp::create(b, word, counter), 1);
    LLVM::StoreOp::create(b, trips, counter);
    Value phase = b.both(trips, b.integer(word, op.getPeriod() - 1));
    cf::CondBranchOp::create(b, b.compare(Emitter::Predicate::eq, phase, 0), asking, after)
        .setBranchWeights(ArrayRef<int32_t>{1, 1 << 20});
    op.erase();
  }

  void lower(tw::SpinOp op) {
    b.setLoc(op.getLoc());
    Block *before = op->getBlock();
    Block *after = before->splitBlock(op);
    b.setInsertionPointToEnd(before);
    Value message = string(
        atLineOf(op, "deadlock: this loop waits for memory that nothing has changed for {} s") +
        '\0' + "The rest of the grid cannot start: {} programs may wait at once." + '\0' +
        "If another thread or process is to end the wait, raise TILEWRIGHT_WAIT_SECONDS." + '\0');
    endIf(callRuntime(b, "tw_runtime_spin", {entry.getArguments().back(), message}, b.getI32Type()),
          after);
    op.erase();
  }

  void lower(tw::ObserveOp op) { replaceWithCall(op, "tw_runtime_observe"); }
  void lower(tw::AdvanceOp op) { replaceWithCall(op, "tw_runtime_advance"); }

  void replaceWithCall(Operation *op, StringRef name) {
    b.setLoc(op->getLoc());
    b.setInsertionPoint(op);
    SmallVector<Value> arguments = {entry.getArguments().back()};
    llvm::append_range(arguments, op->getOperands());
    callRuntime(b, name, arguments);
    op->erase();
  }

  /// Closes the present block: the program ends if the runtime's `answer` is nonzero.
  void endIf(Value answer, Block *otherwise) {
    Block *asking = b.getBlock(), *ending = b.createBlock(otherwise);
    func::ReturnOp::create(b, b.integer(b.getI32Type(), 1));
    b.setInsertionPointToEnd(asking);
    cf::CondBranchOp::create(b, b.compare(Emitter::Predicate::ne, answer, 0), ending, otherwise);
  }

  void lower(tw::PrintOp op) {
    b.setLoc(op.getLoc());
    b.setInsertionPoint(op);
    auto [kind, bits] = describe(op);
    auto i32 = [&](auto number) { return b.integer(b.getI32Type(), static_cast<int64_t>(number)); };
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

  Value array(ValueRange integers) {
    Value start;
    {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToStart(&entry.front());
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
    std::string name = (entry.getName() + ".text." + Twine(strings++)).str();
    return LLVM::createGlobalString(b.getLoc(), b, name, text.str() + '\0', LLVM::Linkage::Private);
  }

  Emitter b;
  func::FuncOp entry;
  Type pointer;
  unsigned strings = 0;
};

} // namespace

void lowerDebugging(func::FuncOp entry) {
  DebuggingLowering lowering(entry);
  lowering.lowerAll<tw::AssertOp>();
  lowering.lowerAll<tw::PollOp>();
  lowering.lowerAll<tw::SpinOp>();
  lowering.lowerAll<tw::ObserveOp>();
  lowering.lowerAll<tw::AdvanceOp>();
  lowering.lowerAll<tw::FailOp>();
  lowering.lowerAll<tw::PrintOp>();
}

} // namespace tilewright
