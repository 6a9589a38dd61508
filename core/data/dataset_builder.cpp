#include "core/data/dataset_builder.hpp"

#include <absl/strings/escaping.h>
#include <openssl/sha.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>

#include "core/data/selection.hpp"
#include "core/data/weights.hpp"
#include "core/messages.hpp"

namespace gptape {
namespace {

using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

Shape checked(const Shape& shape, std::size_t room) {
  check_shape(shape, room);
  return shape;
}

Digest sha256(std::span<const std::byte> bytes) {
  Digest digest;
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return digest;
}

void append_digests(std::span<const std::byte> bytes, std::vector<Digest>& digests) {
  constexpr std::size_t kChunk = std::size_t{1} << 20;
  const std::size_t first = digests.size();
  digests.resize(first + ceil_div(bytes.size(), kChunk));
  tbb::parallel_for(first, digests.size(), [&](std::size_t index) {
    const auto rest = bytes.subspan((index - first) * kChunk);
    digests[index] = sha256(rest.first(std::min(kChunk, rest.size())));
  });
}

}  // namespace

void check_shape(const Shape& shape, std::size_t room) {
  if (shape.rows == 0) refuse("X has no rows");
  if (shape.features == 0) refuse("X has no columns");
  if (shape.has_weights && !shape.has_target) refuse("weights need a target");
  check_limit("X", shape.rows, "rows", kMaxRows);
  check_limit("X", shape.features, "columns", kMaxColumns);
  if (shape.bytes() > room) {
    throw Error(
        Error::Kind::kTooLarge,
        fmt::format("the dataset needs {} bytes, and the server's memory limit has room for {}", shape.bytes(), room));
  }
}

DatasetBuilder::DatasetBuilder(const Shape& shape, std::vector<std::string> labels, std::size_t room)
    : dataset_{.shape = checked(shape, room), .names = ColumnNames(shape.features, std::move(labels))},
      tiles_(shape.bytes()) {
  if (shape.has_target) dataset_.target.resize(shape.rows);
  if (shape.has_weights) dataset_.weights.resize(shape.rows);
}

template <class T>
T& DatasetBuilder::at(std::size_t row, std::size_t column) {
  return reinterpret_cast<T*>(tiles_.data())[place_of<T>(row, column, dataset_.shape.width())];
}

void DatasetBuilder::append(const RowBlock& block) {
  with_type(dataset_.shape.precision, [&]<class T>(T) { append_as<T>(block); });
}

template <class T>
void DatasetBuilder::append_as(const RowBlock& block) {
  const Shape& shape = dataset_.shape;
  const std::size_t rows = block.features.size() / (shape.features * sizeof(T));
  if (rows * shape.features * sizeof(T) != block.features.size()) {
    refuse("a block of {} bytes is not a whole number of rows of {} columns", block.features.size(), shape.features);
  }
  if (block.target.size() != (shape.has_target ? rows * sizeof(T) : 0) ||
      block.weights.size() != (shape.has_weights ? rows : 0)) {
    refuse("a block of {} rows has {} bytes of target and {} weights", rows, block.target.size(), block.weights.size());
  }
  if (rows > shape.rows - rows_so_far_) refuse("more rows arrived than the {} announced", shape.rows);
  if (rows == 0) return;

  const auto* features = reinterpret_cast<const T*>(block.features.data());
  const auto* target = reinterpret_cast<const T*>(block.target.data());
  const std::size_t first = rows_so_far_;
  std::atomic<bool> all_finite = true;
  tbb::parallel_for(first / kTileRows<T>, tiles_for<T>(first + rows), [&](std::size_t tile) {
    const std::size_t begin = std::max(first, tile * kTileRows<T>);
    const std::size_t count = std::min(first + rows, (tile + 1) * kTileRows<T>) - begin;
    const auto copy = [&](const T* from, std::size_t stride, std::size_t column) {
      T* to = &at<T>(begin, column);
      for (std::size_t row = 0; row < count; ++row) to[row] = from[(begin - first + row) * stride];
      if (std::count_if(to, to + count, [](T value) { return !std::isfinite(value); }) > 0) all_finite = false;
    };
    for (std::size_t column = 0; column < shape.features; ++column) {
      block.column_major ? copy(features + column * rows, 1, column) : copy(features + column, shape.features, column);
    }
    if (shape.has_target) {
      copy(target, 1, shape.features);
      std::copy_n(target + (begin - first), count, &dataset_.target[begin]);
    }
  });
  if (!all_finite) refuse_first_non_finite<T>(rows);

  for (std::size_t row = 0; row < block.weights.size(); ++row) {
    const double weight = block.weights[row];
    if (!std::isfinite(weight) || weight < 0) {
      refuse("weights, row {}: {} is not a finite number of at least 0", first + row, weight);
    }
    dataset_.weights[first + row] = weight;
  }
  rows_so_far_ += rows;
}

template <class T>
void DatasetBuilder::refuse_first_non_finite(std::size_t rows) {
  const Shape& shape = dataset_.shape;
  const auto& labels = dataset_.names.labels();
  for (std::size_t row = rows_so_far_; row < rows_so_far_ + rows; ++row) {
    for (std::size_t column = 0; column < shape.features + (shape.has_target ? 1 : 0); ++column) {
      const T value = at<T>(row, column);
      if (std::isfinite(value)) continue;
      const std::string place = column == shape.features ? "y"
                                : labels.empty()         ? fmt::format("X, column {}", column)
                                                         : "X, column " + quote(labels[column]);
      refuse("{}, row {}: {} is not a finite number", place, row, std::isnan(value) ? "NaN" : fmt::to_string(value));
    }
  }
  throw std::logic_error("a value that is not finite went missing");
}

// Weights are scaled by a power of two, so that their size alone cannot overflow a sum. A positive one
// stays positive, and so keeps its row counted.
template <class T>
void DatasetBuilder::complete_tiles() {
  const Shape& shape = dataset_.shape;
  if (shape.has_weights) {
    const double largest = std::ranges::max(dataset_.weights);
    if (largest == 0) refuse("all weights are 0");
    const int exponent = std::ilogb(largest) + 1;
    const double least = std::ldexp(double{std::numeric_limits<float>::min()}, exponent);
    const bool packs =
        sizeof(T) == 4 && std::ranges::any_of(dataset_.weights, [&](double w) { return w > 0 && w < least; });
    dataset_.has_packed_weights = packs;
    tbb::parallel_for(std::size_t{0}, shape.rows, [&](std::size_t row) {
      double& weight = dataset_.weights[row];
      if (weight > 0) weight = std::max(std::ldexp(weight, -exponent), std::numeric_limits<double>::denorm_min());
      const T stored = packs ? pack_weight(weight) : static_cast<T>(weight);
      at<T>(row, shape.features + 1) = stored;
      weight = read_weight(stored, packs);
    });
  }
  const std::size_t padding = tiles_for<T>(shape.rows) * kTileRows<T> - shape.rows;
  for (std::size_t column = 0; column < shape.width(); ++column) {
    T* last = &at<T>(shape.rows - 1, column);
    std::fill_n(last + 1, padding, *last);
  }
}

std::string DatasetBuilder::seal() {
  const Shape& shape = dataset_.shape;
  if (rows_so_far_ != shape.rows) refuse("the upload ended after {} of {} rows", rows_so_far_, shape.rows);
  with_type(shape.precision, [&]<class T>(T) { complete_tiles<T>(); });

  std::string header = fmt::format("{} {} {} {} {} {}", size_of(shape.precision), shape.rows, shape.features,
                                   shape.has_target, shape.has_weights, dataset_.has_packed_weights);
  for (const std::string& label : dataset_.names.labels()) header += fmt::format(" {}:{}", label.size(), label);
  std::vector<Digest> digests{sha256(std::as_bytes(std::span(header)))};
  append_digests(tiles_, digests);
  const Digest id = sha256(std::as_bytes(std::span(digests)));
  return absl::BytesToHexString({reinterpret_cast<const char*>(id.data()), id.size()});
}

Dataset DatasetBuilder::build(Backend& backend) && {
  if (dataset_.shape.has_target) dataset_.counted = counted_rows(dataset_, {.count = dataset_.shape.rows});
  dataset_.tiles = backend.make_resident(std::move(tiles_));
  return std::move(dataset_);
}

}  // namespace gptape
