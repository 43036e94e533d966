// Shuffles are quick only within a part of a register. So each register is loaded in groups from
// different rows, and then all groups are transposed at once by rounds of interleaving.

#include "CPU/Vectorize/Vectorize.h"

#include "CPU/Memory/Strides.h"
#include "CPU/Vectorize/Memory.h"
#include "CPU/Vectorize/Shuffles.h"
#include "CPU/Vectorize/Tiles.h"
#include "Dialect/Generics.h"

using namespace mlir;

namespace tilewright {

static Value concatenate(Emitter &b, ArrayRef<Value> parts) {
  if (parts.size() == 1)
    return parts[0];
  Value low = concatenate(b, parts.take_front(parts.size() / 2));
  Value high = concatenate(b, parts.take_back(parts.size() / 2));
  return shuffle(b, low, high, 2 * widthOf(low), [](int64_t lane) { return lane; });
}

/// Transposes each square of `rows.size()` lanes.
static SmallVector<Value> transposeGroups(Emitter &b, SmallVector<Value> rows) {
  int64_t group = static_cast<int64_t>(rows.size()), width = widthOf(rows[0]);
  for (int64_t done = 1; done < group; done *= 2) {
    SmallVector<Value> next;
    for (int64_t row = 0; row < group / 2; ++row)
      for (int64_t start : {int64_t{0}, group / 2})
        next.push_back(shuffle(b, rows[row], rows[row + group / 2], width, [&](int64_t lane) {
          return lane % 2 * width + lane / group * group + start + lane % group / 2;
        }));
    rows = next;
  }
  return rows;
}

void vectorizeTranspose(linalg::TransposeOp op, const Target &target) {
  Emitter b(op);
  MemoryEmitter memory(b, target);
  Value input = op.getInput(), output = op.getInit();
  auto [rows, columns, bytes] = TransposedAxes(op);
  int64_t height = shapeOf(output)[rows], width = shapeOf(output)[columns];
  Type element = b.getIntegerType(8 * bytes);
  auto at = [&](Value buffer, int64_t row, int64_t column) {
    return memory.pointer(memory.addressOf(buffer),
                          b.add(b.mul(byteStride(b, buffer, rows), row), column * bytes));
  };

  // A few rows, as when operands are packed, are interleaved by one shuffle.
  if ((width == 2 || (width == 4 && bytes == 1)) &&
      getConstantIntValue(byteStride(b, output, rows)) == width * bytes) {
    Value all =
        concatenate(b, llvm::map_to_vector(llvm::seq(width), [&](int64_t row) {
                      return memory.load(VectorType::get(height, element), at(input, row, 0));
                    }));
    memory.store(shuffle(b, all, all, width * height,
                         [&](int64_t lane) { return lane % width * height + lane / width; }),
                 at(output, 0, 0));
    return op.erase();
  }

  int64_t group = std::min({target.tuning.shuffleBytes / bytes, height, width});
  auto groupType = VectorType::get(group, element);
  for (int64_t first = 0; first < height; first += group) {
    SmallVector<Value> loaded;
    for (int64_t row = 0; row < group; ++row) {
      SmallVector<Value> parts;
      for (int64_t part = 0; part < width; part += group)
        parts.push_back(memory.load(groupType, at(input, part + row, first)));
      loaded.push_back(concatenate(b, parts));
    }
    for (auto [row, vector] : llvm::enumerate(transposeGroups(b, loaded)))
      memory.store(vector, at(output, first + static_cast<int64_t>(row), 0));
  }
  op.erase();
}

} // namespace tilewright
