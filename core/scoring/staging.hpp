#pragma once

// What all work on a queue shares: its bounds, and the way to bring selected rows together.

#include <span>
#include <vector>

#include "core/backend.hpp"
#include "core/data/dataset.hpp"

namespace gptape {

// Bounds on a queue's buffers. One passes its bound only if the least possible launch does.
inline constexpr std::size_t kResultBytes = std::size_t{32} << 20;
inline constexpr std::size_t kMaskBytes = std::size_t{32} << 20;
inline constexpr std::size_t kStagedBytes = std::size_t{128} << 20;

// In units of cost, times rows. Fast math earns no longer launches, because it leaves some operators as they are.
inline double launch_budget(const Backend& backend, Precision precision) {
  return kLaunchSeconds * backend.speed(precision, Math::kAccurate);
}

// The features that some code reads, then the target and the weights.
template <class T>
std::vector<std::uint16_t> used_columns(std::span<const Instruction<T>> code, const Shape& shape) {
  std::vector<bool> used(shape.features);
  std::size_t unseen = shape.features;
  const auto see = [&](std::size_t column) {
    if (column >= shape.features || used[column]) return;
    used[column] = true;
    --unseen;
  };
  for (auto instruction = code.begin(); instruction != code.end() && unseen > 0; ++instruction) {
    if (instruction->start() != Start::kNone) see(instruction->start_column());
    if (instruction->has_column_operand()) see(instruction->payload());
  }
  std::vector<std::uint16_t> columns;
  for (std::size_t column = 0; column < shape.width(); ++column) {
    if (column >= shape.features || used[column]) columns.push_back(static_cast<std::uint16_t>(column));
  }
  return columns;
}

// Sends the lists of a Gather, and gives it without a range or a place to write.
template <class T>
Gather<T> prepare_gather(Queue& queue, const Dataset& dataset, const Selection& rows,
                         std::span<const std::uint16_t> columns) {
  return {.source = static_cast<const T*>(dataset.tiles.get()),
          .source_width = static_cast<std::uint32_t>(dataset.shape.width()),
          .columns = send(queue, Scratch::kColumnNumbers, columns),
          .column_count = static_cast<std::uint32_t>(columns.size()),
          .indices = rows.indices.empty() ? nullptr : send<std::uint32_t>(queue, Scratch::kRowIndices, rows.indices)};
}

// Adds a matrix's rows into one, which it gives. `spare` has room for the result of one Fold.
inline double* fold_rows(Queue& queue, double* matrix, double* spare, std::size_t rows, std::size_t width,
                         bool takes_largest = false) {
  for (; rows > 1; rows = ceil_div(rows, kFoldSpan)) {
    queue.run(Fold{matrix, spare, rows, width, takes_largest});
    std::swap(matrix, spare);
  }
  return matrix;
}

}  // namespace gptape
