// LLVM adds neighbouring 16-bit integers in one instruction, and wider accesses give a thread such
// neighbours. If only one of the two sums is used, ptxas before 13.3 may replace a constant operand
// with 0.

#include "GPU/Workarounds/Workarounds.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

using namespace mlir;

namespace tilewright::nvidia {

std::string splitPackedAdditions(StringRef ptx) {
  llvm::Regex addition("^[ \t]*add\\.[su]16x2[ \t]+(%r[0-9]+), ([^,;]+), ([^,;]+);$");
  std::string split;
  for (StringRef line : llvm::split(ptx, '\n')) {
    SmallVector<StringRef> parts;
    if (line.contains("16x2") && addition.match(line, &parts))
      split += llvm::formatv("\t{{ .reg .b16 x<4>; mov.b32 {{x0, x1}, {1}; mov.b32 {{x2, x3}, {2}; "
                             "add.s16 x0, x0, x2; add.s16 x1, x1, x3; mov.b32 {0}, {{x0, x1}; }",
                             parts[1], parts[2], parts[3]);
    else
      split += line;
    split += '\n';
  }
  split.pop_back();
  return split;
}

} // namespace tilewright::nvidia
