#pragma once

// A request may define operators of its own, as formulas in the standard ones.

#include <span>

#include "core/trees/tree_arrays.hpp"

namespace gptape {

inline constexpr std::size_t kFirstFormulaOpcode = 128;
inline constexpr std::size_t kMaxFormulas = 256 - kFirstFormulaOpcode;
inline constexpr std::size_t kMaxFormulaOperands = 255;

struct Formula {
  std::size_t arity;
  PackedTrees body;  // One tree, whose columns stand for the operands.
};

// Puts each formula's body in the place of its opcode, on all cores. Trees and bodies must be in prefix order.
TreeArrays write_out(const PackedTrees& trees, std::span<const Formula> formulas);

}  // namespace gptape
