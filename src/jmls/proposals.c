/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/proposals.h"

#include "jmls/chain.h"
#include "jmls/em.h"

#include <math.h>

static unsigned worst_run(const si_proposer *proposer, const si_snapshot *snapshot,
                          unsigned length) {
  double sum = 0, worst = 0;
  unsigned first = 0;
  for (unsigned t = 0; t < snapshot->sample.frames; t++) {
    sum += proposer->misfit[t] - (t >= length ? proposer->misfit[t - length] : 0);
    if (t + 1 >= length && sum >= worst) {
      worst = sum;
      first = t + 1 - length;
    }
  }
  return first;
}

/* A frame drawn with a chance in proportion to its misfit. */
static unsigned draw_frame(si_proposer *proposer, const si_snapshot *snapshot) {
  const unsigned frames = snapshot->sample.frames;
  double left = 0;
  for (unsigned t = 0; t < frames; t++)
    left += proposer->misfit[t];
  left *= si_random_uniform(&proposer->random);
  unsigned frame = 0;
  while (frame + 1 < frames && (left -= proposer->misfit[frame]) > 0)
    frame++;
  return frame;
}

static void pick_scattered(si_proposer *proposer, si_snapshot *snapshot, unsigned length) {
  const unsigned frames = snapshot->sample.frames,
                 state = proposer->states[draw_frame(proposer, snapshot)];
  unsigned members = 0;
  for (unsigned t = 0; t < frames; t++)
    members += proposer->states[t] == state;
  for (unsigned t = 0; t < frames && length > 0; t++) {
    if (proposer->states[t] == state && si_random_below(&proposer->random, members--) < length) {
      snapshot->weights[t] = 1;
      length--;
    }
  }
}

/* The frames whose targets lie nearest to those of one frame or, every other time, to zero:
 * among gross errors the sound frames are the small ones. */
static void pick_neighbours(si_proposer *proposer, si_snapshot *snapshot, unsigned length) {
  const si_sample *sample = &snapshot->sample;
  const unsigned anchor = draw_frame(proposer, snapshot);
  const bool from_zero = proposer->turns / SI_PROPOSAL_KINDS % 2;
  double *distance = sample->scaling; /* unused between E steps */
  for (unsigned t = 0; t < sample->frames; t++)
    distance[t] = 0;
  for (size_t a = 0; a < sample->targets; a++) {
    const double *target = sample->columns + (sample->regressors + a) * sample->stride;
    const double centre = from_zero ? 0 : target[anchor], precision = 1 / snapshot->scale[a];
    for (unsigned t = 0; t < sample->frames; t++)
      distance[t] += (target[t] - centre) * (target[t] - centre) * precision;
  }
  for (; length > 0; length--) {
    unsigned nearest = 0;
    for (unsigned t = 1; t < sample->frames; t++)
      nearest = distance[t] < distance[nearest] ? t : nearest;
    snapshot->weights[nearest] = 1;
    distance[nearest] = INFINITY;
  }
}

/* Frames are picked by giving them a weight of 1. */
void si_propose(si_proposer *proposer, si_snapshot *snapshot, si_mixture *mixture,
                si_proposal_kind kind) {
  const unsigned frames = snapshot->sample.frames;
  unsigned length = si_proposal_length(snapshot);
  if (kind == SI_PROPOSAL_ANY_RUN) /* a faint mode shows only in many frames */
    length = (unsigned)(length * pow(0.5 * frames / length, si_random_uniform(&proposer->random)));
  const bool is_run = kind == SI_PROPOSAL_WORST_RUN || kind == SI_PROPOSAL_ANY_RUN;
  memset(snapshot->weights, 0, frames * sizeof(double));
  if (is_run) {
    unsigned first = kind == SI_PROPOSAL_WORST_RUN ? worst_run(proposer, snapshot, length)
                                                   : draw_frame(proposer, snapshot);
    first = first + length <= frames ? first : frames - length;
    for (unsigned t = 0; t < length; t++)
      snapshot->weights[first + t] = 1;
  } else if (kind == SI_PROPOSAL_SCATTERED) {
    pick_scattered(proposer, snapshot, length);
  } else {
    pick_neighbours(proposer, snapshot, length);
  }

  const double share = 1.0 / (mixture->count + 2);
  si_component *mode = is_run ? si_mixture_add(mixture, 1.0 / frames, 1 - 1.0 / length)
                              : si_mixture_add(mixture, share, share);
  mode->frames = length;
  si_em_regress(snapshot, mode, true);
  si_em_bound_variances(snapshot, mixture);
}

/* By the regressor's squared step, with a mean of 1. Rests are so many that their noise would
 * shrink a plain fit. */
static void weigh_by_steps(si_snapshot *snapshot) {
  const si_sample *sample = &snapshot->sample;
  double *weights = snapshot->weights;
  memset(weights, 0, sample->frames * sizeof(double));
  for (size_t j = 0; j < sample->regressors; j++) {
    const double *x = sample->columns + j * sample->stride;
    for (size_t t = 1; t < sample->frames; t++)
      weights[t] += (x[t] - x[t - 1]) * (x[t] - x[t - 1]);
  }
  const double mean = si_total(weights, sample->frames) / sample->frames;
  for (size_t t = 0; t < sample->frames; t++)
    weights[t] = isnormal(mean) ? weights[t] / mean : 1;
}

void si_propose_merged(si_snapshot *snapshot, si_mixture *mixture) {
  unsigned kept = 0;
  while (!mixture->modes[kept].free_coefficients)
    kept++;
  for (unsigned k = mixture->count; --k > kept;)
    if (mixture->modes[k].free_coefficients)
      si_mixture_remove(mixture, k);
  si_component *mode = &mixture->modes[kept];
  mode->frames = snapshot->sample.frames;
  weigh_by_steps(snapshot);
  si_em_regress(snapshot, mode, true);
  for (unsigned t = 0; t < snapshot->sample.frames; t++)
    snapshot->weights[t] = 1;
  snapshot->kernels->subtract(&snapshot->sample, mode->coefficients);
  for (unsigned a = 0; a < mixture->targets; a++)
    mode->variance[a] =
        snapshot->kernels->squares(&snapshot->sample, a, snapshot->weights) / mode->frames;
  si_em_bound_variances(snapshot, mixture);
}
