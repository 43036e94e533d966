#include "Dialect/TTG/Ops.h"
#include "GPU/Layout/Encoding.h"
#include "GPU/Layout/Proposals.h"

#include "mlir/AsmParser/AsmParser.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace tilewright::nvidia;

namespace {

const std::string kRows = "#ttg.blocked<{sizePerThread = [1, 2], threadsPerWarp = [4, 8], "
                          "warpsPerCTA = [2, 1], order = [1, 0]}>";
const std::string kAmpere = "#ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, "
                            "warpsPerCTA = [1, 1], instrShape = [16, 8]}>";

class Layouts : public testing::Test {
protected:
  Layouts() { context.loadDialect<tilewright::ttg::TTGDialect>(); }

  const Encoding *parse(const std::string &text) {
    return encodings.get(parseAttribute(text, &context));
  }

  const LinearLayout *linear(const Encoding *encoding, ArrayRef<int64_t> shape) {
    return encodings.linear(encoding, RankedTensorType::get(shape, IntegerType::get(&context, 32)));
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  Encodings encodings{&context};
};

TEST(LinearLayout, RankCountsIndependentBases) {
  EXPECT_EQ(rankOf({1, 2, 3, 0, 8}), 3U);
  EXPECT_EQ(rankOf({6, 5, 3}), 2U);
}

TEST(LinearLayout, ClassifiesConversions) {
  LinearLayout pairs{{1, 128}, {2, 4, 8, 16, 32}, {64}};
  EXPECT_EQ(pairs.element(3, 1, 1), 1U + 128 + 2 + 64);
  EXPECT_EQ(movementBetween(pairs, {{128, 1}, {2, 4, 8, 16, 32}, {64}}), Movement::WithinThread);
  EXPECT_EQ(movementBetween(pairs, {{32, 128}, {1, 2, 4, 8, 16}, {64}}), Movement::WithinWarp);
  EXPECT_EQ(movementBetween(pairs, {{64, 128}, {1, 2, 4, 8, 16}, {32}}), Movement::AcrossWarps);
}

TEST_F(Layouts, BlockedRepeatsOverLargeTensorsAndReplicatesSmallOnes) {
  EXPECT_EQ(*linear(parse(kRows), {16, 32}),
            (LinearLayout{{1, 16, 256}, {2, 4, 8, 32, 64}, {128}}));
  const LinearLayout *small = linear(parse(kRows), {4, 4});
  EXPECT_EQ(*small, (LinearLayout{{1}, {2, 0, 0, 4, 8}, {0}}));
  EXPECT_EQ(small->warpCopies(), 2U);
  EXPECT_EQ(small->runLength(axisBits({4, 4}, 1)), 2U);
  EXPECT_EQ(small->runLength(axisBits({4, 4}, 0)), 1U);
}

TEST_F(Layouts, SliceDropsAnAxis) {
  const Encoding *column = encodings.slice(parse(kRows), 1);
  EXPECT_EQ(column, parse("#ttg.slice<{dim = 1, parent = " + kRows + "}>"));
  EXPECT_EQ(*linear(column, {16}), (LinearLayout{{8}, {0, 0, 0, 1, 2}, {4}}));
}

TEST_F(Layouts, TensorCoreFragments) {
  EXPECT_EQ(*linear(parse(kAmpere), {16, 8}), (LinearLayout{{1, 64}, {2, 4, 8, 16, 32}, {}}));
  auto operand = [&](const char *index) {
    return parse(std::string("#ttg.dot_op<{opIdx = ") + index + ", parent = " + kAmpere +
                 ", kWidth = 2}>");
  };
  EXPECT_EQ(*linear(operand("1"), {16, 8}), (LinearLayout{{8, 64}, {16, 32, 1, 2, 4}, {}}));
  // This is why attention can feed one product to the next without moving it.
  EXPECT_EQ(movementBetween(*linear(parse(kAmpere), {16, 16}), *linear(operand("0"), {16, 16})),
            Movement::WithinThread);
}

TEST_F(Layouts, LinearEncodingEqualsTheBlockedOneThatItSpells) {
  const Encoding *spelled =
      parse("#ttg.linear<{register = [[0, 1]], lane = [[0, 2], [0, 4], [0, 8], "
            "[1, 0], [2, 0]], warp = [[4, 0]], block = []}>");
  EXPECT_EQ(*linear(spelled, {8, 16}), *linear(parse(kRows), {8, 16}));
}

TEST_F(Layouts, TransposingTwiceChangesNothing) {
  const Encoding *once = encodings.transposed(parse(kRows), {1, 0});
  EXPECT_EQ(once->describe(), "blocked [2, 1] x [8, 4] x [1, 2] order [0, 1]");
  EXPECT_EQ(encodings.transposed(once, {1, 0}), parse(kRows));
}

TEST_F(Layouts, UnknownAndMalformedEncodingsHaveNoLayout) {
  EXPECT_EQ(linear(parse("#ttg.future<{x = 1}>"), {8}), nullptr);
  EXPECT_EQ(linear(parse("#ttg.blocked<{order = [3]}>"), {8}), nullptr);
  EXPECT_EQ(linear(parse(kRows), {8}), nullptr);
}

TEST_F(Layouts, CandidatesUseEveryThreadAndCoverTheTensor) {
  for (const SmallVector<int64_t> &shape :
       {SmallVector<int64_t>{2}, {1024}, {1, 512}, {64, 4}, {4, 2, 256}}) {
    for (const Encoding *candidate : blockedLayouts(encodings, shape, 4)) {
      const LinearLayout *layout = linear(candidate, shape);
      int64_t elements = ShapedType::getNumElements(shape);
      EXPECT_EQ(layout->lanes.size(), 5U);
      EXPECT_EQ(layout->warps.size(), 2U);
      EXPECT_EQ(layout->valuesPerThread(), std::max<int64_t>(1, elements / 128));
    }
  }
}

} // namespace
