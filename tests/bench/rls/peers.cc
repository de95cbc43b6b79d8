/* SPDX-License-Identifier: LGPL-2.1-or-later */
// Each peer keeps P as a multiple of its matrix, so that forgetting costs no pass over it. Up to 16
// taps Eigen works on fixed sizes, padded to whole vectors; above that both use one triangle.
#include "peers.h"

#include <Eigen/Dense>
#include <cblas.h>

struct peer {
  virtual ~peer() = default;
  virtual void process(const double *input, const double *output, size_t count, double *errors) = 0;
};

namespace {

constexpr int largest_fixed_size = 16;
constexpr double largest_scale = 1e8;

constexpr int whole_lines(int rows) {
  return (rows + 7) / 8 * 8;
}

template <int Taps> struct FixedAlgebra {
  static constexpr int rows = Taps <= 4 ? Taps : whole_lines(Taps);
  using Regressor = Eigen::Map<const Eigen::Matrix<double, Taps, 1>>;
  Eigen::Matrix<double, rows, Taps> p = Eigen::Matrix<double, rows, Taps>::Identity();
  Eigen::Matrix<double, rows, 1> h = Eigen::Matrix<double, rows, 1>::Zero();
  Eigen::Matrix<double, rows, 1> gain;

  explicit FixedAlgebra(int /*taps*/) {
  }
  double predict(const double *x) const {
    return h.template head<Taps>().dot(Regressor(x));
  }
  double spread(const double *x) {
    gain.noalias() = p.lazyProduct(Regressor(x));
    return gain.template head<Taps>().dot(Regressor(x));
  }
  void update(double step, double error) {
    h += step * error * gain;
    for (int j = 0; j < Taps; j++)
      p.col(j) -= step * (gain[j] * gain);
  }
};

struct DynamicAlgebra {
  using Regressor = Eigen::Map<const Eigen::VectorXd>;
  int n;
  Eigen::MatrixXd p;
  Eigen::VectorXd h, gain;

  explicit DynamicAlgebra(int taps, int rows = 0)
      : n(taps), p(Eigen::MatrixXd::Identity(std::max(taps, rows), taps)),
        h(Eigen::VectorXd::Zero(taps)), gain(taps) {
  }
  double predict(const double *x) const {
    return h.dot(Regressor(x, n));
  }
  double spread(const double *x) {
    gain.noalias() = p.selfadjointView<Eigen::Lower>() * Regressor(x, n);
    return gain.dot(Regressor(x, n));
  }
  void update(double step, double error) {
    h += step * error * gain;
    p.selfadjointView<Eigen::Lower>().rankUpdate(gain, -step);
  }
};

// Columns are padded so that their stride is never a large power of two.
struct BlasAlgebra : DynamicAlgebra {
  explicit BlasAlgebra(int taps) : DynamicAlgebra(taps, whole_lines(taps) + (taps >= 64 ? 8 : 0)) {
  }
  double spread(const double *x) {
    cblas_dsymv(CblasColMajor, CblasLower, n, 1, p.data(), static_cast<int>(p.rows()), x, 1, 0,
                gain.data(), 1);
    return cblas_ddot(n, gain.data(), 1, x, 1);
  }
  void update(double step, double error) {
    cblas_daxpy(n, step * error, gain.data(), 1, h.data(), 1);
    cblas_dsyr(CblasColMajor, CblasLower, n, -step, gain.data(), 1, p.data(),
               static_cast<int>(p.rows()));
  }
};

template <class Algebra> struct Rls final : peer {
  Algebra algebra;
  double lambda, scale;

  Rls(int taps, double forgetting, double p0) : algebra(taps), lambda(forgetting), scale(p0) {
  }
  void process(const double *input, const double *output, size_t count, double *errors) override {
    for (size_t t = 0; t < count; t++) {
      errors[t] = output[t] - algebra.predict(input + t);
      const double spread = algebra.spread(input + t);
      algebra.update(scale / (lambda + scale * spread), errors[t]);
      scale /= lambda;
      if (scale > largest_scale) {
        algebra.p *= scale;
        scale = 1;
      }
    }
  }
};

template <int Taps> peer *create_eigen(int taps, double lambda, double p0) {
  if constexpr (Taps > largest_fixed_size)
    return new Rls<DynamicAlgebra>(taps, lambda, p0);
  else
    return taps == Taps ? new Rls<FixedAlgebra<Taps>>(taps, lambda, p0)
                        : create_eigen<Taps + 1>(taps, lambda, p0);
}

} // namespace

peer *peer_create(peer_kind kind, int taps, double lambda, double initial_covariance) {
  openblas_set_num_threads(1);
  return kind == PEER_EIGEN ? create_eigen<2>(taps, lambda, initial_covariance)
                            : new Rls<BlasAlgebra>(taps, lambda, initial_covariance);
}

void peer_destroy(peer *filter) {
  delete filter;
}

void peer_process(peer *filter, const double *input, const double *output, size_t count,
                  double *errors) {
  filter->process(input, output, count, errors);
}
