#include "tests/cpp/support.hpp"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <cmath>

#include "core/data/dataset_builder.hpp"

namespace gptape::test {

const std::vector<std::string> kExactOperators = absl::StrSplit(
    "add sub mul div aq min max neg abs inv square cube sqrt sign sqrtabs floor ceil lt le gt ge eq ne if "
    "gplearn_div gplearn_inv round mod relu muladd finite deap_div deap_numpy_div evogp_div evogp_inv "
    "evogp_loose_div evogp_loose_inv evogp_min evogp_max evogp_lt evogp_le evogp_gt evogp_ge pysr_lt pysr_le "
    "pysr_gt pysr_ge pysr_and pysr_or pysr_cond",
    ' ');

bool identical(double a, double b) {
  return (std::isnan(a) && std::isnan(b)) || (a == b && std::signbit(a) == std::signbit(b));
}

Dataset upload(Backend& backend, Precision precision, const Table& table) {
  const Shape shape{precision, table.rows(), table.columns.size(), !table.target.empty(), !table.weights.empty()};
  DatasetBuilder builder(shape, {}, backend.memory().limit());
  with_type(precision, [&]<class T>(T) {
    std::vector<T> features;
    for (const Values& column : table.columns) features.insert(features.end(), column.begin(), column.end());
    const std::vector<T> target(table.target.begin(), table.target.end());
    builder.append({std::as_bytes(std::span(features)), true, std::as_bytes(std::span(target)), table.weights});
  });
  builder.seal();
  return std::move(builder).build(backend);
}

Parsed::Parsed(const Trees& trees, const ColumnNames& names, Variables variables)
    : arrays(parse(std::vector<std::string_view>(trees.begin(), trees.end()), names, variables)),
      population(arrays.view(), names.count(), arrays.problems) {}

Values uniform(std::mt19937_64& random, std::size_t count, double low, double high) {
  Values values(count);
  for (double& value : values) value = std::uniform_real_distribution(low, high)(random);
  return values;
}

std::string random_tree(std::mt19937_64& random, int nodes, const std::vector<std::string>& operators, int columns) {
  if (nodes <= 1) {
    return random() % 4 > 0 ? fmt::format("x{}", random() % columns)
                            : fmt::format("{:.3f}", uniform(random, 1, -5, 5)[0]);
  }
  const std::string& name = operators[random() % operators.size()];
  std::vector<std::string> operands;
  int left = nodes - 1;
  for (int due = info(find_operator(name).value_or(Op::kAdd)).arity; due > 0; --due) {
    const int size = due == 1 ? left : static_cast<int>(random() % std::max(left, 1));
    operands.push_back(random_tree(random, size, operators, columns));
    left -= size;
  }
  return fmt::format("{}({})", name, fmt::join(operands, ", "));
}

std::string bushy_tree(int depth, int& leaves) {
  if (depth == 0) return ++leaves % 2 == 0 ? "x0" : fmt::to_string(leaves % 97);
  const std::string left = bushy_tree(depth - 1, leaves);
  return fmt::format("({} {} {})", left, "-+-/"[depth % 4], bushy_tree(depth - 1, leaves));
}

std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace gptape::test
