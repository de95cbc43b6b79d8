#include "estimator.h"

#include "sparsity.h"

#include <string.h>

/* gamma-bar's automatic value is this many noise variances, as on the slides. */
#define SELECTION_VARIANCES 5.0
/* The stored P is rescaled when forgetting has taken it this far from the true one. */
#define SMALLEST_DECAY 1e-30

void si_estimator_place(si_estimator *estimator, const si_shape *shape, const si_rules *rules,
                        const si_kernels *kernels, si_arena *arena) {
  const size_t m = shape->targets;
  const size_t padded = shape->padded;
  *estimator = (si_estimator){.shape = shape, .rules = rules, .kernels = kernels};
  si_covariance_place(&estimator->p, shape, kernels, arena);
  si_noise_place(&estimator->noise, shape, kernels, arena);
  si_guard_place(&estimator->guard, shape, arena);
  si_change_place(&estimator->change, shape, kernels, arena);
  if (rules->prune)
    estimator->pruner = si_pruner_place(shape, rules, kernels, arena);
  estimator->journal.errors = si_arena_take(arena, m * SI_JOURNAL_STRIDE, sizeof(double));
  estimator->journal.decay = si_arena_take(arena, SI_JOURNAL_STRIDE, sizeof(double));
  estimator->journal.cost = si_arena_take(arena, SI_JOURNAL_STRIDE, sizeof(double));
  estimator->journal.spread = si_arena_take(arena, SI_JOURNAL_STRIDE, sizeof(double));
  estimator->coefficients = si_arena_take(arena, m * padded, sizeof(double));
  estimator->shifted = si_arena_take(arena, m * padded, sizeof(double));
  estimator->vectors = si_arena_take(arena, (1 + m) * padded, sizeof(double));
  estimator->gains = si_arena_take(arena, (1 + m) * padded, sizeof(double));
  estimator->row = si_arena_take(arena, padded, sizeof(double));
  estimator->targets = si_arena_take(arena, m, sizeof(double));
  estimator->errors = si_arena_take(arena, m, sizeof(double));
  estimator->steps = si_arena_take(arena, m, sizeof(double));
}

uint64_t si_estimator_outliers(const si_estimator *estimator) {
  const si_rules *rules = estimator->rules;
  const bool judges = rules->robust || rules->eta > 0;
  return estimator->outliers +
         (judges ? si_noise_count_outliers(&estimator->noise, &estimator->journal) : 0);
}

void si_estimator_restart(si_estimator *estimator) {
  const size_t count = (size_t)estimator->shape->targets * estimator->shape->padded;
  for (size_t i = 0; i < count; i++)
    if (!isfinite(estimator->coefficients[i]))
      estimator->coefficients[i] = 0;
  estimator->outliers = si_estimator_outliers(estimator);
  estimator->journal.count = 0;
  estimator->has_shift = false;
  si_covariance_reset(&estimator->p);
  si_noise_restart(&estimator->noise);
  si_guard_reset(&estimator->guard);
  si_change_reset(&estimator->change);
  if (estimator->pruner)
    si_pruner_reset(estimator->pruner, estimator->coefficients);
}

/* Housekeeping */

/* Returns the factor by which the weights of all earlier frames were scaled. */
static double discount_the_past(si_estimator *estimator, double discount) {
  si_noise *noise = &estimator->noise;
  if (si_change_detect(&estimator->change, estimator->coefficients, noise->excess,
                       estimator->rules))
    discount *= si_noise_accept_level(noise);
  estimator->p.decay *= discount;
  return discount;
}

static void rescale(si_estimator *estimator) {
  const double factor = 1 / estimator->p.decay;
  si_covariance_unfactor(&estimator->p);
  si_symmetric_scale(&estimator->p.matrix, factor);
  si_noise_rescale(&estimator->noise, factor);
  estimator->guard.checked_decay *= factor;
  estimator->p.decay = 1;
}

static void guard_against_wind_up(si_estimator *estimator) {
  si_covariance *p = &estimator->p;
  if (!si_guard_check(&estimator->guard, p, estimator->coefficients, &estimator->noise,
                      estimator->rules))
    si_estimator_restart(estimator);
  /* After strong forgetting, A and V V' would each be far larger than their difference. */
  si_symmetric_flush(&p->matrix);
}

static void keep_house(si_estimator *estimator) {
  const si_rules *rules = estimator->rules;
  si_covariance *p = &estimator->p;
  estimator->outliers = si_estimator_outliers(estimator);
  double discount = si_noise_update(&estimator->noise, &estimator->journal, rules);
  estimator->journal.count = 0;
  discount = si_rules_weigh_by_noise(rules) ? discount_the_past(estimator, discount) : 1;
  if (p->decay < SMALLEST_DECAY)
    rescale(estimator);
  if (si_guard_is_due(&estimator->guard, p, rules))
    guard_against_wind_up(estimator);
  if (estimator->pruner)
    si_pruner_keep_house(estimator->pruner, p, &estimator->noise, estimator->coefficients,
                         discount);
}

/* Epochs are short until the noise is known, so that weights start early. */
static unsigned frames_to_housekeeping(const si_estimator *estimator) {
  const unsigned epoch = estimator->p.factored_left && !si_noise_known(&estimator->noise)
                             ? si_min(estimator->rules->epoch, SI_TILE)
                             : estimator->rules->epoch;
  return epoch - (estimator->clock & (epoch - 1));
}

/* `room` is what frames_to_housekeeping() gave before these frames. */
static void advance(si_estimator *estimator, unsigned frames, unsigned room) {
  estimator->clock += frames;
  if (frames == room && estimator->journal.count)
    keep_house(estimator);
}

/* One frame at a time */

/* With no prior, the sparse rules wait for a model that is worth making sparse. */
static bool sparse_rules_apply(const si_estimator *estimator) {
  const si_rules *rules = estimator->rules;
  return (rules->epsilon > 0 || rules->beta > 0) &&
         (rules->initial_covariance > 0 || si_noise_known(&estimator->noise));
}

const double *si_estimator_coefficients(const si_estimator *estimator) {
  if (estimator->pruner)
    return si_pruner_coefficients(estimator->pruner);
  return estimator->has_shift && estimator->rules->beta > 0 ? estimator->shifted
                                                            : estimator->coefficients;
}

void si_estimator_predict(const si_estimator *estimator, const double *x, const double *y,
                          double *errors) {
  estimator->kernels->row_errors(estimator->shape, si_estimator_coefficients(estimator), x, y,
                                 errors);
}

/* The squared error that a frame must exceed to be learnt from. */
static double selection_threshold(const si_estimator *estimator) {
  const double gamma_bar = estimator->rules->gamma_bar;
  if (gamma_bar > 0)
    return gamma_bar * gamma_bar;
  if (gamma_bar == 0 || !si_noise_known(&estimator->noise))
    return -1;
  double variance = 0;
  for (unsigned o = 0; o < estimator->shape->targets; o++)
    variance += si_noise_variance(&estimator->noise, NULL, o);
  return SELECTION_VARIANCES * variance;
}

static double squared_norm(const double *errors, size_t stride, size_t count) {
  double sum = 0;
  for (size_t o = 0; o < count; o++)
    sum += errors[o * stride] * errors[o * stride];
  return sum;
}

static void write_journal(si_estimator *estimator, const double *errors, size_t stride, double cost,
                          double spread) {
  si_journal *journal = &estimator->journal;
  const size_t frame = journal->count++;
  for (size_t o = 0; o < estimator->shape->targets; o++)
    journal->errors[o * SI_JOURNAL_STRIDE + frame] = errors[o * stride];
  journal->decay[frame] = estimator->p.decay;
  journal->cost[frame] = cost;
  journal->spread[frame] = spread;
}

double si_estimator_leverage(si_estimator *estimator, const double *x) {
  const si_shape *shape = estimator->shape;
  const si_rules *rules = estimator->rules;
  si_covariance *p = &estimator->p;
  if (p->dormant)
    si_covariance_wake(p, x);
  unsigned count = 1;
  if (sparse_rules_apply(estimator)) {
    const double *w = si_estimator_coefficients(estimator);
    if (rules->epsilon > 0)
      si_discard(shape, w, rules->epsilon, x, estimator->vectors);
    else
      memcpy(estimator->vectors, x, shape->padded * sizeof(double));
    if (rules->beta > 0) {
      si_penalty_gradient(shape, w, rules->beta, estimator->vectors + shape->padded);
      count += shape->targets;
    }
    x = estimator->vectors;
  }
  estimator->spread = si_covariance_gain(p, x, count, estimator->gains);
  return estimator->spread / p->decay;
}

/* The l0 term, from P g before the update, which took away gain gain' * inverse. */
static void shift_coefficients(si_estimator *estimator, double inverse) {
  const si_shape *shape = estimator->shape;
  const si_kernels *kernels = estimator->kernels;
  const si_noise *noise = &estimator->noise;
  const size_t padded = shape->padded;
  const double *gain = estimator->gains;
  const double decay = estimator->p.decay;
  const double half_penalty = 0.5 * estimator->rules->penalty;
  for (size_t o = 0; o < shape->targets; o++) {
    const double *gradient = estimator->vectors + (1 + o) * padded;
    const double *h = estimator->coefficients + o * padded;
    double *shift = estimator->gains + (1 + o) * padded;
    const double overlap = inverse * kernels->dot(gain, gradient, shape->padded);
    for (size_t j = 0; j < padded; j++)
      shift[j] = half_penalty / decay * (overlap * gain[j] - shift[j]);
    const double cost = -half_penalty * kernels->dot(gradient, shift, shape->padded);
    const double share = si_noise_known(noise)
                             ? si_shift_share(shape, estimator->rules, h, shift, cost,
                                              decay * si_noise_variance_factor(noise, NULL, o))
                             : 1;
    for (size_t j = 0; j < padded; j++)
      estimator->shifted[o * padded + j] = h[j] + share * shift[j];
  }
}

/* The constant term has no natural size, so its vague start is centred on the first error. */
static const double *absorb_offset(si_estimator *estimator, const double *errors) {
  const si_shape *shape = estimator->shape;
  for (size_t o = 0; o < shape->targets; o++) {
    estimator->coefficients[o * shape->padded + shape->terms - 1] += errors[o];
    estimator->steps[o] = 0;
  }
  estimator->offset_unknown = false;
  return estimator->steps;
}

static void update(si_estimator *estimator, const double *x, const double *y, const double *errors,
                   bool measured) {
  const si_shape *shape = estimator->shape;
  si_covariance *p = &estimator->p;
  if (!measured)
    si_estimator_leverage(estimator, x);
  if (!si_spread_is_sound(estimator->spread, p->decay)) {
    si_estimator_restart(estimator);
    si_estimator_leverage(estimator, x);
  }
  if (estimator->pruner) {
    /* The errors given are the pruned model's, and the dense one learns from its own. */
    estimator->kernels->row_errors(shape, estimator->coefficients, x, y, estimator->steps);
    errors = estimator->steps;
  }
  if (estimator->offset_unknown)
    errors = absorb_offset(estimator, errors);
  const bool sparse = sparse_rules_apply(estimator);
  const double *regressor = sparse ? estimator->vectors : x;
  if (sparse)
    estimator->kernels->row_errors(shape, estimator->coefficients, regressor, y, estimator->steps);
  const si_weights weights = si_noise_weights(&estimator->noise, estimator->rules);
  p->decay *= estimator->rules->lambda;
  const double cost = si_frame_cost(&weights, 0, p->decay, errors, 1, shape->targets);
  const double spread = si_greater(estimator->spread, 0);
  const double inverse = si_covariance_update(p, regressor, estimator->gains, spread, cost);
  estimator->kernels->add_outer(shape, estimator->coefficients, sparse ? estimator->steps : errors,
                                inverse, estimator->gains);
  estimator->has_shift = sparse && estimator->rules->beta > 0;
  if (estimator->has_shift)
    shift_coefficients(estimator, inverse);
  write_journal(estimator, errors, 1, cost, spread);
  if (estimator->pruner)
    si_pruner_learn_row(estimator->pruner, x, y, &estimator->journal, estimator->coefficients);
  si_guard_observe_row(&estimator->guard, x, y);
  si_change_observe_row(&estimator->change, x, y, &estimator->journal, estimator->noise.gains);
  estimator->updates++;
}

void si_estimator_learn(si_estimator *estimator, const double *x, const double *y,
                        const double *errors, bool measured) {
  if (!estimator->rules->adapt)
    return;
  const unsigned room = frames_to_housekeeping(estimator);
  if (squared_norm(errors, 1, estimator->shape->targets) > selection_threshold(estimator))
    update(estimator, x, y, errors, measured);
  else
    write_journal(estimator, errors, 1, INFINITY, 0);
  advance(estimator, 1, room);
}

/* Blocks */

static void predict_block(const si_estimator *estimator, si_block block, double *errors) {
  estimator->kernels->block_errors(estimator->shape, si_estimator_coefficients(estimator), block,
                                   errors);
}

static void update_from_block(si_estimator *estimator, const double *frame, double *errors) {
  estimator->kernels->gather(estimator->shape, frame, estimator->row, estimator->targets);
  si_estimator_predict(estimator, estimator->row, estimator->targets, estimator->errors);
  for (size_t o = 0; o < estimator->shape->targets; o++)
    errors[o * SI_JOURNAL_STRIDE] = estimator->errors[o];
  update(estimator, estimator->row, estimator->targets, estimator->errors, false);
}

/* Predicts a tile of frames at a time, and pays for P only where one of them is selected. */
static void learn_selected(si_estimator *estimator, si_block block, double threshold,
                           double *errors) {
  for (unsigned k = 0; k < block.count;) {
    const unsigned end = si_min(k + SI_TILE, block.count);
    predict_block(estimator, si_block_part(block, k, end - k), errors + k);
    for (; k < end; k++) {
      if (squared_norm(errors + k, SI_JOURNAL_STRIDE, estimator->shape->targets) > threshold) {
        update_from_block(estimator, block.base + k, errors + k);
        k++;
        break;
      }
      write_journal(estimator, errors + k, SI_JOURNAL_STRIDE, INFINITY, 0);
    }
  }
}

static bool suits_block_kernel(const si_estimator *estimator, si_block block) {
  /* The block kernel works on a tile of frames, however few it is given. */
  const unsigned fewest_frames = 3;
  return block.count >= fewest_frames && !estimator->offset_unknown &&
         !sparse_rules_apply(estimator) && si_covariance_takes_block(&estimator->p, block);
}

/* Returns the frames learnt from: all of them, unless P broke and had to start again. */
static unsigned learn_together(si_estimator *estimator, si_block block, double *errors) {
  si_journal *journal = &estimator->journal;
  const size_t first = journal->count;
  si_recursion recursion = {.shape = estimator->shape,
                            .p = &estimator->p.matrix,
                            .coefficients = estimator->coefficients,
                            .lambda = estimator->rules->lambda,
                            .decay = estimator->p.decay,
                            .weights = si_noise_weights(&estimator->noise, estimator->rules),
                            .journal = journal};
  const si_block learnt =
      si_block_part(block, 0, estimator->kernels->learn_block(&recursion, block));
  estimator->p.decay = recursion.decay;
  estimator->has_shift = false;
  estimator->updates += learnt.count;
  for (size_t o = 0; o < estimator->shape->targets; o++)
    memcpy(errors + o * SI_JOURNAL_STRIDE, journal->errors + o * SI_JOURNAL_STRIDE + first,
           learnt.count * sizeof(double));
  if (estimator->pruner)
    si_pruner_learn_block(estimator->pruner, learnt, journal, estimator->coefficients, errors);
  si_guard_observe_block(&estimator->guard, estimator->kernels, learnt);
  si_change_observe_block(&estimator->change, learnt, journal, estimator->noise.gains);
  if (learnt.count < block.count)
    si_estimator_restart(estimator);
  return learnt.count;
}

static void learn_block(si_estimator *estimator, si_block block, double *errors) {
  const double threshold = selection_threshold(estimator);
  if (threshold >= 0) {
    learn_selected(estimator, block, threshold, errors);
    return;
  }
  unsigned k = suits_block_kernel(estimator, block) ? learn_together(estimator, block, errors) : 0;
  for (; k < block.count; k++)
    update_from_block(estimator, block.base + k, errors + k);
}

void si_estimator_process(si_estimator *estimator, si_block block, bool learn, double *errors) {
  for (unsigned done = 0; done < block.count;) {
    const unsigned room = frames_to_housekeeping(estimator);
    const si_block part = si_block_part(block, done, si_min(block.count - done, room));
    if (learn && estimator->rules->adapt)
      learn_block(estimator, part, errors + done);
    else
      predict_block(estimator, part, errors + done);
    advance(estimator, part.count, room);
    done += part.count;
  }
}
