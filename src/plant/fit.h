/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Fits a plant model to a record, in batch.
 *
 * Steiglitz and McBride's iteration gives a start, and damped Gauss-Newton steps go on from there.
 * The damping acts on the feedback terms alone, as the criterion is nearly linear in the others.
 * Every pass fits the segments' states afresh, so they need not be stored. */
#pragma once

#include "kernels/kernels.h"
#include "plant/normal.h"
#include "plant/pass.h"

/* The differences in BIC from which evidence counts, and is very strong (Kass and Raftery). */
#define SI_BARELY 2.0
#define SI_CLEARLY 10.0

/* In chi-squared, beyond the count of coefficients: a gain that chance never makes, however often
 * it is tried. */
#define SI_BEYOND_CHANCE 30.0

/* A tolerance that leaves a fit a tenth of a standard error from its minimum. */
#define SI_FINAL_TOLERANCE 0.01

/* The solver has room for so many at least, which the test for feedback needs. */
#define SI_LOOP_COLUMNS 24

/* Sums of frames that have left the record, and the parameters that they were formed at. */
typedef struct {
  si_sums sums;
  double *theta;
} si_prior;

typedef struct {
  const si_form *form;
  const si_kernels *kernels;
  si_bench bench;
  si_pass pass, probe; /* the first is where the latest evaluation ended */
  si_solver solver;
  si_plant trial, start;
  si_record record;
  const si_prior *prior; /* may be NULL */
  double tolerance;      /* a fit ends when a step would gain less than this, in chi-squared */
  bool robust;
  bool open_loop;         /* known to be so: the plant is then taken to be stable */
  double work;            /* frames run through, counted up */
  double errors, freedom; /* in the latest evaluation: scored, and left over by the states */
  double *gram, *damping, *variances, *levels;
  double *trace, *squares, *scratch; /* [row][output], [row] and [row] */
} si_fitter;

/* The form may later be changed to a smaller one. */
void si_fitter_place(si_fitter *fitter, const si_form *form, unsigned rows, sysident_isa isa,
                     si_arena *arena);

/* Returns the plant's cost, with the best states. */
double si_fit_evaluate(si_fitter *fitter, const si_plant *plant, si_gathering level);

/* Leaves the plant's innovations in `trace`, NaN where there is none. */
void si_fit_trace(si_fitter *fitter, const si_plant *plant, bool screens);

/* Sets the scales that follow from the outputs alone, and zeroes the parameters. */
void si_fit_clear(si_fitter *fitter, si_plant *plant);

/* Each of the fits takes a cleared or fitted plant, and returns its deviance: the sum over the
 * outputs of the logarithm of the criterion's variance. That is infinite if the fit has failed. */
double si_fit_equation_error(si_fitter *fitter, si_plant *plant);
double si_fit_output_error(si_fitter *fitter, si_plant *plant);
/* Output error from any plant, with a free first state. */
double si_fit_afresh(si_fitter *fitter, si_plant *plant);
/* From the plant as it is, by its own criterion. */
double si_fit_refine(si_fitter *fitter, si_plant *plant);

bool si_fit_is_stable(const si_fitter *fitter, const si_plant *plant);

/* Fits D to the residual of an output-error fit: `lags` of it, or as many as BIC picks. */
void si_fit_colour(si_fitter *fitter, si_plant *plant, unsigned least_lags, unsigned most_lags);

/* Fits D as BIC picks. Returns the most times that chance then gains what it does in white noise.
 */
double si_fit_inflation(si_fitter *fitter, si_plant *plant);

/* Whether a gain in chi-squared is far beyond what chance gives in the plant's residual. */
bool si_fit_is_clear(si_fitter *fitter, si_plant *plant, double gain);

/* Brings the scales of v and e up to date. */
void si_fit_scales(si_fitter *fitter, si_plant *plant);

/* Fills in `damping`, so that a unit step of a feedback or noise term costs `weight`. */
void si_fit_damping(si_fitter *fitter, const si_plant *plant, double weight);
