// The C function through which a program runs a kernel that was compiled ahead of time:
//
//   const char *launch(int32_t x, int32_t y, int32_t z, <the kernel's parameters>);
//
// It refuses a processor that is too old and arguments that break their hints, and then hands the
// grid to `runtime/Standalone.cpp`. It is itself compiled for the lowest level.

#include "CPU/JIT/Archive.h"

#include "CPU/JIT/Emit.h"
#include "KernelAbi.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/IR/IRBuilder.h"

using namespace llvm;

namespace tilewright {
namespace {

constexpr unsigned kGridAxes = 3;

struct Parameter {
  StringRef name, hint;
  Type *type;

  Type *typeInC() const {
    return type->is16bitFPTy() ? Type::getFloatTy(type->getContext()) : type;
  }
};

Expected<Parameter> parseParameter(StringRef text, IRBuilder<> &b) {
  auto [name, rest] = text.split(':');
  auto [spelling, hint] = rest.split(':');
  Type *type = StringSwitch<Type *>(spelling)
                   .Case("ptr", b.getPtrTy())
                   .Case("i1", b.getInt1Ty())
                   .Case("i8", b.getInt8Ty())
                   .Case("i16", b.getInt16Ty())
                   .Case("i32", b.getInt32Ty())
                   .Case("i64", b.getInt64Ty())
                   .Case("f16", b.getHalfTy())
                   .Case("bf16", b.getBFloatTy())
                   .Case("f32", b.getFloatTy())
                   .Case("f64", b.getDoubleTy())
                   .Default(nullptr);
  if (!type || (!hint.empty() && hint != "1" && hint != "16"))
    return createStringError("'" + text + "' describes no parameter");
  return Parameter{name, hint, type};
}

Value *toSlot(IRBuilder<> &b, Value *value, Type *type) {
  if (type->isPointerTy())
    return b.CreatePtrToInt(value, b.getInt64Ty());
  if (type->is16bitFPTy())
    value = b.CreateFPTrunc(value, type);
  return b.CreateZExt(b.CreateBitCast(value, b.getIntNTy(type->getScalarSizeInBits())),
                      b.getInt64Ty());
}

void store(IRBuilder<> &b, Value *value, Value *array, unsigned index) {
  b.CreateStore(value, b.CreateConstGEP1_32(value->getType(), array, index));
}

Value *callRuntime(IRBuilder<> &b, StringRef name, Type *result, ArrayRef<Value *> arguments) {
  auto types = map_to_vector(arguments, [](Value *argument) { return argument->getType(); });
  Module *module = b.GetInsertBlock()->getModule();
  return b.CreateCall(module->getOrInsertFunction(name, FunctionType::get(result, types, false)),
                      arguments);
}

/// Returns `message` from the function unless `condition` holds.
void require(IRBuilder<> &b, Value *condition, const Twine &message) {
  Function *function = b.GetInsertBlock()->getParent();
  auto *passed = BasicBlock::Create(b.getContext(), "", function);
  auto *refused = BasicBlock::Create(b.getContext(), "", function);
  b.CreateCondBr(condition, passed, refused);
  b.SetInsertPoint(refused);
  b.CreateRet(b.CreateGlobalString(message.str()));
  b.SetInsertPoint(passed);
}

} // namespace

Error addLaunchFunction(Module &module, StringRef name, StringRef parameterList) {
  Function *entry = nullptr;
  GlobalVariable *scratchBytes = nullptr;
  for (Function &function : module)
    if (auto *size = module.getNamedGlobal((function.getName() + runtime::kScratchSuffix).str()))
      std::tie(entry, scratchBytes) = std::pair(&function, size);
  std::optional<Target> target = targetOf(module);
  if (!entry || !target || !scratchBytes->hasInitializer())
    return createStringError("the LLVM IR defines no kernel");

  IRBuilder<> b(module.getContext());
  SmallVector<Parameter> parameters;
  SmallVector<Type *> types(kGridAxes, b.getInt32Ty());
  SmallVector<StringRef> texts;
  SplitString(parameterList, texts, ",");
  for (StringRef text : texts) {
    Expected<Parameter> parameter = parseParameter(text, b);
    if (!parameter)
      return parameter.takeError();
    parameters.push_back(*parameter);
    types.push_back(parameter->typeInC());
  }

  Function *launch = Function::Create(FunctionType::get(b.getPtrTy(), types, /*isVarArg=*/false),
                                      Function::ExternalLinkage, kLaunchSymbol, module);
  launch->setUWTableKind(UWTableKind::Default);
  b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", launch));
  Value *grid = b.CreateAlloca(ArrayType::get(b.getInt32Ty(), kGridAxes));
  Value *slots = b.CreateAlloca(ArrayType::get(b.getInt64Ty(), parameters.size()));
  for (unsigned axis = 0; axis < kGridAxes; ++axis)
    store(b, launch->getArg(axis), grid, axis);

  Value *features = callRuntime(b, "tw_runtime_features", b.getInt32Ty(), {});
  require(b, b.CreateIsNull(b.CreateAnd(b.CreateNot(features), target->features)),
          name + ": compiled for " + target->name +
              ", but this processor lacks those instructions");
  unsigned used = 0;
  for (auto [parameter, argument] : zip_equal(parameters, drop_begin(launch->args(), kGridAxes))) {
    Value *slot = toSlot(b, &argument, parameter.type);
    std::string demand = (name + ": argument `" + parameter.name + "` must be ").str();
    if (parameter.hint == "1") {
      require(b, b.CreateICmpEQ(slot, b.getInt64(1)), demand + "1");
      continue;
    }
    if (parameter.hint == "16")
      require(b, b.CreateIsNull(b.CreateAnd(slot, 15)),
              demand +
                  (parameter.type->isPointerTy() ? "aligned to 16 bytes" : "a multiple of 16"));
    store(b, slot, slots, used++);
  }

  GlobalVariable *programTime = module.getOrInsertGlobal("tw.program_time", b.getFloatTy());
  programTime->setLinkage(GlobalValue::InternalLinkage);
  programTime->setInitializer(ConstantFP::get(b.getFloatTy(), -1));
  b.CreateRet(callRuntime(b, "tw_runtime_launch", b.getPtrTy(),
                          {entry, scratchBytes->getInitializer(), b.getInt32(mayWait(module)),
                           programTime, grid, slots}));
  return Error::success();
}

} // namespace tilewright
