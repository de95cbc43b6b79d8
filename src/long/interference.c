/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/interference.h"

#include "long/reading.h"
#include "long/weights.h"
#include "robust/noise.h"

/* Taps have to explain this share of the targets before an input is doubted for their sake. */
#define EXPLAINED_SHARE 0.5
/* Errors below this share of the targets' power add to the prediction's or take from it by chance.
 */
#define LEAST_ERROR (1.0 / 16)
/* A model with this many times the old taps' error power has been harmed. */
#define HARMED 2.0
/* It is unharmed after this many N frames without that. The first N may hold the burst's echo. */
#define PATIENCE 3.0
/* A stretch that is fitted to this share of its power is not interference, whatever the noise. */
#define WELL_FITTED 0.01
#define NOISIER 1.25 /* than the noise becomes by chance */
#define REFUSED 0.5  /* a stretch with less weight */

enum {
  FADE = 2 * SI_CELL /* frames on either side of a stretch that is erased */
};

void si_interference_place(si_interference *watch, si_workspace *work, si_arena *arena) {
  *watch = (si_interference){.work = work};
  watch->taps =
      si_arena_take(arena, work->plan.targets * si_long_terms(&work->plan), sizeof(double));
}

static double missed_share_of(const si_fit *fit, const si_long_plan *plan) {
  double energy = 0;
  for (size_t o = 0; o < plan->targets; o++)
    energy += fit->targets[o].sums.energy;
  return si_total_variance(fit, plan) * fit->at.sums.frames / energy;
}

static si_outcome outcome_of_model(const si_workspace *work) {
  const double frames = work->judgement.measured;
  si_outcome sum = {.frames = frames};
  for (const si_fit_target *t = work->fit->targets; t < work->fit->targets + work->plan.targets;
       t++) {
    sum.target += frames * t->power;
    sum.predicted += frames * t->predicted_power;
    sum.error += frames * t->error_power;
  }
  return sum;
}

/* Noise in a target adds its power to the target's, and noise in an input to the prediction's. */
static bool is_unanswered(const si_outcome *o, double variance) {
  return o->predicted - o->target > o->error / 2 && o->error > SI_RAISED * variance * o->frames &&
         o->error > LEAST_ERROR * o->target;
}

static void prolong(si_interference *watch, const si_outcome *outcome) {
  watch->to = watch->work->judgement.to;
  watch->stretch.frames += outcome->frames;
  watch->stretch.target += outcome->target;
  watch->stretch.predicted += outcome->predicted;
  watch->stretch.error += outcome->error;
  watch->kept += watch->work->trust * (double)(watch->to - watch->work->judgement.from);
  watch->harmed = watch->unharmed = 0;
}

static void look_for_stretch(si_interference *watch) {
  si_workspace *work = watch->work;
  const si_long_plan *plan = &work->plan;
  const si_outcome outcome = outcome_of_model(work);
  const double variance = si_total_variance(work->fit, plan),
               missed = missed_share_of(work->fit, plan);
  if (work->fit->at.sums.frames < (double)si_long_terms(plan) || !(missed < 1 - EXPLAINED_SHARE) ||
      !is_unanswered(&outcome, variance))
    return;
  /* The errors may come as late as the last tap, and pass for noise in their first block. */
  const uint64_t from = work->judgement.from - plan->block - plan->taps;
  *watch =
      (si_interference){work, watch->taps, variance, work->fit->at.first, from, .suspected = true};
  si_add_copy(&work->agenda, plan->targets * si_long_terms(plan), watch->taps, work->fit->taps);
  prolong(watch, &outcome);
}

/* The task's elements are the judged frames, whose prediction is at the end of `line`. */
static void sum_outcome(const si_task *task, size_t first, size_t end) {
  si_interference *watch = task->context;
  const si_workspace *work = watch->work;
  const double *predicted = work->line + 2 * work->plan.bins - task->length;
  const double *y = si_measured_at(work, task->index, work->judgement.from);
  for (size_t k = first; k < end; k++) {
    if (isnan(y[k]))
      continue;
    watch->latest.frames += 1.0 / work->plan.targets;
    watch->latest.target += y[k] * y[k];
    watch->latest.predicted += predicted[k] * predicted[k];
    watch->latest.error += (y[k] - predicted[k]) * (y[k] - predicted[k]);
  }
}

/* An abrupt cut would be a click, whose frames would hold the weak bands where they were. */
static double gain_beside(const si_interference *watch, uint64_t frame) {
  const uint64_t apart = frame < watch->from ? watch->from - frame
                         : frame > watch->to ? frame - watch->to
                                             : 0;
  return apart < FADE ? (1 - cos(M_PI * (double)apart / FADE)) / 2 : 1;
}

/* The task's elements are the frames that have the stretch or its fades among their lags. */
static void erase_frames(const si_task *task, size_t first, size_t end) {
  const si_interference *watch = task->context;
  const si_workspace *work = watch->work;
  const size_t stored = work->plan.stored;
  for (uint64_t frame = watch->from - FADE + first; frame < watch->from - FADE + end; frame++) {
    for (size_t i = 0; i < work->plan.inputs && task->index; i++)
      work->recorded[i * stored + (frame & (stored - 1))] *= gain_beside(watch, frame);
    for (size_t o = 0; o < work->plan.targets; o++)
      *si_measured_at(work, o, frame) = NAN;
  }
}

void si_interference_erase(si_interference *watch) {
  const size_t count =
      (size_t)(watch->to - watch->from) + (size_t)2 * FADE + watch->work->plan.taps;
  si_add_task(&watch->work->agenda,
              (si_task){erase_frames, count, .context = watch, .index = watch->found});
}

static bool was_refused(const si_interference *watch) {
  return watch->kept < REFUSED * watch->stretch.frames;
}

/* Whether the fit has had to count a fair part of the stretch as noise. */
static bool was_taken_in(const si_interference *watch, const si_fit *fit) {
  const double excess = si_total_variance(fit, &watch->work->plan) - NOISIER * watch->variance;
  return excess * fit->at.sums.frames > WELL_FITTED * watch->stretch.target;
}

/* Frames that the model has refused cannot have harmed it. But a reading might let them in. */
static void acquit(si_interference *watch) {
  watch->suspected = false;
  if (was_refused(watch))
    si_interference_erase(watch);
}

static void give_verdict(void *context, unsigned unused) {
  si_interference *watch = context;
  const si_workspace *work = watch->work;
  const si_outcome *old = &watch->latest, model = outcome_of_model(work);
  (void)unused;
  watch->variance = fmin(watch->variance, si_total_variance(work->fit, &work->plan));
  const double raised = SI_RAISED * watch->variance * old->frames;
  const double margin = was_taken_in(watch, work->fit) ? 1 : HARMED;
  /* The old taps were only poor, or the plant has changed. */
  const bool outdone = old->error > SI_RAISED * raised && model.error < raised &&
                       model.error < LEAST_ERROR * model.target;
  if (outdone || work->judgement.to - watch->from > work->plan.stored / 2) {
    watch->suspected = false;
  } else if (is_unanswered(old, watch->variance)) {
    prolong(watch, old);
  } else if (model.error > margin * old->error &&
             old->error < (1 - EXPLAINED_SHARE) * old->target) {
    watch->harmed += old->frames;
  } else if (old->target > HARMED * watch->variance * old->frames) { /* a pause favours neither */
    watch->unharmed += old->frames;
  }
  if (watch->harmed >= (double)(work->plan.bins + FADE)) {
    watch->suspected = false;
    watch->found = true;
  } else if (watch->unharmed >= PATIENCE * (double)work->plan.bins) {
    acquit(watch);
  }
}

void si_interference_watch(void *context, unsigned unused) {
  si_interference *watch = context;
  si_workspace *work = watch->work;
  const size_t count = (size_t)(work->judgement.to - work->judgement.from);
  (void)unused;
  if (!watch->suspected) {
    look_for_stretch(watch);
    return;
  }
  watch->latest = (si_outcome){0};
  for (unsigned o = 0; o < work->plan.targets; o++) {
    si_add_prediction(work, work->line, watch->taps + o * si_long_terms(&work->plan));
    si_add_task(&work->agenda, (si_task){sum_outcome, count, .context = watch, .index = o});
  }
  si_add_step(&work->agenda, give_verdict, watch, 0);
}

static void fit_between(const si_interference *watch, si_fit *reading, uint64_t first, uint64_t end,
                        const double *taps) {
  si_fit_restart(reading, watch->work, first, taps, taps);
  si_agenda_finish(&watch->work->agenda);
  si_converge(watch->work, reading, end);
}

/* The product of the targets and the prediction. Interference only adds to the prediction, and
 * leaves this at the targets' energy. */
static double shared_energy(const si_outcome *o) {
  return (o->target + o->predicted - o->error) / 2;
}

/* Whether the stretch alone can be fitted as well as the frames before it, as after a change. A
 * fair fit will do where the old taps have little to do with the targets. */
static bool has_own_plant(const si_interference *watch, si_fit *scratch, uint64_t end) {
  const si_long_plan *plan = &watch->work->plan;
  const si_outcome *stretch = &watch->stretch;
  const uint64_t first = watch->from + plan->taps + 2 * plan->block;
  if (first + si_long_terms(plan) > end)
    return false;
  fit_between(watch, scratch, first, end, NULL);
  const bool is_other = shared_energy(stretch) < EXPLAINED_SHARE * stretch->target;
  const double left = is_other ? 1 - EXPLAINED_SHARE : WELL_FITTED;
  return si_total_variance(scratch, plan) <
         fmax(SI_RAISED * watch->variance, left * stretch->target / stretch->frames);
}

/* Whether the old taps explain the stretch at another gain, as when the volume is turned down. */
static bool is_only_fainter(const si_outcome *o) {
  return shared_energy(o) * shared_energy(o) > EXPLAINED_SHARE * o->target * o->predicted;
}

bool si_interference_read(const si_interference *watch, const si_fit *model, si_fit *reading,
                          uint64_t end) {
  const uint64_t first = si_oldest_frame(watch->work, watch->first);
  if (!watch->suspected || watch->from < first + (end - watch->from) ||
      !(was_taken_in(watch, model) || was_refused(watch)) || is_only_fainter(&watch->stretch) ||
      has_own_plant(watch, reading, end))
    return false;
  fit_between(watch, reading, first, watch->from, watch->taps);
  return true;
}
