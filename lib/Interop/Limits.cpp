#include "Interop/Limits.h"

#include "Interop/Tokens.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/MemoryBufferRef.h"

using namespace mlir;

namespace tilewright {

/// In generic form each loop or branch takes two.
static constexpr int64_t kDeepestBrackets = 512;
static constexpr int64_t kLongestExpansion = 1 << 20;
static constexpr int64_t kMostElements = int64_t(1) << 31;

using Definitions = llvm::StringMap<StringRef>;

/// `text` without the blanks and comments at its start.
static StringRef skipBlanks(StringRef text) {
  while ((text = text.ltrim()).starts_with("//"))
    text = text.drop_front(firstToken(text).size());
  return text;
}

/// The first token or group of `text`, with an alias resolved.
static StringRef firstValue(StringRef text, const Definitions &definitions) {
  StringRef value = firstGroup(skipBlanks(text));
  return definitions.contains(value) ? definitions.lookup(value) : value;
}

/// `rest` follows the name of a `linalg.generic`.
static bool hasReadableIterators(StringRef rest, const Definitions &definitions) {
  StringRef entries = firstValue(rest, definitions).substr(1), list;
  for (StringRef piece; !entries.empty(); entries = entries.drop_front(piece.size()))
    if ((piece = firstGroup(entries)).trim('"') == "iterator_types")
      list = firstValue(entries.split('=').second, definitions);
  if (!list.consume_front("[") || !list.consume_back("]"))
    return true;
  for (StringRef piece; !(list = list.ltrim(", \t\n")).empty();
       list = list.drop_front(piece.size()))
    if (piece = firstGroup(list);
        !piece.starts_with("//") && !firstValue(piece, definitions).starts_with("\""))
      return false;
  return true;
}

static bool startsWithAxes(StringRef text) {
  auto consume = [&](StringRef mark) { return (text = skipBlanks(text)).consume_front(mark); };
  if (!consume("["))
    return false;
  if (consume("]"))
    return true;
  do {
    int64_t axis = 0;
    if ((text = skipBlanks(text)).consumeInteger(10, axis))
      return false;
  } while (consume(","));
  return consume("]");
}

/// What MLIR's parsers of linalg take for granted, if the text breaks it at `token`.
static StringRef brokenAssumption(StringRef previous, StringRef token, StringRef rest,
                                  const Definitions &definitions) {
  if (token == "linalg.generic" && !hasReadableIterators(rest, definitions))
    return "the iterator types of 'linalg.generic' must be strings";
  bool isKey = llvm::is_contained({"{", "<", ","}, previous);
  if ((token == "dimensions" || token == "permutation") && !isKey &&
      (rest = skipBlanks(rest)).consume_front("=") && !startsWithAxes(rest))
    return "expected a list of axes";
  return {};
}

LogicalResult checkTextLimits(StringRef text, StringRef name, MLIRContext &context) {
  if (isBytecode({text, name}))
    return success();
  struct Alias {
    int64_t depth = 0, ownBytes = 0, borrowedBytes = 0;
  };
  llvm::StringMap<Alias> aliases;
  Definitions definitions;
  StringRef defined, previous;
  Alias line;
  int64_t depth = 0;
  bool startsLine = true;
  for (StringRef rest = text, token; !rest.empty(); rest = rest.drop_front(token.size())) {
    token = firstToken(rest);
    bool isSymbol = token.front() == '#' || token.front() == '!';
    // Malformed text may define an alias inside brackets, and is normalized all the same.
    bool defines = isSymbol && startsLine && rest.drop_front(token.size()).ltrim().starts_with("=");
    startsLine = token == "\n" || (startsLine && token.trim().empty());
    if (defines || (token == "\n" && depth == 0)) {
      if (!defined.empty())
        aliases[defined] = line;
      defined = defines ? token : StringRef();
      line = {};
    }
    if (defines)
      definitions[token] = firstValue(rest.split('=').second, definitions);
    // The `<=` of an integer set opens nothing.
    depth = std::max<int64_t>(depth + (rest.starts_with("<=") ? 0 : depthChange(token)), 0);
    Alias used = isSymbol ? aliases.lookup(token) : Alias();
    line.depth = std::max(line.depth, depth + used.depth);
    line.ownBytes += std::ssize(token);
    line.borrowedBytes += used.ownBytes + used.borrowedBytes;

    bool isDeep = depth + used.depth > kDeepestBrackets;
    StringRef broken = brokenAssumption(previous, token, rest.substr(token.size()), definitions);
    if (!skipBlanks(token).empty())
      previous = token;
    if (!isDeep && broken.empty() && (defined.empty() || line.borrowedBytes <= kLongestExpansion))
      continue;
    StringRef before = text.drop_back(rest.size());
    InFlightDiagnostic error = emitError(FileLineColLoc::get(&context, name, before.count('\n') + 1,
                                                             before.size() - before.rfind('\n')));
    if (!broken.empty())
      return error << broken;
    if (isDeep)
      return error << "the IR nests more than " << kDeepestBrackets << " brackets deep";
    return error << "an alias expands to more than " << kLongestExpansion << " bytes";
  }
  return success();
}

static WalkResult checkShape(ShapedType type) {
  int64_t elements = 1;
  for (int64_t size : type.hasRank() ? type.getShape() : ArrayRef<int64_t>())
    if (size > 0 && (llvm::MulOverflow(elements, size, elements) || elements > kMostElements))
      return WalkResult::interrupt();
  return WalkResult::advance();
}

LogicalResult checkShapeLimits(Operation *root) {
  AttrTypeWalker walker;
  walker.addWalk(checkShape);
  auto visit = [&](Operation *op) {
    SmallVector<Type> types(op->getResultTypes());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        llvm::append_range(types, block.getArgumentTypes());
    if (llvm::none_of(types, [&](Type type) { return walker.walk(type).wasInterrupted(); }))
      return WalkResult::advance();
    return WalkResult(emitError(op->getLoc(), "a block has more than 2^31 elements"));
  };
  return failure(root->walk(visit).wasInterrupted());
}

} // namespace tilewright
