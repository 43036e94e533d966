#include "CPU/Target/Target.h"

#include "CPU/Target/AArch64.h"
#include "CPU/Target/X86.h"
#include "Processor.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/Targets.h"
#include "llvm/Support/TargetSelect.h"

#include <fstream>

namespace tilewright {

static llvm::ArrayRef<Target> allTargets() {
  // Never destroyed, since another thread may still be compiling when the process exits.
  static const auto *targets = [] {
    auto *all = new auto(x86::targets());
    all->append(aarch64::targets());
    return all;
  }();
  return *targets;
}

mlir::Value callIntrinsic(Emitter &b, llvm::StringRef name, mlir::Value like,
                          mlir::ValueRange operands) {
  return mlir::LLVM::CallIntrinsicOp::create(b, like.getType(), b.getStringAttr(name), operands)
      .getResult(0);
}

const DotInstruction *Target::dotFor(mlir::Type type, int64_t size) const {
  const auto *found = llvm::find_if(dots, [&](const DotInstruction &dot) {
    return dot.operandType(type.getContext()) == type &&
           dot.groupBits() == size * elementBits(type);
  });
  return found == dots.end() ? nullptr : found;
}

void Target::registerBackEnds() {
#if LLVM_HAS_X86_TARGET
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
#endif
#if LLVM_HAS_AARCH64_TARGET
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
#endif
}

std::optional<Target> Target::byName(llvm::StringRef name) {
  for (const Target &target : allTargets())
    if (target.name == name)
      return target;
  return std::nullopt;
}

std::string Target::listNames() {
  auto names = llvm::map_range(allTargets().drop_back(), std::mem_fn(&Target::name));
  return llvm::join(names, ", ") + " or " + allTargets().back().name.str();
}

bool Target::hostHas(uint32_t features) { return (features & ~runtime::processorFeatures()) == 0; }

const Target &Target::host() {
  return *llvm::find_if(llvm::reverse(allTargets()),
                        [](const Target &target) { return hostHas(target.features); });
}

int64_t Target::sharedCacheBytes() {
  // `sysconf` gives the sum over all of a socket's caches, of which a core reaches one.
  static const int64_t kilobytes = [] {
    int64_t reported = 0;
    std::ifstream("/sys/devices/system/cpu/cpu0/cache/index3/size") >> reported;
    return reported > 0 ? reported : kUsualCacheBytes / 1024;
  }();
  return kilobytes * 1024;
}

} // namespace tilewright
