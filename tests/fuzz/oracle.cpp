#include "tests/fuzz/oracle.hpp"

#include <fmt/format.h>
#include <tbb/global_control.h>

#include <algorithm>
#include <cmath>

#include "core/cpu/cpu_backend.hpp"
#include "core/fitting/fit.hpp"
#include "core/operators/scalar.hpp"
#include "core/reference/reference.hpp"
#include "core/tape/compiler.hpp"
#include "core/tape/replay.hpp"
#include "tests/cpp/support.hpp"

namespace gptape::test {
namespace {

constexpr std::size_t kMostNodes = 5000;  // Larger ones would only slow the search.
const Table kTable{{{0.5, -2, 0}, {3, 1e-30, -0.0}, {-1, 1e30, 2}}, {1, 0, -3}};

void require(bool holds, std::string_view what, std::size_t tree) {
  if (holds) return;
  fmt::print(stderr, "tree {}: {}\n", tree, what);
  std::abort();
}

template <class T>
struct ScalarMachine {
  using Value = T;
  std::span<const T> row;

  [[nodiscard]] T column(unsigned number) const { return row[number]; }
  static T constant(T value) { return value; }
  static T apply(Op op, T a, T b = 0) { return apply_scalar(op, a, b); }
};

bool is_exact(Op op) { return info(op).arity == 0 || std::ranges::count(kExactOperators, info(op).name) > 0; }

template <class T>
void hold(Backend& backend, const Population& population) {
  static const Dataset dataset = upload(backend, kPrecisionOf<T>, kTable);
  const Request request{dataset, dataset.counted, population};
  const Tape<T> tape = compile<T>(population);
  predict(backend, request, [&](std::size_t tree, std::size_t /*first_row*/, std::span<const std::byte> bytes) {
    for (std::size_t at = 0; at < kTable.rows(); ++at) {
      const std::array row{T(kTable.columns[0][at]), T(kTable.columns[1][at]), T(kTable.columns[2][at])};
      const T expected = reference_prediction<T>(population[tree], row);
      ScalarMachine<T> machine{row};
      require(identical(replay(tape.code_of(tape.programs[tape.program_of[tree]]), machine), expected),
              "the tape differs", tree);
      require(identical(reinterpret_cast<const T*>(bytes.data())[at], expected) ||
                  !std::ranges::all_of(population[tree].opcodes, is_exact),
              "the back end differs", tree);
    }
  });

  const Scoring scoring{Metric::kMse, population.node_count() % 2 == 0};
  const Scores before = evaluate(backend, request, scoring);
  const Fit fit = fit_constants(backend, request, scoring, {.iterations = 2});
  for (std::size_t tree = 0; tree < population.size(); ++tree) {
    require(fit.scores.trees[tree].fitness <= before.trees[tree].fitness, "the fit is worse, or NaN", tree);
  }
  require(explain(backend, request).empty() == tape.programs.empty(), "the listing is amiss", 0);
}

}  // namespace

const ColumnNames& fuzzed_columns() {
  static const ColumnNames names(3, {"a", "X2", "b `c`"});
  return names;
}

void hold_against_reference(const Population& population, bool is_float32) {
  static const tbb::global_control alone(tbb::global_control::max_allowed_parallelism, 1);
  static const auto backend = cpu::make_backend();
  if (population.node_count() <= kMostNodes) (is_float32 ? hold<float> : hold<double>)(*backend, population);
}

}  // namespace gptape::test
