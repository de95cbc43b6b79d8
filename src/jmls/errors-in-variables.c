/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/errors-in-variables.h"

#include "jmls/em.h"

#include <math.h>

/* An event is a step of the target that is ten deviations high. */
#define EVENT_VARIANCES 100
/* A mode is idle if the squared steps average under this many variances. White noise gives 2.
 * Each counts up to a cap, so that a fifth of the frames may be events. */
#define IDLE_VARIANCES 4
#define STEP_CAP 12
/* Clearly more events are this many times as many, and more than one corrupt row makes on top. */
#define EVENT_RATIO 1.25
#define EVENT_MARGIN 3.5
/* Between events the input moves this much less than on average. A muted plant is idle too, but its
 * input goes on moving. */
#define RESTING_SHARE 0.2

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

si_activity si_activity_of(const si_snapshot *snapshot, const si_mixture *mixture, unsigned k) {
  const si_sample *sample = &snapshot->sample;
  const si_component *mode = &mixture->modes[k];
  const double *membership = si_em_membership(snapshot, k);
  double pairs = 0, steps = 0, events = 0, missed = 0;
  for (size_t t = 1; t < sample->frames; t++) {
    const double step = target_step(sample, mode, t), both = membership[t] * membership[t - 1];
    pairs += both;
    steps += both * si_lesser(step, STEP_CAP);
    events += step > EVENT_VARIANCES ? both : 0;
    missed += step > EVENT_VARIANCES ? 1 - both : 0;
  }
  return (si_activity){.idle = steps < IDLE_VARIANCES * pairs, .events = events, .missed = missed};
}

bool si_idle_mode_misses_events(const si_snapshot *snapshot, const si_mixture *mixture) {
  unsigned largest = 0;
  for (unsigned k = 1; k < mixture->count; k++)
    largest = mixture->modes[k].frames > mixture->modes[largest].frames ? k : largest;
  const si_activity own = si_activity_of(snapshot, mixture, largest);
  return own.idle && round(own.missed) > 0 && own.events + own.missed > EVENT_MARGIN;
}

bool si_predicts_all_events(const si_snapshot *snapshot, const si_mixture *mixture) {
  const si_activity own = si_activity_of(snapshot, mixture, 0);
  return own.events > EVENT_MARGIN && round(own.missed) == 0;
}

static bool predicts_more_events(si_activity active, si_activity other) {
  return other.idle && active.events > EVENT_RATIO * other.events + EVENT_MARGIN;
}

int si_activity_precedence(const si_snapshot *snapshot, const si_mixture *mixture,
                           si_activity rival, bool under_excited) {
  si_activity own = si_activity_of(snapshot, mixture, 0);
  if (mixture->count > 1) {
    /* Two modes that share out the same events are one. */
    own.events += si_activity_of(snapshot, mixture, 1).events;
    return rival.idle && rival.events > EVENT_MARGIN && !predicts_more_events(own, rival) ? -1 : 0;
  }
  if (predicts_more_events(own, rival))
    return 1;
  /* An under-excited window may lie between two events. */
  const bool loses_events = round(own.events) < round(rival.events);
  return own.idle && (loses_events || (rival.idle && under_excited)) ? -1 : 0;
}

static bool input_rests(const si_snapshot *snapshot, const si_mixture *mixture, unsigned k) {
  const si_sample *sample = &snapshot->sample;
  const double *membership = si_em_membership(snapshot, k);
  double own = 0, all = 0;
  for (size_t c = 0; c < sample->regressors; c++) {
    const double *column = sample->columns + c * sample->stride;
    for (size_t t = 1; t < sample->frames; t++) {
      const double movement = (column[t] - column[t - 1]) * (column[t] - column[t - 1]);
      own += membership[t] * movement;
      all += movement;
    }
  }
  return own * sample->frames < RESTING_SHARE * all * mixture->modes[k].frames;
}

bool si_fits_only_input_noise(const si_snapshot *snapshot, const si_mixture *mixture, unsigned k) {
  const si_activity own = si_activity_of(snapshot, mixture, k);
  for (unsigned j = 0; j < mixture->count && own.idle; j++)
    if (j != k && predicts_more_events(si_activity_of(snapshot, mixture, j), own))
      return input_rests(snapshot, mixture, k);
  return false;
}
