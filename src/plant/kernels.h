/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Arithmetic on rows of sensitivities. Rows lie `stride` apart, frame by frame and within a frame
 * output by output. Their first `width` columns, a multiple of SI_TILE, are worked on. */
#pragma once

#include "plant/form.h"
#include "util/isa.h"

typedef struct {
  const si_form *form;
  const double *theta;
  unsigned frames, width;
} si_rows_job;

typedef struct {
  /* rows(t) += A rows(t - 1 ...) */
  void (*recur)(const si_rows_job *job, double *rows);
  /* white += rows - D cleaned(t - 1 ...); cleaned = rows, less white where the weight is 0 */
  void (*whiten)(const si_rows_job *job, unsigned lags, const double *rows, const double *weights,
                 double *cleaned, double *white);
  /* coloured = rows + D coloured(t - 1 ...), without the rows whose weight is 0 */
  void (*colour)(const si_rows_job *job, unsigned lags, const double *rows, const double *weights,
                 double *coloured);
  /* gram[width][stride] += the sum of weight row row' */
  void (*add_gram)(const double *rows, const double *weights, size_t count, size_t width,
                   size_t stride, double *gram);
  /* Cholesky's U' U = A in place, for the upper triangle of a[count][width]. The columns after
   * `count` are right-hand sides. The diagonal gets reciprocals. A row whose pivot does not exceed
   * its entry of `least` becomes 0. */
  void (*factor)(double *a, size_t count, size_t width, const double *least);
} si_plant_kernels;

SI_DECLARE_KERNELS(si_plant_kernels, si_plant_kernels);
