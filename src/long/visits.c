/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/visits.h"

#include "long/coherence.h"
#include "long/weights.h"

void si_mark_unjudged(const si_long_plan *plan, si_fit *fit, uint64_t frame) {
  for (size_t o = 0; o < plan->targets; o++)
    fit->suspicion[si_chunk_slot(plan, frame) * plan->targets + o] = INFINITY;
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

static uint64_t oldest_chunk(const si_workspace *work, const si_fit *fit) {
  return si_oldest_frame(work, fit->at.first) / work->plan.bins * work->plan.bins;
}

/* The model needs some frames after a chunk to judge it any better than it did. */
void si_visit_one(void *context, unsigned unused) {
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

void si_visit_all(si_workspace *work) {
  for (uint64_t start = oldest_chunk(work, work->fit); start < work->fit->at.end;
       start += work->plan.bins) {
    if (has_doubt(work, start))
      add_visit(work, start);
    si_agenda_finish(&work->agenda);
  }
}

double si_largest_suspicion(const si_workspace *work, size_t o) {
  double largest = 0;
  for (uint64_t start = oldest_chunk(work, work->fit); start < work->fit->at.end;
       start += work->plan.bins)
    largest = fmax(largest, si_finite_or_zero(*suspicion_of(work, start, o)));
  return largest;
}

/* While frames came in, the errors also held what the solver had yet to learn. On a sweep that
 * colours them, and would hide the noise in the bands that were not played. */
void si_forget_noise_colour(si_workspace *work, si_fit *fit) {
  if (fit->at.end - fit->at.first < work->plan.bins)
    return;
  for (size_t o = 0; o < work->plan.targets; o++)
    fit->targets[o].whiteness = (si_whiteness){0};
  for (uint64_t start = oldest_chunk(work, fit); start < fit->at.end; start += work->plan.bins) {
    fit->chunks[si_chunk_slot(&work->plan, start)].tested = false;
    si_mark_unjudged(&work->plan, fit, start);
  }
}

void si_trust_frames(const si_workspace *work, si_fit *fit, uint64_t from) {
  const bool goes_on = fit->at.trusted_to >= from;
  from = goes_on ? fit->at.trusted_to : from;
  fit->at.trusted_from = goes_on ? fit->at.trusted_from : from;
  fit->at.trusted_to = fit->at.end + work->plan.bins;
  for (uint64_t start = oldest_chunk(work, fit); start < fit->at.end; start += work->plan.bins)
    if (start + work->plan.bins > from)
      si_mark_unjudged(&work->plan, fit, start);
}
