#pragma once

// One suite for all back ends. Each test runs on every SIMD target of this machine and on CUDA, in both
// types. All randomness is seeded.

#include <gtest/gtest.h>

#include <ostream>

#include "tests/cpp/support.hpp"

namespace gptape::test {

struct Subject {
  std::int64_t simd_target;  // Highway's number for it, or 0 for CUDA.
  Precision precision;
};

void PrintTo(const Subject& subject, std::ostream* out);  // NOLINT(readability-identifier-naming)

class Conformance : public testing::TestWithParam<Subject> {
 protected:
  void SetUp() override;

  [[nodiscard]] static bool is_float32() { return GetParam().precision == Precision::kFloat32; }
  // To the type under test.
  [[nodiscard]] static double rounded(double value) { return is_float32() ? static_cast<float>(value) : value; }

  Table random_table(std::size_t rows, std::size_t columns);
  [[nodiscard]] Dataset upload(const Table& table) const;

  // [tree][row], on all rows unless some are given.
  std::vector<Values> predict(const Dataset& dataset, const Trees& trees, const RunOptions& options = {},
                              const Selection* rows = nullptr) const;
  std::vector<Score> evaluate(const Dataset& dataset, const Trees& trees, Metric metric, bool linear_scaling = false,
                              const RunOptions& options = {}, const Selection* rows = nullptr) const;
  static std::vector<Values> reference(const Table& table, const Trees& trees);

  void expect_reference_bits(const Table& table, const Trees& trees) const;

  Backend* backend_ = nullptr;
  std::mt19937_64 random_{20270102};
};

}  // namespace gptape::test
