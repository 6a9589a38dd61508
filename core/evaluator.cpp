#include "core/evaluator.hpp"

#include <cmath>
#include <limits>

#include "core/data/tree_masks.hpp"
#include "core/messages.hpp"
#include "core/request_tape.hpp"
#include "core/scoring/passes.hpp"
#include "core/spearman.hpp"
#include "core/stopwatch.hpp"
#include "core/tape/disassembler.hpp"

namespace gptape {
namespace {

template <class T>
Scores score_values(Backend& backend, const Request& request, const Scoring& scoring) {
  const Selection& rows = request.rows;
  const Judge judge(scoring, kPrecisionOf<T>, rows.target, rows.count);
  const Stopwatch compiling;
  const Tape<T> tape = make_tape<T>(backend, request);
  Scores scores{.compile_seconds = compiling.seconds()};

  Runner<T> runner(backend, request.dataset, rows, tape, request.options);
  scores.trees = by_tree(tape, score_in_passes(runner, {&judge, 1}, {all_programs(tape)}), scoring.metric);
  scores.device_seconds = runner.device_seconds();
  return scores;
}

// Equal trees share a program, but not a score.
template <class T>
Scores score_masked_values(Backend& backend, const Request& request, const Scoring& scoring) {
  const Stopwatch compiling;
  const TreeMasks tree_masks(request.dataset, request.tree_masks, request.population.size(), scoring.needs_target());
  const Tape<T> tape = make_tape<T>(backend, request);
  Scores scores{.compile_seconds = compiling.seconds()};

  const ValidTrees valid(tape);
  std::vector<Judge> judges;
  std::vector<Mask> masks;
  for (const std::size_t tree : valid.trees) {
    judges.emplace_back(scoring, kPrecisionOf<T>, tree_masks.target(tree), request.rows.count);
    masks.push_back(tree_masks[tree]);
  }
  Runner<T> runner(backend, request.dataset, request.rows, tape, request.options);
  scores.trees = valid.by_tree(score_in_passes(runner, judges, {valid.programs, masks}), scoring.metric);
  scores.device_seconds = runner.device_seconds();
  return scores;
}

}  // namespace

Scores evaluate(Backend& backend, const Request& request, const Scoring& scoring) {
  if (scoring.metric >= Metric::kSpearman) return score_ranks(backend, request, scoring);
  return with_type(request.dataset.shape.precision, [&]<class T>(T) {
    return (request.tree_masks.empty() ? score_values<T> : score_masked_values<T>)(backend, request, scoring);
  });
}

void predict(Backend& backend, const Request& request, const PredictionSink& sink) {
  if (request.rows.count == 0) return;
  with_type(request.dataset.shape.precision, [&]<class T>(T) {
    const Tape<T> tape = make_tape<T>(backend, request);
    const ValidTrees valid(tape);
    Runner<T> runner(backend, request.dataset, request.rows, tape, request.options);
    runner.predict(valid.programs, [&](const PredictionBlock<T>& block) {
      for (std::size_t index = 0; index < block.programs; ++index) {
        const std::span values(block.values + index * block.stride, block.rows);
        sink(valid.trees[block.first_program + index], block.first_row, std::as_bytes(values));
      }
    });
  });
}

void case_errors(Backend& backend, const Request& request, const PredictionSink& sink) {
  with_type(request.dataset.shape.precision, [&]<class T>(T) {
    HostArray<T> errors;
    predict(backend, request, [&](std::size_t tree, std::size_t first_row, std::span<const std::byte> values) {
      errors.resize(values.size() / sizeof(T));
      for (std::size_t at = 0; at < errors.size(); ++at) {
        const std::size_t row = request.rows.row(first_row + at);
        const T error = reinterpret_cast<const T*>(values.data())[at] - static_cast<T>(request.dataset.target[row]);
        errors[at] = std::isnan(error) ? std::numeric_limits<T>::infinity() : std::abs(error);
      }
      sink(tree, first_row, std::as_bytes(std::span(errors)));
    });
  });
}

std::string explain(const Backend& backend, const Request& request) {
  check_limit("the request to explain", request.population.node_count(), "nodes", kMaxExplainedNodes);
  return with_type(request.dataset.shape.precision, [&]<class T>(T) {
    return disassemble(make_tape<T>(backend, request), request.dataset.names, request.dataset.shape.width());
  });
}

}  // namespace gptape
