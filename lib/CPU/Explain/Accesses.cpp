// Puts into words the choices of Vector/Access.cpp. It asks the vectorizer's own `Strip` and
// `spacingOf`, on the IR that the vectorizer gets.

#include "Analysis/Bodies.h"
#include "Analysis/Origins.h"
#include "Analysis/Places.h"
#include "CPU/Explain/Notes.h"
#include "CPU/Vectorize/Access.h"
#include "CPU/Vectorize/Strip.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace tilewright {
namespace {

/// An access keeps its number in the copies that tiling makes.
constexpr StringLiteral kNumber = "explain.number";
/// For each loop, why the address would have no stride along it.
constexpr StringLiteral kReasons = "explain.reasons";
constexpr StringLiteral kStaged = "explain.staged";

/// The address without the detour that a store takes if it overlaps its loads.
Value ownAddress(tw::WriteOp write) {
  auto choice = write.getAddress().getDefiningOp<arith::SelectOp>();
  auto detour = choice ? choice.getFalseValue().getDefiningOp<arith::AddIOp>() : nullptr;
  return detour && detour.getLhs().getDefiningOp<tw::AddressOfOp>() ? choice.getTrueValue()
                                                                    : write.getAddress();
}

struct Lane {
  Value address, mask;
  Type element;
  bool isLoad;

  static std::optional<Lane> of(Operation *op) {
    if (auto read = dyn_cast<tw::ReadOp>(op))
      return {{read.getAddress(), read.getMask(), read.getType(), true}};
    if (auto write = dyn_cast<tw::WriteOp>(op))
      return {{ownAddress(write), write.getMask(), write.getValue().getType(), false}};
    return std::nullopt;
  }
};

struct Form {
  std::string verdict, detail;
};

class Judge {
public:
  Judge(Strip &strip, const Target &target, Operation *op, unsigned axis)
      : strip(strip), target(target), op(op), lane(*Lane::of(op)), axis(axis) {
    for (Value conjunct : conjunctsOf(lane.mask)) {
      hasVaryingMask |= !strip.isTracked(conjunct);
      hasBounds |= strip.termOf(conjunct).holds == LaneTerm::Holds::InRuns;
    }
  }

  Form judge() {
    if (strip.lanes == 1)
      return {"scalar", "one element"};
    if (strip.width == 1)
      return {"lane by lane", "its loop cannot use vectors"};
    LaneTerm term = strip.termOf(lane.address);
    int64_t bytes = elementBytes(lane.element);
    Spacing spacing = spacingOf(term, bytes);
    if (spacing != Spacing::Irregular && picks() && !strip.isTracked(lane.address))
      return {"contiguous", "whole vectors whose clamped lanes are shuffled into place" + runs()};
    const char *apart = lane.isLoad ? "gathered" : "scattered";
    switch (spacing) {
    case Spacing::Irregular:
      return {apart,
              "the address " +
                  cast<StringAttr>(op->getAttrOfType<ArrayAttr>(kReasons)[axis]).str() +
                  (picks() ? "; lanes that lie close together are picked from one vector" : "")};
    case Spacing::None:
      if (lane.isLoad && strip.termOf(op->getResult(0)).isFlat())
        return {"broadcast", "neighbouring lanes have one address, which is read once" + runs()};
      return {apart, "neighbouring lanes have one address, yet each is accessed"};
    case Spacing::Unknown:
      return {"tested", "contiguous if the stride, which only run time knows, is 1; "
                        "otherwise lanes move one at a time"};
    case Spacing::Adjacent:
    case Spacing::Reversed:
      return {"contiguous", std::to_string(strip.lanes) + " lanes in a row" +
                                (spacing == Spacing::Reversed ? ", backwards" : "") + runs() +
                                mask()};
    case Spacing::Close:
    case Spacing::Wide:
      break;
    }
    if (*term.stride % bytes != 0)
      return {"strided", "lanes are " + std::to_string(*term.stride) + " bytes apart"};
    bool isShuffled = spacing == Spacing::Close && lane.isLoad && !hasVaryingMask;
    return {"strided", "lanes are " + std::to_string(*term.stride / bytes) +
                           " elements apart, and " +
                           (isShuffled ? "are picked from whole vectors" : "move one at a time")};
  }

private:
  bool picks() { return lane.isLoad && strip.picksFromVector(cast<tw::ReadOp>(op)); }

  /// The operations that break the address into runs.
  std::string runs() {
    auto hasRuns = [&](Operation *source) {
      return source && source->getBlock() == &strip.body() &&
             strip.termOf(source->getResult(0)).holds == LaneTerm::Holds::InRuns;
    };
    SmallVector<std::string> causes;
    std::set<unsigned> lines;
    for (Value value : coneOf(lane.address, operandsIf(hasRuns))) {
      Operation *source = value.getDefiningOp();
      if (!hasRuns(source))
        continue;
      bool ends =
          Division::match(source) ||
          isa<arith::CmpIOp, arith::MinSIOp, arith::MaxSIOp, arith::MinUIOp, arith::MaxUIOp>(
              source);
      bool moves = llvm::any_of(source->getOperands(),
                                [&](Value operand) { return !strip.termOf(operand).isFlat(); });
      if (!ends || !moves)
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
           (picks() ? " unless they lie close together" : "");
  }

  std::string mask() {
    if (!hasVaryingMask)
      return hasBounds ? "; the mask becomes loop bounds" : "";
    Emitter b(op);
    if (MemoryEmitter(b, target).canMask(lane.element))
      return "; each vector is masked";
    return "; the mask is irregular, and a vector that it cuts moves one lane at a time";
  }

  Strip &strip;
  const Target &target;
  Operation *op;
  Lane lane;
  unsigned axis;
  bool hasVaryingMask = false, hasBounds = false;
};

/// The copy out of scratch memory that always follows the store of `op`, or null.
linalg::GenericOp findCopyOut(linalg::GenericOp op) {
  for (Operation *next = op->getNextNode(); next; next = next->getNextNode())
    if (auto generic = dyn_cast<linalg::GenericOp>(next))
      return isCopyOut(generic) ? generic : nullptr;
  return nullptr;
}

} // namespace

void markAccesses(func::FuncOp kernel) {
  Builder b(kernel);
  int64_t count = 0;
  auto mark = [&](Operation *access) {
    auto loop = cast<linalg::GenericOp>(access->getParentOp());
    SmallVector<Attribute> reasons;
    for (unsigned axis = 0; axis < loop.getNumLoops(); ++axis)
      reasons.push_back(b.getStringAttr(whyIrregular(Lane::of(access)->address, axis)));
    access->setAttr(kReasons, b.getArrayAttr(reasons));
    access->setAttr(kNumber, b.getI64IntegerAttr(count++));
  };
  kernel.walk([&](linalg::GenericOp op) {
    if (isCopyOut(op) || op.getNumLoops() == 0)
      return;
    for (Operation &inner : *op.getBody()) {
      if (!Lane::of(&inner) || labelOf(&inner).empty())
        continue;
      linalg::GenericOp copy = isa<tw::WriteOp>(inner) ? findCopyOut(op) : nullptr;
      Operation *access = copy ? firstInBody<tw::WriteOp>(copy) : &inner;
      mark(access);
      if (copy)
        access->setAttr(kStaged, b.getUnitAttr());
    }
  });
}

void explainAccesses(func::FuncOp kernel, const Target &target, Notes &notes) {
  SmallVector<linalg::GenericOp> strips;
  kernel.walk([&](linalg::GenericOp op) { strips.push_back(op); });
  // The version for tiles inside their tensors comes first, and the general one last.
  llvm::MapVector<Attribute, std::pair<Operation *, SmallVector<Form>>> versions;
  for (linalg::GenericOp op : strips) {
    if (op.getNumLoops() == 0)
      continue;
    unsigned axis = innermostAxis(op.getStaticLoopRanges());
    Strip strip(op, target);
    for (Operation &inner : strip.body()) {
      if (Attribute number = inner.getAttr(kNumber)) {
        versions[number].first = &inner;
        versions[number].second.push_back(Judge(strip, target, &inner, axis).judge());
      }
    }
  }
  kernel.walk([&](tw::BorrowOp op) {
    notes.add(op.getLoc(), labelOf(op),
              "in place: the product reads tiles that lie inside the tensor, and only the others "
              "are copied");
  });
  for (auto &[access, forms] : llvm::make_second_range(versions)) {
    std::string text = forms.back().verdict + ": " + forms.back().detail;
    if (forms.front().verdict != forms.back().verdict)
      text += "; " + forms.front().verdict + " in tiles that lie inside the tensor";
    if (access->hasAttr(kStaged))
      text += "; the values wait in scratch memory, since the loads of their loop might overlap it";
    notes.add(access->getLoc(), labelOf(access), text);
  }
}

} // namespace tilewright
