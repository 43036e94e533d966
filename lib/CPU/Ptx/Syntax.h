// The text of inline PTX, as a list of statements.

#pragma once

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace tilewright::ptx {

/// `@!p mov.b32 {a, b}, $1` has the guard `!p`, the words `mov` and `b32`, and two operands.
struct Statement {
  enum Kind : uint8_t { Instruction, Label, OpenScope, CloseScope } kind = Instruction;
  llvm::StringRef guard = {};
  /// Of a label, its name. A directive keeps its dot, as in `.reg`.
  llvm::StringRef name = {};
  llvm::SmallVector<llvm::StringRef> modifiers = {};
  llvm::SmallVector<llvm::StringRef> operands = {};

  /// As it was written, without the operands.
  std::string spelling() const;
};

/// With a space in place of each comment, and `$1` in place of `${1}`.
std::string withoutComments(llvm::StringRef text);

/// Any text gives some statements. They refer to it.
llvm::SmallVector<Statement> parse(llvm::StringRef text);

/// The members of `{a, b}`, or else the operand itself.
llvm::SmallVector<llvm::StringRef> membersOf(llvm::StringRef operand);

/// The value of an integer or of an expression such as `(0xF0 & 0xCC) | 0xAA`, in 64 bits. It has
/// C's arithmetic and bit operators. `/`, `%` and `>>` take no operand whose top bit is set, since
/// the result would depend on whether that is signed.
std::optional<uint64_t> evaluate(llvm::StringRef expression);

} // namespace tilewright::ptx
