include "mlir/Pass/PassBase.td"

def CpuOption : Option<"cpu", "cpu", "std::string", "Target::kDefaultName",
                       "A value of TILEWRIGHT_CPU">;

def InsertChecksPass : Pass<"tw-insert-checks", "mlir::ModuleOp"> {
  let summary = "Check accesses and divisions at run time, as TILEWRIGHT_CHECK does";
  let description = [{
    Takes the output of `--tw-flatten-kernel`. The kernel gets a last argument, its checker. Ahead
    of each access, the addresses of its live lanes go to scratch memory and the checker is called.
    A quotient gets a companion that tells which lanes come from a division by zero, and the checker
    is called wherever it reaches an access or a branch.
  }];
  let options = [
    Option<"checks", "checks", "unsigned", "7", "The sum of 1 (bounds), 2 (division) and 4 (races)">
  ];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::LLVM::LLVMDialect",
                           "mlir::memref::MemRefDialect", "tilewright::tw::TWDialect"];
}

def ExplainPass : Pass<"tw-explain", "mlir::ModuleOp"> {
  let summary = "Say in remarks what the CPU pipeline makes of each access and loop";
  let description = [{ Takes Triton kernels, and leaves them as they are. }];
  let options = [CpuOption];
}

def MarkWaitsPass : Pass<"tw-mark-waits", "mlir::ModuleOp"> {
  let summary = "Let other programs run while one waits in a loop";
  let description = [{
    Takes the output of `--tw-flatten-kernel`. A `while` loop waits if its condition depends on
    memory that another program may change. Each trip of it ends with a `tw.spin`, and the values
    that steer it go to a `tw.observe`. Progress that those do not show gets a `tw.advance`.
  }];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::memref::MemRefDialect",
                           "tilewright::tw::TWDialect"];
}

def PipesToCoroutinesPass : Pass<"tw-pipes-to-coroutines", "mlir::ModuleOp"> {
  let summary = "Run the partitions of a program in turns, and check its use of pipes";
  let description = [{
    Takes the output of `--tw-import-pipes`. Buffers and the state of pipes go to scratch memory.
    A `tw.warp_specialize` becomes a loop that runs each partition until it blocks, and ends when
    none can go on. If one is then unfinished, or as soon as one touches a slot that it does not
    hold, a `tw.fail` names the pipe, the stage and the line.
  }];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::memref::MemRefDialect",
                           "mlir::scf::SCFDialect", "tilewright::tw::TWDialect"];
}

def FusePass : Pass<"tw-fuse", "mlir::func::FuncOp"> {
  let summary = "Fuse loads and arithmetic into the stores and reductions that use them";
  let description = [{
    Takes the output of `--tw-triton-to-linalg`. Loops are first ordered so that memory is
    contiguous along the last, with a `linalg.transpose` where two orders meet. A product of
    16-bit factors becomes a `linalg.contract` over pairs, if the target has one. Each store,
    reduction and scan then becomes one `linalg.generic` that includes its producers. A value stays
    a tensor if it is costly and needed twice, or if it is loaded before memory changes. A branch of
    cheap arithmetic becomes a select, and one generic makes the blocks that are yielded together. A
    loop that loads and stores tests at run time whether the two overlap.
  }];
  let options = [CpuOption];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::linalg::LinalgDialect",
                           "mlir::LLVM::LLVMDialect", "mlir::memref::MemRefDialect",
                           "mlir::scf::SCFDialect", "mlir::tensor::TensorDialect",
                           "mlir::vector::VectorDialect", "tilewright::tw::TWDialect"];
}

def TileForCpuPass : Pass<"tw-tile-for-cpu", "mlir::func::FuncOp"> {
  let summary = "Choose destinations, and tile to what fits in registers";
  let description = [{
    Takes the output of `--tw-fuse`. Every result gets a destination that it may overwrite, and
    loop-carried tensors are updated in place where their old value is dead. A loop over short rows
    gets a version without masks, for tiles inside their tensors, and a product may read such a
    tile in place, through a `tw.borrow`. Then, with the mechanism of
    `--tw-tile-linalg`, a generic is tiled to one strip, a transposition to a few cache lines and a
    matrix product to a block of accumulators. Loops that may be long get a `tw.poll`.
  }];
  let options = [CpuOption];
  let dependentDialects = ["mlir::affine::AffineDialect", "mlir::arith::ArithDialect",
                           "mlir::bufferization::BufferizationDialect", "mlir::LLVM::LLVMDialect",
                           "mlir::scf::SCFDialect", "mlir::tensor::TensorDialect",
                           "tilewright::tw::TWDialect"];
}

def VectorizePass : Pass<"tw-vectorize", "mlir::ModuleOp"> {
  let summary = "Place tensors in scratch memory, and turn tiles into loops over vectors";
  let description = [{
    Takes the output of `--tw-tile-for-cpu`. Each kernel gets a last argument, its scratch memory,
    of which all buffers are views. A strip becomes unmasked vector loops over the runs of lanes in
    which its addresses are regular and its masks constant, and masked steps between them.
  }];
  let options = [CpuOption];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::LLVM::LLVMDialect",
                           "mlir::math::MathDialect", "mlir::memref::MemRefDialect",
                           "mlir::scf::SCFDialect", "mlir::vector::VectorDialect",
                           "tilewright::tw::TWDialect"];
}

def LowerToLlvmPass : Pass<"tw-lower-to-llvm", "mlir::ModuleOp"> {
  let summary = "Wrap each kernel in its loop over programs, and lower it to the LLVM dialect";
  let description = [{
    Takes the output of `--tw-vectorize` and `--tw-expand-math`. The result has the entry point and
    the size of scratch memory that the runtime expects.
  }];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::cf::ControlFlowDialect",
                           "mlir::LLVM::LLVMDialect", "mlir::scf::SCFDialect"];
}

def ExpandMathPass : Pass<"tw-expand-math", "mlir::ModuleOp"> {
  let summary = "Expands arithmetic that the processor lacks";
  let description = [{
    On scalars and 1-D vectors, expands narrow floats, conversions, elementary functions,
    `libdevice` calls and vector division into f32, f64 and integer arithmetic, or into calls of
    the C library. Afterwards a narrow float is only moved, selected or bitcast. Shifts by the
    width or more, and the maximum and minimum of two zeros, get the results of a GPU.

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
  let options = [CpuOption];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::LLVM::LLVMDialect",
                           "mlir::math::MathDialect", "mlir::scf::SCFDialect",
                           "mlir::vector::VectorDialect"];
}
