/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/update.h"

#include "long/coherence.h"
#include "long/equations.h"
#include "long/solver.h"
#include "long/uncertainty.h"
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
/* A reading is solved until the cost can fall by no more than this share of the noise's part. */
#define READING_TOLERANCE 1e-6
/* Weights have converged when a round changes the noise by less than this share. */
#define SETTLED_NOISE 1e-3
/* Annealing lowers the error power that it tolerates by this factor, down to this times the noise.
 */
#define COOLING 0.5
#define LEAST_TOLERATED 4.0

enum {
  BLOCK_STEPS = 4,
  READING_STEPS = 60, /* in each round */
  /* The last solves may take this many steps times bins. Music at a high SNR needs hundreds of
   * steps without a restart, which a short fit can afford. */
  LAST_SOLVE_WORK = 1 << 21,
  ANNEALING_STEPS = 8,
  MOST_COOLINGS = 30,
  FEWEST_ROUNDS = 3,
  MOST_ROUNDS = 12,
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

static void mark_unjudged(const si_long_plan *plan, si_fit *fit, uint64_t frame) {
  for (size_t o = 0; o < plan->targets; o++)
    fit->suspicion[si_chunk_slot(plan, frame) * plan->targets + o] = INFINITY;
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
  mark_unjudged(&work->plan, fit, from);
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

static void add_frames(si_workspace *work, uint64_t end) {
  const size_t count = (size_t)(end - work->fit->at.end);
  work->products[0] = 0;
  for (unsigned i = 0; i < work->plan.inputs; i++) {
    si_add_inputs(work, work->line, i, end, count);
    si_add_dot(&work->agenda, count, &work->products[0], 1, work->line, work->line);
    si_then(work, drop_faint_past, i);
  }
  si_then(work, begin, (unsigned)count);
}

static double *suspicion_of(const si_workspace *work, uint64_t frame, size_t o) {
  return &work->fit->suspicion[si_chunk_slot(&work->plan, frame) * work->plan.targets + o];
}

static bool is_doubtful(const si_workspace *work, uint64_t frame, size_t o) {
  const double variance = work->fit->targets[o].sums.variance;
  return variance > 0 && *suspicion_of(work, frame, o) > variance;
}

static bool has_doubt(const si_workspace *work, uint64_t frame) {
  for (size_t o = 0; o < work->plan.targets; o++)
    if (is_doubtful(work, frame, o))
      return true;
  return false;
}

static void note_suspicion(void *context, unsigned o) {
  si_workspace *work = context;
  const double suspicion = work->judgement.suspicion;
  *suspicion_of(work, work->judgement.from, o) =
      work->job->params->robust || isinf(suspicion) ? suspicion : 0;
}

static void judge_again(void *context, unsigned o) {
  si_workspace *work = context;
  const si_target_sums *sums = &work->fit->targets[o].sums;
  work->judgement.expected =
      fmax(sums->variance + work->fit->targets[o].lag, work->fit->targets[o].tolerated);
  /* Distortion, and a response that outlasts the taps, grow with the target. */
  work->judgement.missed = sums->variance * work->fit->at.sums.frames / sums->energy;
  si_then(work, si_judge, o);
  si_then(work, note_suspicion, o);
  if (work->judgement.tests_whiteness)
    si_then(work, si_measure_bands, o);
}

/* `start` is a chunk's first frame. */
static void add_visit(si_workspace *work, uint64_t start) {
  si_fit_progress *at = &work->fit->at;
  si_chunk *chunk = &work->fit->chunks[si_chunk_slot(&work->plan, start)];
  const uint64_t end = start + work->plan.bins;
  chunk->visited = at->end;
  work->judgement =
      (si_judgement){start > at->first ? start : at->first, end < at->end ? end : at->end,
                     .tests_whiteness = !chunk->tested, .fading = exp(at->faded - chunk->faded)};
  chunk->tested = true;
  si_add_window(work, work->judgement.to);
  for (unsigned o = 0; o < work->plan.targets; o++)
    if (is_doubtful(work, start, o))
      si_then(work, judge_again, o);
}

/* Its window must outlast the two blocks that are recorded before the work is done. */
static uint64_t oldest_chunk(const si_workspace *work, const si_fit *fit) {
  const uint64_t bins = work->plan.bins, reach = work->plan.stored - 4 * bins;
  const uint64_t first = fit->at.end - fit->at.first > reach ? fit->at.end - reach : fit->at.first;
  return first / bins * bins;
}

/* Visits the doubtful chunk that has waited longest. The model needs some frames after a chunk to
 * judge it any better than it did. */
static void visit_one(void *context, unsigned unused) {
  si_workspace *work = context;
  const si_fit *fit = work->fit;
  const uint64_t bins = work->plan.bins;
  uint64_t chosen = 0, earliest = UINT64_MAX;
  (void)unused;
  for (uint64_t start = oldest_chunk(work, fit); start + bins + bins / 2 <= fit->at.end;
       start += bins) {
    const uint64_t visited = fit->chunks[si_chunk_slot(&work->plan, start)].visited;
    if (visited < earliest && has_doubt(work, start)) {
      earliest = visited;
      chosen = start;
    }
  }
  if (earliest < UINT64_MAX)
    add_visit(work, chosen);
}

static void solve_briefly(void *context, unsigned o) {
  si_workspace *work = context;
  work->descent = (si_descent){.steps = BLOCK_STEPS};
  si_then(work, si_improve_taps, o);
}

void si_add_update(si_workspace *work, si_fit *fit, uint64_t end) {
  work->fit = fit;
  add_frames(work, end);
  si_then(work, visit_one, 0);
  for (unsigned o = 0; o < work->plan.targets; o++)
    si_then(work, solve_briefly, o);
  if (end % work->plan.bins == 0)
    si_add_variances(work);
}

/* Returns whether the noise has settled. */
static bool solve(si_workspace *work, unsigned steps) {
  bool settled = true;
  for (unsigned o = 0; o < work->plan.targets; o++) {
    si_fit_target *target = &work->fit->targets[o];
    const double before = target->sums.variance;
    target->kept_power = 0; /* which leaves the preconditioner as sharp as it can be */
    work->descent = (si_descent){steps, .tolerance = READING_TOLERANCE};
    si_then(work, si_improve_taps, o);
    si_agenda_finish(&work->agenda);
    settled &=
        work->descent.steps > 0 && fabs(target->sums.variance - before) <= SETTLED_NOISE * before;
  }
  return settled;
}

/* While frames came in, the errors also held what the solver had yet to learn. On a sweep that
 * colours them, and would hide the noise in the bands that were not played. */
static void forget_noise_colour(si_workspace *work, si_fit *fit) {
  if (fit->at.end - fit->at.first < work->plan.bins)
    return;
  for (size_t o = 0; o < work->plan.targets; o++)
    fit->targets[o].whiteness = (si_whiteness){0};
  for (uint64_t start = oldest_chunk(work, fit); start < fit->at.end; start += work->plan.bins) {
    fit->chunks[si_chunk_slot(&work->plan, start)].tested = false;
    mark_unjudged(&work->plan, fit, start);
  }
}

static void visit_all(si_workspace *work) {
  for (uint64_t start = oldest_chunk(work, work->fit); start < work->fit->at.end;
       start += work->plan.bins) {
    if (has_doubt(work, start))
      add_visit(work, start);
    si_agenda_finish(&work->agenda);
  }
}

static double largest_suspicion(const si_workspace *work, size_t o) {
  double largest = 0;
  for (uint64_t start = oldest_chunk(work, work->fit); start < work->fit->at.end;
       start += work->plan.bins)
    largest = fmax(largest, si_finite_or_zero(*suspicion_of(work, start, o)));
  return largest;
}

/* Lowers what is tolerated, to 0 once that is the noise. Returns whether any target goes on. */
static bool cool(si_workspace *work) {
  bool warm = false;
  for (size_t o = 0; o < work->plan.targets; o++) {
    si_fit_target *target = &work->fit->targets[o];
    target->tolerated = fmin(target->tolerated, largest_suspicion(work, o)) * COOLING;
    if (!(target->tolerated > LEAST_TOLERATED * target->sums.variance))
      target->tolerated = 0;
    warm |= target->tolerated > 0;
  }
  return warm;
}

/* A frame that was refused holds the taps to what they predicted then, so a wrong verdict stands.
 * Graduated non-convexity (Blake and Zisserman, 1987) lets all frames in, and refuses the worst
 * first. */
static void anneal(si_workspace *work) {
  for (size_t o = 0; o < work->plan.targets; o++)
    work->fit->targets[o].tolerated = INFINITY;
  for (unsigned round = 0; round < MOST_COOLINGS && cool(work); round++) {
    visit_all(work);
    solve(work, ANNEALING_STEPS);
  }
  for (size_t o = 0; o < work->plan.targets; o++)
    work->fit->targets[o].tolerated = 0;
}

void si_converge(si_workspace *work, si_fit *fit, uint64_t end) {
  work->fit = fit;
  if (end > fit->at.end)
    add_frames(work, end);
  else
    si_equations_extend(work, 0);
  si_agenda_finish(&work->agenda);
  for (unsigned round = 1; round < MOST_ROUNDS; round++) {
    if (solve(work, READING_STEPS) && round >= FEWEST_ROUNDS)
      break;
    if (round == FEWEST_ROUNDS - 1) {
      anneal(work);
      forget_noise_colour(work, fit);
    }
    visit_all(work);
    for (size_t o = 0; o < work->plan.targets && round == FEWEST_ROUNDS - 1; o++)
      fit->targets[o].sums.colour = fit->targets[o].whiteness.explained;
  }
  const size_t affordable = si_fewer(LAST_SOLVE_WORK / work->plan.bins, si_long_terms(&work->plan));
  const unsigned steps = (unsigned)si_more(affordable, READING_STEPS);
  solve(work, steps);
  si_add_variances(work);
  si_agenda_finish(&work->agenda);
  for (unsigned o = 0; o < work->plan.targets && work->job->params->robust; o++) {
    work->descent = (si_descent){steps, .tolerance = READING_TOLERANCE};
    si_apply_band_prior(work, o);
  }
}

void si_trust_frames(const si_workspace *work, si_fit *fit, uint64_t from) {
  const bool goes_on = fit->at.trusted_to >= from;
  from = goes_on ? fit->at.trusted_to : from;
  fit->at.trusted_from = goes_on ? fit->at.trusted_from : from;
  fit->at.trusted_to = fit->at.end + work->plan.bins;
  for (uint64_t start = oldest_chunk(work, fit); start < fit->at.end; start += work->plan.bins)
    if (start + work->plan.bins > from)
      mark_unjudged(&work->plan, fit, start);
}
