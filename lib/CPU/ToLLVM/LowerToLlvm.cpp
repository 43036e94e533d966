#include "CPU/ToLLVM/LowerToLlvm.h"

#include "CPU/Grid/Transforms.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;

namespace tilewright {

static ConversionConfig withoutRollback() {
  ConversionConfig config;
  config.allowPatternRollback = false;
  // A converted bfloat constant is an integer with a float's attribute, which folders misread.
  config.foldingMode = DialectConversionFoldingMode::AfterPatterns;
  return config;
}

static LogicalResult lowerStructuredControlFlow(func::FuncOp entry) {
  RewritePatternSet patterns(entry.getContext());
  populateSCFToControlFlowConversionPatterns(patterns);
  ConversionTarget target(*entry.getContext());
  target.addIllegalDialect<scf::SCFDialect>();
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  return applyPartialConversion(entry, target, std::move(patterns), withoutRollback());
}

LogicalResult lowerToLlvm(ModuleOp module) {
  for (auto kernel : llvm::to_vector(module.getOps<func::FuncOp>())) {
    ArrayRef<Type> arguments = kernel.getArgumentTypes();
    auto arena = dyn_cast_if_present<MemRefType>(arguments.empty() ? Type() : arguments.back());
    if (!arena || !arena.hasStaticShape() || !kernel.getBody().hasOneBlock())
      return kernel.emitError("a kernel must be vectorized before it is lowered");
    if (failed(loopOverPrograms(kernel)))
      return failure();
    replaceBuffersWithAddresses(kernel);
    adoptEntrySignature(kernel, arena.getNumElements());
    outlineParts(kernel);
  }
  for (auto function : module.getOps<func::FuncOp>()) {
    if (failed(lowerStructuredControlFlow(function)))
      return failure();
    lowerRuntimeOperations(function);
  }

  MLIRContext *context = module.getContext();
  LLVMTypeConverter types(context);
  // LLVM would move a bfloat through a float register, and may round it again on the way.
  types.addConversion([&](BFloat16Type) { return IntegerType::get(context, 16); });
  types.addConversion([&](VectorType vector) -> std::optional<Type> {
    if (!vector.getElementType().isBF16())
      return std::nullopt;
    return types.convertType(vector.clone(IntegerType::get(context, 16)));
  });
  RewritePatternSet patterns(context);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  populateFuncToLLVMConversionPatterns(types, patterns);
  populateMathToLLVMConversionPatterns(types, patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);
  ub::populateUBToLLVMConversionPatterns(types, patterns);
  LLVMConversionTarget target(*context);
  target.addLegalOp<ModuleOp>();
  if (failed(applyFullConversion(module, target, std::move(patterns), withoutRollback())))
    return failure();

  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  return success();
}

} // namespace tilewright
