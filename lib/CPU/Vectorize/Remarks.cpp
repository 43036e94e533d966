#include "CPU/Vectorize/Vectorize.h"

#include "Analysis/Bodies.h"
#include "Analysis/Origins.h"
#include "Analysis/Places.h"
#include "CPU/Explain/Remarks.h"
#include "CPU/Vectorize/Strip.h"

using namespace mlir;

namespace tilewright {

using Fallback = AccessForm::Fallback;

/// Names the operations that break `address` into runs.
static std::string describeRuns(Strip &strip, Value address, const AccessForm &atBoundaries) {
  auto hasRuns = [&](Operation *source) {
    return source && source->getBlock() == &strip.body() &&
           strip.termOf(source->getResult(0)).holds == LaneTerm::Holds::InRuns;
  };
  SmallVector<std::string> causes;
  std::set<unsigned> lines;
  for (Value value : coneOf(address, operandsIf(hasRuns))) {
    Operation *source = value.getDefiningOp();
    if (!strip.runEnders.contains(source))
      continue;
    if (!llvm::is_contained(causes, spell(source)))
      causes.push_back(spell(source));
    if (FileLineColLoc line = userLine(source->getLoc()))
      lines.insert(line.getLine());
  }
  if (causes.empty())
    return "";
  std::ranges::reverse(causes);
  return ", broken into runs by " + listOf(causes) +
         (lines.empty() ? "" : " (" + describeLines(lines) + ")") +
         "; in a run shorter than a vector, lanes move one at a time" +
         (atBoundaries.fallback == Fallback::Permute ? " unless they lie close together" : "");
}

static std::string describeMask(Strip &strip, Value mask, const AccessForm &form) {
  if (form.hasMask && form.hasMaskedVectors)
    return "; each vector is masked";
  if (form.hasMask)
    return "; the mask is irregular, and a vector that it cuts moves one lane at a time";
  auto isBound = [&](Value part) { return strip.termOf(part).holds == LaneTerm::Holds::InRuns; };
  return llvm::any_of(conjunctsOf(mask), isBound) ? "; the mask becomes loop bounds" : "";
}

/// A store that may overlap its loads selects between its own address and scratch memory.
static Value ownAddress(tw::WriteOp write) {
  auto choice = write.getAddress().getDefiningOp<arith::SelectOp>();
  auto scratch = choice ? choice.getFalseValue().getDefiningOp<arith::AddIOp>() : nullptr;
  return scratch && scratch.getLhs().getDefiningOp<tw::AddressOfOp>() ? choice.getTrueValue()
                                                                      : write.getAddress();
}

/// Gives a verdict and its details.
static std::pair<StringRef, std::string> describeAccess(Strip &strip, Operation *op) {
  if (strip.lanes == 1)
    return {"scalar", "one element"};
  if (strip.width == 1)
    return {"lane by lane", "its loop cannot use vectors"};
  auto read = dyn_cast<tw::ReadOp>(op);
  auto write = dyn_cast<tw::WriteOp>(op);
  Value address = read ? read.getAddress() : ownAddress(write);
  LaneTerm term = strip.termOf(address);
  auto [form, atBoundaries] = strip.forms[op];
  std::string runs = describeRuns(strip, address, atBoundaries);
  StringRef apart = read ? "gathered" : "scattered";
  bool permutes = form.fallback == Fallback::Permute;

  if (form.isBroadcast)
    return {"broadcast", "neighbouring lanes have one address, which is read once" + runs};
  if (term.isOpaque())
    return {apart,
            "the address " +
                cast<StringAttr>(op->getAttrOfType<ArrayAttr>(kWhyIrregular)[strip.axis]).str() +
                (permutes ? "; lanes that lie close together are picked from one vector" : "")};
  if (permutes)
    return {"contiguous", "whole vectors whose clamped lanes are shuffled into place" + runs};
  if (term.isFlat())
    return {apart, "neighbouring lanes have one address, yet each is accessed"};
  if (form.hasVectors && !term.stride)
    return {"tested", "contiguous if the stride, which only run time knows, is 1; "
                      "otherwise lanes move one at a time"};
  if (form.hasVectors)
    return {"contiguous", std::to_string(strip.lanes) + " lanes in a row" +
                              (*term.stride < 0 ? ", backwards" : "") + runs +
                              describeMask(strip, read ? read.getMask() : write.getMask(), form)};
  if (!term.stride)
    return {apart, "the stride is known only at run time"};
  int64_t bytes = elementBytes(read ? read.getType() : write.getValue().getType());
  if (*term.stride % bytes != 0)
    return {"strided", "lanes are " + std::to_string(*term.stride) + " bytes apart"};
  return {"strided", "lanes are " + std::to_string(*term.stride / bytes) + " elements apart, and " +
                         (form.fallback == Fallback::Deinterleave ? "are picked from whole vectors"
                                                                  : "move one at a time")};
}

void AccessRemarks::collect(Strip &strip) {
  for (Operation &op : strip.body()) {
    if (!op.hasAttr(kAccessNumber))
      continue;
    auto [verdict, text] = describeAccess(strip, &op);
    Remark &remark =
        remarks.insert({op.getAttr(kAccessNumber), {op.getLoc(), verdict}}).first->second;
    if (remark.firstVerdict != verdict)
      text += "; " + remark.firstVerdict.str() + " in tiles that lie inside the tensor";
    if (op.hasAttr(kIsStaged))
      text += "; the values wait in scratch memory, since the loads of their loop might overlap it";
    remark.verdict = verdict;
    remark.text = text;
  }
}

void AccessRemarks::emit() {
  for (const Remark &remark : llvm::make_second_range(remarks))
    explain(remark.location, remark.verdict, remark.text);
}

} // namespace tilewright
