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
    Option<"choose", "choose", "bool", "true", "Without this, only add barriers">,
    Option<"force", "force", "int", "-1", "For calibration: take this joint candidate">,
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
    Option<"capability", "capability", "unsigned", "90", "The GPU's compute capability">,
    Option<"answers", "answers", "int64_t", "-1", "Specialize for launches whose guards give these">,
    Option<"masks", "masks", "bool", "true", "With answers, drop masks that are all true">,
    Option<"pipelining", "pipelining", "bool", "true", "With answers, issue loads ahead">,
    ListOption<"opaque", "opaque", "unsigned", "With answers, the arguments that have no guard">,
    Option<"force", "force", "bool", "false", "For calibration: do all that is permitted">,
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

def CarryGpuCursors : Pass<"tw-carry-gpu-cursors", "::mlir::ModuleOp"> {
  let summary = "Run --tw-carry-cursors where that pays on a GPU, and changes no rounding";
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def SelectSharedAccesses : Pass<"tw-select-shared-accesses", "::tilewright::tt::FuncOp"> {
  let summary = "After --tw-import-pipes, make each access to a buffer a tw load, store or copy";
}

def SplitWorkers : Pass<"tw-split-workers", "::mlir::ModuleOp"> {
  let summary = "Move each worker of a tw.warp_specialize to a nested module, for Triton to lay out";
}

def JoinWorkers : Pass<"tw-join-workers", "::mlir::ModuleOp"> {
  let summary = "Put the workers in nested modules back into their kernel";
  let dependentDialects = ["::tilewright::tw::TWDialect"];
}

def LowerGpuPipes : Pass<"tw-lower-gpu-pipes", "::tilewright::tt::FuncOp"> {
  let summary = "Lower the tw operations of TTGIR to mbarriers, TMA copies and wgmma";
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::tilewright::ttg::TTGDialect",
                           "::mlir::scf::SCFDialect", "::mlir::ub::UBDialect"];
}
