// A kernel and the runtime as a static library.
//
// Each archive has its own copy of the runtime, so it depends on nothing that a later release could
// change. The copy's symbols are weak, and start with a hash of its contents. So kernels with the
// same runtime share one copy and its threads, and those with different runtimes never meet.

#pragma once

#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace tilewright {

inline constexpr char kLaunchSymbol[] = "tw.launch";

/// Adds the function of LaunchFunction.cpp, as `kLaunchSymbol`, to a module that `optimizeLlvm` has
/// prepared. Its messages start with `name`. `parameters` is a list such as
/// "x:ptr:16,n:i32,step:i64:1". A type is ptr, i1 to i64, f16, bf16, f32 or f64; the 16-bit floats
/// arrive as a C float. The hint 16 demands a multiple of 16. The hint 1 demands a 1, for which the
/// kernel itself has no parameter.
llvm::Error addLaunchFunction(llvm::Module &module, llvm::StringRef name,
                              llvm::StringRef parameters);

/// `object` must define `kLaunchSymbol`. It becomes `<name>_launch`, the one symbol that the
/// archive exports. The same input always gives the same bytes. Fails if this build has no runtime
/// for the object's machine.
llvm::Expected<std::string> makeArchive(llvm::StringRef object, llvm::StringRef name);

} // namespace tilewright
