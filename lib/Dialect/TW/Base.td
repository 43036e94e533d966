include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def TWDialect : Dialect {
  let name = "tw";
  let cppNamespace = "::tilewright::tw";
  let summary = "What linalg lacks to express a Triton kernel";
  let description = [{
    Most of these operations work on one lane. In the body of a `linalg.generic` they run for
    every lane of a block, which lets memory access fuse like arithmetic. An address is an `i64`
    that counts bytes.
  }];
}

class TW_Op<string mnemonic, list<Trait> traits = []> : Op<TWDialect, mnemonic, traits>;
