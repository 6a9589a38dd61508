// The small kernels around the interpreter.

#include <cub/device/device_for.cuh>

#include "core/data/tiles.hpp"
#include "cuda/kernels.hpp"
#include "cuda/resources.hpp"

namespace gptape::cuda {

template <class T>
void gather(const Gather<T>& job, cudaStream_t stream) {
  const auto copy_one = [job] __device__(std::size_t index) {
    const auto piece = static_cast<std::uint32_t>(index / kTileRows<T>);
    const std::size_t row = piece / job.column_count * kTileRows<T> + index % kTileRows<T>;
    const std::size_t column = job.columns[piece % job.column_count];
    job.tiles[place_of<T>(row, column, job.width)] =
        job.source[place_of<T>(job.source_row(row), column, job.source_width)];
  };
  check(cub::DeviceFor::Bulk(tiles_for<T>(job.rows) * kTileRows<T> * job.column_count, copy_one, stream));
}

template void gather(const Gather<float>&, cudaStream_t);
template void gather(const Gather<double>&, cudaStream_t);

void fold(const Fold& job, cudaStream_t stream) {
  check(cub::DeviceFor::Bulk(
      job.size(), [job] __device__(std::size_t index) { job.add_up(index); }, stream));
}

}  // namespace gptape::cuda
