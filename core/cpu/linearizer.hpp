#pragma once

#include "core/fitting/jobs.hpp"

namespace gptape::cpu {

// Each runs a job on all cores, and returns when it is done.
struct Linearizers {
  void (*float32)(const Linearization<float>& job);
  void (*float64)(const Linearization<double>& job);
};

// For the best SIMD target that this processor runs.
Linearizers best_linearizers();

}  // namespace gptape::cpu
