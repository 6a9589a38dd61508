#pragma once

// A thread's share of a tile's rows, held in registers. Every index here is known at compile time: any
// other would move the values to memory.

#include <utility>

#include "core/backend.hpp"
#include "core/data/tiles.hpp"
#include "cuda/kernels/layout.hpp"

#define GPTAPE_DEVICE __device__ __forceinline__

namespace gptape::cuda {

inline constexpr unsigned kWholeWarp = ~0U;

template <class T>
inline constexpr int kRowsPerThread = kTileRows<T> / kWarpSize;

template <class T>
inline constexpr int kRowsPerAccess = kAccessBytes / sizeof(T);

// kMath is part of the type so that it picks the overloads of the operator table's functions.
template <class T, Math kMath, int N = kRowsPerThread<T>>
struct Pack {
  using Value = T;
  static constexpr int kSize = N;
  static constexpr Math kMathKind = kMath;
  static constexpr bool kIsFast = kMath == Math::kFast;
  template <class U, int M = N>
  using With = Pack<U, kMath, M>;

  T values[N];

  Pack() = default;
  GPTAPE_DEVICE explicit Pack(T value) {
#pragma unroll
    for (T& element : values) element = value;
  }
  GPTAPE_DEVICE T& operator[](int index) { return values[index]; }
  GPTAPE_DEVICE const T& operator[](int index) const { return values[index]; }
};

template <class P>
concept AnyPack = requires {
  P::kIsFast;
};

// Applies a function to each row, as straight-line code.
template <class Function, AnyPack P, AnyPack... Rest>
GPTAPE_DEVICE auto map(Function function, const P& first, const Rest&... rest) {
  typename P::template With<decltype(function(first[0], rest[0]...))> result;
#pragma unroll
  for (int row = 0; row < P::kSize; ++row) result[row] = function(first[row], rest[row]...);
  return result;
}

// Whether a test holds for every row of every thread in the warp.
template <class Test, AnyPack P, AnyPack... Rest>
GPTAPE_DEVICE bool all_rows(Test test, const P& first, const Rest&... rest) {
  bool holds = true;
#pragma unroll
  for (int row = 0; row < P::kSize; ++row) holds &= test(first[row], rest[row]...);
  return __all_sync(kWholeWarp, holds);
}

// Applies a function to packs of kRows rows at a time, in a loop, so that its machine code is that much shorter.
// The packs rotate, which keeps the indices fixed.
template <int kRows, class Function, AnyPack P, AnyPack... Rest>
GPTAPE_DEVICE P in_loop(Function function, P first, Rest... rest) {
  static_assert(P::kSize % kRows == 0);
  using Part = typename P::template With<typename P::Value, kRows>;
  const auto shift_out = [](P& pack) {
    Part part;
#pragma unroll
    for (int row = 0; row < P::kSize; ++row) (row < kRows ? part[row] : pack[row - kRows]) = pack[row];
    return part;
  };
#pragma unroll 1
  for (int turn = 0; turn < P::kSize / kRows; ++turn) {
    const Part results = function(shift_out(first), shift_out(rest)...);
#pragma unroll
    for (int row = 0; row < kRows; ++row) first[P::kSize - kRows + row] = results[row];
  }
  return first;
}

template <int kRows, class Function, AnyPack... P>
GPTAPE_DEVICE auto map_in_loop(Function function, const P&... packs) {
  return in_loop<kRows>([=](const auto&... parts) { return map(function, parts...); }, packs...);
}

// One multiply-add. Left to itself, the compiler rebuilds the whole address in every handler.
template <class T>
GPTAPE_DEVICE T* column_at(T* tile, unsigned column) {
  T* place;
  asm("mad.wide.u32 %0, %1, %2, %3;" : "=l"(place) : "r"(column), "n"(kTileBytes), "l"(tile));
  return place;
}

template <class T>
struct alignas(kAccessBytes) Access {
  T values[kRowsPerAccess<T>];
};

// `place` is this thread's first value in a column of a tile. Its accesses are kStride accesses apart.
template <AnyPack P, bool kReadOnly = true, int kStride = kWarpSize, class T>
GPTAPE_DEVICE P load(const T* place) {
  P pack;
#pragma unroll
  for (int part = 0; part < P::kSize / kRowsPerAccess<T>; ++part) {
    const auto* address =
        reinterpret_cast<const std::conditional_t<sizeof(T) == 4, float4, double2>*>(place) + part * kStride;
    const auto access = std::bit_cast<Access<T>>(kReadOnly ? __ldg(address) : *address);
#pragma unroll
    for (int row = 0; row < kRowsPerAccess<T>; ++row) pack[part * kRowsPerAccess<T> + row] = access.values[row];
  }
  return pack;
}

template <AnyPack P, class T>
GPTAPE_DEVICE void store(T* place, const P& pack) {
#pragma unroll
  for (int part = 0; part < P::kSize / kRowsPerAccess<T>; ++part) {
    Access<T> access;
#pragma unroll
    for (int row = 0; row < kRowsPerAccess<T>; ++row) access.values[row] = pack[part * kRowsPerAccess<T> + row];
    reinterpret_cast<Access<T>*>(place)[part * kWarpSize] = access;
  }
}

}  // namespace gptape::cuda
