/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/errors-in-variables.h"

#include "jmls/em.h"

#include <math.h>

/* Squared steps or errors are only noise if they average under this many variances. The steps of
 * white noise give 2. Each step counts up to a cap, so that a fifth of the frames may be events. */
#define NOISE_VARIANCES 4
#define STEP_CAP 12
/* One corrupt row makes two events, there and back. */
#define FEWEST_EVENTS 3

/* How much happens in a mode's frames. */
typedef struct {
  bool idle;
  double events; /* that it predicts */
  double missed; /* that it leaves to other modes, or as outliers */
} activity;

/* The targets' largest squared step into frame t, in variances of the mode. */
static double target_step(const si_sample *sample, const si_component *mode, size_t t) {
  double largest = 0;
  for (size_t a = 0; a < sample->targets; a++) {
    const double *target = sample->columns + (sample->regressors + a) * sample->stride;
    const double step = target[t] - target[t - 1];
    largest = si_greater(step * step / mode->variance[a], largest);
  }
  return largest;
}

static activity activity_of(const si_snapshot *snapshot, const si_mixture *mixture, unsigned k) {
  const si_sample *sample = &snapshot->sample;
  const si_component *mode = &mixture->modes[k];
  const double *membership = si_em_membership(snapshot, k);
  double pairs = 0, steps = 0, events = 0, missed = 0;
  for (size_t t = 1; t < sample->frames; t++) {
    const double step = target_step(sample, mode, t), both = membership[t] * membership[t - 1];
    pairs += both;
    steps += both * si_lesser(step, STEP_CAP);
    events += step > SI_EVENT_VARIANCES ? both : 0;
    missed += step > SI_EVENT_VARIANCES ? 1 - both : 0;
  }
  return (activity){steps < NOISE_VARIANCES * pairs, round(events), round(missed)};
}

bool si_is_idle(const si_snapshot *snapshot, const si_mixture *mixture, unsigned k) {
  return activity_of(snapshot, mixture, k).idle;
}

static activity activity_of_largest(const si_snapshot *snapshot, const si_mixture *mixture) {
  unsigned largest = 0;
  for (unsigned k = 1; k < mixture->count; k++)
    largest = mixture->modes[k].frames > mixture->modes[largest].frames ? k : largest;
  return activity_of(snapshot, mixture, largest);
}

bool si_idle_mode_misses_events(const si_snapshot *snapshot, const si_mixture *mixture) {
  const activity own = activity_of_largest(snapshot, mixture);
  return own.idle && own.missed > 0 && own.events + own.missed >= FEWEST_EVENTS;
}

bool si_predicts_all_events(const si_snapshot *snapshot, const si_mixture *mixture) {
  const activity own = activity_of_largest(snapshot, mixture);
  return own.events >= FEWEST_EVENTS && own.missed == 0;
}

/* Means over a mode's frames. */
typedef struct {
  double error, step; /* squared */
} misfit;

/* Of the line of one mode on the frames of another. */
static misfit misfit_of(si_snapshot *snapshot, const si_mixture *mixture, unsigned line,
                        unsigned frames, size_t target) {
  si_sample *sample = &snapshot->sample;
  const double *membership = si_em_membership(snapshot, frames);
  const double *errors = sample->errors + target * sample->stride;
  snapshot->kernels->subtract(sample, mixture->modes[line].coefficients);
  double count = 0, squares = 0, pairs = 0, steps = 0;
  for (size_t t = 1; t < sample->frames; t++) {
    const double both = membership[t] * membership[t - 1], step = errors[t] - errors[t - 1];
    count += membership[t];
    squares += membership[t] * errors[t] * errors[t];
    pairs += both;
    steps += both * step * step;
  }
  return (misfit){squares / fmax(count, 1), steps / fmax(pairs, 1)};
}

/* Whether mode j leaves only noise on the frames of mode k, while k is far off on those of j. Noise
 * is no larger than on j's own frames, and has no lasting offset, which would dwarf its steps. */
static bool covers(si_snapshot *snapshot, const si_mixture *mixture, unsigned j, unsigned k) {
  bool far_off = false;
  for (size_t a = 0; a < mixture->targets; a++) {
    const double variance = mixture->modes[j].variance[a];
    const misfit left = misfit_of(snapshot, mixture, j, k, a);
    if (left.error > NOISE_VARIANCES * fmin(variance, left.step))
      return false;
    far_off |=
        misfit_of(snapshot, mixture, k, j, a).error > NOISE_VARIANCES * fmax(variance, left.error);
  }
  return far_off;
}

bool si_fits_only_input_noise(si_snapshot *snapshot, const si_mixture *mixture, unsigned k) {
  if (!si_is_idle(snapshot, mixture, k))
    return false;
  for (unsigned j = 0; j < mixture->count; j++)
    if (j != k && covers(snapshot, mixture, j, k))
      return true;
  return false;
}
