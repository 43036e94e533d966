#include "API/Recovery.h"
#include "CPU/JIT/Emit.h"
#include "tilewright/tilewright.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/TargetParser/Host.h"

#include <gtest/gtest.h>

#include <cmath>
#include <csignal>
#include <string>
#include <thread>

namespace {

struct Outcome {
  std::string output, error;
};

Outcome take(tw_result *result) {
  size_t size = 0;
  const char *output = tw_result_output(result, &size), *error = tw_result_error(result);
  Outcome outcome{{output, size}, error ? error : ""};
  tw_result_free(result);
  return outcome;
}

Outcome translate(const char *pipeline, const std::string &source) {
  return take(tw_translate(pipeline, source.data(), source.size(), nullptr));
}

/// The object of a kernel that applies `step` to `%x`, the float that its argument points to.
std::string objectFor(const std::string &step) {
  Outcome object = translate("cpu-object", R"(
    @k_scratch_bytes = constant i64 64
    declare float @cbrtf(float)
    declare float @nowhere(float)
    define i32 @k(ptr %arguments, ptr %grid, i64 %begin, i64 %end, ptr %scratch, ptr %launch) {
      %p = load ptr, ptr %arguments
      %x = load float, ptr %p
      )" + step + R"(
      store float %y, ptr %p
      ret i32 0
    })");
  EXPECT_EQ(object.error, "");
  return object.output;
}

float evaluate(const std::string &step, float value) {
  std::string object = objectFor(step);
  tw_result *error = nullptr;
  tw_kernel *kernel = tw_kernel_load(object.data(), object.size(), &error);
  if (!kernel) {
    ADD_FAILURE() << take(error).error;
    return NAN;
  }
  int32_t grid[] = {1, 1, 1};
  auto argument = reinterpret_cast<uint64_t>(&value);
  EXPECT_EQ(tw_kernel_launch(kernel, grid, &argument, nullptr, nullptr), nullptr);
  tw_kernel_free(kernel);
  return value;
}

std::string loadError(const std::string &object) {
  tw_result *error = nullptr;
  EXPECT_EQ(tw_kernel_load(object.data(), object.size(), &error), nullptr);
  return error ? take(error).error : "";
}

TEST(Loader, ResolvesConstantsAndTheMathLibrary) {
  EXPECT_EQ(evaluate("%r = call float @cbrtf(float %x)\n%y = fadd float %r, 0.5", 8), 2.5F);
}

TEST(Loader, ResolvesTheHelpersForNarrowFloats) {
  for (std::string type : {"half", "bfloat"}) {
    std::string code = "%n = fptrunc float %x to " + type;
    code.append("\n%y = fpext ").append(type).append(" %n to float");
    EXPECT_EQ(evaluate(code, 1.5001F), 1.5F);
  }
}

TEST(Loader, NamesAMissingSymbol) {
  EXPECT_EQ(loadError(objectFor("%y = call float @nowhere(float %x)")),
            "the kernel calls 'nowhere', which neither Tilewright nor the C library defines");
}

TEST(Loader, RefusesWhatIsNoKernel) {
  std::string object = objectFor("%y = fneg float %x");
  for (size_t size = 0; size < object.size(); size += 37)
    EXPECT_NE(loadError(object.substr(0, size)), "");
  EXPECT_EQ(loadError(translate("cpu-object", "").output), "the object file defines no kernel");
}

TEST(Loader, RefusesInstructionsThatTheProcessorLacks) {
  std::string ttir = "tt.func public @k() { tt.return }";
  const char *options[] = {"cpu=avx512bf16", nullptr};
  Outcome llvm = take(tw_translate("cpu-llvm", ttir.data(), ttir.size(), options));
  std::string object = translate("cpu-object", llvm.output).output;
  if (llvm::sys::getHostCPUFeatures().lookup("avx512bf16"))
    GTEST_SKIP() << "this processor lacks nothing";
  EXPECT_TRUE(loadError(object).starts_with("the kernel needs instructions that this processor"));
}

TEST(Loader, RefusesAnotherMachinesCode) {
  std::string ttir = "tt.func public @k() { tt.return }";
  bool isArm = tilewright::Target::host().name.starts_with("neon");
  const char *options[] = {isArm ? "cpu=baseline" : "cpu=neon", nullptr};
  Outcome llvm = take(tw_translate("cpu-llvm", ttir.data(), ttir.size(), options));
  Outcome object = translate("cpu-object", llvm.output);
  EXPECT_EQ(llvm.error + object.error, "");
  EXPECT_TRUE(loadError(object.output).starts_with("the kernel needs instructions that this"));
}

std::string prefetchTunedFor(llvm::StringRef processor) {
  llvm::LLVMContext context;
  llvm::SMDiagnostic diagnostic;
  std::unique_ptr<llvm::Module> module = llvm::parseAssemblyString(R"(
    define void @k(ptr %p) {
      call void @llvm.prefetch.p0(ptr %p, i32 0, i32 2, i32 1)
      ret void
    })",
                                                                   diagnostic, context);
  tilewright::Target target = *tilewright::Target::byName("avx512");
  std::string text = llvm::toString(optimizeLlvm(*module, target, processor));
  llvm::raw_string_ostream(text) << *module;
  return text;
}

TEST(Tuning, ChoosesTheCacheThatPrefetchesFill) {
  EXPECT_NE(prefetchTunedFor("skylake-avx512").find("%p, i32 0, i32 3, i32 1"), std::string::npos);
  EXPECT_NE(prefetchTunedFor("znver4").find("%p, i32 0, i32 2, i32 1"), std::string::npos);
}

TEST(Translate, ReportsBadRequests) {
  EXPECT_EQ(translate("cpu", "").error, "there is no pipeline named 'cpu'");
  EXPECT_TRUE(translate("cpu-llvm", "\nmodule {").error.starts_with("<triton>:2:"));
  EXPECT_TRUE(translate("cpu-object", "nonsense").error.starts_with("<llvm>:1:1: "));
}

TEST(Recovery, SurvivesWhatLlvmCannotSelect) {
  Outcome outcome = translate("cpu-object", R"(
    define i32 @k() {
      %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      ret i32 %x
    })");
  EXPECT_NE(outcome.error.find("Cannot select"), std::string::npos) << outcome.error;
}

TEST(Recovery, TurnsFatalErrorsAndCrashesIntoErrors) {
  using tilewright::runRecoverably;
  EXPECT_EQ(toString(runRecoverably([] { llvm::report_fatal_error("no way"); })),
            "internal compiler error: no way");
  EXPECT_EQ(toString(runRecoverably([] { std::raise(SIGSEGV); })),
            "internal compiler error: Segmentation fault");
  EXPECT_EQ(toString(runRecoverably([] { llvm::report_bad_alloc_error("none"); })),
            "no memory is left for the compiler");
  EXPECT_EQ(toString(runRecoverably([] {})), "");
}

TEST(Recovery, LeavesTheApplicationItsHandlers) {
  static std::atomic<int> heard = 0;
  auto before = +[](int) { heard += 1; }, during = +[](int) { heard += 10; };
  auto original = std::signal(SIGTRAP, before);
  auto work = [&] {
    std::thread([] { std::raise(SIGTRAP); }).join();
    std::signal(SIGTRAP, during);
  };
  EXPECT_EQ(toString(tilewright::runRecoverably(work)), "");
  EXPECT_EQ(toString(tilewright::runRecoverably([] {})), "");
  std::raise(SIGTRAP);
  EXPECT_EQ(heard, 11);
  std::signal(SIGTRAP, original);
}

TEST(Recovery, GoesOnWorkingUnderAHandlerThatCallsOurs) {
  static std::atomic<int> heard = 0;
  static struct sigaction covered;
  struct sigaction chaining = {};
  chaining.sa_flags = SA_SIGINFO;
  chaining.sa_sigaction = [](int signal, siginfo_t *details, void *context) {
    heard += 10;
    covered.sa_sigaction(signal, details, context);
  };
  auto original = std::signal(SIGTRAP, [](int) { heard += 1; });
  EXPECT_EQ(toString(tilewright::runRecoverably([&] { sigaction(SIGTRAP, &chaining, &covered); })),
            "");
  auto work = [] {
    std::thread([] { std::raise(SIGTRAP); }).join();
    std::raise(SIGTRAP);
  };
  EXPECT_EQ(toString(tilewright::runRecoverably(work)),
            "internal compiler error: Trace/breakpoint trap");
  EXPECT_EQ(heard, 11);
  std::signal(SIGTRAP, original);
}

} // namespace
