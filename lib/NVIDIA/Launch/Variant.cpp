#include "NVIDIA/Launch/Variant.h"

#include "Dialect/TT/Ops.h"
#include "NVIDIA/Launch/Topics.h"

using namespace mlir;

namespace tilewright::nvidia {

static Survey surveyOf(ModuleOp module, const IndexOptions &options, Findings &findings) {
  Survey survey;
  auto kernels = llvm::filter_to_vector(module.getOps<tt::FuncOp>(), [](tt::FuncOp function) {
    return function.isPublic() && !function.isExternal();
  });
  if (kernels.size() != 1 || !mayBeVersioned(kernels.front()))
    return survey;
  tt::FuncOp kernel = kernels.front();
  if (options.align)
    askAboutAlignment(kernel, options, survey, findings);
  if (options.masks && !hasDot(kernel))
    askAboutMasks(kernel, options, survey, findings);
  // Beside a `dot`, signs matter only to the proofs of other rewrites.
  if (survey.hasQuestions() || (options.narrow && !hasDot(kernel)))
    askAboutSigns(kernel, survey, findings);
  survey.ask({}, [=, &findings](unsigned) { return useFindings(kernel, options, findings); });
  if (options.pipelining)
    askAboutPipelining(kernel, options, survey);
  // Last, because its rewrite replaces operations.
  if (options.narrow && !hasDot(kernel))
    askAboutSmallIndices(kernel, options, survey);
  // By itself, this would save no more than a barrier.
  if (survey.hasQuestions())
    askAboutAliases(kernel, survey, findings);
  return survey;
}

std::vector<Step> questionsAbout(ModuleOp module, const IndexOptions &options) {
  Findings findings;
  return surveyOf(module, options, findings).questions();
}

bool specializeFor(uint64_t answers, ModuleOp module, const IndexOptions &options) {
  Findings findings;
  return surveyOf(module, options, findings).apply(answers);
}

} // namespace tilewright::nvidia
