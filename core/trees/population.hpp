#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/operators/operators.hpp"
#include "core/tasks.hpp"

namespace gptape {

enum class NodeOrder : std::uint8_t { kPrefix, kPostfix, kBreadthFirst };

// Trees laid end to end, as they travel. Nothing here has been checked.
struct PackedTrees {
  NodeOrder order = NodeOrder::kPrefix;
  std::span<const Op> opcodes;
  std::span<const std::uint16_t> columns;  // One for each variable, in node order.
  std::span<const double> constants;       // One for each constant and weight, in node order.
  std::span<const std::uint32_t> lengths;  // The nodes in each tree.
};

// Why one tree cannot be scored.
struct Problem {
  std::uint32_t tree;
  std::string message;  // The place and the cause.
};

// A place in each of the arrays.
struct Offsets {
  std::uint32_t node = 0;
  std::uint32_t column = 0;
  std::uint32_t constant = 0;
};

struct Layout {
  std::vector<Offsets> offsets;        // Where each tree starts, and where the last one ends.
  std::vector<std::uint8_t> is_valid;  // Whether its nodes form one tree.
};

// Throws if there are too many trees or nodes.
Tasks tasks_for(const PackedTrees& packed);

// Throws where the arrays disagree in size.
Layout survey_trees(const PackedTrees& packed, const Tasks& tasks);

// Packed trees whose structure and columns have been checked. It borrows the arrays.
class Population {
 public:
  // Throws where the arrays disagree in size. `known` lists trees already found faulty, in order.
  Population(PackedTrees packed, std::size_t column_count, std::vector<Problem> known = {});

  [[nodiscard]] std::size_t size() const { return packed_.lengths.size(); }
  [[nodiscard]] std::size_t node_count() const { return packed_.opcodes.size(); }
  [[nodiscard]] bool is_valid(std::size_t tree) const { return layout_.is_valid[tree] != 0; }
  [[nodiscard]] const std::vector<Problem>& problems() const { return problems_; }

  // One tree's share of the arrays.
  [[nodiscard]] PackedTrees operator[](std::size_t tree) const {
    const Offsets& first = layout_.offsets[tree];
    const Offsets& last = layout_.offsets[tree + 1];
    return {packed_.order, packed_.opcodes.subspan(first.node, last.node - first.node),
            packed_.columns.subspan(first.column, last.column - first.column),
            packed_.constants.subspan(first.constant, last.constant - first.constant),
            packed_.lengths.subspan(tree, 1)};
  }

  // The same trees with as many other constants.
  [[nodiscard]] Population with_constants(std::span<const double> constants) const {
    Population other = *this;
    other.packed_.constants = constants;
    return other;
  }

  [[nodiscard]] const PackedTrees& packed() const { return packed_; }
  [[nodiscard]] std::size_t first_constant(std::size_t tree) const { return layout_.offsets[tree].constant; }
  [[nodiscard]] const Tasks& tasks() const { return tasks_; }

 private:
  void check_columns(std::size_t column_count);

  PackedTrees packed_;
  Tasks tasks_;
  Layout layout_;
  std::vector<Problem> problems_;
};

}  // namespace gptape
