/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tells a sensor's faults from real readings: an input's values far beyond its level, and an
 * output's jumps to exactly 0 (suspects.h). No weight on the errors can make either harmless.
 *
 * The record is fitted without any suspects, and they are then put back, channel by channel and
 * level by level. They are faults if the fit with them is clearly worse on the other rows
 * (Hausman's test), unless the outputs answer an input's, or the inputs predict an output's. */
#pragma once

#include "plant/fit.h"
#include "plant/suspects.h"

/* The readings that are left out. */
typedef struct {
  si_level *levels; /* [input]: those beyond it */
  double *zeros;    /* [output]: this one; NaN for none */
} si_exclusion;

static inline bool si_excludes(const si_exclusion *exclusion, unsigned inputs, size_t channel,
                               double value) {
  return channel < inputs ? si_level_excludes(&exclusion->levels[channel], value)
                          : value == exclusion->zeros[channel - inputs];
}

typedef struct {
  const double *origins; /* [output]: what has been taken off its readings */
  si_exclusion proved, suspected;
  bool two_plants; /* in the latest verdict, suspects were spared for having a fit of their own */
  si_record copy;
  si_plant without, with;
} si_faults;

void si_faults_place(si_faults *faults, const si_form *form, unsigned rows, si_arena *arena);
void si_faults_reset(si_faults *faults, const si_form *form);
void si_faults_archive(si_faults *faults, const si_form *form, si_archive *archive);

/* Fills in `suspected` for the fitter's record. Returns whether there are any. */
bool si_faults_suspect(si_faults *faults, const si_fitter *fitter);

/* Judges them, and makes the faults among them `proved` and the only ones `suspected`. Returns
 * whether there are any. */
bool si_faults_judge(si_faults *faults, si_fitter *fitter);

/* A cheap verdict on more values beyond the levels that were proved, by a plant that was fitted
 * without them. Only if `thorough` does it look for an answer that this plant does not predict. It
 * leaves the faults `suspected`, and returns whether there are any. */
bool si_faults_recur(si_faults *faults, si_fitter *fitter, const si_plant *plant, bool thorough);

/* Takes what is `suspected` out of a record. Returns the count of the inputs' values. */
unsigned si_faults_remove(const si_faults *faults, const si_form *form, const si_record *record);
