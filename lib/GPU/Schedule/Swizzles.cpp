// Triton's pipeline swizzles a buffer for the `dot` that reads it. If two read it in different
// ways, as where latent attention uses its keys as values, it does not swizzle at all. The eight
// rows that one `ldmatrix` reads then lie in the same banks. One swizzle serves both ways.

#include "GPU/Analysis/AxisInfo.h"
#include "GPU/Layout/Encoding.h"
#include "GPU/Schedule/Schedule.h"
#include "GPU/Target/Instructions.h"
#include "GPU/Target/TritonOps.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tilewright::nvidia {

/// A row of all the banks.
constexpr int64_t kBankRowBytes = 128;

constexpr llvm::StringLiteral kPlain =
    "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, ";

static StringRef textOf(Value buffer) {
  auto type = dyn_cast<OpaqueType>(buffer.getType());
  return type ? type.getTypeData() : "";
}

/// A load of a `dot`'s operand from `buffer`. Null if there is none, or if anything but Triton's
/// own copies and loads could see where the elements lie.
static Operation *operandLoadOf(Value buffer, Encodings &encodings) {
  Operation *found = nullptr;
  for (Operation *slot : buffer.getUsers()) {
    if (isNamed(slot, "ttg.local_dealloc"))
      continue;
    if (!isNamed(slot, "ttg.memdesc_index"))
      return nullptr;
    for (Operation *access : slot->getUsers())
      if (isNamed(access, "ttg.local_load")) {
        if (encodings.of(access->getResult(0))->kind == Encoding::Kind::DotOperand)
          found = access;
      } else if (!isNamed(access, "ttg.async_copy_global_to_local")) {
        return nullptr;
      }
  }
  return found;
}

static void setSwizzle(Value buffer, StringRef swizzle) {
  auto [before, after] = textOf(buffer).split(kPlain);
  buffer.setType(OpaqueType::get(cast<OpaqueType>(buffer.getType()).getDialectNamespace(),
                                 (before + swizzle + after).str()));
}

void swizzleBuffers(tt::FuncOp kernel, const SpecializeOptions &) {
  Encodings encodings(kernel.getContext());
  kernel.walk([&](Operation *alloc) {
    if (!isNamed(alloc, "ttg.local_alloc") || alloc->getNumOperands() > 0)
      return;
    Value buffer = alloc->getResult(0);
    StringRef order = textOf(buffer).split(kPlain).second;
    bool isByRows = order.starts_with("order = [1, 0]}");
    Operation *load = operandLoadOf(buffer, encodings);
    if (!load || !(isByRows || order.starts_with("order = [0, 1]}")))
      return;
    auto block = cast<RankedTensorType>(load->getResult(0).getType());
    int64_t rowBytes = std::min(block.getDimSize(isByRows) * bytesOf(block), kBankRowBytes);
    if (rowBytes <= kWidestAccessBytes)
      return;

    remarkOnSchedule(load->getLoc(), true) << "swizzle: this operand's rows get banks of their own";
    std::string swizzle =
        llvm::formatv("#ttg.swizzled_shared<{{vec = {0}, perPhase = {1}, maxPhase = {2}, ",
                      kWidestAccessBytes / bytesOf(block), kBankRowBytes / rowBytes,
                      rowBytes / kWidestAccessBytes);
    setSwizzle(buffer, swizzle);
    for (Operation *user : buffer.getUsers())
      for (Value slot : user->getResults())
        setSwizzle(slot, swizzle);
  });
}

} // namespace tilewright::nvidia
