#include "Interop/Tokens.h"

#include "llvm/ADT/StringExtras.h"

using llvm::StringRef;

namespace tilewright {

static bool isNameCharacter(char c) { return llvm::isAlnum(c) || c == '_' || c == '.' || c == '$'; }

StringRef firstToken(StringRef text) {
  if (text.starts_with("//"))
    return text.take_front(text.find('\n'));
  if (text.starts_with("->"))
    return text.take_front(2);
  size_t end = 1;
  if (text.starts_with("\"")) {
    while (end < text.size() && text[end] != '"')
      end += text[end] == '\\' ? 2 : 1;
    return text.take_front(end + 1);
  }
  if (!text.empty() && (isNameCharacter(text.front()) || StringRef("#!%@^").contains(text.front())))
    while (end < text.size() && isNameCharacter(text[end]))
      ++end;
  return text.take_front(end);
}

int depthChange(StringRef token) {
  if (token.size() != 1)
    return 0;
  return StringRef("([{<").contains(token.front()) - StringRef(")]}>").contains(token.front());
}

StringRef firstGroup(StringRef text) {
  size_t end = 0;
  int depth = 0;
  do {
    StringRef token = firstToken(text.drop_front(end));
    end += token.size();
    depth += depthChange(token);
  } while (depth > 0 && end < text.size());
  return text.take_front(end);
}

} // namespace tilewright
