/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The stretch of a log that a structure is searched on, as records with any dead times. */
#pragma once

#include "plant/faults.h"
#include "sysident-log.h"

typedef struct {
  sysident_log log; /* the stretch, in the caller's memory */
  unsigned inputs;
  bool centred, from_start;
  const si_exclusion *faults; /* readings that count as missing; may be NULL */
  sysident_log filled;        /* a copy, centred */
  double *origins;            /* [channel]: what that has taken off */
  size_t guessed;             /* the input values that were interpolated in it */
  size_t breaks;    /* holes that are left in the inputs, after each of which the state is free */
  bool at_rest;     /* it is a step test, so the plant must have been */
  unsigned skipped; /* rows that records leave out, for lack of the inputs before them */
  double frames;    /* that are left, and have all their outputs */
  double *delayed;
  bool *outliers;
} si_log_window;

/* The log's liveliest stretch of up to so many rows. */
si_log_window si_log_window_of(const sysident_log *log, size_t rows, unsigned inputs, bool centred);
void si_log_window_place(si_log_window *window, si_arena *arena);

/* Makes the copy, with or without the inputs' short holes filled. */
void si_log_window_fill(si_log_window *window, bool interpolate);

/* That copy, with no dead times and no marks. */
si_record si_log_window_whole(const si_log_window *window);

/* Makes all dead times up to `lag` comparable. */
void si_log_window_skip(si_log_window *window, unsigned lag);

double si_log_window_outlier_share(const si_log_window *window);

/* Of the dead times that are tried whatever the guess. */
unsigned si_log_window_longest_lag(const si_log_window *window);

/* The lag at which an input best explains an output's changes. */
unsigned si_log_window_guess_lag(const si_log_window *window, unsigned input);

/* Whether an input is one sine wave. */
bool si_log_window_is_tone(const si_log_window *window, unsigned input);

/* Whether an input's steps are small beside its spread. */
bool si_log_window_wanders(const si_log_window *window, unsigned input);

/* Whether all inputs' steps exceed their spread, so that a value's neighbours say little of it. */
bool si_log_window_is_rough(const si_log_window *window);

/* It lasts until the next. lags[channel] is 0 for the outputs. */
si_record si_log_window_record(const si_log_window *window, const unsigned *lags);
