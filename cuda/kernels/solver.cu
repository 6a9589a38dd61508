#include <bit>

#include "core/fitting/solver.hpp"
#include "cuda/kernels.hpp"
#include "cuda/resources.hpp"

namespace gptape::cuda {
namespace {

// Neighbouring lanes of a warp, a power of two in number.
class LaneTeam {
 public:
  __device__ explicit LaneTeam(unsigned size)
      : size_(size), rank_(threadIdx.x & (size - 1)), lanes_(~0U >> (kWarpSize - size) << (threadIdx.x - rank_)) {}

  __device__ __forceinline__ void for_each(unsigned count, const auto& work) const {
    __syncwarp(lanes_);
#pragma unroll 1
    for (unsigned index = rank_; index < count; index += size_) work(index);
    __syncwarp(lanes_);
  }

 private:
  unsigned size_;
  unsigned rank_;
  unsigned lanes_;
};

__global__ void __launch_bounds__(kWarpSize, 24) solver(const __grid_constant__ Solve job, unsigned team_size) {
  const unsigned trial = (blockIdx.x * kWarpSize + threadIdx.x) / team_size;
  if (trial < job.trials.count) Solver(job, trial, LaneTeam(team_size)).run();
}

}  // namespace

// A team has up to a lane for each parameter, while the GPU has lanes to spare.
void solve(const Solve& job, int multiprocessors, cudaStream_t stream) {
  const unsigned lanes = 16 * kWarpSize * multiprocessors;
  const unsigned wanted = std::min(job.trials.most_uses, std::max(lanes / job.trials.count, job.trials.most_uses / 2));
  const unsigned team_size = std::min<unsigned>(std::bit_ceil(wanted), kWarpSize);
  solver<<<ceil_div(job.trials.count * team_size, kWarpSize), kWarpSize, 0, stream>>>(job, team_size);
  check(cudaGetLastError());
}

}  // namespace gptape::cuda
