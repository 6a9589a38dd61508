#include "core/trees/clamp.hpp"

#include <limits>

namespace gptape {
namespace {

template <class Array>
Array take_last(Array& array, std::size_t count) {
  Array last(array.end() - count, array.end());
  array.resize(array.size() - count);
  return last;
}

TreeArrays take_last_subtree(TreeArrays& trees) {
  std::size_t nodes = 0;
  std::size_t columns = 0;
  std::size_t constants = 0;
  for (int missing = 1; missing > 0;) {
    const Op op = trees.opcodes[trees.opcodes.size() - ++nodes];
    missing += info(op).arity - 1;
    columns += reads_column(op) ? 1 : 0;
    constants += reads_constant(op) ? 1 : 0;
  }
  return {take_last(trees.opcodes, nodes), take_last(trees.columns, columns), take_last(trees.constants, constants)};
}

}  // namespace

void write_clamp(TreeArrays& trees) {
  const TreeArrays high = take_last_subtree(trees);
  const TreeArrays low = take_last_subtree(trees);
  const TreeArrays a = take_last_subtree(trees);
  const auto only = [](Op op) { return TreeArrays{.opcodes = {op}}; };
  const TreeArrays infinity{.opcodes = {Op::kConstant}, .constants = {std::numeric_limits<double>::infinity()}};

  // Julia's clamp is min(max(a, low), if(a <= high, inf, high)). Bounds that are in order need no copies.
  const auto is_number = [](const TreeArrays& bound) {
    return bound.opcodes.size() == 1 && bound.constants.size() == 1;
  };
  const bool is_plain = is_number(low) && is_number(high) && low.constants[0] <= high.constants[0];
  for (const TreeArrays& part : is_plain ? std::vector{a, low, only(Op::kMax), high, only(Op::kMin)}
                                         : std::vector{a, low, only(Op::kMax), a, high, only(Op::kLe), infinity, high,
                                                       only(Op::kIf), only(Op::kMin)}) {
    trees.opcodes.insert(trees.opcodes.end(), part.opcodes.begin(), part.opcodes.end());
    trees.columns.insert(trees.columns.end(), part.columns.begin(), part.columns.end());
    trees.constants.insert(trees.constants.end(), part.constants.begin(), part.constants.end());
  }
}

}  // namespace gptape
