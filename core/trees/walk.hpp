#pragma once

#include <vector>

#include "core/trees/population.hpp"

namespace gptape {

// Computes a value for a valid tree from the leaves up, in any node order and without recursion.
//
// A Visitor names its `Value`, and has column(number), constant(value) and apply(op, operands...) for one,
// two and three operands. `value` is the tree's own entry, not a copy. A walker keeps its memory from tree to tree.
template <class Visitor>
class TreeWalker {
 public:
  using Value = typename Visitor::Value;

  Value operator()(const PackedTrees& tree, Visitor& visitor) {
    if (pending_.size() < tree.opcodes.size()) pending_.resize(tree.opcodes.size());
    switch (tree.order) {
      case NodeOrder::kPrefix: return walk<NodeOrder::kPrefix>(tree, visitor);
      case NodeOrder::kPostfix: return walk<NodeOrder::kPostfix>(tree, visitor);
      default: return walk<NodeOrder::kBreadthFirst>(tree, visitor);
    }
  }

 private:
  // Root-first orders are read backwards. Operands then wait on a stack, or for breadth-first in a queue.
  template <NodeOrder kOrder>
  Value walk(const PackedTrees& tree, Visitor& visitor) {
    const auto reader = [](auto items) {
      if constexpr (kOrder == NodeOrder::kPostfix) {
        return items.begin();
      } else {
        return items.rbegin();
      }
    };
    auto opcode = reader(tree.opcodes);
    auto column = reader(tree.columns);
    auto constant = reader(tree.constants);
    Value* front = pending_.data();
    Value* back = pending_.data();

    const auto apply = [&]<int... kOperand>(Op op, std::integer_sequence<int, kOperand...>) {
      constexpr int kArity = sizeof...(kOperand);
      const Value* operands = kOrder == NodeOrder::kBreadthFirst ? (front += kArity) - kArity : back -= kArity;
      *back = visitor.apply(op, operands[kOrder == NodeOrder::kPostfix ? kOperand : kArity - 1 - kOperand]...);
    };

    for (std::size_t left = tree.opcodes.size(); left > 0; --left, ++back) {
      const Op op = *opcode++;
      if (op == Op::kVariable) {
        *back = visitor.column(*column++);
      } else if (op == Op::kConstant) {
        *back = visitor.constant(*constant++);
      } else if (info(op).arity == 2) {
        apply(op, std::make_integer_sequence<int, 2>());
      } else if (info(op).arity == 1) {
        apply(op, std::make_integer_sequence<int, 1>());
      } else if (op == Op::kWeightedVariable) {
        *back = visitor.apply(Op::kMul, visitor.constant(*constant++), visitor.column(*column++));
      } else {
        apply(op, std::make_integer_sequence<int, 3>());
      }
    }
    return back[-1];
  }

  std::vector<Value> pending_;
};

}  // namespace gptape
