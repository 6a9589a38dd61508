#pragma once

#include "core/fitting/jobs.hpp"
#include "core/fitting/options.hpp"
#include "core/tape/tape.hpp"
#include "core/trees/population.hpp"

namespace gptape {

// A population, compiled with parameters in the place of its free constants.
template <class T>
struct FitTape {
  static constexpr std::uint8_t kHeld = 255;

  // As in a Trial. A tree that has nothing to fit, or too much, has no uses.
  struct Shape {
    std::uint8_t uses = 0;
    std::uint8_t parameters = 0;
    std::uint8_t depth = 0;
    bool is_past_limit = false;
  };

  Tape<T> tape;  // With a program for each tree.
  std::vector<Shape> shapes;
  // In both, a tree's entries start where its constants do.
  HostArray<std::uint8_t> parameter_of;  // For each constant, or kHeld.
  HostArray<std::uint8_t> owners;        // For each use.
};

// Parameters are numbered in the order in which a program reads them, whatever the order of the tree's nodes.
// With `is_logit`, programs give the probability that a tree's prediction stands for.
template <class T>
FitTape<T> compile_for_fit(const Population& population, const FitOptions& options, bool is_logit);

}  // namespace gptape
