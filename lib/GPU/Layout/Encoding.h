#pragma once

#include "GPU/Layout/LinearLayout.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"

#include <deque>
#include <optional>

namespace tilewright::nvidia {

/// The fields of `#ttg.blocked`. `order` lists the axes, fastest first.
struct Blocked {
  using PerAxis = llvm::SmallVector<int64_t, 4>;
  PerAxis sizePerThread, threadsPerWarp, warpsPerCTA, order;
};

/// One of Triton's tensor encodings. There is one object for each attribute, so compare pointers.
struct Encoding {
  enum class Kind : uint8_t { Blocked, Slice, Linear, Mma, DotOperand, Unknown };

  mlir::Attribute attribute;
  Kind kind = Kind::Unknown;
  mlir::DictionaryAttr fields;
  Blocked blocked;
  /// Of a slice or a dot operand.
  const Encoding *parent = nullptr;
  /// The parent's axis that a slice lacks.
  unsigned slicedAxis = 0;

  /// The kind of what is left when slices are peeled off.
  Kind rootKind() const { return kind == Kind::Slice ? parent->rootKind() : kind; }

  /// Whether this is a tensor core's layout, or derives from one, in which no row is shared by
  /// two warps.
  bool hasWholeRowsInWarps() const;

  /// A short form for remarks.
  std::string describe() const;
};

/// Reads and makes encodings, which our `ttg` dialect holds as opaque text.
class Encodings {
public:
  explicit Encodings(mlir::MLIRContext *context) : context(context) {}

  const Encoding *get(mlir::Attribute attribute);
  const Encoding *of(mlir::Value tensor);
  const Encoding *blocked(const Blocked &fields);
  const Encoding *slice(const Encoding *parent, unsigned axis);

  /// The encoding of `tt.trans`'s result. Null unless `source` is blocked.
  const Encoding *transposed(const Encoding *source, llvm::ArrayRef<int32_t> order);

  /// Null for an encoding that we do not know, or that does not fit the shape of `type`.
  const LinearLayout *linear(const Encoding *encoding, mlir::RankedTensorType type);

private:
  const Encoding *fromText(llvm::StringRef text);

  mlir::MLIRContext *context;
  std::deque<Encoding> encodings;
  std::deque<LinearLayout> layouts;
  llvm::DenseMap<mlir::Attribute, const Encoding *> byAttribute;
  llvm::DenseMap<std::pair<const Encoding *, unsigned>, const Encoding *> slices;
  llvm::DenseMap<std::pair<const Encoding *, mlir::Type>, const LinearLayout *> linears;
};

} // namespace tilewright::nvidia
