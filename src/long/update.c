/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/update.h"

#include "long/equations.h"
#include "long/solver.h"
#include "long/uncertainty.h"
#include "long/visits.h"
#include "long/weights.h"

/* This part of the share of the target that was lately not predicted is expected again. */
#define MISSED_AGAIN 0.3
/* An input's power may meet this many times the plant's mean gain. */
#define LARGEST_GAIN 2.0
/* Frames that bring this share of all that their bands have had cannot be judged by the others, and
 * if they were refused, nothing else would teach those bands. They are judged on a later visit. */
#define FRESH 0.4
/* Taps that were fitted to an input this much fainter than the next block's may be as much too
 * large, and the rounding of their errors would stay in the gradient for good. */
#define FAINT 1e-12
enum {
  BLOCK_STEPS = 4
};

/* Compares the latest N inputs' spectrum with what has been seen. A bin is novel if they are nearly
 * all of it, which the twelfth power of their share tells. */
static void measure_novelty(const si_task *task, size_t first, size_t end) {
  si_workspace *work = task->context;
  const size_t bins = work->plan.bins, input = task->index;
  const double *re = work->last_edge + input * 2 * bins, *im = re + bins;
  const double *seen = work->fit->seen + input * bins;
  const double energy = work->fit->at.sums.energy[input];
  /* An input that has been silent has a ridge in no unit. */
  const bool heard = work->fit->at.sums.peak[input] > 0;
  const double ridge = (heard ? work->fit->targets[0].sums.ridge[input] : 0) + FAINT * energy;
  double *restrict shares = work->line, *restrict novel = work->spare;
  double *restrict power = work->images + input * 2 * bins;
  if (!(energy > 0))
    return;
  for (size_t bin = first; bin < end; bin++) {
    power[bin] = re[bin] * re[bin] + im[bin] * im[bin];
    shares[bin] = power[bin] / (power[bin] + fabs(seen[bin]) + ridge);
    const double cube = shares[bin] * shares[bin] * shares[bin];
    novel[bin] = cube * cube * cube * cube * power[bin];
  }
  double leverage = 0, novelty = 0, fresh = 0, total = 0;
  for (size_t bin = first; bin < end; bin++) {
    leverage += shares[bin];
    novelty += novel[bin];
    fresh += shares[bin] * power[bin];
    total += power[bin];
  }
  work->judgement.leverage += leverage * (double)work->plan.taps / (double)(bins * bins);
  work->products[0] += novelty / energy;
  work->products[1] += total / energy;
  work->products[2] += fresh / energy;
}

static void add_seen(const si_task *task, size_t first, size_t end) {
  const si_workspace *work = task->context;
  const size_t bins = work->plan.bins;
  const double count = (double)(work->judgement.to - work->judgement.from);
  const double keep = pow(work->lambda, count), share = work->trust * count / (double)bins;
  const double *re = work->last_edge + 2 * bins * task->index, *im = re + bins;
  double *restrict seen = work->fit->seen + task->index * bins;
  for (size_t bin = first; bin < end; bin++)
    seen[bin] = keep * seen[bin] + share * (re[bin] * re[bin] + im[bin] * im[bin]);
}

static double missed_share(const si_target_sums *sums) {
  if (!(sums->recent_excess > 0 && sums->recent_energy > 0))
    return 0;
  return MISSED_AGAIN * fmin(1, sums->recent_excess / sums->recent_energy);
}

static void note_alignment(void *context, unsigned o) {
  si_workspace *work = context;
  const double *products = work->products;
  work->fit->targets[o].alignment =
      si_finite_or_zero(products[0] / (sqrt(products[1]) * sqrt(products[2])));
}

/* Whether the block's weighted errors, which are in `line`, lie where the taps have been going. */
static void add_alignment(si_workspace *work, unsigned o) {
  const size_t count = (size_t)(work->judgement.to - work->judgement.from);
  const double *errors = work->line + 2 * work->plan.bins - count;
  const double *slopes = work->spare + 2 * work->plan.bins - count;
  work->products[0] = work->products[1] = work->products[2] = 0;
  si_add_prediction(work, work->spare, work->fit->trend + o * si_long_terms(&work->plan));
  si_add_dot(&work->agenda, count, &work->products[0], 1, errors, slopes);
  si_add_dot(&work->agenda, count, &work->products[1], 1, errors, errors);
  si_add_dot(&work->agenda, count, &work->products[2], 1, slopes, slopes);
  si_then(work, note_alignment, o);
}

static void note_block(void *context, unsigned o) {
  si_workspace *work = context;
  const si_judgement *judgement = &work->judgement;
  si_fit_target *target = &work->fit->targets[o];
  si_target_sums *sums = &target->sums;
  const double measured = fmax(judgement->measured, 1), trust = judgement->kept / measured;
  const double keep = 1 - judgement->kept / (double)work->plan.bins;
  const double mean_power = sums->energy / work->fit->at.sums.frames;
  target->error_power = judgement->error_energy / measured;
  target->kept_power = judgement->kept_energy / measured;
  target->power = judgement->energy / measured;
  target->predicted_power = judgement->predicted_energy / measured;
  if (judgement->expected > 0)
    target->expected = judgement->expected + judgement->novelty * target->power;
  sums->recent_excess =
      keep * sums->recent_excess + judgement->kept_energy - judgement->kept * sums->variance;
  sums->recent_energy =
      keep * sums->recent_energy + judgement->kept * (trust * target->power + mean_power);
  work->trust += judgement->kept / (double)(judgement->to - judgement->from) / work->plan.targets;
  if (work->job->params->tunes_memory)
    add_alignment(work, o);
}

static void first_sight(void *context, unsigned o) {
  si_workspace *work = context;
  si_judgement *judgement = &work->judgement;
  si_fit_target *target = &work->fit->targets[o];
  const si_target_sums *sums = &target->sums;
  const bool fresh = work->fit->at.freshness > FRESH;
  const double novel_power = LARGEST_GAIN * judgement->novel_energy * sums->energy;
  judgement->expected = sums->variance > 0 && !fresh
                            ? sums->variance * (1 + judgement->leverage) + novel_power + target->lag
                            : 0;
  /* A target that has been digitally silent under such input is expected to stay so. */
  target->expected = sums->energy > 0 || fresh ? INFINITY : 0;
  judgement->missed = missed_share(sums) + judgement->novelty;
  si_then(work, si_judge, o);
  si_then(work, note_block, o);
}

static void judge_block(void *context, unsigned unused) {
  si_workspace *work = context;
  const double bins = (double)work->plan.bins;
  (void)unused;
  work->judgement.novelty = si_finite_or_zero(work->products[0] / work->products[1]);
  work->judgement.novel_energy = work->products[0] / (bins * bins * work->plan.inputs);
  /* The block's first frames also reach back to inputs that have just left the latest N. */
  const double freshness = work->products[2] / work->products[1];
  work->fit->at.freshness = fmax(freshness, work->fit->at.latest_freshness);
  work->fit->at.latest_freshness = freshness;
  work->trust = 0;
  for (unsigned o = 0; o < work->plan.targets; o++)
    si_then(work, first_sight, o);
  for (unsigned i = 0; i < work->plan.inputs; i++)
    si_add_own_task(work, add_seen, work->plan.bins, i);
}

static void fade(si_workspace *work, size_t count) {
  si_fit *fit = work->fit;
  si_input_sums *sums = &fit->at.sums;
  const size_t model = work->plan.targets * si_long_terms(&work->plan);
  const double keep = pow(work->lambda, (double)count), frames = (double)count;
  fit->at.faded += frames * log(work->lambda);
  sums->span = keep * sums->span + sqrt(keep) * frames;
  sums->squared_span = keep * keep * sums->squared_span + keep * frames;
  sums->frames += frames;
  for (size_t o = 0; o < work->plan.targets; o++) {
    fit->targets[o].sums.cost *= keep;
    fit->targets[o].sums.weight *= keep;
  }
  if (keep == 1)
    return;
  si_add_combination(&work->agenda, model, keep, fit->gradient, 0, NULL);
  /* The centre follows the taps, so that silence does not pull them to zero. */
  si_add_combination(&work->agenda, model, keep, fit->centre, 1 - keep, fit->taps);
}

static void take_in(void *context, unsigned count) {
  si_workspace *work = context;
  si_fit *fit = work->fit;
  const uint64_t from = fit->at.end;
  fit->at.end += count;
  work->judgement = (si_judgement){from, fit->at.end, .first_sight = true, .fading = 1};
  work->products[0] = work->products[1] = work->products[2] = 0;
  fade(work, count);
  fit->chunks[si_chunk_slot(&work->plan, from)] = (si_chunk){fit->at.end, .faded = fit->at.faded};
  si_mark_unjudged(&work->plan, fit, from);
  si_equations_extend(work, count);
  si_add_window(work, fit->at.end);
  for (unsigned i = 0; i < work->plan.inputs; i++)
    si_add_own_task(work, measure_novelty, work->plan.bins, i);
  si_then(work, judge_block, 0);
}

static void begin(void *context, unsigned count) {
  si_workspace *work = context;
  if (!work->fit->at.begun)
    si_equations_begin(work);
  work->fit->at.begun = true;
  si_then(work, take_in, count);
}

static void drop_faint_past(void *context, unsigned input) {
  si_workspace *work = context;
  si_fit *fit = work->fit;
  const double before = fit->at.sums.energy[input], *start = work->job->start.coefficients;
  if (before > 0 && before < FAINT * work->products[0])
    si_fit_restart(fit, work, fit->at.end, start, start);
  work->products[0] = 0;
}

void si_add_frames(si_workspace *work, uint64_t end) {
  const uint64_t from = work->fit->at.end;
  const size_t count = si_fewer((size_t)(end - from), work->plan.bins - from % work->plan.bins);
  work->products[0] = 0;
  for (unsigned i = 0; i < work->plan.inputs; i++) {
    si_add_inputs(work, work->line, i, from + count, count);
    si_add_dot(&work->agenda, count, &work->products[0], 1, work->line, work->line);
    si_then(work, drop_faint_past, i);
  }
  si_then(work, begin, (unsigned)count);
}

static void solve_briefly(void *context, unsigned o) {
  si_workspace *work = context;
  work->descent = (si_descent){.steps = BLOCK_STEPS};
  si_then(work, si_improve_taps, o);
}

void si_improve_fit(void *context, unsigned unused) {
  si_workspace *work = context;
  (void)unused;
  si_then(work, si_visit_one, 0);
  for (unsigned o = 0; o < work->plan.targets; o++)
    si_then(work, solve_briefly, o);
  if (work->fit->at.end % work->plan.bins == 0)
    si_add_variances(work);
}
