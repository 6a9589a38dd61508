#pragma once

#include <vector>

#include "core/host_array.hpp"
#include "core/trees/population.hpp"

namespace gptape {

// Packed trees that own their arrays. A tree that could not be made has no nodes, and a problem.
struct TreeArrays {
  HostArray<Op> opcodes;
  HostArray<std::uint16_t> columns;
  HostArray<double> constants;
  HostArray<std::uint32_t> lengths;
  std::vector<Problem> problems;
  NodeOrder order = NodeOrder::kPostfix;
  // Only where formulas were written out: for each constant, the caller's one that it copies, or kNoOrigin.
  HostArray<std::uint32_t> origins;

  [[nodiscard]] PackedTrees view() const { return {order, opcodes, columns, constants, lengths}; }
};

inline constexpr std::uint32_t kNoOrigin = ~0U;

// Lays the parts end to end.
inline TreeArrays join(const std::vector<TreeArrays>& parts, NodeOrder order) {
  TreeArrays whole{.order = order};
  const auto join_field = [&](auto field) {
    std::vector<std::size_t> starts{0};
    for (const TreeArrays& part : parts) starts.push_back(starts.back() + (part.*field).size());
    if (starts.back() == 0) return;
    (whole.*field).resize(starts.back());
    tbb::parallel_for(std::size_t{0}, parts.size(), [&](std::size_t part) {
      std::ranges::copy(parts[part].*field, (whole.*field).data() + starts[part]);
    });
  };
  join_field(&TreeArrays::opcodes);
  join_field(&TreeArrays::columns);
  join_field(&TreeArrays::constants);
  join_field(&TreeArrays::lengths);
  join_field(&TreeArrays::problems);
  join_field(&TreeArrays::origins);
  return whole;
}

}  // namespace gptape
