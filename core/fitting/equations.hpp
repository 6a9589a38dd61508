#pragma once

// Small dense linear algebra for a team of threads, all of which make the same calls and get the same answers. Each
// entry is computed by one thread, in an order that does not depend on the team's size.

#include <cmath>

#include "core/fitting/jobs.hpp"

namespace gptape {

// A Team has for_each(count, work), which shares out the calls work(0) to work(count - 1), after all that any of its
// threads did before and before all that any does next. This is a team of one.
struct LoneThread {
  GPTAPE_PORTABLE static void for_each(unsigned count, const auto& work) {
    for (unsigned index = 0; index < count; ++index) work(index);
  }
};

GPTAPE_PORTABLE double dot(const double* a, const double* b, unsigned size) {
  double sum = 0;
  for (unsigned i = 0; i < size; ++i) sum += a[i] * b[i];
  return sum;
}

// A symmetric matrix plus a multiple of the identity, with its unknowns eliminated from the last to the first. A
// direction that has no curvature of its own is left out.
template <class Team>
class Factors {
 public:
  // `room` holds as much as `matrix`, and `inverse_pivots` and `spare` one entry for each unknown. If `held` is not
  // null, an unknown whose entry there is above 0 is left out too.
  GPTAPE_PORTABLE Factors(const Team& team, const double* matrix, double damping, const double* held, unsigned size,
                          double* room, double* inverse_pivots, double* spare)
      : team_(team), size_(size), rows_(room), inverse_pivots_(inverse_pivots), spare_(spare) {
    for (unsigned i = size; i-- > 0;) {
      team.for_each(i + 1, [&](unsigned j) {
        const double given = matrix[triangle(i, j)] + (j == i ? damping : 0);
        double entry = given;
        const double* later = room + triangle(i + 1);
        for (unsigned m = i + 1; m < size; later += ++m) entry -= later[i] * inverse_pivots[m] * later[j];
        room[triangle(i, j)] = entry;
        if (j < i) return;
        const bool counts = entry > 1e-15 * std::abs(given) + 1e-300 && (held == nullptr || held[i] == 0);
        inverse_pivots[i] = counts ? 1 / entry : 0;
      });
    }
  }

  GPTAPE_PORTABLE void solve(const double* right_side, double* solution) const {
    eliminate(right_side);
    for (unsigned i = 0; i < size_; ++i) {
      team_.for_each(size_ - i, [&](unsigned later) {
        const double unknown = spare_[i] * inverse_pivots_[i];
        if (later == 0) solution[i] = unknown;
        if (later > 0) spare_[i + later] -= rows_[triangle(i + later, i)] * unknown;
      });
    }
  }

  // The vector's product with the solution for it.
  [[nodiscard]] GPTAPE_PORTABLE double inverse_form(const double* vector) const {
    eliminate(vector);
    double sum = 0;
    for (unsigned i = 0; i < size_; ++i) sum += spare_[i] * spare_[i] * inverse_pivots_[i];
    return sum;
  }

 private:
  GPTAPE_PORTABLE void eliminate(const double* right_side) const {
    team_.for_each(size_, [&](unsigned i) { spare_[i] = right_side[i]; });
    for (unsigned i = size_; i-- > 1;) {
      team_.for_each(i, [&](unsigned j) { spare_[j] -= rows_[triangle(i, j)] * (spare_[i] * inverse_pivots_[i]); });
    }
  }

  const Team& team_;
  unsigned size_;
  const double* rows_;  // Each as it stood when its unknown was eliminated.
  const double* inverse_pivots_;
  double* spare_;
};

}  // namespace gptape
