// The dialect, its pointer type, and its enumerations. Numbers and spellings are Triton's.

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def TTDialect : Dialect {
  let name = "tt";
  let cppNamespace = "::tilewright::tt";
  let summary = "The Triton operations that we accept, in Triton's syntax";
  let description = [{
    Operations and types that are not listed here stay opaque, so that a GPU kernel can carry
    them through. Tensor encodings are opaque too: Triton verifies those.
  }];
  let dependentDialects = ["::mlir::cf::ControlFlowDialect"];
  let extraClassDeclaration = [{
    ::mlir::Attribute parseAttribute(::mlir::DialectAsmParser &parser,
                                     ::mlir::Type type) const override;
    ::mlir::Type parseType(::mlir::DialectAsmParser &parser) const override;
    void printType(::mlir::Type type, ::mlir::DialectAsmPrinter &printer) const override;
  }];
}

def TT_PointerType : TypeDef<TTDialect, "Pointer"> {
  let mnemonic = "ptr";
  let summary = "pointer";
  let description = [{ Points to a number, a pointer or, as a block pointer, a tensor. }];
  let parameters = (ins "::mlir::Type":$pointeeType, "int":$addressSpace);
  let builders = [
    TypeBuilderWithInferredContext<(ins "::mlir::Type":$pointeeType,
                                        CArg<"int", "1">:$addressSpace), [{
      return $_get(pointeeType.getContext(), pointeeType, addressSpace);
    }]>
  ];
  let hasCustomAssemblyFormat = 1;
}

class TT_Is<string predicate, string summary, string cppType = "::mlir::Type">
    : Type<CPred<"::tilewright::tt::" # predicate # "($_self)">, summary, cppType>;
class TT_TensorOf<list<Type> elements> : StaticShapeTensorOf<elements>;
class TT_Like<Type element> : AnyTypeOf<[element, TT_TensorOf<[element]>]>;

def TT_Ptr : TT_Is<"isScalarPointer", "pointer to a scalar", "::tilewright::tt::PointerType">;
def TT_BlockPtr : TT_Is<"isBlockPointer", "block pointer", "::tilewright::tt::PointerType">;
def TT_Number : AnyTypeOf<[AnySignlessInteger, AnyFloat]>;
def TT_Scalar : AnyTypeOf<[AnySignlessInteger, AnyFloat, TT_Ptr]>;
def TT_Tensor : TT_TensorOf<[TT_Scalar]>;
def TT_Value : TT_Like<TT_Scalar>;
def TT_PtrLike : TT_Like<TT_Ptr>;
def TT_BoolLike : TT_Like<I1>;
def TT_IntLike : TT_Like<AnySignlessInteger>;
def TT_FloatLike : TT_Like<AnyFloat>;
def TT_Address : AnyTypeOf<[TT_PtrLike, TT_BlockPtr]>;

// The cases are numbered from `first`.
class TT_Enum<string name, int first, list<string> symbols, list<string> spellings>
    : I32EnumAttr<name, name, !foreach(i, !range(symbols),
                                       I32EnumAttrCase<symbols[i], !add(first, i), spellings[i]>)> {
  let cppNamespace = "::tilewright::tt";
}

def TT_CacheModifier : TT_Enum<"CacheModifier", 1,
    ["NONE", "CA", "CG", "WB", "CS", "WT", "CV"], ["none", "ca", "cg", "wb", "cs", "wt", "cv"]>;
def TT_EvictionPolicy : TT_Enum<"EvictionPolicy", 1,
    ["NORMAL", "EVICT_FIRST", "EVICT_LAST"], ["evict_normal", "evict_first", "evict_last"]>;
def TT_PaddingOption : TT_Enum<"PaddingOption", 1, ["PAD_ZERO", "PAD_NAN"], ["zero", "nan"]>;
def TT_MemSemantic : TT_Enum<"MemSemantic", 1,
    ["RELAXED", "ACQUIRE", "RELEASE", "ACQUIRE_RELEASE"],
    ["relaxed", "acquire", "release", "acq_rel"]>;
def TT_MemSyncScope : TT_Enum<"MemSyncScope", 1, ["GPU", "CTA", "SYSTEM"], ["gpu", "cta", "sys"]>;
def TT_RMWOp : TT_Enum<"RMWOp", 1,
    ["AND", "OR", "XOR", "ADD", "FADD", "MAX", "MIN", "UMAX", "UMIN", "XCHG"],
    ["and", "or", "xor", "add", "fadd", "max", "min", "umax", "umin", "exch"]>;
def TT_ProgramIDDim : TT_Enum<"ProgramIDDim", 0, ["X", "Y", "Z"], ["x", "y", "z"]>;
def TT_RoundingMode : TT_Enum<"RoundingMode", 0, ["RTZ", "RTNE"], ["rtz", "rtne"]>;
def TT_InputPrecision : TT_Enum<"InputPrecision", 0,
    ["TF32", "TF32x3", "IEEE", "BF16x3", "BF16x6"], ["tf32", "tf32x3", "ieee", "bf16x3", "bf16x6"]>;
def TT_ScaleDotElemType : TT_Enum<"ScaleDotElemType", 0,
    ["E4M3", "E5M2", "E2M3", "E3M2", "E2M1", "BF16", "FP16"],
    ["e4m3", "e5m2", "e2m3", "e3m2", "e2m1", "bf16", "fp16"]>;
def TT_PropagateNan : I32EnumAttr<"PropagateNan", "PropagateNan",
    [I32EnumAttrCase<"NONE", 0, "none">, I32EnumAttrCase<"ALL", 0xFFFF, "all">]> {
  let cppNamespace = "::tilewright::tt";
}
