// The first byte picks the dialect, the way to name columns and the type. The rest is a tree a line.

#include <absl/strings/str_split.h>

#include "core/trees/parser.hpp"
#include "tests/fuzz/oracle.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace gptape;
  if (size == 0) return 0;
  // Copies, so that the sanitizer sees a read past a line's end.
  std::vector<std::vector<char>> lines;
  for (const auto line : absl::StrSplit(absl::string_view(reinterpret_cast<const char*>(data) + 1, size - 1), '\n')) {
    lines.emplace_back(line.begin(), line.end());
  }
  std::vector<std::string_view> texts;
  texts.reserve(lines.size());
  for (const auto& line : lines) texts.emplace_back(line.data(), line.size());

  const TreeArrays parsed =
      parse(texts, test::fuzzed_columns(), static_cast<Variables>(data[0] % 3), static_cast<DialectName>(data[0] % 5));
  const Population population(parsed.view(), test::fuzzed_columns().count(), parsed.problems);
  for (std::size_t tree = 0; tree < population.size(); ++tree) {
    const std::size_t nodes = parsed.lengths[tree];
    if (nodes > 0 && nodes <= kMaxTreeNodes && !population.is_valid(tree)) std::abort();
  }
  test::hold_against_reference(population, data[0] % 2 == 0);
  return 0;
}
