#include "CPU/Explain/Remarks.h"

#include "Analysis/Places.h"
#include "Analysis/Provenance.h"
#include "Analysis/Views.h"
#include "Dialect/Diagnostics.h"
#include "Dialect/TT/Ops.h"

using namespace mlir;

namespace tilewright {

/// A label lists a topic, such as "load", and then the arguments that the access may touch.
static SmallVector<std::string> wordsOfLabel(Location location) {
  SmallVector<std::string> words;
  if (auto labelled = dyn_cast<FusedLocWith<ArrayAttr>>(location))
    for (Attribute word : labelled.getMetadata())
      if (auto text = dyn_cast<StringAttr>(word))
        words.push_back(llvm::json::fixUTF8(text));
  return words;
}

static void label(Operation *op, StringRef topic) {
  Builder b(op);
  SmallVector<Attribute> words{b.getStringAttr(topic)};
  if (accessesBuffer(op))
    words.push_back(b.getStringAttr("buffer"));
  else if (tt::isAccess(op))
    for (BlockArgument argument : Provenance::of(op->getOperand(0)).arguments) {
      auto name = argument.getLoc()->findInstanceOf<NameLoc>();
      words.push_back(name ? name.getName()
                           : b.getStringAttr("arg" + Twine(argument.getArgNumber())));
    }
  op->setLoc(b.getFusedLoc(op->getLoc(), b.getArrayAttr(words)));
}

void labelOperations(ModuleOp module) {
  module.walk([&](Operation *op) {
    if (isa<tt::DotOp, tt::DotScaledOp>(op))
      label(op, "dot");
    if (!tt::isAccess(op))
      return;
    auto load = dyn_cast<tt::LoadOp>(op);
    bool isAtomic = !load && !isa<tt::StoreOp>(op);
    label(op, isAtomic ? "atomic" : load ? "load" : "store");
    if (tt::isScalarPointer(op->getOperand(0).getType()))
      explain(op->getLoc(), "scalar", "one element");
    else if (load && load.getIsVolatile())
      explain(op->getLoc(), "lane by lane", "vectors cannot be volatile");
  });
}

std::string labelOf(Location location) {
  std::string text;
  for (auto [index, word] : llvm::enumerate(wordsOfLabel(location)))
    text += index == 0 ? word : (index == 1 ? " `" : " or `") + word + "`";
  return text;
}

static InFlightDiagnostic remark(Location location, StringRef topic, const Twine &heading,
                                 const Twine &text) {
  FileLineColLoc line = userLine(location);
  return emitRemark(line ? Location(line) : location, heading + ": " + text)
         << Field{"topic", topic} << Field{"text", text.str()};
}

void explain(Location location, StringRef verdict, const Twine &text) {
  SmallVector<std::string> words = wordsOfLabel(location);
  if (words.empty())
    return;
  if (verdict.empty())
    return explainTopic(location, words.front(), text);
  remark(location, words.front(), labelOf(location) + ": " + verdict, text)
      << Field{"verdict", verdict}
      << Field{"arguments", llvm::json::Array(llvm::drop_begin(words))};
}

void explainTopic(Location location, StringRef topic, const Twine &text) {
  remark(location, topic, topic, text);
}

std::string describeLines(const std::set<unsigned> &lines) {
  std::string text;
  for (unsigned line : lines) {
    if (!lines.contains(line - 1))
      text += (text.empty() ? "" : ", ") + std::to_string(line);
    else if (!lines.contains(line + 1))
      text += "-" + std::to_string(line);
  }
  return (lines.size() == 1 ? "line " : "lines ") + text;
}

std::string describeShape(ArrayRef<int64_t> shape) {
  auto spelled = llvm::map_range(shape, [](int64_t extent) { return std::to_string(extent); });
  return shape.empty() ? "1" : llvm::join(spelled, "x");
}

std::string listOf(ArrayRef<std::string> items) {
  if (items.size() < 2)
    return llvm::join(items, "");
  return llvm::join(items.drop_back(), ", ") + " and " + items.back();
}

} // namespace tilewright
