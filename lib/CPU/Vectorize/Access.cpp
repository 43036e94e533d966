#include "CPU/Vectorize/Access.h"

#include "CPU/Prefetch/Lines.h"
#include "CPU/Vectorize/Shuffles.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilewright {
namespace {

using Predicate = Emitter::Predicate;
using Fullness = Access::Fullness;
using Values = SmallVector<Value>;

/// Unmasked loads whose lanes lie up to this many elements apart pick them from whole vectors.
constexpr int64_t kWidestInterleaving = 4;

class AccessEmitter {
public:
  AccessEmitter(Emitter &b, MemoryEmitter &memory, const Access &access, Type type)
      : b(b), memory(memory), access(access), type(type), bytes(elementBytes(type)),
        isReversed(access.stride == -bytes) {}

  Value load(Value other) {
    auto adjacent = [&](Value mask) -> Values {
      Value at = firstElement();
      prefetchBeyond(at);
      return {inMemoryOrder(mask ? memory.maskedLoad(at, inMemoryOrder(mask), inMemoryOrder(other))
                                 : memory.load(type, at))};
    };
    return choose(type, adjacent, [&]() -> Values {
      if (!isEvenlySpaced())
        return {access.offsets ? permuteOrGather(other) : gather(other)};
      int64_t step = access.stride.value_or(0) / bytes;
      if (step > 1 && step <= kWidestInterleaving && step * bytes == access.stride)
        return {deinterleave(step)};
      return {memory.loadLanes(type, spacedPointers())};
    })[0];
  }

  void store(Value value) {
    auto adjacent = [&](Value mask) -> Values {
      auto whole = [&]() -> Values {
        storeOrStream(inMemoryOrder(value), firstElement());
        return {};
      };
      if (!mask)
        return whole();
      // Some processors take dozens of cycles over a masked store.
      Value isWhole = access.fullness == Fullness::Likely ? isFull() : b.boolean(false);
      return b.branch(isWhole, {}, whole, [&]() -> Values {
        memory.maskedStore(inMemoryOrder(value), firstElement(), inMemoryOrder(mask));
        return {};
      });
    };
    choose({}, adjacent, [&]() -> Values {
      if (isEvenlySpaced())
        memory.storeLanes(value, spacedPointers());
      else
        memory.scatter(value, addresses(), access.mask);
      return {};
    });
  }

private:
  Values choose(TypeRange results, function_ref<Values(Value)> adjacent, Emitter::Side scattered) {
    if (!access.ramp || !access.ramp->stride ||
        (access.stride.value_or(bytes) != bytes && !isReversed))
      return scattered();
    Value isAdjacent = access.rampHolds;
    if (!access.stride)
      isAdjacent = b.both(isAdjacent, b.compare(Predicate::eq, access.ramp->stride, bytes));
    Value mask = access.mask;
    if (mask && !memory.canMask(type)) {
      if (access.fullness == Fullness::Unlikely)
        return scattered();
      isAdjacent = b.both(isAdjacent, isFull());
      mask = {};
    }
    access.form = {.hasVectors = true, .hasMask = !!access.mask, .hasMaskedVectors = !!mask};
    return b.branch(isAdjacent, results, [&] { return adjacent(mask); }, scattered);
  }

  void prefetchBeyond(Value at) {
    int64_t size = access.width * bytes;
    if (!access.lookahead || isReversed || 2 * size < Target::kCacheLineBytes)
      return;
    // Steps of half a line come by every line anyway.
    if (access.isShortRow && size >= Target::kCacheLineBytes)
      prefetchRow(b, at, access.lookahead, size);
    else
      prefetchLines(b, at, access.lookahead, size);
  }

  Value all(Value mask) { return vector::ReductionOp::create(b, vector::CombiningKind::AND, mask); }
  Value isFull() { return all(access.mask); }

  Value gather(Value other) { return memory.gather(addresses(), access.mask, other); }

  /// Loads the vector that begins at the lowest live lane, if it holds all the others. It may reach
  /// past them, so it must stay within that lane's page.
  Value permuteOrGather(Value other) {
    access.form.fallback = AccessForm::Fallback::Permute;
    auto [base, offsets, lowest] = access.offsets();
    Type lanes = offsets.getType();
    int64_t largest = llvm::maxIntN(elementBits(lanes));
    if (!lowest)
      lowest = vector::ReductionOp::create(
          b, vector::CombiningKind::MINSI,
          access.mask ? b.select(access.mask, offsets, b.integer(lanes, largest)) : offsets);
    Value indices = b.sub(offsets, splat(b, lowest, access.width));
    Value isNear = b.compare(Predicate::eq, b.both(indices, b.integer(lanes, -access.width)), 0);
    Value fits = all(access.mask ? b.either(isNear, b.negate(access.mask)) : isNear);
    // The lowest offset is this large only if no lane is live, or if the offsets wrap.
    fits = b.both(fits, b.compare(Predicate::slt, lowest, largest - access.width));

    Value first = b.add(base, b.mul(b.resize(lowest, b.getI64Type()), bytes));
    Value inPage = b.both(first, b.i64(Target::kSmallestPageBytes - 1));
    fits = b.both(
        fits, b.compare(Predicate::ule, inPage, Target::kSmallestPageBytes - access.width * bytes));
    if (access.live) {
      first = b.select(access.live, first, access.filler);
      fits = b.either(fits, b.negate(access.live));
    }
    auto pick = [&]() -> Values {
      Value at = memory.pointer(first);
      prefetchBeyond(at);
      Value picked = memory.permute(memory.load(type, at), indices);
      return {access.mask ? b.select(access.mask, picked, other) : picked};
    };
    return b.branch(fits, type, pick, [&]() -> Values { return {gather(other)}; })[0];
  }

  Value addresses() {
    Value lanes = access.addresses();
    return access.live ? b.select(access.live, lanes, splat(b, access.filler, access.width))
                       : lanes;
  }

  bool isEvenlySpaced() {
    return access.ramp && access.ramp->stride && !access.mask &&
           matchPattern(access.rampHolds, m_One());
  }

  /// The pointer to the element `lanes` after the first lane's, on a ramp of `stride`.
  Value elementAt(Value stride, int64_t lanes) {
    Value origin = access.ramp->origin;
    if (access.live) {
      origin = b.select(access.live, origin, access.filler);
      // A constant stride saves a multiplication in each step, if the filler is long enough for it.
      if (!access.isShortRow || getConstantIntValue(stride) != bytes)
        stride = b.select(access.live, stride, b.i64(0));
    }
    return memory.pointer(origin, b.mul(b.add(access.lane, lanes), stride));
  }

  /// The pointer to the lowest of adjacent elements.
  Value firstElement() {
    return elementAt(b.i64(isReversed ? -bytes : bytes), isReversed ? access.width - 1 : 0);
  }

  Values spacedPointers() {
    return llvm::map_to_vector(llvm::seq(access.width),
                               [&](int64_t lane) { return elementAt(access.ramp->stride, lane); });
  }

  /// Picks every `step`th element from whole vectors. The gaps lie between live elements and are
  /// far smaller than a page, so they can be read; the last vector stops at the last lane.
  Value deinterleave(int64_t step) {
    access.form.fallback = AccessForm::Fallback::Deinterleave;
    int64_t width = access.width, span = (width - 1) * step + 1;
    Value first = elementAt(access.ramp->stride, 0), picked = b.zero(type);
    for (int64_t next = 0; next < span; next += width) {
      int64_t start = std::min(next, span - width);
      Value part = memory.load(type, memory.advance(first, b.i64(start * bytes)));
      picked = shuffle(b, picked, part, width, [&](int64_t lane) {
        int64_t at = lane * step - start;
        return at >= 0 && at < width ? width + at : lane;
      });
    }
    return picked;
  }

  Value inMemoryOrder(Value vector) {
    if (!isReversed)
      return vector;
    return shuffle(b, vector, vector, access.width,
                   [&](int64_t lane) { return access.width - 1 - lane; });
  }

  void storeOrStream(Value value, Value at) {
    constexpr int64_t kSmallestStream = 16;
    // Streaming to part of a line is slow, and a short row would often do it.
    int64_t size = access.width * bytes;
    int64_t alignment = access.isShortRow ? Target::kCacheLineBytes : kSmallestStream;
    Value streams = b.boolean(false);
    if (access.streams && !isReversed && size >= 2 * kSmallestStream) {
      Value sample = b.add(access.ramp->origin, b.mul(access.phase, bytes));
      streams =
          b.both(access.streams, b.compare(Predicate::eq, b.both(sample, b.i64(alignment - 1)), 0));
    }
    b.branch(
        streams, {},
        [&]() -> Values {
          memory.stream(value, at, std::min(alignment, size));
          return {};
        },
        [&]() -> Values {
          prefetchBeyond(at);
          memory.store(value, at);
          return {};
        });
  }

  Emitter &b;
  MemoryEmitter &memory;
  const Access &access;
  Type type;
  int64_t bytes;
  bool isReversed;
};

} // namespace

Value emitLoad(Emitter &b, MemoryEmitter &memory, const Access &access, Value other) {
  return AccessEmitter(b, memory, access, other.getType()).load(other);
}

void emitStore(Emitter &b, MemoryEmitter &memory, const Access &access, Value value) {
  AccessEmitter(b, memory, access, value.getType()).store(value);
}

} // namespace tilewright
