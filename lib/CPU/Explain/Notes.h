// What the steps of `explainForCpu` share.

#pragma once

#include "CPU/Target/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <set>

namespace tilewright {

/// Emits each remark once for a line, however many copies of an operation the passes have made.
class Notes {
public:
  void add(mlir::Location location, const llvm::Twine &topic, const llvm::Twine &text);

private:
  std::set<std::pair<const void *, std::string>> emitted;
};

/// Such as "load `x`", for an operation that comes from an access in the source; otherwise empty.
llvm::StringRef labelOf(mlir::Location location);
inline llvm::StringRef labelOf(mlir::Operation *op) { return labelOf(op->getLoc()); }
/// Such as " (line 7)", or nothing.
std::string lineOf(mlir::Operation *op);
/// Such as "lines 3-5, 9".
std::string describeLines(const std::set<unsigned> &lines);
/// Such as "64x32".
std::string describeShape(llvm::ArrayRef<int64_t> shape);
/// Such as "a, b and c".
std::string listOf(llvm::ArrayRef<std::string> items);

/// Whether `op` only copies a store's values out of scratch memory: see Fusion/Snapshots.h.
bool isCopyOut(mlir::linalg::GenericOp op);

/// After fusion: says what each loop holds.
void explainLoops(mlir::func::FuncOp kernel, Notes &notes);
/// After fusion, while tensors still lead to their producers: leaves on each of the source's
/// accesses what `explainAccesses` needs.
void markAccesses(mlir::func::FuncOp kernel);
/// After tiling and bufferization: says which form each marked access takes. Spoils `kernel`.
void explainAccesses(mlir::func::FuncOp kernel, const Target &target, Notes &notes);

/// Why `value`, in the body of a generic, has no stride along `axis`: "depends on ...".
std::string whyIrregular(mlir::Value value, unsigned axis);
/// The operator of the source that `op` stands for, such as "`%`".
std::string spell(mlir::Operation *op);

} // namespace tilewright
