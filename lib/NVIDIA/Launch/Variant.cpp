#include "NVIDIA/Launch/Variant.h"

#include "Dialect/TT/Ops.h"
#include "NVIDIA/Launch/Topics.h"

using namespace mlir;

namespace tilewright::nvidia {

static Survey surveyOf(ModuleOp module, const IndexOptions &options) {
  Survey survey;
  auto kernels = llvm::filter_to_vector(module.getOps<tt::FuncOp>(), [](tt::FuncOp function) {
    return function.isPublic() && !function.isExternal();
  });
  if (kernels.size() != 1 || !mayBeVersioned(kernels.front()))
    return survey;
  tt::FuncOp kernel = kernels.front();
  if (options.align)
    askAboutAlignment(kernel, options, survey);
  if (options.masks && !hasDot(kernel))
    askAboutMasks(kernel, options, survey);
  if (options.pipelining)
    askAboutPipelining(kernel, options, survey);
  // Last, because its rewrite replaces operations.
  if (options.narrow && !hasDot(kernel))
    askAboutSmallIndices(kernel, options, survey);
  return survey;
}

std::vector<Step> questionsAbout(ModuleOp module, const IndexOptions &options) {
  return surveyOf(module, options).questions();
}

bool specializeFor(uint64_t answers, ModuleOp module, const IndexOptions &options) {
  return surveyOf(module, options).apply(answers);
}

} // namespace tilewright::nvidia
