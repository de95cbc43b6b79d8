/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns a tracker's state, or an equation-error fit, into the fields of a model. */
#pragma once

#include "engine/engine.h"
#include "plant/rpem.h"

typedef struct {
  const si_shape *shape;
  si_rpem *tracker;
  double *covariance;  /* of all of H, in the delay lines' coordinates: [output x term]^2 */
  double *slope;       /* [output x term] */
  const si_pass *pass; /* that the covariance is from; NULL if it is an equation-error fit's */
  double variance;     /* of that pass's errors */
  double *fits;        /* [output]: the latest simulation fits */
  double stale;        /* frames since they were found */
} si_reader;

void si_reader_place(si_reader *reader, const si_shape *shape, si_rpem *tracker, si_arena *arena);

/* Writes the coefficients, their errors and the noise model of a tracker that is in charge. */
void si_read_plant(si_reader *reader, si_model_buffers *model);

/* The factor that makes p[count][count] the covariance of terms with these standard errors. They
 * may allow for uneven noise, each in its own way, but a gain needs P's cancellations kept whole.
 */
double si_covariance_scale(const double *errors, const double *p, size_t count);

/* In place of si_read_plant(), takes the covariance from an equation-error fit's errors and its P.
 */
void si_read_equation(si_reader *reader, const si_model_buffers *model, const double *p);

/* After either: the gains, the poles and the simulation fit. That takes a run through the window,
 * so unless `thorough` it is renewed only when an eighth of that is new. */
void si_read_dynamics(si_reader *reader, si_model_buffers *model, bool thorough);

/* Converts a model's coefficients to the delay lines' coordinates. */
void si_import_coefficients(const si_shape *shape, const double *coefficients, double *h);
