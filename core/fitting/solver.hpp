#pragma once

// Levenberg-Marquardt as a trust-region method, after Moré (1978), on the normal equations. Both back ends run this,
// with one thread for each trial.
//
// Parameters are measured in units of their columns' largest norms so far. A line of scaling is no parameter: it is
// worked out anew at each step, and projected out of the equations.

#include <cmath>

#include "core/fitting/jobs.hpp"

namespace gptape {

class Solver {
 public:
  // The doubles that a trial needs in Trials::room.
  static constexpr std::size_t room_for(unsigned parameters) {
    return 5 * parameters + triangle(parameters) + triangle(parameters + 3);
  }

  GPTAPE_PORTABLE Solver(const Solve& job, std::size_t number)
      : job_(job),
        trial_(job.trials.list[number]),
        search_(job.trials.searches[number]),
        count_(trial_.parameters),
        loss_(job.values[trial_.values]),
        best_(&loss_ + 1),
        tried_(job.trials.room + trial_.room),
        units_(tried_ + count_),
        gradient_(units_ + count_),
        step_(gradient_ + count_),
        spare_(step_ + count_),
        curvature_(spare_ + count_),
        matrix_(curvature_ + triangle(count_)) {}

  GPTAPE_PORTABLE void run() {
    if (job_.starts != nullptr) return begin();
    if (search_.is_done) return;

    FitLine line = search_.line;
    const double loss = take_sums(line);
    const bool is_first = !(loss_ < INFINITY);
    search_.is_done = is_first ? !(loss < INFINITY) : judge_step(loss);
    if (loss < loss_) accept(loss, line);
    if (search_.is_done) return;
    if (is_first) search_.radius = first_radius();
    choose_step();
  }

 private:
  [[nodiscard]] GPTAPE_PORTABLE bool is_float32() const { return job_.precision == Precision::kFloat32; }

  GPTAPE_PORTABLE void begin() {
    search_ = {job_.first_line};
    loss_ = INFINITY;
    for (unsigned i = 0; i < count_; ++i) {
      best_[i] = tried_[i] = job_.starts[trial_.values + 1 + i];
      units_[i] = 0;
    }
  }

  // Leaves the normal equations in matrix_ and the derivatives' squared norms in spare_, and gives the loss.
  GPTAPE_PORTABLE double take_sums(FitLine& line) {
    const unsigned columns = job_.trials.columns(count_);
    for (unsigned at = 0; at < triangle(columns); ++at) matrix_[at] = 0;

    // The uses of one parameter add up.
    const std::uint8_t* owners = job_.owners + trial_.owners;
    const auto column_of = [&](unsigned use) { return use < trial_.uses ? owners[use] : use - trial_.uses + count_; };
    const double* sum = job_.trials.sums + trial_.sums;
    for (unsigned first = 0; first < job_.trials.columns(trial_.uses); ++first) {
      const unsigned i = column_of(first);
      for (unsigned second = 0; second <= first; ++second, ++sum) {
        const unsigned j = column_of(second);
        matrix_[i > j ? triangle(i, j) : triangle(j, i)] += i == j && first != second ? 2 * *sum : *sum;
      }
    }
    for (unsigned i = 0; i < count_; ++i) spare_[i] = matrix_[triangle(i, i)];
    return job_.trials.scales() ? project_line_out(line) : matrix_[triangle(count_, count_)];
  }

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
    for (unsigned i = 0; i < column; ++i) {
      for (unsigned j = 0; j <= i; ++j) matrix_[triangle(i, j)] -= products[i] * inverse * products[j];
    }
    double* residual = matrix_ + triangle(count_ + 2);
    for (unsigned j = 0; j < column; ++j) residual[j] -= residual[column] * inverse * products[j];
    residual[count_ + 2] -= residual[column] * inverse * residual[column];
  }

  // Resizes the region by how well the model foretold the loss. Tells whether there is no more to gain.
  GPTAPE_PORTABLE bool judge_step(double loss) {
    const double gained = loss_ - loss;
    const double promised = search_.descent + search_.damping * search_.length * search_.length;
    if (gained > 0.25 * promised) {
      if (search_.damping == 0 || gained >= 0.75 * promised) search_.radius = 2 * search_.length;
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
    search_.line = line;
    // Derivatives that are equal but for rounding, as in c0*c1*x, must not look like a way down.
    const double ridge = is_float32() ? 1e-9 : 1e-14;
    const double* residual = matrix_ + triangle(job_.trials.columns(count_) - 1);
    double* to_units = step_;
    for (unsigned i = 0; i < count_; ++i) {
      best_[i] = tried_[i];
      const double norm = std::abs(line.slope) * std::sqrt(spare_[i]);
      const bool moves = norm > 0 && norm < INFINITY && std::abs(best_[i]) < INFINITY;
      if (moves) units_[i] = std::fmax(units_[i], norm);
      to_units[i] = moves ? line.slope / units_[i] : 0;
      gradient_[i] = moves ? residual[i] * to_units[i] : 0;
      matrix_[triangle(i, i)] += ridge * spare_[i];
      for (unsigned j = 0; j <= i; ++j) {
        const bool counts = moves && to_units[j] != 0;
        curvature_[triangle(i, j)] = counts ? matrix_[triangle(i, j)] * to_units[i] * to_units[j] : 0;
      }
    }
  }

  [[nodiscard]] GPTAPE_PORTABLE double first_radius() const {
    double squares = 0;
    for (unsigned i = 0; i < count_; ++i) squares += units_[i] > 0 ? units_[i] * best_[i] * units_[i] * best_[i] : 0;
    return 100 * std::sqrt(std::fmax(squares, loss_));
  }

  // Newton's method finds the damping that brings the step back to the region's edge. It approaches from below.
  GPTAPE_PORTABLE void choose_step() {
    double damping = 0;
    double length = solve(damping);
    for (int round = 0; round < 10 && length > 1.1 * search_.radius; ++round) {
      damping += (length / search_.radius - 1) * length * length / shrinkage();
      length = solve(damping);
    }
    search_.damping = damping;
    search_.length = length;
    search_.descent = 0;

    bool moves = false;
    for (unsigned i = 0; i < count_; ++i) {
      search_.descent += gradient_[i] * step_[i];
      const double value = step_[i] == 0 ? best_[i] : best_[i] + step_[i] / units_[i];
      tried_[i] = is_float32() ? static_cast<float>(value) : value;
      moves |= step_[i] != 0 && tried_[i] != best_[i];
    }
    search_.is_done = !(moves && length < INFINITY);
  }

  // Solves the damped equations for step_, and gives its length.
  GPTAPE_PORTABLE double solve(double damping) {
    factorize(damping);
    substitute(gradient_, step_, count_);
    double squares = 0;
    for (unsigned i = 0; i < count_; ++i) step_[i] *= matrix_[triangle(i, i)];
    for (unsigned i = count_; i-- > 0;) {
      const double part = step_[i];
      for (unsigned j = 0; j < i; ++j) step_[j] -= matrix_[triangle(i, j)] * part;
      squares += part * part;
    }
    return std::sqrt(squares);
  }

  // As L D L', with 1/D on the diagonal of matrix_. A direction that has no curvature of its own is left out.
  GPTAPE_PORTABLE void factorize(double damping) {
    for (unsigned i = 0; i < count_; ++i) {
      double* row = matrix_ + triangle(i);
      substitute(curvature_ + triangle(i), row, i);
      const double diagonal = curvature_[triangle(i, i)] + damping;
      double pivot = diagonal;
      for (unsigned j = 0; j < i; ++j) {
        const double entry = row[j];
        row[j] = entry * matrix_[triangle(j, j)];
        pivot -= entry * row[j];
      }
      row[i] = pivot > 1e-15 * std::abs(diagonal) + 1e-300 ? 1 / pivot : 0;
    }
  }

  // Solves L out = in, for the first `size` entries.
  GPTAPE_PORTABLE void substitute(const double* in, double* out, unsigned size) const {
    for (unsigned i = 0; i < size; ++i) {
      const double* row = matrix_ + triangle(i);
      double sum = in[i];
      for (unsigned j = 0; j < i; ++j) sum -= row[j] * out[j];
      out[i] = sum;
    }
  }

  // How fast half the step's squared length falls as the damping grows.
  GPTAPE_PORTABLE double shrinkage() {
    substitute(step_, spare_, count_);
    double sum = 0;
    for (unsigned i = 0; i < count_; ++i) sum += spare_[i] * spare_[i] * matrix_[triangle(i, i)];
    return sum;
  }

  const Solve& job_;
  const Trial trial_;
  Search& search_;
  const unsigned count_;
  double& loss_;
  double* best_;
  double* tried_;
  double* units_;
  double* gradient_;  // This and curvature_ are the equations at best_, in units.
  double* step_;
  double* spare_;
  double* curvature_;
  double* matrix_;
};

}  // namespace gptape
