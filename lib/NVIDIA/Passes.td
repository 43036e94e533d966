include "mlir/Pass/PassBase.td"

def OptimizeLayouts : Pass<"tw-optimize-layouts", "::mlir::ModuleOp"> {
  let summary = "Choose the layouts of TTGIR by estimated time";
  let description = [{
    Runs on the output of Triton's own layout passes. Loads, stores, reductions, loop-carried
    values and the arithmetic between them may all change layout. Operations and encodings that
    the pass does not know keep theirs. Each decision is a remark with its estimated costs.

    ```mlir
    %x = tt.load %from : tensor<16x64x!tt.ptr<f16>, #columns>
    %y = ttg.convert_layout %x : tensor<16x64xf16, #columns> -> tensor<16x64xf16, #rows>
    tt.store %to, %y : tensor<16x64x!tt.ptr<f16>, #rows>
    ```

    becomes a load and a store in `#rows` if `%from` runs along rows too, and stays if not.
  }];
  let options = [
    Option<"conflicts", "conflicts", "bool", "true", "Settle conflicts in arithmetic by cost">,
    Option<"backward", "backward", "bool", "true", "Carry the layouts of writes backward">,
    Option<"components", "components", "bool", "true", "Solve closed components whole">,
    Option<"writeBacks", "write-backs", "bool", "true", "Write MMA results in their own layout">,
    Option<"joint", "joint", "bool", "true", "Choose the layouts of accesses and reductions too">,
  ];
  let dependentDialects = ["::tilewright::ttg::TTGDialect"];
}

def SpecializeIndices : Pass<"tw-specialize-indices", "::mlir::ModuleOp"> {
  let summary = "Give a TTIR kernel a faster version for small or aligned sizes";
  let description = [{
    A kernel that spends its time dividing gets a version in which its sizes and offsets are small:
    64-bit arithmetic is done in 32 bits, and division by multiplying. A kernel whose `dot` is fed by
    narrow loads gets a version in which its sizes are aligned. One test in the kernel picks the
    version, so results are the same for every input:

    ```mlir
    %small = arith.cmpi ult, %or_of_parameters, %limit : i64
    scf.if %small { ...the body in 32 bits... } else { ...the body... }
    ```
  }];
  let options = [
    Option<"warps", "warps", "unsigned", "4", "The kernel's num_warps">,
    Option<"narrow", "narrow", "bool", "true", "Consider a version for small indices">,
    Option<"reciprocals", "reciprocals", "bool", "true", "In that version, divide by multiplying">,
    Option<"align", "align", "bool", "true", "Consider a version for aligned sizes">,
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect"];
}

def GuardMaskedDivisors : Pass<"tw-guard-masked-divisors", "::mlir::ModuleOp"> {
  let summary = "Keep masked-off lanes of TTIR from dividing by zero";
  let description = [{
    LLVM may assume that no lane divides by zero, and so that a mask is true. Where a divisor
    depends on a masked load, or on a choice of a constant, it becomes 1 in the lanes in which the
    division is undefined:

    ```mlir
    %zero = arith.cmpi eq, %d, %c0
    %safe = arith.select %zero, %c1, %d
    %q = arith.divui %x, %safe
    ```
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}
