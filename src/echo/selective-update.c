/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chooses which bands learn from which frames: data-selective updating under a compute budget.
 *
 * With r the predicted residual echo, an update removes about r^2 / (r + variance) from a band's
 * error. That is small for most bands in most frames: the reference is quiet there, a talker covers
 * it, or the filter has converged. A vector of bands is updated once such reductions add up to a
 * threshold. Updates draw on a token bucket, and the threshold rises as that empties, which bounds
 * the mean cost and saves tokens for a start or a change. */
#include "echo/selective-update.h"

/* Updates earned in a frame, for each vector. */
#define BUDGET 0.36F
/* Enough to update all the speech bands of every frame for a third of a second. */
#define MOST_TOKENS 400.0F
/* With a full bucket, relative to the mean residual echo; e^THRESHOLD_RANGE times that if empty. */
#define LOWEST_THRESHOLD 0.00013F
#define THRESHOLD_RANGE 6.0F
#define MEAN_RESIDUAL_SECONDS 1.0F
#define GROUPS_PER_VECTOR ((float)LANES / SI_ECHO_BAND_GROUP)

enum {
  LANES = SI_FLOAT_LANES,
  FEWEST_LANES = 4,
  /* Bands that are too quiet to matter now still learn, at this interval. */
  LONGEST_WAIT = 16,
};

void si_echo_schedule_place(si_echo_schedule *schedule, const si_echo_plan *plan, si_arena *arena) {
  *schedule = (si_echo_schedule){.tokens = MOST_TOKENS};
  schedule->reduction = si_arena_take(arena, si_echo_vectors(plan), sizeof(float));
  schedule->waited = si_arena_take(arena, si_echo_vectors(plan), sizeof(unsigned));
}

void si_echo_schedule_begin(si_echo_schedule *schedule, const si_echo_frame *frame) {
  const si_echo_plan *plan = frame->plan;
  si_floats residual_echo = {0};
  for (size_t v = 0; v < si_echo_vectors(plan); v++)
    residual_echo += frame->residual_echo[v];
  schedule->mean_residual_echo += plan->period / MEAN_RESIDUAL_SECONDS *
                                  (si_total(residual_echo) - schedule->mean_residual_echo);
  const float earned = BUDGET * (float)plan->bands / SI_ECHO_BAND_GROUP;
  schedule->tokens = si_clamp(schedule->tokens + earned, -MOST_TOKENS, MOST_TOKENS);
  schedule->threshold = GROUPS_PER_VECTOR * LOWEST_THRESHOLD *
                        expf(THRESHOLD_RANGE * (1 - schedule->tokens / MOST_TOKENS));
}

bool si_echo_schedule_selects(si_echo_schedule *schedule, size_t vector, si_floats residual_echo,
                              si_floats variance) {
  const float gain = si_total(residual_echo * (residual_echo / (residual_echo + variance)));
  schedule->reduction[vector] += gain / (schedule->mean_residual_echo + SI_ECHO_FLOOR);
  if (++schedule->waited[vector] < LONGEST_WAIT &&
      schedule->reduction[vector] < schedule->threshold)
    return false;
  schedule->reduction[vector] = 0;
  schedule->waited[vector] = 0;
  schedule->tokens -= GROUPS_PER_VECTOR;
  return true;
}

/* Stored as for the narrowest vectors, so that it loads at any width. */
static void archive_vector(float *reduction, unsigned *waited, si_archive *archive) {
  const unsigned parts = LANES / FEWEST_LANES;
  double total = 0;
  unsigned longest = 0;
  for (unsigned i = 0; i < parts; i++) {
    double share = (double)*reduction / parts;
    unsigned frames = *waited;
    si_archive_real(archive, &share);
    si_archive_count(archive, &frames, LONGEST_WAIT);
    total += share;
    longest = si_echo_at_least(longest, frames);
  }
  *reduction = (float)total;
  *waited = longest;
}

void si_echo_schedule_archive(si_echo_schedule *schedule, const si_echo_plan *plan,
                              si_archive *archive) {
  for (size_t v = 0; v < si_echo_vectors(plan); v++)
    archive_vector(&schedule->reduction[v], &schedule->waited[v], archive);
  SI_ECHO_ARCHIVE_FLOATS(archive, &schedule->mean_residual_echo, &schedule->tokens);
}
