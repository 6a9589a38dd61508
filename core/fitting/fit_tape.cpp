#include "core/fitting/fit_tape.hpp"

#include <algorithm>
#include <cmath>

#include "core/tape/assembler.hpp"
#include "core/trees/tree_arrays.hpp"
#include "core/trees/walk.hpp"

namespace gptape {
namespace {

constexpr bool is_power(Op op) { return op == Op::kPow || op == Op::kPysrPow || op == Op::kEvogpLoosePow; }

// Finds the constants that are whole exponents, as a visitor of TreeWalker.
struct ExponentFinder {
  using Value = const double*;  // Null unless the subtree is a constant, with any sign.

  static Value column(unsigned /*number*/) { return nullptr; }
  static Value constant(const double& value) { return &value; }
  Value apply(Op op, Value a, Value b = nullptr, Value /*c*/ = nullptr) {
    if (is_power(op) && b != nullptr && *b == std::trunc(*b)) found.push_back(b);
    return op == Op::kNeg ? a : nullptr;
  }

  std::vector<const double*> found;
};

// Compiles one tree after another. It is the visitor of its own walk.
template <class T>
class FitSource {
 public:
  using Value = typename ProgramBuilder<T>::Value;
  static constexpr std::uint8_t kHeld = FitTape<T>::kHeld;

  FitSource(const Population& population, const FitOptions& options, bool is_logit, FitTape<T>* out)
      : population_(population), options_(options), is_logit_(is_logit), out_(*out) {}

  Program build(std::size_t tree, ProgramBuilder<T>& builder, HostArray<Instruction<T>>& code) {
    tree_ = population_[tree];
    first_constant_ = population_.first_constant(tree);
    parameter_of_ = std::span(out_.parameter_of).subspan(first_constant_, tree_.constants.size());
    std::ranges::fill(parameter_of_, kHeld);
    if (!population_.is_valid(tree)) return {};

    find_free_constants();
    out_.shapes[tree].is_past_limit = free_.size() > kMaxFittedConstants;
    if (free_.empty() || out_.shapes[tree].is_past_limit) return {};
    for (std::size_t at = 0; at < free_.size(); ++at) {
      const auto has_same_origin = [&](std::size_t other) { return origin_of(other) == origin_of(free_[at]); };
      parameter_of_[free_[at]] = std::ranges::find_if(free_, has_same_origin) - free_.begin();
    }

    builder_ = &builder;
    builder.begin(tree_.opcodes.size() + 1);
    const Value root = walk_(tree_, *this);
    const Program program = builder.finish(is_logit_ ? builder.apply(Op::kSigmoid, root) : root, code);
    out_.shapes[tree] = renumber(std::span(code).subspan(program.start));
    return program;
  }

  Value column(unsigned number) { return builder_->column(number); }
  Value constant(const double& value) {
    const std::uint8_t parameter = parameter_of_[&value - tree_.constants.data()];
    return parameter == kHeld ? builder_->constant(value) : builder_->column(kFirstParameterColumn + parameter);
  }
  Value apply(Op op, const auto&... operands) { return builder_->apply(op, operands...); }

 private:
  [[nodiscard]] std::size_t origin_of(std::size_t constant) const {
    return options_.origin_of(first_constant_ + constant);
  }

  void find_free_constants() {
    exponents_.found.clear();
    if (!options_.fits_exponents && std::ranges::any_of(tree_.opcodes, is_power)) walk_exponents_(tree_, exponents_);
    held_origins_.clear();
    for (const double* exponent : exponents_.found) {
      held_origins_.push_back(origin_of(exponent - tree_.constants.data()));
    }
    std::ranges::sort(held_origins_);

    free_.clear();
    for (std::size_t constant = 0; const Op op : tree_.opcodes) {
      if (!reads_constant(op)) continue;
      const std::size_t origin = origin_of(constant);
      const bool is_held = origin == kNoOrigin || (!options_.held.empty() && options_.held[origin] != 0) ||
                           (options_.holds_weights && op == Op::kWeightedVariable) ||
                           std::ranges::binary_search(held_origins_, origin);
      if (!is_held) free_.push_back(constant);
      ++constant;
    }
  }

  // A parameter that the compiler has dropped with its branch becomes a held constant.
  typename FitTape<T>::Shape renumber(std::span<Instruction<T>> program) {
    typename FitTape<T>::Shape shape;
    std::array<std::uint8_t, kMaxFittedConstants> numbers;
    numbers.fill(kHeld);
    const auto renumbered = [&](unsigned column) -> unsigned {
      if (column < kFirstParameterColumn) return column;
      std::uint8_t& number = numbers[column - kFirstParameterColumn];
      if (number == kHeld) number = shape.parameters++;
      out_.owners[first_constant_ + shape.uses++] = number;
      return kFirstParameterColumn + number;
    };

    std::uint8_t depth = 0;
    for (Instruction<T>& instruction : program) {
      if (instruction.saves_accumulator()) shape.depth = std::max(shape.depth, ++depth);
      if (instruction.is_binary() && instruction.operand() >= Operand::kSlot0) --depth;
      instruction.change_columns(renumbered);
    }
    for (const std::size_t constant : free_) parameter_of_[constant] = numbers[parameter_of_[constant]];
    return shape;
  }

  const Population& population_;
  const FitOptions& options_;
  bool is_logit_;
  FitTape<T>& out_;
  TreeWalker<FitSource> walk_;
  TreeWalker<ExponentFinder> walk_exponents_;
  ExponentFinder exponents_;

  // Of the tree in hand.
  ProgramBuilder<T>* builder_ = nullptr;
  PackedTrees tree_;
  std::size_t first_constant_ = 0;
  std::span<std::uint8_t> parameter_of_;
  std::vector<std::size_t> held_origins_;
  std::vector<std::size_t> free_;
};

}  // namespace

template <class T>
FitTape<T> compile_for_fit(const Population& population, const FitOptions& options, bool is_logit) {
  FitTape<T> fit;
  fit.shapes.resize(population.size());
  fit.parameter_of.resize(population.packed().constants.size());
  fit.owners.resize(fit.parameter_of.size());
  fit.tape.programs = assemble<FitSource<T>>(fit.tape, population.tasks(), population, options, is_logit, &fit);
  return fit;
}

template FitTape<float> compile_for_fit(const Population&, const FitOptions&, bool);
template FitTape<double> compile_for_fit(const Population&, const FitOptions&, bool);

}  // namespace gptape
