// From the LLVM dialect to machine code.

#pragma once

#include "CPU/Target/Target.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace tilewright {

/// An object file defines this symbol if its kernel has a loop in which one program may wait for
/// another.
inline constexpr char kMayWaitSymbol[] = "tw_programs_may_wait";

/// It defines this `uint32_t`, the `Target::features` that its code needs.
inline constexpr char kFeaturesSymbol[] = "tw_processor_features";

/// Gives null, after a diagnostic, if `module` holds anything but the LLVM dialect.
std::unique_ptr<llvm::Module> translateToLlvm(mlir::ModuleOp module, llvm::LLVMContext &context,
                                              bool lineTables);

/// The processor whose timings guide code for `target`: this one, if that is its level.
llvm::StringRef tuningCpu(const Target &target);

/// Marks each function for `target` and the timings of `tunedFor`, guards its divisions and runs
/// O3.
llvm::Error optimizeLlvm(llvm::Module &module, const Target &target, llvm::StringRef tunedFor);

/// What `optimizeLlvm` has prepared `module` for, if it has.
std::optional<Target> targetOf(const llvm::Module &module);

/// Whether one program may wait for another.
bool mayWait(const llvm::Module &module);

/// The position-independent object file for a module that `optimizeLlvm` has prepared.
llvm::Expected<std::string> emitObject(llvm::Module &module);

} // namespace tilewright
