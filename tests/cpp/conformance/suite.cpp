#include "tests/cpp/conformance/suite.hpp"

#include <hwy/targets.h>

#include <cmath>
#include <map>

#include "core/cpu/cpu_backend.hpp"
#include "core/reference/reference.hpp"
#include "cuda/cuda_backend.hpp"

namespace gptape::test {
namespace {

std::unique_ptr<Backend> make_backend(std::int64_t simd_target) {
  if (simd_target == 0) return cuda::make_backend(0);
  hwy::SetSupportedTargetsForTest(simd_target);
  hwy::GetChosenTarget().Update(simd_target);
  auto backend = cpu::make_backend();
  hwy::SetSupportedTargetsForTest(0);
  return backend;
}

std::vector<Subject> subjects() {
  std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  targets.push_back(0);
  std::vector<Subject> all;
  for (const std::int64_t target : targets) {
    all.push_back({target, Precision::kFloat32});
    all.push_back({target, Precision::kFloat64});
  }
  return all;
}

}  // namespace

void PrintTo(const Subject& subject, std::ostream* out) {
  *out << (subject.simd_target == 0 ? "CUDA" : hwy::TargetName(subject.simd_target)) << "_float"
       << 8 * size_of(subject.precision);
}

INSTANTIATE_TEST_SUITE_P(Backends, Conformance, testing::ValuesIn(subjects()), testing::PrintToStringParamName());

void Conformance::SetUp() {
  if (GetParam().simd_target == 0) {
    const std::string no_gpu = refusal([] { cuda::list_devices(); });
    if (!no_gpu.empty()) GTEST_SKIP() << no_gpu;
  }
  // Tests share a back end, and so find its buffers as other requests left them.
  static std::map<std::int64_t, std::unique_ptr<Backend>> backends;
  auto& backend = backends[GetParam().simd_target];
  if (!backend) backend = make_backend(GetParam().simd_target);
  backend_ = backend.get();
}

Table Conformance::random_table(std::size_t rows, std::size_t columns) {
  Table table{.columns = std::vector<Values>(columns), .target = uniform(random_, rows, -3, 3)};
  for (Values& column : table.columns) column = uniform(random_, rows, -3, 3);
  return table;
}

Dataset Conformance::upload(const Table& table) const { return test::upload(*backend_, GetParam().precision, table); }

std::vector<Values> Conformance::predict(const Dataset& dataset, const Trees& trees, const RunOptions& options,
                                         const Selection* rows) const {
  const Selection all{.count = dataset.shape.rows};
  if (rows == nullptr) rows = &all;
  const Parsed parsed(trees, dataset.names);
  std::vector<Values> predictions(trees.size(), Values(rows->count, -12345));
  gptape::predict(
      *backend_, {dataset, *rows, parsed.population, options}, [&](std::size_t tree, std::size_t row, auto bytes) {
        with_type(GetParam().precision, [&]<class T>(T) {
          std::copy_n(reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T), &predictions[tree][row]);
        });
      });
  return predictions;
}

std::vector<Score> Conformance::evaluate(const Dataset& dataset, const Trees& trees, Metric metric, bool linear_scaling,
                                         const RunOptions& options, const Selection* rows) const {
  const Parsed parsed(trees, dataset.names);
  const Request request{dataset, rows == nullptr ? dataset.counted : *rows, parsed.population, options};
  return gptape::evaluate(*backend_, request, {metric, linear_scaling}).trees;
}

std::vector<Values> Conformance::reference(const Table& table, const Trees& trees) {
  const Parsed parsed(trees, ColumnNames(table.columns.size(), {}));
  std::vector<Values> predictions(trees.size());
  with_type(GetParam().precision, [&]<class T>(T) {
    std::vector<T> values(table.columns.size());
    for (std::size_t row = 0; row < table.rows(); ++row) {
      for (std::size_t column = 0; column < values.size(); ++column) values[column] = T(table.columns[column][row]);
      for (std::size_t tree = 0; tree < trees.size(); ++tree) {
        predictions[tree].push_back(reference_prediction<T>(parsed.population[tree], values));
      }
    }
  });
  return predictions;
}

void Conformance::expect_reference_bits(const Table& table, const Trees& trees) const {
  const auto actual = predict(upload(table), trees);
  const auto expected = reference(table, trees);
  for (std::size_t tree = 0; tree < trees.size(); ++tree) {
    for (std::size_t row = 0; row < table.rows(); ++row) {
      ASSERT_PRED2(identical, actual[tree][row], expected[tree][row])
          << trees[tree].substr(0, 300) << ", row " << row << " with x0 = " << table.columns[0][row];
    }
  }
}

}  // namespace gptape::test
