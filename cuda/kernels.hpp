#pragma once

// Each function enqueues one job.

#include <cuda_runtime_api.h>

#include "core/backend.hpp"
#include "cuda/kernels/layout.hpp"
#include "cuda/resources.hpp"

namespace gptape::cuda {

// `spill_area` holds job.spills columns of a tile for each warp of one block a multiprocessor.
template <class T, Math kMath>
void interpret(const Launch<T>& job, void* spill_area, int multiprocessors, cudaStream_t stream);

template <class T>
void gather(const Gather<T>& job, cudaStream_t stream);

void fold(const Fold& job, cudaStream_t stream);

template <class T>
void rank(const Ranking<T>& job, DeviceBuffer& room, cudaStream_t stream);

template <class T>
void linearize(const Linearization<T>& job, cudaStream_t stream);

void solve(const Solve& job, int multiprocessors, cudaStream_t stream);

}  // namespace gptape::cuda
