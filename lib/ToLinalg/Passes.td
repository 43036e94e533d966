include "mlir/Pass/PassBase.td"

def TritonToLinalgPass : Pass<"tw-triton-to-linalg", "mlir::ModuleOp"> {
  let summary = "Convert Triton kernels to pointer-free linalg on tensors";
  let description = [{
    Each kernel becomes a `func.func`. A pointer becomes an `i64` byte address, and six `i32`
    arguments are appended: the program ids and the sizes of the grid. Every operation on blocks
    becomes one of linalg.

    By default the pass flattens and decouples first, and memory is reached through memrefs, as
    docs/export.md describes. A box of a strided array is copied from or to a view that starts at
    offset zero, and any other access is a loop over its lanes.

    ```mlir
    %x = tt.load %pointers, %mask, %other : tensor<16x!tt.ptr<f32>>
    ```

    becomes

    ```mlir
    %array = memref.view %buffer[%shift][%count] : memref<?xi8> to memref<?xf32>
    %live = memref.reinterpret_cast %array to offset: [0], sizes: [%count], strides: [1]
    linalg.fill ins(%other) outs(%block)
    linalg.copy ins(%live) outs(%first_lanes_of_block)
    ```

    With `lane-wise`, kernels must be flattened and decoupled already. Every access is then a
    `tw.read` or `tw.write` in the body of a generic, where it fuses like arithmetic, and the
    combiner of a reduction or scan is a `tw.combine` there.
  }];
  let options = [
    Option<"laneWise", "lane-wise", "bool", "false", "Keep memory access in the bodies of generics">
  ];
  let dependentDialects = [
    "mlir::arith::ArithDialect", "mlir::bufferization::BufferizationDialect",
    "mlir::cf::ControlFlowDialect", "mlir::func::FuncDialect", "mlir::linalg::LinalgDialect",
    "mlir::LLVM::LLVMDialect", "mlir::math::MathDialect", "mlir::memref::MemRefDialect",
    "mlir::scf::SCFDialect", "mlir::tensor::TensorDialect", "mlir::ub::UBDialect",
    "mlir::vector::VectorDialect", "tilewright::tw::TWDialect"
  ];
}
