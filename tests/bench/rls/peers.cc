/* SPDX-License-Identifier: LGPL-2.1-or-later */
// Each peer keeps P as a multiple of its matrix, so that forgetting costs no pass over it. Up to 16
// real unknowns Eigen works on fixed sizes, padded to whole vectors; above that both use one
// triangle. They learn y = h* x, which gives the same errors as y = h'x.
#include "peers.h"

#include <Eigen/Dense>
#include <cblas.h>
#include <liquid/liquid.h>

struct peer {
  virtual ~peer() = default;
  virtual void process(const double *input, const double *output, size_t count, double *errors) = 0;
};

namespace {

using Complex = std::complex<double>;
using Eigen::numext::conj;
using Eigen::numext::real;

template <class Scalar> constexpr int per_line = 64 / sizeof(Scalar);
constexpr double largest_scale = 1e8;

template <class Scalar> constexpr int whole_lines(int rows) {
  return (rows + per_line<Scalar> - 1) / per_line<Scalar> * per_line<Scalar>;
}

template <class Number, int Taps> struct FixedAlgebra {
  using Scalar = Number;
  static constexpr int rows = 2 * Taps <= per_line<Scalar> ? Taps : whole_lines<Scalar>(Taps);
  using Regressor = Eigen::Map<const Eigen::Matrix<Scalar, Taps, 1>>;
  Eigen::Matrix<Scalar, rows, Taps> p = Eigen::Matrix<Scalar, rows, Taps>::Identity();
  Eigen::Matrix<Scalar, rows, 1> h = Eigen::Matrix<Scalar, rows, 1>::Zero();
  Eigen::Matrix<Scalar, rows, 1> gain;

  explicit FixedAlgebra(int /*taps*/) {
  }
  Scalar predict(const Scalar *x) const {
    return h.template head<Taps>().dot(Regressor(x));
  }
  double leverage(const Scalar *x) {
    gain.noalias() = p.lazyProduct(Regressor(x));
    return real(gain.template head<Taps>().dot(Regressor(x)));
  }
  void update(double step, Scalar error) {
    h += step * conj(error) * gain;
    for (int j = 0; j < Taps; j++)
      p.col(j) -= step * (conj(gain[j]) * gain);
  }
};

template <class Number> struct DynamicAlgebra {
  using Scalar = Number;
  using Vector = Eigen::Matrix<Scalar, Eigen::Dynamic, 1>;
  using Matrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;
  using Regressor = Eigen::Map<const Vector>;
  int n;
  Matrix p;
  Vector h, gain;

  explicit DynamicAlgebra(int taps, int rows = 0)
      : n(taps), p(Matrix::Identity(std::max(taps, rows), taps)), h(Vector::Zero(taps)),
        gain(taps) {
  }
  Scalar predict(const Scalar *x) const {
    return h.dot(Regressor(x, n));
  }
  double leverage(const Scalar *x) {
    gain.noalias() = p.template selfadjointView<Eigen::Lower>() * Regressor(x, n);
    return real(gain.dot(Regressor(x, n)));
  }
  void update(double step, Scalar error) {
    h += step * conj(error) * gain;
    p.template selfadjointView<Eigen::Lower>().rankUpdate(gain, -step);
  }
};

// Columns are padded so that their stride is never a large power of two.
template <class Scalar> struct BlasAlgebra : DynamicAlgebra<Scalar> {
  using Base = DynamicAlgebra<Scalar>;
  using Base::gain, Base::h, Base::n, Base::p;
  static constexpr bool is_complex = std::is_same_v<Scalar, Complex>;

  explicit BlasAlgebra(int taps)
      : Base(taps,
             whole_lines<Scalar>(taps) + (taps >= 8 * per_line<Scalar> ? per_line<Scalar> : 0)) {
  }
  double leverage(const Scalar *x) {
    const int rows = static_cast<int>(p.rows());
    const Scalar one = 1, zero = 0;
    if constexpr (is_complex)
      cblas_zhemv(CblasColMajor, CblasLower, n, &one, p.data(), rows, x, 1, &zero, gain.data(), 1);
    else
      cblas_dsymv(CblasColMajor, CblasLower, n, one, p.data(), rows, x, 1, zero, gain.data(), 1);
    return real(gain.dot(typename Base::Regressor(x, n)));
  }
  void update(double step, Scalar error) {
    const int rows = static_cast<int>(p.rows());
    h += step * conj(error) * gain;
    if constexpr (is_complex)
      cblas_zher(CblasColMajor, CblasLower, n, -step, gain.data(), 1, p.data(), rows);
    else
      cblas_dsyr(CblasColMajor, CblasLower, n, -step, gain.data(), 1, p.data(), rows);
  }
};

template <class Algebra> struct Rls final : peer {
  using Scalar = typename Algebra::Scalar;
  Algebra algebra;
  double lambda, scale;

  Rls(int taps, double forgetting, double p0) : algebra(taps), lambda(forgetting), scale(p0) {
  }
  void process(const double *input, const double *output, size_t count, double *errors) override {
    const auto *x = reinterpret_cast<const Scalar *>(input);
    const auto *y = reinterpret_cast<const Scalar *>(output);
    auto *e = reinterpret_cast<Scalar *>(errors);
    for (size_t t = 0; t < count; t++) {
      e[t] = y[t] - algebra.predict(x + t);
      const double leverage = algebra.leverage(x + t);
      algebra.update(scale / (lambda + scale * leverage), e[t]);
      scale /= lambda;
      if (scale > largest_scale) {
        algebra.p *= scale;
        scale = 1;
      }
    }
  }
};

struct Liquid final : peer {
  size_t taps;
  eqrls_cccf filter;

  Liquid(int count, double lambda) : taps(count), filter(eqrls_cccf_create(nullptr, count)) {
    eqrls_cccf_set_bw(filter, static_cast<float>(lambda));
  }
  ~Liquid() override {
    eqrls_cccf_destroy(filter);
  }
  void process(const double *input, const double *output, size_t count, double *errors) override {
    const Complex *newest = reinterpret_cast<const Complex *>(input) + taps - 1;
    for (size_t t = 0; t < count; t++) {
      const std::complex<float> y(reinterpret_cast<const Complex *>(output)[t]);
      std::complex<float> prediction;
      eqrls_cccf_push(filter, std::complex<float>(newest[t]));
      eqrls_cccf_execute(filter, &prediction);
      eqrls_cccf_step(filter, y, prediction);
      reinterpret_cast<Complex *>(errors)[t] = y - prediction;
    }
  }
};

template <class Scalar, int Taps = 1> peer *create_eigen(int taps, double lambda, double p0) {
  if constexpr (Taps > 2 * per_line<Scalar>)
    return new Rls<DynamicAlgebra<Scalar>>(taps, lambda, p0);
  else
    return taps == Taps ? new Rls<FixedAlgebra<Scalar, Taps>>(taps, lambda, p0)
                        : create_eigen<Scalar, Taps + 1>(taps, lambda, p0);
}

template <class Scalar> peer *create(peer_kind kind, int taps, double lambda, double p0) {
  return kind == PEER_EIGEN ? create_eigen<Scalar>(taps, lambda, p0)
                            : new Rls<BlasAlgebra<Scalar>>(taps, lambda, p0);
}

} // namespace

peer *peer_create(peer_kind kind, bool is_complex, int taps, double lambda,
                  double initial_covariance) {
  openblas_set_num_threads(1);
  if (kind == PEER_LIQUID)
    return new Liquid(taps, lambda);
  return is_complex ? create<Complex>(kind, taps, lambda, initial_covariance)
                    : create<double>(kind, taps, lambda, initial_covariance);
}

void peer_destroy(peer *filter) {
  delete filter;
}

void peer_process(peer *filter, const double *input, const double *output, size_t count,
                  double *errors) {
  filter->process(input, output, count, errors);
}
