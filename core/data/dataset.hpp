#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/data/tiles.hpp"
#include "core/host_array.hpp"
#include "core/trees/column_names.hpp"

namespace gptape {

struct Shape {
  Precision precision = Precision::kFloat64;
  std::size_t rows = 0;
  std::size_t features = 0;
  bool has_target = false;
  bool has_weights = false;

  [[nodiscard]] std::size_t width() const { return features + (has_target ? 1 : 0) + (has_weights ? 1 : 0); }
  [[nodiscard]] std::size_t bytes() const {
    return ceil_div(rows * size_of(precision), kTileBytes) * kTileBytes * width();
  }
};

// The weighted statistics of the target on some rows, of v = y * scale - center.
struct TargetSummary {
  double weight = 0;  // The sum of the weights.
  double scale = 1;   // A power of two that brings the largest |y| near 1, or more if the variance would underflow.
  double center = 0;  // The mean of y * scale, rounded.
  double mean = 0;
  double variance = 0;
  bool is_constant = true;
  bool has_packed_weights = false;
  bool has_faint_rows = false;  // Some weigh so little that their terms could underflow in float64.
  bool is_binary = true;        // All are 0 or 1.
};

// Rows to run on.
struct Selection {
  std::size_t count = 0;
  HostArray<std::uint32_t> indices;  // Empty for the first `count` rows in order.
  TargetSummary target;              // Only where the rows are selected for scoring.

  [[nodiscard]] std::size_t row(std::size_t at) const { return indices.empty() ? at : indices[at]; }
};

// Immutable data, resident on a device.
struct Dataset {
  Shape shape;
  ColumnNames names;
  std::shared_ptr<const void> tiles;

  // The host's copies, with the values that the device has. Weights are scaled to at most 1.
  HostArray<double> target;
  HostArray<double> weights;
  bool has_packed_weights = false;

  Selection counted;  // The rows of positive weight, if there is a target.
};

}  // namespace gptape
