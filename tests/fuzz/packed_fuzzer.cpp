// Arbitrary opcodes, with arrays of leaves that mostly fit them, and at times with formulas.

#include <algorithm>
#include <array>
#include <bit>

#include "core/trees/formulas.hpp"
#include "tests/fuzz/oracle.hpp"

namespace gptape {
namespace {

// Gives zeros once it is used up.
class Input {
 public:
  explicit Input(std::span<const std::uint8_t> bytes) : rest_(bytes) {}

  [[nodiscard]] bool is_used_up() const { return rest_.empty(); }
  std::uint8_t byte() { return rest_.empty() ? 0 : std::exchange(rest_, rest_.subspan(1))[0]; }

  double number() {
    if (const int small = byte(); small < 240) return (small - 120) / 2.0;
    std::array<std::uint8_t, sizeof(double)> bytes{};
    std::ranges::generate(bytes, [&] { return byte(); });
    return std::bit_cast<double>(bytes);
  }

  void add_tree(TreeArrays& trees) {
    trees.lengths.push_back(byte());
    for (std::uint32_t node = 0; node < trees.lengths.back(); ++node) {
      const auto op = static_cast<Op>(byte());
      trees.opcodes.push_back(op);
      if (reads_column(op)) trees.columns.push_back(byte() % 4);
      if (reads_constant(op)) trees.constants.push_back(number());
    }
  }

 private:
  std::span<const std::uint8_t> rest_;
};

void try_one(Input input) {
  const unsigned choices = input.byte();
  std::vector<TreeArrays> bodies(choices >> 6U, {.order = NodeOrder::kPrefix});
  std::vector<Formula> formulas;
  for (TreeArrays& body : bodies) {
    input.add_tree(body);
    formulas.push_back({input.byte() % 5U, body.view()});
  }

  TreeArrays trees{.order = static_cast<NodeOrder>(choices % 3)};
  const unsigned damage = input.byte();
  while (!input.is_used_up()) input.add_tree(trees);
  if (damage == 1) trees.columns.push_back(0);
  if (damage == 2 && !trees.constants.empty()) trees.constants.pop_back();
  if (damage == 3) trees.lengths.push_back(~0U);

  if (!formulas.empty()) trees = write_out(trees.view(), formulas);
  test::hold_against_reference({trees.view(), test::fuzzed_columns().count(), trees.problems}, choices % 2 == 0);
}

}  // namespace
}  // namespace gptape

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    gptape::try_one(gptape::Input({data, size}));
  } catch (const gptape::Error&) {  // A refusal is a right answer.
    return 0;
  }
  return 0;
}
