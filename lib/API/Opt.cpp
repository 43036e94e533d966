#include "API/Registry.h"
#include "CPU/Passes.h"
#include "GPU/Passes.h"
#include "Interop/Limits.h"
#include "Interop/Normalize.h"
#include "Interop/PlainText.h"
#include "ToLinalg/Passes.h"
#include "Transforms/Passes.h"
#include "tilewright/tilewright.h"

#include "mlir/IR/MLIRContext.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ToolOutputFile.h"

/// Has `tw-normalize-linalg` verify the input, in place of the parser and ahead of all other
/// passes.
static void verifyAfterNormalizing(mlir::MlirOptMainConfig &config) {
  config.setPassPipelineSetupFn([requested = config](mlir::PassManager &passes) {
    if (mlir::failed(requested.setupPassPipeline(passes)))
      return mlir::failure();
    // A pass manager can only append, and `--pass-pipeline` replaces what it holds.
    std::string pipeline = "tw-normalize-linalg";
    llvm::raw_string_ostream stream(pipeline);
    for (mlir::Pass &pass : passes.getPasses())
      pass.printAsTextualPipeline(stream << ',');
    passes.clear();
    return mlir::parsePassPipeline(pipeline, passes);
  });
  config.verifyOnParsing(false);
}

/// As `mlir-opt`, but reading Triton's text without loss.
static mlir::LogicalResult optimizeFile(llvm::StringRef inputName, llvm::StringRef outputName,
                                        mlir::DialectRegistry &registry) {
  auto config = mlir::MlirOptMainConfig::createFromCLOptions().allowUnregisteredDialects(true);
  verifyAfterNormalizing(config);
  std::string error;
  auto input = mlir::openInputFile(inputName, &error);
  auto output = input ? mlir::openOutputFile(outputName, &error) : nullptr;
  if (!output) {
    llvm::errs() << error << '\n';
    return mlir::failure();
  }
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  std::string text = tilewright::plainText(input->getBuffer());
  if (mlir::failed(tilewright::checkTextLimits(text, input->getBufferIdentifier(), context)))
    return mlir::failure();
  auto normalized = llvm::MemoryBuffer::getMemBufferCopy(
      tilewright::normalizeTritonText(text, context).text, input->getBufferIdentifier());
  if (mlir::failed(mlir::MlirOptMain(output->os(), std::move(normalized), registry, config)))
    return mlir::failure();
  output->keep();
  return mlir::success();
}

int tw_opt_main(int argc, char **argv) {
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();
  tilewright::registerTransformsPasses();
  tilewright::registerToLinalgPasses();
  tilewright::registerCPUPasses();
  tilewright::registerGPUPasses();

  mlir::DialectRegistry registry;
  tilewright::registerDialects(registry);
  auto [input, output] =
      mlir::registerAndParseCLIOptions(argc, argv, "Tilewright's passes\n", registry);
  return mlir::asMainReturnCode(optimizeFile(input, output, registry));
}
