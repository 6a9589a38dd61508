#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <type_traits>

// Marks code that both the host and the GPU run.
#ifdef __CUDACC__
#define GPTAPE_PORTABLE __host__ __device__ __forceinline__
#else
#define GPTAPE_PORTABLE [[gnu::always_inline]] inline
#endif

namespace gptape {

enum class Precision : std::uint8_t { kFloat32, kFloat64 };

template <class T>
inline constexpr Precision kPrecisionOf = sizeof(T) == 4 ? Precision::kFloat32 : Precision::kFloat64;

// The unsigned integer as wide as T.
template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

// Calls `function` with a zero of the type that `precision` names.
template <class Function>
decltype(auto) with_type(Precision precision, Function&& function) {
  return precision == Precision::kFloat32 ? function(0.0F) : function(0.0);
}

constexpr std::size_t size_of(Precision precision) { return precision == Precision::kFloat32 ? 4 : 8; }

GPTAPE_PORTABLE constexpr std::size_t ceil_div(std::size_t value, std::size_t divisor) {
  return (value + divisor - 1) / divisor;
}

// Why a whole request failed. A fault in one tree is a Problem instead, and spares the others.
class Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t { kBadInput, kNotFound, kTooLarge, kBusy, kUnauthenticated, kCancelled, kDevice };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

inline constexpr std::size_t kMaxTreeNodes = 1'000'000;
inline constexpr std::size_t kMaxRequestNodes = 64'000'000;  // Keeps a tape within about a gigabyte.
inline constexpr std::size_t kMaxRequestTrees = 2'000'000;
inline constexpr std::size_t kMaxExplainedNodes = 4'000'000;
inline constexpr std::size_t kMaxLabelBytes = 1'000;
inline constexpr std::size_t kMaxColumns = 60'000;      // Leaves 16-bit numbers for shared subtrees.
inline constexpr std::size_t kMaxRows = 4'000'000'000;  // Keeps a row's number within 32 bits.

}  // namespace gptape
