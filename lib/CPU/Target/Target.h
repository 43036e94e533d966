// What the passes know about a processor. They ask what it can do, and never which one it is.
//
// Each instruction set describes its processors in a file of its own, as X86.cpp does. An
// instruction that LLVM does not select from generic IR is a function here that emits it.

#pragma once

#include "CPU/Target/Tuning.h"
#include "Dialect/Emitter.h"

#include <functional>
#include <optional>

namespace llvm {
class Function;
}

namespace tilewright {

/// An instruction that computes a short dot product in each lane of a vector, and adds it to an
/// accumulator. A lane has 32 bits, which hold an f32 or i32 sum. The operands of one dot product
/// are a group.
struct DotInstruction {
  mlir::Type (*operandType)(mlir::MLIRContext *);
  /// Takes whole registers: two of `operandType`, and the accumulators. Gives the new accumulators.
  std::function<mlir::Value(Emitter &, mlir::Value lhs, mlir::Value rhs, mlir::Value sums)> emit;
  /// It is one instruction. If the addition is another, LLVM regroups those of several steps.
  bool isFused = true;
  /// It takes `lhs` as signed bytes, and `rhs` as unsigned ones.
  bool isRightUnsigned = false;
  /// The rows of a matmul that the lanes cover. With 1, a group has 32 bits, and each lane takes
  /// the two groups in its own place. With 2, a group has 64 bits: a register holds the groups
  /// {l0, l1} or {r0, r1}, and the lanes get {l0.r0, l0.r1, l1.r0, l1.r1}.
  int64_t rows = 1;

  int64_t groupBits() const { return 32 * rows; }
};

/// Calls an intrinsic of LLVM whose result has the type of `like`.
mlir::Value callIntrinsic(Emitter &b, llvm::StringRef name, mlir::Value like,
                          mlir::ValueRange operands);

struct Target {
  using Value = mlir::Value;

  static constexpr int64_t kCacheLineBytes = 64;
  static constexpr int64_t kSmallestPageBytes = 4096;
  /// The size that we assume for the last level of cache, where we cannot ask.
  static constexpr int64_t kUsualCacheBytes = 32 << 20;
  /// The target of a pass whose `cpu` option is not given.
  static constexpr char kDefaultName[] = "avx2";

  /// A value of TILEWRIGHT_CPU, which names a set of features.
  llvm::StringRef name;
  /// LLVM's name for the instruction set and the system.
  llvm::StringRef triple;
  /// The `runtime::Feature`s that a processor needs to run code for this target.
  uint32_t features = 0;

  unsigned vectorBits = 0;
  unsigned vectorRegisters = 0;
  bool hasFma = false;
  /// A multiplication can take one operand from any lane of a register, at no cost.
  bool multipliesByLane = false;
  /// Converts between f16 and f32 in one instruction.
  bool hasHalfConversion = false;
  /// The narrowest element that a load or store can mask, or 0 if none.
  unsigned narrowestMaskedBits = 0;
  /// Gathers and scatters are worth using, and take a mask.
  bool hasMaskedGather = false;
  /// The most bytes that one compare-and-swap takes.
  int64_t widestSwapBytes = 0;
  /// Other threads may see plain loads, or plain stores, in another order than the program's.
  bool reordersAccesses = false;
  Tuning tuning;

  /// Picks lanes from a register of i32 by a register of indices. Null if nothing does.
  std::function<Value(Emitter &, Value source, Value indices)> permute;
  /// Gives `x * 2^exponent` for a register of f32, and 0 where `keep` is false. May be null.
  std::function<Value(Emitter &, Value x, Value exponent, Value keep)> scaleOrZero;
  /// The instructions for matmuls of narrow types, the fastest first.
  llvm::SmallVector<DotInstruction, 2> dots;

  /// Runs before O3, and tells LLVM about this target and the chip that it should tune for.
  std::function<void(llvm::Function &, llvm::StringRef tunedFor)> configureLlvm;
  /// Runs after O3, and selects the instructions that LLVM would get wrong. May be null.
  std::function<void(llvm::Function &)> selectInstructions;

  /// Lanes in a register of 32-bit values.
  unsigned lanes() const { return vectorBits / 32; }
  /// The member of `dots` that takes groups of `size` elements of `type`, or null.
  const DotInstruction *dotFor(mlir::Type type, int64_t size) const;

  /// Registers LLVM's back ends for all targets, as far as LLVM was built with them.
  static void registerBackEnds();
  static std::optional<Target> byName(llvm::StringRef name);
  /// The names that `byName` knows, for a message.
  static std::string listNames();
  /// Whether this machine has all of `features`.
  static bool hostHas(uint32_t features);
  /// The best target that this machine runs.
  static const Target &host();
  /// The size of this machine's last level of cache.
  static int64_t sharedCacheBytes();
};

} // namespace tilewright
