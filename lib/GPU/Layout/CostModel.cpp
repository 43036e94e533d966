#include "GPU/Layout/CostModel.h"

#include "Dialect/TT/Ops.h"
#include "GPU/Target/Instructions.h"

using namespace mlir;

namespace tilewright::nvidia {

using Kind = Node::Kind;

constexpr int64_t kSectorBytes = Architecture::kSectorBytes, kLineBytes = Architecture::kLineBytes;
constexpr unsigned kLanes = 32;

static Work scaled(const Work &work, double times) {
  Work product;
  product.add(work, times);
  return product;
}

/// For one element.
static Work workOf(Operation *op) {
  bool isFloat = op->getNumResults() > 0 && isa<FloatType>(getElementTypeOrSelf(op->getResult(0)));
  Work work;
  work[isFloat ? Work::FloatInstruction : Work::IntegerInstruction] = instructionsFor(op);
  return work;
}

static Work workOf(Region &combiner) {
  Work work;
  for (Operation &op : combiner.front().without_terminator())
    work.add(workOf(&op), 1);
  return work;
}

static double totalWords(TypeRange types) {
  double words = 0;
  for (Type type : types)
    words += wordsOf(type);
  return words;
}

static unsigned countAlong(ArrayRef<uint32_t> bases, uint32_t bits) {
  return llvm::count_if(bases, [&](uint32_t basis) { return basis & bits; });
}

static unsigned sharedBases(ArrayRef<uint32_t> first, ArrayRef<uint32_t> second) {
  return llvm::count_if(first,
                        [&](uint32_t basis) { return basis && llvm::is_contained(second, basis); });
}

/// The index bits that tell apart the first `count` registers.
static uint32_t bitsOfFirst(const LinearLayout &layout, unsigned count) {
  uint32_t bits = 0;
  for (uint32_t basis : layout.registers)
    if (basis && (count /= 2) > 0)
      bits |= basis;
  return bits;
}

/// How many blocks of `size` bytes the lanes at the sorted `starts` touch, if each lane is active
/// with probability `density`. No lane's access straddles two blocks.
static double blocksTouched(ArrayRef<int64_t> starts, int64_t size, double density) {
  double count = 0, untouched = 1;
  for (auto [lane, start] : llvm::enumerate(starts)) {
    if (lane > 0 && (start & -size) != (starts[lane - 1] & -size))
      untouched = 1;
    count += untouched * density;
    untouched *= 1 - density;
  }
  return count;
}

/// The least distance in bytes between sampled elements that differ.
static int64_t shortestStride(const AddressGuess::Samples &samples) {
  int64_t shortest = 0;
  for (size_t bit = 0; bit + 1 < samples.size(); ++bit)
    if (int64_t distance =
            std::abs(AddressGuess::at(samples, 1U << bit) - AddressGuess::at(samples, 0)))
      shortest = shortest ? std::min(shortest, distance) : distance;
  return shortest;
}

/// Whether elements whose indices differ by `basis` lie a stride apart, and not along a row.
static bool isAcrossRows(const AddressGuess::Samples &samples, ArrayRef<int64_t> shape,
                         uint32_t basis) {
  for (unsigned axis = 0; axis < shape.size(); ++axis)
    if (uint32_t bits = axisBits(shape, axis); bits & basis) {
      int64_t steps = (bits & basis) >> llvm::countr_zero(bits);
      int64_t distance = AddressGuess::at(samples, basis) - AddressGuess::at(samples, 0);
      return std::abs(distance) > steps * kSectorBytes;
    }
  return false;
}

/// Before 3.8, Triton stores the partial results of the warps side by side, a word at a time.
/// Lanes that hold several neighbouring results then meet in few banks, and this many take turns.
static double bankConflictsOf(const LinearLayout &layout, ArrayRef<int64_t> shape, unsigned axis) {
  uint32_t bits = axisBits(shape, axis);
  unsigned run = 1, lanes = 1U << countAlong(layout.lanes, ~bits);
  for (unsigned other = 0; other < shape.size(); ++other)
    if (other != axis)
      run = std::max(run, layout.runLength(axisBits(shape, other)));
  return std::clamp((lanes * run << countAlong(layout.warps, bits)) / kLanes, 1U, lanes);
}

CostModel::CostModel(Graph &graph, unsigned warps, const Tuning &tuning, unsigned triton)
    : tuning(tuning), graph(graph), warps(warps), triton(triton), axes(graph.function),
      addresses(graph.function, axes) {
  for (const Node &node : graph.nodes) {
    bool computes = node.kind == Kind::Arithmetic && !node.results.empty();
    arithmetic.emplace_back(computes ? workOf(node.op) : Work(),
                            computes ? constantBits(node.results.front()->value) : 0);
  }
}

uint32_t CostModel::constantBits(Value tensor) const {
  ArrayRef<int64_t> shape = cast<RankedTensorType>(tensor.getType()).getShape();
  ValueFacts facts = axes.of(tensor);
  uint32_t constant = 0;
  for (unsigned axis = 0; axis < shape.size(); ++axis) {
    uint32_t bits = axisBits(shape, axis);
    constant |= ((facts.axes[axis].constancy - 1) * (bits & -bits)) & bits;
  }
  return constant;
}

Transactions CostModel::transactionsOf(const Node &access, const Encoding *encoding) {
  auto [entry, isNew] = transactions.try_emplace({&access, encoding});
  const LinearLayout *layout = graph.encodings.linear(encoding, access.type);
  Transactions &result = entry->second;
  if (!isNew || !layout)
    return result;

  Value pointers = access.op->getOperand(0);
  ArrayRef<int64_t> shape = access.type.getShape();
  for (unsigned axis = 0; axis < shape.size(); ++axis)
    result.width =
        std::max<unsigned>(result.width, std::min<int64_t>(layout->runLength(axisBits(shape, axis)),
                                                           axes.vectorWidth(access.op, axis)));
  // Of the warps that hold an element, all load it, but only one writes it.
  result.instructions = warps * layout->valuesPerThread() / result.width;
  double active = result.instructions / (access.kind == Kind::Write ? layout->warpCopies() : 1);

  // Where the register decides the mask, LLVM drops the instructions that it turns off.
  uint32_t deciding = addresses.decidingBits(tt::maskOf(access.op));
  result.instructions /= 1U << countAlong(layout->registers, deciding);

  AddressGuess::Samples samples = addresses.of(pointers);
  int64_t length = result.width * pointeeBytes(pointers);
  result.addresses = warps;
  for (uint32_t basis : layout->registers)
    if (basis && isAcrossRows(samples, shape, basis))
      result.addresses *= 2;
  double density = addresses.densityOf(tt::maskOf(access.op));
  int64_t sparsity = std::max<int64_t>(1, shortestStride(samples) / (2 * pointeeBytes(pointers)));
  // The first instruction of the first warp, and the last of the last.
  for (uint32_t which : {0U, ~0U}) {
    SmallVector<int64_t, kLanes> starts;
    for (unsigned lane = 0; lane < kLanes; ++lane)
      starts.push_back(AddressGuess::at(samples, layout->element(which, lane, which) &
                                                     ~bitsOfFirst(*layout, result.width)) &
                       -length);
    llvm::sort(starts);
    result.lines += active / 2 * blocksTouched(starts, kLineBytes, density);
    result.sectors += active / 2 * blocksTouched(starts, kSectorBytes, density);
    for (int64_t &start : starts)
      start /= sparsity;
    result.sectorsIfDense += active / 2 * blocksTouched(starts, kSectorBytes, density);
  }
  return result;
}

bool CostModel::isTile(RankedTensorType type) const {
  return static_cast<double>(type.getNumElements()) > warps * kLanes;
}

Work CostModel::ofScalar(Operation *op) const { return scaled(workOf(op), warps); }

Work CostModel::floorOf(const Node &node) {
  Work work;
  if (!node.isAccess())
    return work;
  Value pointers = node.op->getOperand(0);
  int64_t distinct = node.type.getNumElements() >> llvm::popcount(constantBits(pointers));
  auto bytes = static_cast<double>(distinct * pointeeBytes(pointers));
  work[Work::MemorySector] = addresses.densityOf(tt::maskOf(node.op)) * bytes / kSectorBytes;
  return work;
}

Work CostModel::ofReduction(const Node &node, const LinearLayout &layout) const {
  auto op = cast<tt::ReduceOp>(node.op);
  uint32_t bits = axisBits(node.type.getShape(), op.getAxis());
  double words = totalWords(op.getOperandTypes()), partials = layout.valuesPerThread(bits);
  double exchanges = partials * countAlong(layout.lanes, bits);
  Work work;
  if (unsigned warpBits = countAlong(layout.warps, bits)) {
    auto results = static_cast<double>(node.type.getNumElements() >> llvm::popcount(bits));
    double rounds = std::max(1.0, results * (1U << warpBits) / (warps * kLanes));
    exchanges += rounds * warpBits;
    work[Work::Barrier] = 3;
    work[Work::SharedAccess] = 2 * (partials + rounds) * words;
    if (triton < 8)
      work[Work::SharedWavefront] =
          2 * partials * words * (bankConflictsOf(layout, node.type.getShape(), op.getAxis()) - 1);
  }
  work[Work::Shuffle] = exchanges * words;
  work.add(workOf(op.getCombineOp()), layout.valuesPerThread() - partials + exchanges);
  return scaled(work, warps);
}

Work CostModel::ofScan(const Node &node, const LinearLayout &layout) const {
  auto op = cast<tt::ScanOp>(node.op);
  uint32_t bits = axisBits(node.type.getShape(), op.getAxis());
  double words = totalWords(op.getOperandTypes()), values = layout.valuesPerThread();
  // Each run of neighbours in a thread is scanned alone, then across the lanes, then the warps.
  double runs = values / static_cast<double>(layout.runLength(bits));
  double exchanges = runs * (countAlong(layout.lanes, bits) + 1), fetches = 0;
  Work work;
  if (unsigned warpBits = countAlong(layout.warps, bits)) {
    fetches = runs * (1U << warpBits);
    work[Work::Barrier] = 2;
  }
  work[Work::Shuffle] = exchanges * words;
  work[Work::SharedAccess] = fetches * words;
  work[Work::IntegerInstruction] = (exchanges + fetches) * words;
  work.add(workOf(op.getCombineOp()), 2 * values + exchanges + fetches);
  return scaled(work, warps);
}

Work CostModel::ofAccess(const Node &node, const Encoding *layout) {
  Transactions use = transactionsOf(node, layout);
  Work work;
  work[Work::Access] = use.instructions;
  work[Work::Line] = use.lines;
  if (node.kind == Kind::Load && isTile(node.type)) {
    bool isWidest = use.width * pointeeBytes(node.op->getOperand(0)) == kWidestAccessBytes;
    work[Work::Address] = use.addresses;
    work[Work::WideLoad] = isWidest ? use.instructions : 0;
  }
  work[node.kind == Kind::Load     ? Work::LoadedSector
       : isa<tt::StoreOp>(node.op) ? Work::WrittenSector
                                   : Work::AtomicSector] = use.sectors;
  return work;
}

Work CostModel::ofNode(const Node &node, const Encoding *encoding, unsigned stride) {
  Work work;
  const LinearLayout *layout =
      node.kind == Kind::Anchor ? nullptr : graph.encodings.linear(encoding, node.type);
  if (!layout)
    return work;

  switch (node.kind) {
  case Kind::Arithmetic: {
    auto &[element, ignored] = arithmetic[node.id];
    return scaled(element, warps * layout->valuesPerThread(ignored | bitsOfFirst(*layout, stride)));
  }
  case Kind::Carried:
    work[Work::Carried] = warps * wordsOf(node.type) * layout->valuesPerThread();
    break;
  case Kind::Load:
  case Kind::Write:
    return ofAccess(node, encoding);
  case Kind::SharedStore:
    work[Work::SharedAccess] = warps * layout->valuesPerThread() / 2;
    break;
  case Kind::Reduce:
    return ofReduction(node, *layout);
  case Kind::Scan:
    return ofScan(node, *layout);
  case Kind::Anchor:
    break;
  }
  return work;
}

std::optional<Work> CostModel::ofConversion(const Tensor &tensor, const Encoding *from,
                                            const Encoding *to) {
  RankedTensorType type = tensor.type();
  const LinearLayout *source = graph.encodings.linear(from, type);
  const LinearLayout *target = graph.encodings.linear(to, type);
  auto bytes = static_cast<double>(bytesOf(type));
  double spread = std::max(1.0, static_cast<double>(type.getNumElements()) / (warps * kLanes));
  double stored = source ? source->valuesPerThread() : spread;
  double loaded = target ? target->valuesPerThread() : spread;

  Movement movement = source && target ? movementBetween(*source, *target) : Movement::AcrossWarps;
  if (movement == Movement::WithinThread)
    return std::nullopt;
  Work work;
  // Triton shuffles if at most one bit moves between register and lane.
  if (movement == Movement::WithinWarp &&
      sharedBases(target->lanes, source->lanes) + 2 > rankOf(target->lanes)) {
    work[Work::Shuffle] = std::max(1.0, loaded * bytes / 4);
    work[Work::IntegerInstruction] = 2 * work[Work::Shuffle];
    return scaled(work, warps);
  }

  // A trip through shared memory. Only registers that both sides hold can move as a vector.
  unsigned common = source && target ? sharedBases(source->registers, target->registers) : 0;
  double vector = std::min(static_cast<double>(1U << common), 16 / bytes);
  work[Work::Barrier] = 2;
  work[Work::SharedAccess] = (stored + loaded) / vector;
  work[Work::SharedWavefront] = work[Work::SharedAccess] * std::max(1.0, vector * bytes / 4);
  work[Work::IntegerInstruction] = bytes < 4 ? (stored + loaded) / 2 : 0;
  return scaled(work, warps);
}

} // namespace tilewright::nvidia
