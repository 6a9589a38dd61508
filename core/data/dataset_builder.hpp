#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/backend.hpp"
#include "core/data/dataset.hpp"

namespace gptape {

// Some consecutive rows. Features and target are in the dataset's type.
struct RowBlock {
  std::span<const std::byte> features;
  bool column_major = false;  // Within this block.
  std::span<const std::byte> target;
  std::span<const double> weights;
};

// Refuses a shape that is past a limit, or needs more than `room` bytes.
void check_shape(const Shape& shape, std::size_t room);

// Checks rows as they arrive and lays them out in tiles. Every member refuses bad data by throwing.
class DatasetBuilder {
 public:
  // Checks the shape before it takes any memory.
  DatasetBuilder(const Shape& shape, std::vector<std::string> labels, std::size_t room);

  void append(const RowBlock& block);

  // Ends the rows. Gives the SHA-256 of type, shape, labels and values, however they were split or ordered.
  std::string seal();

  // After seal().
  Dataset build(Backend& backend) &&;

 private:
  template <class T>
  void append_as(const RowBlock& block);
  template <class T>
  void complete_tiles();
  template <class T>
  [[noreturn]] void refuse_first_non_finite(std::size_t rows);
  template <class T>
  T& at(std::size_t row, std::size_t column);

  Dataset dataset_;
  HostArray<std::byte> tiles_;
  std::size_t rows_so_far_ = 0;
};

}  // namespace gptape
