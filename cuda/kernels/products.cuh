#pragma once

#include "cuda/kernels/operators.cuh"
#include "cuda/kernels/sheet.cuh"

namespace gptape::cuda {

// Sums the product of each pair of a sheet's columns, in an order that depends on their number alone.
//
// Columns are dealt into bands, and a block is all products between two bands. Where there are few blocks, each has a
// team of lanes, which share out the rows and keep their sums from pass to pass. Otherwise a lane does several blocks.
class Products {
 public:
  GPTAPE_DEVICE Products(const Sheet& sheet, unsigned columns, double* out)
      : sheet_(sheet), columns_(columns), bands_((columns + kBand - 1) / kBand), out_(out) {
    while (team_ > 1 && team_ * triangle(bands_) > kWarpSize) team_ /= 2;
  }

  GPTAPE_DEVICE void add(bool is_first_pass, bool is_last_pass) {
    const unsigned blocks = triangle(bands_);
    const bool keeps_sums = blocks <= kWarpSize;
    for (unsigned first = 0; first < blocks; first += kWarpSize) {
      const unsigned block = first + (threadIdx.x >> (__ffs(team_) - 1));
      const auto high = static_cast<unsigned>((rough_sqrt(8.0F * block + 2) - 1) / 2);
      const unsigned low = block - triangle(high);
      if (block < blocks) add_block(high, low);
      if (is_last_pass || !keeps_sums) write_block(high, low, block < blocks, is_first_pass || keeps_sums);
    }
  }

 private:
  static constexpr int kBand = 3;

  GPTAPE_DEVICE void add_block(unsigned high, unsigned low) {
    const double2* highs[kBand];
    const double2* lows[kBand];
#pragma unroll
    for (int i = 0; i < kBand; ++i) {
      highs[i] = sheet_.column(min(high + i * bands_, columns_ - 1));
      lows[i] = sheet_.column(min(low + i * bands_, columns_ - 1));
    }
#pragma unroll 2
    for (unsigned cell = threadIdx.x & (team_ - 1); cell < sheet_.cells(); cell += team_) {
#pragma unroll
      for (int i = 0; i < kBand; ++i) {
#pragma unroll
        for (int j = 0; j < kBand; ++j) {
          const double2 a = highs[i][cell];
          const double2 b = lows[j][cell];
          sums_[i][j] = fma(a.y, b.y, fma(a.x, b.x, sums_[i][j]));
        }
      }
    }
  }

  GPTAPE_DEVICE void write_block(unsigned high, unsigned low, bool is_real, bool is_first_time) {
    for (unsigned distance = team_ / 2; distance > 0; distance /= 2) {
#pragma unroll
      for (auto& row : sums_) {
#pragma unroll
        for (double& sum : row) sum += __shfl_xor_sync(kWholeWarp, sum, distance);
      }
    }
    const bool writes = is_real && (threadIdx.x & (team_ - 1)) == 0;
#pragma unroll
    for (int i = 0; i < kBand; ++i) {
#pragma unroll
      for (int j = 0; j < kBand; ++j) {
        const unsigned later = max(high + i * bands_, low + j * bands_);
        const unsigned earlier = min(high + i * bands_, low + j * bands_);
        if (writes && later < columns_ && (high != low || i >= j)) {
          double& sum = out_[triangle(later, earlier)];
          sum = is_first_time ? sums_[i][j] : sum + sums_[i][j];
        }
        sums_[i][j] = 0;
      }
    }
  }

  const Sheet& sheet_;
  unsigned columns_;
  unsigned bands_;
  unsigned team_ = kWarpSize;
  double* out_;
  double sums_[kBand][kBand] = {};
};

}  // namespace gptape::cuda
