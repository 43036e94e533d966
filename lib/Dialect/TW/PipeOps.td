// Buffers in shared memory, the pipes that pass their slots around, and partitions of warps.
//
// A buffer or pipe is named by an opaque `i32`, the result of its declaration, because it must
// also pass through Triton as a marker (Transforms/PipeMarkers.h). A position in a pipe is a stage
// and a phase: the parity of the lap. Operations that list no effects have them all.

include "Dialect/TW/Base.td"

def TW_AllocOp : TW_Op<"alloc"> {
  let summary = "A buffer that lasts as long as its program";
  let description = [{ If it is `staged`, its first dimension counts slots. }];
  let arguments = (ins TypeAttrOf<AnyStaticShapeTensor>:$contents, UnitAttr:$staged);
  let results = (outs I32:$buffer);
  let assemblyFormat = "$contents (`staged` $staged^)? attr-dict";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::ShapedType getTensor() { return ::llvm::cast<::mlir::ShapedType>(getContents()); }
    int64_t getBytes();
  }];
}

def TW_PipeOp : TW_Op<"pipe"> {
  let summary = "A ring of slots that one writer fills and every reader then reads";
  let description = [{ The stages of a `one_shot` pipe are each filled once, and never freed. }];
  let arguments = (ins Variadic<I32>:$fields, StrAttr:$label,
                       ConfinedAttr<I32Attr, [IntPositive]>:$capacity,
                       ConfinedAttr<StrArrayAttr, [ArrayMinCount<1>]>:$readers, UnitAttr:$one_shot);
  let results = (outs I32:$pipe);
  let assemblyFormat = [{
    $label `(` $fields `)` `capacity` $capacity `readers` $readers (`one_shot` $one_shot^)? attr-dict
  }];
  let hasVerifier = 1;
}

class TW_StepOp<string mnemonic, dag more, string format> : TW_Op<mnemonic> {
  let arguments = !con((ins I32:$pipe, I32:$stage, I1:$phase), more);
  let assemblyFormat = "$pipe `[` $stage `,` $phase `]` " # format # " attr-dict";
  let hasVerifier = 1;
}

def TW_AcquireOp : TW_StepOp<"acquire", (ins), ""> {
  let summary = "Blocks the writer until every reader has released the slot's last contents";
}

def TW_CommitOp : TW_StepOp<"commit", (ins UnitAttr:$closing), "(`closing` $closing^)?"> {
  let summary = "Hands a slot to the readers, once the copies into it have landed";
}

def TW_WaitOp : TW_StepOp<"wait", (ins I32Attr:$reader), "`reader` $reader"> {
  let summary = "Blocks a reader until the slot is committed, and tells if that was `closing`";
  let results = (outs I1:$closed);
}

def TW_ReleaseOp : TW_StepOp<"release", (ins I32Attr:$reader), "`reader` $reader"> {
  let summary = "Gives up one reader's hold on a slot";
}

def TW_ViewOp : TW_Op<"view", [Pure, AttrSizedOperandSegments]> {
  let summary = "Points to the first element of a buffer, or of one of its slots";
  let description = [{
    Pointer arithmetic sees the elements in row-major order. With a `pipe`, the view is valid while
    its `reader`, or else the writer, holds the slot. An access through a view that is `for_copy`
    may still be under way until the slot is handed on.
  }];
  let arguments = (ins I32:$buffer, Optional<I32>:$stage, Optional<I1>:$phase, Optional<I32>:$pipe,
                       OptionalAttr<I32Attr>:$reader, UnitAttr:$for_copy);
  let results = (outs AnyType:$pointer);
  let assemblyFormat = [{
    $buffer (`[` $stage^ `]`)? (`of` $pipe^ `phase` $phase)? (`reader` $reader^)?
    (`for_copy` $for_copy^)? attr-dict `:` type($pointer)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    AllocOp getAlloc() { return getBuffer().getDefiningOp<AllocOp>(); }
    ::llvm::ArrayRef<int64_t> getShape() {
      return getAlloc().getTensor().getShape().drop_front(getStage() ? 1 : 0);
    }
  }];
}

def TW_WarpSpecializeOp : TW_Op<"warp_specialize", [RecursiveMemoryEffects]> {
  let summary = "Runs its regions side by side, and ends when all have";
  let description = [{
    The first partition runs on the kernel's own warps, and gives the results. Each of the others,
    the workers, has its own number of `warps` and of `registers` a thread.
  }];
  let arguments = (ins DenseI32ArrayAttr:$warps, DenseI32ArrayAttr:$registers);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region VariadicRegion<SizedRegion<1>>:$partitions);
  let assemblyFormat = [{
    `warps` $warps `registers` $registers (`->` type($results)^)? $partitions attr-dict
  }];
  let hasVerifier = 1;
}

def TW_FinishOp : TW_Op<"finish", [Pure, Terminator, HasParent<"WarpSpecializeOp">]> {
  let summary = "Ends a partition";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

//===--- What accesses through a view become on a GPU -------------------------------------------===

// An access is to the aligned block at `origin`, or by `lanes`: byte offsets and a mask. With both,
// the lanes lie in that block.
class TW_AccessOp<string mnemonic, dag more> : TW_Op<mnemonic> {
  let arguments = !con((ins AnyType:$view), more,
                       (ins Variadic<AnyType>:$lanes, OptionalAttr<DenseI64ArrayAttr>:$origin));
  let hasVerifier = 1;
}

def TW_LocalLoadOp : TW_AccessOp<"local_load", (ins)> {
  let summary = "Reads through a view; masked-off lanes are undefined";
  let results = (outs AnyType:$value);
}

def TW_LocalStoreOp : TW_AccessOp<"local_store", (ins AnyType:$value)> {
  let summary = "Writes through a view";
}

class TW_CopyOp<string mnemonic> : TW_Op<mnemonic> {
  let arguments = (ins AnyType:$view, AnyType:$descriptor, Variadic<I32>:$offsets);
  let hasVerifier = 1;
}

def TW_CopyInOp : TW_CopyOp<"copy_in"> {
  let summary = "Starts to fill a slot that the writer holds from a tensor descriptor";
}

def TW_CopyOutOp : TW_CopyOp<"copy_out"> {
  let summary = "Starts to copy a view to a tensor descriptor";
}

//===--- What a broken rule becomes on the CPU --------------------------------------------------===

def TW_FailOp : TW_Op<"fail", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Ends the launch with an error";
  let description = [{
    The message is each line whose number is not negative, with that number in place of `{}`.
  }];
  let arguments = (ins StrArrayAttr:$lines, Variadic<I32>:$numbers);
  let assemblyFormat = "$lines `(` $numbers `)` attr-dict";
  let hasVerifier = 1;
}
