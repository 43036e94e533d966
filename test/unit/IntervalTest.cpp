#include "Analysis/Interval.h"
#include "API/Registry.h"
#include "Analysis/StridedAccess.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Parser/Parser.h"

#include <gtest/gtest.h>

namespace tilewright {
namespace {

TEST(Intervals, OnlyTheInductionVariableFollowsTheBoundsOfItsLoop) {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  auto module = mlir::parseSourceString<mlir::ModuleOp>(R"(
    func.func @f(%n: i32) {
      %c8 = arith.constant 8 : i32
      %c64 = arith.constant 64 : i32
      scf.for %i = %c8 to %c64 step %c8 iter_args(%carried = %n) -> i32 : i32 {
        %next = arith.subi %carried, %n : i32
        scf.yield %next : i32
      }
      return
    })",
                                                        &context);
  mlir::scf::ForOp loop;
  module->walk([&](mlir::scf::ForOp found) { loop = found; });
  mlir::Value counter = loop.getInductionVar(), carried = loop.getRegionIterArg(0);

  EXPECT_TRUE(IntervalAnalysis().isWithin(counter, 8, 63));
  EXPECT_TRUE(isNonNegative(counter));
  EXPECT_EQ(knownTrailingZeros(counter), 3U);
  EXPECT_EQ(IntervalAnalysis().of(carried), mlir::ConstantIntRanges::maxRange(32));
  EXPECT_FALSE(isNonNegative(carried));
  EXPECT_EQ(knownTrailingZeros(carried), 0U);
}

} // namespace
} // namespace tilewright
