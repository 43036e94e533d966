#include "NVIDIA/Layout/CostModel.h"

#include "Dialect/TT/Ops.h"
#include "NVIDIA/Values.h"

using namespace mlir;

namespace tilewright::nvidia {

using Kind = Node::Kind;

// In issue slots, of which a multiprocessor has four in a cycle. `benchmarks/gpu_variants.py`
// compares the estimates with measured times.
constexpr double kAccess = 6;        // a load or store instruction
constexpr double kLine = 4;          // looking up one line of the L1 cache
constexpr double kLoadedSector = 1;  // repeats hit L1
constexpr double kWrittenSector = 5; // each goes through to L2
constexpr double kAtomicSector = 16;
constexpr double kMemorySector = 10; // a multiprocessor's share of the memory bandwidth
constexpr double kShuffle = 4;
constexpr double kSharedAccess = 3; // an instruction, with its address
constexpr double kSharedByte = 4.0 / 128;
constexpr double kBarrier = 12; // for each warp, which idles until the last has come

constexpr int64_t kSectorBytes = 32, kLineBytes = 128;
constexpr unsigned kLanes = 32;

static double instructionsIn(Region &combiner) {
  double sum = 0;
  for (Operation &op : combiner.front().without_terminator())
    sum += instructionsFor(&op);
  return std::max(sum, 1.0);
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

/// The index bits that tell apart the first `count` registers.
static uint32_t bitsOfFirst(const LinearLayout &layout, unsigned count) {
  uint32_t bits = 0;
  for (uint32_t basis : layout.registers)
    if (basis && (count /= 2) > 0)
      bits |= basis;
  return bits;
}

/// How many blocks of `size` bytes the sorted `starts` touch, with `length` bytes from each.
static double blocksTouched(ArrayRef<int64_t> starts, int64_t length, int64_t size) {
  int64_t count = 0, next = std::numeric_limits<int64_t>::min();
  for (int64_t start : starts) {
    int64_t first = std::max(next, llvm::divideFloorSigned(start, size));
    next = std::max(next, llvm::divideFloorSigned(start + length - 1, size) + 1);
    count += next - first;
  }
  return static_cast<double>(count);
}

CostModel::CostModel(Graph &graph, unsigned warps)
    : graph(graph), warps(warps), axes(graph.function), addresses(graph.function, axes) {
  for (const Node &node : graph.nodes) {
    bool computes = node.kind == Kind::Arithmetic && !node.results.empty();
    arithmetic.emplace_back(computes ? instructionsFor(node.op) : 0,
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

Traffic CostModel::trafficOf(const Node &access, const Encoding *encoding) {
  auto [entry, isNew] = traffic.try_emplace({&access, encoding});
  const LinearLayout *layout = graph.encodings.linear(encoding, access.type);
  Traffic &result = entry->second;
  if (!isNew || !layout)
    return result;

  Value pointers = access.op->getOperand(0);
  ArrayRef<int64_t> shape = access.type.getShape();
  for (unsigned axis = 0; axis < shape.size(); ++axis)
    result.width = std::max<unsigned>(
        result.width, std::min<int64_t>(layout->runLength(axisBits(shape, axis)),
                                        axes.vectorWidth(pointers, maskOf(access.op), axis)));
  // Of the warps that hold an element, all load it, but only one writes it.
  result.instructions = warps * layout->valuesPerThread() / result.width;
  double active = result.instructions / (access.kind == Kind::Write ? layout->warpCopies() : 1);

  AddressGuess::Samples samples = addresses.of(pointers);
  int64_t length = result.width * bytesOf(tt::getPointeeType(pointers.getType()));
  // The first instruction of the first warp, and the last of the last.
  for (uint32_t which : {0U, ~0U}) {
    SmallVector<int64_t, kLanes> starts;
    for (unsigned lane = 0; lane < kLanes; ++lane)
      starts.push_back(AddressGuess::at(samples, layout->element(which, lane, which) &
                                                     ~bitsOfFirst(*layout, result.width)) &
                       -length);
    llvm::sort(starts);
    result.lines += active / 2 * blocksTouched(starts, length, kLineBytes);
    result.sectors += active / 2 * blocksTouched(starts, length, kSectorBytes);
  }
  return result;
}

double CostModel::floorOf(const Node &node) {
  if (!node.isAccess())
    return 0;
  Value pointers = node.op->getOperand(0);
  int64_t distinct = node.type.getNumElements() >> llvm::popcount(constantBits(pointers));
  auto bytes = static_cast<double>(distinct * bytesOf(tt::getPointeeType(pointers.getType())));
  return kMemorySector * bytes / kSectorBytes;
}

double CostModel::ofReduction(const Node &node, const LinearLayout &layout) const {
  auto op = cast<tt::ReduceOp>(node.op);
  uint32_t bits = axisBits(node.type.getShape(), op.getAxis());
  double combine = instructionsIn(op.getCombineOp()), words = totalWords(op.getOperandTypes());
  double partials = layout.valuesPerThread(bits), step = combine + words * kShuffle;
  double perWarp = (layout.valuesPerThread() - partials) * combine +
                   partials * countAlong(layout.lanes, bits) * step;
  if (unsigned warpBits = countAlong(layout.warps, bits)) {
    auto results = static_cast<double>(node.type.getNumElements() >> llvm::popcount(bits));
    double rounds = std::max(1.0, results * (1U << warpBits) / (warps * kLanes));
    perWarp +=
        3 * kBarrier + 2 * (partials + rounds) * words * kSharedAccess + rounds * warpBits * step;
  }
  return warps * perWarp;
}

double CostModel::ofScan(const Node &node, const LinearLayout &layout) const {
  auto op = cast<tt::ScanOp>(node.op);
  uint32_t bits = axisBits(node.type.getShape(), op.getAxis());
  double combine = instructionsIn(op.getCombineOp()), words = totalWords(op.getOperandTypes());
  double values = layout.valuesPerThread();
  // Each run of neighbours in a thread is scanned alone, then across the lanes, then the warps.
  double runs = values / static_cast<double>(layout.runLength(bits));
  double perWarp = 2 * values * combine +
                   runs * (countAlong(layout.lanes, bits) + 1) * (combine + words * (kShuffle + 1));
  if (unsigned warpBits = countAlong(layout.warps, bits))
    perWarp += 2 * kBarrier + runs * (1U << warpBits) * (combine + words * (kSharedAccess + 1));
  return warps * perWarp;
}

/// Triton has swizzled the buffer for the fastest axis of the layout that it stores from.
double CostModel::ofSharedStore(const Node &node, const LinearLayout &layout) const {
  const Blocked &stock = node.stock->blocked;
  if (node.stock->kind != Encoding::Kind::Blocked)
    return warps * layout.valuesPerThread() * kSharedAccess;
  uint32_t bits = axisBits(node.type.getShape(), stock.order.front());
  double width =
      std::min<double>(layout.runLength(bits), 16.0 / static_cast<double>(bytesOf(node.type)));
  double conflicts = layout.lanes.front() & bits || width > 1 ? 1 : 4;
  return warps * layout.valuesPerThread() / width * kSharedAccess * conflicts;
}

double CostModel::ofNode(const Node &node, const Encoding *encoding, unsigned stride) {
  auto [instructions, ignored] = arithmetic[node.id];
  if (node.kind == Kind::Anchor || (node.kind == Kind::Arithmetic && instructions == 0))
    return 0;
  const LinearLayout *layout = graph.encodings.linear(encoding, node.type);
  if (!layout)
    return 0;

  switch (node.kind) {
  case Kind::Arithmetic:
    return warps * instructions * layout->valuesPerThread(ignored | bitsOfFirst(*layout, stride));
  case Kind::Carried:
    // Registers that stay live leave room for fewer warps.
    return warps * wordsOf(node.type) * layout->valuesPerThread() / 2;
  case Kind::Load:
  case Kind::Write: {
    Traffic use = trafficOf(node, encoding);
    double sector = node.kind == Kind::Load     ? kLoadedSector
                    : isa<tt::StoreOp>(node.op) ? kWrittenSector
                                                : kAtomicSector;
    return use.instructions * kAccess + use.lines * kLine + use.sectors * sector;
  }
  case Kind::SharedStore:
    return ofSharedStore(node, *layout);
  case Kind::Reduce:
    return ofReduction(node, *layout);
  case Kind::Scan:
    return ofScan(node, *layout);
  case Kind::Anchor:
    break;
  }
  return 0;
}

double CostModel::ofConversion(const Tensor &tensor, const Encoding *from, const Encoding *to) {
  RankedTensorType type = tensor.type();
  const LinearLayout *source = graph.encodings.linear(from, type);
  const LinearLayout *target = graph.encodings.linear(to, type);
  auto bytes = static_cast<double>(bytesOf(type));
  double spread = std::max(1.0, static_cast<double>(type.getNumElements()) / (warps * kLanes));
  double stored = source ? source->valuesPerThread() : spread;
  double loaded = target ? target->valuesPerThread() : spread;

  Movement movement = source && target ? movementBetween(*source, *target) : Movement::AcrossWarps;
  if (movement == Movement::WithinThread)
    return 0;
  // Triton shuffles if at most one bit moves between register and lane.
  if (movement == Movement::WithinWarp && llvm::count_if(target->lanes, [&](uint32_t basis) {
                                            return basis &&
                                                   !llvm::is_contained(source->lanes, basis);
                                          }) < 2)
    return warps * std::max(1.0, loaded * bytes / 4) * (kShuffle + 2);

  // A trip through shared memory. Only registers that both sides hold can move as a vector.
  unsigned common = !source || !target ? 0 : llvm::count_if(source->registers, [&](uint32_t basis) {
    return basis && llvm::is_contained(target->registers, basis);
  });
  double vector = std::min(static_cast<double>(1U << common), 16 / bytes);
  double perValue = kSharedAccess / vector + kSharedByte * kLanes * std::max(bytes, 4 / vector) +
                    (bytes < 4 ? 0.5 : 0);
  return warps * (2 * kBarrier + (stored + loaded) * perValue);
}

} // namespace tilewright::nvidia
