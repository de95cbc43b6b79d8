/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Weighted recursive least squares for y = H x (Chen, Bako and Lecoeuche, IFAC 2011, eq. 11 to 13):
 *
 *   e = y - H x      k = P x / (lambda / w + x'Px)      H += e k'      P = (P - k x'P) / lambda
 *
 * Every algorithm of the library is this one recursion under small policies: the weight w
 * (robust/noise.h, rejected.h), the memory (robust/memory.h), a sparsity rule (sparse/sparsity.h),
 * and data selection, which leaves H and P alone, forgetting included, unless |e| > gamma-bar
 * (Yazdanpanah and Diniz, ICASSP 2017).
 *
 * Departures: P is kept exactly symmetric, since eq. 13 as printed amplifies rounding; it needs no
 * P(0) (covariance.h); and it is kept from winding up (antiwindup.h).
 *
 * Policies change only at the end of an epoch of up to SI_BLOCK frames. This file has the state and
 * that epoch update, update.h takes in frames, and coordinates.h the model. The state holds no
 * pointer to itself: two of one shape may be swapped by assignment. */
#pragma once

#include "rls/antiwindup.h"
#include "rls/error-bars.h"
#include "rls/rejected.h"
#include "rls/screen.h"
#include "robust/memory.h"

typedef struct {
  const si_shape *shape;
  const si_params *params;
  const si_kernels *kernels;
  si_covariance p;
  si_noise noise;
  si_antiwindup antiwindup;
  si_memory memory;
  si_screen screen;
  si_rejected rejected;
  si_error_bars error_bars;
  si_innovations innovations;
  double *coefficients; /* least-squares H: [m][padded] */
  double *shifted;      /* H with the l0 shift: [m][padded] */
  bool has_shift;
  bool fresh;                 /* nothing has been learnt since the reset */
  bool start_is_guess;        /* it came with a P(0) of its own, not from earlier data */
  bool offset_unknown;        /* the constant term has no prior and has met no frame */
  const double *start_errors; /* [m][n]: the standard errors that the start came with, or NULL */
  double noise_threshold;     /* gamma-bar's automatic value, squared; negative for none yet */
  unsigned jumps;             /* a running count of the times that H or P moved by no frame */
  unsigned surprises;         /* frames of this epoch that lost much of their weight */
  unsigned epoch_frames;      /* in the latest epoch that has ended */
  bool replays;               /* stored frames, from which it learns nothing about the memory */
  const double *variances;    /* if not NULL, the epoch's 1 / weight are given: [SI_ERROR_STRIDE] */
  uint64_t updates;
  /* The frame in hand. */
  double *vectors; /* what P multiplies: the regressor, then the l0 gradient; [1 + m][padded] */
  double *gains;   /* the products: [1 + m][padded] */
  double *steps;   /* [m] */
  double *slopes;  /* [m] */
  double *row;     /* [padded]: of a frame of a block */
  double leverage; /* x'Px */
  bool left_out;   /* for a glitch in x */
} si_rls;

/* The shape and the parameters must outlast it. Reset it (coordinates.h) before use. */
void si_rls_place(si_rls *rls, const si_shape *shape, const si_params *params,
                  const si_kernels *kernels, si_arena *arena);

/* Makes P as it is at a start with no prior, and keeps H. */
void si_rls_restart(si_rls *rls);

void si_rls_archive(si_rls *rls, si_archive *archive);

/* The H that predicts: [m][padded], in the shape's shifted coordinates. */
const double *si_rls_coefficients(const si_rls *rls);

/* Blocks will be of another shape, which differs only in where it finds the frames. */
void si_rls_read_from(si_rls *rls, const si_shape *shape);

static inline const si_forgetting *si_rls_forgetting(const si_rls *rls) {
  return rls->params->tunes_memory ? &rls->memory.forgetting : &rls->params->forgetting;
}

static inline bool si_rls_tunes_memory(const si_rls *rls) {
  return rls->params->tunes_memory && !rls->replays;
}

/* A small model should follow a jump within a few whole epochs, so its epochs end after each tile
 * while the errors are large. */
static inline bool si_rls_is_agile(const si_rls *rls) {
  const unsigned most_terms = 16;
  return si_rls_tunes_memory(rls) && si_unknowns(rls->shape) <= most_terms;
}

static inline si_weighted_fit si_rls_fit(si_rls *rls) {
  return (si_weighted_fit){&rls->p, rls->coefficients, &rls->noise};
}

si_weights si_rls_weights(const si_rls *rls);

/* The frames in an epoch, as things stand: a power of 2. */
unsigned si_rls_epoch(const si_rls *rls);

/* Anti-windup holds the coefficients at anchor[m][padded]. Returns the factor by which the weights
 * of all earlier frames were scaled. */
double si_rls_end_epoch(si_rls *rls, const double *anchor);

/* The check against least squares (rejected.h), which each epoch update also makes. Returns whether
 * it has moved H; it may then have more to do. */
bool si_rls_check_rejected(si_rls *rls);

uint64_t si_rls_outliers(const si_rls *rls);
