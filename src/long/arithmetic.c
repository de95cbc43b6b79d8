/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/arithmetic.h"

#include "kernels/lanes.h"
#include "long/transform.h"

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
    .subtract_filtered = subtract_filtered,
};
