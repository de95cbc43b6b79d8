/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* When `prune` reviews its choice. Time counts the frames that were learnt from. */
#pragma once

#include <stdbool.h>

typedef struct {
  double age;
  double reviewed_at;
  double cost;    /* of the last review, in frames */
  double paid_at; /* when the reviews so far will have been paid for */
} si_schedule;

typedef enum {
  SI_CALM,
  SI_WARY,    /* the errors are raised, which may be noise or a new tap */
  SI_ALARMED, /* the choice is known to be wrong */
} si_concern;

/* Reviews fall on housekeepings, which a short memory needs more often. A power of 2. */
unsigned si_schedule_longest_epoch(unsigned terms, double memory);

bool si_schedule_is_due(const si_schedule *schedule, unsigned terms, double lambda,
                        si_concern concern);

/* Notes a review that took this many sweeps. */
void si_schedule_charge(si_schedule *schedule, unsigned terms, unsigned sweeps);
