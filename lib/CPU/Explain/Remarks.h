// How the CPU's passes report their decisions to `tilewright explain`.
//
// `labelOperations` puts a label such as "load `x`" into the location of each access and dot of the
// source. Every pass hands locations on, so whichever one decides the fate of an operation can call
// `explain` with its location. Without labels, as in an ordinary compilation, that does nothing.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <set>

namespace tilewright {

/// See `--tw-label-operations`.
void labelOperations(mlir::ModuleOp module);
/// Such as "load `x`". Empty if there is no label.
std::string labelOf(mlir::Location location);

/// Emits the remark "label: verdict: text", if `location` has a label. `verdict` may be empty.
void explain(mlir::Location location, llvm::StringRef verdict, const llvm::Twine &text);
/// Emits the remark "topic: text", about something that the source does not name.
void explainTopic(mlir::Location location, llvm::StringRef topic, const llvm::Twine &text);

/// See `--tw-explain-loops`.
void explainLoops(mlir::func::FuncOp kernel);

/// That pass leaves these attributes on each access of the source, for the vectorizer's remarks.
/// The first is a number that the copies made by tiling share.
inline constexpr llvm::StringLiteral kAccessNumber = "explain.number";
/// For each axis of the loop, why the address has no stride along it.
inline constexpr llvm::StringLiteral kWhyIrregular = "explain.reasons";
/// The store always goes through scratch memory.
inline constexpr llvm::StringLiteral kIsStaged = "explain.staged";

/// Why `value`, in the body of a generic, has no stride along `axis`: "depends on ...".
std::string whyIrregular(mlir::Value value, unsigned axis);
/// The operator of the source that `op` stands for, such as "`%`".
std::string spell(mlir::Operation *op);
/// Such as "lines 3-5, 9".
std::string describeLines(const std::set<unsigned> &lines);
/// Such as "64x32".
std::string describeShape(llvm::ArrayRef<int64_t> shape);
/// Such as "a, b and c".
std::string listOf(llvm::ArrayRef<std::string> items);

} // namespace tilewright
