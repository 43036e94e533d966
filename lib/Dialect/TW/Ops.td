include "Dialect/TW/Base.td"
include "mlir/Interfaces/ViewLikeInterface.td"

def TW_Element : AnyTypeOf<[AnySignlessInteger, AnyFloat]>;

def TW_ReadOp : TW_Op<"read", [MemoryEffects<[MemRead]>, AllTypesMatch<["other", "result"]>]> {
  let summary = "Reads one lane from memory";
  let description = [{
    Gives the value at `address` if `mask` is true. Otherwise gives `other`, and touches no memory.
    `lookahead` is a hint that the memory so many bytes further on will be read soon.
  }];
  let arguments = (ins I64:$address, I1:$mask, TW_Element:$other, Optional<I64>:$lookahead);
  let builders = [
    OpBuilder<(ins "::mlir::Type":$type, "::mlir::Value":$address, "::mlir::Value":$mask,
                   "::mlir::Value":$other),
              [{ build($_builder, $_state, type, address, mask, other, ::mlir::Value()); }]>
  ];
  let results = (outs TW_Element:$result);
  let assemblyFormat = [{
    $address `if` $mask `else` $other (`lookahead` $lookahead^)? attr-dict `:` type($result)
  }];
}

def TW_WriteOp : TW_Op<"write", [MemoryEffects<[MemWrite]>, AttrSizedOperandSegments]> {
  let summary = "Writes one lane to memory, if its mask is true";
  let description = [{
    If `streams` is true the store may bypass the caches, and other threads are sure to see it only
    when the launch is over. `lookahead` is a hint, as for `tw.read`.
  }];
  let arguments = (ins TW_Element:$value, I64:$address, I1:$mask, Optional<I1>:$streams,
                       Optional<I64>:$lookahead);
  let builders = [
    OpBuilder<(ins "::mlir::Value":$value, "::mlir::Value":$address, "::mlir::Value":$mask),
              [{ build($_builder, $_state, value, address, mask, ::mlir::Value(), ::mlir::Value()); }]>
  ];
  let assemblyFormat = [{
    $value `to` $address `if` $mask (`streams` $streams^)? (`lookahead` $lookahead^)?
    attr-dict `:` type($value)
  }];
}

def TW_AddressOfOp : TW_Op<"address_of", [Pure]> {
  let summary = "The address of a buffer's first element";
  let arguments = (ins AnyStridedMemRef:$buffer);
  let results = (outs I64:$address);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer)";
}

def TW_BorrowOp : TW_Op<"borrow",
    [Pure, ViewLikeOpInterface, AllTypesMatch<["buffer", "result"]>]> {
  let summary = "A matrix that may lie in the user's memory";
  let description = [{
    Gives the matrix at `address`, whose rows are `pitch` bytes apart, if `condition` is true.
    Otherwise gives `buffer`. The result is only read.
  }];
  let arguments = (ins StridedMemRefRankOf<[TW_Element], [2]>:$buffer, I1:$condition, I64:$address,
                       I64:$pitch);
  let results = (outs AnyStridedMemRef:$result);
  let assemblyFormat = [{
    $address `pitch` $pitch `if` $condition `else` $buffer attr-dict `:` type($buffer)
  }];
  let extraClassDeclaration = "::mlir::Value getViewSource() { return getBuffer(); }";
}

def TW_RecallOp : TW_Op<"recall", [MemoryEffects<[MemRead, MemWrite]>, ViewLikeOpInterface]> {
  let summary = "The memory of a tile that an earlier program may have computed";
  let description = [{
    `pool` has room for a directory and for `slots` + 1 tiles of `slot_bytes`. It serves this
    operation alone, whose `number` is unique in the kernel. The `tile` holds what was put there for
    the same `key` earlier in the launch, unless it `is_stale`: then it must be filled. A tile that
    `is_kept` lies before the one that will probably be asked for next.
  }];
  let arguments = (ins MemRefRankOf<[I8], [1]>:$pool,
                       ConfinedAttr<I32Attr, [IntNonNegative, IntMaxValue<31>]>:$number,
                       ConfinedAttr<I32Attr, [IntPositive]>:$slots, I64Attr:$slot_bytes,
                       Variadic<I32>:$key);
  let results = (outs AnyStaticShapeMemRef:$tile, I1:$is_stale, I1:$is_kept);
  let assemblyFormat = [{
    $number `key` `(` $key `)` `in` $pool `slots` $slots `of` $slot_bytes attr-dict `:` type($pool)
    `->` type($tile)
  }];
  let extraClassDeclaration = "::mlir::Value getViewSource() { return getPool(); }";
}

def TW_CombineOp : TW_Op<"combine",
    [RecursiveMemoryEffects, RecursivelySpeculatable, SameVariadicOperandSize, SingleBlock]> {
  let summary = "One step of a reduction or scan";
  let description = [{
    Gives `values` where `position` is 0, and elsewhere the result of the associative region on
    (`accumulators`..., `values`...). Triton's reductions have no initial value, so the first
    accumulators are never read. Keeping the region apart from the code that computes `values`
    lets a vectorizer regroup it.
  }];
  let arguments = (ins Index:$position, Variadic<TW_Element>:$accumulators,
                       Variadic<TW_Element>:$values);
  let results = (outs Variadic<TW_Element>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `at` $position `(` $accumulators `:` type($accumulators) `)` `(` $values `:` type($values) `)`
    `->` type($results) $region attr-dict
  }];
  let hasVerifier = 1;
}

def TW_YieldOp : TW_Op<"yield", [Pure, Terminator, HasParent<"CombineOp">]> {
  let summary = "Ends the region of a `tw.combine`";
  let arguments = (ins Variadic<TW_Element>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def TW_ConvertOp : TW_Op<"convert", [Pure, Elementwise, Scalarizable, Vectorizable, Tensorizable]> {
  let summary = "Converts between float formats as a GPU does";
  let description = [{
    Unlike `arith.truncf`, a conversion to an 8-bit format saturates, and the two formats may be
    of one width. It rounds to nearest even unless `toward_zero` is set.
  }];
  let arguments = (ins FloatLike:$source, UnitAttr:$toward_zero);
  let results = (outs FloatLike:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($result)";
}

def TW_MathOp : TW_Op<"math", [Pure, Elementwise, Scalarizable, Vectorizable, Tensorizable]> {
  let summary = "A pure `libdevice` function, by name";
  let arguments = (ins StrAttr:$symbol, Variadic<AnyType>:$arguments);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $symbol `(` $arguments `)` attr-dict `:` functional-type($arguments, $result)
  }];
}

def TW_AssertOp : TW_Op<"assert", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Ends the launch with an error unless the condition holds";
  let arguments = (ins I1:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict";
}

def TW_PollOp : TW_Op<"poll", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "A place in a long loop where the program may be cut short";
  let description = [{
    Once in `period` times, a power of two, ends the program if the launch was interrupted.
  }];
  let arguments = (ins DefaultValuedAttr<I64Attr, "1024">:$period);
  let assemblyFormat = "(`every` $period^)? attr-dict";
}

def TW_SpinOp : TW_Op<"spin", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Ends a trip of a loop that may be waiting for another program";
  let description = [{
    Other programs may run here. The program ends if the launch has failed, or never could finish.
  }];
  let assemblyFormat = "attr-dict";
}

def TW_ObserveOp : TW_Op<"observe", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Shows the runtime a value that steers a waiting loop";
  let description = [{
    A trip that observes the same bytes as an earlier one has made no progress.
  }];
  let arguments = (ins I64:$address, I64:$bytes);
  let assemblyFormat = "$address `,` $bytes attr-dict";
}

def TW_AdvanceOp : TW_Op<"advance", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Tells the runtime of progress that no `tw.observe` shows";
  let assemblyFormat = "attr-dict";
}

def TW_LockOp : TW_Op<"lock", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Waits until no other thread has locked any byte from `first` to `last`";
  let description = [{
    Until its `tw.unlock`, a program may neither wait, poll nor lock again. `later` is a hint that
    this address will be locked soon. The lock `is_exclusive` unless the memory may be shared, or
    another launch is running atomics that take no lock. Then only atomics may update the bytes.
    Locks with one `buffer` number are for one argument's memory. Whether that is shared is asked of
    the first byte, if it `is_live`: a masked lane may point anywhere.
  }];
  let arguments = (ins I64:$first, I64:$last, I1:$is_live, Optional<I64>:$later,
                       ConfinedAttr<I32Attr, [IntNonNegative, IntMaxValue<31>]>:$buffer);
  let results = (outs I1:$is_exclusive);
  let assemblyFormat = "$first `,` $last `,` $is_live `of` $buffer (`later` $later^)? attr-dict";
}

def TW_UnlockOp : TW_Op<"unlock", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Ends the `tw.lock` of the same bytes";
  let arguments = (ins I64:$first, I64:$last);
  let assemblyFormat = "$first `,` $last attr-dict";
}

def TW_PrintOp : TW_Op<"print", [MemoryEffects<[MemRead, MemWrite]>, AttrSizedOperandSegments]> {
  let summary = "Prints one lane as `tl.device_print` does";
  let arguments = (ins StrAttr:$prefix, Variadic<I32>:$program, Variadic<Index>:$lane,
                       Optional<AnyTypeOf<[AnySignlessInteger, F64]>>:$value, UnitAttr:$hex,
                       UnitAttr:$is_signed);
  let assemblyFormat = [{
    $prefix `program` `(` $program `)` `lane` `(` $lane `)` ($value^ `:` type($value))? attr-dict
  }];
}
