include "Dialect/TT/Base.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/CallInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/FunctionInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class TT_Op<string mnemonic, list<Trait> traits = []> : Op<TTDialect, mnemonic, traits>;

class TT_Pointee<string pointer, string value>
    : TypesMatchWith<value # " is what " # pointer # " points to", pointer, value,
                     "getPointeeType($_self)">;
class TT_MaskOf<string value>
    : OptionalTypesMatchWith<"mask has the shape of " # value, value, "mask",
                             "getI1SameShape($_self)">;

//===--- Functions ------------------------------------------------------------------------------===

def TT_FuncOp : TT_Op<"func", [AffineScope, AutomaticAllocationScope, FunctionOpInterface,
                               IsolatedFromAbove, HasParent<"::mlir::ModuleOp">]> {
  let summary = "A kernel if public, else a function that a kernel calls";
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<FunctionType>:$function_type,
                       OptionalAttr<StrAttr>:$sym_visibility,
                       OptionalAttr<DictArrayAttr>:$arg_attrs,
                       OptionalAttr<DictArrayAttr>:$res_attrs);
  let regions = (region AnyRegion:$body);
  let builders = [
    OpBuilder<(ins "::llvm::StringRef":$name, "::mlir::FunctionType":$type), [{
      build($_builder, $_state, name, type, nullptr, nullptr, nullptr);
    }]>
  ];
  let extraClassDeclaration = [{
    ::mlir::Region *getCallableRegion() { return isExternal() ? nullptr : &getBody(); }
    ::llvm::ArrayRef<::mlir::Type> getArgumentTypes() { return getFunctionType().getInputs(); }
    ::llvm::ArrayRef<::mlir::Type> getResultTypes() { return getFunctionType().getResults(); }
  }];
  let hasCustomAssemblyFormat = 1;
}

def TT_CallOp : TT_Op<"call", [CallOpInterface, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<AnyType>:$operands,
                       OptionalAttr<DictArrayAttr>:$arg_attrs,
                       OptionalAttr<DictArrayAttr>:$res_attrs);
  let results = (outs Variadic<AnyType>);
  let extraClassDeclaration = [{
    operand_range getArgOperands() { return getOperands(); }
    ::mlir::MutableOperandRange getArgOperandsMutable() { return getOperandsMutable(); }
    ::mlir::CallInterfaceCallable getCallableForCallee() { return getCalleeAttr(); }
    void setCalleeFromCallable(::mlir::CallInterfaceCallable callee) {
      setCalleeAttr(::llvm::cast<::mlir::FlatSymbolRefAttr>(
          ::llvm::cast<::mlir::SymbolRefAttr>(callee)));
    }
  }];
  let assemblyFormat = [{
    $callee `(` $operands `)` attr-dict `:` functional-type($operands, results)
  }];
}

class TT_Terminator<string mnemonic, string parent, list<Trait> traits = []>
    : TT_Op<mnemonic, [Pure, Terminator, HasParent<parent>] # traits>;

def TT_ReturnOp : TT_Terminator<"return", "FuncOp", [ReturnLike]> {
  let arguments = (ins Variadic<AnyType>:$srcs);
  let builders = [OpBuilder<(ins), [{}]>];
  let assemblyFormat = "attr-dict ($srcs^ `:` type($srcs))?";
  let hasVerifier = 1;
}

class TT_GridOp<string mnemonic> : TT_Op<mnemonic, [Pure]> {
  let arguments = (ins TT_ProgramIDDim:$axis);
  let results = (outs I32:$result);
  let builders = [
    OpBuilder<(ins "int":$axis), [{ build($_builder, $_state, ProgramIDDim(axis)); }]>
  ];
  let extraClassDeclaration = [{
    int32_t getAxisAsInt() { return static_cast<int32_t>(getAxis()); }
  }];
  let assemblyFormat = "$axis attr-dict `:` type($result)";
}
def TT_GetProgramIdOp : TT_GridOp<"get_program_id">;
def TT_GetNumProgramsOp : TT_GridOp<"get_num_programs">;

//===--- Pointers and memory --------------------------------------------------------------------===

def TT_AddPtrOp : TT_Op<"addptr", [Pure, Elementwise, SameOperandsAndResultShape,
                                   AllTypesMatch<["ptr", "result"]>]> {
  let summary = "Moves a pointer by a signed number of elements";
  let arguments = (ins TT_PtrLike:$ptr, TT_IntLike:$offset);
  let results = (outs TT_PtrLike:$result);
  let assemblyFormat = "$ptr `,` $offset attr-dict `:` type($result) `,` type($offset)";
}

def TT_MakeTensorPtrOp : TT_Op<"make_tensor_ptr", [Pure, SameVariadicOperandSize,
    TypesMatchWith<"base points to the block's elements", "result", "base",
                   "getBlockBaseType($_self)">]> {
  let arguments = (ins TT_Ptr:$base, Variadic<I64>:$shape, Variadic<I64>:$strides,
                       Variadic<I32>:$offsets, DenseI32ArrayAttr:$order);
  let results = (outs TT_BlockPtr:$result);
  let assemblyFormat = [{
    $base `,` `[` $shape `]` `,` `[` $strides `]` `,` `[` $offsets `]` attr-dict `:` type($result)
  }];
  let hasVerifier = 1;
}

def TT_AdvanceOp : TT_Op<"advance", [Pure, AllTypesMatch<["ptr", "result"]>]> {
  let arguments = (ins TT_BlockPtr:$ptr, Variadic<I32>:$offsets);
  let results = (outs TT_BlockPtr:$result);
  let assemblyFormat = "$ptr `,` `[` $offsets `]` attr-dict `:` type($result)";
  let hasVerifier = 1;
}

defvar TT_BoundaryCheck = DefaultValuedAttr<DenseI32ArrayAttr, "::llvm::ArrayRef<int32_t>{}">;
defvar TT_Cache = DefaultValuedAttr<TT_CacheModifier, "::tilewright::tt::CacheModifier::NONE">;
defvar TT_Evict = DefaultValuedAttr<TT_EvictionPolicy, "::tilewright::tt::EvictionPolicy::NORMAL">;
defvar TT_AccessMask = OptionalTypesMatchWith<"mask has the shape of ptr", "ptr", "mask",
                                              "getI1SameShape(getPointeeType($_self))">;

def TT_LoadOp : TT_Op<"load", [AttrSizedOperandSegments, TT_Pointee<"ptr", "result">, TT_AccessMask,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    OptionalTypesMatchWith<"other is what ptr points to", "ptr", "other",
                           "getPointeeType($_self)">]> {
  let arguments = (ins TT_Address:$ptr, Optional<TT_BoolLike>:$mask, Optional<TT_Value>:$other,
                       TT_BoundaryCheck:$boundaryCheck, OptionalAttr<TT_PaddingOption>:$padding,
                       TT_Cache:$cache, TT_Evict:$evict,
                       DefaultValuedAttr<BoolAttr, "false">:$isVolatile);
  let results = (outs TT_Value:$result);
  let builders = [
    OpBuilder<(ins "::mlir::Value":$ptr, CArg<"::mlir::Value", "{}">:$mask,
                   CArg<"::mlir::Value", "{}">:$other), [{
      build($_builder, $_state, ptr, mask, other, ::llvm::ArrayRef<int32_t>(), nullptr);
    }]>
  ];
  let assemblyFormat = [{
    $ptr (`,` $mask^)? (`,` $other^)?
    oilist(`cacheModifier` `=` $cache | `evictionPolicy` `=` $evict) attr-dict `:` type($ptr)
  }];
  let hasVerifier = 1;
}

def TT_StoreOp : TT_Op<"store", [TT_Pointee<"ptr", "value">, TT_AccessMask,
                                 MemoryEffects<[MemWrite]>]> {
  let arguments = (ins TT_Address:$ptr, TT_Value:$value, Optional<TT_BoolLike>:$mask,
                       TT_BoundaryCheck:$boundaryCheck, TT_Cache:$cache, TT_Evict:$evict);
  let builders = [
    OpBuilder<(ins "::mlir::Value":$ptr, "::mlir::Value":$value,
                   CArg<"::mlir::Value", "{}">:$mask), [{
      build($_builder, $_state, ptr, value, mask, ::llvm::ArrayRef<int32_t>());
    }]>
  ];
  let assemblyFormat = [{
    $ptr `,` $value (`,` $mask^)?
    oilist(`cacheModifier` `=` $cache | `evictionPolicy` `=` $evict) attr-dict `:` type($ptr)
  }];
  let hasVerifier = 1;
}

class TT_AtomicOp<string mnemonic, Trait trait>
    : TT_Op<mnemonic, [MemoryEffects<[MemRead, MemWrite]>, TT_Pointee<"ptr", "val">,
                       AllTypesMatch<["val", "result"]>, trait]> {
  let results = (outs TT_Value:$result);
}

def TT_AtomicRMWOp : TT_AtomicOp<"atomic_rmw", TT_MaskOf<"val">> {
  let arguments = (ins TT_RMWOp:$atomic_rmw_op, TT_PtrLike:$ptr, TT_Value:$val,
                       Optional<TT_BoolLike>:$mask, TT_MemSemantic:$sem, TT_MemSyncScope:$scope);
  let assemblyFormat = [{
    $atomic_rmw_op `,` $sem `,` $scope `,` $ptr `,` $val (`,` $mask^)? attr-dict
    `:` functional-type(operands, $result)
  }];
}

def TT_AtomicCASOp : TT_AtomicOp<"atomic_cas", AllTypesMatch<["cmp", "val"]>> {
  let arguments = (ins TT_PtrLike:$ptr, TT_Value:$cmp, TT_Value:$val, TT_MemSemantic:$sem,
                       TT_MemSyncScope:$scope);
  let assemblyFormat = [{
    $sem `,` $scope `,` $ptr `,` $cmp `,` $val attr-dict `:` functional-type(operands, $result)
  }];
}

//===--- Elementwise ----------------------------------------------------------------------------===

class TT_CastOp<string mnemonic, Type from, Type to>
    : TT_Op<mnemonic, [Pure, Elementwise, SameOperandsAndResultShape]> {
  let arguments = (ins from:$src);
  let results = (outs to:$result);
  let assemblyFormat = "$src attr-dict `:` type($src) `->` type($result)";
}
def TT_IntToPtrOp : TT_CastOp<"int_to_ptr", TT_Like<I64>, TT_PtrLike>;
def TT_PtrToIntOp : TT_CastOp<"ptr_to_int", TT_PtrLike, TT_Like<I64>>;
def TT_BitcastOp : TT_CastOp<"bitcast", TT_Value, TT_Value> { let hasVerifier = 1; }
def TT_FpToFpOp : TT_CastOp<"fp_to_fp", TT_FloatLike, TT_FloatLike> {
  let arguments = (ins TT_FloatLike:$src, OptionalAttr<TT_RoundingMode>:$rounding);
  let assemblyFormat = [{
    $src attr-dict (`,` `rounding` `=` $rounding^)? `:` type($src) `->` type($result)
  }];
}

class TT_MathOp<string mnemonic, Type type>
    : TT_Op<mnemonic, [Pure, Elementwise, SameOperandsAndResultType]> {
  let arguments = (ins type:$x, type:$y);
  let results = (outs type:$result);
  let assemblyFormat = "$x `,` $y attr-dict `:` type($x)";
}
def TT_MulhiUIOp : TT_MathOp<"mulhiui", TT_IntLike>;
def TT_PreciseDivFOp : TT_MathOp<"precise_divf", TT_FloatLike>;
def TT_PreciseSqrtOp : TT_MathOp<"precise_sqrt", TT_FloatLike> {
  let arguments = (ins TT_FloatLike:$x);
  let assemblyFormat = "$x attr-dict `:` type($x)";
}
def TT_ClampFOp : TT_MathOp<"clampf", TT_FloatLike> {
  let arguments = (ins TT_FloatLike:$x, TT_FloatLike:$min, TT_FloatLike:$max,
                       TT_PropagateNan:$propagateNan);
  let assemblyFormat = [{
    $x `,` $min `,` $max `,` `propagateNan` `=` $propagateNan attr-dict `:` type($result)
  }];
}

// Foreign code, whose `pure` attribute says whether it touches memory.
class TT_ForeignOp<string mnemonic> : TT_Op<mnemonic, [Elementwise, ConditionallySpeculatable,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let extraClassDeclaration = [{
    ::mlir::Speculation::Speculatability getSpeculatability() {
      return getPure() ? ::mlir::Speculation::Speculatable : ::mlir::Speculation::NotSpeculatable;
    }
  }];
  let extraClassDefinition = [{
    void $cppClass::getEffects(
        ::llvm::SmallVectorImpl<::mlir::MemoryEffects::EffectInstance> &effects) {
      if (getPure())
        return;
      effects.emplace_back(::mlir::MemoryEffects::Read::get());
      effects.emplace_back(::mlir::MemoryEffects::Write::get());
    }
  }];
}

def TT_ExternElementwiseOp : TT_ForeignOp<"extern_elementwise"> {
  let arguments = (ins Variadic<TT_Value>:$srcs, StrAttr:$libname, StrAttr:$libpath,
                       StrAttr:$symbol, BoolAttr:$pure);
  let results = (outs TT_Value:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, $result)";
}

def TT_ElementwiseInlineAsmOp : TT_ForeignOp<"elementwise_inline_asm"> {
  let arguments = (ins StrAttr:$asm_string, StrAttr:$constraints, BoolAttr:$pure,
                       I32Attr:$packed_element, Variadic<TT_Value>:$args);
  let results = (outs Variadic<TT_Value>:$result);
  let assemblyFormat = "$asm_string attr-dict ($args^ `:` type($args))? `->` type($result)";
}

//===--- Shapes ---------------------------------------------------------------------------------===

def TT_MakeRangeOp : TT_Op<"make_range", [Pure]> {
  let arguments = (ins I32Attr:$start, I32Attr:$end);
  let results = (outs TT_TensorOf<[I32]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
  let hasVerifier = 1;
}

class TT_ShapeOp<string mnemonic, list<Trait> traits = []>
    : TT_Op<mnemonic, [Pure, SameOperandsAndResultElementType] # traits> {
  let arguments = (ins TT_Tensor:$src);
  let results = (outs TT_Tensor:$result);
  let assemblyFormat = "$src attr-dict `:` type($src) `->` type($result)";
  let hasVerifier = 1;
}

def TT_SplatOp : TT_ShapeOp<"splat"> {
  let arguments = (ins TT_Scalar:$src);
  let hasVerifier = 0;
}

def TT_UnsplatOp : TT_ShapeOp<"unsplat", [TypesMatchWith<"result is the element of src", "src",
    "result", "::mlir::getElementTypeOrSelf($_self)">]> {
  let results = (outs TT_Scalar:$result);
  let assemblyFormat = "$src attr-dict `:` type($src)";
}

def TT_BroadcastOp : TT_ShapeOp<"broadcast">;

def TT_ExpandDimsOp : TT_ShapeOp<"expand_dims"> {
  let arguments = (ins TT_Tensor:$src, I32Attr:$axis);
  // The result has no encoding.
  let builders = [OpBuilder<(ins "::mlir::Value":$src, "uint32_t":$axis)>];
}

def TT_ReshapeOp : TT_ShapeOp<"reshape"> {
  let arguments = (ins TT_Tensor:$src, UnitAttr:$allow_reorder, UnitAttr:$efficient_layout);
  let assemblyFormat = [{
    $src (`allow_reorder` $allow_reorder^)? (`efficient_layout` $efficient_layout^)? attr-dict
    `:` type($src) `->` type($result)
  }];
}

def TT_TransOp : TT_ShapeOp<"trans"> {
  let summary = "Axis `i` of the result is axis `order[i]` of the source";
  let arguments = (ins TT_Tensor:$src, DenseI32ArrayAttr:$order);
}

class TT_PairOp<string mnemonic> : TT_ShapeOp<mnemonic, [SameTypeOperands]> {
  let arguments = (ins TT_Tensor:$lhs, TT_Tensor:$rhs);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)";
}
def TT_CatOp : TT_PairOp<"cat">;
def TT_JoinOp : TT_PairOp<"join">;

def TT_SplitOp : TT_ShapeOp<"split", [AllTypesMatch<["outLHS", "outRHS"]>]> {
  let results = (outs TT_Tensor:$outLHS, TT_Tensor:$outRHS);
  let assemblyFormat = "$src attr-dict `:` type($src) `->` type($outLHS)";
}

def TT_GatherOp : TT_Op<"gather", [Pure, AllElementTypesMatch<["src", "result"]>,
                                   AllShapesMatch<["indices", "result"]>]> {
  let arguments = (ins TT_Tensor:$src, TT_TensorOf<[AnySignlessInteger]>:$indices, I32Attr:$axis,
                       UnitAttr:$efficient_layout);
  let results = (outs TT_Tensor:$result);
  let assemblyFormat = "$src `[` $indices `]` attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

//===--- Across lanes ---------------------------------------------------------------------------===

class TT_RegionOp<string mnemonic, list<Trait> traits>
    : TT_Op<mnemonic, [RecursiveMemoryEffects, RecursivelySpeculatable] # traits> {
  let hasRegionVerifier = 1;
}

class TT_RegionReturnOp<string mnemonic, string parent> : TT_Terminator<mnemonic, parent> {
  let arguments = (ins Variadic<AnyType>:$result);
  let assemblyFormat = "$result attr-dict `:` type($result)";
}

def TT_ReduceOp : TT_RegionOp<"reduce", [SameOperandsShape, SingleBlock]> {
  let summary = "Combines along an axis; the region takes all accumulators, then all values";
  let arguments = (ins Variadic<TT_Tensor>:$srcs, I32Attr:$axis);
  let results = (outs Variadic<TT_Value>:$result);
  let regions = (region SizedRegion<1>:$combineOp);
}
def TT_ReduceReturnOp : TT_RegionReturnOp<"reduce.return", "ReduceOp">;

def TT_ScanOp : TT_RegionOp<"scan", [SameOperandsAndResultShape, SingleBlock]> {
  let arguments = (ins Variadic<TT_Tensor>:$srcs, I32Attr:$axis, BoolAttr:$reverse);
  let results = (outs Variadic<TT_Tensor>:$result);
  let regions = (region SizedRegion<1>:$combineOp);
}
def TT_ScanReturnOp : TT_RegionReturnOp<"scan.return", "ScanOp">;

def TT_MapElementwiseOp : TT_RegionOp<"map_elementwise", [SameOperandsAndResultShape]> {
  let summary = "Runs the region on `pack` elements of each source at a time";
  let arguments = (ins Variadic<TT_Tensor>:$srcs, ConfinedAttr<I32Attr, [IntPositive]>:$pack);
  let results = (outs Variadic<TT_Tensor>:$result);
  let regions = (region MinSizedRegion<1>:$scalarOp);
}
def TT_MapElementwiseReturnOp : TT_RegionReturnOp<"map_elementwise.return", "MapElementwiseOp">;

def TT_HistogramOp : TT_Op<"histogram", [Pure, TT_MaskOf<"src">]> {
  let arguments = (ins TT_TensorOf<[AnySignlessInteger]>:$src, Optional<TT_BoolLike>:$mask);
  let results = (outs TT_TensorOf<[AnySignlessInteger]>:$result);
  let assemblyFormat = "$src (`,` $mask^)? attr-dict `:` type($src) `->` type($result)";
  let hasVerifier = 1;
}

defvar TT_Matrix = TT_TensorOf<[TT_Number]>;

def TT_DotOp : TT_Op<"dot", [Pure, AllTypesMatch<["c", "d"]>]> {
  let summary = "`a @ b + c`, with an optional leading batch axis";
  let arguments = (ins TT_Matrix:$a, TT_Matrix:$b, TT_Matrix:$c,
      DefaultValuedAttr<TT_InputPrecision, "::tilewright::tt::InputPrecision::IEEE">:$inputPrecision,
      DefaultValuedAttr<I32Attr, "0">:$maxNumImpreciseAcc);
  let results = (outs TT_Matrix:$d);
  let assemblyFormat = [{
    $a `,` $b `,` $c (`,` `inputPrecision` `=` $inputPrecision^)? attr-dict
    `:` type($a) `*` type($b) `->` type($d)
  }];
  let hasVerifier = 1;
}

def TT_DotScaledOp : TT_Op<"dot_scaled", [Pure, AttrSizedOperandSegments,
                                          AllTypesMatch<["c", "d"]>]> {
  let summary = "A `dot` of microscaling formats";
  let arguments = (ins TT_Matrix:$a, TT_Matrix:$b, TT_TensorOf<[AnyFloat]>:$c,
                       Optional<TT_Matrix>:$a_scale, Optional<TT_Matrix>:$b_scale,
                       TT_ScaleDotElemType:$a_elem_type, TT_ScaleDotElemType:$b_elem_type,
                       BoolAttr:$fastMath, DefaultValuedAttr<BoolAttr, "true">:$lhs_k_pack,
                       DefaultValuedAttr<BoolAttr, "true">:$rhs_k_pack);
  let results = (outs TT_TensorOf<[AnyFloat]>:$d);
  let assemblyFormat = [{
    $a (`scale` $a_scale^)? `,` $b (`scale` $b_scale^)? `,` $c
    `lhs` `=` $a_elem_type `rhs` `=` $b_elem_type attr-dict
    `:` type($a) (`,` type($a_scale)^)? `*` type($b) (`,` type($b_scale)^)? `->` type($d)
  }];
  let hasVerifier = 1;
}

//===--- Debugging ------------------------------------------------------------------------------===

def TT_PrintOp : TT_Op<"print", [MemoryEffects<[MemWrite]>]> {
  let arguments = (ins StrAttr:$prefix, BoolAttr:$hex, Variadic<TT_Value>:$args,
                       DenseI32ArrayAttr:$isSigned);
  let assemblyFormat = "$prefix attr-dict (`:` $args^ `:` type($args))?";
  let hasVerifier = 1;
}

def TT_AssertOp : TT_Op<"assert", [MemoryEffects<[MemWrite]>]> {
  let arguments = (ins TT_BoolLike:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict `:` type($condition)";
}
