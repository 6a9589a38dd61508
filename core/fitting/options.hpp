#pragma once

#include <cstdint>
#include <span>

namespace gptape {

inline constexpr std::size_t kMaxFitIterations = 10'000;
inline constexpr std::size_t kMaxFitRestarts = 1'000;

struct FitOptions {
  std::size_t iterations = 10;
  std::size_t restarts = 0;
  std::uint64_t seed = 0;
  bool holds_weights = false;
  bool fits_exponents = false;  // Otherwise a whole number that is an exponent is held.

  // Empty, or as in TreeArrays. Constants of one origin are one parameter, and those of none are held.
  std::span<const std::uint32_t> origins;
  // Empty, or not 0 for each of the caller's constants that must keep its value.
  std::span<const std::uint8_t> held;

  [[nodiscard]] std::size_t origin_of(std::size_t constant) const {
    return origins.empty() ? constant : origins[constant];
  }
};

}  // namespace gptape
