#pragma once

// The jobs that a back end runs to score trees. Pointers are to the device's memory.

#include <cstdint>

#include "core/scoring/losses.hpp"
#include "core/scoring/ranks.hpp"
#include "core/tape/instruction.hpp"

namespace gptape {

enum class Math : std::uint8_t { kAccurate, kFast };

// Runs programs on consecutive tiles.
template <class T>
struct Launch {
  const Instruction<T>* code = nullptr;
  const std::uint32_t* starts = nullptr;  // Where each program begins in `code`.
  std::uint32_t programs = 0;
  std::uint32_t mean_cost = 0;  // Of a program.
  int spills = 0;
  Math math = Math::kAccurate;

  const T* tiles = nullptr;
  std::uint32_t width = 0;  // The columns in a tile.
  std::size_t rows = 0;     // Only the last tile may be partial.
  std::uint32_t target_column = 0;
  bool weighted = false;  // Weights are the column after the target.

  Reduction reduction = Reduction::kPredictions;
  Loss loss;
  Line line;
  const Line* lines = nullptr;  // If not null, one for each program. kMoments has none, and kCareful always.
  double* sums = nullptr;       // [tile][program][sum]

  // If not null, a row counts for a program only where its bit in masks + program * mask_stride is set.
  const std::uint8_t* masks = nullptr;
  std::size_t mask_stride = 0;

  // If not null, a flag for each program. A prediction that is not finite sets it, and later tiles skip it.
  std::uint8_t* stopped = nullptr;

  // For kPredictions: a tile's values go to predictions[program * program_stride + tile * tile_stride].
  T* predictions = nullptr;
  std::size_t program_stride = 0;
  std::size_t tile_stride = 0;

  [[nodiscard]] GPTAPE_PORTABLE const std::uint8_t* mask_of(std::size_t program, std::size_t tile) const {
    return masks == nullptr ? nullptr : masks + program * mask_stride + tile * (kTileRows<T> / 8);
  }
};

// Copies some rows and columns of a table into new tiles, in which each column keeps its number.
template <class T>
struct Gather {
  const T* source = nullptr;
  std::uint32_t source_width = 0;
  T* tiles = nullptr;
  std::uint32_t width = 0;
  const std::uint16_t* columns = nullptr;
  std::uint32_t column_count = 0;
  const std::uint32_t* indices = nullptr;  // Row i is the source's indices[first + i]; if null, first + i.
  std::size_t first = 0;
  std::size_t rows = 0;

  [[nodiscard]] GPTAPE_PORTABLE std::size_t source_row(std::size_t row) const {
    const std::size_t at = first + (row < rows ? row : rows - 1);
    return indices != nullptr ? indices[at] : at;
  }
};

// Adds each kFoldSpan consecutive rows of a matrix into one, in order. Repeated until one row is left, it
// makes the order of summation depend on the number of tiles alone.
inline constexpr std::size_t kFoldSpan = 32;

struct Fold {
  const double* in = nullptr;
  double* out = nullptr;
  std::size_t rows = 0;
  std::size_t width = 0;
  bool takes_largest = false;

  // Writes out[index], for index below size().
  GPTAPE_PORTABLE void add_up(std::size_t index) const {
    const std::size_t first = index / width * kFoldSpan;
    const std::size_t count = rows - first < kFoldSpan ? rows - first : kFoldSpan;
    const double* addends = in + first * width + index % width;
    double sum = 0;
    for (std::size_t row = 0; row < count; ++row) sum = combine(takes_largest, sum, addends[row * width]);
    out[index] = sum;
  }
  [[nodiscard]] GPTAPE_PORTABLE std::size_t size() const { return ceil_div(rows, kFoldSpan) * width; }
};

}  // namespace gptape
