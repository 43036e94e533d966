#include "Dialect/TT/Ops.h"
#include "ToLinalg/Portable/Steps.h"
#include "ToLinalg/TritonToLinalg.h"
#include "Transforms/EdgeCases.h"
#include "Transforms/Transforms.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright {

static void makePortable(func::FuncOp kernel, ArrayRef<unsigned> pointers) {
  Buffers buffers(kernel, pointers);
  copyStridedAccesses(kernel, buffers);
  useNamedOperations(kernel);
  sequenceLanes(kernel);
  replaceScalarOperations(kernel, buffers);
  defineEdgeCases(kernel);
  eraseUnusedOperations(kernel);
}

LogicalResult convertTritonToPortableLinalg(ModuleOp module) {
  if (failed(flattenKernel(module)) || failed(decouplePointers(module)))
    return failure();
  // The conversion leaves no trace of which integers were pointers.
  llvm::StringMap<SmallVector<unsigned>> pointers;
  for (auto kernel : module.getOps<tt::FuncOp>())
    pointers[kernel.getName()] =
        llvm::filter_to_vector(llvm::seq(kernel.getNumArguments()), [&](unsigned number) {
          return tt::isScalarPointer(kernel.getArgumentTypes()[number]);
        });
  if (failed(convertTritonToLinalg(module)))
    return failure();
  for (auto kernel : module.getOps<func::FuncOp>())
    if (auto found = pointers.find(kernel.getName()); found != pointers.end())
      makePortable(kernel, found->second);
  rebaseViews(module);
  return success();
}

} // namespace tilewright
