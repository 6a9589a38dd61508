// The kernel that sums a fit's normal equations. The build compiles this file once for each GPTAPE_TYPE.
//
// A block is one warp, and runs one trial on one chunk of rows. In each pass, every lane takes a few rows through the
// program, which leaves the matrix's columns in shared memory. The lanes then share out those columns' products.

#include "cuda/kernels.hpp"
#include "cuda/kernels/dual_machine.cuh"
#include "cuda/kernels/products.cuh"
#include "cuda/resources.hpp"

namespace gptape::cuda {
namespace {

// Enough registers for float64 not to spill.
constexpr int kBlocksPerMultiprocessor = 16;

template <class T>
__global__ void __launch_bounds__(kWarpSize, kBlocksPerMultiprocessor)
    linearizer(const __grid_constant__ Linearization<T> job) {
  const unsigned number = blockIdx.x;
  const Search& search = job.trials.searches[number];
  if (search.is_done) return;
  const Trial trial = job.trials.list[number];
  const unsigned columns = job.trials.columns(trial.uses);
  const Sheet sheet(columns + trial.depth * kColumnsPerWaitingValue<T>);
  Products products(sheet, columns, job.trials.sums + blockIdx.y * job.sums_stride + trial.sums);

  const std::size_t first = blockIdx.y * job.chunk_rows;
  const auto rows = static_cast<unsigned>(min(job.chunk_rows, job.rows - first));
  for (unsigned pass = 0; pass < rows; pass += sheet.rows()) {
    const std::size_t row = first + pass + sheet.first_own_row();
    DualMachine<T> machine(job.tiles + place_of<T>(row, 0, job.width), sheet, columns);
    differentiate(job.code + trial.code, job.trials.tried_parameters(trial), machine);

    Sheet::Rows root_weights(1);
    if (job.weighted || job.masks != nullptr || pass + sheet.rows() > rows) {
#pragma unroll
      for (int own = 0; own < Sheet::kRowsPerLane; ++own) root_weights[own] = root_weight(job, number, row + own);
    }
    machine.finish_columns(trial.uses, job.trials.edge_flags(trial), job.target_column, root_weights, search.line,
                           job.trials.scales());
    __syncwarp();
    products.add(pass == 0, pass + sheet.rows() >= rows);
    __syncwarp();
  }
}

}  // namespace

template <class T>
void linearize(const Linearization<T>& job, cudaStream_t stream) {
  const unsigned columns = job.trials.columns(job.trials.most_uses) + job.most_depth * kColumnsPerWaitingValue<T>;
  const dim3 blocks(job.trials.count, static_cast<unsigned>(job.chunks()));
  linearizer<<<blocks, kWarpSize, Sheet::most_bytes(columns), stream>>>(job);
  check(cudaGetLastError());
}

template void linearize(const Linearization<GPTAPE_TYPE>&, cudaStream_t);

}  // namespace gptape::cuda
