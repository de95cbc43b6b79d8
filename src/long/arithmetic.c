/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/arithmetic.h"

#include "kernels/lanes.h"
#include "long/transform.h"
#include "sysident-ident.h"

#include <string.h>

enum {
  CHAINS = 4, /* independent sums, which hide the latency of an addition */
};

static void combine(const si_task *task, size_t first, size_t end) {
  double *out = task->out;
  const double *a = task->a;
  const double kept = task->keep, scale = task->scale;
  if (!a && kept == 0)
    memset(out + first, 0, (end - first) * sizeof(double));
  else if (!a)
    for (size_t k = first; k < end; k++)
      out[k] *= kept;
  else if (kept == 0)
    for (size_t k = first; k < end; k++)
      out[k] = scale * a[k];
  else
    for (size_t k = first; k < end; k++)
      out[k] = kept * out[k] + scale * a[k];
}

static void dot(const si_task *task, size_t first, size_t end) {
  si_doubles chains[CHAINS] = {0};
  double sum = 0;
  for (; first + (size_t)CHAINS * LANES <= end; first += (size_t)CHAINS * LANES)
    for (size_t c = 0; c < CHAINS; c++)
      chains[c] += load(task->a + first + c * LANES) * load(task->b + first + c * LANES);
  for (; first < end; first++)
    sum += task->a[first] * task->b[first];
  sum += sum_lanes(chains[0] + chains[1] + (chains[2] + chains[3]));
  *task->out += task->scale * sum;
}

/* `sign` is that of b's imaginary part. */
SI_INLINE void multiply(const si_task *given, size_t first, size_t end, int sign) {
  const si_task task = *given;
  for (size_t re = first, im = first + task.bins; re < end; re += LANES, im += LANES) {
    const si_doubles c = task.scale * load(task.b + re);
    si_doubles x = load(task.a + re) * c, y = load(task.a + im) * c;
    if (sign) {
      const si_doubles s = sign * task.scale * load(task.b + im);
      x -= load(task.a + im) * s;
      y += load(task.a + re) * s;
    }
    if (task.keep != 0) {
      x += task.keep * load(task.out + re);
      y += task.keep * load(task.out + im);
    }
    *(si_doubles *)(task.out + re) = x;
    *(si_doubles *)(task.out + im) = y;
  }
}

static void convolve(const si_task *task, size_t first, size_t end) {
  multiply(task, first, end, 1);
}

static void correlate(const si_task *task, size_t first, size_t end) {
  multiply(task, first, end, -1);
}

static void weigh(const si_task *task, size_t first, size_t end) {
  multiply(task, first, end, 0);
}

typedef struct {
  si_doubles re, im;
} entry;

/* Goodnight's sweep operator on the entries i <= j of m[j][i]. Sweeping every k leaves minus the
 * inverse, and a positive definite matrix needs no pivoting. */
SI_INLINE void sweep(entry m[][SYSIDENT_MAX_LONG_INPUTS], size_t p, size_t k) {
  const si_doubles pivot = keep(1 / m[k][k].re, m[k][k].re > 0);
  entry column[SYSIDENT_MAX_LONG_INPUTS];
  for (size_t i = 0; i < p; i++)
    column[i] = i <= k ? m[k][i] : (entry){m[i][k].re, -m[i][k].im};
  for (size_t j = 0; j < p; j++) {
    const entry share = {pivot * column[j].re, -pivot * column[j].im};
    for (size_t i = 0; i <= j && j != k; i++) {
      m[j][i].re = m[j][i].re - column[i].re * share.re + column[i].im * share.im;
      m[j][i].im = m[j][i].im - column[i].re * share.im - column[i].im * share.re;
    }
    if (j < k)
      m[k][j] = (entry){share.re, -share.im};
    else
      m[j][k] = share;
  }
  m[k][k].re = -pivot;
}

static void invert(const si_task *task, size_t first, size_t end) {
  const size_t p = task->index, bins = task->bins;
  entry m[SYSIDENT_MAX_LONG_INPUTS][SYSIDENT_MAX_LONG_INPUTS];
  for (size_t bin = first; bin < end; bin += LANES) {
    for (size_t j = 0; j < p; j++) {
      const double *from = task->a + bin;
      for (size_t i = 0; i < j; i++)
        m[j][i] = (entry){load(from + si_entry_at(bins, i, j)),
                          load(from + si_entry_at(bins, i, j) + bins)};
      const si_doubles power = load(from + si_entry_at(bins, j, j));
      m[j][j] = (entry){.re = SI_WHERE(power < 0, -power, power) + task->b[j]};
    }
    for (size_t k = 0; k < p; k++)
      sweep(m, p, k);
    for (size_t j = 0; j < p; j++) {
      for (size_t i = 0; i <= j; i++) {
        double *to = task->out + si_entry_at(bins, i, j) + bin;
        store(to, -m[j][i].re);
        if (i < j)
          store(to + bins, -m[j][i].im);
      }
    }
  }
}

static void subtract_filtered(double *out, const double *x, unsigned count, const double *taps,
                              unsigned length) {
  for (size_t k = 0; k < count; k += LANES) {
    si_doubles chains[CHAINS] = {0};
    size_t lag = 0;
    for (; lag + CHAINS <= length; lag += CHAINS)
      for (size_t c = 0; c < CHAINS; c++)
        chains[c] += taps[lag + c] * load(x + k - lag - c);
    for (; lag < length; lag++)
      chains[0] += taps[lag] * load(x + k - lag);
    *(si_doubles *)(out + k) -= chains[0] + chains[1] + (chains[2] + chains[3]);
  }
}

const si_long_kernels SI_KERNEL(si_long_kernels) = {
    .tabulate = SI_KERNEL(si_tabulate_roots),
    .forward = SI_KERNEL(si_negacyclic_forward),
    .inverse = SI_KERNEL(si_negacyclic_inverse),
    .combine = combine,
    .dot = dot,
    .convolve = convolve,
    .correlate = correlate,
    .weigh = weigh,
    .invert = invert,
    .subtract_filtered = subtract_filtered,
};
