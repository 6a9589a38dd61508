#pragma once

#include <vector>

#include "core/evaluator.hpp"
#include "core/fitting/options.hpp"

namespace gptape {

struct Fit {
  std::vector<double> constants;  // In the place of the population's.
  Scores scores;                  // What evaluate() gives with those.
};

// Lowers each tree's weighted squared error by changing its constants; for a correlation that of standardised
// values, and for a metric on logits that of probabilities. A tree keeps its own constants unless the new ones score
// better. The request is as for evaluate().
Fit fit_constants(Backend& backend, const Request& request, const Scoring& scoring, const FitOptions& options);

}  // namespace gptape
