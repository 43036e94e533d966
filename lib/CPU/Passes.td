// The contracts of the CPU's passes. Pipeline.cpp puts them in order. The example of `--tw-name` is
// the test `name.mlir`, in the folder of test/CPU that is named like the folder of its source.

include "mlir/Pass/PassBase.td"

// A pass that may create operations of any dialect that the pipeline uses.
class KernelPass<string name, string op = "mlir::func::FuncOp"> : Pass<name, op> {
  let dependentDialects = [
    "mlir::affine::AffineDialect", "mlir::arith::ArithDialect",
    "mlir::bufferization::BufferizationDialect", "mlir::cf::ControlFlowDialect",
    "mlir::func::FuncDialect", "mlir::linalg::LinalgDialect", "mlir::LLVM::LLVMDialect",
    "mlir::math::MathDialect", "mlir::memref::MemRefDialect", "mlir::scf::SCFDialect",
    "mlir::tensor::TensorDialect", "mlir::ub::UBDialect", "mlir::vector::VectorDialect",
    "tilewright::tw::TWDialect"
  ];
}

// The same, if it depends on the target.
class CpuPass<string name, string op = "mlir::func::FuncOp"> : KernelPass<name, op> {
  let options = [
    Option<"cpu", "cpu", "std::string", "Target::kDefaultName", "A value of TILEWRIGHT_CPU">
  ];
}

def ExpandPtxPass : KernelPass<"tw-expand-ptx", "mlir::ModuleOp"> {
  let summary = "Replace inline PTX by the Triton operations that compute the same";
  let description = [{
    Takes TTIR. An instruction that it does not know is an error, which names it.
  }];
}

def InsertChecksPass : KernelPass<"tw-insert-checks", "mlir::ModuleOp"> {
  let summary = "Check accesses, values and hints at run time, as TILEWRIGHT_CHECK does";
  let description = [{
    Takes the output of `--tw-flatten-kernel`. The kernel gets a last argument, its checker. Ahead
    of each access, the addresses of its live lanes go to scratch memory and the checker is called.
    A value that may be undefined gets a shadow that tells which lanes are, and the checker is called
    wherever it reaches an access or a branch.
  }];
  let options = [
    Option<"checks", "checks", "unsigned", "7", "A sum of the Checks in CheckAbi.h">
  ];
}

def ExplainPass : CpuPass<"tw-explain", "mlir::ModuleOp"> {
  let summary = "Say in remarks what the CPU pipeline makes of each access and loop";
  let description = [{
    Takes Triton kernels, and leaves them as they are. A copy goes through the pipeline as far as
    the vectorizer, with the next two passes added, and the passes report what they decide.
  }];
}

def LabelOperationsPass : Pass<"tw-label-operations", "mlir::ModuleOp"> {
  let summary = "Name each access and dot in its location, so that later passes report on it";
  let description = [{
    Takes the output of `--tw-flatten-kernel`. Scalar and volatile accesses get their remark at
    once, since they never become vectors.
  }];
}

def ExplainLoopsPass : KernelPass<"tw-explain-loops"> {
  let summary = "Say in remarks what each loop has fused, and what it keeps for later";
  let description = [{
    Takes the output of `--tw-fuse`. Drops prefetches, and marks each labelled access for the
    vectorizer, which then reports the form that it emits.
  }];
}

def MarkWaitsPass : KernelPass<"tw-mark-waits", "mlir::ModuleOp"> {
  let summary = "Let other programs run while one waits in a loop";
  let description = [{
    Takes the output of `--tw-flatten-kernel`. A `while` loop waits if its condition depends on
    memory that another program may change. Each trip of it ends with a `tw.spin`, and the values
    that control it go to a `tw.observe`. Progress that those do not show gets a `tw.advance`.
  }];
}

def InsertFencesPass : CpuPass<"tw-insert-fences", "mlir::ModuleOp"> {
  let summary = "Order the accesses around flags, on a processor that reorders them";
  let description = [{
    Takes the output of `--tw-mark-waits`. A volatile load and a loop that waits are followed by a
    fence that acquires. In a kernel that has either, a store of one element is preceded by a fence
    that releases. In such a kernel, or one with atomics, a barrier does both.
  }];
}

def PipesToCoroutinesPass : KernelPass<"tw-pipes-to-coroutines", "mlir::ModuleOp"> {
  let summary = "Run the partitions of a program in turns, and check its use of pipes";
  let description = [{
    Takes the output of `--tw-import-pipes`. Buffers and the state of pipes go to scratch memory.
    A `tw.warp_specialize` becomes a loop that runs each partition until it blocks, and ends when
    none can go on. If one is then unfinished, or as soon as one touches a slot that it does not
    hold, a `tw.fail` names the pipe, the stage and the line.
  }];
}

def SimplifyExactConversionsPass : KernelPass<"tw-simplify-exact-conversions", "mlir::ModuleOp"> {
  let summary = "Mark the conversions to 16-bit floats that need less than a full rounding";
  let description = [{
    Takes TTIR. An integer that provably fits, as a quantized weight does, is converted to f32, and
    then narrowed by an `arith.truncf` that is marked `tw.exact`. Arithmetic uses the f32. The same
    holds for sums of such integers, and for a dot's operand that is one times a broadcast bf16 scale,
    which is rounded by its f32 arithmetic. A rounding to bf16 whose NaNs can only come from bf16 is
    marked `tw.short_nans`, and need not test for them.
  }];
}

def LoopOverProgramsPass : KernelPass<"tw-loop-over-programs"> {
  let summary = "Make a kernel run a range of programs, in a loop";
  let description = [{
    Takes the output of `--tw-triton-to-linalg=lane-wise`. The three program ids among the arguments
    give way to `begin` and `end`, which number programs with x fastest. The body moves into an
    `scf.for` that is marked `tw.programs` and carries the ids. Whatever the kernel returns is
    dropped. A kernel that has the loop already is left alone.
  }];
}

def FusePass : CpuPass<"tw-fuse"> {
  let summary = "Fuse loads and arithmetic into the stores and reductions that use them";
  let description = [{
    Takes the output of `--tw-loop-over-programs`, and runs the passes from here to
    `--tw-guard-overlap`.
  }];
}

def ForwardInvariantsPass : KernelPass<"tw-forward-invariants"> {
  let summary = "Replace what control flow passes on unchanged by its initial value";
  let description = [{
    A block pointer carries its strides through every loop, for example, and only as constants do
    they show that its rows are contiguous.
  }];
}

def IfToSelectPass : KernelPass<"tw-if-to-select"> {
  let summary = "Replace a branch of cheap arithmetic on blocks by both sides and a select";
  let description = [{
    Nothing fuses across a branch, and storing its blocks costs more than that arithmetic.
  }];
}

def UnrollShortLoopsPass : KernelPass<"tw-unroll-short-loops"> {
  let summary = "Unroll loops of a few trips that only load and compute lane by lane";
  let description = [{
    The trips of a loop over the taps of a filter then fuse, and its blocks stay in registers.
  }];
}

def SpecializeSingleTripsPass : KernelPass<"tw-specialize-single-trips"> {
  let summary = "Give a loop over partial sums a second version, for a single trip";
  let description = [{
    Kernels sum a row of any length into a block, and then reduce that block. Often it holds the
    whole row, and then the partial sums fuse away. They are added in the same order.
  }];
}

def LockAtomicRowsPass : CpuPass<"tw-lock-atomic-rows"> {
  let summary = "Add each long row of an atomic addition in vectors, under a lock";
  let description = [{
    The rows must be contiguous floats of one argument, whose old values are unused. Every atomic of
    the kernel must be such, and not volatile, or none is changed. Under a lock that is not
    exclusive, the row is still added by atomics. Takes generics that are not fused.
  }];
}

def GroupAtomicsPass : CpuPass<"tw-group-atomics"> {
  let summary = "Let neighbouring lanes of an atomic addition share a compare-and-swap";
  let description = [{
    A wide swap costs about as much as a narrow one. The old values must be unused, and a test at
    run time finds the lanes that are live, adjacent and aligned. Takes generics that are not fused.
  }];
}

def NarrowMatmulsPass : CpuPass<"tw-narrow-matmuls"> {
  let summary = "Undo the extension of a matmul's operands if a dot instruction takes them";
  let description = [{
    The conversion to linalg extends both operands to the type of the accumulator. The result does
    not change.
  }];
}

def OrderLoopsPass : KernelPass<"tw-order-loops"> {
  let summary = "Interchange the loops of generics so that memory is contiguous along the last";
  let description = [{
    The transposition that this implies moves down through arithmetic, where two may cancel, and
    ends in a reduction. What is left becomes a `linalg.transpose` of two axes. Broadcasts end up in
    the indexing maps of their users.
  }];
}

def SpecializeThinMatmulsPass : CpuPass<"tw-specialize-thin-matmuls"> {
  let summary = "Give a loop around matmuls a second version, for one or a few live rows";
  let description = [{
    Takes the output of `--tw-order-loops`. The masks of the stores tell at run time how many rows
    are live. The second version runs the loop for each, with products and sums in place of the
    matmuls. The loop must only load and compute, row by row, on blocks of up to 32 rows.
  }];
}

def StreamRowsPass : CpuPass<"tw-stream-rows"> {
  let summary = "Run a loop that walks along many rows for a few of them at a time";
  let description = [{
    Takes the output of `--tw-order-loops`. The loop must only load and compute, and end in one
    number for each row. Those are summed in the same order as before.
  }];
}

def PackMatmulsPass : CpuPass<"tw-pack-matmuls"> {
  let summary = "Lay out operands as the microkernel takes them";
  let description = [{
    The matmul becomes a `linalg.contract`, as Matmul/Matmul.h describes. This follows
    `--tw-order-loops`, so that it can merge with a transposition. Any matmul takes a transposed
    left operand as it lies, and one of few rows a transposed right operand.
  }];
}

def HoistInvariantsPass : KernelPass<"tw-hoist-invariants"> {
  let summary = "Move invariant operations out of every loop but that over programs";
  let description = [{
    A block that left that loop would be stored, though most are cheaper to fuse into their users.
  }];
}

def PrefetchGathersPass : CpuPass<"tw-prefetch-gathers"> {
  let summary = "Give a `lookahead` to loads of rows that lie anywhere";
  let description = [{
    This comes before fusion, so that the distances to later rows are a block like any other, and
    are computed in vectors.
  }];
}

def FuseGenericsPass : CpuPass<"tw-fuse-generics"> {
  let summary = "Make each store, reduction and scan one generic that includes its producers";
  let description = [{
    Fusion/Plan.h says which values stay tensors. Each `tw.read` gets a `tw.load_id`. A generic that
    both loads and stores means that all of its loads come first, so `--tw-guard-overlap` must run
    before it is tiled.
  }];
}

def PrefetchRowsPass : CpuPass<"tw-prefetch-rows"> {
  let summary = "Give a `lookahead` to the other contiguous loads, and to stores";
  let description = [{
    Where several loops repeat one load, only the costliest prefetches. Removes `tw.load_id`.
  }];
}

def StreamStoresPass : CpuPass<"tw-stream-stores"> {
  let summary = "Let the last stores of a program bypass the caches if the output is large";
  let description = [{
    The `streams` of each such `tw.write` compares the size of the grid with that of the cache.
  }];
}

def GuardOverlapPass : KernelPass<"tw-guard-overlap"> {
  let summary = "Keep a fused store from changing what its own generic has yet to load";
  let description = [{
    A test ahead of the generic compares the address ranges. If they may meet, the store goes to
    scratch memory, and a second generic copies from there. This leaves one copy of the arithmetic.
    The address and mask of the store must not depend on the loads.
  }];
}

def TileForCpuPass : CpuPass<"tw-tile-for-cpu"> {
  let summary = "Choose destinations, and tile to what fits in registers";
  let description = [{
    Takes the output of `--tw-fuse`, and runs the passes from here to `--tw-tile-strips`.
  }];
}

def MarkBorrowsPass : CpuPass<"tw-mark-borrows"> {
  let summary = "Mark with `tw.borrowed` the loads that matmuls could read in place";
  let description = [{
    Only matmuls may use the matrix, only a few times, and before memory changes. This comes before
    polls and destinations, which would hide that.
  }];
}

def InsertPollsPass : KernelPass<"tw-insert-polls"> {
  let summary = "Put a `tw.poll` in each loop that may run for long";
  let description = [{
    The more work a trip does, the fewer trips pass between two polls. A program that does much work
    polls at its start. This comes before tiling, whose loops are no longer than a block.
  }];
}

def AssignDestinationsPass : KernelPass<"tw-assign-destinations"> {
  let summary = "Give every operation on tensors a destination that it may overwrite";
  let description = [{
    Each result gets an allocation, and so does each tensor that a loop carries or a branch yields.
    Where the old value is dead, the new one is computed in its place; elsewhere it is copied there.
    So bufferization needs no analysis, and a loop never yields one of its own temporaries. Fails if
    loops that carry tensors nest too deep.
  }];
}

def PadMatmulsPass : KernelPass<"tw-pad-matmuls"> {
  let summary = "Add a cache line to each row of a matmul's right operand";
  let description = [{
    The microkernel walks down its columns, and rows that are a power of two apart would compete for
    a few sets of the cache. Takes the output of `--tw-assign-destinations`.
  }];
}

def KeepOperandsPass : CpuPass<"tw-keep-operands"> {
  let summary = "Load and pack a tile of a matmul's operand once for all programs of a thread";
  let description = [{
    The tile's memory comes from a `tw.recall`, and is filled only if that finds it stale. The tile
    must depend on scalars and loads alone, and come before the program's first store. A kernel
    that may wait is left alone. If the costlier tiles are the same for all y, programs run with
    y fastest. Takes the output of `--tw-pad-matmuls`.
  }];
}

def TileMatmulsPass : CpuPass<"tw-tile-matmuls"> {
  let summary = "Tile each matmul to the block of accumulators that fits in registers";
  let description = [{
    Blocks whose rows are never stored are skipped. The others each prefetch a share of the next
    operands, in a loop that is marked `tw.prefetches`. Destinations must be assigned.
  }];
}

def BorrowOperandsPass : KernelPass<"tw-borrow-operands"> {
  let summary = "Skip a `tw.borrowed` load wherever its tile lies inside the tensor";
  let description = [{
    Its users get a `tw.borrow`. A load whose rows would not be contiguous and evenly spaced loses
    its mark, and stays as it is. A tile that is kept is still copied. Destinations must be assigned.
  }];
}

def ShrinkUpdatesPass : KernelPass<"tw-shrink-updates"> {
  let summary = "Run an update in place of one row of a block on that row alone";
  let description = [{
    Kernels write `tl.where(i == row, new, block)` for that, since a GPU cannot index its
    registers. Destinations must be assigned.
  }];
}

def SpecializeInteriorsPass : KernelPass<"tw-specialize-interiors"> {
  let summary = "Give a generic over short rows a version without masks";
  let description = [{
    One test finds the tiles that lie inside their tensors. Both versions write the same
    destinations, so those must be assigned. Skips a load that is marked `tw.borrowed`, and removes
    the mark.
  }];
}

def TileStripsPass : CpuPass<"tw-tile-strips"> {
  let summary = "Tile each generic to one strip, and each transposition to a few cache lines";
  let description = [{
    A strip runs along one axis. Matmuls are left alone. No `affine.apply` remains. A sum of short
    rows in a loop prefetches the tiles of a later trip, a share with each row. A few long rows that a
    loop walks along are cut into pieces, and take turns.
  }];
}

def VectorizePass : CpuPass<"tw-vectorize", "mlir::ModuleOp"> {
  let summary = "Place tensors in scratch memory, and turn tiles into loops over vectors";
  let description = [{ Takes the output of `--tw-tile-for-cpu`, and runs the next three passes. }];
}

def BufferizePass : KernelPass<"tw-bufferize"> {
  let summary = "Turn tensors into views of the thread's scratch memory";
  let description = [{
    That memory is a new, last argument. Buffers that are never live together share their place.
    Destinations must be assigned. Fails if the buffers need more than 1 GiB.
  }];
}

def VectorizeMatmulsPass : CpuPass<"tw-vectorize-matmuls"> {
  let summary = "Replace each tiled matmul on buffers by its microkernel";
  let description = [{
    Fails if the operands are packed for an instruction that the target lacks.
  }];
}

def VectorizeStripsPass : CpuPass<"tw-vectorize-strips", "mlir::ModuleOp"> {
  let summary = "Turn strips and transpositions on buffers into loops over vectors";
  let description = [{
    A strip becomes unmasked vector loops over the runs of lanes in which its addresses are regular
    and its masks constant, and masked steps between them. Every access ends up as an LLVM load or
    store.
  }];
}

def LowerToLlvmPass : KernelPass<"tw-lower-to-llvm", "mlir::ModuleOp"> {
  let summary = "Lower each kernel to the LLVM dialect, with the entry that the runtime calls";
  let description = [{
    Takes the output of `--tw-vectorize` and `--tw-expand-math`, and runs `--tw-loop-over-programs`
    if that was left out. Buffers become addresses, and assertions, prints, polls and waits become
    calls of the runtime. A very long kernel is cut into functions.
  }];
}

def ExpandMathPass : CpuPass<"tw-expand-math", "mlir::ModuleOp"> {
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
}
