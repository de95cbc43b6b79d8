/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Weighted recursive least squares for y = H x (Chen, Bako and Lecoeuche, IFAC 2011, eq. 11 to 13):
 *
 *   e = y - H x      k = P x / (lambda / w + x'Px)      H += e k'      P = (P - k x'P) / lambda
 *
 * Every algorithm of the library is this one recursion under small policies: the weight w
 * (robust/noise.h), a sparsity rule (sparse/sparsity.h), and data selection, which leaves H and P
 * alone, forgetting included, unless |e| > gamma-bar (Yazdanpanah and Diniz, ICASSP 2017).
 *
 * Departures: P is kept exactly symmetric, since eq. 13 as printed amplifies rounding; it needs no
 * P(0) (covariance.h); and it is kept from winding up (antiwindup.h).
 *
 * Policies change only at the end of an epoch of up to SI_BLOCK frames. This file has the state and
 * that epoch update, update.h takes in frames, and coordinates.h the model. The state holds no
 * pointer to itself: two of one shape may be swapped by assignment. */
#pragma once

#include "rls/antiwindup.h"
#include "robust/change.h"

typedef struct {
  const si_shape *shape;
  const si_params *params;
  const si_kernels *kernels;
  si_covariance p;
  si_noise noise;
  si_antiwindup antiwindup;
  si_change changes[SI_CHANGE_KINDS];
  si_innovations innovations;
  double *coefficients; /* least-squares H: [m][padded] */
  double *shifted;      /* H with the l0 shift: [m][padded] */
  bool has_shift;
  bool fresh;                 /* nothing has been learnt since the reset */
  bool start_is_guess;        /* it came with a P(0) of its own, not from earlier data */
  bool offset_unknown;        /* the constant term has no prior and has met no frame */
  const double *start_errors; /* [m][n]: the standard errors that the start came with, or NULL */
  double noise_threshold;     /* gamma-bar's automatic value, squared; negative for none yet */
  unsigned restarts;          /* a running count */
  uint64_t updates;
  /* The frame in hand. */
  double *vectors; /* what P multiplies: the regressor, then the l0 gradient; [1 + m][padded] */
  double *gains;   /* the products: [1 + m][padded] */
  double *steps;   /* [m] */
  double leverage; /* x'Px */
} si_rls;

/* The shape and the parameters must outlast it. Reset it (coordinates.h) before use. */
void si_rls_place(si_rls *rls, const si_shape *shape, const si_params *params,
                  const si_kernels *kernels, si_arena *arena);

/* Makes P as it is at a start with no prior, and keeps H. */
void si_rls_restart(si_rls *rls);

void si_rls_archive(si_rls *rls, si_archive *archive);

/* The H that predicts: [m][padded], in the shape's shifted coordinates. */
const double *si_rls_coefficients(const si_rls *rls);

/* The frames in an epoch, as things stand: a power of 2. */
unsigned si_rls_epoch(const si_rls *rls);

/* Anti-windup holds the coefficients at anchor[m][padded]. Returns the factor by which the weights
 * of all earlier frames were scaled. */
double si_rls_end_epoch(si_rls *rls, const double *anchor);

uint64_t si_rls_outliers(const si_rls *rls);
