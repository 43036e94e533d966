include "mlir/Pass/PassBase.td"

defvar Launch = [
  Option<"capability", "capability", "unsigned", "90", "The GPU's compute capability">,
  Option<"warps", "warps", "unsigned", "4", "The kernel's num_warps">,
  Option<"stages", "stages", "unsigned", "3", "The kernel's num_stages">,
  Option<"force", "force", "bool", "false", "Do all that is permitted, whatever it saves">,
];

defvar TritonVersion =
  Option<"triton", "triton", "unsigned", "6", "The minor version of the Triton that reads the result">;

class SchedulePass<string name> : Pass<name, "::tilewright::tt::FuncOp"> {
  let options = Launch;
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect",
                           "::mlir::ub::UBDialect"];
}

def ScalarizeUniformLoads : SchedulePass<"tw-scalarize-uniform-loads"> {
  let summary = "In a loop around dot, load once what is the same in every lane";
}

def DropSigns : SchedulePass<"tw-drop-signs"> {
  let summary = "In a loop around dot, divide without signs where no operand can be negative";
}

def DeferSubnormals : SchedulePass<"tw-defer-subnormals"> {
  let summary = "In a loop around dot, compute the subnormal results of exp in a rare branch";
  let description = [{
    Takes TTGIR whose layouts are final. Each result keeps the bits that Triton gives it.
  }];
}

def PinAccumulators : SchedulePass<"tw-pin-accumulators"> {
  let summary = "Give a sum that several loops carry its registers before the first of them";
  let description = [{
    Takes pipelined TTGIR. Otherwise ptxas may make each `wgmma` wait for the one before.
  }];
}

def CopyDuringDots : SchedulePass<"tw-copy-during-dots"> {
  let summary = "Start the copies for a later iteration while this one's dot runs";
  let description = [{
    Takes pipelined TTGIR. A copy moves above the wait for a `wgmma` only if it fills a slot that
    its iteration does not read. Without `force`, it stays if arithmetic uses the `wgmma`'s result.
  }];
}

def PrefetchIndices : SchedulePass<"tw-prefetch-indices"> {
  let summary = "In a loop around dot, load small blocks of integers an iteration ahead";
  let description = [{
    Takes pipelined TTGIR. It acts on the loads that Triton has not copied ahead, if nothing is
    written before or in their loop. They read no address that the kernel would not have read.
  }];
}

def Dequantize : SchedulePass<"tw-dequantize"> {
  let summary = "In a loop around dot, make small integers 16-bit floats without a conversion";
  let description = [{
    Takes TTGIR whose layouts are final. Each result keeps the bits that Triton gives it.
  }];
}

def SwizzleBuffers : SchedulePass<"tw-swizzle-buffers"> {
  let summary = "Spread the rows of a pipelined operand over the banks of shared memory";
  let description = [{
    Takes pipelined TTGIR, in which a block that two `dot`s read in different ways has no swizzle.
  }];
}

def WidenByteIndices : SchedulePass<"tw-widen-byte-indices"> {
  let summary = "Keep in 32 bits the extended bytes that an assertion tests";
  let description = [{
    Takes TTGIR whose layouts are final. Bytes on which an address or a mask depends are left alone.
  }];
}

def MergePrograms : SchedulePass<"tw-merge-programs"> {
  let summary = "Run neighbouring programs with small blocks as one, if they share operands";
  let description = [{
    Takes a TTIR kernel that loads, loops around `dot`s with too few rows for the tensor cores, and
    then stores. The first of each run of neighbours along one axis of the grid does the work of
    all, on their rows stacked, and the others return. The grid stays. The module gets `tw.warps`,
    the number of warps that it must be compiled for.
  }];
}

def SplitLoops : SchedulePass<"tw-split-loops"> {
  let summary = "Give a loop around dot a main part in which its masks are known";
  let description = [{
    Takes TTIR. Scalar code finds the iterations in which a comparison with the loop's counter has
    one value in every lane. They run without it, and the others in copies of the loop:

    ```mlir
    %a = scf.for %n = %lower to %split step %c64 iter_args(%acc = %zero) { ...no select... }
    %b = scf.for %n = %split to %upper step %c64 iter_args(%acc = %a) { ...the original... }
    ```
  }];
}

def ChooseStages : SchedulePass<"tw-choose-stages"> {
  let summary = "Set tt.num_stages on a loop around dot, if more stages cost no occupancy";
}

def StartLongestFirst : SchedulePass<"tw-start-longest-first"> {
  let summary = "Reverse the program ids along an axis along which a loop around dot grows";
}

def DerivePipes : SchedulePass<"tw-derive-pipes"> {
  let summary = "Split the loops around dot into a producer and a consumer, joined by pipes";
  let description = [{
    Takes a TTIR kernel that writes nothing until those loops have ended. A new warp group computes
    their addresses and copies their operands to shared memory. The kernel's own warps only wait and
    compute. The module gets `ttg.maxnreg`, so that several programs share a multiprocessor.

    ```mlir
    %sum = tw.warp_specialize warps [4] registers [56] -> tensor<128x128xf32> {
      scf.for ... { tw.wait ...; %a = tt.load %slot; tt.dot %a, ...; tw.release ... }
    }, {
      scf.for ... { tw.acquire ...; %a = tt.load %from; tt.store %slot, %a {tw.async}; tw.commit ... }
    }
    ```
  }];
  let options = Launch # [
    TritonVersion,
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect",
                           "::mlir::ub::UBDialect", "::tilewright::tw::TWDialect"];
}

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
    TritonVersion,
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
  let options = Launch # [
    Option<"narrow", "narrow", "bool", "true", "Consider a version for small indices">,
    Option<"reciprocals", "reciprocals", "bool", "true", "In that version, divide by multiplying">,
    Option<"align", "align", "bool", "true", "Consider a version for aligned sizes">,
    Option<"answers", "answers", "int64_t", "-1", "Specialize for launches whose guards give these">,
    Option<"masks", "masks", "bool", "true", "With answers, drop masks that are all true">,
    Option<"pipelining", "pipelining", "bool", "true", "With answers, issue loads ahead">,
    Option<"schedule", "schedule", "bool", "true", "With answers, serve the loops around dot">,
    ListOption<"opaque", "opaque", "unsigned", "With answers, the arguments that have no guard">,
    Option<"ahead", "ahead", "bool", "false", "Ask few guards; without answers, take the likely ones">,
    Option<"candidate", "candidate", "bool", "false", "Ask what --tw-check-candidate must know">,
    Option<"alignedVersion", "aligned-version", "bool", "true", "Without answers, heed `align`">,
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect"];
}

def FormMinMax : Pass<"tw-form-min-max", "::mlir::ModuleOp"> {
  let summary = "Rewrite a * (a <= b) + b * (b < a) as a minimum, and its like as a maximum";
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def FoldArguments : Pass<"tw-fold-arguments", "::tilewright::tt::FuncOp"> {
  let summary = "Make constants of some of a TTIR kernel's integer arguments";
  let description = [{
    The signature stays, and the result is right only for launches that pass these values.
    Integer arithmetic on constants is folded. But floats, and the choices between them, still
    depend on the arguments, since a constant there could change a rounding.
  }];
  let options = [
    ListOption<"constants", "constants", "std::string", "Each as number:value">,
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def CheckCandidate : Pass<"tw-check-candidate", "::tilewright::tt::FuncOp"> {
  let summary = "Fail unless a TTIR kernel stays right with any number of warps and stages";
}

def LayOutSums : Pass<"tw-lay-out-sums", "::mlir::ModuleOp"> {
  let summary = "Run the reductions and scans of TTGIR in given layouts, which fix their order";
  let options = [
    Option<"types", "types", "std::string", "", "Tensor types with layouts, between semicolons">,
  ];
  let dependentDialects = ["::tilewright::ttg::TTGDialect"];
}

def WaitForPredecessor : Pass<"tw-wait-for-predecessor", "::tilewright::tt::FuncOp"> {
  let summary = "Let a kernel start while the one before it runs, by waiting before all else";
  let description = [{
    Takes TTGIR, and leaves a kernel alone if it has locks, calls or assembly with effects.
  }];
}

def SelectFillers : Pass<"tw-select-fillers", "::mlir::ModuleOp"> {
  let summary = "Keep a negative `other` right in a load of any width";
  let description = [{
    Takes TTIR. A select supplies a negative integer of 8 or 16 bits, or -0.0.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def TruncateBytes : Pass<"tw-truncate-bytes", "::mlir::ModuleOp"> {
  let summary = "Keep a float that is too large for an unsigned byte from spoiling its neighbour";
  let description = [{
    Takes TTIR. Such a conversion goes through 16 bits.
  }];
}

def PinLoopReductions : Pass<"tw-pin-loop-reductions", "::mlir::ModuleOp"> {
  let summary = "Keep a reduction in its loop where Triton might wrongly move it out";
  let description = [{
    Takes TTIR. The reduction's result passes through a move in assembly, which hides its user.
  }];
}

def KeepElementsInOrder : Pass<"tw-keep-elements-in-order", "::mlir::ModuleOp"> {
  let summary = "Make the order of a reshape's or concatenation's elements independent of layouts";
  let description = [{
    Takes TTIR. A block that is only reduced or counted may still be reordered.
  }];
}

def UnpipelineBranches : Pass<"tw-unpipeline-branches", "::mlir::ModuleOp"> {
  let summary = "Give a loop one stage if a load depends on a branch whose `else` has effects";
  let description = [{
    Takes TTIR. Triton's pipeline would run that `else` for iterations beyond the loop's end.
  }];
}

def DropCopies : Pass<"tw-drop-copies", "::mlir::ModuleOp"> {
  let summary = "Give each scan and histogram a layout that Triton compiles rightly";
  let description = [{
    Takes TTGIR, and converts operands in which a thread's registers hold copies of an element. For
    a scan, copies in the first lanes count too.
  }];
  let dependentDialects = ["::tilewright::ttg::TTGDialect"];
}

def AwaitProducts : Pass<"tw-await-products", "::mlir::ModuleOp"> {
  let summary = "Wait for a `wgmma` whose operand or result is touched while it might run";
  let description = [{
    Takes pipelined TTGIR, and makes such a `wgmma` synchronous.
  }];
  let options = [Option<"registers", "registers", "bool", "false",
                        "Also for one that leaves its left operand's registers in use">];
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
  let options = [
    TritonVersion,
  ];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::tilewright::ttg::TTGDialect",
                           "::mlir::scf::SCFDialect", "::mlir::ub::UBDialect"];
}
