/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/tracker.h"

#include "long/reading.h"
#include "long/update.h"
#include "long/visits.h"
#include "robust/noise.h"

#include <string.h>

/* Ratios of error power, at which the rival supplies the residual and at which it is given up. */
#define LEADING 1.25
#define TRAILING 0.5
/* Errors beyond this many times the target are worse than no model. */
#define USELESS 2.0
/* A prediction with less than this share of the target's power is one of silence. */
#define ROUNDING 1e-12
/* A burst empties the weak bands first, which may have as little as this share of the target. */
#define UNEXPLAINED 0.02
/* A first cell with this many times the noise's power had input before it. */
#define LOUD_ONSET 2.0
/* Errors follow the trend also where a band is being learnt, as all through a sweep. So a block
 * counts only if the latest N frames are less than this share of what their bands have had. */
#define STALE 0.2
/* They do so too while the solver or the weights converge, and the noise falls to this share. */
#define SETTLING 0.95
/* The mean correlation of errors and trend that shortens the memory, and that lengthens it. */
#define LAGGING 0.1
#define JITTERY 0.0

/* Spans, in units of the terms. */
enum {
  SHORTEST_SPAN = 4096, /* frames; no unit is shorter, since a syllable proves nothing */
  MATURE = 2,           /* a fit this old can tell raised errors */
  PATIENCE = 2,         /* a rival that does not lead outlasts the raised errors by this */
  APPEAL = 2,           /* the model gets this long with full weights to catch up */
  LASTING_LEAD = 16,    /* one that still leads at this age takes over */
  TREND_TEST = 8,
  SHORTEST_MEMORY = 8,
  LONGEST_MEMORY = 4096, /* beyond it there is no limit */
};

void si_tracker_place(si_tracker *tracker, si_workspace *work, si_arena *arena) {
  *tracker = (si_tracker){.work = work, .model = &tracker->fits[0], .rival = &tracker->fits[1]};
  si_fit_place(tracker->model, &work->plan, arena);
  si_fit_place(tracker->rival, &work->plan, arena);
  si_interference_place(&tracker->interference, work, arena);
  si_glitches_place(&tracker->glitches, work, arena);
  tracker->lead = si_arena_take(arena, work->plan.targets, sizeof(double));
}

static void start_rival(si_tracker *tracker, uint64_t first, const double *taps) {
  si_fit_restart(tracker->rival, tracker->work, first, taps, taps);
  memset(tracker->lead, 0, tracker->work->plan.targets * sizeof(double));
  tracker->trusted_blocks = 0;
  tracker->has_rival = true;
  tracker->follows_burst = false;
}

void si_tracker_reset(si_tracker *tracker, uint64_t first, uint64_t whole) {
  si_workspace *work = tracker->work;
  const sysident_model *start = &work->job->start;
  const bool robust = work->job->params->robust;
  si_fit_restart(tracker->model, work, robust ? first : whole, start->coefficients,
                 start->coefficients);
  tracker->has_rival = tracker->wants_rival = tracker->interference.suspected = false;
  si_glitches_reset(&tracker->glitches, first);
  tracker->tests_start = robust && whole > first && !start->std_errors;
  if (tracker->tests_start)
    start_rival(tracker, whole, start->coefficients);
  si_agenda_finish(&work->agenda);
  si_fit_assume(tracker->model, &work->plan, start);
  tracker->raised_at = whole + si_long_terms(&work->plan);
  tracker->memory = INFINITY;
  tracker->muted = tracker->ignored = 0;
  tracker->loudness = tracker->blocks = 0;
  tracker->alignment = tracker->aligned_blocks = 0;
}

double si_tracker_lambda(const si_tracker *tracker) {
  const si_params *params = tracker->work->job->params;
  return params->tunes_memory ? 1 - 1 / tracker->memory : params->forgetting.lambda;
}

static double largest_lead(const si_tracker *tracker) {
  double lead = -INFINITY;
  for (size_t o = 0; o < tracker->work->plan.targets; o++)
    lead = fmax(lead, tracker->lead[o]);
  return exp(lead);
}

static bool may_take_over(const si_tracker *tracker) {
  const si_params *params = tracker->work->job->params;
  return tracker->tests_start || tracker->follows_burst ||
         (params->tunes_memory && !params->is_swept);
}

/* The inputs before its first frame do not count: their echo alone can be fitted in many ways. */
static bool has_had_input(const si_fit *fit, const si_long_plan *plan) {
  for (size_t i = 0; i < plan->inputs; i++)
    if (fit->at.sums.energy[i] > fit->at.edge_energy[i])
      return true;
  return false;
}

/* The first frames' regressors are nearly empty, so no model can fit what came before them. */
static bool start_was_false(const si_tracker *tracker, const si_fit *later) {
  const si_long_plan *plan = &tracker->work->plan;
  if (!tracker->tests_start || later->at.sums.frames < (double)si_long_terms(plan) ||
      !has_had_input(later, plan))
    return false;
  for (size_t o = 0; o < plan->targets; o++)
    if (tracker->model->targets[o].onset_power > LOUD_ONSET * later->targets[o].sums.variance)
      return true;
  return false;
}

const si_fit *si_tracker_best(const si_tracker *tracker) {
  const bool leads = tracker->has_rival && may_take_over(tracker) && !tracker->tests_start &&
                     largest_lead(tracker) > LEADING;
  return leads ? tracker->rival : tracker->model;
}

static uint64_t span_unit(const si_tracker *tracker) {
  return si_more(si_long_terms(&tracker->work->plan), SHORTEST_SPAN);
}

static void end_contest(si_tracker *tracker, bool rival_wins) {
  si_fit *model = tracker->model;
  if (rival_wins && may_take_over(tracker)) {
    tracker->model = tracker->rival;
    tracker->rival = model;
    tracker->alignment = tracker->aligned_blocks = 0;
  }
  tracker->has_rival = tracker->tests_start = false;
}

/* A pause, in which the target is mostly noise, favours neither. */
static void score(si_tracker *tracker) {
  const si_long_plan *plan = &tracker->work->plan;
  const double share = fmin(2.0 * (double)plan->block / (double)span_unit(tracker), 1);
  bool informs = false;
  for (size_t o = 0; o < plan->targets; o++) {
    const si_fit_target *rival = &tracker->rival->targets[o], *model = &tracker->model->targets[o];
    const double ratio = log(model->error_power / (rival->error_power + model->lag));
    const bool pause = fmax(model->power, model->error_power) < SI_RAISED * rival->sums.variance;
    if (!isfinite(ratio) || (pause && tracker->trusted_blocks > 0))
      continue;
    tracker->lead[o] += share * (ratio - tracker->lead[o]);
    informs = true;
  }
  tracker->trusted_blocks += informs && tracker->trusted_blocks > 0;
}

static void judge_rival(si_tracker *tracker) {
  const si_long_plan *plan = &tracker->work->plan;
  const uint64_t unit = span_unit(tracker), age = tracker->end - tracker->rival->at.first;
  /* After a lone click, a rival of zeros predicts the digital silence best. */
  if (tracker->tests_start && !has_had_input(tracker->rival, plan)) {
    tracker->raised_at = tracker->end;
    return;
  }
  score(tracker);
  const double lead = largest_lead(tracker);
  const bool ahead = lead > SI_RAISED || (lead > LEADING && age > LASTING_LEAD * unit);
  const bool trails = !tracker->tests_start && lead < TRAILING && age > si_long_terms(plan);
  const bool idle = lead < LEADING && tracker->end > tracker->raised_at + PATIENCE * unit;
  if (tracker->tests_start && (ahead || start_was_false(tracker, tracker->rival))) {
    end_contest(tracker, true);
  } else if (ahead && tracker->trusted_blocks * plan->block > APPEAL * unit) {
    tracker->changes += tracker->rival->at.first > tracker->changed_at + PATIENCE * unit;
    tracker->changed_at = tracker->end;
    end_contest(tracker, true);
  } else if (ahead) {
    si_trust_frames(tracker->work, tracker->model, tracker->rival->at.first - plan->block);
    tracker->trusted_blocks += tracker->trusted_blocks == 0;
  } else if (trails || idle) {
    if (tracker->trusted_blocks > 0 && tracker->model->at.trusted_from > tracker->changed_at)
      tracker->model->at.trusted_to = 0; /* it has caught up, and can judge those frames itself */
    end_contest(tracker, false);
  }
}

/* Digital silence gives the solver no scale, so it leaves the taps where they began. */
static bool is_stuck(const si_fit *fit, const si_long_plan *plan) {
  for (const si_fit_target *t = fit->targets; t < fit->targets + plan->targets; t++)
    if (t->sums.energy == 0 && t->error_power > 0)
      return true;
  return false;
}

/* Whether the latest block had digital silence where the model expected sound. */
static bool is_muted(const si_fit *fit, const si_long_plan *plan) {
  for (const si_fit_target *t = fit->targets; t < fit->targets + plan->targets; t++)
    if (t->power == 0 && t->error_power * fit->at.sums.frames > ROUNDING * t->sums.energy)
      return true;
  return false;
}

/* Whether the latest block's targets were as loud as ever, and unexplained, while an input was
 * fainter than the model has had it. A burst of interference leaves such a model behind: it holds
 * the taps near zero, and the errors pass for noise. */
static bool ignores_input(si_tracker *tracker) {
  const si_long_plan *plan = &tracker->work->plan;
  const si_input_sums *sums = &tracker->model->at.sums;
  double power = 0, errors = 0;
  bool faint = false;
  for (size_t o = 0; o < plan->targets; o++) {
    power += tracker->model->targets[o].power;
    errors += tracker->model->targets[o].error_power;
  }
  tracker->loudness += si_finite_or_zero(power);
  tracker->blocks++;
  for (size_t i = 0; i < plan->inputs; i++) {
    const double latest = (sums->energy[i] - tracker->heard[i]) / (double)plan->block;
    faint |= latest >= 0 && SI_RAISED * latest * sums->frames < sums->energy[i];
    tracker->heard[i] = sums->energy[i];
  }
  return faint && errors > UNEXPLAINED * power &&
         SI_RAISED * power * tracker->blocks > tracker->loudness;
}

static void watch_errors(si_tracker *tracker) {
  const si_fit *model = tracker->model;
  const si_long_plan *plan = &tracker->work->plan;
  bool raised = false, useless = false;
  for (const si_fit_target *t = model->targets; t < model->targets + plan->targets; t++) {
    const bool high = t->error_power > SI_RAISED * t->expected;
    raised |= high;
    useless |= t->error_power > USELESS * (t->power + t->lag) && (t->power > 0 || high) &&
               isfinite(t->expected);
  }
  const bool mature = model->at.sums.frames >= (double)(MATURE * si_long_terms(plan));
  /* Fits that have given way to silence take the sound for noise, so its return raises no errors.
   */
  const bool muted = is_muted(model, plan);
  const bool returns = !muted && tracker->muted > si_long_terms(plan) && !raised;
  tracker->muted = muted ? tracker->muted + plan->block : 0;
  /* The rival must not have the burst among its lags. */
  tracker->ignored = ignores_input(tracker) ? tracker->ignored + plan->block : 0;
  if (mature && tracker->ignored == plan->bins + plan->block && si_tracker_best(tracker) == model) {
    start_rival(tracker, tracker->end, NULL);
    tracker->follows_burst = true;
    tracker->raised_at = tracker->end;
    return;
  }
  /* While the rival tests the start, a change has to wait for it. */
  tracker->wants_rival |= mature && (raised || useless || returns);
  if (!tracker->wants_rival || tracker->tests_start)
    return;
  tracker->wants_rival = false;
  tracker->raised_at = tracker->end;
  if (!tracker->has_rival || returns || (useless && is_stuck(tracker->rival, plan)))
    start_rival(tracker, tracker->end, useless ? NULL : model->taps);
}

static double mean_log_noise(const si_fit *fit, const si_long_plan *plan) {
  double sum = 0;
  for (size_t o = 0; o < plan->targets; o++)
    sum += si_finite_or_zero(log(fit->targets[o].sums.variance));
  return sum / plan->targets;
}

static void choose_memory(si_tracker *tracker) {
  const si_long_plan *plan = &tracker->work->plan;
  const double terms = (double)si_long_terms(plan), unit = (double)span_unit(tracker);
  const double span = tracker->model->at.sums.span;
  const double noise = mean_log_noise(tracker->model, plan);
  if (tracker->model->at.sums.frames < TREND_TEST * unit) {
    tracker->noise = noise;
    return;
  }
  for (size_t o = 0; o < plan->targets && tracker->model->at.freshness < STALE; o++)
    tracker->alignment += tracker->model->targets[o].alignment / plan->targets;
  if (++tracker->aligned_blocks * (double)plan->block < TREND_TEST * unit)
    return;
  const double alignment = tracker->alignment / tracker->aligned_blocks;
  const bool settles = noise < tracker->noise + log(SETTLING);
  tracker->noise = noise;
  if (alignment > LAGGING && !settles)
    tracker->memory = fmax(fmin(tracker->memory, span) / 2, SHORTEST_MEMORY * terms);
  else if (alignment < JITTERY)
    tracker->memory = tracker->memory < LONGEST_MEMORY * unit ? 2 * tracker->memory : INFINITY;
  tracker->alignment = tracker->aligned_blocks = 0;
}

/* The model starts again from the stored frames, and catches up by a chunk in each block. */
static void relearn(si_tracker *tracker, uint64_t first, const double *taps) {
  si_fit_restart(tracker->model, tracker->work, si_oldest_frame(tracker->work, first), taps, taps);
  si_glitches_rewind(&tracker->glitches, tracker->model->at.first);
  tracker->has_rival = tracker->wants_rival = tracker->tests_start = false;
  tracker->interference.suspected = tracker->interference.found = false;
  tracker->alignment = tracker->aligned_blocks = 0;
}

static void mend_inputs(si_tracker *tracker) {
  si_interference *burst = &tracker->interference;
  /* Glitches hide whether the start was false. */
  const si_fit *safe = tracker->tests_start ? tracker->rival : tracker->model;
  if (si_glitches_choose(&tracker->glitches)) {
    relearn(tracker, safe->at.first, tracker->work->job->start.coefficients);
  } else if (burst->found) {
    si_interference_erase(burst);
    relearn(tracker, burst->first, burst->taps);
  }
}

static void supervise(void *context, unsigned unused) {
  si_tracker *tracker = context;
  const si_params *params = tracker->work->job->params;
  (void)unused;
  tracker->outliers += tracker->model->at.outliers;
  tracker->model->at.outliers = tracker->rival->at.outliers = 0;
  mend_inputs(tracker);
  if (tracker->model->at.end < tracker->end)
    return;
  if (params->tunes_memory && !tracker->muted)
    choose_memory(tracker);
  const si_fit *judged = tracker->model;
  if (tracker->has_rival && tracker->end >= tracker->rival->at.first + tracker->work->plan.block)
    judge_rival(tracker);
  if (params->robust && judged == tracker->model)
    watch_errors(tracker);
}

static void update_fit(void *context, unsigned is_rival) {
  si_tracker *tracker = context;
  si_fit *fit = is_rival ? tracker->rival : tracker->model;
  si_workspace *work = tracker->work;
  if (tracker->end <= fit->at.end)
    return;
  work->fit = fit;
  if (!is_rival) {
    const uint64_t reach = (fit->at.end / work->plan.bins + 1) * work->plan.bins;
    si_glitches_copy(&tracker->glitches, reach < tracker->end ? reach : tracker->end);
  }
  si_add_frames(work, tracker->end);
  if (!is_rival && work->job->params->robust) {
    si_add_step(&work->agenda, si_interference_watch, &tracker->interference, 0);
    si_add_step(&work->agenda, si_glitches_weigh, &tracker->glitches, 0);
  }
  si_then(work, si_improve_fit, 0);
}

void si_tracker_doubt(si_tracker *tracker, uint64_t frame) {
  const si_long_plan *plan = &tracker->work->plan;
  if (!tracker->work->job->params->robust)
    return;
  start_rival(tracker, frame + plan->bins + 1, tracker->work->job->start.coefficients);
  tracker->tests_start = true;
  tracker->raised_at = tracker->rival->at.first + si_long_terms(plan);
}

unsigned si_tracker_learn(si_tracker *tracker, uint64_t end) {
  si_agenda *agenda = &tracker->work->agenda;
  tracker->work->newest = end;
  tracker->end = si_glitches_ready(&tracker->glitches, end);
  si_workspace_forget_at(tracker->work, si_tracker_lambda(tracker));
  si_add_step(agenda, update_fit, tracker, false);
  if (tracker->has_rival)
    si_add_step(agenda, update_fit, tracker, true);
  si_add_step(agenda, supervise, tracker, 0);
  return 1 + (tracker->has_rival && tracker->end > tracker->rival->at.end);
}

static void converge_copy(si_tracker *tracker, si_fit *reading, const si_fit *fit, uint64_t end) {
  si_fit_copy(reading, fit, &tracker->work->plan);
  if (end <= fit->at.first)
    return;
  si_workspace_forget_at(tracker->work, si_tracker_lambda(tracker));
  si_converge(tracker->work, reading, end);
}

void si_tracker_read(si_tracker *tracker, si_fit *reading, uint64_t end) {
  tracker->work->newest = end;
  end = si_glitches_finish(&tracker->glitches, end);
  if (si_interference_read(&tracker->interference, tracker->model, reading, end))
    return;
  if (tracker->tests_start) {
    converge_copy(tracker, reading, tracker->rival, end);
    if (start_was_false(tracker, reading))
      return;
  }
  converge_copy(tracker, reading, si_tracker_best(tracker), end);
}
