/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/pass.h"

#include "kernels/simd.h"

#include <string.h>

/* The step of the median's tracker. A burst of 20 deviations stays an outlier for 30 frames. */
#define SCALE_STEP 1.05
#define MEDIAN_OF_SIZES 0.6745
/* Of a feedback term, for a difference quotient: far above the error of the poles. */
#define NUDGE 1e-5
/* An output ten deviations from its mean is no guess at the state. */
#define WILD_SQUARE 100.0
/* A coarse sensor's next step is no outlier. */
#define STEPS_SQUARED 2.25
/* With a deviation of 10 steps, three values in a row are equal once in 1000. */
#define FINE_STEPS_SQUARED 100.0

void si_bench_place(si_bench *bench, const si_form *form, sysident_isa isa, si_arena *arena) {
  const uint64_t rows = (uint64_t)SI_BLOCK * form->outputs;
  bench->form = form;
  bench->kernels = SI_PICK_KERNELS(si_plant_kernels, isa);
  si_dynamics_place(&bench->dynamics, form, arena);
  bench->white = si_arena_take(arena, rows * form->stride, sizeof(double));
  bench->weights = si_arena_take(arena, rows, sizeof(double));
  bench->driven = si_arena_take(arena, rows, sizeof(double));
  bench->mirrored = si_arena_take(arena, form->stride, sizeof(double));
  const uint64_t feedback = (uint64_t)form->outputs * form->outputs * form->order;
  bench->slopes = si_arena_take(arena, feedback * feedback, sizeof(double));
  bench->nudged = si_arena_take(arena, form->stride, sizeof(double));
  bench->gram = si_arena_take(arena, (uint64_t)form->stride * form->stride, sizeof(double));
}

void si_pass_place(si_pass *pass, const si_bench *bench, si_arena *arena) {
  const si_form *form = bench->form;
  const uint64_t rows = (uint64_t)(form->depth + SI_BLOCK) * form->outputs;
  pass->bench = bench;
  si_plant_place(&pass->plant, form, arena);
  si_sums_place(&pass->sums, form, arena);
  pass->samples = si_arena_take(arena, rows, sizeof(si_sample));
  pass->rows = si_arena_take(arena, rows * form->stride, sizeof(double));
  pass->filtered = si_arena_take(arena, rows * form->stride, sizeof(double));
}

/* The samples of the history, and so the index of a block's first. */
static size_t kept(const si_form *form) {
  return (size_t)form->depth * form->outputs;
}

static void keep_history(si_pass *pass, const si_pass *from, size_t first) {
  const si_form *form = pass->bench->form;
  const size_t size = kept(form) * form->stride * sizeof(double);
  memmove(pass->samples, from->samples + first, kept(form) * sizeof(si_sample));
  if (pass->gathers == SI_GATHER_NOTHING)
    return;
  memmove(pass->rows, from->rows + first * form->stride, size);
  memmove(pass->filtered, from->filtered + first * form->stride, size);
}

void si_pass_follow(si_pass *pass, const si_pass *other) {
  si_plant_copy(pass->bench->form, &pass->plant, &other->plant);
  pass->age = other->age;
  pass->trusted = other->trusted;
  keep_history(pass, other, 0);
}

void si_pass_archive(si_pass *pass, si_archive *archive) {
  const si_form *form = pass->bench->form;
  si_plant_archive(form, &pass->plant, archive);
  si_archive_count(archive, &pass->age, form->history + SI_YOUNG_FRAMES);
  for (size_t i = 0; i < kept(form); i++)
    SI_ARCHIVE_STRUCT(archive, &pass->samples[i]);
  if (pass->gathers == SI_GATHER_NOTHING)
    return;
  si_sums_archive(form, &pass->sums, archive);
  si_archive_reals(archive, pass->rows, kept(form) * form->stride);
  si_archive_reals(archive, pass->filtered, kept(form) * form->stride);
}

/* The start of a segment */

static void clear_history(si_pass *pass) {
  const si_form *form = pass->bench->form;
  for (size_t i = 0; i < kept(form); i++) {
    const si_scales *scales = &pass->plant.scales[i % form->outputs];
    pass->samples[i] = (si_sample){.doubt = scales->noise / scales->innovation,
                                   .scale = MEDIAN_OF_SIZES * sqrt(scales->innovation)};
  }
  memset(pass->rows, 0, kept(form) * form->stride * sizeof(double));
  memset(pass->filtered, 0, kept(form) * form->stride * sizeof(double));
}

/* The state before `row` is guessed from the outputs. A slow plant would take their noise for a
 * slope, so a step that is within the noise is left out. */
static void begin_free(si_pass *pass, const si_record *record, size_t row) {
  const si_form *form = pass->bench->form;
  clear_history(pass);
  pass->trusted = form->order;
  for (size_t o = 0; o < form->outputs; o++) {
    const si_scales *scales = &pass->plant.scales[o];
    const double least = SI_OUTLIER_DEVIATIONS * sqrt(scales->noise);
    double measured = scales->mean, guess = 0;
    for (size_t back = 0; back < form->order; back++) {
      const size_t at = kept(form) - (back + 1) * form->outputs + o;
      const double y = si_record_output(form, record, row - 1 - back, o);
      if (si_record_trusts(form, record, row - 1 - back, o) &&
          (y - scales->mean) * (y - scales->mean) < WILD_SQUARE * scales->signal)
        measured = y;
      else
        pass->trusted = si_min(pass->trusted, (unsigned)back);
      guess = back == 0 || fabs(measured - guess) > least ? measured : guess;
      pass->samples[at].measured = measured;
      pass->samples[at].simulated = guess;
      pass->rows[at * form->stride + form->state_at + o * form->order + back] = 1;
    }
  }
}

static void begin_at_rest(si_pass *pass, const double *inputs) {
  const si_form *form = pass->bench->form;
  const si_dynamics *dynamics = &pass->bench->dynamics;
  const size_t m = form->outputs, taps = (size_t)form->inputs * form->taps;
  const double *h = pass->plant.theta + SI_PLANT_COLUMN;
  clear_history(pass);
  si_dynamics_invert(dynamics, h);
  for (size_t i = 0; i < kept(form); i++)
    pass->samples[i].simulated = pass->samples[i].measured =
        i < m ? si_dynamics_level(dynamics, h, inputs, i) : pass->samples[i - m].simulated;
  for (size_t term = 0; term < form->terms; term++) {
    const double value = term < taps ? inputs[term / form->taps]
                         : term < taps + m * form->order
                             ? pass->samples[(term - taps) / form->order].simulated
                             : 1;
    for (size_t i = 0; i < kept(form); i++)
      for (size_t j = 0; j < m; j++)
        pass->rows[i * form->stride + si_term_column(form, j, term)] =
            dynamics->inverse[i % m * m + j] * value;
  }
  pass->age = form->history + SI_YOUNG_FRAMES;
}

/* A block */

/* Writes the inputs and the constant of a block's regressors for one output, and their part of h x
 * to `sums`. Before row 0, inputs are as in it. */
static void drive(si_pass *pass, const si_record *record, size_t from, size_t count, size_t o,
                  double *restrict sums) {
  const si_form form = *pass->bench->form;
  const size_t step = (size_t)form.outputs * form.stride, column = si_term_column(&form, o, 0);
  const double *h = pass->plant.theta + column;
  double *restrict x = pass->rows + (kept(&form) + o) * form.stride + column;
  for (size_t k = 0; k < count; k++)
    sums[k] = form.constant ? h[form.terms - 1] : 0;
  for (size_t k = 0; k < count && form.constant; k++)
    x[k * step + form.terms - 1] = 1;
  for (size_t input = 0; input < form.inputs; input++) {
    for (size_t tap = 0; tap < form.taps; tap++, x++) {
      const double *u = record->values + input, gain = *h++;
      size_t k = 0;
      for (; k < count && from + k < tap; k++)
        sums[k] += gain * (x[k * step] = *u);
      for (; k < count; k++)
        sums[k] += gain * (x[k * step] = u[(from + k - tap) * form.channels]);
    }
  }
}

/* Writes the past outputs of a row, whose samples are `now`, to x, and returns `sum` plus their
 * part of h x. */
SI_INLINE double feed_back(const si_form *form, const si_sample *now, unsigned criterion,
                           double sum, const double *h, double *x) {
  for (size_t o = 0; o < form->outputs; o++) {
    const si_sample *past = now + o;
    for (size_t back = 0; back < form->order; back++) {
      past -= form->outputs;
      sum += *h++ * (criterion == SI_EQUATION_ERROR ? past->measured : past->simulated);
      *x++ = criterion <= SI_STEIGLITZ_MCBRIDE ? past->measured : past->simulated;
    }
  }
  return sum;
}

static bool is_outlier(const si_pass *pass, const si_scales *scales, double error, double doubt,
                       si_sample *now) {
  const double size = fabs(error) / sqrt(doubt), local = now->scale / MEDIAN_OF_SIZES;
  const bool young = pass->age < pass->bench->form->history + SI_YOUNG_FRAMES;
  const double variance =
      si_greater(local * local, scales->innovation) + (young ? scales->signal : 0);
  now->scale = si_greater(size > now->scale ? now->scale * SCALE_STEP : now->scale / SCALE_STEP,
                          MEDIAN_OF_SIZES * sqrt(scales->innovation));
  return size * size > SI_OUTLIER_DEVIATIONS * SI_OUTLIER_DEVIATIONS * variance &&
         error * error > STEPS_SQUARED * scales->step;
}

/* A sensor that has dropped out repeats one value, which noise far above its step would not. */
static bool is_stuck(const si_form *form, const si_record *record, size_t row, size_t o,
                     const si_scales *scales) {
  const double y = si_record_output(form, record, row, o);
  return row >= 2 && y == si_record_output(form, record, row - 1, o) &&
         (record->outliers[(row - 1) * form->outputs + o] ||
          y == si_record_output(form, record, row - 2, o)) &&
         FINE_STEPS_SQUARED * scales->step < scales->innovation;
}

/* A prediction of v that stands in for it. A sharp noise model that is fed its own predictions,
 * with a measurement now and then, can diverge, and all later outputs would be outliers. */
static double bounded(double expected, const si_scales *scales, const si_sample *before) {
  const double most = si_greater(SI_OUTLIER_DEVIATIONS * sqrt(scales->noise), fabs(before->noise));
  return si_lesser(si_greater(expected, -most), most);
}

/* Takes in one output of a row, whose s is known. Returns the weight of its error, and writes that.
 */
SI_INLINE double measure(si_pass *pass, const si_form *form, const si_record *record, size_t row,
                         size_t o, si_sample *now, double *residual) {
  const si_plant *plant = &pass->plant;
  const si_scales *scales = &plant->scales[o];
  const size_t m = form->outputs, at = row * m + o;
  const bool whitens = plant->criterion == SI_PREDICTION_ERROR;
  double expected = 0, doubt = 1;
  for (size_t back = whitens || pass->gathers != SI_GATHER_NORMAL ? plant->lags : 0; back-- > 0;) {
    const double d = plant->theta[si_noise_column(form, o, back)];
    const si_sample *past = now - (back + 1) * m;
    expected += d * past->noise;
    doubt += d * d * past->doubt;
  }
  if (doubt > 1)
    doubt = si_lesser(doubt, si_greater(scales->noise / scales->innovation, 1));
  const double y = si_record_output(form, record, row, o);
  const double v = y - now->simulated, e = v - expected;
  now->scale = (now - m)->scale;
  if (pass->screens)
    record->outliers[at] =
        (is_stuck(form, record, row, o, scales) ||
         (!isnan(y) && is_outlier(pass, scales, e, doubt, now))) &&
        !(plant->misfit && fabs(v) < SI_OUTLIER_DEVIATIONS * sqrt(scales->noise));
  if (pass->predictions)
    pass->predictions[at] = now->simulated + expected;
  if (pass->simulation)
    pass->simulation[at] = now->simulated;

  const bool trusted = !isnan(y) && !record->outliers[at];
  const bool scored =
      trusted && (plant->criterion != SI_EQUATION_ERROR || pass->trusted >= form->order);
  now->measured = trusted ? y : (now - m)->measured;
  now->noise = scored ? v : bounded(expected, scales, now - m);
  now->doubt = trusted ? 0 : doubt;
  now->error = !scored ? 0 : doubt > 1 ? e / sqrt(doubt) : e;
  *residual = !scored ? 0 : whitens ? e : v;
  return !scored ? 0 : whitens && doubt > 1 ? 1 / doubt : 1;
}

/* The observer */

static size_t feedback_count(const si_form *form) {
  return (size_t)form->outputs * form->outputs * form->order;
}

/* Of the terms of A, which are numbered [output][output][lag]. */
static size_t feedback_column(const si_form *form, size_t index) {
  const size_t each = (size_t)form->outputs * form->order;
  return si_term_column(form, index / each, si_feedback_term(form, 0, index % each));
}

/* Writes A* for the plant with one column nudged. */
static void mirror_into(const si_pass *pass, size_t column, double nudge, double *theta) {
  memcpy(theta, pass->plant.theta, pass->bench->form->stride * sizeof *theta);
  theta[column] += nudge;
  si_dynamics_stabilise(&pass->bench->dynamics, pass->plant.scales, theta + SI_PLANT_COLUMN);
}

/* A batch fit finds the same plant without them, but its covariance does not. */
static bool needs_slopes(const si_pass *pass) {
  return pass->gathers >= SI_GATHER_CORRELATIONS;
}

static void prepare_observer(const si_pass *pass) {
  const si_bench *bench = pass->bench;
  const si_form *form = bench->form;
  const si_scales *scales = pass->plant.scales;
  const size_t count = feedback_count(form), m = form->outputs;
  mirror_into(pass, 0, 0, bench->mirrored);
  for (size_t j = 0; j < count && needs_slopes(pass); j++) {
    const size_t pair = j / form->order;
    const double nudge = NUDGE * sqrt(scales[pair / m].unit / scales[pair % m].unit);
    mirror_into(pass, feedback_column(form, j), nudge, bench->nudged);
    for (size_t k = 0; k < count; k++) {
      const size_t column = feedback_column(form, k);
      bench->slopes[k * count + j] =
          (k == j) - (bench->nudged[column] - bench->mirrored[column]) / nudge;
    }
  }
}

/* Returns one output's row of (A - A*) v, and adds its slopes to that output's sensitivities. */
static double correction(const si_pass *pass, const si_sample *now, size_t output, double *row) {
  const si_bench *bench = pass->bench;
  const si_form *form = bench->form;
  const size_t m = form->outputs, each = m * form->order, count = feedback_count(form);
  double sum = 0;
  for (size_t i = 0, k = output * each; i < each; i++, k++) {
    const double v = (now + i / form->order - (i % form->order + 1) * m)->noise;
    const size_t column = feedback_column(form, k);
    sum += (pass->plant.theta[column] - bench->mirrored[column]) * v;
    for (size_t j = 0; j < count && needs_slopes(pass); j++)
      row[feedback_column(form, j)] += bench->slopes[k * count + j] * v;
  }
  return sum;
}

/* Leaves each output's regressor in its row of sensitivities, and its residual in column 0 of
 * `white`. */
SI_INLINE void simulate(si_pass *pass, const si_record *record, unsigned from, unsigned count,
                        unsigned outputs) {
  const si_bench *bench = pass->bench;
  si_form form = *bench->form;
  form.outputs = outputs;
  const size_t m = form.outputs;
  double *driven = bench->driven;
  const unsigned criterion = pass->plant.criterion;
  for (size_t o = 0; o < m; o++)
    drive(pass, record, from, count, o, driven + o * SI_BLOCK);
  for (size_t k = 0; k < count; k++) {
    si_sample *now = pass->samples + kept(&form) + k * m;
    double *rows = pass->rows + (kept(&form) + k * m) * form.stride;
    bool trusted = true;
    for (size_t o = 0; o < m; o++) {
      const size_t column = si_term_column(&form, o, si_feedback_term(&form, 0, 0));
      const double sum = feed_back(&form, now, criterion, driven[o * SI_BLOCK + k],
                                   pass->plant.theta + column, rows + o * form.stride + column);
      now[o].simulated =
          pass->plant.observed ? sum + correction(pass, now, o, rows + o * form.stride) : sum;
      bench->weights[k * m + o] = measure(pass, &form, record, from + k, o, now + o,
                                          bench->white + (k * m + o) * form.stride);
      trusted &= now[o].doubt == 0;
    }
    pass->trusted = trusted ? si_min(pass->trusted + 1, form.order) : 0;
    pass->age = si_min(pass->age + 1, form.history + SI_YOUNG_FRAMES);
  }
}

static void correlate(si_pass *pass, unsigned count) {
  const si_form *form = pass->bench->form;
  const size_t m = form->outputs;
  for (size_t o = 0; o < m; o++) {
    si_tally tally = pass->sums.tallies[o];
    for (size_t k = 0; k < count; k++) {
      const si_sample *now = pass->samples + kept(form) + k * m + o;
      for (size_t lag = 0; lag <= SYSIDENT_NOISE_LAGS; lag++) {
        tally.noise[lag] += now->noise * (now - lag * m)->noise;
        tally.innovations[lag] += now->error * (now - lag * m)->error;
      }
    }
    pass->sums.tallies[o] = tally;
  }
}

/* Completes the weights with the units and the forgetting. Returns how many errors are scored. */
static double weigh(si_pass *pass, double lambda, unsigned count) {
  const si_bench *bench = pass->bench;
  const size_t m = bench->form->outputs;
  double errors = 0;
  if (lambda < 1)
    si_sums_forget(bench->form, &pass->sums, pow(lambda, count));
  for (size_t o = 0; o < m; o++) {
    const double inverse = 1 / pass->plant.scales[o].unit;
    double share = 1, frames = 0, cost = 0;
    for (size_t k = count; k-- > 0; share *= lambda) {
      double *weight = bench->weights + k * m + o;
      const double error = bench->white[(k * m + o) * bench->form->stride];
      frames += *weight > 0 ? share : 0;
      cost += *weight * share * error * error;
      *weight *= share * inverse;
    }
    pass->sums.tallies[o].frames += frames;
    pass->sums.tallies[o].cost += cost;
    errors += frames;
  }
  return errors;
}

static void add_noise_terms(const si_pass *pass, unsigned count) {
  const si_form *form = pass->bench->form;
  const size_t m = form->outputs;
  for (size_t o = 0; o < m; o++)
    for (size_t r = o; r < count * m; r += m)
      for (size_t back = 0; back < pass->plant.lags; back++)
        pass->bench->white[r * form->stride + si_noise_column(form, o, back)] =
            pass->samples[kept(form) + r - (back + 1) * m].noise;
}

static void add_levels(const si_pass *pass, size_t count) {
  const si_form *form = pass->bench->form;
  const size_t end = form->noise_at;
  for (size_t o = 0; o < form->outputs; o++) {
    double *restrict level = pass->levels + o * si_level_stride(form);
    for (size_t r = o; r < count; r += form->outputs) {
      if (!(pass->bench->weights[r] > 0))
        continue;
      const double *row = pass->rows + (kept(form) + r) * form->stride;
      for (size_t column = SI_PLANT_COLUMN; column < end; column++)
        level[column] += row[column];
      level[SI_RESIDUAL_COLUMN] += pass->samples[kept(form) + r].noise;
      level[form->stride]++;
    }
  }
}

static void add_meat(si_pass *pass, const si_rows_job *job) {
  const si_bench *bench = pass->bench;
  const si_form *form = bench->form;
  const size_t first = kept(form) * form->stride, count = (size_t)job->frames * form->outputs;
  bench->kernels->colour(job, pass->plant.lags, pass->rows + first, bench->weights,
                         pass->filtered + first);
  for (size_t r = 0; r < count; r++) {
    const si_scales *scales = &pass->plant.scales[r % form->outputs];
    bench->weights[r] *= scales->innovation / scales->noise;
  }
  bench->kernels->add_gram(pass->filtered + first, bench->weights, count, job->width, form->stride,
                           pass->sums.meat);
}

static void gather(si_pass *pass, double lambda, unsigned frames) {
  const si_bench *bench = pass->bench;
  const si_form *form = bench->form;
  const si_plant *plant = &pass->plant;
  const size_t first = kept(form) * form->stride, count = (size_t)frames * form->outputs;
  const size_t cells = (size_t)form->stride * form->stride;
  const si_rows_job job = {form, plant->observed ? bench->mirrored : plant->theta, frames,
                           si_round_up(si_plant_columns(form, plant), SI_TILE)};
  const bool whitens = plant->criterion == SI_PREDICTION_ERROR;
  if (plant->criterion != SI_EQUATION_ERROR)
    bench->kernels->recur(&job, pass->rows + first);
  if (whitens)
    add_noise_terms(pass, frames);
  if (pass->levels)
    add_levels(pass, count);
  bench->kernels->whiten(&job, whitens ? plant->lags : 0, pass->rows + first, bench->weights,
                         pass->filtered + first, bench->white);
  const double errors = weigh(pass, lambda, frames);
  const bool watches = pass->gathers == SI_GATHER_WATCHES;
  double *gram = watches ? memset(bench->gram, 0, cells * sizeof(double)) : pass->sums.gram;
  bench->kernels->add_gram(bench->white, bench->weights, count, job.width, form->stride, gram);
  for (size_t i = 0; watches && i < cells; i++)
    pass->sums.gram[i] += gram[i];
  if (watches)
    si_sums_add_watched(form, &pass->sums, gram, frames, errors);
  if (pass->gathers < SI_GATHER_CORRELATIONS)
    return;
  correlate(pass, frames);
  if (plant->criterion == SI_OUTPUT_ERROR)
    add_meat(pass, &job);
}

static void run_block(si_pass *pass, const si_record *record, unsigned from, unsigned count) {
  const si_form *form = pass->bench->form;
  const size_t size = (size_t)count * form->outputs * form->stride * sizeof(double);
  if (pass->gathers) {
    memset(pass->rows + kept(form) * form->stride, 0, size);
    memset(pass->bench->white, 0, size);
  }
  if (form->outputs == 1) /* the usual case gets code of its own */
    simulate(pass, record, from, count, 1);
  else
    simulate(pass, record, from, count, form->outputs);
  if (pass->gathers)
    gather(pass, record->lambda, count);
  keep_history(pass, pass, (size_t)count * form->outputs);
}

/* A row that has no prediction. */
static void pass_over(si_pass *pass, const si_record *record, size_t row) {
  const si_form *form = pass->bench->form;
  for (size_t at = row * form->outputs; at < (row + 1) * form->outputs; at++) {
    if (pass->predictions)
      pass->predictions[at] = NAN;
    if (pass->simulation)
      pass->simulation[at] = NAN;
  }
  if (pass->gathers && record->lambda < 1)
    si_sums_forget(form, &pass->sums, record->lambda);
}

unsigned si_pass_reach(const si_pass *pass, const si_record *record, unsigned from, unsigned to) {
  const size_t inputs = pass->bench->form->inputs, channels = pass->bench->form->channels;
  if (from < record->assumed && !pass->plant.at_rest)
    return from;
  for (unsigned row = from; row < to; row++)
    for (size_t input = 0; input < inputs; input++)
      if (isnan(record->values[row * channels + input]))
        return row;
  return to;
}

void si_pass_break(si_pass *pass) {
  const si_form *form = pass->bench->form;
  if (pass->gathers && pass->age > form->history && pass->plant.criterion != SI_EQUATION_ERROR)
    si_sums_drop_state(form, &pass->sums, pass->gathers);
  for (size_t o = 0; o < form->outputs && pass->levels; o++)
    memset(pass->levels + o * si_level_stride(form) + form->state_at, 0,
           (form->noise_at - form->state_at) * sizeof(double));
  pass->age = 0;
}

void si_pass_advance(si_pass *pass, const si_record *record, unsigned from, unsigned to) {
  const si_form *form = pass->bench->form;
  if (pass->plant.observed)
    prepare_observer(pass);
  while (from < to) {
    unsigned count = si_pass_reach(pass, record, from, si_min(from + SI_BLOCK, to)) - from;
    if (count == 0) {
      si_pass_break(pass);
      pass_over(pass, record, from++);
      continue;
    }
    if (from == 0 && record->from_start && pass->plant.at_rest)
      begin_at_rest(pass, record->values);
    else if (pass->age == 0 && form->history == 0)
      clear_history(pass);
    for (; count > 0 && pass->age < form->history; count--) {
      pass_over(pass, record, from++);
      if (++pass->age == form->history)
        begin_free(pass, record, from);
    }
    if (count > 0)
      run_block(pass, record, from, count);
    from += count;
  }
}

void si_pass_move(si_pass *pass, const double *step) {
  const si_form *form = pass->bench->form;
  si_plant_add(form, &pass->plant, step, 1);
  for (size_t i = 0; i < kept(form); i++) {
    double moved = 0;
    for (size_t column = SI_PLANT_COLUMN; column < form->noise_at; column++)
      moved += pass->rows[i * form->stride + column] * step[column];
    pass->samples[i].simulated += moved;
    pass->samples[i].noise -= pass->samples[i].doubt == 0 ? moved : 0;
  }
}
