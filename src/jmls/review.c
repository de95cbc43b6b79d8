/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/review.h"

#include <math.h>

/* A mode is open while the window holds this share of its life. An older one knows more than the
 * window does, so its coefficients are left to its estimator. */
#define OPEN_SHARE 0.33
/* A window is narrow when its excitation is this many nats under the best, which each review lowers
 * a little so that one wild frame does not set it for ever. */
#define NARROW_NATS 1
#define EXCITATION_DECAY 0.002
/* 13 dB in every direction. */
#define RICHER_NATS 3
/* The least share of the window that a lone mode can live on. */
#define FEWEST_INLIERS 0.01
/* A review is urgent when the latest frames' misfit is this many times the window's. */
#define URGENT_MISFIT 2.5

/* A fit ends after this many passes, when a pass gains fewer nats than this, or when this many more
 * passes like the last would not win its trial. */
#define MOST_PASSES 40
#define SETTLED_NATS 0.3
#define PATIENCE 10

/* Beyond the price of its coefficients, a newborn must gain this many nats, and these more for each
 * frame that it takes to make an independent one. */
#define BIRTH_NATS 7
#define CHANCE_NATS 2.5
/* In place of the first, when the user has said that more modes are to come. */
#define KNOWN_NATS 5

void si_review_place(si_review *review, const si_window *window, const si_mixture *sizes,
                     si_arena *arena) {
  review->incumbent = review->challenger = *sizes;
  si_mixture_place(&review->incumbent, arena);
  si_mixture_place(&review->challenger, arena);
  si_fit_place(&review->fit, window, sizes->capacity, arena);
  review->unit = si_arena_take(arena, window->targets, sizeof(double));
  review->misfit = si_arena_take(arena, window->capacity, sizeof(double));
  review->states = si_arena_take(arena, window->capacity, sizeof(unsigned));
}

void si_review_reset(si_review *review) {
  review->random = (si_random){0};
  review->excitation = review->richest = -INFINITY;
  review->seeds = 0;
}

bool si_review_load(si_review *review, const si_window *window) {
  si_fit_load(&review->fit, window);
  const double excitation = si_fit_excitation(&review->fit);
  review->narrow = excitation < review->excitation - NARROW_NATS;
  review->excitation = fmax(excitation, review->excitation - EXCITATION_DECAY);
  const bool richer = excitation > review->richest + RICHER_NATS;
  review->richest = fmax(excitation, review->richest);
  return richer;
}

void si_review_begin(si_review *review, const si_mixture *present) {
  const unsigned frames = review->fit.sample.frames;
  si_mixture_copy(&review->challenger, present);
  const unsigned plenty = 64 + 3 * present->regressors;
  for (unsigned k = 0; k < present->count; k++) {
    si_component *mode = &review->challenger.modes[k];
    mode->open = mode->frames > OPEN_SHARE * mode->life;
    mode->shown = mode->open || mode->frames >= plenty || present->capacity == 1;
  }
  /* A stream that is all outliers has only grown noisier. */
  if (present->capacity == 1 && present->modes[0].frames < FEWEST_INLIERS * frames)
    memcpy(review->challenger.modes[0].variance, present->spread,
           present->targets * sizeof(double));
  si_fit_bound_variances(&review->fit, &review->challenger);
  review->opened = si_mixture_indices(&review->challenger, true);
  review->changed = review->urgent = false;
  review->trial = SI_TRIAL_REFIT;
  review->passes = 0;
  review->births_left = frames >= 2 * si_seed_length(review) ? SI_SEED_KINDS : 0;
  review->drops_left = present->capacity;
}

/* Making challengers */

/* First by what the window shows of it, and among the absent by the length of their lives. */
static double worth(const si_component *mode) {
  return mode->frames + log1p(mode->life);
}

/* The mode that a full house gives up for a newborn: the least worthy, or at times any open one. */
static unsigned pick_victim(si_review *review) {
  const si_mixture *mixture = &review->challenger;
  unsigned victim = 0;
  for (unsigned k = 1; k < mixture->count; k++)
    victim = worth(&mixture->modes[k]) < worth(&mixture->modes[victim]) ? k : victim;
  const unsigned drawn = si_random_below(&review->random, 2 * mixture->count);
  return drawn < mixture->count && mixture->modes[drawn].open ? drawn : victim;
}

static void challenge_by_birth(si_review *review) {
  si_mixture *mixture = &review->challenger;
  si_mixture_copy(mixture, &review->incumbent);
  review->trial = SI_TRIAL_BIRTH;
  if (mixture->count == mixture->capacity) {
    const unsigned victim = pick_victim(review);
    if (!mixture->modes[victim].open && mixture->count > 1)
      review->trial = SI_TRIAL_EVICTION;
    review->victim = &review->incumbent.modes[victim];
    si_mixture_remove(mixture, victim);
  }
  si_review_sow(review,
                review->urgent ? SI_SEED_WORST_RUN : (si_seed)(review->seeds++ % SI_SEED_KINDS));
}

/* No proven mode is given up for a newborn that came to nothing. */
static void recall_victim(si_review *review) {
  si_mixture *mixture = &review->challenger;
  const double rarely = 1.0 / review->fit.sample.frames;
  si_mixture_copy_mode(mixture, si_mixture_add(mixture, rarely, 0.5), review->victim);
  review->trial = SI_TRIAL_BIRTH;
}

/* False if the window cannot tell whether the mode is needed. Absence never ends a mode. */
static bool challenge_by_drop(si_review *review, unsigned k) {
  const si_mixture *incumbent = &review->incumbent;
  if (incumbent->count == 1 || k >= incumbent->count)
    return false;
  if (!incumbent->modes[k].open && (review->narrow || !incumbent->modes[k].shown))
    return false;
  si_mixture_copy(&review->challenger, incumbent);
  si_mixture_remove(&review->challenger, k);
  review->trial = SI_TRIAL_DROP;
  return true;
}

/* Judging them. `colour` is the correlation of successive errors. */

static double redundancy(double colour) {
  return (1 + colour) / (1 - colour);
}

/* What a model of coloured noise would add to the challenger's score. */
static double whitening(const si_review *review, double colour) {
  double values = 0;
  for (unsigned k = 0; k < review->challenger.count; k++)
    values += review->challenger.modes[k].frames * review->challenger.targets;
  return -0.5 * values * log1p(-colour * colour);
}

/* Nats by which the challenger is ahead of what it needs. Dropping takes less than birth gave back,
 * so that a doubtful mode does not come and go. */
static double lead(const si_review *review, double colour) {
  const double needed =
      review->trial == SI_TRIAL_DROP
          ? -0.5 * BIRTH_NATS
          : (review->count_known ? KNOWN_NATS : BIRTH_NATS) + CHANCE_NATS * redundancy(colour);
  return review->challenger_score - review->incumbent_score - needed;
}

/* Slowly wandering noise can be cut into as many modes as one likes. So modes get no credit for
 * what coloured noise explains as well, unless the user has said how many there are. */
static bool wins(const si_review *review, double colour) {
  const bool asked_for = review->count_known && review->challenger.count != review->incumbent.count;
  const double correction = asked_for ? 0 : whitening(review, colour) - review->incumbent_whitening;
  return lead(review, colour) + correction > 0;
}

static void crown(si_review *review, double colour) {
  const si_sample *sample = &review->fit.sample;
  si_mixture *mixture = &review->incumbent;
  si_mixture_copy(mixture, &review->challenger);
  mixture->redundancy = redundancy(colour);
  review->incumbent_score = review->challenger_score;
  review->incumbent_whitening = whitening(review, colour);
  review->incumbent_activity = si_review_activity(review, 0);
  for (unsigned t = 0; t < sample->frames; t++) {
    const unsigned state = si_fit_state(&review->fit, mixture, t);
    const double misfit = sample->distance[state * sample->stride + t] / sample->targets;
    review->misfit[t] =
        state < mixture->count ? si_lesser(misfit, SI_WORST_MISFIT) : SI_WORST_MISFIT;
    review->states[t] = si_min(state, mixture->count);
  }
}

static bool ends_badly(const si_review *review) {
  const unsigned frames = review->fit.sample.frames, length = si_seed_length(review) / 2;
  double all = 0, latest = 0;
  for (unsigned t = 0; t < frames; t++) {
    all += review->misfit[t];
    latest += t + length >= frames ? review->misfit[t] : 0;
  }
  return latest / length > URGENT_MISFIT * all / frames;
}

/* These two return whether the trial is over. It goes on if a weed had to be pulled. */

static bool conclude_refit(si_review *review) {
  if (si_review_weed(review))
    return false;
  crown(review, si_fit_colour(&review->fit, &review->challenger));
  review->urgent = ends_badly(review);
  if (review->urgent) {
    review->births_left = si_min(review->births_left, 1);
    review->drops_left = 0;
  }
  return true;
}

static bool conclude_challenge(si_review *review) {
  const bool birth = review->trial != SI_TRIAL_DROP, eviction = review->trial == SI_TRIAL_EVICTION;
  const int precedence = si_review_precedence(review);
  if (precedence < 0 || (precedence == 0 && birth && lead(review, 0) < 0))
    return true;
  const double colour = si_fit_colour(&review->fit, &review->challenger);
  if (precedence == 0 && !wins(review, colour))
    return true;
  if (si_review_weed(review)) {
    if (eviction)
      recall_victim(review);
    return false;
  }
  if (eviction && review->challenger.count < review->incumbent.count)
    return true;
  if (birth && review->incumbent.count == review->incumbent.capacity && si_review_usurps(review))
    return true;
  crown(review, colour);
  review->changed = true;
  review->births_left = 0; /* so that the winner is put to use soon */
  return true;
}

/* One E step and, unless the fit has ended, one M step. Returns whether it has. */
static bool run_pass(si_review *review) {
  const double score = si_fit_expect(&review->fit, &review->challenger);
  const double gain = review->passes++ < 2 ? INFINITY : score - review->challenger_score;
  review->challenger_score = score;
  const bool hopeless = review->trial != SI_TRIAL_REFIT && lead(review, 0) + PATIENCE * gain < 0;
  if (!(gain > SETTLED_NATS) || review->passes == MOST_PASSES || hopeless)
    return true;
  si_fit_maximise(&review->fit, &review->challenger);
  return false;
}

void si_review_cut_short(si_review *review) {
  if (!review->urgent && !review->changed)
    review->births_left = review->drops_left = 0;
}

bool si_review_step(si_review *review) {
  if (!run_pass(review))
    return false;
  review->passes = 0;
  if (!(review->trial == SI_TRIAL_REFIT ? conclude_refit(review) : conclude_challenge(review)))
    return false;
  if (review->births_left > 0) {
    review->births_left--;
    challenge_by_birth(review);
    return false;
  }
  while (review->drops_left > 0)
    if (challenge_by_drop(review, --review->drops_left))
      return false;
  return true;
}
