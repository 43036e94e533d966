#include "GPU/Layout/Encoding.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Value.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tilewright::nvidia {

using PerAxis = Blocked::PerAxis;

/// Empty unless `attribute` is a list of integers.
static PerAxis integers(Attribute attribute) {
  auto array = dyn_cast_or_null<ArrayAttr>(attribute);
  if (!array || !llvm::all_of(array, llvm::IsaPred<IntegerAttr>))
    return {};
  return llvm::map_to_vector<4>(array.getAsRange<IntegerAttr>(),
                                [](IntegerAttr entry) { return entry.getInt(); });
}

static int64_t integer(DictionaryAttr fields, StringRef name) {
  auto field = fields.getAs<IntegerAttr>(name);
  return field ? field.getInt() : -1;
}

static bool areCounts(ArrayRef<int64_t> counts, size_t rank) {
  return counts.size() == rank && llvm::all_of(counts, [](int64_t count) {
           return count > 0 && count <= 1024 && llvm::isPowerOf2_64(count);
         });
}

static bool isWellFormed(const Blocked &fields) {
  size_t rank = fields.order.size();
  return rank > 0 && areCounts(fields.sizePerThread, rank) &&
         areCounts(fields.threadsPerWarp, rank) && areCounts(fields.warpsPerCTA, rank) &&
         std::ranges::is_permutation(fields.order, llvm::to_vector(llvm::seq<int64_t>(rank)));
}

static std::string list(ArrayRef<int64_t> values) {
  return llvm::formatv("[{0}]", llvm::make_range(values.begin(), values.end()));
}

bool Encoding::hasWholeRowsInWarps() const {
  if (kind != Kind::Mma)
    return parent && parent->hasWholeRowsInWarps();
  PerAxis warps = integers(fields.get("warpsPerCTA"));
  return warps.size() == 2 && warps[1] == 1;
}

std::string Encoding::describe() const {
  if (kind == Kind::Slice)
    return llvm::formatv("slice {0} of {1}", slicedAxis, parent->describe());
  if (kind == Kind::Blocked)
    return llvm::formatv("blocked {0} x {1} x {2} order {3}", list(blocked.sizePerThread),
                         list(blocked.threadsPerWarp), list(blocked.warpsPerCTA),
                         list(blocked.order));
  auto opaque = dyn_cast_or_null<OpaqueAttr>(attribute);
  return opaque ? opaque.getAttrData().split('<').first.str() : "unknown";
}

namespace {

/// Hands out the bits of each coordinate in turn, from the lowest.
class LayoutBuilder {
public:
  explicit LayoutBuilder(ArrayRef<int64_t> shape) : shape(shape), covered(shape.size(), 1) {}

  /// Spreads the next `count` positions of `axis` over new bases. Past its end they replicate.
  void spread(Bases &bases, size_t axis, int64_t count) {
    for (; count > 1; count /= 2, covered[axis] *= 2)
      bases.push_back(indexOf(axis, covered[axis]));
  }

  uint32_t indexOf(size_t axis, int64_t coordinate) const {
    uint32_t bits = axisBits(shape, axis);
    return (coordinate * (bits & -bits)) & bits;
  }

  /// Repeats the tile in further registers until it covers the tensor.
  LinearLayout finish(ArrayRef<int64_t> order) {
    for (int64_t axis : order)
      spread(layout.registers, axis, shape[axis] / covered[axis]);
    return layout;
  }

  LinearLayout layout;

private:
  ArrayRef<int64_t> shape;
  PerAxis covered;
};

} // namespace

static std::optional<LinearLayout> blockedLayout(const Blocked &fields, ArrayRef<int64_t> shape) {
  if (fields.order.size() != shape.size())
    return std::nullopt;
  LayoutBuilder builder(shape);
  for (int64_t axis : fields.order) {
    builder.spread(builder.layout.registers, axis, fields.sizePerThread[axis]);
    builder.spread(builder.layout.lanes, axis, fields.threadsPerWarp[axis]);
    builder.spread(builder.layout.warps, axis, fields.warpsPerCTA[axis]);
  }
  return builder.finish(fields.order);
}

static std::optional<LinearLayout> explicitLayout(DictionaryAttr fields, ArrayRef<int64_t> shape) {
  LayoutBuilder builder(shape);
  auto read = [&](StringRef name, Bases &bases) {
    auto entries = fields.getAs<ArrayAttr>(name);
    return entries && llvm::all_of(entries, [&](Attribute entry) {
             PerAxis coordinates = integers(entry);
             if (coordinates.size() != shape.size())
               return false;
             uint32_t &basis = bases.emplace_back(0);
             for (auto [axis, coordinate] : llvm::enumerate(coordinates))
               basis |= builder.indexOf(axis, coordinate);
             return true;
           });
  };
  LinearLayout &layout = builder.layout;
  if (!read("register", layout.registers) || !read("lane", layout.lanes) ||
      !read("warp", layout.warps))
    return std::nullopt;
  Bases all =
      llvm::to_vector<6>(llvm::concat<uint32_t>(layout.registers, layout.lanes, layout.warps));
  if (int64_t{1} << rankOf(all) != ShapedType::getNumElements(shape))
    return std::nullopt;
  return layout;
}

/// The accumulator of a tensor core, or its operand `a` (0) or `b` (1). In each fragment a thread
/// holds `width` neighbours, 4 lanes cover the inner axis, and 8 the outer.
static std::optional<LinearLayout> tensorCoreLayout(DictionaryAttr mma, ArrayRef<int64_t> shape,
                                                    std::optional<int64_t> operand, int64_t width) {
  size_t rank = shape.size();
  PerAxis warps = integers(mma.get("warpsPerCTA")), tile = integers(mma.get("instrShape"));
  int64_t version = integer(mma, "versionMajor");
  if (rank < 2 || !areCounts(warps, rank) || !areCounts(width, 1) || tile.size() < 2 ||
      (version != 2 && version != 3))
    return std::nullopt;

  auto order = llvm::to_vector<4>(llvm::reverse(llvm::seq<int64_t>(rank)));
  PerAxis warpOrder = order;
  if (version == 3)
    std::swap(warpOrder[0], warpOrder[1]);
  if (operand == 1)
    std::swap(order[0], order[1]);
  int64_t inner = order[0], outer = order[1];
  int64_t columns = operand ? 8 * width : tile[version == 3 ? 1 : tile.size() - 1];

  LayoutBuilder builder(shape);
  LinearLayout &layout = builder.layout;
  builder.spread(layout.registers, inner, width);
  builder.spread(layout.lanes, inner, 4);
  builder.spread(layout.lanes, outer, 8);
  builder.spread(layout.registers, outer, operand == 1 ? 1 : 2);
  builder.spread(layout.registers, inner, columns / (4 * width));
  for (int64_t axis : warpOrder) {
    if (operand && axis == inner)
      layout.warps.append(llvm::Log2_64(warps[axis]), 0);
    else
      builder.spread(layout.warps, axis, warps[axis]);
  }
  return builder.finish(order);
}

static std::optional<LinearLayout> toLinear(const Encoding &encoding, ArrayRef<int64_t> shape) {
  using enum Encoding::Kind;
  switch (encoding.kind) {
  case Blocked:
    return blockedLayout(encoding.blocked, shape);
  case Linear:
    return explicitLayout(encoding.fields, shape);
  case Mma:
    return tensorCoreLayout(encoding.fields, shape, std::nullopt, 2);
  case DotOperand:
    return tensorCoreLayout(encoding.parent->fields, shape, integer(encoding.fields, "opIdx"),
                            integer(encoding.fields, "kWidth"));
  case Slice: {
    if (encoding.slicedAxis > shape.size())
      return std::nullopt;
    PerAxis parentShape(shape);
    parentShape.insert(parentShape.begin() + encoding.slicedAxis, 1);
    std::optional<LinearLayout> layout = toLinear(*encoding.parent, parentShape);
    if (layout)
      llvm::erase(layout->registers, 0U);
    return layout;
  }
  case Unknown:
    break;
  }
  return std::nullopt;
}

const Encoding *Encodings::get(Attribute attribute) {
  if (const Encoding *known = byAttribute.lookup(attribute))
    return known;
  Encoding &encoding = encodings.emplace_back();
  encoding.attribute = attribute;
  byAttribute[attribute] = &encoding;

  auto opaque = dyn_cast_or_null<OpaqueAttr>(attribute);
  if (!opaque || opaque.getDialectNamespace() != "ttg")
    return &encoding;
  auto [name, body] = opaque.getAttrData().split('<');
  using enum Encoding::Kind;
  Encoding::Kind kind = llvm::StringSwitch<Encoding::Kind>(name)
                            .Case("blocked", Blocked)
                            .Case("slice", Slice)
                            .Case("linear", Linear)
                            .Case("nvidia_mma", Mma)
                            .Case("dot_op", DotOperand)
                            .Default(Unknown);
  if (kind == Unknown || !body.consume_back(">"))
    return &encoding;
  ScopedDiagnosticHandler silence(context, [](Diagnostic &) {});
  auto fields = dyn_cast_or_null<DictionaryAttr>(parseAttribute(body, context));
  if (!fields)
    return &encoding;

  encoding.fields = fields;
  encoding.blocked = {integers(fields.get("sizePerThread")), integers(fields.get("threadsPerWarp")),
                      integers(fields.get("warpsPerCTA")), integers(fields.get("order"))};
  if (kind == Slice || kind == DotOperand)
    encoding.parent = get(fields.get("parent"));
  encoding.slicedAxis = integer(fields, "dim");
  // A further field of a blocked encoding spreads it over a cluster, or is new to us.
  bool isStrange = (kind == Blocked && (fields.size() != 4 || !isWellFormed(encoding.blocked))) ||
                   (kind == DotOperand && encoding.parent->kind != Mma);
  encoding.kind = isStrange ? Unknown : kind;
  if (kind == Slice)
    slices.try_emplace({encoding.parent, encoding.slicedAxis}, &encoding);
  return &encoding;
}

const Encoding *Encodings::of(Value tensor) {
  return get(cast<RankedTensorType>(tensor.getType()).getEncoding());
}

const Encoding *Encodings::fromText(StringRef text) {
  return get(OpaqueAttr::get(StringAttr::get(context, "ttg"), text, NoneType::get(context)));
}

const Encoding *Encodings::blocked(const Blocked &fields) {
  return fromText("blocked<{sizePerThread = " + list(fields.sizePerThread) + ", threadsPerWarp = " +
                  list(fields.threadsPerWarp) + ", warpsPerCTA = " + list(fields.warpsPerCTA) +
                  ", order = " + list(fields.order) + "}>");
}

const Encoding *Encodings::slice(const Encoding *parent, unsigned axis) {
  if (const Encoding *known = slices.lookup({parent, axis}))
    return known;
  auto opaque = dyn_cast_or_null<OpaqueAttr>(parent->attribute);
  if (!opaque)
    return get(nullptr);
  return fromText("slice<{dim = " + std::to_string(axis) + ", parent = #" +
                  opaque.getDialectNamespace().str() + "." + opaque.getAttrData().str() + "}>");
}

const Encoding *Encodings::transposed(const Encoding *source, ArrayRef<int32_t> order) {
  const Blocked &before = source->blocked;
  if (source->kind != Encoding::Kind::Blocked || before.order.size() != order.size())
    return nullptr;
  Blocked after;
  for (auto [position, axis] : llvm::enumerate(order)) {
    after.sizePerThread.push_back(before.sizePerThread[axis]);
    after.threadsPerWarp.push_back(before.threadsPerWarp[axis]);
    after.warpsPerCTA.push_back(before.warpsPerCTA[axis]);
    after.order.push_back(llvm::find(order, before.order[position]) - order.begin());
  }
  return blocked(after);
}

const LinearLayout *Encodings::linear(const Encoding *encoding, RankedTensorType type) {
  auto [entry, isNew] = linears.try_emplace({encoding, type}, nullptr);
  if (isNew)
    if (std::optional<LinearLayout> layout = toLinear(*encoding, type.getShape()))
      entry->second = &layouts.emplace_back(*layout);
  return entry->second;
}

} // namespace tilewright::nvidia
