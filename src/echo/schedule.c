/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chooses which bands learn from which frames. It is data-selective RLS under a budget.
 *
 * An update removes about doubt^2 / (doubt + variance) from a band's error. That is small for most
 * bands in most frames: the reference is quiet there, a talker covers it, or the filter knows the
 * answer already. A vector of bands is updated once such gains add up to a price. The price rises
 * as credit is spent, which bounds the mean cost and saves credit for a start or a change. */
#include "echo/schedule.h"

/* Updates earned in a frame, for each vector. */
#define BUDGET 0.36F
/* Enough to update all the speech bands of every frame for a third of a second. */
#define MOST_CREDIT 400.0F
/* With full credit, relative to the usual doubt; with none it is e^PRICE_RANGE times as much. */
#define LOWEST_PRICE 0.00013F
#define PRICE_RANGE 6.0F
#define USUAL_SECONDS 1.0F
#define GROUPS_PER_VECTOR ((float)LANES / SI_ECHO_BAND_GROUP)

enum {
  LANES = SI_FLOAT_LANES,
  /* Bands that are too quiet to matter now still learn, at this interval. */
  LONGEST_WAIT = 16,
};

void si_echo_schedule_place(si_echo_schedule *schedule, const si_echo_plan *plan, si_arena *arena) {
  *schedule = (si_echo_schedule){.credit = MOST_CREDIT};
  schedule->need = si_arena_take(arena, si_echo_vectors(plan), sizeof(float));
  schedule->waited = si_arena_take(arena, si_echo_vectors(plan), sizeof(unsigned));
}

void si_echo_schedule_begin(si_echo_schedule *schedule, const si_echo_frame *frame) {
  const si_echo_plan *plan = frame->plan;
  si_floats doubt = {0};
  for (size_t v = 0; v < si_echo_vectors(plan); v++)
    doubt += frame->doubt[v];
  schedule->usual_doubt += plan->period / USUAL_SECONDS * (si_total(doubt) - schedule->usual_doubt);
  const float earned = BUDGET * (float)plan->bands / SI_ECHO_BAND_GROUP;
  schedule->credit = si_clamp(schedule->credit + earned, -MOST_CREDIT, MOST_CREDIT);
  schedule->price =
      GROUPS_PER_VECTOR * LOWEST_PRICE * expf(PRICE_RANGE * (1 - schedule->credit / MOST_CREDIT));
}

bool si_echo_schedule_grants(si_echo_schedule *schedule, size_t vector, si_floats doubt,
                             si_floats variance) {
  const float gain = si_total(doubt * (doubt / (doubt + variance)));
  schedule->need[vector] += gain / (schedule->usual_doubt + SI_ECHO_FLOOR);
  if (++schedule->waited[vector] < LONGEST_WAIT && schedule->need[vector] < schedule->price)
    return false;
  schedule->need[vector] = 0;
  schedule->waited[vector] = 0;
  schedule->credit -= GROUPS_PER_VECTOR;
  return true;
}
