/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/weights.h"

#include "long/equations.h"
#include "robust/scale.h"

/* A cell's power and a single square, over the expected power, that noise all but never reaches. */
#define CELL_LIMIT 3.0
#define SAMPLE_LIMIT 25.0
/* A cell's own power is a rough measure, so beside it an impulse must stand out this much more. */
#define OWN_MARGIN 4.0
/* A target counts as no louder than this many times its mean, or an outlier would excuse itself. */
#define LOUDEST_TARGET 30.0
/* A frame with less of its weight is counted as an outlier. */
#define OUTLIER_WEIGHT 0.5

enum {
  EARLY_FRAMES = 4 /* less than the delay of any converter */
};

void si_add_window(si_workspace *work, uint64_t to) {
  const size_t bins = work->plan.bins;
  for (unsigned i = 0; i < work->plan.inputs; i++) {
    si_add_inputs(work, work->window + 2 * bins * i, i, to, 2 * bins);
    si_add_forward(&work->agenda, bins, work->window + 2 * bins * i);
  }
}

void si_add_prediction(si_workspace *work, double *out, const double *taps) {
  si_agenda *agenda = &work->agenda;
  const size_t bins = work->plan.bins;
  si_add_spectra(work, taps);
  for (size_t at = 0; at < 2 * bins * work->plan.inputs; at += 2 * bins)
    si_add_task(agenda, si_product_task(agenda->kernels->convolve, bins, at > 0, out, 1,
                                        work->spectra + at, work->window + at));
  si_add_inverse(agenda, bins, out);
}

/* Consecutive frames of one target, within a cell. */
typedef struct {
  uint64_t first;
  size_t count, measured;
  const double *y;
  double *predicted;
  double errors[SI_CELL], weights[SI_CELL];               /* both 0 where nothing was measured */
  double error_energy, energy, predicted_energy, largest; /* the last is a squared error */
  bool impulsive; /* that is beyond the limit for normal errors of the cell's mean size */
} cell;

static void measure(cell *c) {
  double error_energy = 0, energy = 0, predicted_energy = 0, largest = 0, sizes = 0;
  size_t measured = 0;
  for (size_t k = 0; k < c->count; k++) {
    const bool known = !isnan(c->y[k]);
    const double y = known ? c->y[k] : 0, error = known ? y - c->predicted[k] : 0;
    c->errors[k] = error;
    c->weights[k] = known;
    measured += known;
    error_energy += error * error;
    sizes += fabs(error);
    energy += y * y;
    predicted_energy += (y - error) * (y - error);
    largest = si_greater(error * error, largest);
  }
  c->measured = measured;
  c->error_energy = error_energy;
  c->energy = energy;
  c->predicted_energy = predicted_energy;
  c->largest = largest;
  c->impulsive = largest * (double)(measured * measured) > SAMPLE_LIMIT * M_PI_2 * sizes * sizes;
}

static double excess(double square, double limit) {
  return square > limit ? (square - limit) * (1 - limit / square) : 0;
}

/* The variance below which the cell would lose weight. */
static double suspicion_of(const cell *c) {
  if (c->measured < c->count)
    return INFINITY;
  return si_greater(c->error_energy / (double)c->count / CELL_LIMIT,
                    c->largest / (c->impulsive ? 1 : SAMPLE_LIMIT));
}

static void weigh(const si_kernels *kernels, cell *c, double expected) {
  double squares[SI_CELL], scratch[SI_CELL];
  size_t count = 0;
  for (size_t k = 0; k < c->count; k++)
    if (c->weights[k] > 0)
      squares[count++] = c->errors[k] * c->errors[k];
  const double power =
      si_robust_variance(kernels, squares, count, 0, c->impulsive ? 0 : expected, scratch);
  const double usual = c->impulsive ? si_lesser(OWN_MARGIN * power, expected) : expected;
  const double variance = expected + excess(power, CELL_LIMIT * expected);
  const double limit = SAMPLE_LIMIT * si_greater(power, usual);
  for (size_t k = 0; k < c->count; k++)
    c->weights[k] *= expected / (variance + excess(c->errors[k] * c->errors[k], limit));
}

static void choose_weights(const si_workspace *work, const si_target_sums *sums, cell *c) {
  const si_judgement *judgement = &work->judgement;
  const si_fit_progress *at = &work->fit->at;
  if (!work->job->params->robust || c->measured == 0 || !(judgement->expected > 0) ||
      (c->first >= at->trusted_from && c->first < at->trusted_to))
    return;
  const double energy = judgement->first_sight ? c->energy : c->predicted_energy;
  const double power =
      si_lesser(energy / (double)c->measured, LOUDEST_TARGET * sums->energy / at->sums.frames);
  const double expected = judgement->expected + judgement->missed * power;
  if (suspicion_of(c) > expected)
    weigh(work->job->kernels, c, expected);
}

static void test_whiteness(const si_workspace *work, si_fit_target *target, const cell *c) {
  const double window = si_window_frames((unsigned)si_long_terms(&work->plan));
  const double power = si_greater(target->sums.variance, c->error_energy / SI_CELL / CELL_LIMIT);
  const double scale = power > 0 ? 1 / sqrt(power) : 0;
  for (size_t first = 0; first < c->count; first += SI_BLOCK) {
    const unsigned count = (unsigned)si_fewer(c->count - first, SI_BLOCK);
    si_whiteness_advance(&target->whiteness);
    double *room = si_whiteness_room(&target->whiteness);
    for (size_t k = 0; k < count; k++)
      room[k] = scale * c->weights[first + k] * c->errors[first + k];
    si_whiteness_update(&target->whiteness, work->job->kernels, count,
                        (double)(count * c->measured) / (double)c->count, window);
  }
}

/* Replaces the cell's working targets, and its predictions by what that adds to the errors. */
static void account(si_workspace *work, size_t o, const cell *c) {
  si_judgement *judgement = &work->judgement;
  si_target_sums *sums = &work->fit->targets[o].sums;
  const size_t at = o * work->plan.stored + (size_t)(c->first & (work->plan.stored - 1));
  const double *ramp = work->ramp + (judgement->to - 1 - c->first);
  const bool again = !judgement->first_sight;
  double *working = work->fit->working + at, *cell_weight = &work->fit->cell_weight[at / SI_CELL];
  double cost = 0, energy = 0, weight = 0, kept_energy = 0;
  for (size_t k = 0; k < c->count; k++) {
    const double fading = judgement->fading * *(ramp - k) * *(ramp - k);
    const double error = c->weights[k] * c->errors[k], now = c->predicted[k] + error;
    const double before = again ? working[k] : 0, old_error = again ? before - c->predicted[k] : 0;
    cost += fading * (error * error - old_error * old_error);
    energy += now * now - before * before;
    weight += c->weights[k];
    kept_energy += error * error;
    working[k] = now;
    c->predicted[k] = fading * (error - old_error);
  }
  judgement->kept += weight;
  judgement->kept_energy += kept_energy;
  weight = c->energy > 0 ? weight : 0; /* digital silence is no measurement of the noise */
  const double middle = *(ramp - c->count / 2);
  sums->weight += judgement->fading * middle * middle * (weight - (again ? *cell_weight : 0));
  sums->cost += cost;
  sums->energy += energy;
  *cell_weight = weight;
}

static void count_outliers(si_workspace *work, const cell *c) {
  size_t light = 0;
  for (size_t k = 0; k < c->count; k++)
    light += c->weights[k] < OUTLIER_WEIGHT;
  work->fit->at.outliers += light - (c->count - c->measured);
}

/* What shows that there was input before the first cell. Its errors alone do not: an onset is
 * broadband, and early in a sweep the taps are wrong in most bands. But no sound has arrived yet.
 */
static double onset_power(const cell *c) {
  double energy = 0;
  for (size_t k = 0; k < si_fewer(c->count, EARLY_FRAMES); k++)
    energy += c->y[k] * c->y[k];
  return fmin(c->error_energy / (double)c->count, energy / EARLY_FRAMES / CELL_LIMIT);
}

/* The task's elements are frames, from the start of the first one's cell. */
static void judge_cells(const si_task *task, size_t first, size_t end) {
  si_workspace *work = task->context;
  si_judgement *judgement = &work->judgement;
  const size_t o = task->index;
  const uint64_t origin = judgement->to - task->length;
  for (uint64_t start = origin + first; start < origin + end; start += SI_CELL) {
    cell c;
    c.first = start > judgement->from ? start : judgement->from;
    c.count = (size_t)((start + SI_CELL < origin + end ? start + SI_CELL : origin + end) - c.first);
    c.y = si_measured_at(work, o, c.first);
    c.predicted = work->line + 2 * work->plan.bins - (judgement->to - c.first);
    measure(&c);
    choose_weights(work, &work->fit->targets[o].sums, &c);
    if (judgement->first_sight)
      count_outliers(work, &c);
    if (judgement->tests_whiteness)
      test_whiteness(work, &work->fit->targets[o], &c);
    if (c.first == work->fit->at.first)
      work->fit->targets[o].onset_power = onset_power(&c);
    account(work, o, &c);
    judgement->measured += (double)c.measured;
    judgement->error_energy += c.error_energy;
    judgement->energy += c.energy;
    judgement->predicted_energy += c.predicted_energy;
    judgement->suspicion = si_greater(suspicion_of(&c), judgement->suspicion);
  }
}

void si_judge(void *context, unsigned target) {
  si_workspace *work = context;
  si_agenda *agenda = &work->agenda;
  si_judgement *judgement = &work->judgement;
  const size_t n = work->plan.taps, bins = work->plan.bins,
               at = target * si_long_terms(&work->plan);
  /* The errors of a Q part are those of the I part's twin frames, so they go to its gradient. */
  const size_t turned = target % work->plan.parts;
  double *gradient = work->fit->gradient + at - turned * si_long_terms(&work->plan);
  const size_t count = (size_t)(judgement->to - judgement->from);
  judgement->measured = judgement->kept = judgement->suspicion = 0;
  judgement->error_energy = judgement->kept_energy = judgement->energy =
      judgement->predicted_energy = 0;
  si_add_prediction(work, work->line, work->fit->taps + at);
  si_add_own_task(work, judge_cells, count + judgement->from % SI_CELL, target);
  si_add_zeros(agenda, 2 * bins - count, work->spare);
  si_add_copy(agenda, count, work->spare + 2 * bins - count, work->line + 2 * bins - count);
  si_add_forward(agenda, bins, work->spare);
  for (size_t i = 0; i < work->plan.inputs; i++) {
    si_add_task(agenda, si_product_task(agenda->kernels->correlate, bins, 0, work->images, 1,
                                        work->spare, work->window + i * 2 * bins));
    si_add_inverse(agenda, bins, work->images);
    si_add_combination(agenda, n, 1, gradient + (i ^ turned) * n, turned ? si_turn_sign(i) : 1,
                       work->images);
  }
}
