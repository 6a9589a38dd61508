#pragma once

#include <random>
#include <string>
#include <vector>

#include "core/evaluator.hpp"
#include "core/trees/parser.hpp"

namespace gptape::test {

using Values = std::vector<double>;
using Trees = std::vector<std::string>;

// Data as doubles, whatever the type that it is uploaded in.
struct Table {
  std::vector<Values> columns;
  Values target;
  Values weights;

  [[nodiscard]] std::size_t rows() const { return columns.front().size(); }
};

// The same bits, except that all NaNs are alike.
bool identical(double a, double b);

// Operators whose results are correctly rounded, and so the same on every back end.
extern const std::vector<std::string> kExactOperators;

Dataset upload(Backend& backend, Precision precision, const Table& table);

// Parsed trees, with the arrays that they borrow.
struct Parsed {
  Parsed(const Trees& trees, const ColumnNames& names, Variables variables = Variables::kAuto);

  TreeArrays arrays;
  Population population;
};

Values uniform(std::mt19937_64& random, std::size_t count, double low, double high);

// A tree of about `nodes` nodes over x0 to x(columns - 1).
std::string random_tree(std::mt19937_64& random, int nodes, const std::vector<std::string>& operators, int columns);

// A perfect binary tree of distinct subtrees, which keeps `depth` - 1 values waiting.
std::string bushy_tree(int depth, int& leaves);

// A base for back ends that differ from a real one in one way.
class ForwardingBackend : public Backend {
 public:
  explicit ForwardingBackend(Backend& real) : real_(real) {}

  [[nodiscard]] std::string device() const override { return real_.device(); }
  [[nodiscard]] std::string description() const override { return real_.description(); }
  [[nodiscard]] MemoryBudget& memory() override { return real_.memory(); }
  [[nodiscard]] std::string fatal_fault() const override { return real_.fatal_fault(); }
  [[nodiscard]] double speed(Precision precision, Math math) const override { return real_.speed(precision, math); }
  std::shared_ptr<const void> make_resident(HostArray<std::byte> table) override {
    return real_.make_resident(std::move(table));
  }
  QueueLease lease_queue() override { return real_.lease_queue(); }

 private:
  Backend& real_;
};

// Claims to be so slow that the core shares subtrees on little data, and cuts the work into many launches.
class SlowBackend final : public ForwardingBackend {
 public:
  SlowBackend(Backend& real, double speed) : ForwardingBackend(real), speed_(speed) {}
  [[nodiscard]] double speed(Precision /*precision*/, Math /*math*/) const override { return speed_; }

 private:
  double speed_;
};

// The message of the Error that `action` throws, or "" if it throws none.
std::string refusal(const std::function<void()>& action);

}  // namespace gptape::test
