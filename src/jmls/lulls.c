/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Between clicks or steps, the recorded input is noise that the plant never saw. The true model
 * passes that noise on, so a model that ignores the input fits the lulls better, and lulls are most
 * of the frames. The likelihood would prefer it. These measures tell the two apart. */
#include "jmls/review.h"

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
/* In a lull the input moves this much less than on average. A muted plant is idle, but no lull. */
#define LULL_SHARE 0.2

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

si_activity si_review_activity(const si_review *review, unsigned k) {
  const si_sample *sample = &review->fit.sample;
  const si_component *mode = &review->challenger.modes[k];
  const double *membership = si_fit_membership(&review->fit, k);
  double pairs = 0, steps = 0, events = 0;
  for (size_t t = 1; t < sample->frames; t++) {
    const double step = target_step(sample, mode, t), both = membership[t] * membership[t - 1];
    pairs += both;
    steps += both * si_lesser(step, STEP_CAP);
    events += step > EVENT_VARIANCES ? both : 0;
  }
  return (si_activity){.idle = steps < IDLE_VARIANCES * pairs, .events = events};
}

static bool outdoes(si_activity active, si_activity other) {
  return other.idle && active.events > EVENT_RATIO * other.events + EVENT_MARGIN;
}

int si_review_precedence(const si_review *review) {
  const si_activity rival = review->incumbent_activity;
  if (review->incumbent.count > 1)
    return 0;
  si_activity own = si_review_activity(review, 0);
  if (review->challenger.count > 1) {
    /* Two modes that share out the same events are one. */
    own.events += si_review_activity(review, 1).events;
    return rival.idle && rival.events > EVENT_MARGIN && !outdoes(own, rival) ? -1 : 0;
  }
  if (outdoes(own, rival))
    return 1;
  /* A narrow window may lie between two events. */
  const bool loses_events = round(own.events) < round(rival.events);
  return own.idle && (loses_events || (rival.idle && review->narrow)) ? -1 : 0;
}

static bool input_rests(const si_review *review, unsigned k) {
  const si_sample *sample = &review->fit.sample;
  const double *membership = si_fit_membership(&review->fit, k);
  double own = 0, all = 0;
  for (size_t c = 0; c < sample->regressors; c++) {
    const double *column = sample->columns + c * sample->stride;
    for (size_t t = 1; t < sample->frames; t++) {
      const double motion = (column[t] - column[t - 1]) * (column[t] - column[t - 1]);
      own += membership[t] * motion;
      all += motion;
    }
  }
  return own * sample->frames < LULL_SHARE * all * review->challenger.modes[k].frames;
}

bool si_review_is_lull(const si_review *review, unsigned k) {
  const si_activity own = si_review_activity(review, k);
  for (unsigned j = 0; j < review->challenger.count && own.idle; j++)
    if (j != k && outdoes(si_review_activity(review, j), own))
      return input_rests(review, k);
  return false;
}
