
#include "CPU/Math/Conversions.h"
#include "CPU/Math/Functions.h"
#include "CPU/Math/Integers.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringMap.h"

#include <cmath>

using namespace mlir;
using llvm::RoundingMode;

namespace tilewright {
namespace {

using Arguments = ArrayRef<Lanes>;
using Body = std::function<Lanes(Arguments)>;

Type typeOfLetter(char letter, MLIRContext *context) {
  if (letter == 'f' || letter == 'd')
    return letter == 'f' ? Type(Float32Type::get(context)) : Float64Type::get(context);
  return IntegerType::get(context, letter == 'i' ? 32 : 64);
}

Body unary(Lanes (*function)(Lanes)) {
  return [=](Arguments x) { return function(x[0]); };
}

template <typename Op>
Lanes unaryOp(Arguments x) {
  return x[0].apply<Op>();
}

/// Evaluates `body` in f64, and rounds to the type of the arguments.
Body inF64(Body body) {
  return [body = std::move(body)](Arguments x) {
    Lanes result = body(llvm::map_to_vector(x, [](Lanes lanes) { return lanes.toF64(); }));
    return x[0].element().isF32() ? result.toF32() : result;
  };
}

Lanes norm(Arguments x) {
  Lanes length = x[0];
  for (Lanes next : x.drop_front())
    length = libm("hypot", {length, next});
  return length;
}

Lanes roundToWhole(Lanes x, RoundingMode mode) {
  if (mode == RoundingMode::NearestTiesToEven)
    return x.apply<math::RoundEvenOp>();
  if (mode == RoundingMode::TowardZero)
    return x;
  return mode == RoundingMode::TowardNegative ? x.apply<math::FloorOp>() : x.apply<math::CeilOp>();
}

/// Each nibble of the selector picks one of the eight bytes of x and y.
Lanes permuteBytes(Arguments x) {
  Lanes bytes = x[0].resize(64) | (x[1].resize(64) << 32);
  Lanes result = Term(0).like(x[0]);
  for (int i = 0; i < 4; ++i) {
    Lanes shift = ((x[2] >> (4 * i)) & 7) << 3;
    result = result | (((bytes >> shift.resize(64)).resize(32) & 0xff) << (8 * i));
  }
  return result;
}

class Library {
public:
  struct Function {
    /// A letter for each argument and then for the result: f32, f64, i32 and i64 are f, d, i and l.
    std::string signature;
    Body body;
  };

  static const Function *find(StringRef symbol) {
    static const Library library;
    if (!symbol.consume_front("__nv_"))
      return nullptr;
    auto found = library.functions.find(symbol);
    return found == library.functions.end() ? nullptr : &found->second;
  }

private:
  Library() {
    addTranscendental();
    addExact();
    addBits();
    for (bool isSigned : {true, false})
      addIntegers(isSigned);
    addRounded("_rn", RoundingMode::NearestTiesToEven);
    addRounded("_rz", RoundingMode::TowardZero);
    addRounded("_rd", RoundingMode::TowardNegative);
    addRounded("_ru", RoundingMode::TowardPositive);
  }

  void add(const Twine &name, std::string signature, Body body) {
    functions[name.str()] = {std::move(signature), std::move(body)};
  }

  /// Adds an f32 and an f64 function. In `signature`, r stands for that type.
  void addPair(const Twine &single, const Twine &dual, std::string signature, const Body &body) {
    std::replace(signature.begin(), signature.end(), 'r', 'f');
    add(single, signature, body);
    std::replace(signature.begin(), signature.end(), 'f', 'd');
    add(dual, signature, body);
  }

  /// Adds a pair that is named as in C.
  void addReal(StringRef name, std::string signature, const Body &body) {
    addPair(name + "f", name, std::move(signature), body);
  }

  void addFromLibm(const std::string &signature, std::initializer_list<StringRef> names) {
    for (StringRef name : names)
      addReal(name, signature, [=](Arguments x) { return libm(name, x); });
  }

  void addTranscendental() {
    auto addSingle = [&](StringRef name, const Body &single) {
      add(name + "f", "ff", single);
      add(name, "dd", [=](Arguments x) { return libm(name, x); });
    };
    for (auto [name, function] : elementary::functions())
      addSingle(name, unary(function));
    for (auto [name, function] : precise::functions())
      addSingle(name, inF64(unary(function)));
    for (auto [name, function] : special::functions())
      addReal(name, "rr", inF64(unary(function)));
    addFromLibm("rr", {"erfc", "lgamma", "tgamma", "j0", "j1", "y0", "y1"});
    addReal("atan2", "rrr", [](Arguments x) { return precise::atan2(x[0], x[1]); });
    addReal("hypot", "rrr", [](Arguments x) { return precise::hypot(x[0], x[1]); });
    // Unlike C, CUDA has no negative orders, and its recurrence for `jn` divides by the argument.
    // At -inf it leaves a negative zero for every third order.
    addReal("jn", "irr", [](Arguments x) {
      Lanes zero = select(x[0] / 3 * 3 + 1 == x[0], 1 / x[1], 0.0);
      return select((x[0] < 0) | ((x[0] >= 2) & (x[1] == 0)), NAN,
                    select((x[0] >= 2) & (x[1] == -INFINITY), zero, libm("jn", x)));
    });
    addReal("yn", "irr", [](Arguments x) { return select(x[0] < 0, NAN, libm("yn", x)); });

    auto power = [](Arguments x) { return precise::pow(x[0], x[1]); };
    addReal("pow", "rrr", power);
    addReal("powi", "rir", power);
    auto inverseRoot = [](Arguments x) { return 1 / sqrt(x[0]); };
    addReal("rsqrt", "rr", inverseRoot);
    add("frsqrt_rn", "ff", inF64(inverseRoot));
    addReal("rcbrt", "rr", inF64([](Arguments x) { return 1 / libm("cbrt", x); }));
    Body inverseNorm = inF64([](Arguments x) { return 1 / norm(x); });
    addReal("rhypot", "rrr", inverseNorm);
    addReal("norm3d", "rrrr", inF64(norm));
    addReal("rnorm3d", "rrrr", inverseNorm);
    addReal("norm4d", "rrrrr", inF64(norm));
    addReal("rnorm4d", "rrrrr", inverseNorm);

    // A GPU's approximations are the accurate functions here.
    for (StringRef name :
         {"sinf", "cosf", "tanf", "tanhf", "expf", "exp10f", "logf", "log2f", "log10f", "powf"}) {
      Function accurate = functions.at(name);
      add("fast_" + name, accurate.signature, accurate.body);
    }
    add("fast_fdividef", "fff", [](Arguments x) { return x[0] / x[1]; });
    add("rcp64h", "dd", [](Arguments x) { return 1 / x[0]; });
  }

  void addExact() {
    addReal("fabs", "rr", unary(abs));
    addReal("sqrt", "rr", unary(sqrt));
    addReal("floor", "rr", unaryOp<math::FloorOp>);
    addReal("ceil", "rr", unaryOp<math::CeilOp>);
    addReal("trunc", "rr", unaryOp<math::TruncOp>);
    addReal("round", "rr", unaryOp<math::RoundOp>);
    addReal("rint", "rr", unaryOp<math::RoundEvenOp>);
    addReal("nearbyint", "rr", unaryOp<math::RoundEvenOp>);
    addReal("llrint", "rl",
            [](Arguments x) { return floatToInteger(unaryOp<math::RoundEvenOp>(x), 64, true); });
    addReal("llround", "rl",
            [](Arguments x) { return floatToInteger(unaryOp<math::RoundOp>(x), 64, true); });
    addReal("copysign", "rrr", [](Arguments x) { return copySign(x[0], x[1]); });
    addReal("fma", "rrrr", [](Arguments x) { return x[0].apply<math::FmaOp>(x[1], x[2]); });
    addReal("fdim", "rrr", [](Arguments x) { return select(x[0] <= x[1], 0, x[0] - x[1]); });
    add("saturatef", "ff", [](Arguments x) { return select(x[0] > 0, atMost(x[0], 1), 0); });
    addFromLibm("rr", {"logb"});
    addFromLibm("rrr", {"fmod", "remainder"});
    addFromLibm("rir", {"ldexp", "scalbn"});
    addReal("ilogb", "ri", [](Arguments x) {
      // For 0 and NaN, C's result depends on the processor.
      Lanes exponent = callPerLane("ilogb", x[0].toF64(), x[0].emitter().getI32Type());
      return select((x[0] < 0) | (x[0] > 0), exponent, INT32_MIN);
    });
    addReal("nextafter", "rrr", [](Arguments x) {
      return callPerLane(x[0].element().isF32() ? "nextafterf" : "nextafter", x, x[0].element());
    });

    addPair("isnanf", "isnand", "ri", [](Arguments x) { return isNan(x[0]).resize(32); });
    addPair("isinff", "isinfd", "ri",
            [](Arguments x) { return (abs(x[0]) == HUGE_VAL).resize(32); });
    addPair("finitef", "isfinited", "ri",
            [](Arguments x) { return (abs(x[0]) < HUGE_VAL).resize(32); });
    addPair("signbitf", "signbitd", "ri", [](Arguments x) { return (x[0].bits() < 0).resize(32); });
  }

  void addBits() {
    auto toBits = [](Arguments x) { return x[0].bits(); };
    for (StringRef integer : {"int", "uint"}) {
      add("float_as_" + integer, "fi", toBits);
      add(integer + "_as_float", "if",
          [](Arguments x) { return x[0].as(x[0].emitter().getF32Type()); });
    }
    add("double_as_longlong", "dl", toBits);
    add("longlong_as_double", "ld",
        [](Arguments x) { return x[0].as(x[0].emitter().getF64Type()); });
    add("double2loint", "di", [](Arguments x) { return x[0].bits().resize(32); });
    add("double2hiint", "di", [](Arguments x) { return (x[0].bits() >> 32).resize(32); });
    add("hiloint2double", "iid", [](Arguments x) {
      return ((x[0].resize(64) << 32) | x[1].resize(64)).as(x[0].emitter().getF64Type());
    });

    auto addCount = [&](StringRef name, const Body &count) {
      add(name, "ii", count);
      add(name + "ll", "li", [=](Arguments x) { return count(x).resize(32); });
    };
    addCount("clz", unaryOp<math::CountLeadingZerosOp>);
    addCount("popc", unaryOp<math::CtPopOp>);
    addCount("ffs", [](Arguments x) {
      return select(x[0] == 0, 0, unaryOp<math::CountTrailingZerosOp>(x) + 1);
    });
    add("brev", "ii", unaryOp<LLVM::BitReverseOp>);
    add("brevll", "ll", unaryOp<LLVM::BitReverseOp>);
    add("abs", "ii", unary(abs));
    add("llabs", "ll", unary(abs));
    add("byte_perm", "iiii", permuteBytes);
  }

  void addIntegers(bool isSigned) {
    StringRef prefix = isSigned ? "" : "u";
    auto high = [=](Arguments x) { return multiplyHigh(x[0], x[1], isSigned); };
    auto wide = [=](Lanes x) { return x.resize(64, isSigned); };
    add(prefix + "mulhi", "iii", high);
    add(prefix + "mul64hi", "lll", high);
    add(prefix + "mul24", "iii", [=](Arguments x) {
      return x[0].resize(24).resize(32, isSigned) * x[1].resize(24).resize(32, isSigned);
    });
    add(prefix + "sad", "iiii",
        [=](Arguments x) { return abs(wide(x[0]) - wide(x[1])).resize(32) + x[2]; });
    add(prefix + "hadd", "iii",
        [=](Arguments x) { return ((wide(x[0]) + wide(x[1])) >> 1).resize(32); });
    add(prefix + "rhadd", "iii",
        [=](Arguments x) { return ((wide(x[0]) + wide(x[1]) + 1) >> 1).resize(32); });
  }

  void addRounded(StringRef suffix, RoundingMode mode) {
    auto arithmetic = [=](StringRef operation) -> Body {
      return [=](Arguments x) { return applyRounded(operation, x, x[0].element(), mode); };
    };
    auto addArithmetic = [&](StringRef name, std::string signature, const Body &body) {
      addPair("f" + name + suffix, "d" + name + suffix, std::move(signature), body);
    };
    for (StringRef operation : {"fadd", "fsub", "fmul", "fdiv"})
      addArithmetic(operation.drop_front(), "rrr", arithmetic(operation));
    addArithmetic("sqrt", "rr", arithmetic("intr.sqrt"));
    addArithmetic("rcp", "rr",
                  [=](Arguments x) { return arithmetic("fdiv")({Term(1).like(x[0]), x[0]}); });
    addPair("fmaf" + suffix, "fma" + suffix, "rrrr", arithmetic("intr.fma"));

    auto conversion = [=](StringRef operation, char to) -> Body {
      return [=](Arguments x) {
        return applyRounded(operation, x, typeOfLetter(to, x[0].emitter().getContext()), mode);
      };
    };
    add("double2float" + suffix, "df", conversion("fptrunc", 'f'));
    for (StringRef real : {"float", "double"}) {
      for (StringRef integer : {"int", "uint", "ll", "ull"}) {
        bool isSigned = !integer.starts_with("u");
        bool isLong = integer.ends_with("ll");
        char letter = isLong ? 'l' : 'i';
        add(integer + "2" + real + suffix, {letter, real.front()},
            conversion(isSigned ? "sitofp" : "uitofp", real.front()));
        add(real + "2" + integer + suffix, {real.front(), letter}, [=](Arguments x) {
          return floatToInteger(roundToWhole(x[0], mode), isLong ? 64 : 32, isSigned);
        });
      }
    }
  }

  llvm::StringMap<Function> functions;
};

} // namespace

LogicalResult checkLibdeviceCall(tw::MathOp op) {
  const Library::Function *function = Library::find(op.getSymbol());
  if (!function)
    return emitError(op.getLoc()) << "the external function '" << op.getSymbol()
                                  << "' is not available on the CPU";
  SmallVector<Type> expected, actual;
  for (char letter : function->signature)
    expected.push_back(typeOfLetter(letter, op.getContext()));
  for (Value argument : op.getArguments())
    actual.push_back(getElementTypeOrSelf(argument));
  actual.push_back(getElementTypeOrSelf(op.getType()));
  if (actual == expected)
    return success();
  return emitError(op.getLoc()) << "the external function '" << op.getSymbol() << "' has the type "
                                << FunctionType::get(op.getContext(),
                                                     ArrayRef(expected).drop_back(),
                                                     expected.back());
}

Lanes expandLibdeviceCall(StringRef symbol, ArrayRef<Lanes> arguments) {
  return Library::find(symbol)->body(arguments);
}

} // namespace tilewright
