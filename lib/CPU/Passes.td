include "mlir/Pass/PassBase.td"

def ExpandMathPass : Pass<"tw-expand-math", "mlir::ModuleOp"> {
  let summary = "Expands arithmetic that the processor lacks";
  let description = [{
    On scalars and 1-D vectors, expands narrow floats, conversions, elementary functions,
    `libdevice` calls and vector division into f32, f64 and integer arithmetic, or into calls of
    the C library. Afterwards a narrow float is only moved, selected or bitcast.

    ```mlir
    %y = arith.extf %x : bf16 to f32
    ```
    becomes
    ```mlir
    %code = arith.bitcast %x : bf16 to i16
    %wide = arith.extui %code : i16 to i32
    %bits = arith.shli %wide, %c16 : i32
    %y = arith.bitcast %bits : i32 to f32
    ```
  }];
  let options = [Option<"cpu", "cpu", "std::string", [{"avx2"}], "baseline, avx2 or avx512">];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::LLVM::LLVMDialect",
                           "mlir::math::MathDialect", "mlir::scf::SCFDialect",
                           "mlir::vector::VectorDialect"];
}
