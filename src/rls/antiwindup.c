/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "rls/antiwindup.h"

#include "rls/recursion.h"

#include <string.h>

/* P may be this many times what white input would give. The model then keeps about 20 dB through
 * any pause, at 40 dB of signal-to-noise ratio. */
#define LOOSEST_INFLATION 1e4
/* A short memory leaves more noise in the model, so it is allowed only this much a frame. */
#define INFLATION_PER_FRAME 4.0
#define GROWTH_ALLOWED 30.0
/* Until 2n frames have been seen, forgetting rightly inflates what they have yet to reach. */
#define GROWTH_ALLOWED_AT_FIRST 1e6
/* Past this, rounding would swamp the well-excited directions. */
#define NUMERICAL_INFLATION 1e12
#define GROWTH_BETWEEN_CHECKS 1.5
/* An entry goes this far under its ceiling, so that it is not back at the next check. */
#define HEADROOM 4.0
/* A run is undetermined if its variances sum to this share of its natural gain, the power of the
 * output over its own, and poor excitation is why: they are this many times white input's. */
#define UNDETERMINED_SHARE 0.1
#define UNDETERMINED_INFLATION 1e3
/* A run whose variances have once been this far below that is never pulled again. */
#define DETERMINED_SHARE 0.01
/* Until then, it is under-excited above this share of that. */
#define UNDEREXCITED_SHARE 0.1
/* A pull spares coefficients that lie this many standard errors from their prior mean. */
#define SIGNIFICANT_SCORE 4.0

void si_antiwindup_place(si_antiwindup *antiwindup, const si_shape *shape,
                         const si_kernels *kernels, si_arena *arena) {
  *antiwindup = (si_antiwindup){.shape = shape};
  si_powers_place(&antiwindup->powers, shape, kernels, arena);
  antiwindup->lowest = si_arena_take(arena, shape->terms, sizeof(double));
  antiwindup->determined = si_arena_take(arena, shape->run_count, sizeof(bool));
  antiwindup->column = si_arena_take(arena, shape->padded, sizeof(double));
  antiwindup->unit = si_arena_take(arena, shape->padded, sizeof(double));
  antiwindup->prior_mean =
      si_arena_take(arena, (size_t)shape->targets * shape->padded, sizeof(double));
  antiwindup->steps = si_arena_take(arena, shape->targets, sizeof(double));
}

void si_antiwindup_reset(si_antiwindup *antiwindup) {
  const si_shape *shape = antiwindup->shape;
  memset(antiwindup->determined, 0, shape->run_count * sizeof(bool));
  for (unsigned j = 0; j < shape->terms; j++)
    antiwindup->lowest[j] = INFINITY;
  antiwindup->peak_weight = antiwindup->unexplained = 0;

  antiwindup->checked_decay = 1;
  antiwindup->underexcited = false;
}

void si_antiwindup_archive(si_antiwindup *antiwindup, si_archive *archive) {
  si_powers_archive(&antiwindup->powers, archive);
  si_archive_reals(archive, antiwindup->lowest, antiwindup->shape->terms);
  si_archive_flags(archive, antiwindup->determined, antiwindup->shape->run_count);
  si_archive_real(archive, &antiwindup->checked_decay);
  si_archive_real(archive, &antiwindup->peak_weight);
  si_archive_real(archive, &antiwindup->unexplained);
  for (size_t o = 0; o < antiwindup->shape->targets; o++)
    si_archive_reals(archive, antiwindup->prior_mean + o * antiwindup->shape->padded,
                     antiwindup->shape->terms);
  si_archive_flag(archive, &antiwindup->underexcited);
}

/* Checks come sooner at first, so that a short signal before a long pause leaves its peaks. */
bool si_antiwindup_is_due(const si_antiwindup *antiwindup, const si_covariance *p,
                          const si_params *params) {
  const double longest = si_lesser(SI_BLOCK + antiwindup->powers.age / 2, params->default_memory);
  return antiwindup->powers.frames > 0 &&
         (p->decay * GROWTH_BETWEEN_CHECKS < antiwindup->checked_decay ||
          antiwindup->powers.frames >= longest);
}

/* Whether the terms' coefficients are noise, or no larger than `allowance` variances explain. */
static bool are_insignificant(const si_antiwindup *antiwindup, const si_inspection *check,
                              si_run terms, double allowance) {
  const si_shape *shape = check->p->shape;
  for (size_t o = 0; o < shape->targets; o++) {
    const double *h = check->coefficients + o * shape->padded + terms.first;
    const double *mean = antiwindup->prior_mean + o * shape->padded + terms.first;
    double size = 0;
    for (size_t j = 0; j < terms.count; j++)
      size += (h[j] - mean[j]) * (h[j] - mean[j]);
    if (size > SIGNIFICANT_SCORE * SIGNIFICANT_SCORE * allowance *
                   si_noise_estimate_of(check->noise, check->params, NULL, o).factor)
      return false;
  }
  return true;
}

/* Takes in a measurement of one coefficient at its prior mean. */
static void pull_to_prior(si_antiwindup *antiwindup, const si_inspection *check, unsigned term,
                          double variance) {
  const si_shape *shape = antiwindup->shape;
  si_covariance *p = check->p;
  antiwindup->unit[term] = 1;
  antiwindup->pseudo_measurements++;
  p->prior[term] = si_lesser(variance / p->decay, p->prior[term]);
  if (p->factored_left)
    si_covariance_gain(p, antiwindup->unit, 1, antiwindup->column);
  else
    si_symmetric_column(&p->matrix, term, antiwindup->column);
  const double inverse = si_covariance_update(p, antiwindup->unit, antiwindup->column,
                                              fabs(antiwindup->column[term]), variance);
  antiwindup->unit[term] = 0;
  for (size_t o = 0; o < shape->targets; o++)
    antiwindup->steps[o] = antiwindup->prior_mean[o * shape->padded + term] -
                           check->coefficients[o * shape->padded + term];
  p->matrix.kernels->add_outer(shape, check->coefficients, antiwindup->steps, inverse,
                               antiwindup->column);
}

void si_antiwindup_end_start(si_antiwindup *antiwindup, const si_inspection *check) {
  si_covariance *p = check->p;
  for (unsigned j = 0; j < antiwindup->shape->terms && p->factored_left; j++) {
    const double limit = si_covariance_start_limit(p, j);
    const double variance = si_covariance_get(p, j, j);
    if (variance > limit)
      p->prior[j] = si_lesser(limit / p->decay, p->prior[j]);
    if (variance > limit && are_insignificant(antiwindup, check, (si_run){j, 1}, variance))
      pull_to_prior(antiwindup, check, j, limit);
  }
  si_covariance_unfactor(p);
}

/* The sum of a run's variances if they were as large as its natural gain. */
static double natural_variance(const si_powers *powers, const si_inspection *check, unsigned r) {
  double variance = 0;
  for (unsigned o = 0; o < powers->shape->targets; o++) {
    const double gain = si_powers_when_loud(powers, &powers->targets[o]) /
                        si_powers_when_loud(powers, &powers->runs[r]);
    variance = si_greater(gain / si_noise_estimate_of(check->noise, check->params, NULL, o).factor,
                          variance);
  }
  return variance;
}

/* The same prior goes to every term: on some of them only, it would drive the others wild. A memory
 * that the data choose would forget a tight prior's bias as if it were drift, so there the prior is
 * as wide as the natural gain itself. */
static void pull_if_undetermined(si_antiwindup *antiwindup, const si_inspection *check, unsigned r,
                                 double white) {
  const si_signal_power *signal = &antiwindup->powers.runs[r];
  const si_run run = antiwindup->shape->runs[r];
  if (antiwindup->determined[r] || !si_power_is_loud(signal, signal->power))
    return;
  double total = 0;
  for (unsigned j = run.first; j < run.first + run.count; j++)
    total += si_symmetric_get(&check->p->matrix, j, j);
  const double natural = natural_variance(&antiwindup->powers, check, r);
  const double useless =
      si_greater(UNDETERMINED_SHARE * natural, UNDETERMINED_INFLATION * white * run.count);
  antiwindup->determined[r] = total < DETERMINED_SHARE * useless;
  antiwindup->underexcited |= total > UNDEREXCITED_SHARE * useless;
  const double prior = check->params->tunes_memory ? useless / UNDETERMINED_SHARE : useless;
  if (total > prior && are_insignificant(antiwindup, check, run, total + natural))
    for (unsigned j = run.first; j < run.first + run.count; j += si_parts(antiwindup->shape))
      pull_to_prior(antiwindup, check, j, prior / run.count);
}

/* Takes in a measurement of one coefficient at its anchor, which leaves it this variance. */
static void hold(si_antiwindup *antiwindup, const si_inspection *check, unsigned term,
                 double variance) {
  const si_shape *shape = antiwindup->shape;
  si_symmetric *p = &check->p->matrix;
  antiwindup->pseudo_measurements++;
  const double inverse = si_limit_variance(p, term, variance, antiwindup->column);
  for (size_t o = 0, at = term; o < shape->targets; o++, at += shape->padded)
    antiwindup->steps[o] = check->anchor[at] - check->coefficients[at];
  p->kernels->add_outer(shape, check->coefficients, antiwindup->steps, inverse, antiwindup->column);
}

/* The published recursions get all the room there is, and S-RLS scales small terms down on purpose.
 */
static double allowed_inflation(const si_inspection *check) {
  const si_params *params = check->params;
  if (params->policy != SI_POLICY_LITERAL)
    return si_lesser(INFLATION_PER_FRAME * check->forgetting->memory, LOOSEST_INFLATION);
  return LOOSEST_INFLATION / (params->epsilon > 0 ? SI_DISCARD_FLOOR * SI_DISCARD_FLOOR : 1);
}

/* `white` is the run's variance if it were white and loud, or 0 if it has never been heard.
 * `growth` turns the lowest values into the second ceiling. */
static bool hold_run(si_antiwindup *antiwindup, const si_inspection *check, si_run run,
                     double white, double growth) {
  const si_covariance *p = check->p;
  const double loosest = allowed_inflation(check) * white;
  const double highest = white > 0 ? NUMERICAL_INFLATION * white : INFINITY;
  const double undecay = 1 / p->decay;
  for (unsigned j = run.first; j < run.first + run.count; j++) {
    if (!p->excited[j])
      continue;
    const double variance = si_symmetric_get(&p->matrix, j, j);
    if (!(variance > 0 && variance < INFINITY))
      return false;
    antiwindup->lowest[j] = si_lesser(variance * undecay, antiwindup->lowest[j]);
    const double ceiling = si_lesser(si_greater(loosest, growth * antiwindup->lowest[j]), highest);
    if (variance > ceiling)
      hold(antiwindup, check, j, ceiling / HEADROOM);
  }
  return true;
}

void si_antiwindup_release(si_antiwindup *antiwindup) {
  si_antiwindup_reset(antiwindup);
  si_powers_reset(&antiwindup->powers);
}

/* A faint input beside a loud, unexplained output is either a pause with a disturbance, or a plant
 * with a larger gain. The default weight has a test for a change of plant. Other weights lose their
 * model to a lasting disturbance in any case, so for them it counts as a change. */
static bool has_lost_the_plant(si_antiwindup *antiwindup, const si_inspection *check,
                               double frames) {
  const bool lost = !si_params_weigh_by_noise(check->params) &&
                    si_powers_outlast_inputs(&antiwindup->powers, check->noise, (si_block){0});
  antiwindup->unexplained = lost ? antiwindup->unexplained + frames : 0;
  return antiwindup->unexplained > check->params->default_memory;
}

bool si_antiwindup_check(si_antiwindup *antiwindup, const si_inspection *check) {
  const si_shape *shape = antiwindup->shape;
  const si_covariance *p = check->p;
  const si_noise *noise = check->noise;
  const si_params *params = check->params;
  si_powers *powers = &antiwindup->powers;
  const double frames = powers->frames;
  si_powers_close_window(powers, noise);
  if (has_lost_the_plant(antiwindup, check, frames)) {
    si_antiwindup_release(antiwindup);
    return true;
  }
  antiwindup->checked_decay = p->decay;
  if (p->factored_left || !(noise->weight > 0))
    return true;
  antiwindup->peak_weight = si_greater(noise->weight * p->decay, antiwindup->peak_weight);
  const bool begun = powers->age > 2.0 * si_unknowns(shape);
  const bool may_pull =
      begun && params->forgetting.lambda < 1 && params->policy != SI_POLICY_LITERAL;
  const double growth =
      (begun ? GROWTH_ALLOWED : GROWTH_ALLOWED_AT_FIRST) * antiwindup->peak_weight / noise->weight;

  bool sound = true;
  antiwindup->underexcited = false;
  for (unsigned r = 0; sound && r < shape->run_count; r++) {
    const double power = si_powers_when_loud(powers, &powers->runs[r]);
    const double white = power > 0 ? 1 / (noise->weight * power) : 0;
    if (may_pull)
      pull_if_undetermined(antiwindup, check, r, white);
    sound = hold_run(antiwindup, check, shape->runs[r], white, growth);
  }
  return sound;
}

bool si_antiwindup_is_determined(const si_antiwindup *antiwindup) {
  return !memchr(antiwindup->determined, false, antiwindup->shape->run_count);
}
