#include "Interop/Normalize.h"

#include "Interop/Tokens.h"

#include "mlir/IR/MLIRContext.h"
#include "mlir/IR/OperationSupport.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

#include <map>

using namespace mlir;

namespace tilewright {

/// What follows the blanks and the group at the start of `text`, if `bracket` opens that group.
static StringRef skipGroup(StringRef text, StringRef bracket) {
  StringRef rest = text.ltrim(' ');
  return rest.starts_with(bracket) ? rest.drop_front(firstGroup(rest).size()) : text;
}

static SmallVector<StringRef> splitAtCommas(StringRef text) {
  SmallVector<StringRef> entries;
  while (!text.empty()) {
    size_t end = 0;
    while (end < text.size() && text[end] != ',')
      end += firstGroup(text.drop_front(end)).size();
    entries.push_back(text.take_front(end).trim());
    text = text.substr(end + 1);
  }
  return entries;
}

namespace {

/// Where a piece of text stands. Only the top level holds operations and defines aliases.
enum class Place { TopLevel, Property, Opaque };

class Normalizer {
public:
  explicit Normalizer(MLIRContext &context) : context(context) {}

  NormalizedText run(StringRef text) {
    std::string result = rewrite(text, Place::TopLevel);
    return {std::move(result), std::move(lifted)};
  }

private:
  std::string rewrite(StringRef text, Place place);
  void liftProperties(StringRef operation, StringRef rest);

  MLIRContext &context;
  llvm::StringMap<std::string> aliases;
  /// Text to put ahead of the token that starts at each position.
  std::map<const char *, std::string> insertions;
  std::vector<LiftedProperty> lifted;
};

} // namespace

/// `rest` follows the quoted name in `"name"(operands)[successors] <{properties}> (regions) {...}`.
/// The properties may stay where they are: the parser ignores those that it does not know.
void Normalizer::liftProperties(StringRef operation, StringRef rest) {
  rest = skipGroup(skipGroup(rest, "("), "[").ltrim(' ');
  if (!rest.starts_with("<{") || !context.getOrLoadDialect(operation.split('.').first))
    return;
  auto registered = RegisteredOperationName::lookup(operation, &context);
  StringRef properties = firstGroup(rest);
  if (!registered || !properties.ends_with("}>"))
    return;

  SmallVector<std::string> unknown;
  for (StringRef entry : splitAtCommas(properties.drop_front(2).drop_back(2))) {
    StringRef name = firstToken(entry);
    if (llvm::is_contained(registered->getAttributeNames(), name))
      continue;
    unknown.push_back(rewrite(entry, Place::Property));
    if (LiftedProperty property{operation.str(), name.str()}; !llvm::is_contained(lifted, property))
      lifted.push_back(std::move(property));
  }
  if (unknown.empty())
    return;

  rest = skipGroup(rest.drop_front(properties.size()), "(").ltrim(' ');
  std::string entries = llvm::join(unknown, ", ");
  if (rest.consume_front("{"))
    insertions[rest.data()] = entries + (rest.ltrim().starts_with("}") ? "" : ", ");
  else
    insertions[rest.data()] = "{" + entries + "} ";
}

std::string Normalizer::rewrite(StringRef text, Place place) {
  std::string result;
  result.reserve(text.size());
  bool startsLine = true;
  while (!text.empty()) {
    if (auto node = insertions.extract(text.data()))
      result += node.mapped();
    StringRef token = firstToken(text);
    text = text.drop_front(token.size());
    bool isSymbol = token.front() == '#' || token.front() == '!';

    if (place == Place::Opaque) {
      auto alias = isSymbol ? aliases.find(token) : aliases.end();
      result += alias == aliases.end() ? token : StringRef(alias->second);
    } else if (isSymbol && text.starts_with("<")) {
      StringRef body = firstGroup(text);
      text = text.drop_front(body.size());
      result += token;
      result += rewrite(body, Place::Opaque);
    } else if (place == Place::Property) {
      result += token;
    } else if (startsLine && (token == "gpu.barrier" || token == "ttg.barrier")) {
      // `ttg.barrier` names the memory that it orders; without a name it stands for all.
      text = text.drop_front(std::min({text.find(" loc("), text.find('\n'), text.size()}));
      result += ("\"" + token + "\"() : () -> ()").str();
    } else {
      StringRef definition = text.ltrim(' ');
      if (isSymbol && startsLine && definition.consume_front("=") &&
          !definition.ltrim().starts_with("loc("))
        aliases[token] = rewrite(definition.split('\n').first.trim(), Place::Opaque);
      else if (token.front() == '"' && text.starts_with("("))
        liftProperties(token.trim('"'), text);
      result += token;
    }
    startsLine = token == "\n" || (startsLine && (token == " " || token == "\t"));
  }
  return result;
}

NormalizedText normalizeTritonText(StringRef text, MLIRContext &context) {
  return Normalizer(context).run(text);
}

} // namespace tilewright
