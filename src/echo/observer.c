/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The features from which the post-filter's network tells a talker from residual echo. They are
 * made, for each pool and step, of the powers
 *
 *   y  the microphone      d  the echo estimate      e  the error, y - d
 *   x  the reference, at the echo's delay            r  the residual that the Kalman filter
 * predicts
 *
 * All are ratios or correlations, so none depends on the level of either signal. The weights were
 * trained on exactly these: after any change here, run tools/postfilter/train.py. */
#include "echo/observer.h"

#include "echo/elementary.h"

/* Time constants, in seconds. */
#define SMOOTH 0.03F
#define QUIET 0.05F
#define HELD 0.04F
#define RINGING 0.15F /* a room's power falls about this slowly */
#define SYLLABLE 0.15F
#define WORD 0.5F
#define PHRASE 1.5F
#define USUAL 2.0F

/* Powers are kept between these, so that their ratios and products are normal numbers. The least is
 * 9 dB below the rounding noise of 16 bits. */
#define LEAST_POWER 1e-11F
#define MOST_POWER 1e16F
/* A feature's unit is 20 dB. */
#define PER_OCTAVE 0.150515F
#define LARGEST_FEATURE 3.0F
/* An envelope is followed down to this share of its mean, and its variance down to about this. */
#define ENVELOPE_DEPTH 1e-3F
#define ENVELOPE_VARIANCE 0.0025F

/* The noise is the least power of the last one to two windows, once the bank has filled. */
#define NOISE_WINDOW 1.5F
#define NOISE_SETTLING 0.1F
/* The mean of noise over that minimum is about 1 + NOISE_BIAS / sqrt(bands in the pool). */
#define NOISE_BIAS 2.2F

/* A talker only raises a leak's ratio, so hardly moves this quantile. */
#define LEAK_QUANTILE 0.3F
#define LEAK_ACTIVE_SHARE 0.3F /* of the divisor's mean */
#define FIRST_LEAK (-0.5F)
/* The quantile moves by LEAK_STEP + LEAK_BOOST / (LEAK_STEPS + steps seen). */
#define LEAK_STEP 0.015F
#define LEAK_BOOST 1.5F
#define LEAK_STEPS 10.0F

/* What is measured in each band. */
enum {
  POWER_Y,
  POWER_D,
  POWER_E,
  POWER_X,
  POWER_R,
  NEWEST_E, /* of the step's last frame */
  IN_PHASE, /* the parts of the error times the estimate's conjugate */
  CROSSED,
  /* The error's ripple times that of d, x and e. These are made when the step ends. */
  RIPPLE_D,
  RIPPLE_X,
  RIPPLE_E,
  MEASURES,
};

_Static_assert((int)MEASURES <= SI_ECHO_MOST_ROWS, "the measures are averaged at once");

enum {
  RIPPLE_REACH = 2, /* bands to each side: about the spacing of a voice's harmonics */
};

/* The means below 4 kHz. */
typedef struct {
  float y, e, usual_y, usual_x, held_x;
} broadband;

/* One vector of pools in one step. */
typedef struct {
  const si_echo_observer *observer;
  si_echo_history *history;
  const si_echo_pooled *now; /* [MEASURES] */
  size_t v;
  si_echo_pooled *next; /* feature */
} cursor;

void si_echo_observer_place(si_echo_observer *observer, const si_echo_pools *pools, float period,
                            si_arena *arena) {
  *observer = (si_echo_observer){.pools = pools, .period = period};
  observer->sums = si_arena_take(arena, (size_t)MEASURES * pools->bands, sizeof(float));
  observer->padded = si_arena_take(arena, pools->bands + 2 * RIPPLE_REACH, sizeof(float));
  observer->history = si_arena_take(arena, 1, sizeof *observer->history);
  observer->features = si_arena_take(arena, SI_ECHO_FEATURES, sizeof *observer->features);
}

static si_floats *sums_of(const si_echo_observer *observer, size_t measure) {
  return observer->sums + measure * (observer->pools->bands / SI_FLOAT_LANES);
}

/* A frame before the strongest echo, so that the reference gives warning of it. */
static size_t echo_lag(const si_echo_path *path) {
  const float frames = path->delay.milliseconds / (1000 * path->plan->period);
  return (size_t)si_clamp(frames - 0.5F, (float)path->delay.offset, (float)path->plan->lags - 1);
}

void si_echo_observer_add(si_echo_observer *observer, const si_echo_path *path,
                          const si_echo_ring *reference, float share) {
  const si_echo_frame *frame = &path->frame;
  const size_t lag = echo_lag(path);
  const size_t vectors = si_echo_vectors(path->plan);
  for (size_t v = 0; v < vectors; v++) {
    si_floats *sums = observer->sums + v;
    const si_complexes error = frame->error[v];
    const si_complexes estimate = frame->estimate[v];
    const si_complexes product = si_times(error, si_conjugate(estimate));
    for (size_t channel = 0; channel < reference->channels; channel++)
      sums[POWER_X * vectors] += share * si_power(si_echo_ring_at(reference, v, lag)[channel]);
    sums[POWER_Y * vectors] += share * si_power(frame->microphone[v]);
    sums[POWER_D * vectors] += share * si_power(estimate);
    sums[POWER_E * vectors] += share * si_power(error);
    sums[POWER_R * vectors] += share * frame->residual_echo[v];
    sums[NEWEST_E * vectors] = si_power(error);
    sums[IN_PHASE * vectors] += share * product.re;
    sums[CROSSED * vectors] += share * product.im;
  }
}

/* The logarithm of a power less its mean over the neighbouring bands: the harmonics' pattern. */
static void find_ripple(const si_echo_observer *observer, size_t power, size_t ripple) {
  const size_t bands = observer->pools->bands;
  float *levels = observer->padded + RIPPLE_REACH;
  for (size_t v = 0; v < bands / SI_FLOAT_LANES; v++)
    ((si_floats *)levels)[v] = si_log2(sums_of(observer, power)[v] + LEAST_POWER);
  for (size_t i = 0; i < RIPPLE_REACH; i++) {
    observer->padded[i] = levels[0];
    levels[bands + i] = levels[bands - 1];
  }
  for (size_t v = 0; v < bands / SI_FLOAT_LANES; v++) {
    si_floats sum = {0};
    for (size_t i = 0; i <= (size_t)2 * RIPPLE_REACH; i++)
      sum += ((const si_floats *)(observer->padded + i))[v];
    sums_of(observer, ripple)[v] = ((si_floats *)levels)[v] - sum * (1.0F / (2 * RIPPLE_REACH + 1));
  }
}

static void pool_measures(const si_echo_observer *observer, si_echo_pooled *now) {
  const si_echo_pools *pools = observer->pools;
  find_ripple(observer, POWER_D, RIPPLE_D);
  find_ripple(observer, POWER_X, RIPPLE_X);
  find_ripple(observer, POWER_E, RIPPLE_E);
  for (size_t measure = RIPPLE_D; measure <= RIPPLE_E; measure++)
    for (size_t v = 0; v < pools->bands / SI_FLOAT_LANES; v++)
      sums_of(observer, measure)[v] *= sums_of(observer, RIPPLE_E)[v];
  si_echo_pools_average(pools, observer->sums, MEASURES, now);
  memset(observer->sums, 0, sizeof(float) * RIPPLE_D * pools->bands);
  for (size_t measure = 0; measure < MEASURES; measure++)
    for (size_t v = 0; v < pools->vectors; v++)
      now[measure].v[v] =
          si_within(now[measure].v[v], measure < IN_PHASE ? LEAST_POWER : -MOST_POWER, MOST_POWER);
}

/* A running mean, which is the plain mean until it has seen its time constant. */
SI_INLINE si_floats follow(const cursor *at, si_echo_pooled *mean, si_floats value, float seconds) {
  const float period = at->observer->period;
  const float step =
      period / si_clamp(period * (float)at->observer->steps, 0, seconds + period / 2);
  return mean->v[at->v] += step * (value - mean->v[at->v]);
}

SI_INLINE void hold(const cursor *at, si_echo_pooled *peak, si_floats value, float seconds) {
  const float kept = 1 - at->observer->period / (seconds + at->observer->period / 2);
  peak->v[at->v] = si_larger(value, kept * peak->v[at->v]);
}

/* Martin's minimum statistics. The filter may add to the microphone, but takes no noise from it. */
static void track_noise(const cursor *at) {
  const si_echo_observer *observer = at->observer;
  si_echo_history *h = at->history;
  const size_t v = at->v;
  const si_floats quiet =
      follow(at, &h->quiet, si_smaller(at->now[POWER_E].v[v], at->now[POWER_Y].v[v]), QUIET);
  if ((float)observer->steps * observer->period < NOISE_SETTLING)
    h->least.v[v] = h->earlier_least.v[v] = quiet;
  if (observer->steps % (unsigned)(NOISE_WINDOW / observer->period) == 0) {
    h->earlier_least.v[v] = h->least.v[v];
    h->least.v[v] = quiet;
  }
  h->least.v[v] = si_smaller(h->least.v[v], quiet);
  const si_floats width = si_larger(observer->pools->width.v[v], si_all(1));
  h->noise.v[v] =
      si_smaller(h->least.v[v], h->earlier_least.v[v]) * (1 + NOISE_BIAS / si_root(width));
}

static void track_powers(const cursor *at) {
  si_echo_history *h = at->history;
  const si_floats y = at->now[POWER_Y].v[at->v];
  const si_floats d = at->now[POWER_D].v[at->v];
  const si_floats e = at->now[POWER_E].v[at->v];
  const si_floats x = at->now[POWER_X].v[at->v];
  follow(at, &h->usual_y, y, USUAL);
  follow(at, &h->usual_x, x, USUAL);
  follow(at, &h->recent_y, y, WORD);
  follow(at, &h->recent_e, e, WORD);
  follow(at, &h->smooth_d, d, SMOOTH);
  follow(at, &h->smooth_e, e, SMOOTH);
  hold(at, &h->held_d, d, HELD);
  hold(at, &h->held_x, x, HELD);
  hold(at, &h->ringing_d, d, RINGING);
  hold(at, &h->ringing_x, x, RINGING);
  track_noise(at);
}

static float low_mean(const si_echo_pools *pools, const si_echo_pooled *values) {
  float sum = 0;
  for (size_t k = 0; k < SI_ECHO_LOW_POOLS; k++)
    sum += pools->width.at[k] * values->at[k];
  return sum / (float)pools->first[SI_ECHO_LOW_POOLS];
}

SI_INLINE si_floats level_of(si_floats power, si_floats reference) {
  return PER_OCTAVE * si_log2(power / reference);
}

SI_INLINE void put(cursor *at, si_floats feature) {
  at->next++->v[at->v] = si_within(feature, -LARGEST_FEATURE, LARGEST_FEATURE);
}

SI_INLINE void put_ratio(cursor *at, si_floats power, si_floats reference) {
  put(at, level_of(power, reference));
}

/* By how much a ratio is above its usual value for echo alone. */
SI_INLINE void put_excess(cursor *at, si_echo_leak *leak, si_floats power, si_floats divisor) {
  const size_t v = at->v;
  const si_floats excess = level_of(power, divisor) - FIRST_LEAK - leak->quantile.v[v];
  const si_floats loud = LEAK_ACTIVE_SHARE * follow(at, &leak->mean_divisor, divisor, USUAL);
  const si_floats active =
      SI_WHERE((divisor > loud + SI_ECHO_FLOOR) & (at->now[POWER_Y].v[v] > SI_ECHO_FLOOR),
               si_all(1), si_all(0));
  leak->steps.v[v] += active;
  leak->quantile.v[v] += active * (LEAK_STEP + LEAK_BOOST / (LEAK_STEPS + leak->steps.v[v])) *
                         SI_WHERE(excess > 0, si_all(LEAK_QUANTILE), si_all(LEAK_QUANTILE - 1));
  put(at, excess);
}

static void put_leaks(cursor *at, const broadband *all) {
  si_echo_history *h = at->history;
  const size_t v = at->v;
  const si_floats e = at->now[POWER_E].v[v];
  put_excess(at, &h->leaks[0], e, h->held_d.v[v]);
  put_excess(at, &h->leaks[1], e, h->held_x.v[v]);
  /* Distortion lands in other pools than its cause. */
  put_excess(at, &h->leaks[2], e, si_all(all->held_x));
  put_excess(at, &h->leaks[3], at->now[POWER_Y].v[v], h->ringing_x.v[v]);
  put(at, h->leaks[0].quantile.v[v]);
  put(at, LEAK_STEPS / (LEAK_STEPS + h->leaks[1].steps.v[v]));
}

static void put_ratios(cursor *at, const broadband *all) {
  const si_echo_history *h = at->history;
  const size_t v = at->v;
  const si_floats y = at->now[POWER_Y].v[v];
  const si_floats e = at->now[POWER_E].v[v];
  put_ratio(at, e, y);
  put_ratio(at, e, h->noise.v[v]);
  put_ratio(at, e, h->usual_y.v[v]);
  put_ratio(at, at->now[NEWEST_E].v[v], e);
  put_ratio(at, at->now[POWER_D].v[v], e);
  put_ratio(at, at->now[POWER_R].v[v], e);
  put_ratio(at, h->ringing_d.v[v], e);
  put_ratio(at, at->now[POWER_X].v[v], h->usual_x.v[v]);
  put_ratio(at, h->ringing_x.v[v], h->usual_x.v[v]);
  put_ratio(at, h->recent_e.v[v], h->recent_y.v[v]);
  put_ratio(at, y, si_all(all->usual_y));
  put_ratio(at, si_all(all->e), si_all(all->y));
  put_ratio(at, si_all(all->held_x), si_all(all->usual_x));
}

SI_INLINE void put_correlation(cursor *at, si_echo_moments *moments, si_floats a, si_floats b,
                               float seconds) {
  a -= follow(at, &moments->a, a, seconds);
  b -= follow(at, &moments->b, b, seconds);
  const si_floats variances =
      follow(at, &moments->aa, a * a, seconds) * follow(at, &moments->bb, b * b, seconds);
  put(at, follow(at, &moments->ab, a * b, seconds) / (si_root(variances) + ENVELOPE_VARIANCE));
}

/* Whether the error is like the echo: in phase, in its harmonics and in its envelope. */
static void put_likenesses(cursor *at) {
  si_echo_history *h = at->history;
  const size_t v = at->v;
  const si_echo_pooled *now = at->now;
  const si_complexes product = {follow(at, &h->in_phase, now[IN_PHASE].v[v], SMOOTH),
                                follow(at, &h->crossed, now[CROSSED].v[v], SMOOTH)};
  put(at, 2 * product.re / (h->smooth_e.v[v] + h->smooth_d.v[v]));
  put(at, si_root(si_power(product) / (h->smooth_e.v[v] * h->smooth_d.v[v])));
  put(at, follow(at, &h->ripple_d, now[RIPPLE_D].v[v], SMOOTH) / 2);
  put(at, follow(at, &h->ripple_x, now[RIPPLE_X].v[v], SMOOTH) / 2);
  put(at, follow(at, &h->ripple_e, now[RIPPLE_E].v[v], SMOOTH) / 2);

  const si_floats e = level_of(now[POWER_E].v[v] + ENVELOPE_DEPTH * h->usual_y.v[v], si_all(1));
  const si_floats x = level_of(h->held_x.v[v] + ENVELOPE_DEPTH * h->usual_x.v[v], si_all(1));
  put_correlation(at, &h->envelopes[0], e, x, SYLLABLE);
  put_correlation(at, &h->envelopes[1], e, x, PHRASE);
}

/* What the linear stage believes, and the pool's frequency. Those above 8 kHz pass for 8 kHz. */
static void put_context(cursor *at, const si_echo_path *path) {
  const size_t first = at->v * SI_FLOAT_LANES;
  si_floats pool = si_all((float)first);
  for (int lane = 0; lane < SI_FLOAT_LANES; lane++)
    pool[lane] += (float)lane;
  const si_echo_peak *peak = &path->delay.causal;
  const float height = peak->height * (float)path->plan->references;
  put_ratio(at, si_all(height + LEAST_POWER), si_all(peak->mean + LEAST_POWER));
  put(at, si_all(at->observer->heard ? 1 : path->detector.confidence - 1));
  put(at, si_all(path->change.alarm));
  put(at, si_all(path->change.mean_alarm));
  put(at, si_all(path->detector.improvement));
  put(at, si_smaller(pool * (2.0F / (SI_ECHO_SPEECH_POOLS - 1)) - 1, si_all(1)));
}

void si_echo_observer_step(si_echo_observer *observer, const si_echo_path *path) {
  const si_echo_pools *pools = observer->pools;
  si_echo_history *h = observer->history;
  si_echo_pooled now[MEASURES];
  pool_measures(observer, now);
  observer->steps++;
  observer->heard =
      observer->heard || path->detector.detected || si_echo_delay_is_locked(&path->delay);
  cursor at = {observer, h, now, 0, NULL};
  for (at.v = 0; at.v < pools->vectors; at.v++)
    track_powers(&at);

  const broadband all = {low_mean(pools, &now[POWER_Y]), low_mean(pools, &now[POWER_E]),
                         low_mean(pools, &h->usual_y), low_mean(pools, &h->usual_x),
                         low_mean(pools, &h->held_x)};
  for (at.v = 0; at.v < pools->vectors; at.v++) {
    at.next = observer->features;
    put_leaks(&at, &all);
    put_ratios(&at, &all);
    put_likenesses(&at);
    put_context(&at, path);
  }
}

void si_echo_observer_archive(si_echo_observer *observer, const si_echo_plan *plan,
                              si_archive *archive) {
  si_echo_pooled *history = (si_echo_pooled *)observer->history;
  si_archive_bits(archive, &observer->steps);
  si_archive_flag(archive, &observer->heard);
  for (size_t measure = 0; measure < RIPPLE_D; measure++)
    si_echo_archive_reals(archive, sums_of(observer, measure), plan);
  for (size_t i = 0; i < sizeof *observer->history / sizeof *history; i++)
    si_archive_floats(archive, history[i].at, observer->pools->count);
}
