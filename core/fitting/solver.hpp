#pragma once

// Levenberg-Marquardt as a trust-region method, after Moré (1978), on the normal equations. Both back ends run this,
// with a team of threads for each trial.
//
// Parameters are measured in units of their columns' largest norms so far. A line of scaling is no parameter: it is
// worked out anew at each step, and projected out of the equations.

#include <cmath>

#include "core/fitting/equations.hpp"

namespace gptape {

// The doubles that a trial needs in Trials::room.
constexpr std::size_t solver_room(unsigned parameters, unsigned uses) {
  return uses + 8 * parameters + triangle(parameters) + triangle(parameters + 3);
}

template <class Team>
class Solver {
 public:
  GPTAPE_PORTABLE Solver(const Solve& job, std::size_t number, const Team& team)
      : job_(job),
        team_(team),
        trial_(job.trials.list[number]),
        kept_(job.trials.searches[number]),
        count_(trial_.parameters),
        best_(job.values + trial_.values + 1),
        tried_(job.trials.tried_parameters(trial_)),
        edge_flags_(job.trials.edge_flags(trial_)),
        at_edge_(edge_flags_ + trial_.uses),
        mean_derivatives_(at_edge_ + count_),
        units_(mean_derivatives_ + count_),
        gradient_(units_ + count_),
        step_(gradient_ + count_),
        spare_(step_ + count_),
        inverse_pivots_(spare_ + count_),
        curvature_(inverse_pivots_ + count_),
        matrix_(curvature_ + triangle(count_)) {}

  GPTAPE_PORTABLE void run() {
    if (job_.starts == nullptr && kept_.is_done) return;
    job_.starts == nullptr ? advance() : begin();
    team_.for_each(trial_.uses, [&](unsigned use) { edge_flags_[use] = 0; });
    team_.for_each(1, [&](unsigned /*only*/) {
      kept_ = search_;
      best_[-1] = loss_;
    });
  }

 private:
  static constexpr double kLeastRidge = 1e-14;

  [[nodiscard]] GPTAPE_PORTABLE bool is_float32() const { return job_.precision == Precision::kFloat32; }

  GPTAPE_PORTABLE void begin() {
    search_.line = search_.best_line = job_.first_line;
    search_.ridge = is_float32() ? 1e-9 : kLeastRidge;
    team_.for_each(count_, [&](unsigned i) {
      best_[i] = tried_[i] = job_.starts[trial_.values + 1 + i];
      units_[i] = 0;
    });
  }

  GPTAPE_PORTABLE void advance() {
    search_ = kept_;
    loss_ = best_[-1];
    take_sums();
    FitLine line = search_.line;
    const double loss = job_.trials.scales() ? project_line_out(line) : matrix_[triangle(count_, count_)];
    const bool is_first = !(loss_ < INFINITY);
    search_.is_done = is_first ? !(loss < INFINITY) : judge_step(loss);
    if (loss < loss_) accept(loss, line);
    if (job_.is_last || (search_.is_done && !release_held())) return;
    if (is_first) search_.radius = first_radius();
    do {
      choose_step();
    } while (search_.is_done && release_held());

    // The sums keep their digits only about a centre near the prediction's mean, which the step will move.
    search_.line = search_.best_line;
    for (unsigned i = 0; job_.trials.scales() && i < count_; ++i) {
      if (step_[i] != 0) search_.line.center += mean_derivatives_[i] * (tried_[i] - best_[i]);
    }
  }

  // Leaves the normal equations in matrix_, and the derivatives' squared norms in spare_.
  GPTAPE_PORTABLE void take_sums() {
    const double* sums = job_.trials.sums + trial_.sums;
    const bool has_repeats = trial_.uses > count_;
    team_.for_each(triangle(job_.trials.columns(count_)),
                   [&](unsigned at) { matrix_[at] = has_repeats ? 0 : sums[at]; });
    if (has_repeats) team_.for_each(1, [&](unsigned /*only*/) { add_up_uses(sums); });
    team_.for_each(count_, [&](unsigned i) { spare_[i] = matrix_[triangle(i, i)]; });
  }

  GPTAPE_PORTABLE void add_up_uses(const double* sum) const {
    const std::uint8_t* owners = job_.owners + trial_.owners;
    const auto column_of = [&](unsigned use) { return use < trial_.uses ? owners[use] : use - trial_.uses + count_; };
    for (unsigned first = 0; first < job_.trials.columns(trial_.uses); ++first) {
      const unsigned i = column_of(first);
      for (unsigned second = 0; second <= first; ++second, ++sum) {
        const unsigned j = column_of(second);
        matrix_[i > j ? triangle(i, j) : triangle(j, i)] += i == j && first != second ? 2 * *sum : *sum;
      }
    }
  }

  // Moves the line to where it belongs, and gives the loss with it.
  GPTAPE_PORTABLE double project_line_out(FitLine& line) {
    const unsigned prediction = count_;
    const unsigned one = count_ + 1;
    const unsigned residual = count_ + 2;
    const double squares = matrix_[triangle(prediction, prediction)];
    const double residual_squares = matrix_[triangle(residual, residual)];
    if (!(squares + residual_squares < INFINITY)) return INFINITY;

    const double mean = matrix_[triangle(one, prediction)] / matrix_[triangle(one, one)];
    line.center += mean;
    line.intercept += line.slope * mean + matrix_[triangle(residual, one)] / matrix_[triangle(one, one)];
    project_out(one);

    // A constant prediction keeps its slope. One of 0 would leave its parameters without effect.
    const double variation = matrix_[triangle(prediction, prediction)];
    const bool varies = variation > 1e-13 * squares;
    if (varies) {
      line.slope += matrix_[triangle(residual, prediction)] / variation;
      project_out(prediction);
    } else if (line.slope == 0) {
      line.slope = 1;
    }

    // What rounding may have taken off must not pass for a gain.
    const double doubt = 1e-15 * residual_squares * (varies ? squares / variation : 1);
    const double loss = std::fmax(matrix_[triangle(residual, residual)], doubt);
    if (job_.trials.scaling == Scaling::kBest) return loss;
    if (!varies) return 2 * loss;

    const double best_slope = line.slope;
    line.slope = std::sqrt(best_slope * best_slope + loss / variation);
    return loss + (line.slope - best_slope) * variation * (line.slope - best_slope);
  }

  // From the columns before it, and from the residual.
  GPTAPE_PORTABLE void project_out(unsigned column) {
    const double* products = matrix_ + triangle(column);
    const double inverse = 1 / products[column];
    double* residual = matrix_ + triangle(count_ + 2);
    team_.for_each(column, [&](unsigned j) {
      const double share = inverse * products[j];
      for (unsigned i = j; i < column; ++i) matrix_[triangle(i, j)] -= products[i] * share;
      residual[j] -= residual[column] * share;
      if (j == 0) residual[count_ + 2] -= residual[column] * inverse * residual[column];
    });
  }

  // Resizes the region by how well the model foretold the loss. Tells whether there is no more to gain.
  GPTAPE_PORTABLE bool judge_step(double loss) {
    if (starts_holding(loss)) return false;
    const double gained = loss_ - loss;
    const double promised = search_.descent + search_.damping * search_.length * search_.length;
    if (gained > 0.25 * promised) {
      if (search_.damping == 0 || gained >= 0.75 * promised) search_.radius = 2 * search_.length;
      if (search_.damping == 0 && gained >= 0.75 * promised)
        search_.ridge = std::fmax(search_.ridge / 100, kLeastRidge);
    } else {
      const double parabolas_lowest = search_.descent / (2 * search_.descent - gained);
      const double share = gained >= 0 ? 0.5 : std::fmax(parabolas_lowest, 0.1);
      search_.radius = share * std::fmin(search_.radius, search_.length);
    }
    const double tolerance = (is_float32() ? 1e-7 : 1e-10) * loss_;
    return std::abs(gained) <= tolerance && promised <= tolerance;
  }

  GPTAPE_PORTABLE void accept(double loss, const FitLine& line) {
    loss_ = loss;
    search_.best_line = line;
    const std::uint8_t* owners = job_.owners + trial_.owners;
    const double* residual = matrix_ + triangle(job_.trials.columns(count_) - 1);
    double* to_units = step_;
    team_.for_each(count_, [&](unsigned i) {
      best_[i] = tried_[i];
      const double norm = std::abs(line.slope) * std::sqrt(spare_[i]);
      const bool moves = norm > 0 && norm < INFINITY && std::abs(best_[i]) < INFINITY;
      if (moves) units_[i] = std::fmax(units_[i], norm);
      to_units[i] = moves ? line.slope / units_[i] : 0;
      gradient_[i] = moves ? residual[i] * to_units[i] : 0;
      // Derivatives that are equal but for rounding, as in c0*c1*x, must not look like a way down.
      matrix_[triangle(i, i)] += search_.ridge * spare_[i];

      const unsigned one = count_ + 1;
      if (job_.trials.scales()) mean_derivatives_[i] = matrix_[triangle(one, i)] / matrix_[triangle(one, one)];
      double flags = 0;
      for (unsigned use = 0; use < trial_.uses; ++use) flags += owners[use] == i ? edge_flags_[use] : 0;
      at_edge_[i] = flags;
    });
    team_.for_each(count_, [&](unsigned j) {
      for (unsigned i = j; i < count_; ++i) {
        const bool counts = to_units[i] != 0 && to_units[j] != 0;
        curvature_[triangle(i, j)] = counts ? matrix_[triangle(i, j)] * to_units[i] * to_units[j] : 0;
      }
    });
  }

  GPTAPE_PORTABLE bool starts_holding(double loss) {
    if (search_.edges >= Edges::kHeld) return false;
    if (loss < INFINITY || dot(at_edge_, at_edge_, count_) == 0) {
      search_.edges = Edges::kFree;
    } else if (search_.edges == Edges::kFree) {
      search_.edges = Edges::kSuspected;
      search_.radius_before_holding = search_.radius;
    } else {
      search_.edges = Edges::kHeld;
      std::swap(search_.radius, search_.radius_before_holding);
    }
    return search_.edges == Edges::kHeld;
  }

  // Tells whether that gives a search which has ended more to do.
  GPTAPE_PORTABLE bool release_held() {
    if (search_.edges != Edges::kHeld) return false;
    search_.edges = Edges::kReleased;
    search_.radius = search_.radius_before_holding / 10;
    return true;
  }

  [[nodiscard]] GPTAPE_PORTABLE double first_radius() const {
    double squares = 0;
    for (unsigned i = 0; i < count_; ++i) squares += units_[i] > 0 ? units_[i] * best_[i] * units_[i] * best_[i] : 0;
    return 100 * std::sqrt(std::fmax(squares, loss_));
  }

  // Newton's method finds the damping that brings the step to the region's edge, or 0 if it needs none to stay inside.
  GPTAPE_PORTABLE void choose_step() {
    const double* held = search_.edges == Edges::kHeld ? at_edge_ : nullptr;
    for (int round = 1;; ++round) {
      const Factors<Team> factors(team_, curvature_, search_.damping, held, count_, matrix_, inverse_pivots_, spare_);
      factors.solve(gradient_, step_);
      const double squares = dot(step_, step_, count_);
      search_.length = std::sqrt(squares);
      const double excess = search_.length / search_.radius - 1;
      if (round == 10 || !(excess > 0.1 || (excess < -0.1 && search_.damping > 0))) break;
      search_.damping = std::fmax(search_.damping + excess * squares / factors.inverse_form(step_), 0.0);
    }
    search_.descent = dot(gradient_, step_, count_);

    team_.for_each(count_, [&](unsigned i) {
      const double value = step_[i] == 0 ? best_[i] : best_[i] + step_[i] / units_[i];
      tried_[i] = is_float32() ? static_cast<float>(value) : value;
    });
    bool moves = false;
    for (unsigned i = 0; i < count_; ++i) moves |= step_[i] != 0 && tried_[i] != best_[i];
    search_.is_done = !(moves && search_.length < INFINITY);
  }

  const Solve& job_;
  const Team& team_;
  const Trial trial_;
  Search& kept_;
  // Each thread has its own copy of these two.
  Search search_;
  double loss_ = INFINITY;

  const unsigned count_;
  double* best_;
  double* tried_;
  double* edge_flags_;
  double* at_edge_;  // These two are for each parameter, at best_.
  double* mean_derivatives_;
  double* units_;
  double* gradient_;  // This and curvature_ are the equations at best_, in units.
  double* step_;
  double* spare_;
  double* inverse_pivots_;
  double* curvature_;
  double* matrix_;
};

}  // namespace gptape
