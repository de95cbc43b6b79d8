/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The steps that find and judge a sysident_link. */
#pragma once

#include "signal/transform.h"

#include <math.h>

#define SI_WIDEST_OFFSET 0.012 /* cycles a frame */
/* A tap of mere noise gains 1 on average, and this once in 150 times. */
#define SI_TAP_COST 5.0

enum {
  SI_PROBE_FRAMES = 2048, /* a carrier is taken to be steady over these, and twice as many */
  SI_WIDEST_SURVEY = 512, /* lags */
};

static inline double si_norm(double complex value) {
  return creal(value) * creal(value) + cimag(value) * cimag(value);
}

static inline double complex si_turn(double cycles) {
  return cexp(2 * M_PI * I * cycles);
}

static inline int64_t si_earlier(int64_t one, int64_t other) {
  return one < other ? one : other;
}

static inline int64_t si_later(int64_t one, int64_t other) {
  return one > other ? one : other;
}

/* 0 outside the excerpt, and if it is not finite. */
static inline double complex si_iq_at(sysident_excerpt signal, int64_t t) {
  if (t < 0 || t >= (int64_t)signal.frames)
    return 0;
  const double *value = signal.values + 2 * t;
  return isfinite(value[0] + value[1]) ? value[0] + I * value[1] : 0;
}

static inline double complex si_link_sent(const sysident_link *link, int64_t t) {
  const int64_t period = (int64_t)link->period;
  const bool inside = t >= 0 && t < (int64_t)link->sent.frames;
  return si_iq_at(link->sent, inside ? t : (t % period + period) % period);
}

/* The factor that turns a received frame onto the link's carrier (bursts.c). */
double complex si_link_turn(const sysident_link *link, int64_t t);

static inline double complex si_link_received(const sysident_link *link, int64_t t) {
  const double complex value = si_iq_at(link->received, t);
  return link->turn_count ? value * si_link_turn(link, t) : value;
}

static inline double complex si_link_input(const sysident_link *link, int64_t t) {
  return link->is_equaliser ? si_link_received(link, t) : si_link_sent(link, t);
}

static inline double complex si_link_output(const sysident_link *link, int64_t t) {
  return link->is_equaliser ? si_link_sent(link, t) : si_link_received(link, t);
}

/* `x` is the latest frame of the input. */
static inline double complex si_convolve_at(const double complex *response, size_t taps,
                                            const double *x) {
  double along[2] = {0}, across[2] = {0};
  for (ptrdiff_t k = 0; k < (ptrdiff_t)taps; k++) {
    for (ptrdiff_t part = 0; part < 2; part++) {
      along[part] += creal(response[k]) * x[part - 2 * k];
      across[part] += cimag(response[k]) * x[part - 2 * k];
    }
  }
  return along[0] - across[1] + I * (along[1] + across[0]);
}

/* The output at `t`, without the carrier. Most frames need no look at each value. */
static inline double complex si_link_predict(const sysident_link *link,
                                             const double complex *response, int64_t t) {
  const sysident_excerpt input = link->is_equaliser ? link->received : link->sent;
  const int64_t latest = t - link->lag;
  if (latest + 1 >= (int64_t)link->taps && latest < (int64_t)input.frames &&
      !(link->is_equaliser && link->turn_count)) {
    const double complex plain = si_convolve_at(response, link->taps, input.values + 2 * latest);
    if (isfinite(creal(plain) + cimag(plain)))
      return plain;
  }
  double complex sum = 0;
  for (size_t k = 0; k < link->taps; k++)
    sum += response[k] * si_link_input(link, t - link->lag - (int64_t)k);
  return sum;
}

/* For a `place` function. */
kiss_fft_cfg si_iq_plan(size_t size, bool inverse, si_arena *arena);

/* ambiguity.c */

typedef struct {
  int64_t at;       /* the frame of the signal at which the probe starts */
  double frequency; /* of the signal above the probe */
  double cells;     /* pairs of the two that were tried */
} si_match;

/* Tries frequencies up to `widest` each way. */
sysident_status si_find_probe(sysident_excerpt probe, sysident_excerpt signal, double widest,
                              si_match *match, sysident_error *error);

/* survey.c */

typedef struct {
  int64_t peak;         /* a lag that the response holds, */
  size_t before, width; /* and the lags to try: so many before it, of so many in all */
  int64_t start;        /* output frames that have all of those */
  size_t frames;
  bool is_first;   /* the frequency is only that of the match */
  bool is_narrow;  /* the lags are to be few beside a burst's frames */
  double reach;    /* by which the link's frequency may be wrong */
  size_t taps;     /* that are wanted; 0 to find them */
  double evidence; /* filled in: the log likelihood ratio of a link against none */
  double complex response[SI_WIDEST_SURVEY]; /* filled in, unless more taps are wanted */
} si_survey;

/* Sets the link's lag, taps, frequency and ridge. */
sysident_status si_survey_run(si_survey *survey, sysident_link *link, sysident_error *error);

/* The frequency of least cost, within `reach` of the guess, for a signal that spans `frames`. */
double si_best_frequency(double (*cost)(void *context, double frequency), void *context,
                         double frames, double guess, double reach);

/* bursts.c */

/* The frames of a gap that ends at the sent frame `t`, up to the widest survey. */
int64_t si_gap_before(const sysident_link *link, int64_t t);

/* In frames, between these two sent ones. */
int64_t si_longest_burst(const sysident_link *link, int64_t first, int64_t end);

/* If what was sent has bursts, sets the link's frequency and turns from a response at its lags. */
sysident_status si_follow_bursts(sysident_link *link, const double complex *response,
                                 sysident_error *error);

/* echoes.c */

/* Widens the link's lags, if the response at them leaves others that matter. */
sysident_status si_find_echoes(sysident_link *link, const double complex *response,
                               sysident_error *error);

/* replay.c */

/* Plays a link's input through a response, frame by frame in either direction. */
typedef struct {
  const sysident_link *link;
  const double complex *response;
  int64_t t, step;
  double power;                     /* of the prediction */
  double bandwidth;                 /* of the loop */
  double complex carrier;           /* exp(i phi) */
  double turn, drift;               /* w and d */
  size_t silent;                    /* frames for which nothing has been sent */
  double complex output, predicted; /* at the latest frame */
} si_replay;

/* From the output frame `t`. The link holds for `frames` from there, in the direction `step`. */
si_replay si_replay_begin(const sysident_link *link, const double complex *response, int64_t t,
                          int64_t step, size_t frames);
void si_replay_step(si_replay *replay);
