/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/kernels.h"

#include "kernels/lanes.h"

#include <math.h>

#define AT(pointer) (*(si_doubles *)(pointer))

enum {
  FACTOR_VECTORS = 4 /* sums that do not wait for each other */
};

/* The latest row stays in a register, as each row must wait for it. */
static void recur_alone(const si_rows_job *job, double *rows) {
  const size_t stride = job->form->stride, order = job->form->order, end = job->frames * stride;
  const double *a = job->theta + si_term_column(job->form, 0, si_feedback_term(job->form, 0, 0));
  for (size_t c = 0; c < job->width && order > 0; c += LANES) {
    si_doubles latest = AT(rows + c - stride);
    for (double *at = rows + c; at < rows + end; at += stride) {
      si_doubles sum = AT(at);
      for (size_t lag = order; lag > 1; lag--)
        sum += a[lag - 1] * AT(at - lag * stride);
      AT(at) = latest = sum + a[0] * latest;
    }
  }
}

static void recur(const si_rows_job *job, double *rows) {
  const si_form *form = job->form;
  const size_t m = form->outputs, stride = form->stride, order = form->order;
  if (m == 1) {
    recur_alone(job, rows);
    return;
  }
  for (double *frame = rows; frame < rows + job->frames * m * stride; frame += m * stride) {
    for (size_t o = 0; o < m; o++) {
      const double *a = job->theta + si_term_column(form, o, si_feedback_term(form, 0, 0));
      for (size_t c = 0; c < job->width; c += LANES) {
        si_doubles sum = AT(frame + o * stride + c);
        for (size_t j = 0; j < m; j++)
          for (size_t lag = order; lag > 0; lag--)
            sum += a[j * order + lag - 1] * AT(frame + j * stride + c - lag * m * stride);
        AT(frame + o * stride + c) = sum;
      }
    }
  }
}

/* Of one output's rows, which lie `step` apart. */
typedef struct {
  double d[SYSIDENT_NOISE_LAGS];
  size_t lags, step;
} noise_filter;

SI_INLINE noise_filter filter_of(const si_rows_job *job, size_t lags, size_t output) {
  noise_filter filter = {.lags = lags, .step = (size_t)job->form->outputs * job->form->stride};
  for (size_t back = 0; back < lags; back++)
    filter.d[back] = job->theta[si_noise_column(job->form, output, back)];
  return filter;
}

SI_INLINE si_doubles predict(const noise_filter *filter, const double *at) {
  si_doubles sum = {0};
  for (size_t lag = filter->lags; lag > 0; lag--)
    sum += filter->d[lag - 1] * AT(at - lag * filter->step);
  return sum;
}

static void whiten(const si_rows_job *job, unsigned lags, const double *rows, const double *weights,
                   double *cleaned, double *white) {
  const size_t m = job->form->outputs, stride = job->form->stride, count = job->frames * m,
               width = job->width;
  for (size_t o = 0; o < m; o++) {
    const noise_filter filter = filter_of(job, lags, o);
    for (size_t c = 0; c < width; c += LANES) {
      for (size_t r = o, at = o * stride + c; r < count; r += m, at += filter.step) {
        const si_doubles row = AT(rows + at),
                         result = AT(white + at) + row - predict(&filter, cleaned + at);
        AT(white + at) = result;
        /* As a branch, this lets the next row start at once. */
        if (weights[r] == 0)
          AT(cleaned + at) = row - result;
        else
          AT(cleaned + at) = row;
      }
    }
  }
}

static void colour(const si_rows_job *job, unsigned lags, const double *rows, const double *weights,
                   double *coloured) {
  const size_t m = job->form->outputs, stride = job->form->stride;
  for (size_t o = 0; o < m; o++) {
    const noise_filter filter = filter_of(job, lags, o);
    for (size_t r = o; r < job->frames * m; r += m)
      for (size_t at = r * stride; at < r * stride + job->width; at += LANES)
        AT(coloured + at) =
            (double)(weights[r] > 0) * AT(rows + at) + predict(&filter, coloured + at);
  }
}

/* Adds the transpose of SI_TILE rows of one vector each. */
SI_INLINE void add_transposed(si_doubles *tile, double *to, size_t stride) {
  SI_UNROLL
  for (size_t k = 0; k < SI_TILE; k++) {
    if (k % LANES == 0)
      transpose(tile + k);
    AT(to + k % LANES * stride + k / LANES * LANES) += tile[k];
  }
}

/* The tiles above the diagonal are copies of those below. */
static void add_gram(const double *rows, const double *weights, size_t count, size_t width,
                     size_t stride, double *gram) {
  for (size_t i = 0; i < width; i += SI_TILE) {
    for (size_t c = 0; c < i + SI_TILE; c += LANES) {
      si_doubles tile[SI_TILE] = {0};
      for (size_t r = 0; r < count; r++) {
        const si_doubles weighted = weights[r] * AT(rows + r * stride + c);
        SI_UNROLL
        for (size_t k = 0; k < SI_TILE; k++)
          tile[k] += rows[r * stride + i + k] * weighted;
      }
      SI_UNROLL
      for (size_t k = 0; k < SI_TILE; k++)
        AT(gram + (i + k) * stride + c) += tile[k];
      if (c < i)
        add_transposed(tile, gram + c * stride + i, stride);
    }
  }
}

/* Takes the rows above it out of row i, for so many vectors from column c on. */
SI_INLINE void eliminate(double *a, size_t width, size_t i, size_t c, size_t vectors) {
  si_doubles left[FACTOR_VECTORS];
  SI_UNROLL
  for (size_t v = 0; v < vectors; v++)
    left[v] = AT(a + i * width + c + v * LANES);
  for (const double *above = a; above < a + i * width; above += width) {
    SI_UNROLL
    for (size_t v = 0; v < vectors; v++)
      left[v] -= above[i] * AT(above + c + v * LANES);
  }
  SI_UNROLL
  for (size_t v = 0; v < vectors; v++)
    AT(a + i * width + c + v * LANES) = left[v];
}

static void factor(double *a, size_t count, size_t width, const double *least) {
  for (size_t i = 0; i < count; i++) {
    double *row = a + i * width;
    const size_t first = i - i % LANES, wide = (size_t)FACTOR_VECTORS * LANES;
    size_t c = first;
    for (; c + wide <= width; c += wide)
      eliminate(a, width, i, c, FACTOR_VECTORS);
    for (; c + wide / 2 <= width; c += wide / 2)
      eliminate(a, width, i, c, FACTOR_VECTORS / 2);
    for (; c < width; c += LANES)
      eliminate(a, width, i, c, 1);
    const double inverse = row[i] > least[i] && row[i] > 0 ? 1 / sqrt(row[i]) : 0;
    for (c = first; c < width; c += LANES)
      AT(row + c) *= inverse;
    row[i] = inverse;
  }
}

const si_plant_kernels SI_KERNEL(si_plant_kernels) = {recur, whiten, colour, add_gram, factor};
