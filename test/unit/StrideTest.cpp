#include "Analysis/Stride.h"
#include "API/Registry.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Parser/Parser.h"

#include <gtest/gtest.h>

namespace tilewright {
namespace {

using Holds = LaneTerm::Holds;

/// The term along `axis` of the last value in `code`, which may use the lane's position `%i` and
/// `%j`, the argument `%n`, and the constants `%c3` and `%c63`.
LaneTerm termOf(const std::string &code, unsigned axis = 1) {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  auto module = mlir::parseSourceString<mlir::ModuleOp>(R"(
    func.func @f(%n: i32, %lanes: tensor<8x256xi32>) {
      %c3 = arith.constant 3 : i32
      %c63 = arith.constant 63 : i32
      linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>],
                      iterator_types = ["parallel", "parallel"]} ins(%lanes : tensor<8x256xi32>) {
      ^bb0(%data: i32):
        %row = linalg.index 0 : index
        %column = linalg.index 1 : index
        %i = arith.index_cast %row : index to i32
        %j = arith.index_cast %column : index to i32
        )" + code + "\n linalg.yield } return }",
                                                        &context);
  LaneTerm term;
  module->walk([&](mlir::linalg::YieldOp yield) {
    term = StrideAnalysis().along(yield->getPrevNode()->getResult(0), axis);
  });
  return term;
}

TEST(Lanes, StridesAddAndScale) {
  std::string code =
      "%a = arith.muli %i, %n : i32 %b = arith.shli %j, %c3 : i32 %c = arith.subi %a, %b : i32";
  EXPECT_EQ(termOf(code), (LaneTerm{Holds::Always, -8}));
  EXPECT_EQ(termOf(code, 0), (LaneTerm{Holds::Always, std::nullopt}));
}

TEST(Lanes, StridesWrapWithTheirType) {
  EXPECT_EQ(termOf("%a = arith.muli %j, %c63 : i32 %b = arith.muli %a, %c3 : i32 %c = arith.trunci "
                   "%b : i32 to i8"),
            (LaneTerm{Holds::Always, 189 - 256}));
}

TEST(Lanes, AnExtensionAssumesNoWrap) {
  EXPECT_EQ(termOf("%a = arith.extsi %j : i32 to i64"), (LaneTerm{Holds::UnlessWrapped, 1}));
  EXPECT_TRUE(termOf("%a = arith.extsi %i : i32 to i64").isUniform());
}

TEST(Lanes, DivisionsComparisonsAndClampsHoldInRuns) {
  EXPECT_EQ(termOf("%a = arith.remsi %j, %n : i32"), (LaneTerm{Holds::InRuns, 1}));
  EXPECT_EQ(termOf("%a = arith.andi %j, %c63 : i32"), (LaneTerm{Holds::InRuns, 1}));
  EXPECT_EQ(termOf("%a = arith.minsi %n, %j : i32"), (LaneTerm{Holds::InRuns, 1}));
  EXPECT_EQ(termOf("%a = arith.divsi %j, %n : i32"), (LaneTerm{Holds::InRuns, 0}));
  EXPECT_EQ(termOf("%a = arith.cmpi sge, %i, %j : i32"), (LaneTerm{Holds::InRuns, 0}));
}

TEST(Lanes, TheRestIsOpaque) {
  EXPECT_TRUE(termOf("%a = arith.remsi %j, %c3 : i32").isOpaque());
  EXPECT_TRUE(termOf("%a = arith.muli %j, %j : i32").isOpaque());
  EXPECT_TRUE(termOf("%a = arith.divsi %n, %j : i32").isOpaque());
  EXPECT_TRUE(termOf("%a = arith.addi %j, %data : i32").isOpaque());
}

} // namespace
} // namespace tilewright
