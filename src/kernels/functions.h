/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The kernels of the instruction set being compiled. kernels.h says what each does. */
#pragma once

#include "kernels/kernels.h"
#include "kernels/simd.h"

double SI_KERNEL(si_multiply)(const si_symmetric *a, const double *vectors, unsigned count,
                              double *out);
void SI_KERNEL(si_subtract_waiting)(const si_symmetric *a, size_t column, double *out);
void SI_KERNEL(si_append)(si_symmetric *a, const double *v, double scale);
void SI_KERNEL(si_downdate)(si_symmetric *a, const double *v, double weight);
void SI_KERNEL(si_flush)(si_symmetric *a);
void SI_KERNEL(si_multiply_block)(si_symmetric *a, const si_shape *shape, si_block block);
unsigned SI_KERNEL(si_learn_block)(si_recursion *recursion, si_block block);
void SI_KERNEL(si_block_errors)(const si_shape *shape, const double *coefficients, si_block block,
                                double *errors);
bool SI_KERNEL(si_copy_channel)(double *to, const double *from, size_t stride, unsigned count,
                                double origin, double limit);
bool SI_KERNEL(si_copy_channels)(double *to, size_t apart, const double *from, size_t stride,
                                 unsigned count, const double *origins, double limit);
void SI_KERNEL(si_gather)(const si_shape *shape, const double *frame, double *x, double *y);
void SI_KERNEL(si_row_errors)(const si_shape *shape, const double *coefficients, const double *x,
                              const double *y, double *errors);
void SI_KERNEL(si_add_outer)(const si_shape *shape, double *coefficients, const double *steps,
                             double scale, const double *v);
void SI_KERNEL(si_discard)(const si_shape *shape, const double *coefficients, double epsilon,
                           const double *x, double *out);
void SI_KERNEL(si_penalty_gradient)(const si_shape *shape, const double *coefficients, double beta,
                                    double *out);
void SI_KERNEL(si_combine)(double *out, double a, const double *x, double b, const double *y,
                           unsigned padded);
double SI_KERNEL(si_dot)(const double *a, const double *b, unsigned padded);
double SI_KERNEL(si_energy)(const double *values, unsigned count);
si_levels SI_KERNEL(si_measure_levels)(const double *errors, const double *values, unsigned count,
                                       double origin);
void SI_KERNEL(si_add_squares)(const si_shape *shape, si_block block, unsigned phase,
                               double *squares);
bool SI_KERNEL(si_are_ordinary)(const si_shape *shape, si_block tiles, const double *limits,
                                bool dropouts);
double SI_KERNEL(si_least_step)(const double *values, unsigned count, double least);
si_innovation_sums SI_KERNEL(si_sum_innovations)(const si_innovations *innovations, unsigned target,
                                                 const si_limits *limits,
                                                 const si_standardised *out);
double SI_KERNEL(si_autocorrelate)(const double *values, unsigned count, double *totals);
si_score SI_KERNEL(si_whitened_score)(const si_standardised *frames, unsigned count,
                                      const double *predictor);
double SI_KERNEL(si_sum_within)(const double *values, size_t count, double limit, size_t *kept);
double SI_KERNEL(si_select_few)(const double *values, unsigned count, unsigned rank);
unsigned SI_KERNEL(si_count_beyond)(const si_innovations *innovations, const double *gains,
                                    unsigned targets, double usual, double limit);

/* learn_block for one tile of frames, few terms and no waiting downdates. */
unsigned SI_KERNEL(si_learn_small)(si_recursion *recursion, const double *frames);

/* Subtracts V c, or J V c, from SI_TILE free columns of the panel. c is [a->waiting][SI_TILE]. */
void SI_KERNEL(si_subtract_panel)(const si_symmetric *a, const double *c, bool turned,
                                  double *columns);
