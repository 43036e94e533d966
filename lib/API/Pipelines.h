// The pipelines of `tw_translate`, which documents the public ones. Each sets the job's output or
// fails.

#pragma once

#include "API/Job.h"

namespace tilewright {

mlir::LogicalResult compileCpuToLlvm(Job &job);
mlir::LogicalResult compileCpuToObject(Job &job);
mlir::LogicalResult describeCpuTarget(Job &job);
/// For `tilewright aot`: the output of "cpu-llvm" to a static library. Options: library (its name)
/// and parameters, as `addLaunchFunction` takes them.
mlir::LogicalResult compileCpuToArchive(Job &job);
/// For `tilewright explain`: TTIR to remarks alone. Option: cpu.
mlir::LogicalResult explainCpu(Job &job);

mlir::LogicalResult exportLinalg(Job &job);
mlir::LogicalResult guardLlvmDivisions(Job &job);

/// TTIR to the `Step`s of its guards, as bytes. It needs the options that "nvidia-ttir" will get
/// with the answers, among them opaque: the numbers of the arguments not to ask about.
mlir::LogicalResult deriveNvidiaGuards(Job &job);
/// TTIR to what `describeForTuning` says of it, as JSON.
mlir::LogicalResult describeNvidiaKernel(Job &job);
/// TTIR to that of `probeAccesses`. Options: report, and allocations, which has
/// number:begin:end:isCopy between commas.
mlir::LogicalResult probeNvidiaKernel(Job &job);
/// TTGIR to its `layoutsOfSums`, which "nvidia-ttgir" takes as the option sums.
mlir::LogicalResult describeNvidiaSums(Job &job);
/// JSON with what Python needs of an `Architecture`.
mlir::LogicalResult describeNvidiaTarget(Job &job);
mlir::LogicalResult optimizeNvidiaTtir(Job &job);
mlir::LogicalResult optimizeNvidiaTtgir(Job &job);
mlir::LogicalResult allowNvidiaDependentLaunch(Job &job);
/// PTX to PTX that avoids a fault of ptxas before 13.3, and whose copies fetch whole lines.
mlir::LogicalResult finishNvidiaPtx(Job &job);
mlir::LogicalResult splitNvidiaPipes(Job &job);
mlir::LogicalResult joinNvidiaPipes(Job &job);

} // namespace tilewright
