#include "CPU/Vector/Access.h"

#include "CPU/Vector/Shuffles.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilewright {
namespace {

using Predicate = Emitter::Predicate;
using Values = SmallVector<Value>;

class AccessEmitter {
public:
  AccessEmitter(Emitter &b, MemoryEmitter &memory, const Access &access, Type type)
      : b(b), memory(memory), access(access), type(type), bytes(elementBytes(type)),
        isReversed(access.stride == -bytes) {}

  Value load(Value other) {
    auto adjacent = [&](Value mask) -> Values {
      Value at = firstElement();
      if (access.lookahead && 2 * access.width * bytes >= Target::kCacheLineBytes)
        memory.prefetch(at, access.lookahead, access.width * bytes);
      return {inMemoryOrder(mask ? memory.maskedLoad(at, inMemoryOrder(mask), inMemoryOrder(other))
                                 : memory.load(type, at))};
    };
    return choose(type, adjacent,
                  [&]() -> Values { return {memory.gather(addresses(), access.mask, other)}; })[0];
  }

  void store(Value value) {
    auto adjacent = [&](Value mask) -> Values {
      if (mask)
        memory.maskedStore(inMemoryOrder(value), firstElement(), inMemoryOrder(mask));
      else
        storeOrStream(inMemoryOrder(value), firstElement());
      return {};
    };
    choose({}, adjacent, [&]() -> Values {
      memory.scatter(value, addresses(), access.mask);
      return {};
    });
  }

private:
  Values choose(TypeRange results, function_ref<Values(Value)> adjacent, Emitter::Side scattered) {
    if (!access.ramp || !access.ramp->stride ||
        (access.stride && access.stride != bytes && !isReversed))
      return scattered();
    Value isAdjacent = access.rampHolds;
    if (!access.stride)
      isAdjacent = b.both(isAdjacent, b.compare(Predicate::eq, access.ramp->stride, bytes));
    if (!access.mask || memory.canMask(type))
      return b.branch(isAdjacent, results, [&] { return adjacent(access.mask); }, scattered);
    if (access.isMaskPartial)
      return scattered();
    Value isFull = vector::ReductionOp::create(b, vector::CombiningKind::AND, access.mask);
    return b.branch(b.both(isAdjacent, isFull), results, [&] { return adjacent({}); }, scattered);
  }

  Value addresses() {
    Value lanes = access.addresses();
    return access.live ? b.select(access.live, lanes, splat(b, access.filler, access.width))
                       : lanes;
  }

  /// The pointer to the lowest of adjacent elements.
  Value firstElement() {
    Value origin = access.ramp->origin, step = b.i64(isReversed ? -bytes : bytes);
    if (access.live) {
      origin = b.select(access.live, origin, access.filler);
      step = b.select(access.live, step, b.i64(0));
    }
    return memory.pointer(b.add(origin, isReversed ? (1 - access.width) * bytes : 0),
                          b.mul(access.lane, step));
  }

  Value inMemoryOrder(Value vector) {
    if (!isReversed)
      return vector;
    return shuffle(b, vector, vector, access.width,
                   [&](int64_t lane) { return access.width - 1 - lane; });
  }

  void storeOrStream(Value value, Value at) {
    constexpr int64_t kAlignment = MemoryEmitter::kStreamAlignment;
    Value streams = b.boolean(false);
    // Lanes advance by whole vectors, so the origin's alignment is that of every step.
    if (access.streams && !isReversed && access.width * bytes >= 2 * kAlignment)
      streams =
          b.both(access.streams,
                 b.compare(Predicate::eq, b.both(access.ramp->origin, b.i64(kAlignment - 1)), 0));
    b.branch(
        streams, {},
        [&]() -> Values {
          memory.stream(value, at);
          return {};
        },
        [&]() -> Values {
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
