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

using Integer = std::optional<uint64_t>;

static Integer combine(char operation, uint64_t left, uint64_t right) {
  bool dependsOnSign = StringRef("/%>").contains(operation) && (left | right) >> 63;
  if (dependsOnSign || (StringRef("/%").contains(operation) && right == 0) ||
      (StringRef("<>").contains(operation) && right >= 64))
    return std::nullopt;
  switch (operation) {
  case '|':
    return left | right;
  case '^':
    return left ^ right;
  case '&':
    return left & right;
  case '<':
    return left << right;
  case '>':
    return left >> right;
  case '+':
    return left + right;
  case '-':
    return left - right;
  case '*':
    return left * right;
  case '/':
    return left / right;
  default:
    return left % right;
  }
}

/// Takes an expression from `text`, as far as its operators have at least the precedence `least`.
static Integer takeExpression(StringRef &text, int least, int depth) {
  static constexpr std::pair<StringRef, int> kOperators[] = {
      {"|", 0}, {"^", 1}, {"&", 2}, {"<<", 3}, {">>", 3},
      {"+", 4}, {"-", 4}, {"*", 5}, {"/", 5},  {"%", 5}};
  constexpr int kUnary = 6, kDeepest = 100;
  if (depth > kDeepest || (text = text.ltrim()).empty())
    return std::nullopt;
  Integer value;
  if (char first = text.front(); text.consume_front("(")) {
    value = takeExpression(text, 0, depth + 1);
    if (!text.consume_front(")"))
      return std::nullopt;
  } else if (StringRef("~-+").contains(first)) {
    text = text.drop_front();
    if ((value = takeExpression(text, kUnary, depth + 1)))
      value = first == '~' ? ~*value : first == '-' ? -*value : *value;
  } else if (uint64_t number = 0; !text.consumeInteger(0, number)) {
    text.consume_front("U");
    value = number;
  }
  while (value) {
    text = text.ltrim();
    auto *next = llvm::find_if(kOperators, [&](auto each) { return text.starts_with(each.first); });
    if (next == std::end(kOperators) || next->second < least)
      break;
    text = text.drop_front(next->first.size());
    Integer right = takeExpression(text, next->second + 1, depth + 1);
    value = right ? combine(next->first.front(), *value, *right) : std::nullopt;
  }
  return value;
}

Integer evaluate(StringRef expression) {
  Integer value = takeExpression(expression, 0, 0);
  return expression.empty() ? value : std::nullopt;
}

} // namespace tilewright::ptx
