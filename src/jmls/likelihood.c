#include "likelihood.h"

#include <math.h>

/* Long enough to show several modes well, but no longer than a review can afford. */
static unsigned window_length(unsigned regressors) {
  const unsigned ample = 1024 + 16 * regressors, affordable = 4096 + 2 * regressors;
  return si_min(ample, affordable);
}

void si_likelihood_place(si_likelihood *rule, const si_modes *modes, bool count_known,
                         sysident_isa isa, si_arena *arena) {
  const unsigned n = modes->shape->terms, m = modes->shape->targets;
  const si_mixture sizes = {.regressors = n, .targets = m, .capacity = modes->capacity};
  rule->mixture = sizes;
  rule->window = (si_window){.regressors = n, .targets = m, .capacity = window_length(n)};
  rule->review.count_known = count_known;
  rule->review.fit.passes = SI_PICK_KERNELS(si_passes, isa);
  si_mixture_place(&rule->mixture, arena);
  si_stillness_place(&rule->stillness, modes->shape, arena);
  si_window_place(&rule->window, arena);
  si_review_place(&rule->review, &rule->window, &sizes, arena);
  rule->precision = si_arena_take(arena, (uint64_t)(modes->capacity + 1) * m, sizeof(double));
  rule->scratch = si_arena_take(arena, (uint64_t)modes->shape->padded * m, sizeof(double));
}

static si_belief belief_of(si_likelihood *rule, unsigned turn) {
  return (si_belief){rule->belief[turn][0], rule->belief[turn][1]};
}

/* Takes the noise and the chain from a stored model. Nothing is known of its outliers yet, so their
 * density is flat, at the height of a mode with a hundred times the variance. */
static void calibrate(si_likelihood *rule, const sysident_model *start) {
  si_mixture *mixture = &rule->mixture;
  const size_t m = mixture->targets;
  for (unsigned k = 0; k < mixture->count; k++) {
    const size_t index = mixture->modes[k].index;
    for (size_t a = 0; a < m; a++) {
      const double variance = start->noise[index * m + a] * start->noise[index * m + a];
      if (!isnormal(variance) || variance > 1e200)
        return;
      mixture->modes[k].variance[a] = variance;
      mixture->spread[a] = fmax(mixture->spread[a], 100 * variance);
    }
    for (unsigned j = 0; j < mixture->count; j++)
      mixture->transition[k][j] = rule->modes->tally.jumps[index][mixture->modes[j].index] + 0.1;
  }
  si_mixture_normalise(mixture);
  si_mixture_start(mixture, belief_of(rule, rule->turn));
  si_likelihood_prepare(rule);
  memset(rule->precision + mixture->count * m, 0, m * sizeof(double));
}

void si_likelihood_reset(si_likelihood *rule, si_modes *modes, const sysident_model *start) {
  si_mixture *mixture = &rule->mixture;
  rule->modes = modes;
  mixture->count = 0;
  for (unsigned index = 0; index < start->modes; index++) {
    if (si_start_has_mode(start, index)) {
      si_mixture_add(mixture, 0.5, 0.5)->index = (int)index;
      /* A given mode is not up for review until the stream has shown it. */
      modes->tally.frames[index] = fmax(modes->tally.frames[index], 4 * mixture->regressors + 8);
    }
  }
  const bool given = mixture->count > 0;
  if (!given)
    si_mixture_add(mixture, 0.5, 0.5)->index = 0;
  mixture->outlier_onset = 0.01;
  mixture->outlier_persist = 0.5;
  memset(mixture->spread, 0, mixture->targets * sizeof(double));
  rule->calibrated = rule->reviewing = false;
  rule->window.count = rule->window.next = 0;
  si_stillness_reset(&rule->stillness);
  si_pace_reset(&rule->pace, mixture->regressors, mixture->targets);
  si_review_reset(&rule->review);
  if (given && start->noise)
    calibrate(rule, start);
}

void si_likelihood_prepare(si_likelihood *rule) {
  const si_mixture *mixture = &rule->mixture;
  for (size_t class = 0; class <= mixture->count; class ++) {
    const double *variance =
        class < mixture->count ? mixture->modes[class].variance : mixture->spread;
    rule->gauge[class] = si_mixture_gauge(mixture, variance);
    for (size_t a = 0; a < mixture->targets; a++)
      rule->precision[class * mixture->targets + a] = 1 / variance[a];
  }
  rule->calibrated = true;
}

static si_verdict nearest_mode(const si_likelihood *rule) {
  si_verdict verdict = {.misfit = 1};
  double least = INFINITY;
  for (unsigned k = 0; k < rule->mixture.count; k++) {
    const int index = rule->mixture.modes[k].index;
    const double squares = si_modes_squared_error(rule->modes, index);
    if (k == 0 || squares < least) {
      least = squares;
      verdict.mode = verdict.label = index;
    }
  }
  return verdict;
}

static void find_likelihoods(const si_likelihood *rule, const double *y, double *distance,
                             double *likelihood) {
  const si_mixture *mixture = &rule->mixture;
  const size_t count = mixture->count, m = mixture->targets;
  const double per_freedom = 1 / si_mixture_freedom(mixture);
  double least = INFINITY;
  for (size_t class = 0; class <= count; class ++) {
    const double *precision = rule->precision + class * m;
    double sum = 0;
    if (class < count) {
      const double *errors = si_modes_errors(rule->modes, mixture->modes[class].index);
      for (size_t a = 0; a < m; a++)
        sum += errors[a] * precision[a] * errors[a];
    } else {
      for (size_t a = 0; a < m; a++)
        sum += (y[a] - mixture->centre[a]) * precision[a] * (y[a] - mixture->centre[a]);
    }
    distance[class] = sum;
    likelihood[class] = rule->gauge[class] * (1 + sum * per_freedom);
    least = si_lesser(likelihood[class], least);
  }
  const unsigned power = si_mixture_power(mixture);
  for (size_t class = 0; class <= count; class ++) {
    double ratio = least / likelihood[class];
    SI_RAISE(ratio, power);
    likelihood[class] = ratio;
  }
}

static si_verdict read_belief(si_likelihood *rule, const double *distance) {
  const si_mixture *mixture = &rule->mixture;
  const si_belief now = belief_of(rule, rule->turn);
  unsigned inlier = 0, suspect = 0;
  double outlier = 0;
  for (unsigned k = 0; k < mixture->count; k++) {
    inlier = now.inlier[k] > now.inlier[inlier] ? k : inlier;
    suspect = now.outlier[k] > now.outlier[suspect] ? k : suspect;
    outlier += now.outlier[k];
  }
  if (outlier > 0.5)
    return (si_verdict){SI_OUTLIER, mixture->modes[suspect].index, SI_WORST_MISFIT};
  const int index = mixture->modes[inlier].index;
  return (si_verdict){index, index,
                      si_lesser(distance[inlier] / mixture->targets, SI_WORST_MISFIT)};
}

si_verdict si_likelihood_judge(si_likelihood *rule, const double *x, const double *y) {
  const si_mixture *mixture = &rule->mixture;
  for (unsigned k = 0; k < mixture->count; k++)
    si_modes_predict(rule->modes, mixture->modes[k].index, x, y);
  if (!rule->calibrated)
    return nearest_mode(rule);

  double distance[SYSIDENT_MAX_MODES + 1], likelihood[SYSIDENT_MAX_MODES + 1];
  find_likelihoods(rule, y, distance, likelihood);
  const si_belief before = belief_of(rule, rule->turn), now = belief_of(rule, rule->turn ^= 1);
  si_mixture_filter(mixture, mixture->count, likelihood, 1, before, now);

  return read_belief(rule, distance);
}

/* A mode is open to review when the window holds enough of it, or most of its life. */
static void begin_review(si_likelihood *rule) {
  si_mixture *mixture = &rule->mixture;
  const unsigned n = mixture->regressors;
  unsigned shown[SYSIDENT_MAX_MODES + 1] = {0};
  for (unsigned t = 0; t < rule->window.count; t++)
    shown[*si_window_label(&rule->window, t) + 1]++;
  for (unsigned k = 0; k < mixture->count; k++) {
    si_component *mode = &mixture->modes[k];
    const double life = rule->modes->tally.frames[mode->index];
    mode->frames = shown[mode->index + 1];
    mode->open = mode->frames > 0 && mode->frames >= si_lesser(life / 2, 64 + 3 * n);
    si_modes_copy_coefficients(rule->modes, mode->index, mode->coefficients);
  }
  si_review_begin(&rule->review, &rule->window, mixture);
  rule->reviewing = true;
}

/* Spends the credit. Returns whether that completed a review. */
static bool advance_review(si_likelihood *rule) {
  while (si_pace_spend(&rule->pace, rule->window.count, rule->mixture.count)) {
    if (!rule->reviewing) {
      begin_review(rule);
    } else if (si_review_step(&rule->review)) {
      si_likelihood_adopt(rule);
      si_pace_finish(&rule->pace, rule->review.changed);
      rule->reviewing = false;
      return true;
    }
  }
  return false;
}

/* The first review starts from the mean square of the errors so far. */
static void guess_variances(si_likelihood *rule, const double *errors) {
  for (unsigned k = 0; k < rule->mixture.count; k++) {
    double *variance = rule->mixture.modes[k].variance;
    for (unsigned a = 0; a < rule->mixture.targets; a++)
      variance[a] += (errors[a] * errors[a] - variance[a]) / rule->window.count;
  }
}

si_verdict si_likelihood_learn(si_likelihood *rule, const double *x, const double *y,
                               si_verdict verdict) {
  si_modes *modes = rule->modes;
  si_window *window = &rule->window;
  const si_motion motion = si_stillness_judge(&rule->stillness, x, y);
  if (verdict.label != SI_OUTLIER) {
    if (motion != SI_FRAME_SILENT)
      si_modes_learn(modes, verdict.mode, x, y);
    if (motion != SI_FRAME_MOVING)
      return verdict;
    si_stillness_keep(&rule->stillness);
  }
  const int previous = window->count ? *si_window_label(window, window->count - 1) : SI_OUTLIER;
  si_tally_add(&modes->tally, previous, verdict.label, 1);
  si_window_push(window, rule->stillness.row, verdict.label);
  if (!rule->calibrated)
    guess_variances(rule, si_modes_errors(modes, verdict.mode));
  if (window->count < 2 * window->regressors + 8)
    return verdict;
  si_pace_frame(&rule->pace, verdict.misfit, window->count, rule->mixture.count);
  return advance_review(rule) ? read_belief(rule, (const double[SYSIDENT_MAX_MODES]){0}) : verdict;
}
