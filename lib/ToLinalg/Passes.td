include "mlir/Pass/PassBase.td"

def TritonToLinalgPass : Pass<"tw-triton-to-linalg", "mlir::ModuleOp"> {
  let summary = "Convert flattened Triton kernels to pointer-free linalg on tensors";
  let description = [{
    Each kernel becomes a `func.func`. A pointer becomes an `i64` byte address, and six `i32`
    arguments are appended: the program ids and the sizes of the grid. Every operation on blocks
    becomes a `linalg.generic` or a matrix product. Lane-wise access is a `tw.read` or `tw.write`
    in the body of a generic, and the combiner of a reduction or scan is a `tw.combine` there.
  }];
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::func::FuncDialect", "mlir::linalg::LinalgDialect",
    "mlir::LLVM::LLVMDialect", "mlir::math::MathDialect", "mlir::scf::SCFDialect",
    "mlir::tensor::TensorDialect", "tilewright::tw::TWDialect"
  ];
}
