#include <fmt/format.h>
#include <gmock/gmock.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <future>

#include "core/data/selection.hpp"
#include "core/reference/self_check.hpp"
#include "tests/cpp/conformance/suite.hpp"

namespace gptape::test {
namespace {

const std::vector<std::string> kArithmetic{"add", "sub", "mul", "div"};
const std::vector<std::string> kMixed{"add", "sub", "mul", "div", "add", "mul", "sin", "cos", "exp", "logabs"};

Trees random_trees(std::mt19937_64& random, int count, const std::vector<std::string>& operators, int columns) {
  Trees trees;
  for (int tree = 0; tree < count; ++tree) trees.push_back(random_tree(random, 1 + tree % 70, operators, columns));
  return trees;
}

// Trees that have large parts in common, as after crossover.
Trees related_trees(std::mt19937_64& random, int count) {
  Trees parts = random_trees(random, 25, kMixed, 3);
  parts.emplace_back("if(x0, sin(x1), x2 / x1)");
  const auto part = [&] { return parts[random() % parts.size()]; };
  Trees trees = parts;
  while (std::ssize(trees) < count) trees.push_back(fmt::format("({} - {}) * sin({})", part(), part(), part()));
  return trees;
}

bool same_scores(const std::vector<Score>& a, const std::vector<Score>& b) {
  return std::ranges::equal(a, b, [](const Score& x, const Score& y) {
    return x.status == y.status && x.fitness == y.fitness && x.slope == y.slope && x.intercept == y.intercept;
  });
}

TEST_P(Conformance, PassesTheStartUpCheck) { EXPECT_NO_THROW(check_against_reference(*backend_)); }

TEST_P(Conformance, RandomTreesGiveTheReferencesBits) {
  const Table table = random_table(70, 5);
  expect_reference_bits(table, random_trees(random_, 1500, kArithmetic, 5));
  expect_reference_bits(table, random_trees(random_, 1500, kExactOperators, 5));
}

// With no division, fast math changes nothing, so this holds its kernel to the same bits.
TEST_P(Conformance, FastMathRunsEveryFormOfInstruction) {
  const Table table = random_table(70, 5);
  const Dataset dataset = upload(table);
  const Trees trees = random_trees(random_, 1500, {"add", "sub", "mul", "max", "neg", "if"}, 5);
  const auto fast = predict(dataset, trees, {.math = Math::kFast});
  EXPECT_EQ(fast, reference(table, trees));

  const Table positive{{uniform(random_, 70, 1, 2), uniform(random_, 70, 1, 2)}};
  Trees quotients;
  for (int tree = 0; tree < 500; ++tree) quotients.push_back(random_tree(random_, tree % 25, {"div", "mul"}, 2));
  const auto actual = predict(upload(positive), quotients, {.math = Math::kFast});
  const auto expected = reference(positive, quotients);
  for (std::size_t tree = 0; tree < quotients.size(); ++tree) {
    EXPECT_NEAR(actual[tree][69] / expected[tree][69], 1, 1e-5) << quotients[tree];
  }
}

TEST_P(Conformance, TreesThatExhaustTheSlotsSpill) {
  Trees trees;
  int leaves = 0;
  for (int depth = 1; depth <= 12; ++depth) trees.push_back(bushy_tree(depth, leaves));
  expect_reference_bits(random_table(600, 1), trees);
}

TEST_P(Conformance, AnyShapeOfTreeWorksAtOneHundredThousandNodes) {
  constexpr int kDepth = 50'000;
  std::string left_deep = "x0";
  std::string right_deep;
  std::string polish;
  for (int level = 0; level < kDepth; ++level) {
    left_deep += "+1";
    right_deep += "add(1,";
    polish += "(neg (abs ";
  }
  right_deep += "x0" + std::string(kDepth, ')');
  polish += "x0" + std::string(std::size_t{2} * kDepth, ')');
  int leaves = 0;
  const Table table{{{0, 2}}};
  EXPECT_EQ(predict(upload(table), {left_deep, right_deep, polish}),
            (std::vector<Values>{{kDepth, kDepth + 2}, {kDepth, kDepth + 2}, {0, -2}}));
  expect_reference_bits(table, {bushy_tree(16, leaves)});
}

TEST_P(Conformance, RowCountsAroundEveryTileSizeAreRight) {
  for (const std::size_t edge : {2, 32, 64, 128, 256, 512, 1024, 8192, 16384, 262'144, 524'288}) {
    for (const std::size_t rows : {edge - 1, edge, edge + 1}) {
      Table table{{Values(rows)}, Values(rows, 0)};
      for (std::size_t row = 0; row < rows; ++row) table.columns[0][row] = static_cast<double>(row % 7 + 1);
      table.columns[0].back() = 1000;
      const Dataset dataset = upload(table);
      EXPECT_TRUE(predict(dataset, {"x0"})[0] == table.columns[0]) << rows;
      // Small integers add up exactly.
      const double sum = std::reduce(table.columns[0].begin(), table.columns[0].end());
      EXPECT_DOUBLE_EQ(evaluate(dataset, {"x0"}, Metric::kMae)[0].fitness, sum / static_cast<double>(rows)) << rows;
    }
  }
}

TEST_P(Conformance, TenThousandColumnsAreAllReachable) {
  const Table table = random_table(3, 10'000);
  expect_reference_bits(table, {"x9999 - x5000", "x256 * (x0 / x9998)"});
  const Dataset dataset = upload(table);
  const Selection last = select_slice(dataset.shape, 2, 1, 1);
  EXPECT_EQ(predict(dataset, {"x9999"}, {}, &last)[0], Values{rounded(table.columns[9999][2])});
}

TEST_P(Conformance, OneRowThatIsNotFiniteSpoilsOnlyItsTree) {
  constexpr std::size_t kRows = 5000;
  for (const std::size_t bad_row : {0UL, 31UL, 513UL, kRows - 1}) {
    Table table{{Values(kRows, 1)}, uniform(random_, kRows, 0, 1)};
    table.columns[0][bad_row] = 0;
    const Dataset dataset = upload(table);
    for (const Metric metric : {Metric::kMse, Metric::kMae, Metric::kPearson}) {
      const auto scores = evaluate(dataset, {"x0", "1 / x0", "x0 / x0", "1 / (1 / x0)"}, metric);
      EXPECT_EQ(scores[0].status, Status::kOk);
      EXPECT_EQ(scores[1].status, Status::kNonFinite);
      EXPECT_EQ(scores[2].status, Status::kNonFinite);
      EXPECT_EQ(scores[2].fitness, metric == Metric::kPearson ? -INFINITY : INFINITY);
      EXPECT_EQ(scores[3].fitness, scores[0].fitness);
    }
    table.weights.assign(kRows, 1);
    table.weights[bad_row] = 0;
    EXPECT_EQ(evaluate(upload(table), {"1 / x0"}, Metric::kMse)[0].status, Status::kOk);
  }
}

TEST_P(Conformance, FitnessHasTheSameBitsWhateverElseRuns) {
  const Dataset dataset = upload(random_table(20'003, 3));
  const Trees trees = random_trees(random_, 70, kMixed, 3);
  for (const bool scaled : {false, true}) {
    const auto score = [&](const Trees& batch, const RunOptions& options = {}) {
      return evaluate(dataset, batch, Metric::kMse, scaled, options);
    };
    auto beside = std::async(std::launch::async, [&] { return score(trees); });
    const auto together = score(trees);
    EXPECT_TRUE(same_scores(beside.get(), together));
    EXPECT_TRUE(same_scores(score(trees, {.stop_early = false, .share_subtrees = false}), together));
    EXPECT_TRUE(same_scores(tbb::task_arena(1).execute([&] { return score(trees); }), together));
    for (std::size_t tree = 0; tree < trees.size(); tree += 9) {
      EXPECT_TRUE(same_scores(score({trees[tree]}), {together[tree]})) << trees[tree];
    }
  }
}

TEST_P(Conformance, SharingAndSplittingChangeNoBit) {
  Table table = random_table(34'000, 3);
  table.weights = uniform(random_, table.rows(), 0.5, 2);
  const Dataset dataset = upload(table);
  const Selection odd_rows = counted_rows(dataset, select_slice(dataset.shape, 1, 2, 17'000));
  const Trees trees = related_trees(random_, 70);
  const auto results = [&](const RunOptions& options) {
    auto scores = evaluate(dataset, trees, Metric::kMse, false, options);
    std::ranges::copy(evaluate(dataset, trees, Metric::kMae, true, options, &odd_rows), std::back_inserter(scores));
    return std::pair(scores, predict(dataset, trees, options, &odd_rows));
  };
  const auto [plain_scores, plain_predictions] = results({.share_subtrees = false});

  SlowBackend slow(*backend_, 4e8);
  backend_ = &slow;
  const Parsed parsed(trees, dataset.names);
  ASSERT_THAT(explain(slow, {dataset, odd_rows, parsed.population}), testing::HasSubstr("shared0:"));
  const auto [scores, predictions] = results({});
  EXPECT_TRUE(same_scores(scores, plain_scores));
  for (std::size_t tree = 0; tree < trees.size(); ++tree) {
    EXPECT_TRUE(std::ranges::equal(predictions[tree], plain_predictions[tree], identical)) << trees[tree];
  }
}

TEST_P(Conformance, ACancelledRequestStopsBetweenLaunches) {
  const Dataset dataset = upload(random_table(100'000, 1));
  SlowBackend slow(*backend_, 1e6);
  backend_ = &slow;
  int launches = 0;
  const RunOptions options{.is_cancelled = [&] { return ++launches > 2; }};
  EXPECT_EQ(refusal([&] { evaluate(dataset, {"x0 + 1"}, Metric::kMse, false, options); }), "the call was cancelled");
  EXPECT_EQ(launches, 3);
  EXPECT_EQ(evaluate(dataset, {"x0 + 1"}, Metric::kMse)[0].status, Status::kOk);
}

}  // namespace
}  // namespace gptape::test
