#pragma once

#include "Analysis/PointerPlan.h"

#include "mlir/IR/Builders.h"

namespace tilewright {

/// Takes values apart into what a plan says that a join carries, and puts them together again.
/// All joins and values are those of the analysed IR, whose uses must not have been replaced yet.
class PointerParts {
public:
  PointerParts(const PointerPlan &plan, mlir::OpBuilder &builder) : plan(plan), builder(builder) {}

  llvm::SmallVector<mlir::Type> types(mlir::Value join) const;

  /// What `join` carries when it takes `value`. Joins that dominate `value` must be assembled.
  llvm::SmallVector<mlir::Value> split(mlir::Value join, mlir::Value value);

  /// The value of `join`, given what it carries.
  mlir::Value assemble(mlir::Value join, mlir::ValueRange parts);

  /// `value` if it is a scalar, and else the one value in all its lanes.
  mlir::Value scalar(mlir::Value value);

private:
  mlir::Value shift(mlir::Value value, mlir::Type type);
  mlir::Value offsets(mlir::Value pointers, mlir::Type element);
  mlir::Value basePointer(mlir::Value pointers);
  llvm::SmallVector<mlir::Value> descriptor(mlir::Value block);

  mlir::Value resize(mlir::Value integers, mlir::Type element);
  mlir::Value splat(mlir::Value scalar, mlir::Value like);
  mlir::Value zero(mlir::Location loc, mlir::Type type);
  mlir::Value add(mlir::Value lhs, mlir::Value rhs);
  mlir::Value address(mlir::Value pointers);

  const PointerPlan &plan;
  mlir::OpBuilder &builder;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Value>> carriedParts;
};

} // namespace tilewright
