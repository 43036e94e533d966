// All that the CPU does with `tt.dot`, from the choice of operand types to the microkernel.
//
// A matmul is a `linalg.matmul` or `linalg.batch_matmul`, whose last three loops are M, N and K.
// If the target has a `DotInstruction` for its operands, it becomes a `linalg.contract` of packed
// operands: MxK and KxN turn into Mx(K/g)xg and (K/g)xNxg, where g elements are a group. The first
// loop of such a matmul runs over those g.
//
// Either operand may have its two axes the other way round, as its indexing map tells. That spares
// a transposition. An instruction that covers two rows needs their groups side by side, so its left
// operand always does.

#pragma once

#include "CPU/Target/Target.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {

inline bool isMatmul(mlir::Operation *op) {
  return llvm::isa<mlir::linalg::MatmulOp, mlir::linalg::BatchMatmulOp, mlir::linalg::ContractOp>(
      op);
}

/// The tensor that `operand` was made from by exchanging its last two axes, or null.
mlir::Value untransposed(mlir::Value operand);

/// Whether the left operand is KxM, or the right one NxK.
bool isTransposed(mlir::linalg::LinalgOp matmul, unsigned operand);

/// Whether the sums and operands of `matmul` fill whole registers of `dot`.
bool fillsRegisters(mlir::linalg::LinalgOp matmul, const DotInstruction &dot, const Target &target);

/// The instruction for which `matmul` is packed. Null if it is not, or if `target` has none.
const DotInstruction *packedFor(mlir::linalg::LinalgOp matmul, const Target &target);

/// The matmuls of `kernel`, in program order.
inline auto matmulsOf(mlir::func::FuncOp kernel) {
  return findOperations<mlir::linalg::LinalgOp>(kernel, isMatmul);
}

/// The accumulators that the microkernel keeps in registers.
struct RegisterBlock {
  int64_t rows, columns;
  /// The rows that share one register, and the registers that lie side by side.
  int64_t rowsPerVector, vectors;
  /// The elements, or groups, along K that one step of the sum takes.
  int64_t depth = 1;

  /// The columns of a block that sums along K. `addLanes` is written for this number.
  static constexpr int64_t kColumnsAlongK = 4;

  static RegisterBlock of(mlir::linalg::LinalgOp matmul, const Target &target);
};

/// Emits how many of a matmul's rows must be computed. A block of 16 rows that serves a batch of
/// one ends in a store whose mask is false for 15 of them, so the answer is 1. Null if that cannot
/// be known before the matmul runs.
mlir::Value emitLiveRows(mlir::linalg::LinalgOp matmul);
/// The same for some results of `producer`, which have one height.
mlir::Value emitLiveRows(mlir::ValueRange tensors, mlir::Operation *producer);

/// Collects the uses of `tensor` as an operand of a matmul. False if it has any other use.
bool collectOperands(mlir::Value tensor, llvm::SmallVectorImpl<mlir::OpOperand *> &operands);

/// Whether `op` only loads a matrix, whose rows follow each other without gaps.
bool isDenseLoad(mlir::linalg::GenericOp op);

// The passes, in the order in which they run. CPU/Passes.td gives the contract of each.
void narrowMatmuls(mlir::func::FuncOp kernel, const Target &target);
void specializeThinMatmuls(mlir::func::FuncOp kernel, const Target &target);
void packMatmuls(mlir::func::FuncOp kernel, const Target &target);
void markBorrows(mlir::func::FuncOp kernel, const Target &target);
void padMatmuls(mlir::func::FuncOp kernel);
void keepOperands(mlir::func::FuncOp kernel, const Target &target);
mlir::LogicalResult tileMatmuls(mlir::func::FuncOp kernel, const Target &target);
void borrowOperands(mlir::func::FuncOp kernel);
mlir::LogicalResult vectorizeMatmuls(mlir::func::FuncOp kernel, const Target &target);

} // namespace tilewright
