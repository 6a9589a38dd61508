#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/data/selection.hpp"
#include "tests/cpp/conformance/suite.hpp"

namespace gptape::test {
namespace {

using Wide = long double;

constexpr std::array kMetrics{Metric::kMse, Metric::kRmse, Metric::kMae, Metric::kNmse, Metric::kR2, Metric::kPearson};

// The textbook definitions, in long double, about the first row so that an offset costs no digits.
struct Textbook {
  Textbook(const Values& p, const Values& y, const Values& w, bool scaled) {
    const auto mean = [&](auto term) {
      Wide sum = 0;
      Wide weight = 0;
      for (std::size_t row = 0; row < p.size(); ++row) {
        sum += w[row] * term(Wide{p[row]}, Wide{y[row]});
        weight += w[row];
      }
      return sum / weight;
    };
    const auto nearest_to_mean = [&](const Values& values, Wide center) {
      return *std::ranges::min_element(values, {}, [&](double value) { return std::abs(value - center); });
    };
    const Wide p0 = nearest_to_mean(p, mean([](Wide a, Wide) { return a; }));
    const Wide y0 = nearest_to_mean(y, mean([](Wide, Wide b) { return b; }));
    const Wide mean_p = mean([&](Wide a, Wide) { return a - p0; });
    const Wide mean_y = mean([&](Wide, Wide b) { return b - y0; });
    const auto u = [&](Wide a) { return a - p0 - mean_p; };
    const auto v = [&](Wide b) { return b - y0 - mean_y; };
    const Wide variance_p = mean([&](Wide a, Wide) { return u(a) * u(a); });
    const Wide covariance = mean([&](Wide a, Wide b) { return u(a) * v(b); });
    variance_y = mean([&](Wide, Wide b) { return v(b) * v(b); });
    rms_y = std::sqrt(mean([](Wide, Wide b) { return b * b; }));
    r = variance_p == 0 ? 0 : covariance / std::sqrt(variance_p * variance_y);
    if (scaled) r = std::abs(r);
    const Wide slope = variance_p == 0 ? 1 : covariance / variance_p;
    has_finite_line = std::isfinite(static_cast<double>(slope));
    const auto residual = [&](Wide a, Wide b) { return scaled ? v(b) - slope * u(a) : b - a; };
    mse = mean([&](Wide a, Wide b) { return residual(a, b) * residual(a, b); });
    mae = mean([&](Wide a, Wide b) { return std::abs(residual(a, b)); });
  }

  // With the residuals' size moved by `slack`.
  [[nodiscard]] Wide value(Metric metric, Wide slack = 0) const {
    const Wide rmse = std::sqrt(mse) + slack;
    const std::array values{rmse * rmse, rmse, mae + slack, rmse * rmse / variance_y, 1 - rmse * rmse / variance_y, r};
    return values[static_cast<std::size_t>(metric)];
  }

  Wide mse, mae, r, variance_y, rms_y;
  bool has_finite_line;
};

// Holds a score to the accuracy that docs/results.md promises.
void expect_textbook_value(const Score& score, const Textbook& truth, Metric metric, bool scaled, bool is_float32) {
  const Wide expected = truth.value(metric);
  if (!std::isfinite(static_cast<double>(expected))) {
    EXPECT_EQ(score.status, Status::kNonFinite);
    return;
  }
  const bool is_absolute = metric == Metric::kR2 || metric == Metric::kPearson;
  const Wide epsilon = is_float32 ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
  const Wide tolerance = (is_float32 ? 1e-6 : 1e-12) * std::max<Wide>(std::abs(expected), is_absolute ? 1 : 0) +
                         std::abs(truth.value(metric, scaled ? 8 * epsilon * truth.rms_y : 0) - expected);
  EXPECT_EQ(score.status, Status::kOk);
  EXPECT_NEAR(score.fitness, static_cast<double>(expected),
              static_cast<double>(std::min<Wide>(tolerance, 1e300)) + 5e-324);
}

TEST_P(Conformance, MetricsAreThoseOfThePredictions) {
  // Each tree stresses the sums in one way: near-perfect fits, offsets, constants, outliers and extremes.
  const std::string huge = is_float32() ? "1e30" : "1e200";
  const std::string offset = is_float32() ? "1e5" : "1e12";
  const Trees trees{"x0",
                    "x1",
                    "2 * x0 + 1 + x1 / 1000",
                    "x0 + x1 * 1e-7",
                    "x0 + " + offset,
                    "7.1",
                    "x0 - x0",
                    "-x0",
                    "1 / x1 ^ 3",
                    "x0 * " + huge,
                    "x0 / " + huge,
                    "(x0 + 100) * " + huge,
                    "(x0 + 100) / " + huge,
                    "1 + (x0 > 2.99) * 2e-7",
                    "if(x0 - 2.99, " + huge + ", x0)"};
  Table table = random_table(3001, 2);
  std::vector<std::uint32_t> repeats(2000);
  for (std::uint32_t& row : repeats) row = random_() % table.rows();

  const Values noise = uniform(random_, table.rows(), -1e-3, 1e-3);
  for (const auto& [size, center] : std::vector<std::pair<double, double>>{
           {1, 0}, {1, std::stod(offset)}, {std::stod(huge), 0}, {1 / std::stod(huge), 0}}) {
    for (const bool weighted : {false, true}) {
      table.weights = weighted ? uniform(random_, table.rows(), -1e40, 3e40) : Values();
      for (double& weight : table.weights) weight = std::max(weight, 0.0);
      for (std::size_t row = 0; row < table.rows(); ++row) {
        table.target[row] = rounded(size * (table.columns[0][row] + noise[row]) + center);
      }
      const Dataset dataset = upload(table);
      const Selection rows =
          counted_rows(dataset, weighted ? select_indices(dataset.shape, repeats) : Selection{table.rows()});
      Values y;
      Values w;
      for (std::size_t at = 0; at < rows.count; ++at) {
        y.push_back(table.target[weighted ? rows.indices[at] : at]);
        w.push_back(weighted ? table.weights[rows.indices[at]] : 1);
      }
      const auto predictions = predict(dataset, trees, {}, &rows);
      for (const bool scaled : {false, true}) {
        std::vector<Textbook> truths;
        truths.reserve(predictions.size());
        for (const Values& p : predictions) truths.emplace_back(p, y, w, scaled);
        for (const Metric metric : kMetrics) {
          const auto scores = evaluate(dataset, trees, metric, scaled, {}, &rows);
          for (std::size_t tree = 0; tree < trees.size(); ++tree) {
            SCOPED_TRACE(fmt::format("{}: metric {}, scaled {}, weighted {}, y = {} x + {}", trees[tree], int(metric),
                                     scaled, weighted, size, center));
            if (scaled && !truths[tree].has_finite_line) {
              EXPECT_EQ(scores[tree].status, Status::kNonFinite);
            } else {
              expect_textbook_value(scores[tree], truths[tree], metric, scaled, is_float32());
            }
          }
        }
      }
    }
  }
}

TEST_P(Conformance, FaintRowsCanDecideACorrelation) {
  for (const double size : is_float32() ? Values{1, 1e35, 1e-35} : Values{1, 1e131, 1e300, 1e-80, 1e-200}) {
    for (const double faint : {1e-30, 1e-130, 1e-250, 1e-305}) {
      for (const double heavy : {0.0, 1.0}) {
        const Values y{heavy, heavy, 1 + 0x1p-20, 1 + 0x1p-18, 1 - 0x1p-21};
        const Values weights{1, 0.5, faint, faint, faint};
        Values p{heavy, heavy, 1.25, 2, 1.5};
        for (double& value : p) value = rounded(value * size);
        const Dataset dataset = upload({{p}, y, weights});
        for (const Metric metric : {Metric::kPearson, Metric::kR2}) {
          SCOPED_TRACE(fmt::format("metric {}, size {}, faint {}, heavy {}", int(metric), size, faint, heavy));
          const bool scaled = metric == Metric::kR2;
          expect_textbook_value(evaluate(dataset, {"x0"}, metric, scaled)[0], {p, y, weights, scaled}, metric, scaled,
                                is_float32());
        }
      }
    }
  }
}

TEST_P(Conformance, ExtremeResidualsGiveTheRightError) {
  for (const double size : is_float32() ? Values{1e23, 1e-23, 3e38, 1e-44} : Values{1e154, 1e-160, 8e307, 1e-320}) {
    const Dataset dataset = upload({{Values(1000, size)}, Values(1000, -size)});
    const double residual = 2 * rounded(size);
    EXPECT_NEAR(evaluate(dataset, {"x0"}, Metric::kRmse)[0].fitness / residual, 1, is_float32() ? 1e-6 : 1e-12) << size;
    EXPECT_NEAR(evaluate(dataset, {"x0"}, Metric::kMae)[0].fitness / residual, 1, is_float32() ? 1e-6 : 1e-12) << size;
    EXPECT_EQ(evaluate(dataset, {"-x0"}, Metric::kMse)[0].fitness, 0) << size;
  }
}

TEST_P(Conformance, LongSumsLoseNoDigits) {
  constexpr std::size_t kRows = 3'000'001;
  const auto scores = evaluate(upload({{Values(kRows, 0.1)}, Values(kRows, 0)}), {"1", "x0"}, Metric::kMse);
  EXPECT_EQ(scores[0].fitness, 1);
  EXPECT_NEAR(scores[1].fitness / (rounded(0.1) * rounded(0.1)), 1, is_float32() ? 1e-6 : 1e-12);
}

TEST_P(Conformance, LinearScalingReportsItsLine) {
  const auto scores =
      evaluate(upload({{{1, 2, 3}}, {5, 7, 9}}), {"x0", "7", "log(-x0)", "x0 + 1000"}, Metric::kMse, true);
  EXPECT_THAT((Values{scores[0].fitness, scores[0].slope, scores[0].intercept}),
              testing::Pointwise(testing::DoubleNear(1e-14), Values{0, 2, 3}));
  EXPECT_THAT((Values{scores[1].fitness, scores[1].slope, scores[1].intercept}),
              testing::Pointwise(testing::DoubleNear(1e-14), Values{8.0 / 3, 1, 0}));
  EXPECT_EQ(scores[2].status, Status::kNonFinite);
  EXPECT_NEAR(scores[3].intercept, -1997, 1e-5);
}

TEST_P(Conformance, AConstantTargetIsRefusedOnlyWhereItsVarianceIsNeeded) {
  const Dataset dataset = upload({{{1, 2, 3}}, {0.1, 0.1, 5}, {1, 3, 0}});
  for (const Metric metric : {Metric::kNmse, Metric::kR2, Metric::kPearson}) {
    EXPECT_THAT(refusal([&] { evaluate(dataset, {"x0"}, metric); }), testing::HasSubstr("target is constant"));
  }
  const Score flat = evaluate(dataset, {"x0"}, Metric::kMse, true)[0];
  EXPECT_EQ((Values{flat.fitness, flat.slope, flat.intercept}), (Values{0, 0, rounded(0.1)}));
}

}  // namespace
}  // namespace gptape::test
