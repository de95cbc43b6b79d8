/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/kernels.h"

#include "kernels/simd.h"

#define AT(pointer) (*(si_doubles *)(pointer))

static void recur(const si_rows_job *job, double *rows) {
  const si_form *form = job->form;
  const size_t m = form->outputs, stride = form->stride, order = form->order;
  for (double *frame = rows; frame < rows + job->frames * m * stride; frame += m * stride) {
    for (size_t o = 0; o < m; o++) {
      const double *a = job->theta + si_term_column(form, o, si_feedback_term(form, 0, 0));
      for (size_t c = 0; c < job->width; c += SI_DOUBLE_LANES) {
        si_doubles sum = AT(frame + o * stride + c);
        for (size_t j = 0; j < m; j++)
          for (size_t lag = order; lag > 0; lag--)
            sum += a[j * order + lag - 1] * AT(frame + j * stride + c - lag * m * stride);
        AT(frame + o * stride + c) = sum;
      }
    }
  }
}

SI_INLINE si_doubles predict(const si_rows_job *job, size_t lags, size_t output, const double *at) {
  const si_form *form = job->form;
  si_doubles sum = {0};
  for (size_t lag = lags; lag > 0; lag--)
    sum += job->theta[si_noise_column(form, output, lag - 1)] *
           AT(at - lag * form->outputs * form->stride);
  return sum;
}

static void whiten(const si_rows_job *job, unsigned lags, const double *rows, const double *weights,
                   double *cleaned, double *white) {
  const size_t m = job->form->outputs, stride = job->form->stride;
  for (size_t r = 0, o = 0; r < job->frames * m; r++, o = o + 1 < m ? o + 1 : 0) {
    for (size_t at = r * stride; at < r * stride + job->width; at += SI_DOUBLE_LANES) {
      const si_doubles result =
          AT(white + at) + AT(rows + at) - predict(job, lags, o, cleaned + at);
      AT(white + at) = result;
      AT(cleaned + at) = AT(rows + at) - (double)(weights[r] == 0) * result;
    }
  }
}

static void colour(const si_rows_job *job, unsigned lags, const double *rows, const double *weights,
                   double *coloured) {
  const size_t m = job->form->outputs, stride = job->form->stride;
  for (size_t r = 0, o = 0; r < job->frames * m; r++, o = o + 1 < m ? o + 1 : 0)
    for (size_t at = r * stride; at < r * stride + job->width; at += SI_DOUBLE_LANES)
      AT(coloured + at) =
          (double)(weights[r] > 0) * AT(rows + at) + predict(job, lags, o, coloured + at);
}

static void add_gram(const double *rows, const double *weights, size_t count, size_t width,
                     size_t stride, double *gram) {
  for (size_t i = 0; i < width; i += SI_TILE) {
    for (size_t c = 0; c < width; c += SI_DOUBLE_LANES) {
      si_doubles sums[SI_TILE] = {0};
      for (size_t r = 0; r < count; r++) {
        const si_doubles weighted = weights[r] * AT(rows + r * stride + c);
        SI_UNROLL
        for (size_t k = 0; k < SI_TILE; k++)
          sums[k] += rows[r * stride + i + k] * weighted;
      }
      SI_UNROLL
      for (size_t k = 0; k < SI_TILE; k++)
        AT(gram + (i + k) * stride + c) += sums[k];
    }
  }
}

const si_plant_kernels SI_KERNEL(si_plant_kernels) = {recur, whiten, colour, add_gram};
