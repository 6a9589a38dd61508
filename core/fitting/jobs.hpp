#pragma once

// The two jobs that a back end runs for each step of a fit. A Linearization sums the normal equations at each trial's
// current parameters, and a Solve judges those and picks the next. Pointers are to the device's memory.

#include <cstdint>

#include "core/data/tiles.hpp"
#include "core/tape/instruction.hpp"

namespace gptape {

// The most places in a tree at which constants can be fitted.
inline constexpr std::size_t kMaxFittedConstants = 100;

// A program reads parameter i as the column this far past i.
inline constexpr unsigned kFirstParameterColumn = kMaxColumns;

// The place of an entry, with row >= column, in a symmetric matrix that is stored as its lower triangle.
GPTAPE_PORTABLE constexpr unsigned triangle(unsigned row, unsigned column = 0) { return row * (row + 1) / 2 + column; }

// The fit of one tree from one start. A "use" is a place where its program reads a parameter.
struct Trial {
  std::uint32_t code;  // Each of these five is where the trial's share of that array starts.
  std::uint32_t owners;
  std::uint32_t sums;
  std::uint32_t values;
  std::uint32_t room;
  std::uint8_t uses;
  std::uint8_t parameters;
  std::uint8_t depth;  // The most values that its program keeps waiting.
};

// A prediction p stands for slope * (p - center) + intercept.
struct FitLine {
  double slope = 1;
  double center = 0;
  double intercept = 0;
};

// The line through which a prediction is held against the target.
enum class Scaling : std::uint8_t {
  kNone,
  kBest,    // By least squares.
  kRising,  // That which gives it the target's mean and variance. The loss then falls as the correlation grows.
};

// A parameter at the edge of its domain, as in sqrt(x + 0) or x ^ 2, spoils steps of any length. So after two spoilt
// steps in a row, those that may be at one are held while the others converge, and then released for good.
enum class Edges : std::uint8_t { kFree, kSuspected, kHeld, kReleased };

// What the solver keeps of a trial from step to step.
struct Search {
  FitLine line;  // For the parameters that are being tried.
  FitLine best_line;
  double radius = 0;  // Of the region in which the linear model is trusted.
  // Of the step that is being tried.
  double length = 0;
  double damping = 0;
  double descent = 0;  // Its product with half the loss's downhill gradient.
  double ridge = 0;
  double radius_before_holding = 0;
  Edges edges = Edges::kFree;
  bool is_done = false;
};

struct Trials {
  const Trial* list = nullptr;
  Search* searches = nullptr;
  double* room = nullptr;  // The solver's.
  double* sums = nullptr;
  std::uint32_t count = 0;
  std::uint32_t most_uses = 0;
  Scaling scaling = Scaling::kNone;

  [[nodiscard]] GPTAPE_PORTABLE bool scales() const { return scaling != Scaling::kNone; }

  [[nodiscard]] GPTAPE_PORTABLE double* tried_parameters(const Trial& trial) const { return room + trial.room; }
  // A Linearization sets a use's entry to 1 if its derivative is not finite on some row.
  [[nodiscard]] GPTAPE_PORTABLE double* edge_flags(const Trial& trial) const {
    return room + trial.room + trial.parameters;
  }

  // Those of the matrix whose columns' products are summed: the prediction's derivative by each use; with linear
  // scaling, the centred prediction and 1; and the residual. Each row is multiplied by the root of its weight.
  [[nodiscard]] GPTAPE_PORTABLE unsigned columns(unsigned derivatives) const {
    return derivatives + (scales() ? 3 : 1);
  }
};

// The rows that a back end takes at a time. A tile has a whole number of passes.
inline constexpr unsigned kPassRows = 128;

template <class T>
struct Linearization {
  Trials trials;
  const Instruction<T>* code = nullptr;
  std::uint32_t most_depth = 0;

  const T* tiles = nullptr;
  std::uint32_t width = 0;
  std::size_t rows = 0;
  std::uint32_t target_column = 0;
  bool weighted = false;
  bool has_packed_weights = false;
  const std::uint8_t* masks = nullptr;  // As for a Launch, with one for each trial.
  std::size_t mask_stride = 0;

  // Each run of so many rows has sums of its own, `sums_stride` after those of the last.
  std::size_t chunk_rows = 0;
  std::size_t sums_stride = 0;

  [[nodiscard]] GPTAPE_PORTABLE std::size_t chunks() const { return ceil_div(rows, chunk_rows); }
};

struct Solve {
  Trials trials;
  const std::uint8_t* owners = nullptr;  // The parameter of each use.
  double* values = nullptr;              // For each trial, the least loss so far, then its parameters.
  Precision precision = Precision::kFloat64;
  bool is_last = false;  // No further step is wanted.

  // If not null, the job only sets each search up, with its `values` from here.
  const double* starts = nullptr;
  FitLine first_line;
};

}  // namespace gptape
