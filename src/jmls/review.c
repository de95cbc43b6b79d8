#include "review.h"

#include <math.h>

#define MOST_PASSES 40
/* A fit has settled when a pass gains fewer nats than this. */
#define SETTLED 0.3
/* A trial is given up when this many more passes like the last would not win it. */
#define PATIENCE 10
/* Nats that a further mode must gain beyond the price of its coefficients. */
#define BIRTH_MARGIN 8
/* Modes whose predictions differ by less than this many variances are one mode. */
#define LEAST_SEPARATION 1

typedef enum {
  SEED_WORST_RUN,
  SEED_SCATTERED,
  SEED_ANY_RUN,
  SEED_NEIGHBOURS,
  SEED_KINDS,
} seed_kind;

/* The trials of a review, in order. Those after TRIAL_DROP are births. */
enum {
  TRIAL_REFIT,
  TRIAL_DROP,
};

void si_review_place(si_review *review, const si_window *window, const si_mixture *shape,
                     si_arena *arena) {
  review->incumbent = review->challenger = *shape;
  si_mixture_place(&review->incumbent, arena);
  si_mixture_place(&review->challenger, arena);
  si_fit_place(&review->fit, window, shape->capacity, arena);
  review->misfit = si_arena_take(arena, window->capacity, sizeof(double));
  review->classes = si_arena_take(arena, window->capacity, sizeof(unsigned));
}

void si_review_reset(si_review *review) {
  review->random = (si_random){0};
  review->excitation = review->seeds = 0;
}

void si_review_begin(si_review *review, const si_window *window, const si_mixture *present) {
  si_fit_load(&review->fit, window);
  const unsigned excitation = si_fit_excitation(&review->fit);
  review->narrow = excitation < review->excitation;
  if (!review->narrow)
    review->excitation = excitation;
  si_mixture_copy(&review->challenger, present);
  si_fit_bound_outliers(&review->fit, &review->challenger);
  review->changed = false;
  review->trial = TRIAL_REFIT;
  review->last_trial = TRIAL_DROP + SEED_KINDS;
  review->passes = 0;
}

/* The seeds. Each puts weight 1 on about `length` frames. */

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
  const unsigned frames = review->fit.sample.frames, class = review->classes[draw_frame(review)];
  unsigned members = 0;
  for (unsigned t = 0; t < frames; t++)
    members += review->classes[t] == class;
  for (unsigned t = 0; t < frames && length > 0; t++) {
    if (review->classes[t] == class && si_random_below(&review->random, members--) < length) {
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
  const bool from_zero = review->seeds / SEED_KINDS % 2;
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

static void sow(si_review *review, seed_kind kind, unsigned length) {
  si_fit *fit = &review->fit;
  const unsigned frames = fit->sample.frames;
  const bool is_run = kind == SEED_WORST_RUN || kind == SEED_ANY_RUN;
  memset(fit->weights, 0, frames * sizeof(double));
  if (is_run) {
    unsigned first = kind == SEED_WORST_RUN ? worst_run(review, length) : draw_frame(review);
    first = first + length <= frames ? first : frames - length;
    for (unsigned t = 0; t < length; t++)
      fit->weights[first + t] = 1;
  } else if (kind == SEED_SCATTERED) {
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
  si_fit_bound_outliers(fit, mixture);
}

/* The mode that a full house gives up for a newborn: mostly the one that the window needs least. */
static unsigned pick_victim(si_review *review) {
  const si_mixture *mixture = &review->challenger;
  unsigned victim = 0;
  for (unsigned k = 1; k < mixture->count; k++)
    victim = mixture->modes[k].frames < mixture->modes[victim].frames ? k : victim;
  const bool at_random = si_random_below(&review->random, 3) == 0;
  return at_random ? si_random_below(&review->random, mixture->count) : victim;
}

/* Makes the challenger of the present trial. False if there can be none. */
static bool challenge(si_review *review) {
  si_mixture *mixture = &review->challenger;
  si_mixture_copy(mixture, &review->incumbent);
  if (review->trial == TRIAL_DROP) {
    const unsigned victim = pick_victim(review);
    if (mixture->count == 1 || review->narrow || !mixture->modes[victim].open)
      return false;
    si_mixture_remove(mixture, victim);
    return true;
  }
  const unsigned length = 2 * mixture->regressors + 4;
  if (review->fit.sample.frames < 2 * length)
    return false;
  if (mixture->count == mixture->capacity)
    si_mixture_remove(mixture, pick_victim(review));
  sow(review, (seed_kind)(review->seeds++ % SEED_KINDS), length);
  return true;
}

/* Two modes that differ only in their noise are one mode whose noise varies. The elder is kept,
 * with the larger variances. Returns whether there were two such. */
static bool merge_twins(si_review *review) {
  si_mixture *mixture = &review->challenger;
  for (unsigned k = 0; k < mixture->count; k++) {
    const si_component *mode = &mixture->modes[k];
    const double by_chance = mode->rank * mixture->targets / fmax(mode->frames, 1);
    for (unsigned j = 0; j < mixture->count && mode->open; j++) {
      const si_component *other = &mixture->modes[j];
      if (j == k || (mode->index != SI_NO_INDEX && other->index != SI_NO_INDEX) ||
          si_fit_separation(&review->fit, mixture, k, other->coefficients, other->variance) >
              LEAST_SEPARATION + 2 * by_chance)
        continue;
      const unsigned younger = mode->index == SI_NO_INDEX ? k : j;
      si_component *kept = &mixture->modes[k + j - younger];
      for (unsigned a = 0; a < mixture->targets; a++)
        kept->variance[a] = fmax(mode->variance[a], other->variance[a]);
      kept->open = true;
      si_mixture_remove(mixture, younger);
      si_fit_bound_outliers(&review->fit, mixture);
      return true;
    }
  }
  return false;
}

static void crown(si_review *review) {
  const si_sample *sample = &review->fit.sample;
  si_mixture *mixture = &review->incumbent;
  si_mixture_copy(mixture, &review->challenger);
  review->incumbent_score = review->challenger_score;
  for (unsigned t = 0; t < sample->frames; t++) {
    const unsigned class = review->classes[t] = si_fit_class(&review->fit, mixture, t);
    const double misfit = sample->distance[class * sample->stride + t] / sample->targets;
    review->misfit[t] = class < mixture->count ? fmin(misfit, SI_WORST_MISFIT) : SI_WORST_MISFIT;
  }
}

/* Nats by which the challenger is ahead. */
static double lead(const si_review *review, double redundancy) {
  const int added = (int)review->challenger.count - (int)review->incumbent.count;
  const double margin = (review->count_known ? 4 : BIRTH_MARGIN) * redundancy;
  return review->challenger_score - review->incumbent_score -
         (added == 0  ? BIRTH_MARGIN * redundancy
          : added > 0 ? margin
                      : 0.5 * added * margin);
}

/* Returns whether the trial is over. */
static bool run_pass(si_review *review) {
  si_fit *fit = &review->fit;
  si_mixture *mixture = &review->challenger;
  const double score = si_fit_expect(fit, mixture);
  const double gain = review->passes++ < 2 ? INFINITY : score - review->challenger_score;
  review->challenger_score = score;
  const bool refit = review->trial == TRIAL_REFIT;
  const bool hopeless = !refit && lead(review, 1) + PATIENCE * gain < 0;
  if (gain > SETTLED && review->passes < MOST_PASSES && !hopeless) {
    si_fit_maximise(fit, mixture);
    return false;
  }
  if (refit) {
    crown(review);
  } else if (lead(review, 1) > 0 && lead(review, si_fit_redundancy(fit, mixture)) > 0) {
    if (merge_twins(review)) {
      review->passes = 0;
      return false;
    }
    crown(review);
    review->changed = true;
    review->last_trial = review->trial; /* put it to use at once */
  }
  return true;
}

bool si_review_step(si_review *review) {
  if (!run_pass(review))
    return false;
  review->passes = 0;
  while (review->trial++ < review->last_trial)
    if (challenge(review))
      return false;
  return true;
}
