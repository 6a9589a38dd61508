#include "core/trees/population.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/messages.hpp"

namespace gptape {
namespace {

constexpr std::int64_t kUnknownArity = std::int64_t{1} << 32;  // No tree can supply that many operands.

// What each possible byte takes from the operands before it and from the two arrays of leaves.
struct Needs {
  std::int64_t operands;
  std::uint32_t columns;
  std::uint32_t constants;
};

constexpr auto kNeeds = [] {
  std::array<Needs, 256> needs{};
  for (std::size_t opcode = 0; opcode < needs.size(); ++opcode) {
    const auto op = static_cast<Op>(opcode);
    needs[opcode] = {opcode < kPublicOpCount ? info(op).arity : kUnknownArity, reads_column(op), reads_constant(op)};
  }
  return needs;
}();

std::int64_t arity_of(Op op) { return kNeeds[static_cast<std::uint8_t>(op)].operands; }

struct Survey {
  bool is_one_tree;
  std::uint32_t columns;
  std::uint32_t constants;
};

// Walking from the leaves' end, every operator must find its operands, and one value must remain.
Survey survey(auto node, const auto& end) {
  Survey result{};
  std::int64_t values = 0;
  std::int64_t fewest = 1;
  for (; node != end; ++node) {
    const Needs& needs = kNeeds[static_cast<std::uint8_t>(*node)];
    values += 1 - needs.operands;
    fewest = std::min(fewest, values);
    result.columns += needs.columns;
    result.constants += needs.constants;
  }
  result.is_one_tree = values == 1 && fewest == 1;
  return result;
}

std::string describe_postfix_fault(std::span<const Op> nodes) {
  std::int64_t values = 0;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    const OpInfo& op = info(nodes[node]);
    if (op.arity > values) {
      return fmt::format("node {}: {} takes {} operands but has {}", node, op.name, op.arity, values);
    }
    values += 1 - op.arity;
  }
  return fmt::format("node {}: the nodes form {} trees, not one", nodes.size() - 1, values);
}

std::string describe_root_first_fault(std::span<const Op> nodes) {
  std::int64_t missing = 1;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    if (missing == 0) return fmt::format("node {}: the tree is complete before this node", node);
    missing += arity_of(nodes[node]) - 1;
  }
  return fmt::format("node {}: the tree ends with {} operand(s) missing", nodes.size() - 1, missing);
}

std::string describe_fault(const PackedTrees& tree, std::size_t column_count) {
  const auto nodes = tree.opcodes;
  if (nodes.empty()) return "the tree is empty";
  if (nodes.size() > kMaxTreeNodes) {
    return fmt::format("the tree has {} nodes; the limit is {}", nodes.size(), kMaxTreeNodes);
  }
  auto column = tree.columns.begin();
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    if (arity_of(nodes[node]) == kUnknownArity) {
      return fmt::format("node {}: unknown opcode {}", node, static_cast<int>(nodes[node]));
    }
    if (reads_column(nodes[node]) && *column++ >= column_count) {
      return fmt::format("node {}: there is no column {}; the dataset has {}", node, column[-1], column_count);
    }
  }
  return tree.order == NodeOrder::kPostfix ? describe_postfix_fault(nodes) : describe_root_first_fault(nodes);
}

std::vector<Offsets> locate_nodes(const PackedTrees& packed) {
  std::vector<Offsets> offsets(packed.lengths.size() + 1);
  std::size_t nodes = 0;
  for (std::size_t tree = 0; tree < packed.lengths.size(); ++tree) {
    nodes += packed.lengths[tree];
    offsets[tree + 1].node = static_cast<std::uint32_t>(nodes);
  }
  if (nodes != packed.opcodes.size()) {
    refuse("the lengths add up to {}, but there are {} opcodes", nodes, packed.opcodes.size());
  }
  return offsets;
}

}  // namespace

Tasks tasks_for(const PackedTrees& packed) {
  check_limit("the request", packed.lengths.size(), "trees", kMaxRequestTrees);
  check_limit("the request", packed.opcodes.size(), "nodes", kMaxRequestNodes);
  return {packed.lengths.size(), [&](std::size_t tree) { return packed.lengths[tree]; }};
}

Layout survey_trees(const PackedTrees& packed, const Tasks& tasks) {
  Layout layout{locate_nodes(packed), std::vector<std::uint8_t>(packed.lengths.size())};
  std::vector<Offsets>& offsets = layout.offsets;
  tasks.run([&](std::size_t /*task*/, std::size_t first, std::size_t last) {
    for (std::size_t tree = first; tree < last; ++tree) {
      const auto nodes = packed.opcodes.subspan(offsets[tree].node, packed.lengths[tree]);
      const Survey found = packed.order == NodeOrder::kPostfix ? survey(nodes.begin(), nodes.end())
                                                               : survey(nodes.rbegin(), nodes.rend());
      layout.is_valid[tree] = found.is_one_tree && nodes.size() <= kMaxTreeNodes ? 1 : 0;
      offsets[tree + 1].column = found.columns;
      offsets[tree + 1].constant = found.constants;
    }
  });
  for (std::size_t tree = 0; tree < packed.lengths.size(); ++tree) {
    offsets[tree + 1].column += offsets[tree].column;
    offsets[tree + 1].constant += offsets[tree].constant;
  }
  const Offsets& total = offsets.back();
  if (total.column != packed.columns.size()) {
    refuse("the opcodes hold {} variables, but there are {} columns", total.column, packed.columns.size());
  }
  if (total.constant != packed.constants.size()) {
    refuse("the opcodes hold {} constants and weights, but there are {} values for them", total.constant,
           packed.constants.size());
  }
  return layout;
}

Population::Population(PackedTrees packed, std::size_t column_count, std::vector<Problem> known)
    : packed_(packed), tasks_(tasks_for(packed)), layout_(survey_trees(packed, tasks_)) {
  check_columns(column_count);

  auto next_known = known.begin();
  for (std::uint32_t tree = 0; tree < size(); ++tree) {
    if (next_known != known.end() && next_known->tree == tree) {
      layout_.is_valid[tree] = 0;
      problems_.push_back(std::move(*next_known++));
    } else if (!is_valid(tree)) {
      problems_.push_back({tree, describe_fault((*this)[tree], column_count)});
    }
  }
}

void Population::check_columns(std::size_t column_count) {
  const auto in_range = [&](std::span<const std::uint16_t> columns) {
    std::uint16_t highest = 0;
    for (const std::uint16_t column : columns) highest = std::max(highest, column);
    return columns.empty() || highest < column_count;
  };
  if (in_range(packed_.columns)) return;
  for (std::size_t tree = 0; tree < size(); ++tree) {
    if (!in_range((*this)[tree].columns)) layout_.is_valid[tree] = 0;
  }
}

}  // namespace gptape
