#include "API/Registry.h"
#include "CPU/Passes.h"
#include "ToLinalg/Passes.h"
#include "Transforms/Passes.h"
#include "tilewright/tilewright.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int tw_opt_main(int argc, char **argv) {
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();
  tilewright::registerTransformsPasses();
  tilewright::registerToLinalgPasses();
  tilewright::registerCPUPasses();

  mlir::DialectRegistry registry;
  tilewright::registerDialects(registry);
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "Tilewright's passes\n", registry));
}
