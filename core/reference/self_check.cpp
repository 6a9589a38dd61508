#include "core/reference/self_check.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "core/data/dataset_builder.hpp"
#include "core/evaluator.hpp"
#include "core/fitting/fit.hpp"
#include "core/reference/reference.hpp"
#include "core/trees/parser.hpp"

namespace gptape {
namespace {

// All well conditioned and positive on the data, so one relative tolerance fits them.
constexpr std::array<std::string_view, 4> kTrees = {
    "(x0 + 2) * x1 / (x0 * x0 + 1.5)",
    "3 + sin(x0) * cos(x1) + exp(-x0) + log(1 + x1)",
    "if(x0 < x1, sqrt(x0), x1 ^ 1.5) + max(x0, tanh(x1))",
    "(((x0+1)*(x1+2) + (x0+3)*(x1+4)) * ((x0+5)*(x1+6) + (x0+7)*(x1+8)))",
};
constexpr std::size_t kRows = 1100;
constexpr std::size_t kColumns = 2;

template <class T>
void check(Backend& backend, Math math, double tolerance) {
  std::vector<T> features(kRows * kColumns);
  for (std::size_t index = 0; index < features.size(); ++index) features[index] = T(0.5) + T(index * 37 % 101) / 50;
  const std::vector<T> zeros(kRows);
  DatasetBuilder builder({kPrecisionOf<T>, kRows, kColumns, true, false}, {}, backend.memory().limit());
  builder.append({.features = std::as_bytes(std::span(features)), .target = std::as_bytes(std::span(zeros))});
  builder.seal();
  const Dataset dataset = std::move(builder).build(backend);

  const TreeArrays parsed = parse(kTrees, dataset.names);
  const Population population(parsed.view(), kColumns);
  const Request request{dataset, dataset.counted, population, {.math = math}};
  const auto expect = [&](std::size_t tree, double actual, double expected) {
    if (std::abs(actual - expected) <= tolerance * expected) return;
    throw Error(Error::Kind::kDevice, fmt::format("{} disagrees with the reference on {}: {} instead of {}",
                                                  backend.device(), kTrees[tree], actual, expected));
  };

  std::array<double, kTrees.size()> sums{};
  predict(backend, request, [&](std::size_t tree, std::size_t first_row, std::span<const std::byte> bytes) {
    for (std::size_t index = 0; index < bytes.size() / sizeof(T); ++index) {
      const auto row = std::span<const T>(features).subspan((first_row + index) * kColumns, kColumns);
      const T expected = reference_prediction(population[tree], row);
      expect(tree, reinterpret_cast<const T*>(bytes.data())[index], expected);
      sums[tree] += expected;
    }
  });
  const Scores scores = evaluate(backend, request, {Metric::kMae});
  for (std::size_t tree = 0; tree < kTrees.size(); ++tree) expect(tree, scores.trees[tree].fitness, sums[tree] / kRows);
  if (math == Math::kFast) return;

  // On a target of 0, the best constant to subtract from the first tree is its mean.
  const std::string shifted = fmt::format("{} - 1", kTrees[0]);
  const TreeArrays one = parse(std::array<std::string_view, 1>{shifted}, dataset.names);
  const Fit fit = fit_constants(backend, {dataset, dataset.counted, Population(one.view(), kColumns)}, {},
                                {.held = std::array<std::uint8_t, 3>{1, 1, 0}});
  expect(0, fit.constants.back(), sums[0] / kRows);
}

}  // namespace

void check_against_reference(Backend& backend) {
  check<float>(backend, Math::kAccurate, 1e-5);
  check<float>(backend, Math::kFast, 1e-3);
  check<double>(backend, Math::kAccurate, 1e-12);
}

}  // namespace gptape
