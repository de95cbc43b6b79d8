/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Works on a log that is held whole: puts its rows on an even clock, chooses a model's structure,
 * and runs, scores and describes a model.
 *
 * A model here is a layout with its channel lists filled in and no states, and its
 * coefficients[target][regressor]. Only sysident_log_tidy() hands out memory; the other calls free
 * what they allocate before they return.
 *
 * Only sysident_frequency_response() takes a complex layout or a target delay. sysident_free_run()
 * refuses them, and the calls without a status write NaN. */
#pragma once

#include "sysident-ident.h"

/* More missing rows than this in a row are a break, across which nothing is carried. */
#define SYSIDENT_LONGEST_HOLE 16

/* A value that is not finite is missing. In a tidy log, a row with no time marks a break. */
typedef struct {
  double *values; /* [row][channel] */
  double *times;  /* [row] */
  size_t rows;
  unsigned channels;
} sysident_log;

/* The cells that screening found to be no measurements. */
typedef struct {
  size_t codes;   /* failed readings, such as -9999, dropouts to 0 or glitches of an input */
  size_t repeats; /* of an output whose sensor measures less often than the rows come */
} sysident_screening;

/* Marks them as missing. The log's first `inputs` channels are the inputs. */
SYSIDENT_API sysident_screening sysident_log_screen(sysident_log *log, unsigned inputs);

/* For a log with regimes, in which a value that stays may be one: only the codes that come and go.
 */
SYSIDENT_API sysident_screening sysident_log_screen_brief_codes(sysident_log *log, unsigned inputs);

/* What tidying found. The counts are of rows. */
typedef struct {
  double period;       /* the step between rows; 0 if the times do not advance */
  bool reversed;       /* the newest row came first */
  bool resampled;      /* the steps were uneven, or not the wanted ones */
  bool coarse;         /* rows shared time stamps as a rule, and were spread evenly */
  size_t out_of_order; /* earlier than the row before, and sorted in */
  size_t restarts;     /* earlier than the row before, and taken as the start of another run */
  size_t repeats;      /* dropped for having the time of another */
  size_t untimed;      /* dropped for having no time */
  size_t missing;      /* put in, with missing values, where the log has none */
  size_t breaks;
  size_t merged;       /* of other sensors, and taken into the outputs' rows */
  size_t interpolated; /* not rows, but channels that were so at the outputs' times */
  size_t held;         /* the same: inputs that move in steps, and kept their values */
  size_t unchanged;    /* put in with the values before, as the log has rows only on change */
  uint64_t reserved[4];
} sysident_tidying;

/* As a period: only put the rows in order and drop repeats. */
#define SYSIDENT_KEEP_STEPS (-1.0)

/* Makes a log whose rows are `period` apart, or with 0 as far as most of them are already. Its
 * first `inputs` channels are the inputs. Free its two arrays with free(); they are NULL if the log
 * is tidy as it stands. `places` may be NULL; it gets the row that each of the log's rows has
 * become, or SIZE_MAX. */
SYSIDENT_API sysident_status sysident_log_tidy(const sysident_log *log, unsigned inputs,
                                               double period, sysident_log *tidy, size_t *places,
                                               sysident_tidying *tidying, sysident_error *error);

/* The row from which the first `inputs` channels stay at their last levels, but for noise. */
SYSIDENT_API size_t sysident_log_last_move(const sysident_log *log, unsigned inputs);

/* Interpolates the short holes in the first `channels` channels. Returns the values filled in. */
SYSIDENT_API size_t sysident_log_fill(sysident_log *log, unsigned channels);

/* The same only in channels that move in steps, and where both ends of a hole are equal. */
SYSIDENT_API size_t sysident_log_fill_levels(sysident_log *log, unsigned channels);

/* Copies `count` rows from `first` on, with each channel delayed by lags[channel] rows. */
SYSIDENT_API void sysident_log_delay(const sysident_log *log, const unsigned *lags, size_t first,
                                     size_t count, double *frames);

/* Both write out[row][target], and NaN where the history is missing. The first predicts each row
 * from the measured rows before it. The second runs from the inputs alone; each unbroken stretch
 * starts from the state that fits its outputs best, or at rest if it has none. */
SYSIDENT_API void sysident_predict(const sysident_layout *layout, const double *coefficients,
                                   const sysident_log *log, double *out);
SYSIDENT_API sysident_status sysident_free_run(const sysident_layout *layout,
                                               const double *coefficients, const sysident_log *log,
                                               double *out, sysident_error *error);

/* Turns a free run[row][target] into predictions one row ahead, under a model's noise_coefficients.
 * A missing output counts as its prediction. */
SYSIDENT_API void sysident_predict_noise(const sysident_layout *layout,
                                         const double *noise_coefficients, const sysident_log *log,
                                         double *run);

/* The rows before a frame that the model reaches back to. */
SYSIDENT_API size_t sysident_layout_history(const sysident_layout *layout);

/* A free run in place, for streams: overwrites the outputs of `count` frames. Their history must
 * lie before them. */
SYSIDENT_API void sysident_simulate(const sysident_layout *layout, const double *coefficients,
                                    double *frames, size_t count);

/* Over the rows where the measured value is finite and the modelled one is not NaN. */
typedef struct {
  size_t rows;
  double spread;       /* standard deviation of the measured values */
  double error_rms;    /* of measured less modelled */
  double error_spread; /* the same about its mean */
  double error_mean_size;
  double fit; /* 100 (1 - error_rms / spread) */
} sysident_score;

SYSIDENT_API sysident_score sysident_compare(const double *measured, size_t measured_stride,
                                             const double *modelled, size_t modelled_stride,
                                             size_t rows);

/* The errors are standard errors. They are 0 unless the model is real, with one target and a
 * covariance. */
typedef struct {
  double decibels, degrees; /* the phase is unwrapped */
  double decibels_error, degrees_error;
} sysident_response;

/* From an input to a target of a model with its layout, at rising frequencies in cycles a row. */
SYSIDENT_API sysident_status sysident_frequency_response(const sysident_model *model,
                                                         unsigned target, unsigned input,
                                                         const double *frequencies, size_t count,
                                                         sysident_response *responses,
                                                         sysident_error *error);

#define SYSIDENT_FIND (-1)

/* A model with `order` past outputs, and `taps` of each input. */
typedef struct {
  int order;      /* or SYSIDENT_FIND */
  int dead_time;  /* the lag of every input's first tap, or SYSIDENT_FIND */
  bool intercept; /* as the settings of these names */
  bool robust;
  sysident_noise_model noise_model;
  unsigned taps;        /* filled in; as many as the order, and at least 1, if that is given */
  unsigned *dead_times; /* [input]: filled in */
  bool interpolate;     /* filled in: the inputs' short holes are better filled than skipped */
  bool regulated;       /* filled in: an input follows from the output alone, by a controller */
  /* Filled in: initial_coefficients that lead a noise model to the search's own minimum. */
  bool has_start;
  double start[SYSIDENT_MAX_PLANT_COEFFICIENTS];
  /* Filled in, [output][input]: what doubt about the dead times adds to each gain's variance. It is
   * infinite if the log is `regulated`, or the input is one sine wave. */
  double gain_variances[SYSIDENT_MAX_PLANT_COEFFICIENTS];
  uint64_t reserved[4];
} sysident_structure;

/* Fills in the simplest structure that the data support. The log is tidy, and its first `inputs`
 * channels are the inputs. The order stays within 10, and within SYSIDENT_MAX_PLANT_COEFFICIENTS; a
 * log with too many channels for any search gets a static model. */
SYSIDENT_API sysident_status sysident_find_structure(const sysident_log *table, unsigned inputs,
                                                     sysident_structure *structure,
                                                     sysident_error *error);
