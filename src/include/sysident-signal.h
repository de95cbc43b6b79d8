/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Prepares two recordings for identification, and plays a signal through a response.
 *
 * The searches work on excerpts held in memory. They free what they allocate before they return. */
#pragma once

#include "sysident-base.h"

#define SYSIDENT_MAX_EXCERPT (1 << 24) /* frames */

/* Interleaved frames. A sample that is not finite counts as 0. */
typedef struct {
  const double *values;
  size_t frames;
  unsigned channels;
} sysident_excerpt;

typedef struct {
  bool found;  /* false: the two have nothing in common that chance does not explain */
  int64_t lag; /* frames by which the strongest copy of what was played comes later; may be < 0 */
} sysident_offset;

/* Searches every lag at which the first channels of the two overlap. They must have one rate. */
SYSIDENT_API sysident_status sysident_find_offset(sysident_excerpt played,
                                                  sysident_excerpt recorded,
                                                  sysident_offset *offset, sysident_error *error);

/* The lags at which an impulse response stands above the noise, down to -60 dB of its energy. */
typedef struct {
  int64_t first, peak, last;
  int64_t echo;   /* the last peak that stands alone */
  int64_t period; /* of what was played; INT64_MAX if it does not repeat */
  int64_t window; /* where `taps` lags should start, to hold the most energy */
  double lost;    /* the share of the energy that they leave out */
} sysident_span;

/* Takes excerpts of one length, aligned to within a quarter of it. */
SYSIDENT_API sysident_status sysident_find_span(sysident_excerpt played, sysident_excerpt recorded,
                                                size_t taps, sysident_span *span,
                                                sysident_error *error);

/* The share by which the recording runs long against what was played, up to 250 ppm either way, to
 * within a frame over the excerpts; 0 if none shows. They must be aligned to within 256 frames. */
SYSIDENT_API sysident_status sysident_find_drift(sysident_excerpt played, sysident_excerpt recorded,
                                                 double *drift, sysident_error *error);

/* What drift is left between a fitted response's output and the recording, which
 * must lie within a frame of each other throughout; 0 if it is too little to matter. */
SYSIDENT_API double sysident_residual_drift(sysident_excerpt predicted, sysident_excerpt recorded);

#define SYSIDENT_INTERPOLATOR_REACH 96 /* frames */

typedef struct sysident_interpolator sysident_interpolator;

/* On failure *interpolator is NULL. */
SYSIDENT_API sysident_status sysident_interpolator_create(sysident_interpolator **interpolator,
                                                          sysident_error *error);
SYSIDENT_API void sysident_interpolator_destroy(sysident_interpolator *interpolator);

/* Writes the frame that lies at `position` among interleaved ones, which must go on for the reach
 * on both sides. */
SYSIDENT_API void sysident_interpolate(const sysident_interpolator *interpolator,
                                       const double *values, unsigned channels, double position,
                                       double *out);

/* Three excerpts of one length, and the fit that `predicted` comes from. */
typedef struct {
  sysident_excerpt played, predicted, recorded;
  size_t unsettled; /* frames at the start whose prediction lacks history */
  size_t taps;      /* for each played channel */
  uint64_t fitted_frames;
  const double *response; /* [output][input][tap] */
} sysident_measurement;

typedef struct {
  size_t taps;  /* that stand above their noise in some band; 0 if none do */
  bool cut_off; /* the last taps still do; distortion of a sound that repeats looks the same */
} sysident_length;

/* Room for results at two or more frequencies, evenly from 0 to half the rate. */
typedef struct {
  size_t bins;
  double *coherence; /* [output][bin]: the share of the recording that the response explains */
  double *errors;    /* [output][input][bin]: the RMS error of the complex gain */
  double *losses;    /* the same shape: the factor by which noisy stretches raise its variance */
  double *disturbed; /* [output]: their share of the frames */
  double *offsets;   /* [output]: a constant in the recording; 0 if it is too small to matter */
  double *denoised;  /* the response without the lags of each band that are lost in the noise */
  sysident_length *lengths; /* [output][input]. Both may be NULL together */
} sysident_assessment;

/* The errors take the played channels as unrelated to each other. */
SYSIDENT_API sysident_status sysident_assess(const sysident_measurement *measurement,
                                             const sysident_assessment *result,
                                             sysident_error *error);

typedef struct sysident_convolver sysident_convolver;

/* Copies response[tap][output][input], of up to SYSIDENT_MAX_EXCERPT taps. The arithmetic is in
 * single precision. On failure *convolver is NULL. */
SYSIDENT_API sysident_status sysident_convolver_create(const double *response, size_t taps,
                                                       unsigned outputs, unsigned inputs,
                                                       sysident_convolver **convolver,
                                                       sysident_error *error);
SYSIDENT_API void sysident_convolver_destroy(sysident_convolver *convolver);

/* A call costs as much as if its count were rounded up to a multiple of this. */
SYSIDENT_API size_t sysident_convolver_block(const sysident_convolver *convolver);

/* Takes `count` interleaved frames of the inputs and writes as many of the outputs, with no
 * latency. A sample that is not finite counts as 0. */
SYSIDENT_API void sysident_convolver_process(sysident_convolver *convolver, const double *in,
                                             size_t count, double *out);

enum {
  SYSIDENT_MAX_TURNS = 1024
};

/* From the received frame `first` on, a factor exp(2 pi i (cycles + frequency (t - first))). */
typedef struct {
  int64_t first;
  double cycles, frequency;
} sysident_turn;

/* Radio. Each excerpt has two channels, I and Q. A link is the stretch over which
 *
 *   output[t] = exp(2 pi i frequency t) (sum over k < taps of h[k] input[t - lag - k]) + noise.
 *
 * The input is what was sent, and the output what was received; an equaliser has them the other
 * way round. What was sent goes on beyond its excerpt, both ways, with its period. */
typedef struct {
  sysident_excerpt sent, received;
  bool found; /* false: the two have nothing in common that chance does not explain */
  bool is_equaliser;
  size_t period;                /* the excerpt's length, unless it repeats in itself */
  int64_t sent_first, sent_end; /* the frames of what was sent that were received */
  int64_t arrival;              /* the lag of their strongest copy */
  int64_t lag, start;           /* `start` is the first output frame with all of its history, */
  size_t taps, frames;          /* and there are `frames` of them */
  double frequency;             /* in cycles a frame */
  double ridge;                 /* the weight of a weak prior on h */
  double silence;               /* the power up to which nothing is taken to be sent */
  bool is_chirp;     /* a slow one, in which an offset is a delay: the frequency is left at 0 */
  bool has_bursts;   /* short ones, from all of which the frequency was found */
  size_t turn_count; /* 0 unless bursts have carriers of their own, */
  sysident_turn turns[SYSIDENT_MAX_TURNS]; /* which these turn onto the link's */
} sysident_link;

/* Searches all lags, and offsets of up to 1.2% of the rate. With 0 taps it finds their number. The
 * link borrows the excerpts. */
SYSIDENT_API sysident_status sysident_find_link(sysident_excerpt sent, sysident_excerpt received,
                                                size_t taps, sysident_link *link,
                                                sysident_error *error);

/* Turns a link that was found into its equaliser's. */
SYSIDENT_API sysident_status sysident_invert_link(sysident_link *link, size_t taps,
                                                  sysident_error *error);

/* Writes frames[count][4] for an identifier: the input at t - lag, and the output at t without the
 * offset, from t = `first` on. */
SYSIDENT_API void sysident_link_frames(const sysident_link *link, int64_t first, size_t count,
                                       double *frames);

/* Room for results at frequencies evenly from minus half the rate to just below half of it. */
typedef struct {
  size_t bins;                /* a power of two */
  double *gains;              /* [bin][2]: the complex gain, with the first tap at lag 0 */
  double *coherence, *errors; /* [bin], as in sysident_assessment */
  double fit;                 /* filled in: dB by which the residual lies below the output */
  double first_phase;         /* filled in: by which the output leads the taps at `start` */
  double constant[2]; /* filled in: in the output, as I and Q; 0 if it is too small to matter */
} sysident_link_assessment;

/* Plays the input through the taps, and follows what is left of the carrier. */
SYSIDENT_API sysident_status sysident_assess_link(const sysident_link *link, const double *real,
                                                  const double *imag,
                                                  sysident_link_assessment *result,
                                                  sysident_error *error);
