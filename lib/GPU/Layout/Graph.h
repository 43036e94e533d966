// The tensors of a kernel, with its conversions taken out.
//
// A node is whatever has one layout to choose: an operation, or one value that a loop or branch
// carries. The encodings of its operands and results follow from that layout. Wherever a node
// wants a tensor in another encoding than its producer gives, a conversion is implied.
//
// Index arithmetic need have no layout of its own: it can be recomputed for each user.

#pragma once

#include "GPU/Layout/Encoding.h"

#include "mlir/IR/Operation.h"

#include <deque>

namespace tilewright::nvidia {

struct Node;

/// How often code runs. `likely` takes a loop of unknown length to be long, `least` to run once.
struct Frequency {
  double likely = 1, least = 1;
};

/// How the encoding of an operand or result follows from its node's layout.
enum class Port : uint8_t { Same, Sliced, Transposed };

struct Tensor {
  mlir::Value value;
  Node *producer;
  Port port;
  Frequency frequency;
  /// Each user, with the position of this tensor among its inputs.
  llvm::SmallVector<std::pair<Node *, unsigned>, 2> users = {};
  /// A float product, perhaps reshaped.
  bool isProduct = false;
  unsigned id = 0;

  mlir::RankedTensorType type() const { return cast<mlir::RankedTensorType>(value.getType()); }
};

struct Input {
  mlir::OpOperand *operand;
  Port port;
  Tensor *source = nullptr;
  /// A pointer or a mask, of which a vector access reads only the first element.
  bool isAddress = false;
};

struct Node {
  enum class Kind : uint8_t { Arithmetic, Carried, Load, Write, SharedStore, Reduce, Scan, Anchor };

  Kind kind;
  mlir::Operation *op;
  /// Of the tensor that has the node's own layout, as the kernel came.
  mlir::RankedTensorType type;
  const Encoding *stock;
  Frequency frequency;
  llvm::SmallVector<Input, 3> inputs = {};
  llvm::SmallVector<Tensor *, 1> results = {};
  unsigned id = 0;

  bool isPinned = false;
  /// Pure, and made of ranges, constants and scalars alone.
  bool isIndex = false;
  /// Some result goes through a conversion, as the kernel came.
  bool isConverted = false;
  /// An index that is converted, or is made from one that is.
  bool followsConversion = false;

  bool isAccess() const { return kind == Kind::Load || kind == Kind::Write; }
  bool crossesLanes() const { return kind == Kind::Reduce || kind == Kind::Scan; }
};

class Graph {
public:
  /// Every tensor in `function` must have sizes that are powers of two.
  Graph(mlir::Operation *function, Encodings &encodings);

  /// The tensor that `value` holds, in whichever layout. Equal index expressions share one.
  Tensor *tensorOf(mlir::Value value) const { return byValue.lookup(unconverted(value)); }

  /// The encoding at `port` when `node` has `layout`, and the reverse. Null if there is none.
  const Encoding *atPort(const Node &node, Port port, const Encoding *layout) const;
  const Encoding *layoutFor(const Node &node, Port port, const Encoding *encoding) const;

  static mlir::Value unconverted(mlir::Value value);

  mlir::Operation *function;
  Encodings &encodings;
  /// In program order.
  std::deque<Node> nodes;
  std::deque<Tensor> tensors;
  /// Arithmetic on no tensor.
  std::vector<std::pair<mlir::Operation *, Frequency>> scalars;

private:
  friend class GraphBuilder;
  llvm::DenseMap<mlir::Value, Tensor *> byValue;
};

} // namespace tilewright::nvidia
