/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The form of a plant model, its parameters, and the frames that it is fitted to:
 *
 *   s(t) = B u + A s + c     the plant's free run, with the terms of y = H x
 *   y(t) = s(t) + v(t)
 *   v(t) = D v + e(t)        for each output, an autoregression on a white innovation e
 *
 * Every vector over the parameters has the same columns: the residual; H; the plant's state at the
 * start of the present segment; and D, lag by lag. */
#pragma once

#include "kernels/shape.h"
#include "sysident-ident.h"
#include "util/archive.h"
#include "util/arena.h"

enum {
  SI_RESIDUAL_COLUMN,
  SI_PLANT_COLUMN, /* the first of H */
};

typedef struct {
  unsigned inputs, outputs, taps, order;
  bool constant;
  /* si_form_of() fills in the rest. */
  unsigned channels, terms;
  unsigned history; /* frames that a regressor reaches back */
  unsigned depth;   /* the same for the plant's and the noise's recursions */
  unsigned state_at, noise_at, stride;
} si_form;

si_form si_form_of(unsigned inputs, unsigned outputs, unsigned taps, unsigned order, bool constant);

static inline size_t si_term_column(const si_form *form, size_t output, size_t term) {
  return SI_PLANT_COLUMN + output * form->terms + term;
}

/* Of a column of H. */
static inline bool si_is_first_tap(const si_form *form, size_t column) {
  const size_t term = (column - SI_PLANT_COLUMN) % form->terms;
  return term < (size_t)form->inputs * form->taps && term % form->taps == 0;
}

/* The term of an output at lag `back` + 1. */
static inline size_t si_feedback_term(const si_form *form, size_t output, size_t back) {
  return (size_t)form->inputs * form->taps + output * form->order + back;
}

static inline size_t si_noise_column(const si_form *form, size_t output, size_t back) {
  return form->noise_at + back * form->outputs + output;
}

/* What a fit minimises. */
typedef enum {
  SI_EQUATION_ERROR,    /* y - H x, with measured outputs in x */
  SI_STEIGLITZ_MCBRIDE, /* the same, filtered by the present poles: a start for the next two */
  SI_OUTPUT_ERROR,      /* v; D then serves only predictions and standard errors */
  SI_PREDICTION_ERROR,  /* e */
} si_criterion;

/* Of one output. All but the mean are variances. */
typedef struct {
  double innovation, noise; /* of e and of v */
  double signal;            /* of y */
  double step;              /* the square of the sensor's least step */
  double unit;              /* that the fit's squared errors are divided by */
  double mean;              /* of y */
} si_scales;

typedef struct {
  unsigned criterion; /* an si_criterion */
  unsigned lags;      /* of D */
  bool at_rest;       /* before the stream's first frame */
  bool misfit;        /* v is the model's own error, so an outlier must stand out from that too */
  bool observed;      /* it may be unstable, and is then run by an observer (pass.h) */
  double *theta;      /* [stride] */
  si_scales *scales;  /* [output] */
} si_plant;

void si_plant_place(si_plant *plant, const si_form *form, si_arena *arena);
void si_plant_copy(const si_form *form, si_plant *to, const si_plant *from);
/* Copies H alone. */
void si_plant_take_terms(const si_form *form, si_plant *to, const si_plant *from);
/* Adds size times step[stride], but for its state. */
void si_plant_add(const si_form *form, si_plant *plant, const double *step, double size);
void si_plant_archive(const si_form *form, si_plant *plant, si_archive *archive);

/* One past the last column that the plant's criterion depends on. */
static inline unsigned si_plant_columns(const si_form *form, const si_plant *plant) {
  return form->noise_at + (plant->criterion == SI_PREDICTION_ERROR) * plant->lags * form->outputs;
}

/* A missing output is NaN. So is an unknown input, which ends a segment. */
typedef struct {
  double *values; /* [row][channel]: the inputs, already delayed, and then the outputs */
  bool *outliers; /* [row][output] */
  unsigned rows;
  bool from_start;        /* row 0 is the stream's first, so the plant may be at rest there */
  unsigned assumed;       /* leading rows whose inputs hold only if it is */
  const unsigned *delays; /* [input]: by which each has been delayed */
  double lambda;
} si_record;

static inline double si_record_output(const si_form *form, const si_record *record, size_t row,
                                      size_t output) {
  return record->values[row * form->channels + form->inputs + output];
}

static inline bool si_record_trusts(const si_form *form, const si_record *record, size_t row,
                                    size_t output) {
  return !isnan(si_record_output(form, record, row, output)) &&
         !record->outliers[row * form->outputs + output];
}

/* Leaves out the first rows, without moving any. */
void si_record_drop(const si_form *form, si_record *record, unsigned rows);

/* The row from which all inputs stay near their last values. 0 only if none ever changes. */
unsigned si_record_last_move(const si_form *form, const si_record *record);

/* The first row with a value of the first output, or the count of rows. */
unsigned si_record_first_measured(const si_form *form, const si_record *record);
