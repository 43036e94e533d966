#include "GPU/Tune/Sums.h"

#include "Dialect/TT/Ops.h"
#include "GPU/Layout/Retag.h"
#include "Transforms/Utils.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace mlir;

namespace tilewright::nvidia {

static SmallVector<Operation *> sumsIn(ModuleOp module) {
  return findOperations(module, llvm::IsaPred<tt::ReduceOp, tt::ScanOp>);
}

static RankedTensorType blockOf(Operation *sum) {
  return cast<RankedTensorType>(sum->getOperand(0).getType());
}

std::string layoutsOfSums(ModuleOp module) {
  std::set<std::string> types;
  for (Operation *sum : sumsIn(module))
    types.insert(llvm::formatv("{0};", blockOf(sum)));
  return llvm::join(types, "");
}

LogicalResult layOutSums(ModuleOp module, StringRef layouts) {
  Encodings encodings(module.getContext());
  // Null where there are several.
  DenseMap<ArrayRef<int64_t>, Attribute> byShape;
  for (StringRef text : llvm::split(layouts, ';')) {
    if (text.empty())
      continue;
    auto type = dyn_cast_or_null<RankedTensorType>(parseType(text, module.getContext()));
    if (!type)
      return emitError(module.getLoc(), "this is no tensor type: ") << text;
    auto entry = byShape.try_emplace(type.getShape(), type.getEncoding()).first;
    if (entry->second != type.getEncoding())
      entry->second = nullptr;
  }
  for (Operation *sum : sumsIn(module)) {
    RankedTensorType type = blockOf(sum);
    Attribute layout = byShape.lookup(type.getShape());
    if (!layout || layout == type.getEncoding())
      continue;
    const Encoding *wanted = encodings.get(layout);
    const LinearLayout *from = encodings.linear(encodings.of(sum->getOperand(0)), type);
    const LinearLayout *to = encodings.linear(wanted, type);
    if (!from || !to || wanted->rootKind() != Encoding::Kind::Blocked ||
        from->warps.size() != to->warps.size())
      continue;
    emitRemark(sum->getLoc(), "keeps the order of its steps: ") << wanted->describe();
    convertAround(sum, wanted, encodings);
  }
  return success();
}

} // namespace tilewright::nvidia
