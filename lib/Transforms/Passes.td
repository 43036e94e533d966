include "mlir/Pass/PassBase.td"

def FlattenKernel : Pass<"tw-flatten-kernel", "::mlir::ModuleOp"> {
  let summary = "Inline every call and turn branches into scf";
  let description = [{
    Leaves each public `tt.func` as one block whose only control flow is `scf.for`, `scf.while` and
    `scf.if`, and erases the private ones. Recursion is an error. An early return

    ```mlir
      cf.cond_br %done, ^return, ^rest
    ^return:
      tt.return
    ^rest:
      tt.store %p, %x : !tt.ptr<f32>
      tt.return
    ```

    becomes `scf.if %done {} else { tt.store %p, %x : !tt.ptr<f32> }`.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
                           "::mlir::scf::SCFDialect", "::mlir::ub::UBDialect"];
}

def FlattenHypercubes : Pass<"tw-flatten-hypercubes"> {
  let summary = "Put the 2x2x...x2 tensors of `tl.sort`, `tl.topk` and `tl.flip` on one axis";
  let description = [{
    Arithmetic on such a tensor becomes arithmetic on its lanes in row-major order. The exchange of
    neighbours, `x ^ xor_sum(x, axis, keep_dims=True)`, becomes a gather. For the middle axis of
    `tensor<2x2x2xi32>`:

    ```mlir
    %lanes = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
    %partners = arith.xori %lanes, %two : tensor<8xi32>
    %y = tt.gather %flat[%partners] {axis = 0 : i32}
        : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
    ```
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def ExportPipes : Pass<"tw-export-pipes", "::mlir::ModuleOp"> {
  let summary = "Spell `tw` operations as `tilewright.tle` would; the reverse of --tw-import-pipes";
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def ImportPipes : Pass<"tw-import-pipes", "::mlir::ModuleOp"> {
  let summary = "Turn the markers of `tilewright.tle` into `tw` operations";
  let description = [{
    Triton's front end can only build Triton's operations, so `tilewright.tle` spells ours as calls
    of foreign functions, and a partition as a function that is kept out of line:

    ```mlir
    %closed = tt.extern_elementwise %pipe, %stage, %phase
        {symbol = "tw.wait", libname = "{reader = 0 : i32}", libpath = "", pure = false}
        : (i32, i32, i1) -> i1
    ```

    becomes `tw.wait %pipe[%stage, %phase] reader 0`. The kernel is flattened, and its buffers and
    pipes move to its top. A module without markers is left alone.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
                           "::mlir::scf::SCFDialect", "::mlir::ub::UBDialect",
                           "::tilewright::tw::TWDialect"];
}

def CarryCursors : Pass<"tw-carry-cursors"> {
  let summary = "Carry `i % c` and `i // c % 2` as loop state";
  let description = [{
    `c` is a constant, and `i` moves by a constant in each iteration. In

    ```mlir
    scf.for %i = %c0 to %n step %c1 : i32 {
      %stage = arith.remsi %i, %c3 : i32
    ```

    the loop gets an `i32` that counts 0, 1, 2, 0, and an `i1` that flips on each wrap if the
    kernel asks for that too. For a power of two, a mask is cheaper and is used instead.

    This is only right while `i` is not negative and has not overflowed. Where that cannot be
    proven, a small innermost loop tests it on entry and keeps its old form for the other case.
    A remainder marked `tw.position` needs no proof, because no such `i` is a position in a pipe:
    its state follows a counter through nested loops and branches.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect"];
}

def DecouplePointers : Pass<"tw-decouple-pointers"> {
  let summary = "Carry integers across control flow in place of pointers";
  let description = [{
    A block pointer crosses `scf.for`, `scf.while`, `scf.if` and `arith.select` as its address,
    shape, strides and offsets. A tensor of pointers crosses as the least that changes: one scalar,
    offsets, an address and offsets, or addresses. So does an integer tensor that advances
    uniformly. `PointerDescriptorBoundary` lists the slots of a loop that are parts of pointers.

    ```mlir
    scf.for ... iter_args(%p = %start) -> (tensor<4x!tt.ptr<f32>>) {
      %next = tt.addptr %p, %splat_of_n
    ```

    becomes

    ```mlir
    scf.for ... iter_args(%shift = %c0) -> (i64) {
      %p = tt.addptr %start, %splat_of_shift
      %next = arith.addi %shift, %n
    } {PointerDescriptorBoundary = array<i32: 0>}
    ```
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def TileLinalg : Pass<"tw-tile-linalg"> {
  let summary = "Tile every linalg operation";
  let description = [{
    Tensors are carried through the loops and written back with `tensor.insert_slice`; memrefs are
    sliced with `memref.subview`. Extents may be ragged or dynamic. With `sizes=2,0`:

    ```mlir
    scf.for %i = %c0 to %c4 step %c2 iter_args(%out = %init) -> (tensor<4x4xf32>) {
      %a = tensor.extract_slice %in[%i, 0] [2, 4] [1, 1]
      %b = tensor.extract_slice %out[%i, 0] [2, 4] [1, 1]
      %tile = linalg.generic ins(%a) outs(%b)
      %next = tensor.insert_slice %tile into %out[%i, 0] [2, 4] [1, 1]
    ```
  }];
  let options = [
    ListOption<"sizes", "sizes", "int64_t", "A tile size for each loop; 0 leaves it whole">,
    ListOption<"interchange", "interchange", "int64_t", "The order of the loops over tiles">,
    Option<"fuseProducers", "fuse-producers", "bool", "false", "Compute operands tile by tile">,
    Option<"useForall", "forall", "bool", "false", "Make an scf.forall of the parallel loops">,
  ];
  let dependentDialects = ["::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
                           "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
                           "::mlir::tensor::TensorDialect"];
}

def NormalizeLinalg : Pass<"tw-normalize-linalg"> {
  let summary = "Accept linalg operations that mix tensors and memrefs, then verify";
  let description = [{
    MLIR's verifier rejects these, so `tilewright-opt` always runs this pass first, in its place.
    Inputs are converted to the kind of the outputs. Mixed outputs are an error.
  }];
  let dependentDialects = ["::mlir::bufferization::BufferizationDialect"];
}
