/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where a newborn starts: least squares on a few frames, picked by giving them a weight of 1. */
#include "jmls/review.h"

#include <math.h>

static unsigned worst_run(const si_review *review, unsigned length) {
  double sum = 0, worst = 0;
  unsigned first = 0;
  for (unsigned t = 0; t < review->fit.sample.frames; t++) {
    sum += review->misfit[t] - (t >= length ? review->misfit[t - length] : 0);
    if (t + 1 >= length && sum >= worst) {
      worst = sum;
      first = t + 1 - length;
    }
  }
  return first;
}

/* A frame drawn with a chance in proportion to its misfit. */
static unsigned draw_frame(si_review *review) {
  const unsigned frames = review->fit.sample.frames;
  double left = 0;
  for (unsigned t = 0; t < frames; t++)
    left += review->misfit[t];
  left *= si_random_uniform(&review->random);
  unsigned frame = 0;
  while (frame + 1 < frames && (left -= review->misfit[frame]) > 0)
    frame++;
  return frame;
}

static void pick_scattered(si_review *review, unsigned length) {
  const unsigned frames = review->fit.sample.frames, state = review->states[draw_frame(review)];
  unsigned members = 0;
  for (unsigned t = 0; t < frames; t++)
    members += review->states[t] == state;
  for (unsigned t = 0; t < frames && length > 0; t++) {
    if (review->states[t] == state && si_random_below(&review->random, members--) < length) {
      review->fit.weights[t] = 1;
      length--;
    }
  }
}

/* The frames whose targets lie nearest to those of one frame or, every other time, to zero:
 * among gross errors the sound frames are the small ones. */
static void pick_neighbours(si_review *review, unsigned length) {
  const si_sample *sample = &review->fit.sample;
  const unsigned anchor = draw_frame(review);
  const bool from_zero = review->seeds / SI_SEED_KINDS % 2;
  double *distance = sample->evidence; /* free between passes */
  for (unsigned t = 0; t < sample->frames; t++)
    distance[t] = 0;
  for (size_t a = 0; a < sample->targets; a++) {
    const double *target = sample->columns + (sample->regressors + a) * sample->stride;
    const double centre = from_zero ? 0 : target[anchor], precision = 1 / review->fit.scale[a];
    for (unsigned t = 0; t < sample->frames; t++)
      distance[t] += (target[t] - centre) * (target[t] - centre) * precision;
  }
  for (; length > 0; length--) {
    unsigned nearest = 0;
    for (unsigned t = 1; t < sample->frames; t++)
      nearest = distance[t] < distance[nearest] ? t : nearest;
    review->fit.weights[nearest] = 1;
    distance[nearest] = INFINITY;
  }
}

void si_review_sow(si_review *review, si_seed kind) {
  const unsigned length = si_seed_length(review);
  si_fit *fit = &review->fit;
  const unsigned frames = fit->sample.frames;
  const bool is_run = kind == SI_SEED_WORST_RUN || kind == SI_SEED_ANY_RUN;
  memset(fit->weights, 0, frames * sizeof(double));
  if (is_run) {
    unsigned first = kind == SI_SEED_WORST_RUN ? worst_run(review, length) : draw_frame(review);
    first = first + length <= frames ? first : frames - length;
    for (unsigned t = 0; t < length; t++)
      fit->weights[first + t] = 1;
  } else if (kind == SI_SEED_SCATTERED) {
    pick_scattered(review, length);
  } else {
    pick_neighbours(review, length);
  }

  si_mixture *mixture = &review->challenger;
  const double share = 1.0 / (mixture->count + 2);
  si_component *mode = is_run ? si_mixture_add(mixture, 1.0 / frames, 1 - 1.0 / length)
                              : si_mixture_add(mixture, share, share);
  mode->frames = length;
  si_fit_regress(fit, mode);
  si_fit_bound_variances(fit, mixture);
}
