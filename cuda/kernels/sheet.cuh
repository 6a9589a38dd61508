#pragma once

#include <algorithm>

#include "cuda/kernels/pack.cuh"

namespace gptape::cuda {

// A warp's shared memory, as columns of doubles for one pass of rows. A column is a run of 16-byte cells, with one
// to spare so that neighbouring columns start in different banks.
//
// A trial whose columns would not fit takes fewer rows a pass. The lanes left over only keep in step.
class Sheet {
 public:
  static constexpr int kRowsPerLane = kPassRows / kWarpSize;
  using Rows = Pack<double, Math::kAccurate, kRowsPerLane>;

  static constexpr unsigned bytes(unsigned columns, unsigned lanes) {
    return columns * (2 * lanes + 1) * sizeof(double2);
  }

  // Enough for any sheet of up to so many columns.
  static unsigned most_bytes(unsigned columns) { return std::min(bytes(columns, kWarpSize), unsigned{kMostBytes}); }

  GPTAPE_DEVICE explicit Sheet(unsigned columns) {
    static_assert(bytes(kMaxFittedConstants + 3 + 2 * (kSlots + kMaxSpills), kWarpSize / 4) <= kMostBytes);
    while (bytes(columns, lanes_) > kMostBytes) lanes_ /= 2;
    lane_ = threadIdx.x & (lanes_ - 1);
  }

  GPTAPE_DEVICE unsigned rows() const { return lanes_ * kRowsPerLane; }
  GPTAPE_DEVICE bool has_own_rows() const { return threadIdx.x < lanes_; }
  GPTAPE_DEVICE unsigned first_own_row() const { return lane_ * kRowsPerLane; }

  GPTAPE_DEVICE unsigned cells() const { return 2 * lanes_; }
  GPTAPE_DEVICE double2* column(unsigned number) const {
    extern __shared__ double2 all_cells[];
    return all_cells + number * (cells() + 1);
  }

  // These move a lane's share of consecutive columns, which has the size of Item.
  template <class Item = Rows>
  GPTAPE_DEVICE Item read(unsigned first) const {
    Cells<Item> item{};
    if (has_own_rows()) {
#pragma unroll
      for (int cell = 0; cell < sizeof(Item) / sizeof(double2); ++cell) item[cell] = own_cell(first, cell);
    }
    return std::bit_cast<Item>(item);
  }

  template <class Item>
  GPTAPE_DEVICE void write(unsigned first, const Item& item) const {
    if (!has_own_rows()) return;
    const auto cells = std::bit_cast<Cells<Item>>(item);
#pragma unroll
    for (int cell = 0; cell < sizeof(Item) / sizeof(double2); ++cell) own_cell(first, cell) = cells[cell];
  }

 private:
  template <class Item>
  using Cells = std::array<double2, sizeof(Item) / sizeof(double2)>;

  static constexpr unsigned kMostBytes = 48 << 10;  // What every GPU gives a block.

  GPTAPE_DEVICE double2& own_cell(unsigned first, int cell) const {
    return column(first + cell / 2)[cell % 2 * lanes_ + lane_];
  }

  unsigned lanes_ = kWarpSize;
  unsigned lane_;
};

}  // namespace gptape::cuda
