#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/data/selection.hpp"
#include "core/fitting/fit.hpp"
#include "core/fitting/fit_runner.hpp"
#include "core/reference/reference.hpp"
#include "tests/cpp/conformance/suite.hpp"

namespace gptape::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

// What a back end sums for one tree at its own constants, as a whole matrix: each constant in turn, then the residual.
template <class T>
std::vector<Values> normal_equations(Backend& backend, const Dataset& dataset, const Population& one) {
  const Request request{dataset, dataset.counted, one};
  const FitTape<T> tape = compile_for_fit<T>(one, {.fits_exponents = true}, false);
  const auto constants = one.packed().constants;
  Values start(constants.size());
  for (std::size_t at = 0; at < start.size(); ++at) start.at(tape.parameter_of[at]) = constants[at];

  TrialBatch batch;
  FitRunner<T> runner(backend, request, tape, Scaling::kNone);
  runner.add(batch, 0, start, {});
  const auto sums = runner.sums_at_start(batch);
  const auto column = [&](std::size_t at) -> unsigned { return at < start.size() ? tape.parameter_of[at] : at; };
  std::vector<Values> matrix(start.size() + 1);
  for (std::size_t i = 0; i < matrix.size(); ++i) {
    for (std::size_t j = 0; j < matrix.size(); ++j) {
      matrix[i].push_back(sums[triangle(std::max(column(i), column(j)), std::min(column(i), column(j)))]);
    }
  }
  return matrix;
}

// The reference's, in float64, with an error that falls as the fourth power of the step.
double finite_difference(PackedTrees tree, std::size_t constant, const Values& row) {
  Values constants(tree.constants.begin(), tree.constants.end());
  const double center = constants[constant];
  const double step = 1e-4 * (center == 0 ? 1 : std::min(std::abs(center), 1.0));
  tree.constants = constants;
  const auto at = [&](double steps) {
    constants[constant] = center + steps * step;
    return reference_prediction<double>(tree, row);
  };
  return (8 * (at(1) - at(-1)) - (at(2) - at(-2))) / (12 * step);
}

// Holds the sums against those of finite differences.
void expect_normal_equations(Backend& backend, const Dataset& dataset, const Table& table, const std::string& text) {
  const Parsed parsed({text}, dataset.names);
  const PackedTrees tree = parsed.population[0];
  const std::size_t count = tree.constants.size();
  std::vector<Values> columns(count + 1);
  for (std::size_t at = 0; at < table.rows(); ++at) {
    Values row;
    for (const Values& column : table.columns) row.push_back(column[at]);
    const double root_weight = std::sqrt(table.weights.empty() ? 1 : dataset.weights[at]);
    for (std::size_t i = 0; i < count; ++i) columns[i].push_back(root_weight * finite_difference(tree, i, row));
    columns[count].push_back(root_weight * (table.target[at] - reference_prediction<double>(tree, row)));
  }
  const auto product = [&](std::size_t i, std::size_t j) {
    return std::inner_product(columns[i].begin(), columns[i].end(), columns[j].begin(), 0.0);
  };
  const bool is_float32 = dataset.shape.precision == Precision::kFloat32;
  const auto actual =
      (is_float32 ? normal_equations<float> : normal_equations<double>)(backend, dataset, parsed.population);
  for (std::size_t i = 0; i <= count; ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      const double size = std::sqrt(product(i, i)) * std::sqrt(product(j, j));
      const double noise = 1e-7 * (std::sqrt(product(i, i)) + std::sqrt(product(j, j)));  // The differences' own.
      ASSERT_NEAR(actual[i][j], product(i, j), (is_float32 ? 1e-4 : 1e-8) * size + noise)
          << text.substr(0, 300) << ", columns " << i << " and " << j;
    }
  }
}

// Every level keeps a value waiting, and each lowest subtree has a constant of its own.
std::string bushy_model(int depth, int& constants, int most_constants) {
  if (depth == 0) {
    ++constants;
    return constants > most_constants ? "cos(x1)" : fmt::format("sin({} * x{})", 0.5 + constants / 64.0, constants % 2);
  }
  const std::string left = bushy_model(depth - 1, constants, most_constants);
  return fmt::format("({} {} {})", left, "+-*"[depth % 3], bushy_model(depth - 1, constants, most_constants));
}

Fit fit(Backend& backend, const Dataset& dataset, const Trees& trees, const Scoring& scoring = {},
        const FitOptions& options = {}, const Selection* rows = nullptr) {
  const Parsed parsed(trees, dataset.names);
  return fit_constants(backend, {dataset, rows == nullptr ? dataset.counted : *rows, parsed.population}, scoring,
                       options);
}

TEST_P(Conformance, EveryDerivativeMatchesFiniteDifferences) {
  const Table table{{{1}}, {-77}};
  const Dataset dataset = upload(table);
  const Values operands{0.3125, -0.6875, 1.8125, -2.4375, 3.0625, 0x1p-11, -0x1p-33};
  for (const OpInfo& op : std::span(kOps).first(kPublicOpCount)) {
    int checked = 0;
    for (std::size_t at = 0; op.arity > 0 && at < operands.size() * operands.size(); ++at) {
      const std::array all{operands[at % operands.size()], operands[at / operands.size()], 4.5};
      const auto used = std::span(all).first(op.arity);
      // The tiny operands are there to pass the protected operators' thresholds. Differences cannot resolve more.
      const double divisor = used.back();
      const bool is_tiny = std::ranges::any_of(used, [](double value) { return std::abs(value) < 0.1; });
      const bool is_protected = (op.name.starts_with("gplearn") && std::abs(divisor) < 1e-3) ||
                                (op.name.starts_with("evogp_loose") && op.cost == 12 && std::abs(divisor) < 1e-9);
      if ((is_tiny && !is_protected) || (op.arity > 1 && all[0] == all[1])) continue;

      const std::string text = fmt::format("{}({})", op.name, fmt::join(used, ", "));
      const Parsed parsed({text}, dataset.names);
      bool is_smooth = true;
      for (std::size_t i = 0; i < op.arity; ++i)
        is_smooth &= std::isfinite(finite_difference(parsed.population[0], i, {1}));
      if (!is_smooth) continue;
      expect_normal_equations(*backend_, dataset, table, text);
      ++checked;
    }
    EXPECT_GE(checked, op.arity > 0 ? 5 : 0) << op.name;
  }
}

TEST_P(Conformance, NormalEquationsAreRightForAnyShapeOfTreeAndAnyRowCount) {
  for (const std::size_t rows : {1, 31, 128, 129, 1025}) {
    Table table = random_table(rows, 2);
    if (rows % 2 == 1) table.weights = uniform(random_, rows, 0.1, 2);
    const Dataset dataset = upload(table);
    for (int tree = 0; tree < 10; ++tree) {
      const std::string text = random_tree(random_, 30, {"add", "sub", "mul", "aq", "tanh", "atan"}, 2);
      expect_normal_equations(*backend_, dataset, table, fmt::format("0.5 - ({})", text));
    }
    if (rows > 129) continue;
    for (const int most : {1, 2, 5, 13, 15, 31, 45, 64, 100}) {
      int constants = 0;
      expect_normal_equations(*backend_, dataset, table, bushy_model(7, constants, most));
    }
  }
}

TEST_P(Conformance, FitsFindTheConstantsThatMadeTheData) {
  for (const std::size_t rows : {100, 2500, 70'001}) {
    Table table = random_table(rows, 2);
    for (std::size_t row = 0; row < rows; ++row) {
      table.target[row] = 2.5 * std::exp(0.4 * table.columns[0][row]) - 0.7 * table.columns[1][row] + 4;
    }
    const Dataset dataset = upload(table);
    const Selection some = counted_rows(dataset, select_slice(dataset.shape, 1, 3, rows / 3));
    const double tolerance = is_float32() ? 1e-4 : 1e-9;
    for (const Selection* chosen : {&dataset.counted, &some}) {
      EXPECT_THAT(fit(*backend_, dataset, {"1 * exp(1 * x0) + 1 * x1 + 1"}, {}, {.iterations = 30}, chosen).constants,
                  Pointwise(DoubleNear(tolerance), Values{2.5, 0.4, -0.7, 4}));
      const Fit scaled =
          fit(*backend_, dataset, {"exp(1 * x0) + 1 * x1"}, {Metric::kMse, true}, {.iterations = 30}, chosen);
      const Score& score = scaled.scores.trees[0];
      EXPECT_THAT((Values{scaled.constants[0], scaled.constants[1], score.slope, score.intercept}),
                  Pointwise(DoubleNear(tolerance), Values{0.4, -0.28, 2.5, 4}));
    }
  }
}

TEST_P(Conformance, AwkwardFitsAreOrdinaryInput) {
  const Dataset dataset = upload({{{0, 1, 4, 9}}, {0, 3, 6, 9}});
  for (const bool scaled : {false, true}) {
    const Trees solvable{"2 * 5 * sqrt(x0)",       "sqrt(2 * x0)",    "if(x0, exp(0.1 * log(x0) + 1), 0 * x0)",
                         "0 * sqrt(x0) + 1 + 2",   "(7 * x0) ^ 0.4",  "min(2 * sqrt(x0), inf)",
                         "if(1, 2 * sqrt(x0), 7)", "1e-12 * sqrt(x0)"};
    for (const std::string& tree : solvable) {
      const Score score = fit(*backend_, dataset, {tree}, {Metric::kRmse, scaled}, {.iterations = 20}).scores.trees[0];
      EXPECT_LT(score.fitness, is_float32() ? 1e-5 : 1e-9) << tree << ", scaled " << scaled;
    }
    const Trees hopeless{"x0", "log(-1 - x0)", "nan * x0", "floor(x0 / 3.1)", "x0 +", "x0 ^ 3", "x0 ^ -(-3)"};
    const Fit kept = fit(*backend_, dataset, hopeless, {Metric::kMse, scaled});
    EXPECT_THAT(kept.constants, Pointwise(testing::NanSensitiveDoubleEq(), Values{-1, NAN, 3.1, 3, 3}));
    const auto before = evaluate(dataset, hopeless, Metric::kMse, scaled);
    for (std::size_t tree = 0; tree < hopeless.size(); ++tree) {
      EXPECT_EQ(kept.scores.trees[tree].fitness, before[tree].fitness);
      EXPECT_EQ(kept.scores.trees[tree].status, before[tree].status);
    }
  }
}

TEST_P(Conformance, AFitDependsOnNothingElseInItsRequest) {
  Table table = random_table(3100, 2);
  table.weights = uniform(random_, table.rows(), -0.1, 1);
  for (double& weight : table.weights) weight = std::max(weight, 0.0);
  const Dataset dataset = upload(table);
  Trees trees;
  for (int tree = 0; tree < 12; ++tree)
    trees.push_back(random_tree(random_, 5 + 9 * tree, {"add", "mul", "div", "abs"}, 2));
  int constants = 0;
  trees.push_back(bushy_model(5, constants, 20));

  const FitOptions options{.iterations = 3, .restarts = 1, .seed = 5};
  const Fit together = fit(*backend_, dataset, trees, {Metric::kMse, true}, options);
  SlowBackend slow(*backend_, 4e7);
  Values one_by_one;
  for (std::size_t tree = 0; tree < trees.size(); ++tree) {
    const Fit alone = fit(slow, dataset, {trees[tree]}, {Metric::kMse, true}, options);
    one_by_one.insert(one_by_one.end(), alone.constants.begin(), alone.constants.end());
    EXPECT_EQ(alone.scores.trees[0].fitness, together.scores.trees[tree].fitness);
  }
  EXPECT_EQ(one_by_one, together.constants);
}

}  // namespace
}  // namespace gptape::test
