include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def TTGDialect : Dialect {
  let name = "ttg";
  let cppNamespace = "::tilewright::ttg";
  let summary = "The one TritonGPU operation that we create";
  let description = [{
    Every other operation, type and attribute of Triton's `ttg` dialect stays opaque, so that it
    goes back to Triton as it came, whichever version wrote it.
  }];
  let extraClassDeclaration = [{
    ::mlir::Attribute parseAttribute(::mlir::DialectAsmParser &parser,
                                     ::mlir::Type type) const override;
  }];
}

def TTG_ConvertLayoutOp : Op<TTGDialect, "convert_layout", [Pure, SameOperandsAndResultShape,
                                                            SameOperandsAndResultElementType]> {
  let summary = "Moves a tensor's elements between threads";
  let arguments = (ins AnyStaticShapeTensor:$src);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$src attr-dict `:` type($src) `->` type($result)";
}
