// The pipelines of `tw_translate`, which documents the public ones. Each sets the job's output or
// fails.

#pragma once

#include "API/Job.h"

namespace tilewright {

mlir::LogicalResult compileCpuToLlvm(Job &job);
mlir::LogicalResult compileCpuToObject(Job &job);
/// For `tilewright aot`: the output of "cpu-llvm" to a static library. Options: library (its name)
/// and parameters, as `addLaunchFunction` takes them.
mlir::LogicalResult compileCpuToArchive(Job &job);
mlir::LogicalResult splitNvidiaPipes(Job &job);
mlir::LogicalResult joinNvidiaPipes(Job &job);
mlir::LogicalResult describeCpuTarget(Job &job);
mlir::LogicalResult explainCpu(Job &job);
mlir::LogicalResult exportLinalg(Job &job);
mlir::LogicalResult guardLlvmDivisions(Job &job);
mlir::LogicalResult askAboutNvidiaLaunches(Job &job);
mlir::LogicalResult optimizeNvidiaTtir(Job &job);
mlir::LogicalResult optimizeNvidiaTtgir(Job &job);

} // namespace tilewright
