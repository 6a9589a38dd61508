#include "core/data/selection.hpp"

#include <tbb/blocked_range.h>
#include <tbb/parallel_reduce.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/messages.hpp"

namespace gptape {
namespace {

// long double neither overflows nor loses digits on these sums.
struct TargetSums {
  long double w = 0;
  long double wv = 0;
  long double wvv = 0;
  double lowest = std::numeric_limits<double>::infinity();
  double highest = -std::numeric_limits<double>::infinity();
  long double lightest = 1;
  bool is_binary = true;

  TargetSums operator+(const TargetSums& other) const {
    return {w + other.w,
            wv + other.wv,
            wvv + other.wvv,
            std::min(lowest, other.lowest),
            std::max(highest, other.highest),
            std::min(lightest, other.lightest),
            is_binary && other.is_binary};
  }
};

TargetSums sum_target(const Dataset& dataset, const Selection& rows, long double center) {
  constexpr std::size_t kRowsPerTask = 4096;
  return tbb::parallel_deterministic_reduce(
      tbb::blocked_range<std::size_t>(0, rows.count, kRowsPerTask), TargetSums{},
      [&](const auto& range, TargetSums sums) {
        for (std::size_t at = range.begin(); at < range.end(); ++at) {
          const std::size_t row = rows.row(at);
          const double y = dataset.target[row];
          const long double w = dataset.weights.empty() ? 1 : dataset.weights[row];
          const long double v = y - center;
          sums = sums + TargetSums{w, w * v, w * v * v, y, y, w, y == 0 || y == 1};
        }
        return sums;
      },
      std::plus());
}

TargetSummary summarize(const Dataset& dataset, const Selection& rows) {
  const TargetSums raw = sum_target(dataset, rows, 0);
  const double largest = std::max({-raw.lowest, raw.highest, std::numeric_limits<double>::min()});
  long double scale = std::ldexp(1.0, -std::ilogb(largest));

  TargetSummary summary{.weight = static_cast<double>(raw.w),
                        .scale = static_cast<double>(scale),
                        .center = static_cast<double>(raw.lowest * scale),
                        .is_constant = raw.lowest == raw.highest,
                        .has_packed_weights = dataset.has_packed_weights,
                        .has_faint_rows = raw.lightest < 0x1p-200 * raw.w,
                        .is_binary = raw.is_binary};
  if (summary.is_constant) return summary;
  const long double center = static_cast<double>(raw.wv / raw.w * scale) / scale;
  const TargetSums centered = sum_target(dataset, rows, center);
  const long double mean = centered.wv / raw.w;
  const long double variance = centered.wvv / raw.w - mean * mean;
  if (variance * scale * scale < 0x1p-600) scale = std::min(scale * 0x1p300, 0x1p1023L);
  summary.scale = static_cast<double>(scale);
  summary.center = static_cast<double>(center * scale);
  summary.mean = static_cast<double>(mean * scale);
  summary.variance = static_cast<double>(variance * scale * scale);
  return summary;
}

void check_row(const Shape& shape, long double row) {
  if (row < 0 || row >= shape.rows) refuse("rows: there is no row {:.0f}; the dataset has {}", row, shape.rows);
}

}  // namespace

Selection select_slice(const Shape& shape, std::int64_t start, std::int64_t step, std::size_t count) {
  if (step == 0) refuse("rows: the slice's step is 0");
  Selection rows{.count = count};
  if (count == 0) return rows;
  check_row(shape, start);
  check_row(shape, start + static_cast<long double>(step) * (count - 1));
  if (start == 0 && step == 1 && count == shape.rows) return rows;
  rows.indices.resize(count);
  for (std::size_t at = 0; at < count; ++at) rows.indices[at] = static_cast<std::uint32_t>(start + step * at);
  return rows;
}

Selection select_mask(const Shape& shape, std::span<const std::uint8_t> bits) {
  if (bits.size() != ceil_div(shape.rows, 8)) {
    refuse("rows: the mask has {} bytes, but {} rows need {}", bits.size(), shape.rows, ceil_div(shape.rows, 8));
  }
  Selection rows;
  rows.indices.resize(shape.rows);
  for (std::uint32_t row = 0; row < shape.rows; ++row) {
    rows.indices[rows.count] = row;
    rows.count += (bits[row / 8] >> (row % 8)) & 1;
  }
  rows.indices.resize(rows.count);
  return rows;
}

Selection select_indices(const Shape& shape, std::span<const std::uint32_t> indices) {
  if (!indices.empty()) check_row(shape, std::ranges::max(indices));
  Selection rows{.count = indices.size()};
  rows.indices.resize(rows.count);
  std::ranges::copy(indices, rows.indices.begin());
  return rows;
}

Selection counted_rows(const Dataset& dataset, Selection rows) {
  if (rows.count == 0) refuse("rows selects no row");
  const auto is_uncounted = [&](std::uint32_t row) { return dataset.weights[row] == 0; };
  if (dataset.shape.has_weights) {
    if (rows.indices.empty() && std::ranges::count(dataset.weights, 0.0) > 0) {
      rows.indices.resize(rows.count);
      std::iota(rows.indices.begin(), rows.indices.end(), 0U);
    }
    rows.count -= std::erase_if(rows.indices, is_uncounted);
    if (rows.count == 0) refuse("no row is counted: every selected row has weight 0");
  }
  rows.target = summarize(dataset, rows);
  return rows;
}

}  // namespace gptape
