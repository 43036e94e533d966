#include "GPU/Layout/AddressGuess.h"

#include "Dialect/TT/Ops.h"
#include "Dialect/TTG/Ops.h"
#include "GPU/Analysis/AxisInfo.h"
#include "GPU/Layout/LinearLayout.h"
#include "GPU/Target/Instructions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;

namespace tilewright::nvidia {

using Samples = AddressGuess::Samples;

constexpr double kTypicalSize = 400;
constexpr double kTypicalScale = 0.75;

static size_t sampleCount(Value value) {
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  return 1 + (tensor ? llvm::Log2_64(tensor.getNumElements()) : 0);
}

static int64_t toInteger(double value) {
  constexpr double kLimit = 0x1p52;
  return std::isfinite(value) ? static_cast<int64_t>(std::fmod(value, kLimit)) : 0;
}

static double typicalArgument(BlockArgument argument, const AxisInfo &axes) {
  if (isa<FloatType>(argument.getType()))
    return kTypicalScale;
  if (!argument.getType().isIntOrIndex())
    return 0;
  // Distinct odd multiples of what is known to divide them, so that no two cancel by luck.
  auto divisor = static_cast<double>(axes.of(argument).axes[0].divisibility);
  double multiple = std::floor(kTypicalSize / divisor) + 2 * argument.getArgNumber();
  return divisor * static_cast<double>(toInteger(multiple) | 1);
}

static double arithmetic(Operation *op, double a, double b) {
  if (isa<arith::AddIOp, arith::AddFOp>(op))
    return a + b;
  if (isa<tt::AddPtrOp>(op))
    return a + b * static_cast<double>(pointeeBytes(op->getResult(0)));
  if (isa<arith::SubIOp, arith::SubFOp>(op))
    return a - b;
  if (isa<arith::MulIOp, arith::MulFOp>(op))
    return a * b;
  if (isa<arith::DivFOp, tt::PreciseDivFOp>(op))
    return b == 0 ? a : a / b;
  if (isa<arith::DivSIOp, arith::DivUIOp>(op))
    return b == 0 ? a : std::floor(a / b);
  if (isa<arith::RemSIOp, arith::RemUIOp>(op))
    return b == 0 ? a : a - b * std::floor(a / b);
  if (isa<arith::ShLIOp>(op))
    return std::ldexp(a, static_cast<int>(toInteger(b) & 63));
  if (isa<arith::ShRSIOp, arith::ShRUIOp>(op))
    return std::floor(std::ldexp(a, -static_cast<int>(toInteger(b) & 63)));
  if (isa<arith::AndIOp>(op))
    return static_cast<double>(toInteger(a) & toInteger(b));
  if (isa<arith::OrIOp>(op))
    return static_cast<double>(toInteger(a) | toInteger(b));
  if (isa<arith::XOrIOp>(op))
    return static_cast<double>(toInteger(a) ^ toInteger(b));
  return std::nan("");
}

/// Whether `op` is like `i % 2 == 0`, as in the gradient of a strided window.
static bool testsRemainder(Operation *op) {
  auto test = dyn_cast<arith::CmpIOp>(op);
  Operation *remainder = test ? test.getLhs().getDefiningOp() : nullptr;
  APInt divisor;
  return isa_and_present<arith::RemSIOp, arith::RemUIOp>(remainder) &&
         test.getPredicate() == arith::CmpIPredicate::eq &&
         matchPattern(remainder->getOperand(1), m_ConstantInt(&divisor)) && divisor.isPowerOf2();
}

static size_t variety(const Samples &samples) {
  return llvm::count_if(samples, [&](double sample) { return sample != samples.front(); });
}

/// The samples of `source` that lie along `axis`, of which `shape` is the shape.
static ArrayRef<double> along(const Samples &source, ArrayRef<int64_t> shape, unsigned axis) {
  uint32_t bits = axisBits(shape, axis);
  return bits ? ArrayRef(source).slice(1 + llvm::countr_zero(bits), llvm::popcount(bits))
              : ArrayRef<double>();
}

/// Rearranges samples for a result whose axis `i` is axis `sources[i]` of the operand.
static Samples rearrange(const Samples &source, Operation *op, ArrayRef<int32_t> sources) {
  auto from = cast<RankedTensorType>(op->getOperand(0).getType()).getShape();
  auto to = cast<RankedTensorType>(op->getResult(0).getType()).getShape();
  Samples result{source.front()};
  for (auto [size, axis] : llvm::reverse(llvm::zip(to, sources))) {
    if (size == from[axis])
      llvm::append_range(result, along(source, from, axis));
    else
      result.append(llvm::Log2_64(size), source.front());
  }
  return result;
}

AddressGuess::AddressGuess(Operation *function, const AxisInfo &axes) {
  for (BlockArgument argument : function->getRegion(0).getArguments())
    samples[argument] = Samples(sampleCount(argument), typicalArgument(argument, axes));
  function->walk([&](Operation *op, const WalkStage &stage) {
    auto copy = [&](ValueRange targets, ValueRange sources) {
      for (auto [target, source] : llvm::zip(targets, sources)) {
        Samples copied = of(source);
        samples[target] = std::move(copied);
      }
    };
    // Loops are seen in their first iteration.
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      copy(loop.getInductionVar(), loop.getLowerBound());
      copy(loop.getRegionIterArgs(), loop.getInitArgs());
      copy(loop.getResults(), loop.getYieldedValues());
    } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
      copy(loop.getBeforeArguments(), loop.getInits());
      copy(loop.getAfterArguments(), loop.getConditionOp().getArgs());
      copy(loop.getResults(), loop.getAfterArguments());
    } else if (stage.isAfterAllRegions() && op->getNumResults() > 0) {
      if (auto branch = dyn_cast<scf::IfOp>(op))
        return copy(branch.getResults(), branch.thenYield().getOperands());
      guessDensity(op);
      if (Samples result = evaluate(op); result.size() == sampleCount(op->getResult(0)))
        samples[op->getResult(0)] = std::move(result);
    }
  });
}

uint32_t AddressGuess::decidingBits(Value mask) const {
  uint32_t bits = 0;
  if (mask && densityOf(mask) < 1) {
    Samples remainders = of(mask);
    for (size_t bit = 1; bit < remainders.size(); ++bit)
      bits |= remainders[bit] != remainders.front() ? uint32_t{1} << (bit - 1) : 0;
  }
  return bits;
}

double AddressGuess::densityOf(Value mask) const { return densities.lookup_or(mask, 1.0); }

/// A test of bounds passes. A test for one value of the data, or of a remainder, seldom does.
void AddressGuess::guessDensity(Operation *op) {
  constexpr double kOneOfManyValues = 1.0 / 16;
  Value result = op->getResult(0);
  auto isData = [&](Value value) { return fromMemory.contains(value); };
  if (isa<RankedTensorType>(result.getType()) &&
      (isa<tt::LoadOp>(op) || llvm::any_of(op->getOperands(), isData)))
    fromMemory.insert(result);
  if (!getElementTypeOrSelf(result).isInteger(1))
    return;

  double density = 1;
  if (auto test = dyn_cast<arith::CmpIOp>(op);
      test && test.getPredicate() == arith::CmpIPredicate::eq) {
    if (isData(result) && !matchPattern(test.getRhs(), m_Constant()))
      density = kOneOfManyValues;
    else if (testsRemainder(op))
      density = 0.5;
  } else if (isa<arith::AndIOp, arith::SelectOp, tt::BroadcastOp, tt::ExpandDimsOp,
                 ttg::ConvertLayoutOp>(op)) {
    for (Value operand : op->getOperands().take_front(2))
      density *= densityOf(operand);
  }
  if (density < 1)
    densities[result] = std::max(density, kOneOfManyValues);
}

Samples AddressGuess::of(Value value) const {
  if (auto known = samples.find(value); known != samples.end())
    return known->second;
  size_t count = sampleCount(value);
  if (count == 1)
    return {isa<FloatType>(value.getType()) ? kTypicalScale : kTypicalSize};
  // Unknown indices ascend by a half, as a running count of flags does. Were they random, every
  // layout would do equally badly, and there would be nothing to choose.
  Samples ascending{0};
  for (size_t bit = 1; bit < count; ++bit)
    ascending.push_back((uint32_t{1} << bit) >> 2);
  return ascending;
}

int64_t AddressGuess::at(const Samples &samples, uint32_t element) {
  double value = samples.front();
  for (; element; element &= element - 1)
    value += samples[1 + llvm::countr_zero(element)] - samples.front();
  return toInteger(value);
}

/// Empty if nothing is known.
Samples AddressGuess::evaluate(Operation *op) const {
  Value result = op->getResult(0);
  size_t count = sampleCount(result);
  if (APInt constant; matchPattern(result, m_ConstantInt(&constant)))
    return Samples(count, constant.signedRoundToDouble());
  if (APFloat constant(0.0); matchPattern(result, m_ConstantFloat(&constant)))
    return Samples(count, FloatAttr::getValueAsDouble(constant));
  if (isa<tt::GetProgramIdOp>(op))
    return {0};
  if (auto range = dyn_cast<tt::MakeRangeOp>(op)) {
    Samples values(count, range.getStart());
    for (size_t bit = 1; bit < count; ++bit)
      values[bit] += uint32_t{1} << (bit - 1);
    return values;
  }
  if (op->getNumOperands() == 0)
    return {};

  Samples first = of(op->getOperand(0));
  if (isa<tt::SplatOp>(op))
    return Samples(count, first.front());
  if (auto broadcast = dyn_cast<tt::BroadcastOp>(op))
    return rearrange(first, op, llvm::to_vector(llvm::seq<int32_t>(broadcast.getType().getRank())));
  if (auto transpose = dyn_cast<tt::TransOp>(op))
    return rearrange(first, op, transpose.getOrder());
  if (isa<tt::LoadOp>(op)) {
    // A table of indices, or of addresses, that ascends.
    double scale = 1.0 / static_cast<double>(bytesOf(result.getType()));
    double origin = first.front();
    for (double &sample : first)
      sample = isa<FloatType>(getElementTypeOrSelf(result))
                   ? (sample - origin) * scale / kTypicalSize
                   : kTypicalSize + (sample - origin) * scale;
    return first;
  }
  if (op->getNumRegions() > 0 || !op->isRegistered())
    return {};

  // In place of a mask stand the remainders that it tests.
  if (isa<arith::CmpIOp, arith::CmpFOp>(op))
    return testsRemainder(op) ? first : Samples(count, 0);
  if (isa<arith::AndIOp>(op) && getElementTypeOrSelf(result).isInteger(1)) {
    for (auto [sum, other] : llvm::zip(first, of(op->getOperand(1))))
      sum += other;
    return first;
  }
  if (op->getNumOperands() == 2) {
    Samples computed = of(op->getOperand(1));
    for (auto [a, b] : llvm::zip(first, computed))
      b = arithmetic(op, a, b);
    if (!std::isnan(computed.front()))
      return computed;
  }
  // Casts, clamps, selects and the rest: follow the operand that differs most between elements.
  Samples liveliest;
  for (Value operand : op->getOperands().drop_front(isa<arith::SelectOp>(op)))
    if (Samples candidate = of(operand);
        liveliest.empty() || variety(candidate) > variety(liveliest))
      liveliest = std::move(candidate);
  if (isa<arith::ExtUIOp>(op) && getElementTypeOrSelf(op->getOperand(0)).isInteger(32))
    for (double &sample : liveliest)
      sample += sample < -0x1p31 ? 0x1p32 : 0;
  if (isa<arith::FPToSIOp, arith::FPToUIOp>(op))
    for (double &sample : liveliest)
      sample = std::floor(sample);
  return liveliest;
}

} // namespace tilewright::nvidia
