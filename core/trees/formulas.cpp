#include "core/trees/formulas.hpp"

#include <algorithm>
#include <numeric>

#include "core/messages.hpp"

namespace gptape {
namespace {

// Writes out one tree after another, and keeps its memory from each to the next.
class Writer {
 public:
  Writer(const PackedTrees& trees, std::span<const Formula> formulas) : trees_(trees), formulas_(formulas) {}

  // Finds the subtrees of the nodes from `first` to `last`, and gives the tree's fault, if it has one.
  std::string survey(const Offsets& first, const Offsets& last) {
    subtrees_.resize(last.node - first.node);
    first_node_ = first.node;
    for (Offsets at = last; at.node > first.node;) {
      Subtree subtree{.end = at, .size = 1};
      const Op op = trees_.opcodes[--at.node];
      at.column -= reads_column(op) ? 1 : 0;
      at.constant -= reads_constant(op) ? 1 : 0;

      const Formula* formula = formula_of(op);
      if (formula == nullptr && static_cast<std::size_t>(op) >= kPublicOpCount) {
        return fmt::format("node {}: unknown opcode {}", at.node - first.node, static_cast<int>(op));
      }
      operands_.clear();
      for (std::size_t left = formula != nullptr ? formula->arity : info(op).arity; left > 0; --left) {
        if (subtree.end.node == last.node) return fmt::format("node {}: an operand is missing", at.node - first.node);
        operands_.push_back(subtree.end);
        if (formula == nullptr) subtree.size += subtree_at(subtree.end).size;
        subtree.end = subtree_at(subtree.end).end;
      }
      if (formula != nullptr) {
        subtree.size = formula->body.opcodes.size();
        for (const std::uint16_t operand : formula->body.columns) {
          subtree.size += subtree_at(operands_[operand]).size - 1;
        }
      }
      subtree.size = std::min(subtree.size, kMaxTreeNodes + 1);
      subtree_at(at) = subtree;
    }
    if (subtrees_.empty()) return "the tree is empty";
    if (const std::uint32_t end = subtrees_[0].end.node; end != last.node) {
      return fmt::format("node {}: the tree is complete before this node", end - first.node);
    }
    if (size() > kMaxTreeNodes) {
      return fmt::format("with its formulas written out, the tree passes the limit of {} nodes", kMaxTreeNodes);
    }
    return "";
  }

  // These two follow a survey that found no fault.
  [[nodiscard]] std::size_t size() const { return subtrees_[0].size; }

  void write(const Offsets& first, TreeArrays& out) {
    for (agenda_ = {{&trees_, first, subtrees_[0].end.node}}; !agenda_.empty();) {
      auto [source, at, end] = agenda_.back();
      agenda_.pop_back();
      for (; at.node < end && formula_of(source->opcodes[at.node]) == nullptr; ++at.node) {
        const Op op = source->opcodes[at.node];
        out.opcodes.push_back(op);
        if (reads_column(op)) out.columns.push_back(source->columns[at.column++]);
        if (!reads_constant(op)) continue;
        out.origins.push_back(source == &trees_ ? at.constant : kNoOrigin);
        out.constants.push_back(source->constants[at.constant++]);
      }
      if (at.node == end) continue;
      agenda_.push_back({source, subtree_at(at).end, end});
      put_body_on_agenda(at);
    }
  }

 private:
  struct Subtree {
    Offsets end;
    std::size_t size;  // Written out, or one past the limit.
  };

  // Consecutive nodes of the tree or of a body.
  struct Run {
    const PackedTrees* source;
    Offsets first;
    std::uint32_t end;
  };

  [[nodiscard]] const Formula* formula_of(Op op) const {
    const std::size_t number = static_cast<std::size_t>(op) - kFirstFormulaOpcode;
    return number < formulas_.size() ? &formulas_[number] : nullptr;
  }

  Subtree& subtree_at(const Offsets& root) { return subtrees_[root.node - first_node_]; }

  void put_body_on_agenda(const Offsets& call) {
    const auto& [arity, body] = *formula_of(trees_.opcodes[call.node]);
    operands_ = {{call.node + 1, call.column, call.constant}};
    while (operands_.size() < arity) operands_.push_back(subtree_at(operands_.back()).end);

    auto end = static_cast<std::uint32_t>(body.opcodes.size());
    auto column = body.columns.rbegin();
    auto constant = static_cast<std::uint32_t>(body.constants.size());
    for (std::uint32_t node = end; node-- > 0;) {
      if (body.opcodes[node] == Op::kConstant) --constant;
      if (body.opcodes[node] != Op::kVariable) continue;
      if (node + 1 < end) agenda_.push_back({&body, {node + 1, 0, constant}, end});
      const Offsets& operand = operands_[*column++];
      agenda_.push_back({&trees_, operand, subtree_at(operand).end.node});
      end = node;
    }
    agenda_.push_back({&body, {}, end});
  }

  const PackedTrees& trees_;
  std::span<const Formula> formulas_;
  std::uint32_t first_node_ = 0;
  std::vector<Subtree> subtrees_;
  std::vector<Offsets> operands_;
  std::vector<Run> agenda_;
};

void check_formulas(std::span<const Formula> formulas) {
  if (formulas.size() > kMaxFormulas) refuse("there are {} formulas; the limit is {}", formulas.size(), kMaxFormulas);
  for (std::size_t number = 0; const auto& [arity, body] : formulas) {
    const bool has_weights = std::ranges::count(body.opcodes, Op::kWeightedVariable) > 0;
    if (arity == 0 || arity > kMaxFormulaOperands || body.lengths.size() != 1 || body.order != NodeOrder::kPrefix ||
        has_weights) {
      refuse("formula {} must be one tree in prefix order, of 1 to {} operands without weights", number,
             kMaxFormulaOperands);
    }
    const Population checked(body, arity);
    if (!checked.is_valid(0)) refuse("formula {}, {}", number, checked.problems()[0].message);
    ++number;
  }
}

}  // namespace

TreeArrays write_out(const PackedTrees& trees, std::span<const Formula> formulas) {
  if (trees.order != NodeOrder::kPrefix) refuse("trees with formulas must be in prefix order");
  check_formulas(formulas);
  const Tasks tasks = tasks_for(trees);
  const std::vector<Offsets> offsets = survey_trees(trees, tasks).offsets;

  // Sizes come first, so that a request past the limit takes no memory.
  std::vector<std::size_t> sizes(tasks.size());
  tasks.run([&](std::size_t task, std::size_t first, std::size_t last) {
    Writer writer(trees, formulas);
    for (std::size_t tree = first; tree < last; ++tree) {
      if (writer.survey(offsets[tree], offsets[tree + 1]).empty()) sizes[task] += writer.size();
    }
  });
  check_limit("with its formulas written out, the request", std::reduce(sizes.begin(), sizes.end()), "nodes",
              kMaxRequestNodes);

  std::vector<TreeArrays> parts(tasks.size());
  tasks.run([&](std::size_t task, std::size_t first, std::size_t last) {
    Writer writer(trees, formulas);
    TreeArrays part;
    part.opcodes.reserve(sizes[task]);
    for (std::size_t tree = first; tree < last; ++tree) {
      std::string fault = writer.survey(offsets[tree], offsets[tree + 1]);
      part.lengths.push_back(fault.empty() ? writer.size() : 0);
      if (fault.empty()) {
        writer.write(offsets[tree], part);
      } else {
        part.problems.push_back({static_cast<std::uint32_t>(tree), std::move(fault)});
      }
    }
    parts[task] = std::move(part);
  });
  return join(parts, NodeOrder::kPrefix);
}

}  // namespace gptape
