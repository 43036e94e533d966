// Runs PTX symbolically. A register holds the bits of all lanes as a TTIR integer or tensor, and an
// instruction emits the operations that give its result.
//
// Nothing here stops at an error. The first is kept, later reads give zeros, and whoever made the
// machine asks at the end.

#pragma once

#include "CPU/Ptx/Syntax.h"
#include "Dialect/Emitter.h"

#include "llvm/ADT/StringMap.h"

#include <optional>

namespace tilewright::ptx {

/// Such as `s32`, or `bf16x2`, which has a `count` of 2.
struct Format {
  enum Kind : uint8_t { Predicate, Bits, Signed, Unsigned, Float } kind;
  unsigned bits, count = 1;
  /// Without the count.
  llvm::StringRef name = {};

  static std::optional<Format> named(llvm::StringRef name);
  static Format ofBits(unsigned bits) { return {Bits, bits}; }
  bool isSigned() const { return kind == Signed; }
  bool isFloat() const { return kind == Float; }
  /// Whether it is a float that MLIR computes in.
  bool isOrdinaryFloat() const { return isFloat() && bits >= 16 && name != "tf32"; }
  /// What one member takes of a register. The 6-bit floats are padded.
  unsigned stride() const { return bits == 6 ? 8 : bits; }
};

class Machine {
public:
  /// `like` is a type with the shape of all registers.
  Machine(Emitter &b, mlir::Type like) : b(b), like(like) { scopes.emplace_back(); }

  Emitter &b;
  mlir::Type shaped(mlir::Type element) const { return withElement(like, element); }
  mlir::Type integers(unsigned bits) const { return shaped(b.getIntegerType(bits)); }
  mlir::Type typeOf(Format format) const;
  mlir::Value spread(mlir::Value scalar);
  mlir::Value real(mlir::Type type, double value);
  mlir::Value bitsOf(mlir::Value value) {
    return b.bitcast(value, integers(elementBits(value.getType())));
  }
  /// `count` bits from `first`, as an integer of that width.
  mlir::Value field(mlir::Value bits, unsigned first, unsigned count);
  /// The first member is the lowest.
  mlir::Value concatenate(mlir::ValueRange members, unsigned stride);

  void declare(llvm::StringRef name, mlir::Value bits) { scopes.back()[name] = bits; }
  void openScope() { scopes.emplace_back(); }
  void closeScope();

  /// A register, a number, or a vector of them that fills the `bits`.
  mlir::Value readBits(llvm::StringRef operand, Format format);
  /// One value of `typeOf(format)` for each member.
  llvm::SmallVector<mlir::Value, 2> readAll(llvm::StringRef operand, Format format);
  mlir::Value read(llvm::StringRef operand, Format format) {
    return readAll(operand, format).front();
  }
  /// In the lanes that are `live`. A wider register is filled as `isSigned` says.
  void write(llvm::StringRef operand, mlir::Value value, bool isSigned = false);

  /// The lanes that run the present instruction; null if all do.
  mlir::Value live;

  void fail(const llvm::Twine &message);
  std::string error;

private:
  mlir::Value *find(llvm::StringRef name);
  mlir::Value readNumber(llvm::StringRef text, Format format);
  mlir::Value readSpecial(llvm::StringRef name);

  mlir::Type like;
  llvm::SmallVector<llvm::StringMap<mlir::Value>> scopes;
};

/// An instruction whose modifiers are taken as they are understood. Any that is left refuses it.
class Instruction {
public:
  Instruction(Machine &machine, const Statement &statement)
      : machine(machine), statement(statement), left(statement.modifiers) {}

  Machine &machine;
  const Statement &statement;

  bool is(std::initializer_list<llvm::StringRef> names) const {
    return llvm::is_contained(names, statement.name);
  }
  /// Takes the first modifier that is among these, and gives it; or else an empty string.
  llvm::StringRef takeOne(std::initializer_list<llvm::StringRef> choices);
  bool take(llvm::StringRef modifier) { return !takeOne({modifier}).empty(); }
  void takeIf(llvm::function_ref<bool(llvm::StringRef)> test) { llvm::erase_if(left, test); }
  std::optional<Format> takeFormat();
  bool isUnderstood() const { return left.empty(); }

  size_t operandCount() const { return statement.operands.size(); }
  llvm::StringRef operand(size_t number);
  mlir::Value read(size_t number, Format format) { return machine.read(operand(number), format); }
  void write(mlir::Value value, bool isSigned = false) {
    machine.write(operand(0), value, isSigned);
  }

  /// Writes what `compute` makes of each member of the first `count` sources. Returns false, and
  /// writes nothing, if that is null.
  bool mapMembers(Format format, size_t count,
                  llvm::function_ref<mlir::Value(mlir::ValueRange)> compute);

private:
  llvm::SmallVector<llvm::StringRef> left;
};

// Each of these returns false for an instruction that it does not know.
bool runFloatArithmetic(Instruction &instruction, Format format);
bool runIntegerArithmetic(Instruction &instruction, Format format);
bool runBitOperation(Instruction &instruction, Format format);
bool runComparison(Instruction &instruction, Format format);
bool runConversion(Instruction &instruction, Format to);
bool runAccess(Instruction &instruction, Format format);
/// Those without a type: fences, hints and `trap`.
bool runControl(Instruction &instruction);

/// What `.ftz` and `.sat` do to a float.
mlir::Value flushSubnormal(Machine &machine, mlir::Value x);
mlir::Value saturate(Machine &machine, mlir::Value x);
/// What `.relu` does.
mlir::Value rectify(Machine &machine, mlir::Value x);
/// A function of `libdevice`, without its prefix.
mlir::Value callLibdevice(Machine &machine, const llvm::Twine &name, mlir::ValueRange arguments,
                          mlir::Type result = {});
/// The suffix of those functions for `.rn`, `.rz`, `.rm` or `.rp`.
llvm::StringRef roundingSuffix(llvm::StringRef rounding);

} // namespace tilewright::ptx
