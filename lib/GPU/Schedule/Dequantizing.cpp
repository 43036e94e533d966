// A matmul on quantized weights converts each to a 16-bit float, and the GPU's instruction for that
// is four times slower than its arithmetic. A small integer `n` needs none. Put into the mantissa
// of 1024, it is the `f16` 1024 + n, and the difference of two such floats is exact. Both steps
// take two lanes at a time, and the first also applies the mask that unpacks a weight.

#include "Analysis/Interval.h"
#include "GPU/Schedule/Schedule.h"
#include "GPU/Target/TritonOps.h"
#include "Transforms/Utils.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tilewright::nvidia {
namespace {

/// The integer `((source & mask) ^ bias) - bias`, or without a source just `mask`.
struct BitField {
  Value source;
  uint32_t mask, bias = 0;
};

} // namespace

/// Of `value` as a signed or unsigned number, if no more than the bits of `room` hold it.
static std::optional<BitField> fieldOf(Value value, bool isSigned, uint32_t room,
                                       IntervalAnalysis &ranges) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<arith::ExtUIOp>(op) || (isSigned && isa_and_present<arith::ExtSIOp>(op)))
    return fieldOf(op->getOperand(0), isa<arith::ExtSIOp>(op), room, ranges);
  unsigned bits = elementBits(value.getType());
  if (bits < 8)
    return std::nullopt;
  if (ranges.isWithin(value, 0, room)) {
    APInt constant;
    if (matchPattern(value, m_ConstantInt(&constant)))
      return BitField{nullptr, static_cast<uint32_t>(constant.getZExtValue())};
    if (isa_and_present<arith::AndIOp>(op) &&
        matchPattern(op->getOperand(1), m_ConstantInt(&constant)))
      return BitField{op->getOperand(0), static_cast<uint32_t>(constant.getZExtValue()) & room};
    return BitField{value, room};
  }
  if (bits == 8 && room >= 0xFF)
    return BitField{value, 0xFF, isSigned ? 0x80U : 0U};
  return std::nullopt;
}

/// The float whose mantissa holds `field` with its bias, and counts in ones.
static Value inMantissa(Emitter &b, BitField field, RankedTensorType type) {
  uint32_t one = type.getElementType().isF16() ? 0x6400 : 0x4300;
  Type halves = type.clone(b.getI16Type());
  if (!field.source)
    return b.bitcast(b.integer(halves, one | field.mask), type);
  bool isByte = elementBits(field.source.getType()) == 8;
  // 0x6A is `(a & b) ^ c`.
  std::string code =
      isByte
          ? llvm::formatv("{{ .reg .b32 x; lop3.b32 x, $2, {0}, {1}, 0x6A; prmt.b32 $0, x, {2}, "
                          "0x5150; prmt.b32 $1, x, {2}, 0x5352; }",
                          (field.mask & 0xFF) * 0x01010101, field.bias * 0x01010101, one)
                .str()
          : llvm::formatv("lop3.b32 $0, $1, {0}, {1}, 0x6A;", field.mask * 0x10001, one * 0x10001)
                .str();
  Value source = isByte ? field.source : b.resize(field.source, halves);
  return tt::ElementwiseInlineAsmOp::create(b, TypeRange(type), code, isByte ? "=r,=r,r" : "=r,r",
                                            /*pure=*/true, isByte ? 4 : 2, source)
      ->getResult(0);
}

/// The two fields whose difference `conversion` converts.
static std::optional<std::pair<BitField, BitField>> termsOf(Operation *conversion, uint32_t room,
                                                            IntervalAnalysis &ranges) {
  Value value = conversion->getOperand(0);
  bool isSigned = isa<arith::SIToFPOp>(conversion);
  if (auto difference = value.getDefiningOp<arith::SubIOp>(); difference && isSigned) {
    auto first = fieldOf(difference.getLhs(), true, room, ranges);
    auto second = fieldOf(difference.getRhs(), true, room, ranges);
    int64_t bound = std::min<int64_t>(room, llvm::maxIntN(elementBits(value.getType())));
    // A difference of bytes might wrap.
    bool isExact =
        elementBits(value.getType()) > 8 || (ranges.isWithin(difference.getLhs(), 0, bound) &&
                                             ranges.isWithin(difference.getRhs(), 0, bound));
    if (first && second && first->bias == second->bias && isExact)
      return std::pair{*first, *second};
  }
  std::optional<BitField> field = fieldOf(value, isSigned, room, ranges);
  if (!field)
    return std::nullopt;
  return std::pair{*field, BitField{nullptr, field->bias}};
}

void dequantizeInMantissas(tt::FuncOp kernel, const SpecializeOptions &) {
  IntervalAnalysis ranges;
  SmallVector<std::pair<Operation *, std::pair<BitField, BitField>>> conversions;
  for (scf::ForOp loop : dotLoopsOf(kernel))
    for (Operation *op : findOperations(loop, llvm::IsaPred<arith::SIToFPOp, arith::UIToFPOp>)) {
      Type element = getElementTypeOrSelf(op->getResult(0));
      if ((!element.isF16() && !element.isBF16()) || elementsPerThread(op->getResult(0)) < 4)
        continue;
      if (auto terms = termsOf(op, element.isF16() ? 0x3FF : 0x7F, ranges))
        conversions.emplace_back(op, *terms);
    }
  for (auto [op, terms] : conversions) {
    remarkOnSchedule(op->getLoc(), true) << "weights: these become floats without a conversion";
    Emitter b(op);
    auto type = cast<RankedTensorType>(op->getResult(0).getType());
    Value first = inMantissa(b, terms.first, type);
    op->getResult(0).replaceAllUsesWith(
        arith::SubFOp::create(b, first, inMantissa(b, terms.second, type)));
  }
  if (!conversions.empty())
    eraseUnusedOperations(kernel);
}

} // namespace tilewright::nvidia
