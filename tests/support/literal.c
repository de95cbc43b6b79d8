/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "literal.h"

#include "expect.h"

#include <math.h>
#include <stdlib.h>

literal literal_new(size_t n, size_t m, sysident_tuning tuning, double p0) {
  const literal filter = {.n = n,
                          .m = m,
                          .tuning = tuning,
                          .h = allocate(m * n, sizeof(double)),
                          .p = allocate(n * n, sizeof(double)),
                          .correlation = allocate(m * n, sizeof(double)),
                          .work = allocate(3 * n, sizeof(double))};
  for (size_t i = 0; i < n; i++)
    filter.p[i * n + i] = p0;
  return filter;
}

void literal_free(literal *filter) {
  free(filter->h);
  free(filter->p);
  free(filter->correlation);
  free(filter->work);
}

static double dot(const double *a, const double *b, size_t n) {
  double sum = 0;
  for (size_t i = 0; i < n; i++)
    sum += a[i] * b[i];
  return sum;
}

void literal_predict(const literal *filter, const double *x, const double *y, double *errors) {
  for (size_t o = 0; o < filter->m; o++)
    errors[o] = y[o] - dot(filter->h + o * filter->n, x, filter->n);
}

/* Equations 11 and 13. Leaves K in the first work vector. */
static void update_covariance(literal *filter, const double *x, double weight) {
  const size_t n = filter->n;
  const double lambda = filter->tuning.lambda;
  double *px = filter->work;
  for (size_t i = 0; i < n; i++)
    px[i] = dot(filter->p + i * n, x, n);
  const double scale = weight / (lambda + weight * dot(x, px, n));
  for (size_t i = 0; i < n; i++)
    for (size_t j = 0; j < n; j++)
      filter->p[i * n + j] = (filter->p[i * n + j] - px[i] * px[j] * scale) / lambda;
  for (size_t i = 0; i < n; i++)
    px[i] *= scale;
}

/* The Jacobian of the discard function, at the largest of a term's coefficients. */
static double discard_slope(const literal *filter, size_t term) {
  double w = 0;
  for (size_t o = 0; o < filter->m; o++)
    if (fabs(filter->h[o * filter->n + term]) > fabs(w))
      w = filter->h[o * filter->n + term];
  if (filter->tuning.epsilon == 0 || fabs(w) > filter->tuning.epsilon)
    return 1;
  return w < 0 ? -1.0 / 32 : 1.0 / 32;
}

/* The slides' w = S (p - alpha / 2 g), on the regressor F x. */
static void sparse_update(literal *filter, const double *x, const double *y, double weight) {
  const size_t n = filter->n;
  const sysident_tuning tuning = filter->tuning;
  double *u = filter->work + n;
  double *right = filter->work + 2 * n;
  for (size_t i = 0; i < n; i++)
    u[i] = discard_slope(filter, i) * x[i];
  update_covariance(filter, u, weight);
  for (size_t o = 0; o < filter->m; o++) {
    double *w = filter->h + o * n;
    double *p = filter->correlation + o * n;
    for (size_t i = 0; i < n; i++) {
      const double sign = (w[i] > 0) - (w[i] < 0);
      p[i] = tuning.lambda * p[i] + weight * y[o] * u[i];
      right[i] =
          p[i] - tuning.penalty / 2 * tuning.beta * sign / pow(1 + tuning.beta * fabs(w[i]), 2);
    }
    for (size_t i = 0; i < n; i++)
      w[i] = dot(filter->p + i * n, right, n);
  }
}

void literal_step(literal *filter, const double *x, const double *y, double *errors) {
  const sysident_tuning tuning = filter->tuning;
  literal_predict(filter, x, y, errors);
  const double size = sqrt(dot(errors, errors, filter->m));
  if (tuning.gamma_bar > 0 && size <= tuning.gamma_bar)
    return;
  const double weight = tuning.eta > 0 ? 1 / (size + tuning.eta) : 1;
  filter->updates++;
  if (tuning.epsilon > 0 || tuning.beta > 0) {
    sparse_update(filter, x, y, weight);
    return;
  }
  update_covariance(filter, x, weight);
  for (size_t o = 0; o < filter->m; o++)
    for (size_t i = 0; i < filter->n; i++)
      filter->h[o * filter->n + i] += errors[o] * filter->work[i];
}
