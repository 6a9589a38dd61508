#pragma once

// Runs a program together with its derivatives, for both back ends.
//
// A use's derivative is the product of the partial derivatives on its path to the root. Each value carries one
// `factor`: the part of that product which all uses below it still lack. Only where two paths meet are their factors
// multiplied into the uses' columns. So memory grows with the uses and not with the tree, and there is no second pass.

#include <cmath>

#include "core/data/weights.hpp"
#include "core/fitting/jobs.hpp"

namespace gptape {

enum class Side : std::uint8_t { kLeft, kRight };

// A Machine has two values with their factors, left and right, a stack of them, and a column for each use. The left
// one ends as the result, with a factor that is still to be settled.
template <class T, class Machine>
GPTAPE_PORTABLE void differentiate(const Instruction<T>* next, const double* parameters, Machine& machine) {
  // Uses are numbered as they come, so those below a value are consecutive.
  unsigned uses = 0;
  unsigned own_uses = 0;
  std::array<std::uint8_t, kSlots + kMaxSpills> waiting_uses;
  unsigned depth = 0;

  const auto read = [&]<Side kSide>(unsigned column) {
    if (column < kFirstParameterColumn) return machine.template load<kSide>(column), 0U;
    machine.template fill<kSide>(static_cast<T>(parameters[column - kFirstParameterColumn]));
    return ++uses, 1U;
  };

  for (;; ++next) {
    const Instruction<T> instruction = *next;
    if (instruction.saves_accumulator()) {
      waiting_uses[depth] = static_cast<std::uint8_t>(own_uses);
      machine.push(depth++);
    }
    if (instruction.start() != Start::kNone)
      own_uses = read.template operator()<Side::kLeft>(instruction.start_column());
    if (instruction.handler() == kEnd) return;
    if (instruction.handler() > kUnary) continue;

    unsigned left_uses = own_uses;
    unsigned right_uses = 0;
    bool is_left_first = true;
    if (instruction.is_binary()) {
      if (instruction.operand() == Operand::kColumn) {
        right_uses = read.template operator()<Side::kRight>(instruction.payload());
      } else if (instruction.operand() == Operand::kConstant) {
        machine.template fill<Side::kRight>(instruction.constant());
      } else {
        machine.pop(--depth);
        right_uses = waiting_uses[depth];
        is_left_first = false;
      }
      own_uses += right_uses;
      if (instruction.is_reversed()) {
        machine.swap();
        std::swap(left_uses, right_uses);
        is_left_first = !is_left_first;
      }
    }

    machine.apply(instruction.op(), left_uses > 0, right_uses > 0);
    if (left_uses > 0 && right_uses > 0) {
      const unsigned first = uses - own_uses;
      machine.settle(first + (is_left_first ? 0 : right_uses), left_uses, first + (is_left_first ? left_uses : 0),
                     right_uses);
    } else if (right_uses > 0) {
      machine.take_right_factor();
    }
  }
}

// A lone use has met no other path, so its column is still unwritten.
GPTAPE_PORTABLE constexpr bool is_unwritten(unsigned uses) { return uses == 1; }

// A row in which a derivative is not finite, as at sqrt(0) or in a branch not taken, says nothing about that use.
GPTAPE_PORTABLE bool is_usable(double derivative) { return std::abs(derivative) < INFINITY; }

// A row's entries in the columns that follow the derivatives.
struct RowTerms {
  GPTAPE_PORTABLE RowTerms(double prediction, double target, double root_weight, const FitLine& line) {
    const double centred = root_weight == 0 ? 0 : prediction - line.center;
    this->prediction = root_weight * centred;
    residual = root_weight * (target - line.intercept - line.slope * centred);
  }

  double prediction;
  double residual;
};

// 0 for a row that does not count.
template <class T>
GPTAPE_PORTABLE double root_weight(const Linearization<T>& job, std::size_t trial, std::size_t row) {
  if (row >= job.rows) return 0;
  if (job.masks != nullptr && (job.masks[trial * job.mask_stride + row / 8] >> row % 8 & 1U) == 0) return 0;
  if (!job.weighted) return 1;
  return std::sqrt(read_weight(job.tiles[place_of<T>(row, job.target_column + 1, job.width)], job.has_packed_weights));
}

}  // namespace gptape
