#include "CPU/Ptx/Syntax.h"

#include "llvm/ADT/StringExtras.h"

using llvm::SmallVector;
using llvm::StringRef;

namespace tilewright::ptx {

std::string Statement::spelling() const {
  return modifiers.empty() ? name.str() : name.str() + "." + llvm::join(modifiers, ".");
}

std::string withoutComments(StringRef text) {
  std::string kept;
  while (!text.empty()) {
    if (text.starts_with("//") || text.starts_with("/*")) {
      text = text.drop_front(2).split(text[1] == '/' ? "\n" : "*/").second;
      kept += ' ';
    } else if (text.consume_front("${")) {
      kept += "$" + text.take_while(llvm::isDigit).str();
      text = text.split('}').second;
    } else {
      kept += text.front();
      text = text.drop_front();
    }
  }
  return kept;
}

static bool isWordCharacter(char c) { return llvm::isAlnum(c) || StringRef("_$%").contains(c); }

/// Cuts at the commas that are outside braces.
static SmallVector<StringRef> splitList(StringRef list) {
  SmallVector<StringRef> items;
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at < list.size(); ++at) {
    depth += (list[at] == '{') - (list[at] == '}');
    if (list[at] == ',' && depth == 0)
      items.push_back(list.slice(std::exchange(start, at + 1), at).trim());
  }
  if (!list.trim().empty())
    items.push_back(list.substr(start).trim());
  return items;
}

SmallVector<StringRef> membersOf(StringRef operand) {
  bool isVector = operand.consume_front("{") && operand.consume_back("}");
  return isVector ? splitList(operand) : SmallVector<StringRef>{operand};
}

static Statement parseInstruction(StringRef text) {
  auto take = [&](auto belongs) {
    StringRef word = text.take_while(belongs);
    text = text.drop_front(word.size()).ltrim();
    return word;
  };
  Statement statement;
  if (text.consume_front("@"))
    statement.guard = take([](char c) { return c == '!' || isWordCharacter(c); });
  size_t dot = text.starts_with(".");
  statement.name = text.take_front(dot + text.drop_front(dot).take_while(llvm::isAlnum).size());
  if (statement.name.empty() || text.drop_front(statement.name.size()).starts_with("_"))
    statement.name = text.take_until(llvm::isSpace);
  text = text.drop_front(statement.name.size()).ltrim();
  while (text.consume_front("."))
    statement.modifiers.push_back(
        take([](char c) { return llvm::isAlnum(c) || c == ':' || c == '_'; }));
  statement.operands = splitList(text);
  return statement;
}

SmallVector<Statement> parse(StringRef text) {
  SmallVector<Statement> statements;
  while (!(text = text.ltrim()).empty()) {
    StringRef word = text.take_while(isWordCharacter);
    if (text.consume_front("{")) {
      statements.push_back({Statement::OpenScope});
    } else if (text.consume_front("}")) {
      statements.push_back({Statement::CloseScope});
    } else if (!word.empty() && text.drop_front(word.size()).ltrim().starts_with(":")) {
      statements.push_back({.kind = Statement::Label, .name = word});
      text = text.split(':').second;
    } else {
      auto [instruction, rest] = text.split(';');
      if (!instruction.empty())
        statements.push_back(parseInstruction(instruction));
      text = rest;
    }
  }
  return statements;
}

} // namespace tilewright::ptx
