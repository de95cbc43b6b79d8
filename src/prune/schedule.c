/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A selection costs n^3 and a frame n^2, so selections are rationed: each is paid for with frames,
 * and a few may be had on credit. Their share of the time is then bounded, whatever the signals do.
 */
#include "prune/schedule.h"

#include "kernels/shape.h"

#define SELECTIONS_PER_MEMORY 8.0
#define WARY_SELECTIONS_PER_MEMORY 3.0
/* A sweep takes about as long as a frame of the dense estimator. */
#define FRAMES_PER_SWEEP 3.0
#define SELECTIONS_ON_CREDIT 4.0
/* Below this many terms a selection takes microseconds, and following a short memory matters more.
 */
#define FEWEST_RATIONED_TERMS 32.0
#define FIRST_FRAMES_PER_TERM 1.25
/* Early on the evidence grows too fast to ration: by at most this share between selections. */
#define LARGEST_GROWTH 0.5

unsigned si_schedule_longest_epoch(unsigned terms, double memory) {
  unsigned epoch = SI_BLOCK;
  while (terms < FEWEST_RATIONED_TERMS && epoch > SI_TILE && epoch * SELECTIONS_PER_MEMORY > memory)
    epoch /= 2;
  return epoch;
}

bool si_schedule_is_due(const si_schedule *schedule, unsigned terms, double lambda,
                        si_concern concern) {
  const double waited = schedule->age - schedule->selected_at;
  const double memory = si_lesser(1 / (1 - lambda), schedule->age);
  const double debt = schedule->paid_at - schedule->age;
  if (schedule->age < FIRST_FRAMES_PER_TERM * terms || waited == 0)
    return false;
  if (waited > LARGEST_GROWTH * schedule->selected_at)
    return true;
  if (debt <= 0 && waited * SELECTIONS_PER_MEMORY > memory)
    return true;
  if (debt > SELECTIONS_ON_CREDIT * schedule->cost)
    return false;
  return concern == SI_ALARMED ||
         (concern == SI_WARY && waited * WARY_SELECTIONS_PER_MEMORY > memory);
}

void si_schedule_charge(si_schedule *schedule, unsigned terms, unsigned sweeps) {
  const double size = si_lesser(terms / FEWEST_RATIONED_TERMS, 1);
  schedule->cost = size * size * size * FRAMES_PER_SWEEP * sweeps;
  /* The early selections leave no more debt than credit would. */
  const double debt =
      si_lesser(schedule->paid_at - schedule->age, SELECTIONS_ON_CREDIT * schedule->cost);
  schedule->paid_at = schedule->age + si_greater(debt, 0) + schedule->cost;
  schedule->selected_at = schedule->age;
}
